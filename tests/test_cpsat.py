import csv
import math
import os
import signal
import threading
from itertools import permutations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paper_sample import SAMPLE

from fabdispatch.agents.cpsat import cpsat
from fabdispatch.agents.tabu import tabu
from fabdispatch.datasets.jobshop.generators import generate
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.sources import load_instance
from fabdispatch.datasets.jobshop.validator import validate
from fabdispatch.errors import InputError

operations = st.tuples(st.integers(0, 2), st.sampled_from([0, 0, 1, 2, 3, 5, 9]))
shops = st.lists(st.lists(operations, min_size=1, max_size=4), min_size=2, max_size=3).map(
    Instance.from_jobs
)


@pytest.fixture
def no_clock(monkeypatch):
    """So that a result does not depend on how quick this machine is."""
    monkeypatch.setattr("fabdispatch.agents.cpsat._GRACE_SECONDS", math.inf)


def brute_force(instance):
    """The optimum, from every way to interleave the jobs with each operation at its earliest."""
    jobs = instance.jobs
    states = {((0,) * len(jobs), (0,) * len(jobs), (0,) * instance.machine_count)}

    def with_value(values, at, value):
        return (*values[:at], value, *values[at + 1 :])

    def successors(done, ready, free):
        for job, route in enumerate(jobs):
            if done[job] < len(route):
                machine, duration = route[done[job]]
                end = max(ready[job], free[machine]) + duration
                yield (
                    with_value(done, job, done[job] + 1),
                    with_value(ready, job, end),
                    with_value(free, machine, end),
                )

    for _ in instance.durations:
        states = {after for state in states for after in successors(*state)}
    return min(max(ready) for _, ready, _ in states)


@pytest.mark.parametrize("warm_start", [False, True])
def test_proves_the_papers_sample(warm_start):
    schedule = cpsat(SAMPLE, warm_start=warm_start)

    validate(schedule)
    assert schedule.makespan == schedule.bound == 465


def test_proves_the_classic_instances_within_the_default_limit(shared, no_clock):
    with (shared / "jobshop" / "bounds.csv").open() as table:
        optima = {row["name"]: int(row["upper_bound"]) for row in csv.DictReader(table)}
    for name in ["ft06", "ft10", *(f"la{number:02}" for number in range(1, 21))]:
        schedule = cpsat(load_instance(shared / "jobshop" / "instances" / f"{name}.txt"))

        validate(schedule)
        assert schedule.makespan == schedule.bound == optima[name], name


@settings(max_examples=300)
@given(shops, st.booleans())
def test_agrees_with_brute_force_and_tabu_does_not_beat_it(instance, warm_start):
    exact, searched = cpsat(instance, warm_start=warm_start), tabu(instance, 200)

    validate(exact)
    assert exact.optimal
    assert searched.bound <= exact.makespan == brute_force(instance) <= searched.makespan


def test_a_zero_duration_waits_for_its_machine():
    # Job 1's instant on machine 0 falls before or after job 0's 10, never at 5 within it.
    schedule = cpsat(Instance.from_jobs([[(0, 10)], [(1, 5), (0, 0), (1, 5)]]))

    assert schedule.makespan == schedule.bound == 15


def test_zero_durations_in_every_place_agree_with_brute_force():
    # Random tiny shops mostly meet the simple bound, and then never reach CP-SAT.
    beyond_the_bound = 0
    for route, times in product(permutations(range(3)), product([0, 4], repeat=3)):
        last = list(zip(route, times, strict=True))
        instance = Instance.from_jobs([[(0, 9), (1, 0), (0, 1)], [(1, 5), (0, 0), (2, 6)], last])

        schedule = cpsat(instance, warm_start=False)

        validate(schedule)
        assert schedule.makespan == schedule.bound == brute_force(instance)
        beyond_the_bound += schedule.bound > tabu(instance, 0).bound
    assert beyond_the_bound > 10


@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("seconds", [0, 1e-6, 0.1])
def test_too_little_time_still_gives_a_schedule_and_a_true_bound(seconds, warm_start):
    instance = generate("uniform", 20, 20, 0)
    good = tabu(instance, 20_000)

    schedule = cpsat(instance, seconds, warm_start=warm_start)

    validate(schedule)
    assert good.bound <= schedule.bound < good.makespan
    assert not schedule.optimal
    assert cpsat(instance, seconds, start=good, warm_start=warm_start).makespan <= good.makespan


@pytest.mark.parametrize("workers", [1, 2])
def test_a_run_that_is_cut_short_repeats_exactly(workers, no_clock):
    instance = generate("uniform", 15, 15, 0)

    first, second = (cpsat(instance, 0.3, 5, workers, warm_start=False) for _ in range(2))

    assert not first.optimal
    assert (first.starts, first.bound) == (second.starts, second.bound)


@pytest.mark.parametrize(
    "endless",
    [lambda shop: cpsat(shop, math.inf, warm_start=False), lambda shop: tabu(shop, 10**11)],
    ids=["cpsat", "tabu"],
)
def test_ctrl_c_ends_a_run(endless):
    instance = generate("uniform", 30, 30, 0)
    cpsat(SAMPLE)  # Compiles and imports, so that the signal arrives during the search.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            endless(instance)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    "options", [{"seconds": -1}, {"seconds": math.nan}, {"workers": 0}, {"seed": 0.5}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        cpsat(SAMPLE, **options)


def test_the_clock_ends_a_search_whose_work_is_undercounted(monkeypatch):
    monkeypatch.setattr("fabdispatch.agents.cpsat._work_per_second", lambda instance: 1e9)

    with pytest.warns(UserWarning, match="time ran out"):  # Otherwise this would run for years.
        schedule = cpsat(generate("uniform", 30, 30, 0), 0.1, warm_start=False)

    validate(schedule)


def test_macos_gets_one_worker(monkeypatch, no_clock):
    instance = generate("uniform", 15, 15, 0)
    alone = cpsat(instance, 0.3, workers=1, warm_start=False)
    monkeypatch.setattr("sys.platform", "darwin")

    with pytest.warns(UserWarning, match="one worker"):
        assert cpsat(instance, 0.3, workers=4, warm_start=False).starts == alone.starts
