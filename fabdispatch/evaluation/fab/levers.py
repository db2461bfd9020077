"""What a fab can change besides the order of its queues: its releases, and when tools start."""

from collections.abc import Callable, Iterable
from functools import partial

from fabdispatch.datasets.fab.model import MAX_LOTS, Fab
from fabdispatch.datasets.fab.times import DAY
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.envs.fab.sim.release_control import limit_wip, limit_workload
from fabdispatch.errors import InputError, require_within

Lever = Callable[[Simulation], None]  # Applied as a policy takes over.


def levers_of(
    fab: Fab, conwip: Iterable[int], workload: Iterable[float], hold: Iterable[float]
) -> dict[str, Lever]:
    """Check the settings of the levers.

    Args:
        fab: The fab.
        conwip: Limits on the lots inside.
        workload: Limits on the hours of work still to come for each tool of the bottleneck.
        hold: Limits on the minutes that a tool stays idle for a lot on its way.

    Returns:
        One lever for each setting, by its label in the tables.
    """
    levers: dict[str, Lever] = {}
    for lots in conwip:
        require_within("conwip", lots, 1, MAX_LOTS)
        if lots % 1:
            raise InputError(f"`conwip=` is a whole number of lots, got {lots}")
        levers[f"conwip {lots:g}"] = partial(limit_wip, lots=int(lots))
    for hours in workload:
        require_within("workload", hours, 0.001, 1_000_000)
        levers[f"workload {hours:g} h"] = partial(limit_workload, hours=hours)
    for minutes in hold:
        require_within("hold", minutes, 0.001, 7 * DAY)
        if not any(step.batch or step.setup for route in fab.routes.values() for step in route):
            raise InputError(f"`hold=` changes nothing: {fab.name} has no batches and no setups")
        levers[f"hold {minutes:g} min"] = partial(Simulation.hold_for_arrivals, minutes=minutes)
    return levers
