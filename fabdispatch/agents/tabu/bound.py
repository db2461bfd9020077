"""A lower bound on the makespan that takes one pass to compute."""

import numpy as np

from fabdispatch._util.jit import compiled


@compiled
def lower_bound(machines: np.ndarray, durations: np.ndarray, offsets: np.ndarray) -> int:
    """The longest job, or a machine's work plus the least that must come before and after it."""
    count, total = machines.max() + 1, durations.sum()
    work, before, after = np.zeros(count, np.int64), np.full(count, total), np.full(count, total)
    bound = 0
    for job in range(len(offsets) - 1):
        done, length = 0, durations[offsets[job] : offsets[job + 1]].sum()
        bound = max(bound, length)
        for op in range(offsets[job], offsets[job + 1]):
            machine = machines[op]
            before[machine] = min(before[machine], done)
            done += durations[op]
            after[machine] = min(after[machine], length - done)
            work[machine] += durations[op]
    for machine in range(count):
        if work[machine] > 0:
            bound = max(bound, before[machine] + work[machine] + after[machine])
    return bound
