"""Job shops solved by OR-Tools' CP-SAT, which also proves a lower bound."""

import math
import sys
import time
import warnings
from collections.abc import Callable, Iterable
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
# The limit on work normally ends a search, and repeatably. The clock is the fallback, and allows
# this share of the time, and these seconds, more.
_GRACE_SHARE, _GRACE_SECONDS = 0.1, 0.2
_POLL_SECONDS = 0.02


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
    """CP-SAT's deterministic time that safely fits in a CPU second.

    That time counts ever less of the real effort as shops grow. On random shops of 225 to 5,000
    operations, a unit took about 5 CPU seconds, and one more for each 100 operations.
    """
    return 0.75 / (5 + len(instance.durations) / 100)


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


def _stopwatch() -> Callable[[], float]:
    """A function that gives the seconds used since now.

    CPU time does not run on while the machine is busy elsewhere, and the wall clock does not count
    this process's other threads, so it is the lesser of the two.
    """
    wall, cpu = time.perf_counter(), time.process_time()
    return lambda: min(time.perf_counter() - wall, time.process_time() - cpu)


def _solve(solver: Any, model: Any, out_of_time: Callable[[], bool]) -> tuple[Any, bool]:
    """The status, and whether the clock ended the search.

    It runs in a thread, so that this one stays free to watch the clock and hear Ctrl-C.
    """
    with ThreadPoolExecutor(1) as pool:
        solving = pool.submit(solver.solve, model)
        try:
            while wait([solving], _POLL_SECONDS).not_done and not out_of_time():
                pass
            stopped = not solving.done()
        finally:
            while not solving.done():  # A request made before the search begins is lost.
                solver.stop_search()
                wait([solving], _POLL_SECONDS)
    return solving.result(), stopped


def cpsat(
    instance: Instance,
    seconds: float = 10.0,
    seed: int = 0,
    workers: int = 1,
    start: Schedule | None = None,
    warm_start: bool = True,
) -> Schedule:
    """Search for an optimal schedule with CP-SAT.

    Args:
        instance: What to schedule.
        seconds: The limit on CPU time. It is turned into an amount of work that normally takes
            less, so that the result does not depend on the machine or its load. Where the time
            runs out first, the search stops, with a warning that its result may not repeat.
        seed: Seed of the search's random draws.
        workers: Threads that share the work, in batches that may outlast a short limit. On macOS
            there is only ever one.
        start: A schedule that the result is no worse than; by default the `mwr` rule's.
        warm_start: Let a short tabu search improve `start` first.

    Returns:
        The best schedule found, with the `bound` that was proved.
    """
    require_within("seconds", seconds, 0, math.inf)
    if not isinstance(workers, Integral) or not 1 <= workers <= 256:
        raise InputError(f"workers must be a whole number from 1 to 256, got {workers!r}")
    if workers > 1 and sys.platform == "darwin":  # OR-Tools loads pyarrow itself, through pandas.
        warnings.warn(
            "CP-SAT runs with one worker, since on macOS several deadlock beside pyarrow",
            stacklevel=2,
        )
        workers = 1
    moves = _warm_moves(instance, seconds) if warm_start else 0
    known = tabu(instance, moves, seed, start)
    if known.optimal or seconds == 0:
        return known
    left = seconds - moves / moves_per_second(instance)
    hint = warm_start or start is not None
    best, _ = _improve(known, known.makespan_ticks - (not hint), left, seed, workers, hint)
    return best


def prove(known: Schedule, seconds: float, goals: Iterable[int] = ()) -> Schedule:
    """As `cpsat`, for a result of `tabu` that may well be optimal: look only for shorter ones.

    With `goals`, it only asks of each in turn whether any schedule is shorter than that. The
    answer comes about twice as soon for each percent that a goal lies below the optimum.
    """
    for goal in goals or [known.makespan_ticks]:
        if seconds > 0 and (known.bound_ticks or 0) < goal <= known.makespan_ticks:
            known, used = _improve(known, goal - 1, seconds, 0, 1)
            seconds -= used
    return known


def _improve(
    known: Schedule, most: int, seconds: float, seed: int, workers: int, hint: bool = False
) -> tuple[Schedule, float]:
    """Search the makespans up to `most`. Also returns how many of the seconds that took."""
    from ortools.sat.python import cp_model

    elapsed, limit = _stopwatch(), (1 + _GRACE_SHARE) * seconds + _GRACE_SECONDS
    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    instance, bound = known.instance, known.bound_ticks or 0
    starts, makespan = _formulate(model, instance, bound, most)
    if hint:
        for variable, start in zip(starts, known.times.tolist(), strict=True):
            model.add_hint(variable, start)
        model.add_hint(makespan, known.makespan_ticks)
    _configure(solver.parameters, seconds * _work_per_second(instance), seed, workers)
    status, stopped = _solve(solver, model, lambda: elapsed() > limit)
    used = solver.response_proto.deterministic_time / _work_per_second(instance)
    if stopped:
        used = seconds
        warnings.warn(
            "CP-SAT's time ran out before its allowance of work did, so another run may give "
            "another result",
            stacklevel=1,
        )
    if status == cp_model.INFEASIBLE and most < known.makespan_ticks:
        return replace(known, bound_ticks=most + 1), used
    if status in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        found = Schedule(instance, np.array([solver.value(variable) for variable in starts]))
        known = tabu(instance, 0, start=found)  # CP-SAT may delay what is not critical.
    elif status != cp_model.UNKNOWN:
        raise RuntimeError(f"CP-SAT failed on {instance.name}: {solver.solution_info()}")
    return replace(known, bound_ticks=max(bound, round(solver.best_objective_bound))), used
