"""The compiled job-shop engine, in integer time. It schedules one operation after another.

Any number of shops lie side by side in four flat arrays, and every index is into the whole array.
Each job's next operation waits in its machine's queue, in order of arrival, so the candidates
are the head of one queue. With the candidate set `all`, every job waits in the first machine's
queue, so the `owner` of an operation's queue need not be the machine that runs it.
"""

from typing import Any

import numpy as np

from fabdispatch._util.jit import in_place

CANDIDATE_SETS = ("active", "non-delay", "all")
ACTIVE, NON_DELAY, ALL = range(3)
NEVER = 2**62


def _record(integers: str, floats: str = "") -> np.dtype:
    fields = [(name, "i8") for name in integers.split()] + [(name, "f8") for name in floats.split()]
    return np.dtype(fields)


# `work` and `left` are the job's work and operations from this one on; `pressure` is that work
# weighted by how loaded its machines are.
OPERATION = _record("machine duration job work left start", "pressure")
# `load` is all its unscheduled work, and `queued` the part that is next in its job. `key` is the
# earliest finish in its queue for active candidates, and otherwise the earliest start.
MACHINE = _record("free load queued key first count")
WAITING = _record("operation ready duration job")
# The choice in hand is among `size` rows of the queue of the machine `asking`. They are its first
# ones, but for the last, which is at `last`. `bound` is a lower bound on the makespan, and ends up
# equal to it. The `per_` fields are one over the mean duration, the longest job's work and the most
# operations in a job.
SHOP = _record(
    "mode first_machine machines operations done open_jobs bound asking size last now",
    "per_duration per_work per_operation",
)


@in_place
def _key(mode: int, free: int, entry: Any) -> int:
    return max(free, entry.ready) + (entry.duration if mode == ACTIVE else 0)


@in_place
def _enqueue(operations: Any, machines: Any, queue: Any, shop: Any, index: int, ready: int) -> None:
    operation = operations[index]
    machines[operation.machine].queued += operation.duration
    owner = machines[shop.first_machine if shop.mode == ALL else operation.machine]
    place = owner.first + owner.count
    while place > owner.first:
        before = queue[place - 1]
        if before.ready < ready or (before.ready == ready and before.job < operation.job):
            break
        queue[place] = before
        place -= 1
    entry = queue[place]
    entry.operation, entry.ready = index, ready
    entry.duration, entry.job = operation.duration, operation.job
    owner.count += 1
    owner.key = min(owner.key, _key(shop.mode, owner.free, entry))


@in_place
def _find_candidates(machines: Any, queue: Any, shop: Any) -> None:
    shop.asking, key = shop.first_machine, machines[shop.first_machine].key
    if shop.mode != ALL:
        for index in range(shop.first_machine + 1, shop.first_machine + shop.machines):
            if machines[index].key < key:
                shop.asking, key = index, machines[index].key
    owner, size = machines[shop.asking], 0
    if shop.mode == ALL:
        size = owner.count
    elif shop.mode == NON_DELAY:
        while size < owner.count and queue[owner.first + size].ready <= key:
            size += 1
    elif owner.count:  # Giffler and Thompson: what can finish first, and all that can start before.
        found = False
        while size < owner.count and max(owner.free, queue[owner.first + size].ready) < key:
            found |= _key(ACTIVE, owner.free, queue[owner.first + size]) == key
            size += 1
        if not found:  # It takes no time, so it does not start before it finishes.
            shop.size, shop.last = size + 1, owner.first + size
            while _key(ACTIVE, owner.free, queue[shop.last]) != key:
                shop.last += 1
            return
    shop.size, shop.last = size, owner.first + size - 1


@in_place
def place_of(machines: Any, shop: Any, row: int) -> int:
    """Where a candidate stands in `queue`."""
    return shop.last if row == shop.size - 1 else machines[shop.asking].first + row


@in_place
def _schedule(operations: Any, machines: Any, queue: Any, shop: Any, row: int) -> None:
    owner, place = machines[shop.asking], place_of(machines, shop, row)
    index = queue[place].operation
    operation = operations[index]
    machine = machines[operation.machine]
    operation.start = max(machine.free, queue[place].ready)
    machine.free = operation.start + operation.duration
    machine.load -= operation.duration
    machine.queued -= operation.duration
    shop.bound = max(shop.bound, operation.start + operation.work, machine.free + machine.load)
    shop.done += 1

    owner.count -= 1
    end = owner.first + owner.count
    for later in range(place, end):
        queue[later] = queue[later + 1]
    key = NEVER
    for waiting in range(owner.first, end):
        if queue[waiting].ready >= key:  # Those behind it are no sooner.
            break
        key = min(key, _key(shop.mode, owner.free, queue[waiting]))
        if shop.mode != ACTIVE:
            break
    owner.key = key
    if operation.left > 1:
        _enqueue(operations, machines, queue, shop, index + 1, machine.free)
    else:
        shop.open_jobs -= 1


@in_place
def _settle(operations: Any, machines: Any, queue: Any, shop: Any) -> None:
    """Make forced moves until there is a real choice, or nothing is left."""
    _find_candidates(machines, queue, shop)
    while shop.size == 1:
        _schedule(operations, machines, queue, shop, 0)
        _find_candidates(machines, queue, shop)
    shop.now = NEVER
    for row in range(shop.size if shop.mode == ALL else min(shop.size, 1)):
        entry = queue[place_of(machines, shop, row)]
        free = machines[operations[entry.operation].machine].free
        shop.now = min(shop.now, max(free, entry.ready))


@in_place
def start(operations: Any, machines: Any, queue: Any, shop: Any, row: int) -> None:
    """Schedule a candidate at its earliest time, and go on to the next real choice."""
    _schedule(operations, machines, queue, shop, row)
    _settle(operations, machines, queue, shop)


@in_place
def load(
    operations: Any,
    machines: Any,
    queue: Any,
    shop: Any,
    first: int,
    needs: np.ndarray,
    durations: np.ndarray,
    offsets: np.ndarray,
) -> None:
    """Begin an instance, whose operations go from index `first`. The shop's machines are set."""
    own = range(shop.first_machine, shop.first_machine + shop.machines)
    for index in own:
        machine = machines[index]
        machine.free = machine.load = machine.queued = machine.count = 0
        machine.key = NEVER
    for k in range(len(needs)):
        machines[shop.first_machine + needs[k]].load += durations[k]
        machines[shop.first_machine + needs[k]].count += 1
    total, heaviest, place = 0, 0, first
    for index in own:
        machine = machines[index]
        total, heaviest = total + machine.load, max(heaviest, machine.load)
        machine.first, place = place, place + machine.count
        machine.count = 0

    longest = most = 0
    for job in range(len(offsets) - 1):
        work, pressure = 0, 0.0
        for k in range(offsets[job + 1] - 1, offsets[job] - 1, -1):
            operation = operations[first + k]
            operation.machine, operation.duration = shop.first_machine + needs[k], durations[k]
            work += durations[k]
            pressure += durations[k] * (machines[operation.machine].load / max(heaviest, 1))
            operation.job, operation.left, operation.start = job, offsets[job + 1] - k, -1
            operation.work, operation.pressure = work, pressure
        longest, most = max(longest, work), max(most, offsets[job + 1] - offsets[job])
        _enqueue(operations, machines, queue, shop, first + offsets[job], 0)
    shop.operations, shop.done, shop.open_jobs = len(needs), 0, len(offsets) - 1
    shop.bound = max(longest, heaviest)
    shop.per_duration = len(needs) / max(total, 1)
    shop.per_work, shop.per_operation = 1 / max(longest, 1), 1 / most
    _settle(operations, machines, queue, shop)
