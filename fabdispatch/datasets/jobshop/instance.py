"""A job shop to be scheduled. Jobs may differ in length, revisit machines and take no time."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from fabdispatch.datasets.tables.roles import Reading
from fabdispatch.errors import InputError

MAX_OPERATIONS = 2_000_000
MAX_JOBS = 100_000
MAX_MACHINES = 100_000
MAX_DURATION = 10**9


def _whole(name: str, values: Any) -> np.ndarray:
    given = np.asarray(values)
    if given.dtype.kind == "f" and (np.abs(given) < 2**62).all() and (given % 1 == 0).all():
        given = given.astype(np.int64)
    if given.dtype.kind not in "iu" or given.ndim != 1:
        raise InputError(f"{name} must be a flat list of whole numbers")
    array = np.array(given, np.int64)
    array.setflags(write=False)
    return array


@dataclass(frozen=True, eq=False)
class Instance:
    """Operations are listed job by job: job j's are offsets[j] to offsets[j + 1], in order.

    Two instances are equal if their jobs are, whatever they are called.

    Attributes:
        machines: Each operation's machine, counted from 0.
        durations: Each operation's time, in whole ticks.
        offsets: Where each job's operations start, and then their number.
        machine_count: By default, up to the highest machine used.
        name: What results call it.
        job_names: The jobs' names, if they have any.
        machine_names: The machines' names, if they have any.
        lower_bound: No schedule is shorter than this, in `unit`.
        best_known: The shortest makespan known, in `unit`.
        unit: The unit of time of its file and of its results, such as "min", or "".
        ticks_per_unit: More than 1 only if times have fractions: 4 for quarters of an hour.
        reading: How its table was read, if it came from one.
    """

    machines: np.ndarray
    durations: np.ndarray
    offsets: np.ndarray
    machine_count: int = 0
    name: str = "instance"
    job_names: tuple[str, ...] | None = None
    machine_names: tuple[str, ...] | None = None
    lower_bound: float | None = None
    best_known: float | None = None
    unit: str = ""
    ticks_per_unit: int = 1
    reading: Reading | None = None

    def __post_init__(self) -> None:
        for field in ("machines", "durations", "offsets"):
            object.__setattr__(self, field, _whole(f"{self.name}: {field}", getattr(self, field)))
        count = len(self.machines)
        self._require(0 < count <= MAX_OPERATIONS, f"needs 1 to {MAX_OPERATIONS:,} operations")
        self._require(0 < self.job_count <= MAX_JOBS, f"needs 1 to {MAX_JOBS:,} jobs")
        whole = len(self.durations) == count == self.offsets[-1] and self.offsets[0] == 0
        self._require(whole, "has machines, durations and offsets that do not fit together")
        self._require((self.offsets[1:] > self.offsets[:-1]).all(), "has a job with no operation")
        needed = int(self.machines.max()) + 1
        object.__setattr__(self, "machine_count", int(self.machine_count or needed))
        inside = self.machines.min() >= 0 and needed <= self.machine_count <= MAX_MACHINES
        limit = min(self.machine_count, MAX_MACHINES) - 1
        self._require(inside, f"needs machines numbered from 0 to {limit:,}")
        inside = self.durations.min() >= 0 and self.durations.max() <= MAX_DURATION
        self._require(inside, f"needs durations from 0 to {MAX_DURATION:,}")
        self._require(self.ticks_per_unit >= 1, "needs at least one tick in a unit")
        for names, size in (
            (self.job_names, self.job_count),
            (self.machine_names, self.machine_count),
        ):
            self._require(names is None or len(names) == size, "has too few or too many names")

    def _require(self, condition: Any, fault: str) -> None:
        if not condition:
            raise InputError(f"{self.name} {fault}")

    @classmethod
    def from_jobs(cls, jobs: Iterable[Iterable[tuple[int, int]]], **fields: Any) -> Self:
        """From a list of (machine, duration) for each job."""
        routes = [list(job) for job in jobs]
        try:
            machines, durations = zip(*(pair for route in routes for pair in route), strict=True)
        except (ValueError, TypeError):
            raise InputError("give each job as a list of (machine, duration) pairs") from None
        offsets = np.cumsum([0, *map(len, routes)])
        return cls(np.array(machines), np.array(durations), offsets, **fields)

    @property
    def job_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def size(self) -> str:
        """Jobs by machines, such as "15x10"."""
        return f"{self.job_count}x{self.machine_count}"

    @property
    def jobs(self) -> list[list[tuple[int, int]]]:
        """A list of (machine, duration) for each job."""
        return self.by_job(list(zip(self.machines.tolist(), self.durations.tolist(), strict=True)))

    def in_unit(self, ticks: Any) -> Any:
        """A number of ticks, or an array of them, in `unit`. Whole times stay integers."""
        return ticks if ticks is None or self.ticks_per_unit == 1 else ticks / self.ticks_per_unit

    def by_job(self, values: list[Any]) -> list[list[Any]]:
        """Cut a list with an entry for each operation into one for each job."""
        return [values[start:end] for start, end in pairwise(self.offsets.tolist())]

    def _key(self) -> tuple[object, ...]:
        arrays = self.machines, self.durations, self.offsets
        return self.ticks_per_unit, *(array.tobytes() for array in arrays)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Instance) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for array in (self.machines, self.durations, self.offsets):
            array.setflags(write=False)  # Copying drops this, and compiled code depends on it.

    def __repr__(self) -> str:
        return f"<Instance {self.name}: {self.job_count} jobs, {self.machine_count} machines>"
