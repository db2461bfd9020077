"""What the trainer needs of a fab or of job shops, and of a training method."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fabdispatch._util.parallel import Workers, worker_count
from fabdispatch.agents.model.model import Model
from fabdispatch.decision import Decision
from fabdispatch.errors import require_within
from fabdispatch.evaluation.fab.replication import Run
from fabdispatch.evaluation.fab.verdicts import verdict_of
from fabdispatch.evaluation.intervals import paired
from fabdispatch.evaluation.seeds import MAX_SEED, finetuning_seeds

Arrays = dict[str, np.ndarray]


@dataclass
class Problem(ABC):
    """A cost to lower, under constraints: the harms that a lower cost may not be bought with.

    Attributes:
        replications: How many seeds a model is validated on, and how many others it is reported on.
        shards: How many parts an update has. It, and not `workers`, shapes the result.
        seed: The seed from which all others follow.
        workers: How many processes to use, or a cluster.
    """

    replications: int
    shards: int
    seed: int
    workers: Workers

    objective = "cost"
    trade_off = False  # Whether a model may be kept that does harm.

    def __post_init__(self) -> None:
        require_within("replications", self.replications, 2, 100_000)
        require_within("shards", self.shards, 1, 1024)
        require_within("seed", self.seed, 0, MAX_SEED)
        worker_count(self.workers)

    def seeds(self, use: str, first: int = 0, count: int | None = None) -> list[int]:
        """Seeds for "training", "validation" or the "report". No two uses share one."""
        return finetuning_seeds(self.seed, use, first, count or self.replications)

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """All that sets this problem apart from others, as JSON."""

    @abstractmethod
    def runs(self, model: Model, use: str) -> list[Run]:
        """The model's greedy episodes on the validation or report seeds. Each has a `cost`."""

    @abstractmethod
    def sample_decisions(self, model: Model) -> list[Decision]:
        """Some of the decisions that the model meets in training episodes."""

    def baselines(self, start: list[Run]) -> list[list[Run]]:
        """The validation runs that a result must do no harm against, the start's first."""
        return [start]

    def harms(self, runs: list[Run], baseline: list[Run]) -> list[str]:
        """The names of the constraints that these runs break, or may break."""
        return []

    def judge(self, runs: list[Run], baseline: list[Run]) -> Mapping[str, Any]:
        """The paired difference in `cost`, and the `verdict` with its grounds."""
        cost = paired([run["cost"] for run in runs], [run["cost"] for run in baseline])
        grounds: dict[str, Any] = {"worse": [], "not_ruled_out": [], "too_short": None}
        return {"cost": cost, "verdict": verdict_of(cost, []), **grounds}

    def multipliers(self, runs: list[Run], baselines: list[list[Run]], previous: Any) -> Any:
        """The constraints' Lagrange multipliers for the next round, as JSON."""
        return None


class Update(NamedTuple):
    """What one step of training used, and figures about it for TensorBoard."""

    episodes: float
    metrics: dict[str, float]


class Method(ABC):
    """Trains `model`, its own copy of the start. Between rounds, `state` is all else it knows."""

    model: Model
    updates = 0

    def begin_round(self, multipliers: Any) -> None:  # noqa: B027
        """Drop the episodes under way, which a checkpoint cannot hold."""

    @abstractmethod
    def update(self, spent: float) -> Update:
        """Take one step, with this share of the budget spent."""

    def state(self) -> Arrays:
        """What it holds besides `model` and `updates`."""
        return {}

    def restore(self, model: Model, state: Arrays) -> None:
        """Go on from an earlier `model` and `state`."""
        self.model = model


def learning_rate_decay(spent: float, updates: int, timescale: int) -> float:
    """The share of the full learning rate to use.

    It falls with the inverse square root of the updates, or noise would pile up in the weights. It
    also falls linearly to zero over the last 70% of the budget, which averages that noise away.

    Args:
        spent: The share of the budget that is gone.
        updates: How many have been made.
        timescale: The number of updates after which the first factor is 1 / sqrt(2).
    """
    return min(1.0, max(1 - spent, 0.0) / 0.7) / math.sqrt(1 + updates / timescale)
