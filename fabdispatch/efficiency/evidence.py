"""What each effort finds for an instance: two proven bounds, and predictors of the optimum."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fabdispatch._util.parallel import Workers, in_order
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.bounds import machine_bounds
from fabdispatch.agents.tabu import moves_per_second, tabu
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.efficiency.features import FEATURE_NAMES, IS_TIME, c_prime, features_and_schedule
from fabdispatch.errors import InputError, unknown

EFFORTS = ("paper", "fast", "search")
# No trait changes with the unit of time. Each has words for too little of it, and for too much.
TRAITS = (
    ("it has fewer operations", "it has more operations"),
    ("its durations are more even", "its durations vary more"),
    ("its jobs are more even in length", "its jobs vary more in length"),
    ("its machines are more evenly loaded", "its machines' loads vary more"),
    ("its routes have less in common", "its routes have more in common"),
    ("its schedules leave machines less idle", "its schedules leave machines more idle"),
)
PREDICTORS = len(FEATURE_NAMES) + 11


class _Retry(NamedTuple):
    """A further search, for a shop whose best schedule just misses being efficient."""

    margin: float  # How far above the class's limit the makespan may be, as a share of it.
    length: int  # In multiples of the first search. Of length 0, it only marks the shop.


_RETRIES = {
    "paper": [_Retry(0, 0)] * 3,
    "fast": [_Retry(0.045, 3), _Retry(0.018, 6), _Retry(0.01, 0)],
    "search": [_Retry(0.02, 1), _Retry(0.01, 2), _Retry(0.005, 0)],
}
_TIMES = np.array([*map(FEATURE_NAMES.index, ("jpt_max", "mpt_max", "mpt_mean", "opt_mean"))])
_SPREADS = [
    FEATURE_NAMES.index(name)
    for name in ("opt_std", "jpt_std_over_mean", "mpt_std_over_mean", "osrm_mean_over_machines")
]
_AT_ONCE = 50


class Evidence(NamedTuple):
    """What is known of an instance without a proof."""

    size: str
    lower: int  # A proven bound on the makespan.
    upper: int  # The makespan of the best schedule found.
    mean_load: float  # The makespan if no machine were ever idle. C' is a makespan over it.
    predictors: np.ndarray  # [PREDICTORS]: the regression's inputs.
    traits: np.ndarray  # [TRAITS]: they tell whether it is like the labelled instances.


def check_effort(effort: str) -> str:
    if effort not in EFFORTS:
        raise InputError(unknown("effort", effort, EFFORTS))
    return effort


def moves_for(instance: Instance, effort: str) -> int:
    """Of the first search. Stored models are fitted to these, so a change needs a new format."""
    scale, speed = len(instance.durations) / 100, moves_per_second(instance)
    fast = min(600 * max(scale, scale**2), 0.02 * speed)
    search = min(6000 * max(scale, scale**2.5), 0.5 * speed)
    return math.ceil({"paper": 0, "fast": fast, "search": max(search, 4 * fast)}[effort])


def _search(schedule: Schedule, effort: str, lower: int, limit: float) -> tuple[int, list[float]]:
    """The best makespan found, and which of the further searches were made.

    They go to the few shops that just miss `limit`, since only those are easily misjudged.
    """
    instance, further = schedule.instance, []
    moves = moves_for(instance, effort)
    if moves and lower < schedule.makespan_ticks:
        schedule = tabu(instance, moves, start=schedule)
    for seed, retry in enumerate(_RETRIES[effort], 1):
        just_misses = lower < limit <= schedule.makespan_ticks < limit * (1 + retry.margin)
        further.append(float(just_misses))
        if just_misses and retry.length:
            schedule = tabu(instance, retry.length * moves, seed, schedule)
    return schedule.makespan_ticks, further


def examine(instance: Instance, effort: str, thresholds: Mapping[str, float]) -> Evidence:
    """`thresholds` holds the mean C' of each size that has a class."""
    features, schedule = features_and_schedule(instance)
    longest, heaviest, mean_load, unit = features[_TIMES].tolist()
    bounds = [heaviest] * 3
    if effort != "paper":
        arrays = instance.machines, instance.durations, instance.offsets
        bounds = [0, 0, *sorted(machine_bounds(*arrays, instance.machine_count).tolist())][-3:]
    lower = int(max(longest, bounds[-1]))
    upper, further = _search(schedule, effort, lower, thresholds.get(instance.size, 0) * mean_load)
    features[IS_TIME] /= unit or 1
    times = lower, *bounds, longest, heaviest, mean_load, schedule.makespan_ticks
    predictors = np.append(features, [*(time / max(upper, 1) for time in times), *further])
    traits = np.array([len(instance.durations), *features[_SPREADS], c_prime(instance, upper)])
    return Evidence(instance.size, lower, upper, mean_load, predictors, traits)


def _examine_each(instances: Sequence[Instance], *settings: Any) -> list[Evidence]:
    return [examine(instance, *settings) for instance in instances]


def examine_all(
    instances: Sequence[Instance],
    effort: str,
    thresholds: Mapping[str, float],
    workers: Workers = 1,
    progress: bool = False,
) -> list[Evidence]:
    check_effort(effort)
    if sum(moves_for(one, effort) / moves_per_second(one) for one in instances) < 2:
        return _examine_each(instances, effort, thresholds)  # Sooner than processes could start.
    size = min(_AT_ONCE, math.ceil(len(instances) / 64))
    tasks = [(instances[k : k + size], effort, thresholds) for k in range(0, len(instances), size)]
    found: list[Evidence] = []
    with progress_bar(total=len(instances), desc=effort, delay=1, progress=progress) as bar:
        for part in in_order(_examine_each, tasks, workers):
            found += part
            bar.update(len(part))
    return found
