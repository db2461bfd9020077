"""The best of many schedules by one policy. Later samples start from the best so far."""

from collections.abc import Iterable
from operator import attrgetter

import numpy as np

from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.envs.jobshop.dispatch import Sampler
from fabdispatch.envs.jobshop.guide import follow
from fabdispatch.envs.jobshop.shops import Shops

MAX_SAMPLES = 100_000
_ROUND = 16  # On random shops, smaller rounds take longer and end no shorter.


def mirror(instance: Instance) -> Instance:
    """Every route backwards. A schedule of it, read from its end, is one of the original."""
    offsets = len(instance.machines) - instance.offsets[::-1]
    machines, durations = instance.machines[::-1], instance.durations[::-1]
    return Instance(machines, durations, offsets, instance.machine_count)


def _from_the_end(schedule: Schedule) -> np.ndarray:
    """Start times for the mirror of the schedule's instance."""
    return (schedule.makespan_ticks - schedule.times - schedule.instance.durations)[::-1].copy()


def _shortest(schedules: Iterable[Schedule]) -> Schedule:
    return min(schedules, key=attrgetter("makespan"))


def best_of(instance: Instance, sampler: Sampler, samples: int, independent: bool) -> Schedule:
    """No sample depends on how many follow, and the first is greedy: more are never worse."""
    if independent or samples <= _ROUND:
        return _shortest(sampler(instance, range(samples), None))
    best, mirrored = _shortest(sampler(instance, range(_ROUND), None)), mirror(instance)
    operations = len(instance.machines)

    def forwards(schedule: Schedule) -> Schedule:
        """Through the engine, which closes the gaps that a schedule built backwards has."""
        shops = Shops(1, operations, instance.machine_count, str(schedule.candidates))
        shops.load(0, instance)
        follow(*shops.arrays, 0, _from_the_end(schedule), operations)
        return shops.schedule()

    for first in range(_ROUND, samples, _ROUND):
        numbers = range(first, min(first + _ROUND, samples))
        if first // _ROUND % 2:
            guide = _from_the_end(best) if first > _ROUND else None
            found: Iterable[Schedule] = map(forwards, sampler(mirrored, numbers, guide))
        else:
            found = sampler(instance, numbers, best.times)
        best = _shortest([_shortest(found), best])  # A tie moves on, to a new place to look from.
    return best
