"""`MaskablePPO`'s update, on rollouts from all cores, with what fine-tuning needs added."""

import copy
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBufferSamples
from torch import Tensor

from fabdispatch._util.jit import compiled
from fabdispatch._util.parallel import in_order
from fabdispatch.agents.finetuning.fab import Chains, FabProblem
from fabdispatch.agents.finetuning.jobshop import JobShopProblem
from fabdispatch.agents.finetuning.playing import set_entropy
from fabdispatch.agents.finetuning.prices import Prices
from fabdispatch.agents.finetuning.problem import Arrays, Method, Problem, pace
from fabdispatch.agents.finetuning.rollouts import (
    COPIES,
    Choices,
    Rollout,
    fab_rollout,
    jobshop_rollout,
)
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.muon import Muon
from fabdispatch.agents.sb3 import DispatchPolicy
from fabdispatch.datasets.logs.log import offsets_of, rows_of
from fabdispatch.decision import Schema
from fabdispatch.envs.base import observation_space
from fabdispatch.envs.jobshop.shops import SCHEMAS, features_for

_FIRST_ENTROPY = 0.6  # An imitation is too sure of itself to explore.
_WARM_UP = 0.02  # The share of the budget in which only the critic learns.
_RATE, _PULL, _BATCH = 0.002, 0.003, 8192
_YOUTH = 100  # Updates.


class _Optimiser(Muon):
    """Muon as SB3 drives an optimiser. With Adam alone, a fab's policy barely improves."""

    def __init__(self, policy: DispatchPolicy) -> None:
        trained: list[Tensor] = [*policy.scorer.parameters(), *policy.critic.parameters()]
        super().__init__(trained, policy.scorer.matrices())
        self.param_groups, self.zero_grad = [{"lr": 0.0}], policy.zero_grad

    def step(self) -> None:  # type: ignore[override]
        rate = self.param_groups[0]["lr"]
        super().step(rate, 15 * rate)


class _Anchored(DispatchPolicy):
    """PPO rewards entropy. Given minus the divergence from the start instead, it pulls that way."""

    def _build(self, lr_schedule: Any) -> None:
        super()._build(lr_schedule)
        self.anchor = copy.deepcopy(self.scorer).requires_grad_(False)
        self.optimizer: Any = _Optimiser(self)

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        batch = self.encode(obs)
        now, start = (batch.queues.log_softmax(self.logits(batch, n)) for n in (None, self.anchor))
        divergence = batch.queues.sum((now.exp() * (now - start))[:, None])[:, 0]
        return self.critic(batch), now[batch.queues.first + actions], -divergence


@compiled
def advantages_of(rewards: Any, values: Any, discounts: Any, traces: Any) -> np.ndarray:
    """Generalised advantage estimation, with a gamma and a lambda of its own for each step."""
    advantages, later, value = np.empty(len(rewards)), 0.0, 0.0
    for k in range(len(rewards) - 1, -1, -1):
        later = rewards[k] + discounts[k] * (value + traces[k] * later) - values[k]
        advantages[k], value = later, values[k]
    return advantages


class _Buffer:
    """Stands in for SB3's rollout buffer. Ragged, so that no candidate is ever out of view."""

    def __init__(
        self, rollouts: list[Rollout], policy: DispatchPolicy, horizon: float, seed: list[int]
    ) -> None:
        choices, rewards, days = zip(*rollouts, strict=True)
        self.choices = Choices(*map(np.concatenate, zip(*choices, strict=True)))
        self.offsets, self.rng = offsets_of(self.choices.sizes), np.random.default_rng(seed)
        reward, discounts = np.concatenate(rewards), np.exp(-np.concatenate(days) / horizon)
        with torch.no_grad():
            batches = self._batches(np.arange(len(reward)), _BATCH)
            values = [policy.predict_values(self._observation(batch)) for batch in batches]
        self.values = torch.cat(values).numpy()[:, 0].astype(float)
        # Returns of unit size suit the critic, whatever the cost is measured in.
        reward /= advantages_of(reward, 0 * reward, discounts, np.ones(len(reward))).std() + 1e-12
        self.advantages = advantages_of(reward, self.values, discounts, discounts**2)
        self.returns = self.advantages + self.values

    @staticmethod
    def _batches(decisions: np.ndarray, size: int) -> list[np.ndarray]:
        return np.array_split(decisions, max(len(decisions) // size, 1))

    def _observation(self, batch: np.ndarray) -> dict[str, Tensor]:
        status, rows, sizes = self.choices[:3]
        mask = np.arange(sizes[batch].max()) < sizes[batch, None]
        table = np.zeros((*mask.shape, rows.shape[1]), np.float32)
        table[mask] = rows[rows_of(self.offsets, batch)]
        parts = {"status": status[batch], "candidates": table, "mask": mask}
        return {name: torch.from_numpy(part) for name, part in parts.items()}

    def get(self, size: int) -> Iterator[MaskableDictRolloutBufferSamples]:
        chosen, log_chances = self.choices[3:]
        for batch in self._batches(self.rng.permutation(len(chosen)), size):
            observation = self._observation(batch)
            figures = chosen, self.values, log_chances, self.advantages, self.returns
            tensors = [torch.from_numpy(values[batch]).float() for values in figures]
            yield MaskableDictRolloutBufferSamples(observation, *tensors, observation["mask"])  # type: ignore[call-arg, arg-type]


class _PPO(Method):
    horizon = 1.0  # Days after which a reward counts for 1/e.

    def __init__(self, problem: Problem, start: Model, schema: Schema) -> None:
        softened, self.seed = start.copy(), problem.seed
        set_entropy(softened, problem.scored(start), _FIRST_ENTROPY)
        self.algorithm = algorithm = MaskablePPO(
            _Anchored,
            None,  # type: ignore[arg-type]
            learning_rate=lambda remaining: _RATE * pace(1 - remaining, self.updates / _YOUTH),
            n_steps=1,
            batch_size=_BATCH,
            n_epochs=1,
            ent_coef=_PULL,
            policy_kwargs={"model": softened, "schema": schema},
            device="cpu",
            _init_setup_model=False,
        )
        algorithm.observation_space = observation_space(schema, 2)
        algorithm.action_space, algorithm.n_envs = spaces.Discrete(2), 1
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(problem.seed)
            algorithm._setup_model()
        policy: Any = algorithm.policy
        self.policy, self.model = policy, policy.model

    @abstractmethod
    def collect(self) -> tuple[list[Rollout | None], float]:
        """Rollouts of the model as it is, and how many episodes they add up to."""

    def update(self, done: float, logger: Any) -> float:
        collected, episodes = self.collect()
        rollouts = [rollout for rollout in collected if rollout]
        # Advantages are standardised, which takes two of them.
        if sum(len(rollout.rewards) for rollout in rollouts) > 1:
            buffer: Any = _Buffer(rollouts, self.policy, self.horizon, [self.seed, self.updates])
            self.policy.scorer.requires_grad_(done >= _WARM_UP)
            self.algorithm.rollout_buffer = buffer
            self.algorithm._current_progress_remaining = 1 - done
            self.algorithm.set_logger(logger)
            self.algorithm.train()
        return episodes

    def state(self) -> Arrays:
        critic = self.policy.critic.state_dict(prefix="critic.")
        return {name: x.numpy() for name, x in critic.items()} | self.policy.optimizer.state()

    def restore(self, state: Arrays) -> None:
        for name, weights in self.policy.critic.state_dict(prefix="critic.").items():
            weights.copy_(torch.tensor(state[name]))
        self.policy.optimizer.restore(state)


class FabPPO(_PPO):
    def __init__(self, problem: FabProblem, start: Model) -> None:
        super().__init__(problem, start, problem.episode.layout.schemas["full"])
        # Credit goes to single decisions, so copies are compared sooner than in evolution.
        self.chains = Chains(problem, 4 * problem.windows())
        self.horizon = 0.6 * problem.episode.days / len(self.chains.ends)

    def begin_round(self, prices: Prices) -> None:
        self.chains.restart(prices)

    def collect(self) -> tuple[list[Rollout | None], float]:
        rollouts = self.chains.advance(fab_rollout, self.model, self.updates)
        return rollouts, COPIES * len(rollouts) / len(self.chains.ends)


class JobShopPPO(_PPO):
    """A schedule ends soon, and only its makespan counts, so nothing is discounted."""

    def __init__(self, problem: JobShopProblem, start: Model) -> None:
        super().__init__(problem, start, SCHEMAS[features_for(start)])
        self.problem = problem

    def collect(self) -> tuple[list[Rollout | None], float]:
        tasks = self.problem.tasks(self.model, self.updates, 2)
        return list(in_order(jobshop_rollout, tasks, self.problem.workers)), 2 * COPIES * len(tasks)
