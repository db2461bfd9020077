"""Whether decisions are like those that a network was trained on.

A column is suspect if its cells look like other codes, another unit or other names. The network is
refused only if that matters: if mending the column would change its choices. A busier or
longer run also leaves the trained range, and earns no more than a caution.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fabdispatch._util.ragged import argmax, maxima, minima, offsets_of, rows_of
from fabdispatch.agents.model.binding import input_columns, known_names
from fabdispatch.agents.model.features import LIMIT, Plan
from fabdispatch.agents.model.scaling import knee_of, standardising
from fabdispatch.datasets.logs.log import Log
from fabdispatch.decision import Column, Decision, Schema
from fabdispatch.errors import InputError

SAMPLE = 256  # Decisions that are looked at.
_ENOUGH = 20  # Fewer decisions may lack a usual value, or all be extreme, by chance.
_FEW_VALUES = 8  # A column with no more may hold codes.
# Units differ by 24 times or more, and a busy week by less. Small values move less under load.
_UNIT_FACTOR, _SMALL_VALUES_FACTOR = 15, 4
# The share of choices that a suspect column must sway. New names come in honest logs too.
_SWAY_OF_NUMBERS, _SWAY_OF_NAMES = 0.02, 0.1
_MANY_VALUES = 0.25  # The share of values outside the trained range that earns a caution.
_ALMOST_ALL = 0.95


class Range(NamedTuple):
    """A number column in training. `values` are all that it took, if it took few."""

    low: float
    high: float
    values: Sequence[float] = ()


def ranges_of(schema: Schema, rows: np.ndarray) -> dict[str, Range]:
    """From a network's input rows."""
    ranges = {}
    for column, cells in zip(input_columns(schema), rows.T, strict=True):
        if column.kind == "number" and len(values := np.unique(cells[np.isfinite(cells)])):
            few = values.tolist() if len(values) <= _FEW_VALUES else []
            ranges[column.name] = Range(float(values[0]), float(values[-1]), few)
    return ranges


@dataclass(frozen=True)
class Sample:
    """Some decisions, ragged."""

    schema: Schema
    status: np.ndarray
    rows: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of_decisions(cls, decisions: Sequence[Decision]) -> Self:
        status = np.array([decision.status for decision in decisions])
        rows = np.concatenate([decision.candidates for decision in decisions])
        return cls(decisions[0].schema, status, rows, offsets_of(np.array([*map(len, decisions)])))

    @classmethod
    def of_log(cls, log: Log, decisions: np.ndarray) -> Self:
        some = decisions[:: -(-len(decisions) // SAMPLE)]
        # A table is given the columns that a model expects, which says nothing of its cells.
        schema = replace(log.schema, kind=None) if log.reading else log.schema
        rows = log.candidates[rows_of(log.offsets, some)]
        return cls(schema, log.status[some], rows, offsets_of(log.sizes[some]))

    def __len__(self) -> int:
        return len(self.status)

    def column(self, name: str) -> np.ndarray:
        is_status, index = self.schema.places[name]
        return (self.status if is_status else self.rows)[:, index]

    def with_columns(self, columns: Mapping[str, np.ndarray]) -> Self:
        other = replace(self, status=self.status.copy(), rows=self.rows.copy())
        for name, values in columns.items():
            other.column(name)[:] = values
        return other


class _Suspicion(NamedTuple):
    finding: str
    mended: Sample  # As the decisions would be, had they been written as in training.
    bears_on: np.ndarray  # The decisions that it can sway.
    tolerance: float = _SWAY_OF_NUMBERS


def check_sample(
    schema: Schema,
    plan: Plan,
    ranges: Mapping[str, Range],
    sample: Sample,
    score: Callable[[Sample], np.ndarray],
) -> list[str]:
    """Cautions about a network with this schema, plan and ranges, or an InputError."""
    numbers = [
        _Number(column, sample, plan.scales[:3, index], plan.fill[index], ranges.get(column.name))
        for index, column in enumerate(input_columns(schema)[: len(plan.fill)])
        # Without a knee, a column's scaling was given and not learned, or it was always zero.
        if plan.scales[2, index] or column.name in ranges
    ]
    numbers = [number for number in numbers if len(number.given)]
    # An environment's own columns are in their stated units, and its counts are no codes.
    measured = schema.kind is not None and schema.kind == sample.schema.kind
    cautions = []
    for suspicion in (*_odd_numbers(numbers, sample, measured), *_foreign_names(schema, sample)):
        now, mended = (argmax(score(s), sample.offsets) for s in (sample, suspicion.mended))
        swayed = (now != mended)[suspicion.bears_on]
        if len(swayed) and swayed.mean() >= suspicion.tolerance:
            raise InputError(
                f"the model's choices would be meaningless here: {suspicion.finding}. Give it "
                "columns that are written as in training, or train a model on decisions like these"
            )
        cautions.append(f"{suspicion.finding}, though that sways few of the model's choices.")
    if len(sample) >= _ENOUGH and (beyond := [str(n) for n in numbers if n.is_beyond_training()]):
        cautions.append(f"The model meets values beyond its training: {'; '.join(beyond)}.")
    return cautions


def _listed(values: Sequence[float] | np.ndarray) -> str:
    *first, last = (f"{value:.4g}" for value in values)
    return f"{', '.join(first)} and {last}" if first else last


class _Number:
    """A number column as it is given, beside what is known of it from training.

    Files before format 3 have no `Range`, so most tests go by the scaling alone.
    """

    def __init__(
        self, column: Column, sample: Sample, scaling: np.ndarray, median: float, seen: Range | None
    ) -> None:
        self.name, self.unit, self.median, self.seen = column.name, column.unit, median, seen
        self.centre, scale, self.knee = scaling.tolist()
        self.deviation = 1 / scale if scale else 0.0
        self.is_status, self.enough = sample.schema.places[self.name][0], len(sample) >= _ENOUGH
        self.cells = sample.column(self.name).astype(float)
        self.given = self.cells[np.isfinite(self.cells)]
        self.values = np.unique(self.given)

    def __str__(self) -> str:
        few = len(self.values) <= _FEW_VALUES
        here = _listed(self.values) if few else "{:.4g} to {:.4g}".format(*self.values[[0, -1]])
        if self.seen is None:
            before = f"{self.centre:.4g} ± {self.deviation:.2g}"
        elif self.seen.values:
            before = _listed(self.seen.values)
        else:
            before = f"{self.seen.low:.4g} to {self.seen.high:.4g}"
        return f"{self.name} is {here} here, and was {before} in training"

    def _share_beyond(self, margin: float) -> float:
        """Of the values outside the trained range, by more than `margin` times its width."""
        reach = LIMIT / 2 * self.deviation
        low, high, _ = self.seen or Range(self.centre - reach, self.centre + reach)
        slack = margin * (high - low) + 1e-5 * max(abs(low), abs(high))
        return float(np.mean((self.given < low - slack) | (self.given > high + slack)))

    def is_beyond_training(self) -> bool:
        if self.seen and self.seen.values and not (self.is_status or self.unit):
            return self._share_beyond(0) > 0  # A new class of lot matters, however rare.
        return self._share_beyond(0.1 if self.seen else 0.5) >= _MANY_VALUES

    def is_recoded(self) -> bool:
        """Whether its few values look like other codes for the same classes."""
        values = self.values
        if self.is_status or not 2 <= len(values) <= _FEW_VALUES:
            return False
        if self.seen is None:
            one_sided = not values[0] <= self.centre <= values[-1]
            is_code = (values % 1 == 0).all() and self.median % 1 == 0
            return self.enough and one_sided and is_code and np.median(self.given) != self.median
        low, high, trained = self.seen
        if len(values) > len(trained) or set(values) <= set(trained):
            return False
        if self.enough:
            return not (values[0] <= low and high <= values[-1])
        may_be_count = len(trained) > 2 and (np.diff(trained) == 1).all()
        return not may_be_count and (values[-1] <= low or values[0] >= high)

    def is_rescaled(self) -> bool:
        """Whether its large and small values have both moved as far as a unit takes them."""
        centre, scale = standardising(self.given)
        size, knee = np.hypot(centre, 1 / scale if scale else 0), knee_of(self.given)
        if not (size and knee and self.knee and self.deviation):
            return False
        large, small = size / np.hypot(self.centre, self.deviation), self.knee / knee
        if not self.enough:
            return large >= _UNIT_FACTOR and self._share_beyond(1) >= 0.5
        if large < 1:
            large, small = 1 / large, 1 / small
        return large >= _UNIT_FACTOR and small >= _SMALL_VALUES_FACTOR

    def is_shifted(self) -> bool:
        """Whether it lies wholly elsewhere, as degrees Celsius do from kelvins."""
        varies = self.deviation and not self.is_status  # A status may just have grown.
        return bool(self.enough and varies and self._share_beyond(1) >= _ALMOST_ALL)

    def mended(self) -> np.ndarray:
        if self.seen and self.seen.values and len(self.values) > 1:
            return np.interp(self.cells, self.values[[0, -1]], [self.seen.low, self.seen.high])
        centre, scale = standardising(self.given)
        return (self.cells - centre) * scale * self.deviation + self.centre


def _odd_numbers(numbers: list[_Number], sample: Sample, measured: bool) -> Iterator[_Suspicion]:
    real = np.diff(sample.offsets) > 1
    recoded = [n for n in numbers if not (measured and n.unit) and n.is_recoded()]
    for number in recoded:
        differs = maxima(number.cells, sample.offsets) > minima(number.cells, sample.offsets)
        mended = sample.with_columns({number.name: number.mended()})
        yield _Suspicion(f"{number}, which looks like other codes", mended, differs)
    if measured:  # Load stretches the waits, and only another time scale stretches the work too.
        times = [n for n in numbers if n.unit == "h" and not n.is_status and n.deviation]
        moved = [number for number in times if number.is_rescaled()]
        moved = moved if len(moved) >= max(0.8 * sum(n.given.any() for n in times), 2) else []
    else:
        moved = [n for n in numbers if n not in recoded and (n.is_rescaled() or n.is_shifted())]
    if moved:
        mended = sample.with_columns({number.name: number.mended() for number in moved})
        finding = f"{'; '.join(map(str, moved[:3]))}, which looks like another unit or scale"
        yield _Suspicion(finding, mended, real)


def _foreign_names(schema: Schema, sample: Sample) -> Iterator[_Suspicion]:
    """Category columns in which hardly any cell has a name from training."""
    foreign = []
    renamed: dict[str, str] = {}
    for column in schema.status + schema.candidates:
        if not (known := known_names(column)) or len(sample) < _ENOUGH:
            continue
        given, codes = sample.schema[column.name], sample.column(column.name)
        named = set(known_names(given))
        cells = [given.categories[int(code)] for code in codes if given.categories]
        names = [name for name in cells if name in named]
        new = [name for name in names if name not in set(known)]
        if len(set(new)) > 1 and len(new) >= _ALMOST_ALL * len(names):
            foreign.append(f"{column.name} ({', '.join(sorted(set(new))[:3])}, ...)")
            spare = [name for name in known if name not in renamed.values()]
            renamed |= zip(sorted(set(new) - renamed.keys()), spare, strict=False)
    if foreign:

        def mended(columns: tuple[Column, ...]) -> tuple[Column, ...]:
            return tuple(
                replace(
                    c, categories=c.categories and tuple(renamed.get(n, n) for n in c.categories)
                )
                for c in columns
            )

        given_schema = sample.schema
        as_known = replace(
            given_schema,
            status=mended(given_schema.status),
            candidates=mended(given_schema.candidates),
        )
        finding = f"training saw none of the names in {', '.join(foreign)}"
        yield _Suspicion(
            finding, replace(sample, schema=as_known), np.diff(sample.offsets) > 1, _SWAY_OF_NAMES
        )
