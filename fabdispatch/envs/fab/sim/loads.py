"""How many lots a fab releases, and how much work they bring each tool group, by arithmetic."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from fabdispatch.datasets.fab.model import Fab, LotType, Release, Schedule, Step, expected_visits
from fabdispatch.datasets.fab.times import DAY
from fabdispatch.envs.fab.sim.setups import Setups

# A schedule's rate at one moment is its mean over this long before and after, which evens out
# weekly patterns, or over this many release times on each side if those reach further.
RATE_MINUTES = 14 * DAY
RATE_RELEASES = 10


def expected_releases(fab: Fab, start: float, end: float) -> float:
    """The mean number of lots released in [start, end), in minutes."""

    def before(release: Release, time: float) -> float:
        if release.every is None:
            return float(release.at < time)
        periods = max(time - release.at, 0.0) / release.every.mean
        if release.every.kind == "constant":
            periods = math.ceil(periods)
        return min(periods, release.count or math.inf)

    return sum(
        release.lots * (before(release, end) - before(release, start))
        for lots in fab.lot_types.values()
        for listed in lots.releases
        for release in listed.spaced()
    ) + sum(
        bisect_left(schedule.at, end) - bisect_left(schedule.at, start)
        for lots in fab.lot_types.values()
        for schedule in lots.schedules
    )


def release_rate(lots: LotType, minute: float | None = None) -> float:
    """Lots a minute from the type's streams and schedules: overall, or at this minute."""
    return _stream_rate(lots, minute) + sum(_schedule_rate(s, minute) for s in lots.schedules)


def _stream_rate(lots: LotType, minute: float | None) -> float:
    return sum(
        release.lots / release.every.mean
        for release in lots.releases
        if release.every
        and (
            minute is None
            or -1 <= (minute - release.at) / release.every.mean < (release.count or math.inf)
        )
    )


def _schedule_rate(schedule: Schedule, minute: float | None) -> float:
    times, earlier = np.unique(schedule.at, return_index=True)
    first, last = 0, len(times) - 1
    if first == last:
        return 0.0
    if minute is not None:
        gap = (times[last] - times[first]) / last
        if not times[first] - gap <= minute < times[last] + gap:
            return 0.0
        low, here, high = times.searchsorted([minute - RATE_MINUTES, minute, minute + RATE_MINUTES])
        first = max(first, min(low, here - RATE_RELEASES))
        last = min(last, max(high, here + RATE_RELEASES))
    return float((earlier[last] - earlier[first]) / (times[last] - times[first]))


def default_warmup_days(fab: Fab) -> float:
    """Long enough for the first lots to leave, or none if releases end too soon to settle."""
    days = math.ceil(3 * max(map(fab.raw_process_time, fab.lot_types)) / DAY)
    goes_on = any(
        _stream_rate(lots, None) or any(s.at[-1] >= 2 * days * DAY for s in lots.schedules)
        for lots in fab.lot_types.values()
    )
    return float(days) if goes_on else 0.0


def bottleneck(fab: Fab) -> str:
    """The tool group whose tools get most work for the time that they are up."""
    rates = [release_rate(lots) for lots in fab.lot_types.values()]
    if not any(rates):
        rates = [sum(lots.supply().values()) for lots in fab.lot_types.values()]
    loads = planned_loads(fab, rates, setups=True)
    return max(loads, key=loads.__getitem__)


def planned_loads(fab: Fab, rates: Sequence[float], setups: bool) -> dict[str, float]:
    """Each group's work, with full batches, over the time that its tools are up.

    Args:
        fab: The model.
        rates: Lots a minute, for each lot type.
        setups: Add a setup for every second visit, or for each minimum run: their true number
            depends on the policy. Setups that every lot needs are always counted.
    """
    work = dict.fromkeys(fab.groups, 0.0)
    wafers = dict.fromkeys(fab.groups, 0.0)
    setup_times = Setups(fab)
    for lots, rate in zip(fab.lot_types.values(), rates, strict=True):
        route, sizes = fab.routes[lots.route], size_shares(lots).items()
        for step, visits in zip(route, expected_visits(route), strict=True):
            counted = step.setup and (setups or step.setup_when == "always")
            means = [time.mean for time in setup_times.times(step)[1:]] if counted else []
            for size, share in sizes:
                setup = _setup_work(fab, step, size, means) if means else 0.0
                work[step.group] += rate * share * visits * (fab.work(step, size) + setup)
                wafers[step.group] += rate * share * visits * size
    for name, group in fab.groups.items():
        up = 1.0
        for failure in group.breakdowns:
            if failure.clock == "busy":
                work[name] *= 1 + failure.repair.mean / failure.uptime.mean
            else:
                up -= failure.repair.mean / (failure.uptime.mean + failure.repair.mean)
        for service in group.maintenance:
            if service.every:
                up -= service.duration.mean / service.every
            elif service.every_wafers:
                services = wafers[name] / group.tools / service.every_wafers
                work[name] += services * service.duration.mean
        work[name] /= max(up, 1e-9)
    return work


def _setup_work(fab: Fab, step: Step, wafers: int, times: list[float]) -> float:
    """Minutes of setup that one visit adds to each tool, given the time from each other setup."""
    group = fab.groups[step.group]
    overlaps = group.interval_from == "setup" and step.interval is not None
    hidden = step.cascade_interval(wafers) if overlaps else 0.0
    mean = sum(max(time - hidden, 0.0) for time in times) / len(times)
    lots = 1 if step.setup_when == "always" else max(group.min_run.get(step.setup or "", 0), 2)
    return mean / lots / group.tools


def size_shares(lots: LotType) -> dict[int, float]:
    """The share of the type's lots that have each number of wafers."""
    weights: dict[int, float] = defaultdict(float, {lots.wafers: _stream_rate(lots, None)})
    for schedule in lots.schedules:
        each = _schedule_rate(schedule, None) / len(schedule.at)
        for size, count in lots.sizes_in(schedule).items():
            weights[size] += each * count
    if not any(weights.values()):
        weights = lots.supply()
    total = sum(weights.values())
    return (
        {size: weight / total for size, weight in weights.items()} if total else {lots.wafers: 1.0}
    )
