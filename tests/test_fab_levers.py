"""Release control, holding a tool and the load, as `evaluate` tries them."""

import copy
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabdispatch import Simulation, evaluate
from fabdispatch.envs.fab.sim.release_control import limit_wip, limit_workload


def line(steps, releases, **lot_type):
    return {
        "warmup": 0,
        "groups": {step["group"]: {} for step in steps},
        "routes": {"r": steps},
        "lot_types": {"lot": {"route": "r", "releases": releases} | lot_type},
    }


def hours(*times):
    return [{"group": f"g{k}", "time": 60 * time} for k, time in enumerate(times)]


def runs(fab, days, **levers):
    return evaluate(fab, days=days, replications=1, workers=1, **levers).runs


def test_held_lots_count_as_waiting_and_in_cycle_time_and_lateness():
    fab = line(hours(1, 1), [{"lots": 3}], lead_time="3 h")
    free, held = runs(fab, 0.5, conwip=1)
    # Freely they finish after 2, 3 and 4 hours. One at a time, they enter after 0, 2 and 4, and
    # finish after 2, 4 and 6: 6 hours of waiting, and 1 + 3 of lateness.
    assert free["cycle_time_days"] == pytest.approx(3 / 24)
    expected = {"waiting_cost": 2, "tardiness_cost": 4 / 3, "cycle_time_days": 4 / 24}
    expected |= {"on_time": 1 / 3, "held": 6 / 12, "wip": 12 / 12}
    assert {name: held[name] for name in expected} == pytest.approx(expected)
    assert held["policy"] == "model, conwip 1" and held["tool_groups"]["g0"]["queue_length"] == 0


def test_workload_regulation_lets_a_lot_in_as_the_bottleneck_finishes_one():
    fab = line(hours(1, 2, 1.5), [{"lots": 3}])
    _, tight, loose = runs(fab, 0.5, workload=[2, 2.1])
    # Each lot brings g1 two hours. Under a limit of 2 they enter after 0, 3 and 6 hours, as the
    # one before leaves g1. Under 2.1 a second fits: 0, 0 and 3.
    assert (tight["held"], loose["held"]) == pytest.approx((9 / 12, 3 / 12))
    assert tight["cycle_time_days"] == pytest.approx((3 + 4.5) / 24)


def test_conwip_gives_the_throughput_of_a_closed_queueing_network():
    steps = [{"group": name, "time": {"exponential": 60}} for name in "abc"]
    _, *limited = runs(line(steps, [{"every": 60}]), 200, conwip=[2, 6])
    # With w lots among n equal exponential stations, a share w / (w + n - 1) of each is busy.
    assert [run["throughput"] for run in limited] == pytest.approx([12, 18], rel=0.03)


def test_a_held_hot_lot_goes_in_first():
    fab = line(hours(1), [{"lots": 3}])
    fab["lot_types"]["hot"] = {"route": "r", "priority": 1, "releases": [{"at": 30}]}
    _, held = runs(fab, 0.5, conwip=1)
    assert held["lot_types"]["hot"]["cycle_time_days"] == pytest.approx(1.5 / 24)


def test_a_limit_under_the_smallest_batch_does_not_stop_the_fab():
    furnace = {"group": "f", "time": 60, "batch": {"min_wafers": 75, "max_wafers": 100}}
    _, held = runs(line([furnace], [{"every": 20}]), 1, conwip=2)
    assert held["completed"] == 2 * 23 and held["tool_groups"]["f"]["batch_fill"] == 0.5


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.integers(2, 12), st.booleans())
def test_a_controlled_fab_loses_no_lot_and_can_be_copied(seed, limit, by_count):
    simulation = Simulation("minifab", seed, empty=True)
    (limit_wip if by_count else limit_workload)(simulation, limit)
    simulation.run(2)
    copies = [simulation, copy.deepcopy(simulation), pickle.loads(pickle.dumps(simulation))]
    for fab in copies:
        fab.run(4)
    floor, totals = simulation.floor, simulation.floor.totals()
    assert all(fab.floor.totals() == totals for fab in copies)
    assert totals.released == totals.completed + len(floor.lots) + len(floor.held)
    assert not by_count or len(floor.lots) <= limit


def test_holding_a_furnace_for_a_coming_lot():
    furnace = {"group": "f", "time": 300, "batch": {"min_wafers": 25, "max_wafers": 50}}
    eager, held = runs(line([*hours(0.5), furnace], [{"lots": 2}]), 1, hold=40)
    # The second lot reaches the furnace half an hour after the first, and waits 4.5 hours for it.
    # Held, the first waits that half hour instead.
    assert eager["tool_groups"]["f"]["waiting_hours"] == pytest.approx(4.5 / 2)
    assert held["tool_groups"]["f"]["waiting_hours"] == pytest.approx(0.5 / 2)
    assert [run["tool_groups"]["f"]["batch_fill"] for run in (eager, held)] == [0.5, 1]


def test_loads_give_the_operating_curve_of_a_single_queue(tmp_path):
    fab = line([{"group": "g", "time": {"exponential": 60}}], [{"every": {"exponential": 120}}])
    options = {"days": 300, "replications": 2, "workers": 1, "report": tmp_path / "r.html"}
    summary = evaluate(fab, ["fifo", "random"], load=[0.5, 1.2], **options).summary
    for load in (0.5, 1.2):  # In M/M/1, a lot takes its process time over the idle share.
        days = summary[f"fifo, load {load}"]["cycle_time_days"]["mean"]
        assert days == pytest.approx(1 / 24 / (1 - load / 2), rel=0.08)
    baselines = [own["versus"] and own["versus"]["policy"] for own in summary.values()]
    assert baselines == [None, "fifo, load 0.5", "fifo, load 0.5", "fifo, load 1.2"]
    assert "Operating curve" in (tmp_path / "r.html").read_text("utf-8")
