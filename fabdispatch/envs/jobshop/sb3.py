"""The compiled vector environment as the `VecEnv` that Stable-Baselines3 insists on."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env import VecEnv

from fabdispatch.envs.jobshop.vector import JobShopVectorEnv


class JobShopVecEnv(VecEnv):
    """Takes `num_envs` and the environment's arguments. An episode resets as it ends."""

    def __init__(self, num_envs: int, **options: Any) -> None:
        self.env = JobShopVectorEnv(num_envs, **options)
        super().__init__(num_envs, self.env.single_observation_space, self.env.single_action_space)
        self._lengths = np.zeros(num_envs, int)

    def reset(self) -> Any:
        self._observation, _ = self.env.reset(seed=self._seeds)
        self._reset_seeds()
        self._lengths[:] = 0
        return self._observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observation, rewards, ended, _, info = self.env.step(self._actions)
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for k in np.flatnonzero(ended).tolist():
            infos[k] = {
                "terminal_observation": {name: part[k] for name, part in observation.items()},
                "TimeLimit.truncated": False,
                "episode": {"r": -float(info["bound"][k]), "l": int(self._lengths[k])},
                "schedule": self.env.schedule(k),
                "masked_actions": int(info["masked_actions"][k]),
            }
        if ended.any():
            observation, _ = self.env.reset(options={"reset_mask": ended})
            self._lengths[ended] = 0
        self._observation = observation
        return observation, rewards.astype(np.float32), ended, infos

    def action_masks(self) -> np.ndarray:
        return self._observation["mask"].astype(bool)

    def env_method(
        self, method_name: str, *arguments: Any, indices: Any = None, **named: Any
    ) -> Any:
        if method_name != "action_masks":
            raise AttributeError(f"episodes stepped together have no {method_name} of their own")
        return list(self.action_masks()[list(self._get_indices(indices))])

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        value = getattr(self if attr_name == "action_masks" else self.env, attr_name)
        return [value for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.env, attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Any:
        return self.env.render() or [None] * self.num_envs

    def close(self) -> None:
        self.env.close()
