"""A schedule as a graph of operations, with its longest paths kept up as operations move.

The graph is two tables. In `early`, an operation's links are its predecessors and its `reach` is
its earliest end; in `late` they are its successors and the time from its start to the finish.
Swapping the tables, and `step` from 1 to -1, reverses time, so each routine is written for one
direction only. The last row of each table stands for "no operation".

`order` lists the operations so that every arc points forward. It also fixes the sequence on each
machine, so it is all that has to be stored of a solution.
"""

import numpy as np

from fabdispatch._util.jit import compiled, inlined

# Unsigned links spare every look-up a test for a negative index.
NODE = np.dtype(
    [("job", "u4"), ("machine", "u4"), ("duration", "u4"), ("rank", "u4"), ("reach", "i8")]
)


@compiled
def link_jobs(
    early: np.ndarray, late: np.ndarray, durations: np.ndarray, offsets: np.ndarray
) -> None:
    none = len(durations)
    for job in range(len(offsets) - 1):
        first, last = offsets[job], offsets[job + 1] - 1
        for op in range(first, last + 1):
            early[op].duration = late[op].duration = durations[op]
            early[op].job = op - 1 if op > first else none
            late[op].job = op + 1 if op < last else none


@inlined
def _place(
    early: np.ndarray, late: np.ndarray, order: np.ndarray, op: int, at: int, step: int
) -> None:
    """Ranks count from each table's own beginning of time."""
    order[at] = op
    mirrored = len(order) - 1 - at
    early[op].rank = at if step > 0 else mirrored
    late[op].rank = mirrored if step > 0 else at


@inlined
def _sweep(nodes: np.ndarray, order: np.ndarray, at: int, step: int) -> None:
    """Recompute `reach` from place `at` of the order onward."""
    for done in range(len(order) - at if step > 0 else at + 1):
        node = nodes[order[np.uint64(at + done * step)]]
        node.reach = max(nodes[node.job].reach, nodes[node.machine].reach) + node.duration


@compiled
def load(early: np.ndarray, late: np.ndarray, order: np.ndarray, machines: np.ndarray) -> None:
    """Make the graph that of `order`."""
    none = len(order)
    latest = np.full(machines.max() + 1, none)
    for at, op in enumerate(order):
        previous = latest[machines[op]]
        early[op].machine, late[op].machine = previous, none
        late[previous].machine = latest[machines[op]] = op
        _place(early, late, order, op, at, 1)
    _sweep(early, order, 0, 1)
    _sweep(late, order, none - 1, -1)


@inlined
def can_follow(early: np.ndarray, late: np.ndarray, op: int, target: int) -> bool:
    """Whether `op` can surely be put behind `target`, later on its machine, without a cycle.

    A cycle needs a path from the job's next operation to `target`, and each test rules one out.
    They are strict, so they hold for zero durations too.
    """
    heir = late[op].job
    if heir == len(early) - 1:
        return True
    return heir != target and (
        late[heir].reach - late[heir].duration < late[target].reach
        or early[heir].reach > early[target].reach - early[target].duration
        or early[heir].rank > early[target].rank
    )


@inlined
def put_behind(
    early: np.ndarray,
    late: np.ndarray,
    order: np.ndarray,
    spare: np.ndarray,
    op: int,
    target: int,
    step: int,
) -> None:
    """Move `op` to just behind `target`, and bring the order and the paths up to date."""
    none = len(order)
    before, after, beyond = early[op].machine, late[op].machine, late[target].machine
    late[before].machine, early[after].machine = after, before
    late[target].machine = early[beyond].machine = op
    early[op].machine, late[op].machine = target, beyond

    # Between the two, only what depends on `op` has to go behind `target` with it.
    span = np.int64(early[target].rank) - np.int64(early[op].rank)
    first = np.int64(early[op].rank if step > 0 else late[op].rank)
    at, waiting, lifted = first, 1, none + 1
    spare[0], early[op].rank = op, lifted
    for passed in range(1, span + 1):
        other = order[first + passed * step]
        node = early[other]
        if early[node.job].rank == lifted or early[node.machine].rank == lifted:
            spare[waiting], node.rank = other, lifted
            waiting += 1
        else:
            _place(early, late, order, other, at, step)
            at += step
    for index in range(waiting):
        _place(early, late, order, spare[index], at + index * step, step)

    _sweep(early, order, first, step)
    _sweep(late, order, first + span * step, -step)
