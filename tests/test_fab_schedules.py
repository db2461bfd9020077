"""Schedules of single lots, lots of mixed sizes, and setups that are random or for every lot."""

import copy
import pickle
from statistics import fmean

import pytest
from fab_builders import finishes, lots, outcome, run, shop, step

from fabdispatch import Simulation, capacity, load_fab
from fabdispatch.datasets.fab.times import DAY
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.fab.sim.loads import expected_releases, release_rate
from fabdispatch.errors import InputError
from fabdispatch.rules import FAB_RULES


def scheduled(*steps, groups=None, lot_type=None, **schedule):
    return shop(groups, a={"steps": list(steps), "schedules": [schedule], **(lot_type or {})})


def test_scheduled_lots_enter_in_order_of_time_with_their_own_size_and_due_date():
    model = scheduled(
        step(2, per="wafer"), at=["1 h", 0, 0], wafers=[1, 10, 3], lead_time=[5, 100, 200]
    )

    done = run(model).floor.completions

    # 10 wafers take 0 to 20, 3 take 20 to 26, and 1 takes 60 to 62.
    assert [(lot.released, lot.completed, lot.due) for lot in done] == [
        (0, 20, 100),
        (0, 26, 200),
        (60, 62, 65),
    ]


def test_a_due_factor_and_initial_lots_go_by_each_lots_size():
    keys = {"due_factor": 2, "wip": [{"step": 1, "wafers": 4}]}
    model = scheduled(step(3, per="wafer"), lot_type=keys, at=[100], wafers=[2])

    done = run(model).floor.completions

    assert [(lot.completed, lot.due) for lot in done] == [(12, 24), (106, 112)]


def test_small_lots_fill_a_batch_by_their_wafers():
    furnace = step(100, batch={"min_wafers": 10, "max_wafers": 25})
    model = scheduled(furnace, at=[0, 1, 2, 500], wafers=[4, 5, 1, 10])

    assert finishes(model) == {"a": [102, 102, 102, 600]}


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ({"at": [0, 1], "wafers": [3]}, r"schedules\[1\].wafers: give one value for each lot"),
        ({"at": [0, -1]}, r"at\[2\]: a time must be from 0"),
        ({"at": [0], "wafers": [2.5]}, r"wafers\[1\]: expected a whole number"),
        ({"at": []}, "expected a list"),
        ({"at": [0], "wafers": [30]}, "30 wafers does not fit"),
    ],
)
def test_a_bad_schedule_is_refused(schedule, message):
    with pytest.raises(InputError, match=message):
        load_fab(scheduled(step(1, batch={"min_wafers": 1, "max_wafers": 25}), **schedule))


def test_a_long_schedule_adds_nothing_to_a_run_or_its_copies():
    fab = load_fab(scheduled(step(5), at=[10.0 * k for k in range(170_000)]))
    simulation = run(Simulation(Layout(fab)), until=1000)

    twin, restored = copy.deepcopy(simulation), pickle.loads(pickle.dumps(simulation))

    assert len(simulation.clock.agenda) < 5
    assert twin.layout is simulation.layout
    assert len(pickle.dumps(simulation)) < 9 * 170_000  # Eight bytes a lot.
    assert (
        outcome(run(twin, 5000)) == outcome(run(restored, 5000)) == outcome(run(simulation, 5000))
    )
    assert len(simulation.floor.completions) == 500


def test_a_schedule_has_rates_loads_and_a_warmup():
    # Each Monday and Wednesday for a year: two lots, of 2 and 6 wafers, at 3 h a wafer.
    days = [7 * week + day for week in range(52) for day in (0, 2) for _ in range(2)]
    at, wafers = [day * DAY for day in days], [2, 6] * 104
    fab = load_fab(scheduled(step(180, per="wafer"), lot_type={"wafers": 4}, at=at, wafers=wafers))

    planned = capacity(fab, day=100)

    assert expected_releases(fab, 7 * DAY, 21 * DAY) == 8
    assert planned.lot_types["a"]["lots_a_day"] == pytest.approx(4 / 7)
    assert planned.groups["m"]["load"] == pytest.approx(16 * 3 / 168)
    assert planned.notes == []
    assert release_rate(fab.lot_types["a"]) * DAY == pytest.approx(4 / 7, rel=0.01)
    assert release_rate(fab.lot_types["a"], 400 * DAY) == 0
    assert Layout(fab).warmup_days == 2  # Three times 12 h, in whole days.
    assert Layout(load_fab(scheduled(step(180), at=[0, 60]))).warmup_days == 0


def test_lots_of_mixed_sizes_have_look_ahead_columns():
    model = scheduled(step(6, per="wafer"), step(1, "n"), at=[0, 0, 50], wafers=[10, 5, 1])
    simulation = Simulation(model)
    simulation.take_control()
    simulation.advance(DAY)

    assert simulation.decision("lookahead").process_time.tolist() == [1.0, 0.5]


@pytest.mark.parametrize(("when", "expected"), [("changed", [15, 25]), ("always", [15, 30])])
def test_a_setup_may_be_needed_for_every_lot(when, expected):
    model = shop(a=lots(step(10, setup="x", setup_time=5, setup_when=when), at=[0, 0]))

    assert finishes(model) == {"a": expected}


def test_a_setup_for_every_lot_counts_towards_the_load():
    visit = step(10, setup="x", setup_time={"uniform": [2, 8]}, setup_when="always")
    model = shop(a={"steps": [visit], "releases": [{"every": 30}]})

    assert capacity(model).groups["m"]["load"] == pytest.approx(15 / 30)


@pytest.mark.parametrize(("start", "expected"), [("load", [35, 43]), ("setup", [35, 38])])
def test_a_cascade_interval_may_run_during_the_setup(start, expected):
    visit = step(30, interval=8, setup="x", setup_time=5)

    # The second lot enters at 5 + 8, or at 8.
    assert finishes(shop({"m": {"interval_from": start}}, a=lots(visit, at=[0, 0]))) == {
        "a": expected
    }


def test_a_random_setup_time_belongs_to_the_lots_visit_whatever_the_order():
    groups = {"m": {"setups": [{"time": {"uniform": [10, 30]}}]}}
    visit = step({"uniform": [1, 2]}, setup="x", setup_when="always")
    model = scheduled(visit, groups=groups, at=[0] * 400, lead_time=list(range(400, 0, -1)))

    def minutes_on_the_tool(rule):
        done = run(model, policy=FAB_RULES[rule]).floor.completions
        starts = [0, *(lot.completed for lot in done)]
        return {lot.due: lot.completed - start for lot, start in zip(done, starts, strict=False)}

    forwards, backwards = minutes_on_the_tool("fifo"), minutes_on_the_tool("edd")

    assert list(forwards) == list(backwards)[::-1]
    assert forwards == pytest.approx(backwards)
    assert fmean(forwards.values()) == pytest.approx(21.5, abs=0.9)  # Three standard errors.
    assert 11 < min(forwards.values()) < 13 < 30 < max(forwards.values()) < 32
