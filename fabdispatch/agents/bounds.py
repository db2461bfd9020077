"""Lower bounds from one machine at a time, as if the others could run any number of jobs."""

from heapq import heappop, heappush
from typing import Any

import numpy as np

from fabdispatch._util.jit import compiled


@compiled
def machine_bounds(machines: Any, durations: Any, offsets: Any, machine_count: int) -> np.ndarray:
    """For each machine, the makespan of Jackson's preemptive schedule, which none can beat.

    Of the operations whose jobs could have arrived, it always runs the one with most work after it.
    """
    heads, tails = np.empty((2, len(machines)), np.int64)
    for job in range(len(offsets) - 1):
        done, length = 0, durations[offsets[job] : offsets[job + 1]].sum()
        for op in range(offsets[job], offsets[job + 1]):
            heads[op], tails[op] = done, length - done - durations[op]
            done += durations[op]
    order = np.argsort(heads, kind="mergesort")
    order = order[np.argsort(machines[order], kind="mergesort")]
    bounds, waiting, now = np.zeros(machine_count, np.int64), [(0, 0)][:0], 0
    for k, op in enumerate(order):
        machine, now = machines[op], max(now, heads[op])
        heappush(waiting, (-tails[op], durations[op]))
        last = k + 1 == len(order) or machines[order[k + 1]] != machine
        next_arrival = 2**62 if last else heads[order[k + 1]]
        while waiting and now < next_arrival:
            minus_tail, left = heappop(waiting)
            if now + left > next_arrival:
                heappush(waiting, (minus_tail, now + left - next_arrival))
                now = next_arrival
            else:
                now += left
                bounds[machine] = max(bounds[machine], now - minus_tail)
        now = 0 if last else now
    return bounds
