import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_jobshop_engine import SETS, instances

import fabdispatch
from fabdispatch import Instance, Schedule, Shop, generate, solve, validate
from fabdispatch.envs.jobshop.guide import follow
from fabdispatch.envs.jobshop.sampling import mirror


def followed(instance, candidates, times):
    shop = Shop(instance, candidates)
    follow(*shop.arrays, 0, times, len(times))
    return shop.schedule()


def test_a_mirror_by_hand():
    shop = Instance.from_jobs([[(0, 3), (1, 2), (2, 4)], [(1, 5)]])
    assert mirror(shop).jobs == [[(1, 5)], [(2, 4), (1, 2), (0, 3)]]


@given(instances(6, 5), st.sampled_from(["active", "all"]), st.integers(0, 99))
def test_following_a_schedule_made_backwards_delays_nothing(instance, candidates, seed):
    backwards = solve(mirror(instance), "random", candidates="all", seed=seed)
    times = (backwards.makespan - backwards.times - backwards.instance.durations)[::-1].copy()
    validate(Schedule(instance, times))
    schedule = followed(instance, candidates, times)
    validate(schedule)
    assert (schedule.times <= times).all()


@pytest.mark.parametrize("candidates", ["active", "non-delay"])
def test_following_its_own_schedule_repeats_it(candidates):
    instance = generate("taillard", 8, 6, 1)
    schedule = solve(instance, "random", candidates=candidates)
    assert followed(instance, candidates, schedule.times).starts == schedule.starts


@given(instances(6, 5), st.sampled_from(SETS))
def test_later_rounds_give_valid_schedules_compiled_or_called(instance, candidates):
    options = {"candidates": candidates, "samples": 52}
    compiled = solve(instance, "mwr", **options)
    validate(compiled)
    called = solve(instance, lambda d: fabdispatch.rules.mwr(d), **options)
    assert compiled.starts == called.starts


@pytest.mark.parametrize("policy", ["mwr", "pretrained"])
def test_more_samples_are_never_worse_and_soon_better(policy):
    instance = generate("taillard", 10, 10, 0)
    makespans = [solve(instance, policy, samples=k).makespan for k in (1, 4, 16, 17, 32, 40, 70)]
    assert makespans == sorted(makespans, reverse=True) and makespans[-1] < makespans[0]


def test_building_on_the_best_beats_as_many_independent_samples():
    shops = [generate("taillard", 15, 10, seed) for seed in range(8)]
    built, fresh = (
        np.array([solve(x, "pretrained", samples=128, independent=flag).makespan for x in shops])
        for flag in (False, True)
    )
    assert built.mean() < 0.997 * fresh.mean()


def test_a_report_says_that_samples_were_independent():
    comparison = fabdispatch.evaluate_jobshop(["ta01"], "mwr", samples=40, independent=True)
    assert comparison.settings == {"samples": 40, "independent": True}
    assert comparison.runs[0]["makespan"] != solve("ta01", "mwr", samples=40).makespan
