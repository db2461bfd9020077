"""Job shops solved by OR-Tools' CP-SAT, which also proves a lower bound."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from fabdispatch.agents.tabu import moves_per_second, tabu
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.errors import InputError, require_within

WARM_SHARE = 0.2  # The most of the time that goes to the tabu search.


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


def _warm_moves(instance: Instance, seconds: float) -> int:
    # A small shop is proved in a moment, and a long search would only delay that.
    enough = len(instance.durations) ** 3 // 100
    return int(min(enough, WARM_SHARE * seconds * moves_per_second(instance), 10**9))


def _work_per_second(instance: Instance) -> float:
    """CP-SAT's deterministic time that passes in about a CPU second.

    It counts ever less of the real effort as shops grow: a tenth as much at 10,000 operations.
    """
    return 0.2 / (1 + (len(instance.durations) / 3500) ** 2)


def _configure(settings: Any, work: float, seed: int, workers: int) -> None:
    settings.max_deterministic_time = work
    settings.random_seed = int(seed) % 2**31
    settings.num_workers = int(workers)
    settings.interleave_search = bool(workers > 1)  # Workers that race give varying results.
    # On job shops the linear relaxation, probing and symmetry detection cost more than they save.
    settings.linearization_level = settings.cp_model_probing_level = settings.symmetry_level = 0
    # Branching on the order of each pair makes proofs three to ten times quicker.
    settings.use_strong_propagation_in_disjunctive = True
    settings.use_precedences_in_disjunctive_constraint = settings.use_sat_inprocessing = False
    # Left to itself, CP-SAT swallows Ctrl-C and returns as if its time had run out.
    settings.catch_sigint_signal = False


def _solve(solver: Any, model: Any) -> Any:
    """Solve in a thread, so that this one stays free to hear Ctrl-C."""
    with ThreadPoolExecutor(1) as pool:
        solving = pool.submit(solver.solve, model)
        try:
            return solving.result()
        finally:
            while not solving.done():  # A request made before the search begins is lost.
                solver.stop_search()
                wait([solving], timeout=0.05)


def cpsat(
    instance: Instance,
    seconds: float = 10.0,
    seed: int = 0,
    workers: int = 1,
    start: Schedule | None = None,
    warm_start: bool = True,
) -> Schedule:
    """The best schedule found in about `seconds` of CPU time, and the bound that was proved.

    The limit counts work done (CP-SAT's deterministic time), not the clock, so the result does
    not depend on the machine or its load. It is never worse than `start`, by default the `mwr`
    rule's schedule. With `warm_start`, a short tabu search improves that first.
    """
    require_within("seconds", seconds, 0, math.inf)
    if not isinstance(workers, Integral) or not 1 <= workers <= 256:
        raise InputError(f"workers must be a whole number from 1 to 256, got {workers!r}")
    moves = _warm_moves(instance, seconds) if warm_start else 0
    known = tabu(instance, moves, seed, start)
    if known.optimal or seconds == 0:
        return known
    left = seconds - moves / moves_per_second(instance)
    hint = warm_start or start is not None
    return _improve(known, known.makespan - (not hint), left, seed, workers, hint)[0]


def prove(known: Schedule, seconds: float, goals: Iterable[int] = ()) -> Schedule:
    """As `cpsat`, for a result of `tabu` that may well be optimal: look only for shorter ones.

    With `goals`, it only asks of each in turn whether any schedule is shorter than that. The
    answer comes about twice as soon for each percent that a goal lies below the optimum.
    """
    for goal in goals or [known.makespan]:
        if seconds > 0 and (known.bound or 0) < goal <= known.makespan:
            known, used = _improve(known, goal - 1, seconds, 0, 1)
            seconds -= used
    return known


def _improve(
    known: Schedule, most: int, seconds: float, seed: int, workers: int, hint: bool = False
) -> tuple[Schedule, float]:
    """Search the makespans up to `most`. Also returns how many of the seconds that took."""
    from ortools.sat.python import cp_model

    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    instance, bound = known.instance, known.bound or 0
    starts, makespan = _formulate(model, instance, bound, most)
    if hint:
        for variable, time in zip(starts, known.times.tolist(), strict=True):
            model.add_hint(variable, time)
        model.add_hint(makespan, known.makespan)
    _configure(solver.parameters, seconds * _work_per_second(instance), seed, workers)
    status = _solve(solver, model)
    used = solver.response_proto.deterministic_time / _work_per_second(instance)
    if status == cp_model.INFEASIBLE and most < known.makespan:
        return replace(known, bound=most + 1), used
    if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        found = Schedule(instance, np.array([solver.value(variable) for variable in starts]))
        known = tabu(instance, 0, start=found)  # CP-SAT may delay what is not critical.
    elif status != cp_model.UNKNOWN:
        raise RuntimeError(f"CP-SAT failed on {instance.name}: {solver.solution_info()}")
    return replace(known, bound=max(bound, round(solver.best_objective_bound))), used
