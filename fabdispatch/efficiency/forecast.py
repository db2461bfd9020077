"""From the evidence on an instance to what is said of its optimal schedule."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.efficiency.evidence import Evidence
from fabdispatch.efficiency.features import c_prime
from fabdispatch.efficiency.size_class import MIN_LABELS, QUANTILES, SizeClass
from fabdispatch.errors import InputError

Classes = Mapping[str, SizeClass]  # By size, such as "10x10".
_TAIL = QUANTILES // 20 - 1  # The last quantile inside each 5% tail.


class Forecast(NamedTuple):
    """`probability` is that of being efficient, and `interval` holds the optimum 90% of the time.

    Where `unlike` gives reasons, the interval is the `bounds`, and all they leave open is None.
    """

    efficient: bool | None
    probability: float | None
    makespan: int | None
    interval: tuple[int, int]
    bounds: tuple[int, int]
    threshold: float | None
    unlike: list[str]


def mean_ratios(instances: Sequence[Instance], makespans: Any) -> dict[str, float]:
    """The thresholds that these optimal makespans set: each size's mean C'."""
    ratios: dict[str, list[float]] = {}
    for instance, makespan in zip(instances, makespans, strict=True):
        ratios.setdefault(instance.size, []).append(c_prime(instance, makespan))
    return {size: float(np.mean(own)) for size, own in ratios.items()}


def fit_classes(found: Sequence[Evidence], makespans: np.ndarray) -> dict[str, SizeClass]:
    """A class for each size that has enough labels."""
    sizes = np.array([evidence.size for evidence in found])
    members = {size: np.flatnonzero(sizes == size) for size in dict.fromkeys(sizes.tolist())}
    classes = {
        size: SizeClass.fit([found[k] for k in own.tolist()], makespans[own])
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
    threshold, unlike = float(known.threshold), known.oddities(evidence)
    limit = threshold * evidence.perfect  # A shorter makespan is efficient.
    probability = 1.0 if upper < limit or not upper else 0.0 if lower >= limit else None
    if not unlike and makespan is None:
        optima = known.optima(evidence)
        makespan = round(float(optima[QUANTILES // 2]))
        interval = round(float(optima[_TAIL])), round(float(optima[-1 - _TAIL]))
        if probability is None:  # What the bounds leave open is never certain.
            probability = (int(optima.round().searchsorted(limit)) + 0.1) / (QUANTILES + 0.2)
    efficient = None if probability is None else probability > 0.5
    return Forecast(efficient, probability, makespan, interval, bounds, threshold, unlike)
