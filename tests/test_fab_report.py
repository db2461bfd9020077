"""What a comparison tells a manager, and the files that it writes."""

import csv
import errno
import html
import json
import tempfile

import numpy as np
import pytest
from click.testing import CliRunner

from fabdispatch import InputError, capacity, evaluate
from fabdispatch.cli import commands
from fabdispatch.evaluation.fab.histograms import histogram_of, merged
from fabdispatch.evaluation.intervals import estimate, spell
from fabdispatch.evaluation.page import Page

# Four lots pass `wash` at 10, 20, 30 and 40 minutes, and start at `oven` at 10, 70, 130 and 190.
LINE = {
    "warmup": 0,
    "groups": {"wash": {}, "oven": {}},
    "routes": {
        "r": [
            {"group": "wash", "time": 10, "queue_limit": {"to": 2, "time": 50}},
            {"group": "oven", "time": 60},
        ]
    },
    "lot_types": {"=lot": {"route": "r", "lead_time": 200, "releases": [{"lots": 4}]}},
}
ONCE = {"days": 1, "replications": 2, "workers": 1}


def test_where_lots_wait_comes_worst_first():
    groups = evaluate(LINE, **ONCE).to_json()["summary"]["model"]["tool_groups"]
    assert list(groups) == ["oven", "wash"]
    oven = {name: value["mean"] for name, value in groups["oven"].items()}
    # They wait 0, 50, 100 and 150 minutes there, so two pass the limit and one just meets it.
    assert oven["queue_length"] == pytest.approx(300 / 1440)
    assert oven["waiting_hours"] == pytest.approx(75 / 60)
    assert (oven["queue_time_violations"], oven["batch_fill"]) == (2, None)
    assert groups["wash"]["queue_time_violations"]["mean"] == 0


def test_the_report_opens_with_its_conclusion(tmp_path):
    comparison = evaluate(LINE, add_tools="oven", report=tmp_path / "r.html", **ONCE)
    # With one oven, lots finish after 70, 130, 190 and 250 minutes; with two, 70, 80, 130 and 140.
    sentence = (
        '"model, +1 oven" is a gain over model: under "model, +1 oven", a lot takes 1.75 hours '
        "(against 2.67 hours), 100.0% (against 75.0%) are on time, and 4.0 (against 4.0) lots "
        "finish a day."
    )
    assert comparison.to_json()["conclusion"] == sentence
    assert f'</h1>\n<p class="lead">{sentence}' in html.unescape(
        (tmp_path / "r.html").read_text("utf-8")
    )


def test_a_quick_line_is_shown_in_minutes_and_a_finite_list_says_when_it_ends(tmp_path):
    quick = LINE | {"routes": {"r": [{"group": "oven", "time": 6}]}}
    comparison = evaluate(quick, add_tools="oven", report=tmp_path / "r.html", **ONCE)
    # With one oven, lots wait 0, 6, 12 and 18 minutes, and finish 6 later.
    for text in (str(comparison), (tmp_path / "r.html").read_text("utf-8")):
        assert "cycle time, min" in text and "15.00 ± 0.00" in text
        assert "wait a visit, min" in text and "9.00 ± 0.00" in text
        assert "minutes until its last lot finishes are 24.00 under model; 12.00 under" in text
    assert comparison.runs[0]["cycle_time_days"] == pytest.approx(15 / 1440)
    assert "every load is zero" in str(capacity(quick))
    assert "runs empty" not in str(evaluate("minifab", **ONCE))


def test_a_long_finite_list_is_measured_from_its_start():
    backlog = LINE | {"routes": {"r": [{"group": "oven", "time": "10 d"}]}}
    comparison = evaluate(backlog, replications=1, workers=1)
    # The four lots wait 0, 10, 20 and 30 days.
    assert (comparison.settle, comparison.runs[0]["completed"]) == (0, 4)
    assert comparison.runs[0]["waiting_cost"] == pytest.approx(15 * 24)
    assert "No lot was in the fab" in str(evaluate(backlog, settle=50, **ONCE))


def test_histograms_of_different_ranges_add_up_exactly():
    parts = [np.random.default_rng(k).exponential(scale, 50) for k, scale in enumerate([1, 9, 0.2])]
    total = merged([*map(histogram_of, parts), histogram_of(np.array([]))])
    assert total == histogram_of(np.concatenate(parts))
    edges = np.arange(len(total["counts"]) + 1) * total["bin_days"]
    assert total["counts"] == np.histogram(np.concatenate(parts), edges)[0].tolist()


def test_the_interval_of_a_share_stays_within_0_and_100():
    # 0.95 ± 3.182 * 0.1 / 2 would pass 1.
    assert spell(estimate([1, 1, 1, 0.8], 0, 1), 100) == "95.0 (79.1 to 100.0)"
    summary = evaluate(days=2, replications=2, workers=1).summary["model"]
    shares = [own["on_time"] for own in summary["lot_types"].values()]
    shares += [own[k] for own in summary["tool_groups"].values() for k in ("idle", "availability")]
    ends = [share[end] for share in shares for end in ("low", "high") if share[end] is not None]
    assert (min(ends), max(ends)) == (0, 1)


def test_runs_are_written_as_csv_and_names_stay_text(tmp_path):
    for _ in range(2):  # It may replace its own earlier output.
        comparison = evaluate(LINE, {"=1+1": "fifo"}, out=tmp_path / "runs.csv", **ONCE)
    with (tmp_path / "runs.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["cost"]) for row in rows] == [run["cost"] for run in comparison.runs]
    assert (rows[0]["policy"], rows[0]["lot_types.=lot.on_time"]) == ("'=1+1", "0.75")


def test_a_report_that_cannot_be_written_loses_no_results(tmp_path, monkeypatch):
    def full_disk(page, path):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    monkeypatch.setattr(Page, "write", full_disk)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    words = ["evaluate", "--fab=minifab", "--days=1", "--replications=1", "--json"]
    result = CliRunner().invoke(commands, [*words, f"--report={tmp_path / 'r.html'}"])
    [rescued] = tmp_path.glob("*.json")
    assert result.exit_code == 2 and f"The results are in {rescued}" in result.stderr
    assert json.loads(result.stdout) == json.loads(rescued.read_text())
    assert json.loads(result.stdout)["runs"][0]["lot_steps"] > 0


class Wary:
    def __init__(self, refuses):
        self.refuses = refuses

    def __call__(self, decision):
        return -decision.process_time

    def check(self, decisions):
        if self.refuses:
            raise InputError("these are nothing like my log")
        return [f"the longest of {len(decisions)} queues is new to me"]


def test_a_models_cautions_travel_with_the_results(tmp_path):
    comparison = evaluate(policies={"mine": Wary(False)}, report=tmp_path / "r.html", **ONCE)
    [caution] = comparison.to_json()["cautions"]
    assert caution.startswith("mine: the longest of") and caution in str(comparison)
    assert caution in (tmp_path / "r.html").read_text("utf-8")
    with pytest.raises(InputError, match="nothing like my log"):
        evaluate(policies=Wary(True), **ONCE)
