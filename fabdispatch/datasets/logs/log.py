"""Many decisions in memory, ragged: all their rows in one table, plus offsets."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fabdispatch._util.ragged import offsets_of, owners_of, rows_of
from fabdispatch.datasets.logs.reading import Reading
from fabdispatch.decision import Decision, Schema
from fabdispatch.errors import InputError, unknown

MISSING = "(missing)"  # The category of an empty cell. Stored models know it by this name.
_BY_DECISION = "status", "chosen", "rule_choice", "override", "episode", "time"


@dataclass(frozen=True, eq=False)
class Log:
    """Decisions in the order they were made. Decision i has rows offsets[i] to offsets[i + 1].

    In a user's log a missing number is NaN, and a missing category is the one named "(missing)".
    """

    schema: Schema
    status: np.ndarray  # [decisions, status columns], float32
    candidates: np.ndarray  # [rows, candidate columns], float32
    offsets: np.ndarray  # [decisions + 1]
    chosen: np.ndarray  # [decisions], counted from the decision's first row
    rule_choice: np.ndarray  # What the base rule would have chosen; `chosen` if there is none.
    override: np.ndarray  # Index into `overrides`, where 0 is no override.
    overrides: tuple[str, ...]
    episode: np.ndarray  # The episode's seed.
    time: np.ndarray  # Hours on the episode's clock, float64.
    source: Mapping[str, Any] = field(default_factory=dict)
    reading: Reading | None = None  # How a user's table was read; None for a recorded log.
    also_chosen: np.ndarray | None = None  # [rows], a batch's rows besides `chosen`; None if none.

    def __len__(self) -> int:
        return len(self.chosen)

    def __getitem__(self, index: int) -> Decision:
        index = range(len(self))[index]
        rows = self.candidates[self.offsets[index] : self.offsets[index + 1]]
        return Decision(self.schema, self.status[index], rows)

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def chosen_rows(self) -> np.ndarray:
        """For each row, whether it was chosen. A decision that starts a batch has several."""
        marks = np.zeros(len(self.candidates), bool)
        marks[self.offsets[:-1] + self.chosen] = True
        return marks if self.also_chosen is None else marks | self.also_chosen

    @property
    def overridden(self) -> np.ndarray:
        return self.chosen != self.rule_choice

    @property
    def owners(self) -> np.ndarray:
        """Each row's decision."""
        return owners_of(self.offsets)

    def column(self, name: str) -> np.ndarray:
        """A column's value for every row, where a status value repeats down its queue."""
        is_status, index = self.schema.places[name]
        if is_status:
            return np.repeat(self.status[:, index], self.sizes)
        return np.ascontiguousarray(self.candidates[:, index])

    def episodes(self) -> list[np.ndarray]:
        """The indices of each episode's decisions."""
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(self.episode)) + 1)

    def take(self, decisions: np.ndarray) -> Self:
        """A log of just these decisions."""
        rows = rows_of(self.offsets, decisions)
        return replace(
            self,
            candidates=self.candidates[rows],
            also_chosen=None if self.also_chosen is None else self.also_chosen[rows],
            offsets=offsets_of(self.sizes[decisions]),
            **{name: getattr(self, name)[decisions] for name in _BY_DECISION},
        )

    def without(self, names: Iterable[str]) -> Self:
        """The log less these columns, named in any case."""
        known, dropped = {name.casefold() for name in self.schema.places}, set()
        for name in names:
            if name.casefold() not in known:
                raise InputError(unknown("column", name, self.schema.places))
            dropped.add(name.casefold())
        if not dropped:
            return self
        status, candidates = (
            [index for index, column in enumerate(part) if column.name.casefold() not in dropped]
            for part in (self.schema.status, self.schema.candidates)
        )
        if not candidates:
            raise InputError("every candidate column is ignored, so nothing tells the rows apart")
        return replace(
            self,
            schema=replace(
                self.schema,
                status=tuple(self.schema.status[index] for index in status),
                candidates=tuple(self.schema.candidates[index] for index in candidates),
            ),
            status=self.status.take(status, axis=1),
            candidates=self.candidates.take(candidates, axis=1),
            reading=self.reading and self.reading.ignoring(dropped),
        )


def join_logs(logs: Sequence[Log]) -> Log:
    """The decisions of these logs, which have the same columns and overrides, in turn."""
    names = "candidates", *_BY_DECISION
    joined: Any = {name: np.concatenate([getattr(log, name) for log in logs]) for name in names}
    offsets = offsets_of(np.concatenate([log.sizes for log in logs]))
    return replace(logs[0], offsets=offsets, **joined)
