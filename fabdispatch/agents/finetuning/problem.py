"""What a run needs of a fab or of job shops, and of a method."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from fabdispatch._util.parallel import Workers
from fabdispatch.agents.finetuning.playing import Scored
from fabdispatch.agents.model.model import Model
from fabdispatch.evaluation.fab.replication import Run
from fabdispatch.evaluation.seeds import finetuning_seeds

Arrays = dict[str, np.ndarray]


@dataclass
class Problem(ABC):
    """`shards` is how many tasks an update has. It, and not `workers`, shapes the result."""

    replications: int
    shards: int
    seed: int
    workers: Workers

    objective = "cost"
    trade_off = False  # Whether a model may be kept that does harm.

    def seeds(self, use: str, first: int = 0, count: int | None = None) -> list[int]:
        return finetuning_seeds(self.seed, use, first, count or self.replications)

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """All that sets this problem apart from others, as JSON."""

    @abstractmethod
    def runs(self, model: Model, use: str) -> list[Run]:
        """The model's greedy episodes on the validation or report seeds. Each has a `cost`."""

    @abstractmethod
    def scored(self, model: Model) -> Scored:
        """The model's scores in some training episodes."""

    def standards(self, start: list[Run]) -> list[list[Run]]:
        """The validation runs that a result must do no harm against, the start's first."""
        return [start]

    def harms(self, runs: list[Run], standard: list[Run]) -> list[str]:
        return []

    def prices(self, runs: list[Run], standards: list[list[Run]], old: Any) -> Any:
        """What training should add to its cost next, to keep clear of harms, as JSON."""
        return None


class Method(ABC):
    """Trains `model`, its own copy of the start. Between rounds, `state` is all that it knows."""

    model: Model
    updates = 0

    def begin_round(self, prices: Any) -> None:  # noqa: B027
        """Drop the episodes under way, which a checkpoint cannot hold."""

    @abstractmethod
    def update(self, done: float, logger: Any) -> float:
        """Take one step, with a share `done` of the budget spent. Returns the episodes it used."""

    def state(self) -> Arrays:
        """What it holds besides `model` and `updates`."""
        return {}

    def restore(self, state: Arrays) -> None:  # noqa: B027
        """Take `state` back."""


def pace(done: float, age: float) -> float:
    """The share of a full step to take, at an `age` counted in a method's youths.

    Steps shrink once the youth is over, or noise would pile up in the weights. They also fall to
    nothing over the last 70% of the budget, which averages it away.
    """
    return min(1.0, max(1 - done, 0.0) / 0.7) / math.sqrt(1 + age)
