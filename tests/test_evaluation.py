import json

import pytest

from fabdispatch import InputError, capacity, evaluate, rules
from fabdispatch.evaluation.fab.statistics import wip_keeps_growing
from fabdispatch.evaluation.intervals import estimate, paired


def one_tool(releases, time=60, name="lot"):
    return {
        "warmup": 0,
        "groups": {"mill": {}},
        "routes": {"r": [{"group": "mill", "time": time}]},
        "lot_types": {name: {"route": "r", "lead_time": 150, "weight": 2, "releases": releases}},
    }


def test_every_figure_of_a_run_worked_by_hand():
    [run] = evaluate(one_tool([{"lots": 3}]), days=0.25, replications=1).runs
    # Three lots finish after 1, 2 and 3 hours, having waited 0, 1 and 2. The last is 0.5 h late.
    expected = {
        "cost": 2 * (3 + 0.5) / 3,
        "waiting_cost": 2,
        "lot_steps": 3,
        "throughput": 12,
        "cycle_time_days": 2 / 24,
        "cycle_time_p95_days": 2.9 / 24,
        "cycle_time_sd_days": 1 / 24,
        "flow_factor": 2,
        "on_time": 2 / 3,
        "tardiness_hours": 0.5 / 3,
        "wip": 6 / 6,
    }
    assert {name: run[name] for name in expected} == pytest.approx(expected)
    assert run["tool_groups"]["mill"]["utilisation"] == pytest.approx(0.5)
    assert run["tool_groups"]["mill"]["queue_length"] == pytest.approx(3 / 6)
    assert run["tool_groups"]["mill"]["waiting_hours"] == pytest.approx(1)
    assert run["lot_types"]["lot"]["completed"] == 3
    # Stretches last 9 minutes, and the first lot leaves 6 minutes into the seventh.
    assert run["wip_trace"][5:8] == pytest.approx([3, 2 + 6 / 9, 2])


def test_an_interval_is_students():
    # Mean 5, deviation 2.582, and t(0.975, 3) = 3.182 from the tables: 5 ± 3.182 * 2.582 / 2.
    assert estimate([2, 4, 6, 8]) == pytest.approx(
        {"mean": 5, "low": 0.891, "high": 9.109}, abs=1e-3
    )
    assert estimate([3, None]) == {"mean": 3, "low": None, "high": None}
    assert paired([11, 21, 31], [10, 20, 30]) == {"mean": 1, "low": 1, "high": 1}


@pytest.mark.parametrize(("gap", "growing"), [(55, True), (80, False)])
def test_growing_work_in_progress_is_reported(gap, growing):
    fab = one_tool([{"every": {"exponential": gap}}])
    comparison = evaluate(fab, "fifo", days=60, replications=4, workers=1)
    assert comparison.summary["fifo"]["wip_keeps_growing"] is growing
    assert ("keeps growing" in str(comparison)) is growing


def test_policies_share_their_seeds_and_results_ignore_the_number_of_workers():
    policies = {"rule": "cr", "by hand": lambda d: rules.cr(d), "other": "spt"}
    serial = evaluate(policies=policies, days=2, warmup=1, replications=1, workers=1)
    assert (
        serial.runs == evaluate(policies=policies, days=2, warmup=1, replications=1, workers=2).runs
    )
    rule, by_hand, other = serial.runs
    assert rule | {"policy": ""} == by_hand | {"policy": ""}
    assert other["released"] == rule["released"] and other["cost"] != rule["cost"]


def test_a_run_in_which_nothing_finishes_has_no_cycle_time(tmp_path):
    fab = one_tool([{"at": 0}], time="3 d")
    comparison = evaluate(
        fab, ["fifo", "spt"], days=1, replications=2, workers=1, report=tmp_path / "r"
    )
    data = json.loads(json.dumps(comparison.to_json(), allow_nan=False))
    assert data["summary"]["fifo"]["cycle_time_days"]["mean"] is None
    assert "The run is short" in (tmp_path / "r").read_text("utf-8")


def test_the_report_stands_alone_and_users_names_stay_text(tmp_path):
    name = "<script>$x^$</script>"
    fab = one_tool([{"every": 70}], name=name)
    evaluate(
        fab, {name: "fifo", "b": "spt"}, days=2, replications=2, workers=1, report=tmp_path / "r"
    )
    page = (tmp_path / "r").read_text("utf-8")
    assert "<script" not in page and "&lt;script&gt;$x^$" in page
    assert page.count("<img") == page.count('src="data:image/png') == 5
    assert "http:" not in page and "https:" not in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policies": "fifoo"}, "did you mean 'fifo'"),
        ({"policies": "math:nope"}, "unknown function 'nope'"),
        ({"policies": "no_such_module:f"}, "No module named"),
        ({"policies": lambda d: d.slak}, "did you mean 'slack'"),
        ({"policies": lambda d: 0}, "one score for each"),
        ({"policies": []}, "at least one policy"),
        ({"days": float("nan")}, "days must be"),
        ({"warmup": -1}, "warmup must be"),
        ({"settle": -1}, "settle must be"),
        ({"conwip": 0}, "conwip must be"),
        ({"conwip": 2.5}, "whole number"),
        ({"load": 90}, "load must be"),
        ({"fab": one_tool([{"lots": 3}]), "load": 0.9}, "releases no lot after time zero"),
        ({"fab": one_tool([{"lots": 3}]), "hold": 10}, "no batches and no setups"),
        ({"replications": 0}, "replications must be"),
        ({"control": ["steper"]}, "did you mean 'stepper'"),
    ],
)
def test_bad_options_get_a_message(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"replications": 1, "warmup": 0} | options)


def test_one_more_tool_by_hand():
    fab = one_tool([{"lots": 3}])
    summary = evaluate(fab, ["model", "fifo"], add_tools="mill", days=0.25, replications=2).summary
    assert list(summary) == ["model", "fifo", "model, +1 mill", "fifo, +1 mill"]
    # With two mills only the third lot waits, for an hour, and none is late. Its weight is 2.
    assert summary["model, +1 mill"]["cost"]["mean"] == pytest.approx(2 / 3)
    assert summary["fifo, +1 mill"]["versus"]["cost"]["mean"] == pytest.approx(2 / 3 - 7 / 3)


def test_a_variant_is_paired_with_its_fab_and_measured_as_it_is_alone():
    stream = [{"every": {"exponential": 75}}]
    fab, quicker = (one_tool(stream, {"exponential": time}) for time in (60, 54))
    options = {"days": 20, "replications": 6, "workers": 1}
    both = evaluate([fab, fab, quicker | {"warmup": "9 d"}], **options).summary
    same, better = both["model, fab"], both["model, fab (2)"]
    assert same["versus"]["cost"] == {"mean": 0, "low": 0, "high": 0}
    assert better["cost"] == evaluate(quicker, **options).summary["model"]["cost"]
    assert better["versus"]["verdict"] == "gain"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"add_tools": ["mil"]}, "did you mean 'mill'"),
        (
            {"fab": [one_tool([{}]), one_tool([{}], name="other")]},
            r"must have the lot types of fab \(lot\)",
        ),
    ],
)
def test_a_variant_that_cannot_be_paired_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"fab": one_tool([{}])} | options)


def test_capacity_by_hand():
    fab = one_tool([{"every": "2 h"}, {"at": "9 d", "every": "4 h", "count": 6}])
    fab["groups"]["mill"] = {"breakdowns": [{"uptime": "9 h", "repair": "1 h"}]}
    usual, peak, after = (capacity(fab, day) for day in (None, 9.5, 11))
    # An hour's work every two hours, on a tool that is up nine hours in ten.
    assert usual.lot_types == {"lot": {"lots_a_day": 12, "raw_process_hours": 1}}
    assert usual.groups["mill"]["load"] == after.groups["mill"]["load"] == pytest.approx(0.5 / 0.9)
    assert peak.groups["mill"]["load"] == pytest.approx(0.75 / 0.9)
    assert not peak.notes and "55.6" in str(usual)


def test_planned_loads_are_what_the_default_fab_spends_on_processing():
    groups = evaluate(days=200, replications=2, workers=1).summary["model"]["tool_groups"]
    planned = capacity()
    for name in ("stepper", "etcher", "cvd"):
        spent = groups[name]["processing"]["mean"] / groups[name]["availability"]["mean"]
        assert planned.groups[name]["load"] == pytest.approx(spent, abs=0.02)
    assert not planned.notes


def test_a_slight_overload_is_noted_however_short_the_run():
    comparison = evaluate(one_tool([{"every": 59}]), add_tools="mill", days=1, replications=1)
    (note,) = (note for note in comparison.to_json()["notes"] if "overloaded:" in note)
    assert note.startswith("mill is overloaded: it gets 101.7%")


def test_likely_slips_in_a_file_are_noted():
    fab = one_tool([{}])
    fab["routes"]["r"] = [{"group": "mill", "time": 1, "setup": name} for name in "ab"]
    fab["lot_types"]["idle"] = {"route": "r"}
    setups, releases = capacity(fab).notes
    assert "no change of setup" in setups and "type idle" in releases


def test_runs_that_diverge_at_very_different_rates_count_as_growing():
    runs = [{"wip_trace": [rate * k for k in range(1, 5)]} for rate in (1, 1, 2, 3, 60)]
    assert wip_keeps_growing(runs)
