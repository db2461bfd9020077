import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paper_sample import SAMPLE

from fabdispatch._util.jit import compiled
from fabdispatch.agents.tabu import default_moves, graph, solver, tabu
from fabdispatch.agents.tabu import moves as neighbourhood
from fabdispatch.datasets.jobshop.generators import generate
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.datasets.jobshop.sources import load_instance
from fabdispatch.datasets.jobshop.validator import validate
from fabdispatch.envs.jobshop.dispatch import dispatch
from fabdispatch.errors import InputError
from fabdispatch.rules import mwr

# Few machines and short times, so that revisits, ties and zero durations are the usual case.
operations = st.tuples(st.integers(0, 3), st.sampled_from([0, 0, 0, 1, 1, 2, 3, 5, 9]))
shops = st.lists(st.lists(operations, min_size=1, max_size=8), min_size=1, max_size=7).map(
    Instance.from_jobs
)


def one_job_at_a_time(instance):
    return Schedule(instance, np.cumsum(instance.durations) - instance.durations)


def test_reaches_the_optimum_of_the_papers_sample():
    schedule = tabu(SAMPLE)

    validate(schedule)
    assert schedule.makespan == 465


@pytest.mark.parametrize("name", ["ft10", "la21", "orb07"])
def test_comes_close_to_known_optima(shared, name):
    instance = load_instance(shared / "jobshop" / "instances" / f"{name}.txt")
    optimum = {"ft10": 930, "la21": 1046, "orb07": 397}[name]

    schedule = tabu(instance, 200_000)

    validate(schedule)
    assert schedule.bound <= optimum <= schedule.makespan <= 1.02 * optimum


def test_stops_at_the_lower_bound():
    # Machine 1 has 4 + 3 of work and cannot begin before 1. A search that went on would not end.
    instance = Instance.from_jobs([[(0, 3), (1, 3)], [(0, 1), (1, 4)]])

    schedule = tabu(instance, 10**11, start=one_job_at_a_time(instance))

    assert schedule.makespan == schedule.bound == 8
    assert schedule.optimal


def test_a_zero_duration_waits_for_its_machine():
    # Job 1's instant on machine 0 falls before or after job 0's 10, never at 5 within it.
    instance = Instance.from_jobs([[(0, 10)], [(1, 5), (0, 0), (1, 5)]])

    schedule = tabu(instance)

    assert (schedule.makespan, schedule.bound, schedule.optimal) == (15, 10, False)


@settings(max_examples=300)
@given(shops, st.integers(0, 500), st.integers(0, 2**63 - 1), st.booleans())
def test_any_shop_gets_a_valid_schedule_no_worse_than_its_start(instance, moves, seed, serial):
    start = one_job_at_a_time(instance) if serial else dispatch(instance, mwr)

    schedule = tabu(instance, moves, seed, start if serial else None)

    validate(schedule)
    assert schedule.bound <= schedule.makespan <= start.makespan


@compiled
def make_random_move(early, late, order, offered, offsets, key):
    start = neighbourhood.critical_start(late, offsets, key, 0)
    count = neighbourhood.list_moves(early, late, offered, start, key, 100)
    if count > 0:
        move, spare = offered[key % count], order.copy()
        ahead, behind = (early, late) if move.step > 0 else (late, early)
        graph.put_behind(ahead, behind, order, spare, move.op, move.target, move.step)


def graph_of(instance, order):
    early, late = np.zeros((2, len(order) + 1), graph.NODE)
    graph.link_jobs(early, late, instance.durations, instance.offsets)
    graph.load(early, late, order, instance.machines)
    return early, late


@settings(max_examples=150)
@given(shops)
def test_every_move_leaves_no_cycle_and_the_same_graph_as_a_fresh_one(instance):
    size = len(instance.durations)
    order, offered = np.arange(size, dtype=np.uint32), np.empty(4 * size, neighbourhood.MOVE)
    early, late = graph_of(instance, order)

    for key in range(60):
        make_random_move(early, late, order, offered, instance.offsets, key)

        for kept, fresh in zip((early, late), graph_of(instance, order), strict=True):
            assert (kept[:size] == fresh[:size]).all()
        linked = early["job"][:size] < size
        ranks = early["rank"]
        assert (ranks[early["job"][:size][linked]] < ranks[:size][linked]).all()


def test_a_seed_fixes_the_schedule_however_the_run_is_sliced(monkeypatch):
    instance = generate("uniform", 15, 15, 1)
    whole = tabu(instance, 50_000, seed=3)
    assert whole.starts != tabu(instance, 50_000, seed=4).starts

    monkeypatch.setattr(solver, "moves_per_second", lambda instance: 300)

    assert tabu(instance, 50_000, seed=3).starts == whole.starts


def test_more_moves_give_shorter_schedules():
    instance = generate("uniform", 15, 15, 2)

    none, few, many = (tabu(instance, moves).makespan for moves in (0, 300, 30_000))

    assert dispatch(instance, mwr).makespan == none > few > many


def test_a_huge_shop_gets_a_small_budget():
    instance = generate("uniform", 316, 317, 0)

    validate(tabu(instance, 50))
    assert 1000 < default_moves(instance) < 30_000


def test_the_longest_durations_do_not_overflow():
    scale = 10**7
    instance = Instance(SAMPLE.machines, SAMPLE.durations * scale, SAMPLE.offsets)

    assert tabu(instance).makespan == 465 * scale


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"moves": -1}, "moves must be between"),
        ({"moves": 2.5}, "moves must be a whole number"),
        ({"seed": -1}, "seed must be between"),
        ({"start": one_job_at_a_time(Instance.from_jobs([[(0, 1)]]))}, "not a schedule of sample"),
        ({"start": Schedule(SAMPLE, np.zeros(25, int))}, "out of order"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        tabu(SAMPLE, **options)
