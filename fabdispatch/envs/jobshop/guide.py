"""Lead a job shop along a known schedule, some or all of the way."""

from typing import Any

from fabdispatch._util.hashing import uniform
from fabdispatch._util.jit import in_place
from fabdispatch.envs.jobshop import engine

_MOST_KEPT = 0.9  # Little can change in a shorter remainder.


@in_place
def guided_row(operations: Any, machines: Any, queue: Any, shops: Any, k: int, times: Any) -> int:
    """The candidate that keeps shop `k` to these start times, one for each of its operations.

    Unless the candidates are the non-delay ones, nothing then starts later than its time.
    """
    shop = shops[k]
    first, start, soonest, finish = 0, engine.NEVER, 0, engine.NEVER
    for row in range(shop.size):
        entry = queue[engine.place_of(machines, shop, row)]
        planned = times[entry.operation - k * len(times)]
        if planned < start:
            first, start = row, planned
        end = max(machines[operations[entry.operation].machine].free, entry.ready) + entry.duration
        if end < finish:
            soonest, finish = row, end
    # What fits in before the next planned start holds nothing up.
    return first if start < finish else soonest


@in_place
def follow(
    operations: Any, machines: Any, queue: Any, shops: Any, k: int, times: Any, count: int
) -> None:
    """Take the guided row until `count` operations are done."""
    while shops[k].size and shops[k].done < count:
        row = guided_row(operations, machines, queue, shops, k, times)
        engine.start(operations, machines, queue, shops[k], row)


@in_place
def kept_operations(key: int, operations: int) -> int:
    """How much of a schedule the sample with this key keeps."""
    return int(uniform(key + 2, 0) * _MOST_KEPT * operations)
