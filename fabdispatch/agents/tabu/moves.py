"""The moves on one critical path, each with an estimate of the makespan that it leads to.

A block is a run of the path on one machine. Only a change to a block's first or last operation
can shorten the path, so a move takes an operation to an end of its block, or from an end into it
(the neighbourhood known as N7). The estimate is the longest path through the reordered
operations, given the present heads and tails of their neighbours. It is carried from one move to
the next, so that a block costs its length and not the square of it.
"""

import numpy as np

from fabdispatch._util.hashing import uniform
from fabdispatch._util.jit import inlined
from fabdispatch.agents.tabu.graph import can_follow

# `op` goes behind `target` if `step` is 1, and ahead of it if `step` is -1.
MOVE = np.dtype([("op", "u4"), ("target", "u4"), ("step", "i8"), ("estimate", "i8")])
FARTHEST = 200  # Operations that one move may pass; bounds the cost of a move in a huge shop.


@inlined
def _offer(moves: np.ndarray, count: int, op: int, target: int, step: int, estimate: int) -> int:
    move = moves[count]
    move.op, move.target, move.step, move.estimate = op, target, step, estimate
    return count + 1


@inlined
def _through(early: np.ndarray, late: np.ndarray, op: int, target: int, free: int) -> int:
    """The longest path through `op` once it is behind `target`, which then ends at `free`."""
    start = max(free, early[early[op].job].reach)
    tail = max(late[late[op].job].reach, late[late[target].machine].reach)
    return start + early[op].duration + tail


@inlined
def _first_inward(
    early: np.ndarray,
    late: np.ndarray,
    moves: np.ndarray,
    count: int,
    first: int,
    places: int,
    step: int,
) -> int:
    """Offer to put a block's first operation behind each of the next `places`."""
    free, longest, target = early[early[first].machine].reach, 0, first
    for passed in range(min(places, FARTHEST)):
        target = late[target].machine
        if not can_follow(early, late, first, target):
            break
        free = max(free, early[early[target].job].reach) + early[target].duration
        longest = max(longest, free + late[late[target].job].reach)
        if passed > 0:  # The mirror image of `_inner_to_last` offers the plain swap.
            estimate = max(longest, _through(early, late, first, target, free))
            count = _offer(moves, count, first, target, step, estimate)
    return count


@inlined
def _inner_to_last(
    early: np.ndarray,
    late: np.ndarray,
    moves: np.ndarray,
    count: int,
    last: int,
    places: int,
    step: int,
) -> int:
    """Offer to put each of the `places` operations before a block's last one behind it."""
    # Longest paths over the operations passed: along the machine all the way; in by a job and
    # out by the machine; in by the machine and out by a job; in and out by jobs.
    work = entering = leaving = crossing = 0
    op = last
    for _ in range(min(places, FARTHEST)):
        ready, duration = early[early[op].job].reach, early[op].duration
        work += duration
        entering = max(entering, ready + work)
        leaving = duration + max(leaving, late[late[op].job].reach)
        crossing = max(crossing, ready + leaving)
        op = early[op].machine
        if can_follow(early, late, op, last):
            free = early[early[op].machine].reach
            moved = _through(early, late, op, last, max(free + work, entering))
            count = _offer(moves, count, op, last, step, max(crossing, free + leaving, moved))
    return count


@inlined
def critical_start(late: np.ndarray, offsets: np.ndarray, key: int, counter: int) -> int:
    """The first operation of a critical path, drawn evenly; its reach is the makespan."""
    chosen, longest, ties = 0, -1, 0
    for job in range(len(offsets) - 1):
        op = offsets[job]
        if late[op].reach > longest:
            chosen, longest, ties = op, late[op].reach, 1
        elif late[op].reach == longest:
            ties += 1
            if uniform(key, counter + job) * ties < 1:
                chosen = op
    return chosen


@inlined
def list_moves(
    early: np.ndarray, late: np.ndarray, moves: np.ndarray, start: int, key: int, counter: int
) -> int:
    """Fill `moves` from a random critical path that begins at `start`, and count them."""
    none = len(early) - 1
    count, first, places, opening = 0, np.uint32(start), 0, True
    op = first
    while op != none:
        by_job, by_machine = late[op].job, late[op].machine
        lead = late[by_machine].reach - late[by_job].reach
        counter += 1
        if by_machine != none and (lead > 0 or (lead == 0 and uniform(key, counter) < 0.5)):
            op, places = by_machine, places + 1
            continue
        if places > 0:
            # Nothing is gained at the very start of the path, or at its very end.
            front, back = not opening, by_job != none
            # A move from end to end, or the swap of a pair, must be offered only once.
            if back:
                count = _inner_to_last(early, late, moves, count, op, places, 1)
                count = _first_inward(late, early, moves, count, op, places - front, -1)
            if front and not (back and places == 1):
                count = _inner_to_last(late, early, moves, count, first, places, -1)
                count = _first_inward(early, late, moves, count, first, places - back, 1)
        op = first = by_job
        places, opening = 0, False
    return count
