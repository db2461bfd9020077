"""An independent check of a schedule: plain Python that shares no code with any solver."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.errors import InputError

_LATEST_START = 2**62  # Any later, and an end might not fit in 64 bits.


class InvalidScheduleError(InputError):
    """A schedule that could not be run. Jobs, operations and machines are counted from 0."""


def validate(schedule: Schedule) -> None:
    """Check a schedule, with code that no solver shares.

    Args:
        schedule: The schedule, which holds its instance.

    Raises:
        InvalidScheduleError: For the first fault: in the starts, then in job order, then on a
            machine.
    """
    instance = schedule.instance
    starts = _starts(schedule)
    durations = instance.durations.tolist()
    ends = [start + duration for start, duration in zip(starts, durations, strict=True)]

    def require_order(first: int, second: int, fault: str) -> None:
        if starts[second] < ends[first]:
            raise InvalidScheduleError(
                f"{instance.name}: {fault}: {_describe(instance, second)} starts at "
                f"{starts[second]}, before {_describe(instance, first)} ends at {ends[first]}"
            )

    for low, high in pairwise(instance.offsets.tolist()):
        for first, second in pairwise(range(low, high)):
            require_order(first, second, "out of order")

    queues = defaultdict(list)
    for index, machine in enumerate(instance.machines.tolist()):
        queues[machine].append((starts[index], ends[index], index))
    for machine in sorted(queues):
        # Sorting by end too puts a zero-length operation ahead of one that starts with it.
        for (_, _, first), (_, _, second) in pairwise(sorted(queues[machine])):
            require_order(first, second, "overlap")


def _starts(schedule: Schedule) -> list[int]:
    instance, times = schedule.instance, np.asarray(schedule.times)
    if times.shape != instance.durations.shape:
        given = len(times) if times.ndim == 1 else f"an array of shape {times.shape}"
        raise InvalidScheduleError(
            f"{instance.name}: needs one start for each of its {len(instance.durations)} "
            f"operations, got {given}"
        )
    starts = times.tolist()
    for index, start in enumerate(starts):
        if type(start) not in (int, float) or not 0 <= start <= _LATEST_START or start % 1:
            raise InvalidScheduleError(
                f"{instance.name}: {_describe(instance, index)} starts at {start!r}; "
                "a start must be a whole number from 0 to 2**62"
            )
    return [int(start) for start in starts]


def _describe(instance: Instance, index: int) -> str:
    job = int(np.searchsorted(instance.offsets, index, side="right")) - 1
    machine = int(instance.machines[index])
    return (
        f"job {_label(instance.job_names, job)} operation {index - instance.offsets[job]} "
        f"on machine {_label(instance.machine_names, machine)}"
    )


def _label(names: tuple[str, ...] | None, number: int) -> str:
    return repr(names[number]) if names else str(number)
