"""Columns that set a candidate against its queue, compiled for ragged batches.

The formulas use operators alone, so they hold for one number here and for whole tensors in the
ONNX export, which supplies its own queue maxima, means and ranks.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from fabdispatch._util.jit import compiled, inlined

LIMIT = 8.0  # Every feature is clipped to this, so that one wild cell cannot swamp the rest.
_PAIRWISE = 128  # Up to this many rows, comparing all pairs is quicker than sorting.
_ONE, _THREE = np.float32(1), np.float32(3)  # A plain 1 would make Numba work in float64.


class Plan(NamedTuple):
    """How input rows become features. `make_plan` works it out from a log, without its choices."""

    fill: np.ndarray  # For each number, what stands in for a missing one.
    gappy: np.ndarray  # The numbers that get a flag for being missing.
    slots: np.ndarray  # [category column, vocabulary code]: its row among the one-hot weights.
    distances: np.ndarray  # [pair, 2]: a candidate's number and a status number of like size.
    shares: np.ndarray  # The candidates' category columns.
    matches: np.ndarray  # [pair, 2]: category columns that have names in common.
    scales: np.ndarray  # [centre, scale, knee, log centre, log scale, gap scale; quantity]
    status: int  # How many of the numbers are status.
    relative: bool


def squash(x: Any) -> Any:
    return x / (_ONE + abs(x))


def of_length(n: Any) -> tuple[Any, Any]:
    return _THREE / n, n / (n + _THREE * _THREE) * _THREE - _ONE


def against_queue(x: Any, queue: Any, scale: Any, gap: Any) -> tuple[Any, ...]:
    """`size` is the queue's mean of |x|; `above` and `below` count its larger and smaller rows."""
    top, bottom, mean, median, size, above, below, n = queue
    reach = _THREE * abs(median) + abs(x - median)
    return (
        _ONE / (_ONE + above),
        _ONE / (_ONE + below),
        (below - above) / n,
        (top - x) * gap / (_ONE + (top - x) * gap),
        (x - bottom) * gap / (_ONE + (x - bottom) * gap),
        (x - mean) * scale,
        x / (size + _ONE * (size == 0)) - _ONE,
        _THREE * (x - median) / (reach + _ONE * (reach == 0)),
    )


AGAINST_QUEUE = 8
_squash, _of_length, _against_queue = map(inlined, (squash, of_length, against_queue))


def width_of(plan: Plan) -> int:
    quantities = plan.scales.shape[1]
    plain = quantities + len(plan.gappy)
    if not plan.relative:
        return plain
    own = quantities - plan.status
    return plain + quantities + len(plan.distances) + len(plan.matches) + 2 + AGAINST_QUEUE * own


def candidate_features(plan: Plan) -> list[int]:
    """Where the candidates' own numbers stand among the features, and any logarithms of them."""
    plain = list(range(plan.status, len(plan.fill)))
    first_logarithm = plan.scales.shape[1] + len(plan.gappy)
    return plain + ([first_logarithm + column for column in plain] if plan.relative else [])


@inlined
def _count(x: np.ndarray, start: int, end: int, above: np.ndarray, below: np.ndarray) -> None:
    """For each value of one queue, how many are larger and how many smaller."""
    if end - start > _PAIRWISE:
        _count_by_sorting(x[start:end], above[start:end], below[start:end])
        return
    # Unsigned indices spare a check for negative ones, which keeps loops from being vectorised.
    first, last = np.uint64(start), np.uint64(end)
    for row in range(first, last):
        value, larger, smaller = x[row], np.int32(0), np.int32(0)
        for other in range(first, last):
            larger = np.int32(larger + (x[other] > value))
            smaller = np.int32(smaller + (x[other] < value))
        above[row], below[row] = larger, smaller


@compiled
def _count_by_sorting(x: np.ndarray, above: np.ndarray, below: np.ndarray) -> None:
    order, start = np.argsort(x), 0
    for end in range(1, len(x) + 1):
        if end == len(x) or x[order[end]] != x[order[start]]:
            for place in range(start, end):
                above[order[place]], below[order[place]] = len(x) - end, start
            start = end


@compiled
def quantities(rows: np.ndarray, offsets: np.ndarray, plan: Plan) -> np.ndarray:
    """[quantity, row]: the numbers, then distances from the status, then categories' shares."""
    numbers, count = len(plan.fill), len(rows)
    out = np.empty((numbers + len(plan.distances) + len(plan.shares), count), np.float32)
    for column in range(numbers):
        for row in range(count):
            value = rows[row, column]
            out[column, row] = value if math.isfinite(value) else plan.fill[column]
    for pair in range(len(plan.distances)):
        for row in range(count):
            out[numbers + pair, row] = abs(
                out[plan.distances[pair, 0], row] - out[plan.distances[pair, 1], row]
            )
    above, below = np.empty(count, np.float32), np.empty(count, np.float32)
    for index, column in enumerate(plan.shares):
        share = out[numbers + len(plan.distances) + index]
        share[:] = rows[:, column]
        for queue in range(len(offsets) - 1):
            start, end = offsets[queue], offsets[queue + 1]
            _count(share, start, end, above, below)
            for row in range(start, end):
                share[row] = (np.float32(end - start) - above[row] - below[row]) / np.float32(
                    end - start
                )
    return out


@compiled
def encode(rows: np.ndarray, offsets: np.ndarray, plan: Plan, width: int) -> Any:
    """Features as [feature, row], and each row's one-hot slots as [row, category column]."""
    values = quantities(rows, offsets, plan)
    count, numbers, scales = len(rows), len(plan.fill), plan.scales
    out = np.empty((width, count), np.float32)
    at = 0
    for q in range(len(values)):
        centre, scale = scales[0, q], scales[1, q]
        for row in range(count):
            out[at, row] = (values[q, row] - centre) * scale
        at += 1
    for column in plan.gappy:
        for row in range(count):
            out[at, row] = not math.isfinite(rows[row, column])
        at += 1
    if plan.relative:
        _add_relative(rows, offsets, plan, values, out[at:])
    flat, limit = out.reshape(-1), np.float32(LIMIT)
    for i in range(len(flat)):
        flat[i] = min(max(flat[i], -limit), limit)
    slots = np.empty((count, len(plan.slots)), np.int64)
    for row in range(count):
        for column in range(len(plan.slots)):
            code = min(int(rows[row, numbers + column]), plan.slots.shape[1] - 1)
            slots[row, column] = plan.slots[column, code]
    return out, slots


@compiled
def _add_relative(
    rows: np.ndarray, offsets: np.ndarray, plan: Plan, values: np.ndarray, out: np.ndarray
) -> None:
    count, scales = len(rows), plan.scales
    at = 0
    for q in range(len(values)):
        knee, centre, scale = scales[2, q], scales[3, q], scales[4, q]
        last, logged = np.float32(np.nan), np.float32(0)
        for row in range(count):
            if values[q, row] != last:  # Logarithms are dear, and many columns repeat.
                last = values[q, row]
                logged = (math.copysign(math.log(_ONE + abs(last) * knee), last) - centre) * scale
            out[at, row] = logged
        at += 1
    for pair in range(len(plan.distances)):
        own, status = plan.distances[pair, 0], plan.distances[pair, 1]
        for row in range(count):
            out[at, row] = _squash((values[own, row] - values[status, row]) * scales[5, own])
        at += 1
    for pair in range(len(plan.matches)):
        for row in range(count):
            code = rows[row, plan.matches[pair, 0]]
            out[at, row] = code > 0 and code == rows[row, plan.matches[pair, 1]]  # 0 is missing.
        at += 1
    for index in range(len(offsets) - 1):
        start, end = offsets[index], offsets[index + 1]
        for row in range(start, end):
            out[at, row], out[at + 1, row] = _of_length(np.float32(end - start))
    at += 2
    queue = np.empty((8, count), np.float32)
    for q in range(plan.status, len(values)):
        x, scale, gap = values[q], scales[1, q], scales[5, q]
        _summarise(x, offsets, queue)
        for row in range(count):
            summary = (queue[0, row], queue[1, row], queue[2, row], queue[3, row])
            summary_end = (queue[4, row], queue[5, row], queue[6, row], queue[7, row])
            features = _against_queue(x[row], summary + summary_end, scale, gap)
            for k in range(AGAINST_QUEUE):
                out[at + k, row] = features[k]
        at += AGAINST_QUEUE


@compiled
def _summarise(x: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """For each row, the figures about its queue that `against_queue` takes."""
    above, below = out[5], out[6]
    for index in range(len(offsets) - 1):
        start, end = offsets[index], offsets[index + 1]
        n = end - start
        _count(x, start, end, above, below)
        top = lower = np.float32(-np.inf)
        bottom = upper = np.float32(np.inf)
        total = size = 0.0
        for row in range(np.uint64(start), np.uint64(end)):
            top, bottom = max(top, x[row]), min(bottom, x[row])
            total, size = total + x[row], size + abs(x[row])
            lower = max(lower, x[row] if 2 * below[row] < n else lower)
            upper = min(upper, x[row] if 2 * above[row] < n else upper)
        for row in range(np.uint64(start), np.uint64(end)):
            out[0, row], out[1, row], out[2, row] = top, bottom, total / n
            out[3, row], out[4, row], out[7, row] = lower / 2 + upper / 2, size / n, n
