"""Refuse a time that is written without a unit and makes no sense as minutes.

`warmup = 14` is almost surely meant in days. Each time is set beside one of the fab's own, so a
line whose steps take seconds may still warm up for 14 minutes.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from fabdispatch.datasets.fab.model import Fab, Place, PlacedError, ToolGroup, step_index

# Counts of hours or days are small. A larger number is suspect only when it is far too short.
SMALL_NUMBER = 400
FAR_TOO_SHORT = 1 / 20


class Comparison(NamedTuple):
    """The time at `place` is implausible below `share` of `yardstick`, in minutes."""

    place: Place
    minutes: float | None
    share: float
    yardstick: float
    yardstick_is: str


def check_bare_times(fab: Fab, written: dict[str, Any]) -> None:
    """Raise `PlacedError` at the first implausible time that `written` gives with no unit."""
    for place, minutes, share, yardstick, yardstick_is in _comparisons(fab):
        if not minutes:
            continue
        lowest = share * yardstick * (1 if minutes <= SMALL_NUMBER else FAR_TOO_SHORT)
        if minutes < lowest and not _has_unit(value_at(written, place)):
            number = f"{minutes:g}"
            raise PlacedError(
                place,
                f"a bare number is minutes, and {number} is implausibly short when {yardstick_is} "
                f'{yardstick:,.0f} minutes; give the unit: "{number} d", "{number} h" or '
                f'"{number} min"',
            )


def value_at(written: Any, place: Place) -> Any:
    """What a file has at `place`, whatever the case of its keys; None if it has nothing."""
    for key in place:
        if isinstance(written, list) and isinstance(key, int) and key < len(written):
            written = written[key]
        elif isinstance(written, dict):
            folded = {name.strip().lower(): value for name, value in written.items()}
            written = (folded | written).get(key)
        else:
            return None
    return written


def _has_unit(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_unit, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and (":" in value or any(map(str.isalpha, value)))


def _comparisons(fab: Fab) -> Iterator[Comparison]:
    longest = max(map(fab.raw_process_time, fab.lot_types))
    yield Comparison(("warmup",), fab.warmup, 1, longest, "processing one lot takes up to")
    stays = defaultdict(list)
    for name, lots in fab.lot_types.items():
        yield from _of_lot_type(fab, name)
        route = fab.routes[lots.route]
        for index, step in enumerate(route):
            stays[step.group].append(fab.stay(step, lots.wafers))
            if limit := step.queue_limit:
                place = ("routes", lots.route, index, "queue_limit", "time")
                stay = fab.stay(route[step_index(route, limit.to)], lots.wafers)
                yield Comparison(place, limit.time, 1 / 50, stay, "a job ahead of the lot takes")
    for name, times in stays.items():
        yield from _of_group(("groups", name), fab.groups[name], sum(times) / len(times))


def _of_group(here: Place, group: ToolGroup, stay: float) -> Iterator[Comparison]:
    job = "a job there takes"
    yield Comparison((*here, "batch_wait"), group.batch_wait, 1 / 50, stay, job)
    for index, failure in enumerate(group.breakdowns):
        place = (*here, "breakdowns", index, "uptime")
        yield Comparison(place, failure.uptime.mean, 1, failure.repair.mean, "a repair takes")
        yield Comparison(place, failure.uptime.mean, 1 / 2, stay, job)
    for index, service in enumerate(group.maintenance):
        yield Comparison((*here, "maintenance", index, "every"), service.every, 1, stay, job)
        if service.every:
            place = (*here, "maintenance", index, "first")
            yield Comparison(place, service.first, 1 / 1000, service.every, "its period is")


def _of_lot_type(fab: Fab, name: str) -> Iterator[Comparison]:
    lots, here = fab.lot_types[name], ("lot_types", name)
    raw, processing = fab.raw_process_time(name), "processing the lot takes"
    work: dict[str, float] = defaultdict(float)
    for step in fab.routes[lots.route]:
        work[step.group] += step.sampling * fab.work(step, lots.wafers)
    yield Comparison((*here, "lead_time"), lots.lead_time, 1 / 4, raw, processing)
    for index, release in enumerate(lots.releases):
        place: Place = (*here, "releases", index)
        yield Comparison((*place, "lead_time"), release.lead_time, 1 / 4, raw, processing)
        if release.every and release.count is None:
            busy = release.lots * max(work.values())
            keeps = "each release keeps a tool group busy for"
            yield Comparison((*place, "every"), release.every.mean, 1 / 5, busy, keeps)
    for index, schedule in enumerate(lots.schedules):
        if schedule.lead_time:
            place = (*here, "schedules", index, "lead_time")
            yield Comparison(place, max(schedule.lead_time), 1 / 4, raw, processing)
    if lots.wip:  # Any one lot may be due this very minute, but hardly all of them.
        dues = [abs(initial.due or 0) for initial in lots.wip]
        place = (*here, "wip", dues.index(max(dues)), "due")
        yield Comparison(place, max(dues), 1 / 100, raw, processing)
