"""What `evaluate` may conclude, and from how long a run."""

import pytest

from fabdispatch import evaluate, load_fab
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.evaluation.fab.lengths import Lengths, default_lengths
from fabdispatch.evaluation.fab.statistics import FIGURES, compare
from fabdispatch.evaluation.intervals import bound

TAIL = "95th-percentile cycle time of a"
UNSURE = "costs less; harm not ruled out"


def runs(cost=10, completed=1000, violations=200, tail=10, lots=500):
    """Four runs. A list gives a figure for each."""
    figures = [cost, completed, violations, tail, lots]
    rows = zip(
        *(value if isinstance(value, list) else [value] * 4 for value in figures), strict=True
    )
    return [
        dict.fromkeys(FIGURES, 1.0)
        | {
            "policy": "p",
            "days_in_control": 30,
            "throughput": 1000 / 30,
            "unfinished": 1,
            "cost": cost,
        }
        | {"completed": completed, "queue_time_violations": violations}
        | {"lot_types": {"a": {"cycle_time_p95_days": tail, "completed": lots}}}
        for cost, completed, violations, tail, lots in rows
    ]


def swing(mean, size):
    return [mean - size, mean + size] * 2


def test_a_one_sided_bound_is_students():
    # Mean 5, deviation 2.582, and t(0.95, 3) = 2.353 from the tables.
    assert bound([2, 4, 6, 8], 0.95) == pytest.approx(5 + 2.353 * 2.582 / 2, abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "usual", "verdict", "doubts"),
    [
        ({}, {}, "gain", []),
        ({"cost": 10}, {}, "no clear difference", []),
        ({"cost": 12}, {}, "worse", []),
        ({"completed": 999}, {}, "trade-off", ["throughput"]),
        ({"violations": 201}, {}, "trade-off", ["queue-time violations"]),
        ({"tail": 10.1}, {}, "trade-off", [TAIL]),
        # No worse on average. Each bound is 2.353 * 1.155 / 2 = 1.36 times the swing.
        ({"completed": swing(1000, 3.6), "violations": swing(200, 14)}, {}, "gain", []),
        ({"completed": swing(1000, 3.8)}, {}, UNSURE, ["throughput"]),
        ({"violations": swing(200, 15)}, {}, UNSURE, ["queue-time violations"]),
        ({"tail": swing(10, 0.36)}, {}, "gain", []),
        ({"tail": swing(10, 0.38)}, {}, UNSURE, [TAIL]),
        # A rare type has a margin of 10%, and violations have one of 1 in 100 lots at least.
        ({"tail": swing(10, 0.73)}, {"lots": 20}, "gain", []),
        ({"tail": swing(10, 0.75)}, {"lots": 20}, UNSURE, [TAIL]),
        ({"violations": [0, 3, 0, 1]}, {"violations": 0}, "gain", []),
        ({"violations": [0, 30, 0, 1]}, {"violations": 0}, UNSURE, ["queue-time violations"]),
        # A type that is never in the fab cannot be harmed; one that never leaves may be.
        ({"tail": None, "lots": 0}, {"tail": None, "lots": 0}, "gain", []),
        ({"lots": 0}, {"lots": 0}, UNSURE, [TAIL]),
    ],
)
def test_a_gain_rules_harm_out_within_its_margins(changes, usual, verdict, doubts):
    result = compare(runs(**{"cost": 8} | changes), runs(**usual))
    assert (result["verdict"], result["not_ruled_out"]) == (verdict, doubts)
    assert result["worse"] == (doubts if verdict == "trade-off" else [])


def test_lots_that_are_starved_and_never_finish_count_as_harm():
    # The mill is overloaded, so `spt` serves the long lots only until short ones fill its day.
    fab = {
        "groups": {"mill": {}},
        "routes": {"s": [{"group": "mill", "time": 60}], "l": [{"group": "mill", "time": 90}]},
        "lot_types": {
            "short": {"route": "s", "releases": [{"at": "2 d", "every": 60}]},
            "long": {"route": "l", "releases": [{"every": "12 h"}]},
        },
    }
    found = evaluate(fab, ["fifo", "spt"], days=20, warmup=0, replications=2, workers=1)
    fifo, spt = (found.summary[name]["lot_types"]["long"] for name in ("fifo", "spt"))
    assert spt["cycle_time_p95_days"]["mean"] < fifo["cycle_time_p95_days"]["mean"]
    versus = found.summary["spt"]["versus"]
    assert versus["verdict"] == "trade-off"
    assert versus["worse"] == ["95th-percentile cycle time of long"]


def test_five_replications_call_no_trade_off_a_gain():
    found = evaluate(policies=["fifo", "edd", "slack", "priority"], replications=5, workers=1)
    for name in ("edd", "slack", "priority"):
        assert found.summary[name]["versus"]["verdict"] in ("trade-off", UNSURE)


def test_default_lengths_follow_the_cycle_time(shared):
    assert default_lengths(Layout(load_fab())) == Lengths(14, 0, 30, 20)
    large = Layout(load_fab(shared / "fab/SMT2020_HVLM"))
    assert default_lengths(large) == Lengths(warmup=75, settle=180, days=180, replications=4)
    assert default_lengths(large, days=30).settle == 180
    assert default_lengths(large, warmup=0).settle == 0


def test_settling_is_run_by_the_policy_and_not_measured():
    options = {"policies": "spt", "warmup": 1, "replications": 1}
    [first], [second], [both] = (
        evaluate("minifab", settle=settle, days=days, **options).runs
        for settle, days in [(0, 4), (4, 4), (0, 8)]
    )
    assert first["lot_steps"] + second["lot_steps"] == both["lot_steps"]
    assert first["wip"] + second["wip"] == pytest.approx(2 * both["wip"])


def test_a_run_that_is_short_beside_the_cycle_time_gets_no_verdict():
    found = evaluate(policies=["fifo", "atcs"], days=3, replications=2, workers=1)
    assert found.summary["atcs"]["versus"]["verdict"] == "withheld"
    assert "a policy decides for 3 days" in str(found)


def test_initial_lots_count_in_lateness(shared):
    [run] = evaluate(shared / "faults/late.toml", days=7, warmup=0, replications=1).runs
    # 50 lots, two days late already, finish after 1 to 50 hours. The 14 released are on time.
    assert run["on_time"] == pytest.approx(14 / 64)
    assert run["tardiness_hours"] == pytest.approx((50 * 48 + 50 * 51 / 2) / 64)


def test_the_time_that_a_run_will_take_is_said_first(capsys):
    evaluate("minifab", days=2, replications=2, workers=1, progress=True)
    assert capsys.readouterr().err.startswith("2 runs of 2 days will take ")


def test_default_lengths_grow_where_the_cycle_time_is_longer_than_the_file_suggests():
    # An hour's work, and twelve days in transit.
    fab = {
        "warmup": "20 d",
        "transport": [{"time": "12 d"}],
        "groups": {"a": {}, "b": {"location": "far"}},
        "routes": {"r": [{"group": "a", "time": 30}, {"group": "b", "time": 30}]},
        "lot_types": {"lot": {"route": "r", "releases": [{"every": "12 h"}]}},
    }
    found = evaluate(fab, ["model", "spt"], replications=2, workers=1)
    assert (found.settle, found.days) == (60, 60)
    assert found.summary["spt"]["versus"]["verdict"] == "no clear difference"
