"""From the evidence on an instance to what is said of its optimal schedule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fabdispatch.efficiency.evidence import Evidence
from fabdispatch.efficiency.size_class import MIN_LABELS, QUANTILES, SizeClass
from fabdispatch.errors import InputError

Classes = Mapping[str, SizeClass]  # By size, such as "10x10".
_TAIL = QUANTILES // 20 - 1  # The last quantile inside each 5% tail.


@dataclass(frozen=True)
class Forecast:
    """What is said of an optimal schedule.

    Attributes:
        efficient: Whether its C' is below `threshold`.
        probability: The chance that it is.
        makespan: The median of its makespan.
        interval: Holds its makespan 90% of the time.
        bounds: A proven lower bound, and the makespan of a schedule that was found.
        threshold: The mean C' of the instance's size.
        unlike: How the instance differs from all that were labelled. If it does, the interval is
            the bounds, and all that they leave open is None.
    """

    efficient: bool | None
    probability: float | None
    makespan: int | None
    interval: tuple[int, int]
    bounds: tuple[int, int]
    threshold: float | None
    unlike: list[str]


def fit_classes(
    found: Sequence[Evidence], makespans: np.ndarray, thresholds: Mapping[str, float]
) -> dict[str, SizeClass]:
    """A class for each size that has enough labels."""
    sizes = np.array([evidence.size for evidence in found])
    members = {size: np.flatnonzero(sizes == size) for size in thresholds}
    classes = {
        size: SizeClass.fit([found[k] for k in own.tolist()], makespans[own], thresholds[size])
        for size, own in members.items()
        if len(own) >= MIN_LABELS
    }
    if not classes:
        raise InputError(f"training needs at least {MIN_LABELS} labels of one size")
    return classes


def forecast(classes: Classes, evidence: Evidence) -> Forecast:
    bounds = interval = lower, upper = evidence.lower, evidence.upper
    makespan = lower if lower == upper else None
    if evidence.size not in classes:
        reason = f"no class was trained on {evidence.size} shops"
        return Forecast(None, None, makespan, bounds, bounds, None, [reason])
    known = classes[evidence.size]
    threshold, unlike = float(known.threshold), known.differences(evidence)
    limit = threshold * evidence.mean_load  # A shorter makespan is efficient.
    probability = None
    if upper < limit or upper == 0:
        probability = 1.0
    elif lower >= limit:
        probability = 0.0
    if not unlike and makespan is None:
        optima = known.optima(evidence)
        makespan = round(float(optima[QUANTILES // 2]))
        interval = round(float(optima[_TAIL])), round(float(optima[-1 - _TAIL]))
        if probability is None:  # What the bounds leave open is never certain.
            probability = (int(optima.round().searchsorted(limit)) + 0.1) / (QUANTILES + 0.2)
    efficient = None if probability is None else probability > 0.5
    return Forecast(efficient, probability, makespan, interval, bounds, threshold, unlike)
