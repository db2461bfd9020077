"""When each operation of an instance starts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fabdispatch.datasets.jobshop.instance import Instance


@dataclass(frozen=True, eq=False)
class Schedule:
    """`times` has a start for each operation, in the instance's order."""

    instance: Instance
    times: np.ndarray
    candidates: str | None = None  # The candidate set, if it was dispatched.
    bound: int | None = None  # A proven lower bound on the optimal makespan, if a solver gave one.

    @property
    def starts(self) -> list[list[int]]:
        """Start times, as `starts[job][operation]`."""
        return self.instance.by_job(self.times.tolist())

    @property
    def makespan(self) -> int:
        return int((self.times + self.instance.durations).max())

    @property
    def optimal(self) -> bool:
        """Whether the solver proved that no schedule is shorter."""
        return self.bound == self.makespan

    @property
    def gap(self) -> float | None:
        """Percent above the instance's best known makespan."""
        best = self.instance.best_known
        return 100 * (self.makespan / best - 1) if best else None

    def to_json(self) -> dict[str, Any]:
        names = ("makespan", "gap", "bound", "optimal", "candidates", "starts")
        return {"name": self.instance.name} | {name: getattr(self, name) for name in names}
