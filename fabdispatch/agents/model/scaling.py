"""Work out a model's preprocessing from a sample of input rows. The choices play no part."""

from itertools import combinations

import numpy as np

from fabdispatch.agents.model.binding import input_columns, vocabulary_of
from fabdispatch.agents.model.features import Plan, quantities
from fabdispatch.datasets.logs.log import MISSING
from fabdispatch.decision import Schema

_MAX_DISTANCES = 4
_MAX_MATCHES = 32


def _indices(values: object, *shape: int) -> np.ndarray:
    return np.array(values, np.int64).reshape(-1, *shape)


def slots_of(schema: Schema) -> np.ndarray:
    """Slot 0 has no weights, and stands for every category that training did not see."""
    vocabulary = vocabulary_of(schema)
    columns = [column for column in input_columns(schema) if column.categories is not None]
    slots, count = np.zeros((len(columns), len(vocabulary) + 1), np.int64), 1
    for row, column in enumerate(columns):
        for name in column.categories or ():
            slots[row, vocabulary[name]], count = count, count + 1
    return slots


def status_numbers(schema: Schema) -> int:
    return sum(column.categories is None for column in schema.status)


def make_plan(schema: Schema, rows: np.ndarray, offsets: np.ndarray, relative: bool) -> Plan:
    columns = input_columns(schema)
    numbers = sum(column.categories is None for column in columns)
    known = [values[np.isfinite(values)] for values in rows[:, :numbers].T]
    plan = Plan(
        fill=np.array([np.median(values) if len(values) else 0 for values in known], np.float32),
        gappy=_indices([i for i, values in enumerate(known) if len(values) < len(rows)]),
        slots=slots_of(schema),
        distances=_indices(_alike(schema, known) if relative else [], 2),
        shares=_indices(
            [
                i
                for i in range(numbers, len(columns))
                if relative and columns[i] in schema.candidates
            ]
        ),
        matches=_indices(_comparable(schema) if relative else [], 2),
        scales=np.zeros((6, 0), np.float32),
        status=status_numbers(schema),
        relative=relative,
    )
    scales = [_scales(values, offsets) for values in quantities(rows, offsets, plan).astype(float)]
    return plan._replace(scales=np.array(scales, np.float32).reshape(-1, 6).T.copy())


def _standardise(values: np.ndarray) -> tuple[float, float]:
    """Mean and inverse deviation, without the wildest values, such as 999999 for "none"."""
    low, high = np.quantile(values, [0.005, 0.995])
    usual = values.clip(low, high) if low < high else values
    return usual.mean(), 1 / usual.std() if np.ptp(usual) > 1e-30 else 0.0


def _scales(values: np.ndarray, offsets: np.ndarray) -> tuple[float, ...]:
    magnitudes = np.abs(values[np.abs(values) > 1e-30])
    # Small enough that logarithms turn most products and ratios of columns into sums.
    knee = 2 / np.quantile(magnitudes, 0.05) if len(magnitudes) else 0.0
    gaps = np.repeat(np.maximum.reduceat(values, offsets[:-1]), np.diff(offsets)) - values
    gap = 3 / np.median(gaps[gaps > 1e-30]) if (gaps > 1e-30).any() else 0.0
    logs = np.sign(values) * np.log1p(np.abs(values) * knee)
    return *_standardise(values), knee, *_standardise(logs), gap


def _alike(schema: Schema, known: list[np.ndarray]) -> list[tuple[int, int]]:
    """Candidate and status numbers with one unit and much the same spread, such as positions."""
    columns = input_columns(schema)
    deciles = {i: np.quantile(v, np.linspace(0.1, 0.9, 9)) for i, v in enumerate(known) if len(v)}
    unlike = {}
    for status, own in combinations(deciles, 2):
        a, b = columns[status], columns[own]
        spread = min(np.ptp(deciles[status]), np.ptp(deciles[own]))
        if a in schema.status and b in schema.candidates and a.unit == b.unit and spread > 0:
            unlike[own, status] = np.abs(deciles[own] - deciles[status]).mean() / spread
    return [pair for pair in sorted(unlike, key=unlike.__getitem__) if unlike[pair] < 0.3][
        :_MAX_DISTANCES
    ]


def _comparable(schema: Schema) -> list[tuple[int, int]]:
    """Category columns, at least one the candidate's, that have names in common."""
    columns = input_columns(schema)
    names = {i: set(c.categories) - {MISSING} for i, c in enumerate(columns) if c.categories}
    overlap = {
        (a, b): len(names[a] & names[b]) / len(names[a] | names[b])
        for a, b in combinations(names, 2)
        if columns[b] in schema.candidates and names[a] & names[b]
    }
    return sorted(overlap, key=overlap.__getitem__, reverse=True)[:_MAX_MATCHES]


def check_plan(plan: Plan, schema: Schema) -> None:
    """Compiled code trusts its indices, so those read from a file are checked first."""
    columns = input_columns(schema)
    numbers = sum(column.categories is None for column in columns)
    quantity_count = numbers + len(plan.distances) + len(plan.shares)
    shapes = {
        "fill": (np.float32, (numbers,)),
        "gappy": (np.int64, (len(plan.gappy),)),
        "slots": (np.int64, (len(columns) - numbers, len(vocabulary_of(schema)) + 1)),
        "distances": (np.int64, (len(plan.distances), 2)),
        "shares": (np.int64, (len(plan.shares),)),
        "matches": (np.int64, (len(plan.matches), 2)),
        "scales": (np.float32, (6, quantity_count)),
    }
    for name, (dtype, shape) in shapes.items():
        values = getattr(plan, name)
        limit = {"gappy": numbers, "distances": numbers, "slots": 10**7}.get(name, len(columns))
        inside = dtype is np.float32 or ((values >= 0) & (values < limit)).all()
        if (values.dtype, values.shape) != (dtype, shape) or not inside:
            raise ValueError(f"its {name} do not fit its columns")
