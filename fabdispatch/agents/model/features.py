"""From a queue's input rows to the features that a network reads, compiled.

The formulas use operators alone, so they hold for lanes here and for whole tensors in the ONNX
export, which supplies its own queue maxima, means and ranks.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fabdispatch._util.jit import compiled, in_place, inlined
from fabdispatch.agents.model.lanes import LANES, load, store, where
from fabdispatch.agents.model.packing import Part, integer, integers, pack, reals

LIMIT = 8.0  # Every feature is clipped to this, so that one wild cell cannot swamp the rest.
AGAINST_QUEUE = 8  # How many features `against_queue` gives.
SCRATCH = (2 + AGAINST_QUEUE) * LANES  # The columns that `encode_queue` needs for its own use.
_PAIRWISE = 512  # Up to this many rows, comparing all pairs is quicker than sorting.
_ONE, _THREE = np.float32(1), np.float32(3)  # A plain 1 would make Numba work in float64.
_SCALES = Part.CENTRE, Part.SCALE, Part.KNEE, Part.LOG_CENTRE, Part.LOG_SCALE, Part.GAP_SCALE


@dataclass(frozen=True, eq=False)
class Plan:
    """How input rows become features. `make_plan` works it out from a log, without its choices.

    The quantities are the numbers, then the `distances`, then the `shares`.
    """

    fill: np.ndarray  # For each number, what stands in for a missing one.
    gappy: np.ndarray  # The numbers that get a flag for being missing.
    slots: np.ndarray  # [category column, vocabulary code]: its row among the one-hot weights.
    distances: np.ndarray  # [pair, 2]: a candidate's number and a status number of like size.
    shares: np.ndarray  # The candidates' category columns.
    matches: np.ndarray  # [pair, 2]: category columns that have names in common.
    scales: np.ndarray  # [centre, scale, knee, log centre, log scale, gap scale; quantity]
    status: int  # How many of the numbers are status.
    relative: bool  # Whether there are logarithms, and features that compare with the queue.

    @property
    def inputs(self) -> int:
        return len(self.fill) + len(self.slots)

    @property
    def quantities(self) -> int:
        return len(self.fill) + len(self.distances) + len(self.shares)

    @property
    def width(self) -> int:
        """How many features a row has."""
        plain = self.quantities + len(self.gappy)
        if not self.relative:
            return plain
        compared = AGAINST_QUEUE * (self.quantities - self.status)
        return plain + self.quantities + len(self.distances) + len(self.matches) + 2 + compared

    @property
    def slot_count(self) -> int:
        return int(self.slots.max(initial=0)) + 1

    @property
    def candidate_features(self) -> list[int]:
        """Where the candidates' own numbers stand among the features, and any logarithms."""
        plain = list(range(self.status, len(self.fill)))
        first_logarithm = self.quantities + len(self.gappy)
        return plain + ([first_logarithm + column for column in plain] if self.relative else [])

    @property
    def parts(self) -> dict[Part, Any]:
        return {
            Part.FILL: self.fill,
            Part.GAPPY: self.gappy,
            Part.SLOTS: self.slots,
            Part.DISTANCES: self.distances,
            Part.SHARES: self.shares,
            Part.MATCHES: self.matches,
            Part.CATEGORIES: len(self.slots),
            Part.STATUS: self.status,
            Part.RELATIVE: self.relative,
            Part.WIDTH: self.width,
        } | dict(zip(_SCALES, self.scales, strict=True))

    @cached_property
    def _packed(self) -> np.ndarray:
        return pack(self.parts)

    def encode(self, rows: np.ndarray, offsets: np.ndarray) -> "Encoded":
        """The features of many queues' input rows."""
        inputs, quantities, features = (
            np.empty((len(rows), columns + LANES), np.float32)
            for columns in (self.inputs, self.quantities, self.width)
        )
        inputs[:, : self.inputs] = rows
        _encode_all(self._packed, offsets, inputs, quantities, features)
        slots = inputs[:, len(self.fill) : self.inputs].astype(np.int64)
        return Encoded(features[:, : self.width], slots, quantities[:, : self.quantities])


class Encoded(NamedTuple):
    features: np.ndarray  # [row, feature]
    slots: np.ndarray  # [row, category column]
    quantities: np.ndarray  # [row, quantity], before scaling


class Summary(NamedTuple):
    """A quantity over a whole queue, and one row's place in it."""

    top: Any
    bottom: Any
    mean: Any
    median: Any
    size: Any  # The mean of its absolute values.
    above: Any  # How many rows are larger than this one.
    below: Any
    length: Any


def squash(x: Any) -> Any:
    return x / (_ONE + abs(x))


def of_length(n: Any) -> tuple[Any, Any]:
    return _THREE / n, n / (n + _THREE * _THREE) * _THREE - _ONE


def against_queue(x: Any, queue: Summary, scale: Any, gap_scale: Any) -> tuple[Any, ...]:
    under_top, over_bottom = (queue.top - x) * gap_scale, (x - queue.bottom) * gap_scale
    reach = _THREE * abs(queue.median) + abs(x - queue.median)
    return (
        _ONE / (_ONE + queue.above),
        _ONE / (_ONE + queue.below),
        (queue.below - queue.above) / queue.length,
        under_top / (_ONE + under_top),
        over_bottom / (_ONE + over_bottom),
        (x - queue.mean) * scale,
        x / (queue.size + _ONE * (queue.size == 0)) - _ONE,
        _THREE * (x - queue.median) / (reach + _ONE * (reach == 0)),
    )


_squash, _of_length, _against_queue = map(inlined, (squash, of_length, against_queue))


@compiled
def _encode_all(packed: Any, offsets: Any, inputs: Any, quantities: Any, features: Any) -> None:
    longest = 0
    for queue in range(len(offsets) - 1):
        longest = max(longest, offsets[queue + 1] - offsets[queue])
    scratch = np.empty((longest, SCRATCH), np.float32)
    for queue in range(len(offsets) - 1):
        # Slicing the columns too gives the types that inference has, and so one compilation.
        rows = slice(offsets[queue], offsets[queue + 1])
        encode_queue(packed, inputs[rows, :], quantities[rows, :], features[rows, :], scratch[:, :])


@in_place
def encode_queue(packed: Any, inputs: Any, quantities: Any, features: Any, scratch: Any) -> None:
    """Fill in `quantities` and `features`, and turn the category codes in `inputs` into slots.

    The three have a row for each candidate, and `LANES` columns to spare: whatever runs past the
    end of a block of columns is overwritten by the next block, or never read.
    """
    centre, scale = reals(packed, Part.CENTRE), reals(packed, Part.SCALE)
    numbers, width = len(reals(packed, Part.FILL)), integer(packed, Part.WIDTH)
    _fill_quantities(packed, inputs, quantities, scratch)
    for row in range(len(inputs)):
        for first in range(0, len(centre), LANES):
            scaled = (load(quantities[row], first) - load(centre, first)) * load(scale, first)
            store(features[row], first, scaled)
    at = len(centre)
    for column in integers(packed, Part.GAPPY):
        for row in range(len(inputs)):
            features[row, at] = not math.isfinite(inputs[row, column])
        at += 1
    if integer(packed, Part.RELATIVE):
        at = _add_derived(packed, inputs, quantities, features, at)
        _add_against_queue(packed, quantities, features, at, scratch)
    for row in range(len(inputs)):
        for first in range(0, width, LANES):
            store(features[row], first, min(max(load(features[row], first), -LIMIT), LIMIT))
    slots, categories = integers(packed, Part.SLOTS), integer(packed, Part.CATEGORIES)
    for column in range(categories):
        codes = len(slots) // categories  # The last stands for all that training never saw.
        for row in range(len(inputs)):
            code = min(int(inputs[row, numbers + column]), codes - 1)
            inputs[row, numbers + column] = slots[column * codes + code]


@inlined
def _fill_quantities(packed: Any, inputs: Any, quantities: Any, scratch: Any) -> None:
    fill, pairs = reals(packed, Part.FILL), integers(packed, Part.DISTANCES)
    shares = integers(packed, Part.SHARES)
    first_share, length = len(fill) + len(pairs) // 2, len(inputs)
    for row in range(length):
        for first in range(0, len(fill), LANES):
            x = load(inputs[row], first)
            store(quantities[row], first, where(abs(x) < np.inf, x, load(fill, first)))
        store(quantities[row], first_share + len(shares), 0)  # Left-over bits can be slow numbers.
    for pair in range(len(pairs) // 2):
        own, status = quantities[:, pairs[2 * pair]], quantities[:, pairs[2 * pair + 1]]
        for row in range(length):
            quantities[row, len(fill) + pair] = abs(own[row] - status[row])
    for index, column in enumerate(shares):
        for row in range(length):
            quantities[row, first_share + index] = inputs[row, column]
    for first in range(first_share, first_share + len(shares), LANES):
        _count(quantities, first, scratch)
        for row in range(length):
            alike = length - load(scratch[row], 0) - load(scratch[row], LANES)
            rest = quantities[row, first:]
            store(scratch[row], 0, alike / length)
            for lane in range(min(LANES, len(rest) - LANES)):
                rest[lane] = scratch[row, lane]


@inlined
def _add_derived(packed: Any, inputs: Any, quantities: Any, features: Any, at: int) -> int:
    """Logarithms, signed distances, matches of categories, and the queue's length."""
    knees, gap_scales = reals(packed, Part.KNEE), reals(packed, Part.GAP_SCALE)
    centres, scales = reals(packed, Part.LOG_CENTRE), reals(packed, Part.LOG_SCALE)
    length = len(inputs)
    for quantity, knee in enumerate(knees):
        last, logged = np.float32(np.nan), np.float32(0)
        for row in range(length):
            if quantities[row, quantity] != last:  # Logarithms are dear, and many columns repeat.
                last = quantities[row, quantity]
                logarithm = math.copysign(math.log(_ONE + abs(last) * knee), last)
                logged = (logarithm - centres[quantity]) * scales[quantity]
            features[row, at] = logged
        at += 1
    pairs = integers(packed, Part.DISTANCES)
    for pair in range(0, len(pairs), 2):
        own, status = quantities[:, pairs[pair]], quantities[:, pairs[pair + 1]]
        for row in range(length):
            features[row, at] = _squash((own[row] - status[row]) * gap_scales[pairs[pair]])
        at += 1
    pairs = integers(packed, Part.MATCHES)
    for pair in range(0, len(pairs), 2):
        for row in range(length):
            code = inputs[row, pairs[pair]]
            features[row, at] = (code > 0) & (code == inputs[row, pairs[pair + 1]])  # 0 is missing.
        at += 1
    for row in range(length):
        features[row, at], features[row, at + 1] = _of_length(np.float32(length))
    return at + 2


@inlined
def _add_against_queue(packed: Any, quantities: Any, features: Any, at: int, scratch: Any) -> None:
    scales, gap_scales = reals(packed, Part.SCALE), reals(packed, Part.GAP_SCALE)
    length = len(quantities)
    for first in range(integer(packed, Part.STATUS), len(scales), LANES):
        _count(quantities, first, scratch)
        # Summed as differences from the first row, equal values have exactly their own mean.
        top = bottom = start = load(quantities[0], first)
        total = magnitude = start - start
        lower, upper = total - np.inf, total + np.inf
        for row in range(length):
            x = load(quantities[row], first)
            top, bottom = max(top, x), min(bottom, x)
            total, magnitude = total + (x - start), magnitude + (abs(x) - abs(start))
            upper = where(load(scratch[row], 0) < length / 2, min(upper, x), upper)
            lower = where(load(scratch[row], LANES) < length / 2, max(lower, x), lower)
        mean, size = start + total / length, abs(start) + magnitude / length
        median = lower / 2 + upper / 2
        scale, gap_scale = load(scales, first), load(gap_scales, first)
        for row in range(length):
            above, below = load(scratch[row], 0), load(scratch[row], LANES)
            queue = Summary(top, bottom, mean, median, size, above, below, length)
            compared = _against_queue(load(quantities[row], first), queue, scale, gap_scale)
            for k in range(AGAINST_QUEUE):
                store(scratch[row], (2 + k) * LANES, compared[k])
        lanes = min(LANES, len(scales) - first)
        for row in range(length):  # A quantity's features stand together, so these are transposed.
            source, target = scratch[row, 2 * LANES :], features[row, at:]
            for lane in range(lanes):
                for k in range(AGAINST_QUEUE):
                    target[lane * AGAINST_QUEUE + k] = source[k * LANES + lane]
        at += lanes * AGAINST_QUEUE


@in_place
def _count(quantities: Any, first: int, counts: Any) -> None:
    """For each row, lanes of how many rows are larger, then lanes of how many are smaller."""
    if len(quantities) > _PAIRWISE:
        _count_by_sorting(quantities, first, counts)
        return
    for row in range(len(quantities)):
        x = load(quantities[row], first)
        above = below = x < x
        for other in range(len(quantities)):
            y = load(quantities[other], first)
            above, below = above + (x < y), below + (y < x)
        store(counts[row], 0, above)
        store(counts[row], LANES, below)


def _count_by_sorting(quantities: Any, first: int, counts: Any) -> None:
    for lane in range(min(LANES, quantities.shape[1] - LANES - first)):
        x = quantities[:, first + lane].copy()
        order, start = np.argsort(x), 0
        for end in range(1, len(x) + 1):
            if end == len(x) or x[order[end]] != x[order[start]]:
                for row in order[start:end]:
                    counts[row, lane], counts[row, LANES + lane] = len(x) - end, start
                start = end


_count_by_sorting = compiled(_count_by_sorting, _nrt=True)  # It makes arrays, unlike its caller.
