"""How much work a fab's releases bring each tool group, by arithmetic alone."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from fabdispatch.datasets.fab.model import LotType, expected_visits
from fabdispatch.datasets.fab.times import HOUR

if TYPE_CHECKING:
    from fabdispatch.envs.fab.sim.layout import Layout


def release_rate(lots: LotType, minute: float | None = None) -> float:
    """Lots a minute, from all of the type's streams or from those that run at this minute."""
    return sum(
        release.lots / release.every.mean
        for release in lots.releases
        if release.every
        and (
            minute is None
            or -1 <= (minute - release.at) / release.every.mean < (release.count or math.inf)
        )
    )


def planned_loads(layout: "Layout", rates: Sequence[float], setups: bool) -> dict[str, float]:
    """Each group's work, with full batches, over the time that its tools are up.

    Setups depend on the policy. With `setups`, every second visit, or each minimum run, gets one.
    """
    fab = layout.fab
    work = dict.fromkeys(fab.groups, 0.0)
    wafers = dict.fromkeys(fab.groups, 0.0)
    for first, lots, rate in zip(layout.first_stages, layout.lot_types, rates, strict=True):
        route = fab.routes[lots.route]
        for index, (step, visits) in enumerate(zip(route, expected_visits(route), strict=True)):
            stage = layout.stages[first + index]
            changes = stage.changeovers[1:] if setups else ()
            setup = sum(changes) / max(len(changes), 1) / max(stage.min_run, 2)
            minutes = stage.load * HOUR + setup / fab.groups[step.group].tools
            work[step.group] += rate * visits * minutes
            wafers[step.group] += rate * visits * lots.wafers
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
