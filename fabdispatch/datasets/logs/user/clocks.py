"""The decision's own time, and other times made relative to it or to their queue."""

import numpy as np

from fabdispatch.datasets.logs.reading import COUNT, DAILY, DAY_FIRST, MONTH_FIRST, Role
from fabdispatch.datasets.logs.user.kinds import Sample, is_code
from fabdispatch.datasets.logs.user.queues import Queues


def relative(
    values: np.ndarray, origin: np.ndarray | None, daily: bool, queues: Queues
) -> np.ndarray:
    """Times since each decision's `origin`, or since the earliest in their own queue."""
    if origin is None and daily:
        # The mean direction on the dial, so that a queue can straddle midnight.
        dial = np.add.reduceat(np.nan_to_num(np.exp(2j * np.pi * values / 24)), queues.first)
        values = relative(values, np.round(np.angle(dial) * 12 / np.pi), daily, queues)
        daily = False
    elapsed = values - queues.each(queues.low(values) if origin is None else origin)
    # Rounding takes off the noise of the subtraction, so that equal gaps stay equal.
    return np.round((elapsed + 12) % 24 - 12 if daily else elapsed, 8)


def gives_order(clock: Role, queues: Queues) -> bool:
    """A time of day starts again each night, and a plain number may with each run."""
    return clock.form != DAILY and not (clock.form == COUNT and queues.numbered)


def _trend(values: np.ndarray, when: np.ndarray) -> float:
    """The rank correlation of one value a decision with time."""
    known = ~np.isnan(values + when)
    if known.sum() < 8 or not (np.ptp(values[known]) and np.ptp(when[known])):
        return 0.0
    ranks = [np.searchsorted(np.sort(one[known]), one[known]) for one in (values, when)]
    return float(np.corrcoef(ranks)[0, 1])


def _runs(values: np.ndarray, when: np.ndarray) -> bool:
    """Whether a status number keeps growing, perhaps starting again with each of a few runs."""
    values = values[np.argsort(when, kind="stable")]
    steps = np.diff(values[~np.isnan(values)])
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    # A cycle such as the hour of the day falls back too, but it repeats its few values.
    fresh = len(np.unique(values)) > max(60, rises / 4)
    return bool((rises >= 8 and not falls) or (fresh and falls <= 0.02 * rises))


def _family(sample: Sample) -> str:
    return sample.role.form if sample.role.form in (COUNT, DAILY) else "dated"


def _origin(samples: list[Sample], family: str, queues: Queues) -> Sample | None:
    """The status time of this family that is most like the decision's own."""
    times = [one for one in samples if one.role.kind == "timestamp" and _family(one) == family]
    shared = [one for one in times if one.role.part == "candidate" and one.varies.any()]

    def merit(sample: Sample) -> tuple[float, ...]:
        # It moves with every decision, and is the earliest time that no arrival comes after.
        own = sample.values[queues.first]
        moving = round(len(sample.distinct) / len(queues), 1)
        past = sum((other.values > sample.values).mean() <= 0.01 for other in shared)
        return moving > 0, round(2 * moving), past, moving, -np.nanmean(own)

    fit = [one for one in times if one.role.part == "status" and np.isnan(one.values).mean() <= 0.1]
    return max(fit, key=merit, default=None)


def set_clocks(samples: list[Sample], queues: Queues) -> Sample | None:
    """Give each timestamp its origin, find the numbers that are clocks, and return the main one."""
    dated = _origin(samples, "dated", queues)
    orders = [np.arange(len(queues), dtype=float), queues.rows[queues.first].astype(float)]
    orders += [dated.values[queues.first]] if dated else []
    numbers = [
        one for one in samples if one.role.kind == "number" and not (one.kind_given or is_code(one))
    ]
    for sample in numbers:
        own = sample.values[queues.first]
        runs = (_runs(own, when) or _trend(own, when) > 0.995 for when in orders)
        if sample.role.part == "status" and not sample.kept and any(runs):
            sample.update(kind="timestamp", form=COUNT)
    if counted := _origin(samples, COUNT, queues):
        orders.append(counted.values[queues.first])
    for sample in numbers:
        if sample.role.part == "candidate":
            low, high = queues.low(sample.values), queues.high(sample.values)
            drifts = np.nanstd((low + high) / 2) > np.nanmean(high - low) / 2
            # Both ends must move: in a queue that only grows, the longest wait moves alone.
            if drifts and any(min(_trend(low, when), _trend(high, when)) > 0.9 for when in orders):
                sample.update(kind="timestamp", form=COUNT)

    origins = {
        "dated": dated,
        DAILY: _origin(samples, DAILY, queues) or dated,
        COUNT: _origin(samples, COUNT, queues),
    }
    main = next(filter(None, origins.values()), None)
    for sample in samples:
        if sample.role.kind == "timestamp" and sample.role.part:
            _place(sample, origins[_family(sample)], sample is main, queues)
    return main


def _place(sample: Sample, origin: Sample | None, is_main: bool, queues: Queues) -> None:
    counts = sample.role.form == COUNT
    if origin and origin is not sample and counts and not sample.kind_given:
        # Numbers share a clock only if subtracting it takes their drift away.
        own = (queues.low(sample.values) + queues.high(sample.values)) / 2
        if not np.nanstd(own - queues.low(origin.values)) < 0.6 * np.nanstd(own):
            origin = None
    if sample.role.part == "status" and origin in (None, sample):
        clock = "the decision's own time" if is_main else "a clock"
        sample.update(part="", reason="a running clock or counter" if counts else clock)
    else:
        since = origin.role.name if origin else ""
        start = since or "the earliest in its queue"
        sample.update(since=since, reason=f"{'counted from' if counts else 'hours after'} {start}")
    if sample.role.form in (DAY_FIRST, MONTH_FIRST):
        sample.update(reason=f"{sample.role.reason}; {sample.role.form}")
