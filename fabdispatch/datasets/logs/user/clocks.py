"""The decision's own time, and other times made relative to it or to their queue."""

import re

import numpy as np
import pandas as pd

from fabdispatch.datasets.logs.user.kinds import Sample, is_code
from fabdispatch.datasets.logs.user.queues import Queues
from fabdispatch.datasets.logs.user.timestamps import COUNT, DAILY

NOW = re.compile(
    r"((decision|dispatch|event|current|sim|simulation|log) ?)?(time|timestamp|clock|datetime)"
    r"( (h|hr|hours|min|s|sec|utc))?|now|t|ts|(decided|dispatched|logged) at"
)
_ELSEWHEN = re.compile(r"\b(end|finish\w*|complet\w*|due|last|next|prev\w*|since|until|shift)\b")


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


def _trend(values: np.ndarray, when: np.ndarray) -> float:
    """The rank correlation of one value a decision with time."""
    known = ~np.isnan(values + when)
    if known.sum() < 8 or not (np.ptp(values[known]) and np.ptp(when[known])):
        return 0.0
    return float(np.corrcoef([pd.Series(x[known]).rank() for x in (values, when)])[0, 1])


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


def set_clocks(samples: list[Sample], queues: Queues) -> Sample | None:
    """Give each timestamp its origin, find the numbers that are clocks, and return the main one."""

    def own(sample: Sample) -> np.ndarray:
        return queues.low(sample.values)

    def best(family: str) -> Sample | None:
        fit = [
            s
            for s in samples
            if (s.role.part, s.role.kind, _family(s)) == ("status", "timestamp", family)
            and np.isnan(own(s)).mean() <= 0.1
        ]
        return max(fit, key=merit, default=None)

    def merit(sample: Sample) -> tuple[float, ...]:
        named = bool(NOW.fullmatch(sample.words)) - bool(_ELSEWHEN.search(sample.words))
        moving = round(len(np.unique(own(sample))) / len(queues), 1)
        return moving > 0, named, moving, not is_code(sample), -np.nanmean(own(sample))

    dated = best("dated")
    orders = [np.arange(len(queues), dtype=float), queues.rows[queues.first].astype(float)]
    orders = [own(dated), *orders] if dated else orders
    numbers = [s for s in samples if s.role.kind == "number" and s.role.part and not s.named]
    for sample in numbers:
        if sample.role.part == "status" and not is_code(sample):
            values = own(sample)
            # In travel data "time" is a trip's length, but then it differs between the rows.
            is_now = NOW.fullmatch(sample.words) and len(np.unique(values)) > len(values) / 2
            if is_now or any(
                _runs(values, when) or _trend(values, when) > 0.995 for when in orders
            ):
                sample.update(kind="timestamp", form=COUNT)
    counted = best(COUNT)
    orders += [own(counted)] if counted else []
    for sample in numbers:
        if sample.role.part == "candidate" and not is_code(sample):
            low, high = own(sample), queues.high(sample.values)
            middle = (low + high) / 2
            drifts = np.nanstd(middle) > np.nanmean(high - low) / 2
            # Both ends must move: in a queue that only grows, the longest wait moves alone.
            if drifts and any(min(_trend(low, w), _trend(high, w)) > 0.9 for w in orders):
                sample.update(kind="timestamp", form=COUNT)

    origins = {"dated": dated, DAILY: best(DAILY) or dated, COUNT: counted}
    main = dated or origins[DAILY] or counted
    for sample in samples:
        if sample.role.kind == "timestamp" and sample.role.part:
            _place(sample, origins[_family(sample)], sample is main, queues)
    return main


def _place(sample: Sample, origin: Sample | None, is_main: bool, queues: Queues) -> None:
    counts = sample.role.form == COUNT
    if origin and origin is not sample and counts and not sample.named:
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
    if sample.role.form.endswith("presumably"):
        sample.update(reason=f"{sample.role.reason}; {sample.role.form}")
