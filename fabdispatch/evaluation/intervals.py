"""Means with 95% intervals, and paired differences."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

Values = Sequence[float | None]
Table = list[list[str]]  # Spelled out. The first row is the header.
ROUNDING = 1e-9


class Estimate(TypedDict):
    """A mean and its 95% interval. With one value there is no interval; with none, no mean."""

    mean: float | None
    low: float | None
    high: float | None


def _half_width(known: np.ndarray, quantile: float) -> float:
    from scipy.special import stdtrit  # Slow to import, and many commands never need it.

    return float(stdtrit(len(known) - 1, quantile) * known.std(ddof=1) / np.sqrt(len(known)))


def estimate(values: Values, least: float = -math.inf, most: float = math.inf) -> Estimate:
    """The mean of the values that are not None, with Student's 95% interval.

    Args:
        values: One value for each replication.
        least: The lowest that the figure can be. The interval stops there.
        most: The highest that it can be.

    Returns:
        The estimate.
    """
    known = np.array([value for value in values if value is not None], dtype=float)
    if len(known) < 2:
        return Estimate(mean=float(known[0]) if len(known) else None, low=None, high=None)
    mean, half = float(known.mean()), _half_width(known, 0.975)
    return Estimate(mean=mean, low=max(mean - half, least), high=min(mean + half, most))


def bound(values: Sequence[float], level: float) -> float:
    """What the true mean lies below with this confidence. Under two values bound nothing."""
    if len(values) < 2:
        return math.copysign(math.inf, level - 0.5)
    return float(np.mean(values)) + _half_width(np.array(values), level)


def differences(values: Values, baseline: Values) -> list[float]:
    """Values less baseline, on each seed where both exist."""
    pairs = zip(values, baseline, strict=True)
    return [a - b for a, b in pairs if a is not None and b is not None]


def paired(values: Values, baseline: Values) -> Estimate:
    """The mean of values less baseline, seed by seed."""
    return estimate(differences(values, baseline))


def above_zero(difference: Estimate) -> bool:
    """Whether the whole interval is."""
    return difference["low"] is not None and difference["low"] > ROUNDING


def below_zero(difference: Estimate) -> bool:
    """Whether the whole interval is."""
    return difference["high"] is not None and difference["high"] < -ROUNDING


def spell(value: Estimate, factor: float = 1, decimals: int = 1, sign: str = "") -> str:
    """An estimate as text: "5.0 ± 1.2", or "99.5 (98.3 to 100.0)" if its interval was cut short.

    Args:
        value: The estimate.
        factor: What to multiply it by, such as 100 for a percentage.
        decimals: The fewest decimals. Small figures get more, so that they do not read as zero.
        sign: "+" to sign the mean.

    Returns:
        The text; "-" if there is no mean.
    """
    mean, low, high = value["mean"], value["low"], value["high"]
    if mean is None:
        return "-"
    size = max(abs(mean), abs(high or 0)) * factor
    if size > ROUNDING:
        decimals = min(max(decimals, 1 - math.floor(math.log10(size))), 5)
    text = f"{mean * factor:{sign}.{decimals}f}"
    if low is None or high is None:
        return text
    if math.isclose(high - mean, mean - low, rel_tol=1e-6, abs_tol=ROUNDING):
        return f"{text} ± {(high - mean) * factor:.{decimals}f}"
    return f"{text} ({low * factor:.{decimals}f} to {high * factor:.{decimals}f})"
