"""Job shops solved by OR-Tools' CP-SAT, which also proves a lower bound."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fabdispatch.agents.tabu import default_moves, tabu
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.errors import require_within

WORK_PER_SECOND = 0.15  # CP-SAT's deterministic time that passes in about a CPU second.


def _formulate(model: Any, instance: Instance, low: int, high: int) -> tuple[list[Any], Any]:
    """Add the shop to `model`, and return the variables for the starts and the makespan."""
    makespan = model.new_int_var(low, high, "")
    starts = []
    queues: list[list[Any]] = [[] for _ in range(instance.machine_count)]
    for job in instance.jobs:
        done, left, end = 0, sum(duration for _, duration in job), None
        for machine, duration in job:
            start = model.new_int_var(done, high - left, "")
            if end is not None:
                model.add(start >= end)
            starts.append(start)
            # CP-SAT keeps an empty interval out of the inside of others, as a schedule must.
            queues[machine].append(model.new_fixed_size_interval_var(start, duration, ""))
            done, left, end = done + duration, left - duration, start + duration
        model.add(makespan >= end)
    for queue in queues:
        model.add_no_overlap(queue)
    model.minimize(makespan)
    return starts, makespan


def cpsat(
    instance: Instance,
    seconds: float = 10.0,
    seed: int = 0,
    workers: int = 1,
    start: Schedule | None = None,
    warm_start: bool = True,
) -> Schedule:
    """The best schedule that CP-SAT finds in about `seconds`, with the bound that it proves."""
    from ortools.sat.python import cp_model

    known = tabu(instance, min(default_moves(instance)//10, 3 * len(instance.durations)**2) if warm_start else 0, seed, start)
    if known.optimal:
        return known
    model = cp_model.CpModel()
    starts, makespan = _formulate(model, instance, known.bound or 0, known.makespan)
    if warm_start or start is not None:
        for variable, time in zip(starts, known.times.tolist(), strict=True):
            model.add_hint(variable, time)
        model.add_hint(makespan, known.makespan)
    solver = cp_model.CpSolver()
    settings = solver.parameters
    settings.max_deterministic_time = seconds * WORK_PER_SECOND
    settings.random_seed = seed % 2**31
    settings.num_workers = workers
    settings.linearization_level = settings.cp_model_probing_level = settings.symmetry_level = 0
    status = solver.solve(model)
    global LAST; LAST = solver
    bound = max(known.bound or 0, math.ceil(solver.best_objective_bound))
    if status not in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        return replace(known, bound=bound)
    return Schedule(instance, np.array([solver.value(start) for start in starts]), bound=bound)
