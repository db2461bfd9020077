"""Groups of different lengths in one array: group i is rows offsets[i] to offsets[i + 1].

No group is empty.
"""

import math

import numpy as np

from fabdispatch._util import hashing
from fabdispatch._util.jit import compiled, inlined


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64)


def rows_of(offsets: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The indices of all rows of these groups."""
    sizes = offsets[groups + 1] - offsets[groups]
    return np.repeat(offsets[groups] - offsets_of(sizes)[:-1], sizes) + np.arange(sizes.sum())


def spread(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Give each row its group's value."""
    return np.repeat(values, np.diff(offsets), axis=0)


def owners_of(offsets: np.ndarray) -> np.ndarray:
    """Each row's group."""
    return spread(np.arange(len(offsets) - 1), offsets)


def maxima(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each group's largest value, passing over NaN."""
    return np.fmax.reduceat(values, offsets[:-1])


def minima(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each group's smallest value, passing over NaN."""
    return np.fmin.reduceat(values, offsets[:-1])


def sums(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each group's total; of flags, how many are set."""
    return np.add.reduceat(values, offsets[:-1])


def softmax(logits: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each row's probability within its group, in float64."""
    odds = np.exp(logits.astype(float) - spread(maxima(logits, offsets), offsets))
    return odds / spread(sums(odds, offsets), offsets)


@compiled
def argmax(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The first of each group's highest rows, counted from the group's start."""
    rows = np.empty(len(offsets) - 1, np.int64)
    for group in range(len(rows)):
        rows[group] = scores[offsets[group] : offsets[group + 1]].argmax()
    return rows


@inlined
def sample_row(logits: np.ndarray, uniform: float) -> int:
    """The row of one group that a uniform number in [0, 1) draws from its softmax."""
    top, total = logits.max(), 0.0
    for logit in logits:
        total += math.exp(logit - top)
    left = uniform * total
    for row in range(len(logits) - 1):
        left -= math.exp(logits[row] - top)
        if left < 0:
            return row
    return len(logits) - 1


@inlined
def gumbel_row(scores: np.ndarray, size: int, temperature: float, key: int, counter: int) -> int:
    """As `sample_row` for the first `size` scores, by adding Gumbel noise to each.

    This way allows infinite scores, and a temperature of zero, which gives the first best row.
    """
    best, top = 0, -math.inf
    for row in range(size):
        score = scores[row]
        if temperature:
            score -= temperature * math.log(-math.log(hashing.uniform(key, counter + row)))
        if score > top:
            best, top = row, score
    return best


@compiled
def sample(logits: np.ndarray, offsets: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """A row drawn from each group's softmax, counted from the group's start."""
    rows = np.empty(len(offsets) - 1, np.int64)
    for group in range(len(rows)):
        rows[group] = sample_row(logits[offsets[group] : offsets[group + 1]], uniforms[group])
    return rows
