"""Histograms that each run can make alone, at any time scale, and that still add up exactly."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

_MOST_BINS = 128


class Histogram(TypedDict):
    """Counts in bins of equal width, from zero. The width is a power of two."""

    bin_days: float
    counts: list[int]


def histogram_of(days: np.ndarray) -> Histogram:
    """Count lengths of time in the narrowest bins that keep the list short."""
    width = 2.0 ** math.ceil(math.log2(days.max(initial=1e-6) / (_MOST_BINS - 1)))
    return Histogram(bin_days=width, counts=np.bincount((days // width).astype(int)).tolist())


def merged(histograms: Sequence[Histogram]) -> Histogram:
    """The sum of histograms, in the widest of their bins."""
    width = max(own["bin_days"] for own in histograms)
    counts = np.zeros(_MOST_BINS, int)
    for own in histograms:
        bins = (np.arange(len(own["counts"])) * own["bin_days"] // width).astype(int)
        np.add.at(counts, bins, np.array(own["counts"], int))
    return Histogram(bin_days=width, counts=np.trim_zeros(counts, "b").tolist())
