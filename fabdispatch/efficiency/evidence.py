"""What each effort finds out about an instance: two proven bounds, and clues to the optimum."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fabdispatch._util.parallel import Workers, in_order
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.tabu import moves_per_second, tabu
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.efficiency.bounds import machine_bounds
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
CLUES = len(FEATURE_NAMES) + 11
# How far above the class's limit a makespan may be for a further search, and how long that is.
# The last entry only marks the shops that held out against them all.
_FURTHER: dict[str, list[tuple[float, int]]] = {
    "paper": [(0, 0)] * 3,
    "fast": [(0.045, 3), (0.018, 6), (0.01, 0)],
    "search": [(0.02, 1), (0.01, 2), (0.005, 0)],
}
_TIMES = np.array([*map(FEATURE_NAMES.index, ("jpt_max", "mpt_max", "mpt_mean", "opt_mean"))])
_SPREADS = [
    FEATURE_NAMES.index(name)
    for name in ("opt_std", "jpt_std_over_mean", "mpt_std_over_mean", "osrm_mean_over_machines")
]
_AT_ONCE = 50


class Evidence(NamedTuple):
    """`perfect` is the makespan if no machine were ever idle, so C' is a makespan over it."""

    size: str
    lower: int
    upper: int
    perfect: float
    clues: np.ndarray
    traits: np.ndarray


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
    if moves and lower < schedule.makespan:
        schedule = tabu(instance, moves, start=schedule)
    for seed, (margin, multiple) in enumerate(_FURTHER[effort], 1):
        further.append(float(lower < limit <= schedule.makespan < limit * (1 + margin)))
        if further[-1] and multiple:
            schedule = tabu(instance, multiple * moves, seed, schedule)
    return schedule.makespan, further


def examine(instance: Instance, effort: str, thresholds: Mapping[str, float]) -> Evidence:
    """`thresholds` holds the mean C' of each size that has a class."""
    features, schedule = features_and_schedule(instance)
    longest, heaviest, perfect, unit = features[_TIMES].tolist()
    bounds = [heaviest] * 3
    if effort != "paper":
        arrays = instance.machines, instance.durations, instance.offsets
        bounds = [0, 0, *sorted(machine_bounds(*arrays, instance.machine_count).tolist())][-3:]
    lower = int(max(longest, bounds[-1]))
    upper, further = _search(schedule, effort, lower, thresholds.get(instance.size, 0) * perfect)
    features[IS_TIME] /= unit or 1
    times = lower, *bounds, longest, heaviest, perfect, schedule.makespan
    clues = np.append(features, [*(time / max(upper, 1) for time in times), *further])
    traits = np.array([len(instance.durations), *features[_SPREADS], c_prime(instance, upper)])
    return Evidence(instance.size, lower, upper, perfect, clues, traits)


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
