"""A decision is a status vector plus a table of candidates, and a policy scores the rows."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from fabdispatch.errors import InputError, unknown


@dataclass(frozen=True)
class Column:
    """A number with a unit, or a category whose values are indices into `categories`."""

    name: str
    unit: str = ""
    categories: tuple[str, ...] | None = None

    @property
    def kind(self) -> str:
        return "number" if self.categories is None else "category"

    def code(self, category: str) -> int:
        names = self.categories or ()
        if category not in names:
            raise InputError(unknown(f"{self.name} category", category, names))
        return names.index(category)


@dataclass(frozen=True)
class Schema:
    """The columns of a decision. Names are unique across both parts."""

    status: tuple[Column, ...]
    candidates: tuple[Column, ...]
    # Of a job-shop environment, so that a model trained in it can record it.
    candidate_set: str | None = field(default=None, compare=False, repr=False)

    @cached_property
    def places(self) -> dict[str, tuple[bool, int]]:
        """For each name: whether it is a status column, and its index in its part."""
        return {column.name: (True, i) for i, column in enumerate(self.status)} | {
            column.name: (False, i) for i, column in enumerate(self.candidates)
        }

    def __getitem__(self, name: str) -> Column:
        if name not in self.places:
            raise InputError(unknown("column", name, self.places))
        is_status, index = self.places[name]
        return (self.status if is_status else self.candidates)[index]

    def to_json(self) -> dict[str, Any]:
        return {part: asdict(self)[part] for part in ("status", "candidates")}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        def column(entry: Mapping[str, Any]) -> Column:
            names = entry["categories"]
            return Column(entry["name"], entry["unit"], None if names is None else tuple(names))

        return cls(tuple(map(column, data["status"])), tuple(map(column, data["candidates"])))


class MissingColumnError(InputError, AttributeError):
    """A policy asked for a column that the decision does not have."""


class _Named:
    """Category codes that also compare with a name, where NumPy would quietly answer False."""

    column: Column

    def __eq__(self, other: Any) -> Any:
        return np.equal(
            np.asarray(self), self.column.code(other) if isinstance(other, str) else other
        )

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)


class _Code(_Named, float):
    __hash__ = float.__hash__


class _Codes(_Named, np.ndarray):
    def __array_finalize__(self, source: Any) -> None:
        self.column = getattr(source, "column", None)  # type: ignore[assignment]


class Decision:
    """One choice among `size` candidates, in arrival order.

    Columns are attributes: a status column is a number, and a candidate column is an array
    with one entry a row. `decision["a name"]` does the same for any name.
    """

    __slots__ = ("_draw", "candidates", "schema", "status")

    def __init__(
        self, schema: Schema, status: ArrayLike, candidates: ArrayLike, draw: float | None = None
    ) -> None:
        self.schema = schema
        # Rules compute in float64 on every path, so that near ties fall the same way.
        self.status = np.array(status, dtype=np.float64)
        self.candidates = np.array(candidates, dtype=np.float64, order="C")
        width = len(schema.candidates)
        if self.status.shape != (len(schema.status),) or self.candidates.shape[1:] != (width,):
            raise InputError(
                f"the schema has {len(schema.status)} status and {width} candidate columns, but "
                f"the values have shapes {self.status.shape} and {self.candidates.shape}"
            )
        # A policy that edited a column in place would change what is logged.
        self.status.setflags(write=False)
        self.candidates.setflags(write=False)
        self._draw = draw

    @classmethod
    def from_observation(cls, schema: Schema, observation: Mapping[str, Any]) -> Self:
        """The legal rows of an environment's observation."""
        table = np.asarray(observation["candidates"])
        legal = np.asarray(observation.get("mask", np.ones(len(table))), bool)
        return cls(schema, observation["status"], table[legal])

    @property
    def size(self) -> int:
        return len(self.candidates)

    @property
    def position(self) -> np.ndarray:
        return np.arange(len(self.candidates))

    @property
    def draw(self) -> float:
        """A repeatable uniform number in [0, 1), so that random policies need no state."""
        if self._draw is None:
            return zlib.crc32(self.status.tobytes() + self.candidates.tobytes()) / 2**32
        return self._draw

    def __len__(self) -> int:
        return len(self.candidates)

    def __getitem__(self, name: str) -> Any:
        try:
            is_status, index = self.schema.places[name]
        except KeyError:
            raise MissingColumnError(unknown("column", name, self.schema.places)) from None
        column = (self.schema.status if is_status else self.schema.candidates)[index]
        values = self.status[index] if is_status else self.candidates[:, index]
        if column.categories is None:
            return values
        codes: Any = _Code(values) if is_status else values.view(_Codes)
        codes.column = column
        return codes

    def __getattr__(self, name: str) -> Any:
        # Copying probes for special names before the slots are filled.
        if name.startswith("_") or name == "schema":
            raise AttributeError(name)
        return self[name]

    def __repr__(self) -> str:
        return f"<Decision among {self.size} candidates: {', '.join(self.schema.places)}>"

    def matches(self, column: str, *categories: str) -> Any:
        """Whether a category column holds any of the named categories."""
        return np.isin(self[column], [self.schema[column].code(name) for name in categories])


class Decisions(NamedTuple):
    """A decision from each of several episodes in lockstep, ragged."""

    episodes: np.ndarray
    status: np.ndarray
    rows: np.ndarray
    offsets: np.ndarray


class Policy(Protocol):
    """Anything that scores a decision's rows: a rule, an expert, a network."""

    def __call__(self, decision: Decision, /) -> ArrayLike: ...


def scores_of(policy: Policy, decision: Decision) -> np.ndarray:
    """A policy's scores, checked to be one number for each row."""
    returned = policy(decision)
    scores = np.asarray(returned, dtype=np.float64)
    if scores.shape != (decision.size,):
        given = f"shape {scores.shape}" if scores.ndim else f"the single value {returned}"
        raise InputError(
            f"policy {name_of(policy)} must return one score for each of the {decision.size} "
            f"candidates, but returned {given}"
        )
    first = scores.argmax()  # argmax stops at the first NaN.
    if scores[first] != scores[first]:
        raise InputError(f"policy {name_of(policy)} gave row {first} a NaN score")
    return scores


def choose(policy: Policy, decision: Decision) -> int:
    """The row with the highest score; ties go to the first."""
    return int(scores_of(policy, decision).argmax())


def name_of(policy: Policy) -> str:
    return getattr(policy, "name", None) or getattr(policy, "__name__", type(policy).__name__)
