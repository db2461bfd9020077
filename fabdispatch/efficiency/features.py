"""The 90 features of Mirshekarian and Šormaz, in the order of their Table 2."""

from typing import Any

import numpy as np

from fabdispatch._util.jit import compiled, inlined
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.envs.jobshop.dispatch import dispatch
from fabdispatch.rules import JOBSHOP_RULES

HEURISTICS = {"spt": "spt", "lpt": "lpt", "lwrm": "lwr", "mwrm": "mwr", "fifo_mwrm": "fifo-mwr"}
_STATISTICS = "mean", "median", "std", "min", "max"


def _family(name: str, unit: str) -> list[str]:
    plain = [f"{name}_{statistic}" for statistic in _STATISTICS]
    return [*plain, *(f"{x}_over_mean" for x in plain[1:]), *(f"{x}_over_{unit}" for x in plain)]


FEATURE_NAMES = (
    *("jobs", "machines", "total_time"),
    *(f"opt_{statistic}" for statistic in _STATISTICS),
    *(name for family in ("jpt", "mpt") for name in _family(family, "opt")),
    *("ospt_std", "ospt_std_over_mean"),
    *(name for family in ("osmm", "osrm", "osrma") for name in _family(family, "machines")),
    *(f"{rule}_{figure}" for rule in HEURISTICS for figure in ("makespan", "c_prime")),
)
IS_TIME = np.array(
    [
        name.endswith(("_time", "_makespan"))
        or (name.startswith(("opt", "jpt", "mpt", "ospt")) and "_over_" not in name)
        for name in FEATURE_NAMES
    ]
)


def c_prime(instance: Instance, makespan: Any) -> Any:
    """One plus the machines' idle time for each unit of work. Without any work, none is idle.

    Args:
        instance: The job shop.
        makespan: The length of one of its schedules, or an array of lengths.

    Returns:
        The makespan times the number of machines, over the total work.
    """
    work = int(instance.durations.sum())
    return makespan * (instance.machine_count / work) if work else makespan * 0 + 1.0


@compiled
def _statistics(values: np.ndarray) -> np.ndarray:
    return np.array([values.mean(), np.median(values), values.std(), values.min(), values.max()])


@inlined
def _over(mean: float) -> float:
    return 1 / mean if mean else 0.0


@compiled
def _structure(machines: Any, durations: Any, offsets: Any, machine_count: int) -> np.ndarray:
    """Features 1 to 80. An operation's slot is its place in its job."""
    jobs, lengths = len(offsets) - 1, offsets[1:] - offsets[:-1]
    job_times, loads = np.zeros(jobs), np.zeros(machine_count)
    slot_times, missing = np.zeros(lengths.max()), np.full(lengths.max(), float(machine_count))
    repeats, amplified = np.zeros(lengths.max()), np.zeros(lengths.max())
    uses, last_slot = np.zeros(machine_count), np.full(machine_count, -1)
    running, count = np.arange(jobs), jobs
    for slot in range(len(slot_times)):
        left = 0
        for job in running[:count]:
            machine, duration = machines[offsets[job] + slot], durations[offsets[job] + slot]
            job_times[job] += duration
            loads[machine] += duration
            slot_times[slot] += duration
            if last_slot[machine] != slot:
                last_slot[machine], uses[machine] = slot, 0
                missing[slot] -= 1
            repeats[slot] += uses[machine] > 0
            amplified[slot] += uses[machine]
            uses[machine] += 1
            if lengths[job] > slot + 1:
                running[left] = job
                left += 1
        count = left
    operations, slots = _statistics(durations.astype(np.float64)), _statistics(slot_times)
    out = [float(jobs), float(machine_count), loads.sum()]
    out.extend(operations)
    for k, values in enumerate((job_times, loads, missing, repeats, amplified)):
        if k == 2:
            out.extend([slots[2], slots[2] * _over(slots[0])])
        own = _statistics(values)
        out.extend(own)
        out.extend(own[1:] * _over(own[0]))
        out.extend(own * _over(operations[0] if k < 2 else float(machine_count)))
    return np.array(out)


def features_and_schedule(instance: Instance) -> tuple[np.ndarray, Schedule]:
    """The features, and the shortest of the heuristics' schedules."""
    schedules = [dispatch(instance, JOBSHOP_RULES[rule]) for rule in HEURISTICS.values()]
    makespans = np.array([schedule.makespan_ticks for schedule in schedules])
    values = np.empty(len(FEATURE_NAMES))
    values[:80] = _structure(
        instance.machines, instance.durations, instance.offsets, instance.machine_count
    )
    values[80::2], values[81::2] = makespans, c_prime(instance, makespans)
    return values, schedules[makespans.argmin()]
