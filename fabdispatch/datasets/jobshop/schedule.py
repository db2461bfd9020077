"""When each operation of an instance starts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fabdispatch.datasets.jobshop.instance import Instance


@dataclass(frozen=True, eq=False)
class Schedule:
    """When each operation starts. `makespan`, `starts` and `bound` are in the instance's unit.

    Attributes:
        instance: What is scheduled.
        times: A start for each operation, in the instance's order and in its ticks.
        candidates: The candidate set, if it was dispatched.
        bound_ticks: A proven lower bound on the optimal makespan, if a solver gave one.
    """

    instance: Instance
    times: np.ndarray
    candidates: str | None = None
    bound_ticks: int | None = None

    @property
    def starts(self) -> list[list[float]]:
        """`starts[job][operation]`"""
        return self.instance.by_job(self.instance.in_unit(self.times).tolist())

    @property
    def makespan_ticks(self) -> int:
        """When the last operation ends, in ticks."""
        return int((self.times + self.instance.durations).max())

    @property
    def makespan(self) -> float:
        """When the last operation ends."""
        return self.instance.in_unit(self.makespan_ticks)

    @property
    def bound(self) -> float | None:
        """No schedule is shorter than this, if a solver proved so."""
        return self.instance.in_unit(self.bound_ticks)

    @property
    def optimal(self) -> bool:
        """Whether the solver proved that no schedule is shorter."""
        return self.bound_ticks == self.makespan_ticks

    @property
    def gap(self) -> float | None:
        """Percent above the instance's best known makespan."""
        best = self.instance.best_known
        return 100 * (self.makespan / best - 1) if best else None

    def to_json(self) -> dict[str, Any]:
        names = ("makespan", "gap", "bound", "optimal", "candidates", "starts")
        facts = {"name": self.instance.name} | {name: getattr(self, name) for name in names}
        reading = self.instance.reading
        return facts | {
            "unit": self.instance.unit or None,
            "reading": reading and reading.as_dict(),
        }
