"""Means with 95% intervals, and paired differences."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

Values = Sequence[float | None]
Table = list[list[str]]  # Spelled out. The first row is the header.
_ROUNDING = 1e-9


class Estimate(TypedDict):
    """A mean and its 95% interval. With one value there is no interval; with none, no mean."""

    mean: float | None
    low: float | None
    high: float | None


def estimate(values: Values) -> Estimate:
    known = np.array([value for value in values if value is not None], dtype=float)
    if len(known) < 2:
        return Estimate(mean=float(known[0]) if len(known) else None, low=None, high=None)
    from scipy.special import stdtrit  # Slow to import, and many commands never need it.

    half = stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / np.sqrt(len(known))
    mean = known.mean()
    return Estimate(mean=float(mean), low=float(mean - half), high=float(mean + half))


def paired(values: Values, baseline: Values) -> Estimate:
    """The mean of values less baseline, seed by seed."""
    pairs = zip(values, baseline, strict=True)
    return estimate([a - b for a, b in pairs if a is not None and b is not None])


def above_zero(difference: Estimate) -> bool:
    return difference["low"] is not None and difference["low"] > _ROUNDING


def below_zero(difference: Estimate) -> bool:
    return difference["high"] is not None and difference["high"] < -_ROUNDING


def spell(value: Estimate, factor: float = 1, decimals: int = 1, sign: str = "") -> str:
    if value["mean"] is None:
        return "-"
    # Small figures get more decimals, so that they do not all read as zero.
    size = max(abs(value["mean"]), abs(value["high"] or 0)) * factor
    if size > 1e-9:
        decimals = min(max(decimals, 1 - math.floor(math.log10(size))), 5)
    text = f"{value['mean'] * factor:{sign}.{decimals}f}"
    if value["high"] is None:
        return text
    return f"{text} ± {(value['high'] - value['mean']) * factor:.{decimals}f}"
