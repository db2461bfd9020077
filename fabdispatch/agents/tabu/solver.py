"""Set up a tabu search, run it in slices and read the schedule off it."""

from numbers import Integral

import numpy as np

from fabdispatch.agents.bounds import machine_bounds
from fabdispatch.agents.tabu.graph import NODE, link_jobs, load
from fabdispatch.agents.tabu.moves import MOVE
from fabdispatch.agents.tabu.search import STATE, search
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.datasets.jobshop.validator import validate
from fabdispatch.envs.jobshop.dispatch import dispatch
from fabdispatch.errors import InputError, require_within
from fabdispatch.rules import mwr

MAX_MOVES = 10**11  # Beyond this the counters of the random draws would overflow.


def moves_per_second(instance: Instance) -> int:
    """Roughly, on one core: a move has a fixed cost, and a cost for each operation."""
    return 350_000_000 // (len(instance.durations) + 300)


def default_moves(instance: Instance) -> int:
    """About three CPU seconds' worth, or less for a tiny shop, which has few schedules."""
    return min(3 * moves_per_second(instance), 100 * len(instance.durations) ** 2)


def _require_whole(name: str, value: int, high: int) -> None:
    if not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, got {value!r}")
    require_within(name, value, 0, high)


def _first_order(instance: Instance, start: Schedule | None) -> np.ndarray:
    if start is None:
        start = dispatch(instance, mwr)
    elif start.instance != instance:
        raise InputError(f"start is not a schedule of {instance.name}")
    else:
        validate(start)
    # Of operations that start together, those that take no time go first, in their job's order.
    return np.argsort(2 * start.times + (instance.durations > 0), kind="stable").astype(np.uint32)


def tabu(
    instance: Instance, moves: int | None = None, seed: int = 0, start: Schedule | None = None
) -> Schedule:
    """Improve a schedule by tabu search.

    The same arguments always give the same schedule, and more moves never give a longer one.

    Args:
        instance: What to schedule.
        moves: How many moves to make; by default, about three CPU seconds' worth.
        seed: Seed of the search's random draws.
        start: The schedule to begin from; by default the `mwr` rule's.

    Returns:
        The best schedule met. Its `bound` is the one-machine bound, at which the search stops.
    """
    moves = default_moves(instance) if moves is None else moves
    _require_whole("moves", moves, MAX_MOVES)
    _require_whole("seed", seed, 2**63 - 1)
    machines, durations, offsets = instance.machines, instance.durations, instance.offsets
    size = len(durations)
    order = _first_order(instance, start)
    best_order = order.copy()
    early, late = np.zeros((2, size + 1), NODE)
    link_jobs(early, late, durations, offsets)
    load(early, late, order, machines)

    bound = int(machine_bounds(machines, durations, offsets, instance.machine_count).max())
    state = np.zeros(1, STATE)
    state["key"], state["bound"], state["best"] = seed, bound, late["reach"].max()
    memory = np.zeros(2 ** min((32 * size).bit_length(), 18), np.int64)
    offered = np.empty(4 * size, MOVE)
    stride = 1 + moves_per_second(instance) // 10  # Compiled code does not see Ctrl-C.
    for done in range(0, moves, stride):
        stop = min(done + stride, int(moves))
        search(early, late, order, best_order, memory, offered, machines, offsets, state, stop)
        if state["best"][0] <= bound:
            break
    load(early, late, best_order, machines)
    return Schedule(instance, early["reach"][:size] - durations, bound_ticks=bound)
