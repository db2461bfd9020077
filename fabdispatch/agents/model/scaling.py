"""Work out a model's preprocessing from a sample of input rows. The choices play no part."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from fabdispatch._util.ragged import maxima, spread
from fabdispatch.agents.model.binding import input_columns, vocabulary_of
from fabdispatch.agents.model.features import Plan
from fabdispatch.datasets.logs.log import MISSING
from fabdispatch.decision import Schema
from fabdispatch.errors import InputError

PLAN_ARRAYS = ("fill", "gappy", "slots", "distances", "shares", "matches", "scales")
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
    own_categories = [i for i in range(numbers, len(columns)) if columns[i] in schema.candidates]
    plan = Plan(
        fill=np.array([np.median(values) if len(values) else 0 for values in known], np.float32),
        gappy=_indices([i for i, values in enumerate(known) if len(values) < len(rows)]),
        slots=slots_of(schema),
        distances=_indices(_alike(schema, known) if relative else [], 2),
        shares=_indices(own_categories if relative else []),
        matches=_indices(_comparable(schema) if relative else [], 2),
        scales=np.zeros((6, 0), np.float32),
        status=status_numbers(schema),
        relative=relative,
    )
    unscaled = replace(plan, scales=np.zeros((6, plan.quantities), np.float32), relative=False)
    quantities = unscaled.encode(rows, offsets).quantities
    scales = [_scales(values.astype(float), offsets) for values in quantities.T]
    return replace(plan, scales=np.array(scales, np.float32).reshape(-1, 6).T.copy())


def given_plan(schema: Schema, centres: ArrayLike, scales: ArrayLike) -> Plan:
    """The plan that takes number columns as they are, less their centres and over their scales."""
    columns = input_columns(schema)
    centres, scales = np.array(centres, np.float32), np.array(scales, np.float32)
    if categories := [column.name for column in columns if column.kind == "category"]:
        raise InputError(f"only numbers have centres and scales, and {categories[0]} is a category")
    if not centres.shape == scales.shape == (len(columns),):
        raise InputError(f"give a centre and a scale for each of the {len(columns)} columns")
    if not (np.isfinite([centres, scales]).all() and (scales > 0).all()):
        raise InputError("centres must be finite, and scales finite and positive")
    table = np.zeros((6, len(columns)), np.float32)
    table[:2] = centres, 1 / scales
    none, no_pairs = _indices([]), _indices([], 2)
    slots, status = slots_of(schema), status_numbers(schema)
    return Plan(centres, none, slots, no_pairs, none, no_pairs, table, status, relative=False)


def standardising(values: np.ndarray) -> tuple[float, float]:
    """Mean and inverse deviation, without the wildest values, such as 999999 for "none"."""
    low, high = np.quantile(values, [0.005, 0.995])
    usual = values.clip(low, high) if low < high else values
    return usual.mean(), 1 / usual.std() if np.ptp(usual) > 1e-30 else 0.0


def knee_of(values: np.ndarray) -> float:
    """A factor so large that logarithms turn most products and ratios of columns into sums."""
    magnitudes = np.abs(values[np.abs(values) > 1e-30])
    return float(2 / np.quantile(magnitudes, 0.05)) if len(magnitudes) else 0.0


def _scales(values: np.ndarray, offsets: np.ndarray) -> tuple[float, ...]:
    knee = knee_of(values)
    gaps = spread(maxima(values, offsets), offsets) - values
    gap = 3 / np.median(gaps[gaps > 1e-30]) if (gaps > 1e-30).any() else 0.0
    logs = np.sign(values) * np.log1p(np.abs(values) * knee)
    return *standardising(values), knee, *standardising(logs), gap


def _alike(schema: Schema, known: list[np.ndarray]) -> list[tuple[int, int]]:
    """Candidate and status numbers with one unit and much the same spread, such as positions."""
    columns = input_columns(schema)
    deciles = {i: np.quantile(v, np.linspace(0.1, 0.9, 9)) for i, v in enumerate(known) if len(v)}
    unlike = {}
    for status, own in combinations(deciles, 2):
        a, b = columns[status], columns[own]
        extent = min(np.ptp(deciles[status]), np.ptp(deciles[own]))
        if a in schema.status and b in schema.candidates and a.unit == b.unit and extent > 0:
            unlike[own, status] = np.abs(deciles[own] - deciles[status]).mean() / extent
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


def stored_plan(schema: Schema, arrays: dict[str, np.ndarray], relative: bool) -> Plan:
    """A plan from a file. Compiled code trusts its indices, so they are checked first."""
    plan = Plan(**arrays, status=status_numbers(schema), relative=relative)
    columns = input_columns(schema)
    numbers = sum(column.categories is None for column in columns)
    shapes = {
        "fill": (np.float32, (numbers,)),
        "gappy": (np.int64, (len(plan.gappy),)),
        "slots": (np.int64, (len(columns) - numbers, len(vocabulary_of(schema)) + 1)),
        "distances": (np.int64, (len(plan.distances), 2)),
        "shares": (np.int64, (len(plan.shares),)),
        "matches": (np.int64, (len(plan.matches), 2)),
        "scales": (np.float32, (6, plan.quantities)),
    }
    for name, (dtype, shape) in shapes.items():
        values = getattr(plan, name)
        limit = {"gappy": numbers, "distances": numbers, "slots": 10**7}.get(name, len(columns))
        inside = dtype is np.float32 or ((values >= 0) & (values < limit)).all()
        if (values.dtype, values.shape) != (dtype, shape) or not inside:
            raise ValueError(f"its {name} do not fit its columns")
    return plan
