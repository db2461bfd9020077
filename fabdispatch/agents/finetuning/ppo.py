"""sb3-contrib's `MaskablePPO`, as it comes, on the package's Gymnasium environments."""

from abc import abstractmethod
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from fabdispatch.agents.finetuning.entropy import set_entropy
from fabdispatch.agents.finetuning.fab import FabProblem
from fabdispatch.agents.finetuning.jobshop import Family, JobShopProblem
from fabdispatch.agents.finetuning.problem import (
    Arrays,
    Method,
    Problem,
    Update,
    learning_rate_decay,
)
from fabdispatch.agents.imitation.fitting import one_thread
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.sb3 import DispatchPolicy
from fabdispatch.datasets.jobshop.generators import generate
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.envs.fab.env import FabDispatchEnv
from fabdispatch.envs.fab.live import FabEpisodes
from fabdispatch.envs.jobshop.env import JobShopDispatchEnv
from fabdispatch.envs.jobshop.shops import features_for

_FIRST_ENTROPY = 0.6  # An imitation is too sure of itself to explore.
_LEARNING_RATE, _DECAY_UPDATES = 0.003, 100
_STEPS, _EPOCHS, _MINIBATCHES = 128, 4, 4  # Of an update; the steps are for each environment.
_MOST_ROWS = 2_000_000  # Padded, in the rollout buffer: about half a gigabyte.
_ADAM = "step", "exp_avg", "exp_avg_sq"
_REWARD_SCALE = "mean", "var", "count"


class _QueueTooLongError(Exception):
    def __init__(self, length: int) -> None:
        self.length = length


class _WholeQueues(gym.Wrapper):
    """Stops a rollout as soon as a fab hides a candidate."""

    def reset(self, **options: Any) -> Any:
        return self._checked(*self.env.reset(**options))

    def step(self, action: Any) -> Any:
        return self._checked(*self.env.step(action))

    def _checked(self, observation: Any, *rest: Any) -> Any:
        if hidden := rest[-1]["hidden"]:
            raise _QueueTooLongError(len(observation["mask"]) + hidden)
        return observation, *rest


class _AgainstMeanRate(gym.Wrapper):
    """Gives back, for the time that a step takes, the fab's mean cost in that time.

    PPO discounts by the decision, not by the hour. It would otherwise favour any choice after
    which the next comes soon, whatever that does to the cost.
    """

    episodes = 0.0

    def __init__(self, env: FabDispatchEnv) -> None:
        super().__init__(env)
        self._fab, self._total = env, 0.0

    def reset(self, **options: Any) -> Any:
        self._day = self._fab.episode.warmup
        return self.env.reset(**options)

    def step(self, action: Any) -> Any:
        observation, reward, *rest = self._fab.step(action)
        day = min(self._fab.simulation.day, self._fab.episode.end)
        share, self._day = (day - self._day) / self._fab.episode.days, day
        self.episodes += share
        self._total += reward
        usual = share and self._total * share / self.episodes
        return observation, reward - usual, *rest


class _FromFirstBound(gym.Wrapper):
    """Leaves out the part of a makespan that no choice can change, which would swamp the rest."""

    episodes = 0.0

    def reset(self, **options: Any) -> Any:
        observation, info = self.env.reset(**options)
        self._refund = info["bound"]
        return observation, info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        reward, self._refund = reward + self._refund, 0
        self.episodes += terminated
        return observation, reward, terminated, truncated, info


class _PPO(Method):
    """An agent lasts for one round. The next is made from `model` and `state`, as on resuming."""

    gamma: float
    gae_lambda: float
    environments_per_shard: int

    def __init__(self, problem: Problem, start: Model) -> None:
        self.problem, self.model = problem, start.copy()
        sample = problem.sample_decisions(start)
        set_entropy(self.model, sample, _FIRST_ENTROPY)
        self.rows = 2 * max((decision.size for decision in sample), default=1)  # Of an observation.
        self._agent: Any = None
        self._state: Arrays = {}
        self._learning_rate = _LEARNING_RATE

    @abstractmethod
    def make_env(self) -> gym.Env:
        """An environment with `rows` rows, and a count of its `episodes`."""

    def begin_round(self, multipliers: Any) -> None:
        self._agent = None

    def update(self, spent: float) -> Update:
        decay = learning_rate_decay(spent, self.updates, _DECAY_UPDATES)
        self._learning_rate = _LEARNING_RATE * decay
        while True:
            agent: Any = self._agent or self._new_agent()
            self._agent = agent
            before = sum(agent.env.get_attr("episodes"))
            try:
                with one_thread():
                    agent.learn(1, log_interval=None, reset_num_timesteps=False)  # One rollout.
                break
            except _QueueTooLongError as error:  # Nothing has been learned from that rollout.
                self.rows, self._agent = 2 * error.length, None
        self.model, self._state = agent.policy.export(), _state_of(agent)
        metrics = {name: float(value) for name, value in agent.logger.name_to_value.items()}
        return Update(sum(agent.env.get_attr("episodes")) - before, metrics)

    def _new_agent(self) -> MaskablePPO:
        count = self.environments_per_shard * self.problem.shards
        seed = self.problem.seeds("training", self.updates * count, 1)[0]
        envs = DummyVecEnv([self.make_env] * count)
        envs.seed(seed)
        set_random_seed(int(np.random.SeedSequence(seed).generate_state(1)[0]))
        steps = int(np.clip(_MOST_ROWS // (self.rows * count) // 2 * 2, 2, _STEPS))
        agent = MaskablePPO(
            DispatchPolicy,
            VecNormalize(envs, norm_obs=False, gamma=self.gamma),
            learning_rate=lambda _: self._learning_rate,
            n_steps=steps,
            batch_size=steps * count // _MINIBATCHES,
            n_epochs=_EPOCHS,
            gamma=self.gamma,
            gae_lambda=self.gae_lambda,
            policy_kwargs={"model": self.model, "schema": envs.get_attr("schema")[0]},
            device="cpu",
        )
        agent.set_logger(Logger(None, []))
        _restore(agent, self._state)
        return agent

    def state(self) -> Arrays:
        return self._state | {"rows": np.array([self.rows])}

    def restore(self, model: Model, state: Arrays) -> None:
        self.model, self._state = model, state
        self.rows = int(state.get("rows", [self.rows])[0])


def _state_of(agent: Any) -> Arrays:
    """The critic, Adam's averages and the scale of rewards, as arrays that need no pickle."""
    tensors = agent.policy.critic.state_dict(prefix="critic.")
    for number, own in agent.policy.optimizer.state_dict()["state"].items():
        tensors |= {f"adam.{name}.{number}": own[name] for name in _ADAM}
    returns = vars(agent.env.ret_rms)
    scale = {f"returns.{name}": np.array(returns[name], float) for name in _REWARD_SCALE}
    return scale | {name: tensor.numpy().copy() for name, tensor in tensors.items()}


def _restore(agent: Any, state: Arrays) -> None:
    """Undo `_state_of`. Whatever `state` lacks starts afresh."""
    critic, adam = agent.policy.critic.state_dict(), agent.policy.optimizer.state_dict()
    for key, array in state.items():
        part, _, name = key.partition(".")
        if part == "critic":
            critic[name] = torch.tensor(array)
        elif part == "adam":
            name, number = name.split(".")
            adam["state"].setdefault(int(number), {})[name] = torch.tensor(array)
        elif part == "returns":
            setattr(agent.env.ret_rms, name, array)
    agent.policy.critic.load_state_dict(critic)
    agent.policy.optimizer.load_state_dict(adam)


class FabPPO(_PPO):
    """The reward has no Lagrange multipliers, so only validation keeps to the constraints."""

    problem: FabProblem
    # Other lots' luck soon drowns a choice's effect, so the critic takes over after a few steps.
    gamma, gae_lambda, environments_per_shard = 0.99, 0.6, 4

    def make_env(self) -> gym.Env:
        episode = self.problem.episode
        env = FabDispatchEnv(
            episode.layout.fab,
            days=episode.end - episode.warmup,
            features=FabEpisodes(episode).features_for(self.model),
            warmup=episode.warmup,
            control=episode.control,
            max_candidates=self.rows,
        )
        return _WholeQueues(_AgainstMeanRate(env))


class JobShopPPO(_PPO):
    """A schedule ends soon, and only its makespan counts, so nothing is discounted."""

    problem: JobShopProblem
    gamma, gae_lambda, environments_per_shard = 1.0, 0.95, 8

    def make_env(self) -> gym.Env:
        families = self.problem.families
        env = JobShopDispatchEnv(
            jobs=max(family.jobs for family in families),
            machines=max(family.machines for family in families),
            generator=partial(_from_any, families),
            candidates=str(self.model.candidates),
            features=features_for(self.model),
        )
        return _FromFirstBound(env)


def _from_any(families: list[Family], jobs: int, machines: int, seed: int) -> Instance:
    return generate(*families[seed % len(families)], seed)
