import copy
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paper_sample import SAMPLE

import fabdispatch
from fabdispatch import InputError, Instance, Schedule, Shop, generate, solve, validate
from fabdispatch.envs.jobshop.guide import guided_row
from fabdispatch.rules import JOBSHOP_RULES

SETS = ["active", "non-delay", "all"]


def instances(jobs=3, length=3):
    """Uneven jobs that may revisit machines, leave some unused, and take no time."""
    operation = st.tuples(st.integers(0, 2), st.sampled_from([0, 0, 1, 2, 3, 5, 9]))
    job = st.lists(operation, min_size=1, max_size=length)
    return st.lists(job, min_size=1, max_size=jobs).map(Instance.from_jobs)


def place(instance, order):
    """Start operations in this order of jobs, each as early as it can. No engine is involved."""
    jobs, ready, free = instance.jobs, [0] * instance.job_count, [0] * instance.machine_count
    starts = [[] for _ in jobs]
    for job in order:
        machine, duration = jobs[job][len(starts[job])]
        starts[job].append(max(ready[job], free[machine]))
        ready[job] = free[machine] = starts[job][-1] + duration
    return starts, max(ready)


def orders(counts):
    if not any(counts):
        yield ()
    for job in np.flatnonzero(counts):
        rest = [count - (other == job) for other, count in enumerate(counts)]
        yield from ((job, *order) for order in orders(rest))


def best_reachable(shop):
    if not shop.size:
        return shop.schedule().makespan
    branches = [copy.deepcopy(shop) for _ in range(shop.size)]
    for row, branch in enumerate(branches):
        branch.start(row)
    return min(map(best_reachable, branches))


def test_the_efficiency_papers_heuristics():
    makespans = [solve(SAMPLE, rule).makespan for rule in ("spt", "lpt", "lwr", "mwr", "fifo-mwr")]
    assert makespans == [532, 547, 624, 552, 518]


def test_the_published_gaps_on_taillard():
    summary = fabdispatch.evaluate_jobshop("taillard", ["spt", "mwr"], workers=1).summary
    assert summary["spt"]["gap"]["mean"] == pytest.approx(27.5, abs=0.2)
    assert summary["mwr"]["gap"]["mean"] == pytest.approx(19.6, abs=0.2)
    active = fabdispatch.evaluate_jobshop("taillard", "spt", candidates="active", workers=1)
    assert active.summary["spt"]["gap"]["mean"] == pytest.approx(67, abs=0.5)


def test_every_rule_gives_a_valid_schedule_for_every_public_instance(shared):
    suite = fabdispatch.load_suite(shared / "jobshop/instances")
    suite += [
        fabdispatch.load_instance(shared / "jobshop/formats" / name)
        for name in ("bel01.txt", "long-100-10000-1")
    ]
    assert len(suite) == 244
    for instance, rule in itertools.product(suite, JOBSHOP_RULES):
        schedule = solve(instance, rule)
        validate(schedule)
        assert schedule.makespan >= (instance.lower_bound or 0)


@pytest.mark.parametrize(
    ("candidates", "jobs"), [("active", [0, 1]), ("non-delay", [0, 3]), ("all", [0, 1, 2, 3])]
)
def test_each_candidate_set_by_hand(candidates, jobs):
    # Jobs 0 and 1 reach machine 0 at times 0 and 2, and job 0 could finish there at 4.
    # Job 2 arrives at 6, too late to matter. So active waits for job 1; non-delay starts job 0.
    routes = [[(0, 4)], [(1, 2), (0, 9)], [(2, 6), (0, 1)], [(3, 1), (3, 9), (0, 1)]]
    if candidates == "non-delay":
        routes[3] = [(0, 7)]
    assert Shop(Instance.from_jobs(routes), candidates).jobs.tolist() == jobs


def test_the_columns_by_hand():
    # Machine 0 has 12 of work and machine 1 has 4; the mean duration is 4 and the longest job 10.
    # Job 1 has run on machine 1 from 0 to 1, and the bound is machine 0's load.
    decision = Shop(Instance.from_jobs([[(0, 3), (1, 3)], [(1, 1), (0, 9)]])).decision()
    assert decision.status == pytest.approx([2, 1 / 4, 1, 1])
    first = [3 / 4, 0, 0, 0, 1, 0.6, 1, (3 + 3 * 4 / 12) / 10, 6 / 12, 0]
    second = [9 / 4, 1 / 4, 1 / 4, 0, 0, 0.9, 1 / 2, 0.9, 2 / 12, -1 / 12]
    # Job 0 would reach machine 1 at 3, when that has been idle for half a mean duration.
    ahead = [3 / 4, -0.5 / 4.5, (12 - 1 - 3) / 12]
    assert decision.candidates.ravel() == pytest.approx(
        [*first, *ahead, *[0] * 6, *second, *[0] * 9]
    )


@given(instances(), st.sampled_from(["active", "all"]))
def test_the_optimum_is_reachable(instance, candidates):
    optimum = min(place(instance, order)[1] for order in orders(np.diff(instance.offsets).tolist()))
    assert best_reachable(Shop(instance, candidates)) == optimum


@given(
    instances(6, 5),
    st.sampled_from(SETS),
    st.sampled_from(list(JOBSHOP_RULES)),
    st.sampled_from([1, 4]),
)
def test_a_rule_chooses_alike_compiled_and_called(instance, candidates, name, samples):
    options = {"candidates": candidates, "samples": samples, "seed": 5}
    compiled = solve(instance, name, **options)
    validate(compiled)
    assert compiled.starts == solve(instance, lambda d: JOBSHOP_RULES[name](d), **options).starts


@given(instances(6, 5))
def test_no_machine_idles_while_an_operation_waits_under_non_delay(instance):
    schedule = solve(instance, "random", candidates="non-delay")
    ends = schedule.times + instance.durations
    for index, start in enumerate(schedule.times):
        ready = 0 if index in instance.offsets else ends[index - 1]
        same = instance.machines == instance.machines[index]
        assert all((same & (schedule.times <= t) & (t < ends)).any() for t in range(ready, start))


@given(instances(6, 5), st.sampled_from(["active", "all"]), st.randoms())
def test_a_teacher_starts_nothing_later_than_its_target(instance, candidates, random):
    order = np.repeat(np.arange(instance.job_count), np.diff(instance.offsets)).tolist()
    random.shuffle(order)
    target = Schedule(instance, np.concatenate(place(instance, order)[0]))
    shop = Shop(instance, candidates)
    while shop.size:
        shop.start(guided_row(*shop.arrays, 0, target.times))
    validate(shop.schedule())
    assert (shop.schedule().times <= target.times).all()


def test_columns_do_not_change_with_the_unit_of_time():
    instance = generate("taillard", 8, 5, 0)
    shop, scaled = (
        Shop(instance),
        Shop(Instance(instance.machines, 60 * instance.durations, instance.offsets)),
    )
    while shop.size:
        assert scaled.decision().status == pytest.approx(shop.decision().status, abs=1e-6)
        assert scaled.decision().candidates == pytest.approx(shop.decision().candidates, abs=1e-6)
        shop.start(1), scaled.start(1)
    assert scaled.bound == 60 * shop.bound


def test_a_model_learns_from_optimal_schedules_and_serves_other_sizes(tmp_path):
    recording = fabdispatch.record_jobshop(tmp_path / "log", "6x6", "cpsat", 2500, workers=1)
    log = fabdispatch.read_log(recording.path)
    assert (len(log), recording.unproven, log.source["candidates"]) == (2500, 0, "active")
    instance = generate("taillard", 6, 6, int(log.episode[0]))
    shop = Shop(instance)
    for row in log.chosen[log.episode == log.episode[0]]:
        shop.start(row)
    assert not shop.size and shop.bound == solve(instance, "cpsat").makespan

    model = fabdispatch.train(log, tmp_path / "model", epochs=10).model
    policies = {"random": "random", "model": tmp_path / "model"}
    summary = fabdispatch.evaluate_jobshop("10x8", policies, seed=0, workers=1).summary
    assert summary["model"]["candidates"] == "active" and summary["model"]["versus"]["high"] < 0
    larger = generate("taillard", 12, 12, 0)  # Square, so that greedy is not already optimal.
    called = fabdispatch.made_for(candidates="active")(lambda d: model(d))
    assert solve(larger, model).starts == solve(larger, called).starts
    assert solve(larger, model, samples=32).makespan < solve(larger, model).makespan


def test_a_model_keeps_the_candidate_set_of_its_log(tmp_path):
    for workers in (1, 2):
        fabdispatch.record_jobshop(tmp_path / f"{workers}", "60x60", "mwr", 9000, workers=workers)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()
    model = fabdispatch.train(tmp_path / "1", model="vlcnn", epochs=1).model
    assert solve(SAMPLE, model).candidates == "non-delay"


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda out: solve("ta01", "mwrr"), "did you mean 'mwr'"),
        (lambda out: solve("ta01", "mwr", candidates="nondelay"), "did you mean 'non-delay'"),
        (lambda out: solve("ta01", "mwr", samples=0), "samples must be"),
        (lambda out: solve("ta01", lambda d: d.delay * np.nan), "NaN"),
        (lambda out: fabdispatch.record_jobshop(out, "1x5", "mwr", 5, workers=1), "no choice"),
        (lambda out: fabdispatch.record_jobshop(out, candidates="non-delay"), "need active"),
        (lambda out: fabdispatch.evaluate_jobshop("taillard", replications=3), "go with a size"),
    ],
)
def test_bad_requests_get_a_message(job, message, tmp_path):
    with pytest.raises(InputError, match=message):
        job(tmp_path / "log")


def test_a_schedule_below_a_stated_lower_bound_exposes_the_bound():
    instance = Instance.from_jobs([[(0, 5)]], name="tiny", lower_bound=6, best_known=6)
    with pytest.raises(InputError, match=r"tiny: .* takes 5, so its lower bound of 6 is wrong"):
        fabdispatch.evaluate_jobshop([instance], "mwr")


def test_a_comparison_says_what_makes_its_rows_unlike():
    active = fabdispatch.made_for(candidates="active")(lambda d: d.delay)
    comparison = fabdispatch.evaluate_jobshop(["ta01"], ["mwr", active], samples=2)
    assert "samples: 2" in str(comparison) and "different candidate sets" in str(comparison)


def test_a_narrow_integer_as_the_first_action_does_not_narrow_later_ones(monkeypatch):
    monkeypatch.setattr("fabdispatch.envs.jobshop.shops._ENTRIES", {})
    shop = Shop(Instance.from_jobs([[(0, 1)]] * 300))
    shop.start(np.uint8(0))
    shop.start(256)  # Job 257, now that job 0 has left the queue.
    assert np.flatnonzero(shop.schedule().times >= 0).tolist() == [0, 257]
