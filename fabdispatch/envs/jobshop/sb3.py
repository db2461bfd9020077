"""The compiled vector environment as the `VecEnv` that Stable-Baselines3 insists on."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv

from fabdispatch.envs.base import check_reset_options
from fabdispatch.envs.jobshop.vector import JobShopVectorEnv


class JobShopVecEnv(VecEnv):
    """Many episodes of `JobShopDispatch-v0` for Stable-Baselines3. Each resets as it ends.

    Args:
        num_envs: How many episodes run side by side.
        **options: The arguments of `JobShopDispatch-v0`, other than functions and `observation`.
    """

    def __init__(self, num_envs: int, **options: Any) -> None:
        self.env = JobShopVectorEnv(num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options)
        super().__init__(num_envs, self.env.single_observation_space, self.env.single_action_space)
        self._lengths = np.zeros(num_envs, int)

    def reset(self) -> Any:
        instances = [
            check_reset_options(own, ["instance"]).get("instance") for own in self._options
        ]
        observation, _ = self.env.reset(seed=self._seeds, options={"instance": instances})
        self._reset_seeds()
        self._reset_options()
        self._lengths[:] = 0
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observation, rewards, ended, _, info = self.env.step(self._actions)
        self._lengths += 1
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for k in np.flatnonzero(ended).tolist():
            infos[k] = {
                "terminal_observation": info["final_obs"][k],
                "TimeLimit.truncated": False,
                "episode": {
                    "r": -float(info["final_info"]["bound"][k]),
                    "l": int(self._lengths[k]),
                },
                "schedule": self.env.envs[k].last_schedule,
                "masked_actions": int(info["final_info"]["masked_actions"][k]),
            }
            self._lengths[k] = 0
        return observation, rewards.astype(np.float32), ended, infos

    def action_masks(self) -> np.ndarray:
        return self.env.action_masks()

    def env_method(
        self, method_name: str, *arguments: Any, indices: Any = None, **named: Any
    ) -> Any:
        if method_name == "action_masks":  # MaskablePPO asks at every step.
            return list(self.action_masks()[list(self._get_indices(indices))])
        return [method(*arguments, **named) for method in self.get_attr(method_name, indices)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.env.envs[k], attr_name) for k in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        for k in self._get_indices(indices):
            setattr(self.env.envs[k], attr_name, value)

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> Any:
        return self.env.render() or [None] * self.num_envs

    def close(self) -> None:
        self.env.close()
