"""`solve` and `evaluate_jobshop`: their options, cautions and files."""

import csv
import errno
import json
import subprocess
import sys

import pytest

import fabdispatch
from fabdispatch import InputError, evaluate_jobshop, generate, made_for, solve, solve_many
from fabdispatch.errors import UnsavedError

SHOP = generate("taillard", 6, 5, 0)
OWN_SPT = f"{__name__}:own_spt"


def own_spt(d):
    return -d.process_time


class Doubtful:
    """A rule that cautions on shops with many jobs a machine, and refuses those with more."""

    def __call__(self, d):
        return d.remaining_work

    def check(self, decisions):
        crowding = max(d.jobs_per_machine for d in decisions)
        if crowding > 5:
            raise InputError("too crowded")
        return ["Rather <crowded>."] if crowding > 2 else []


@pytest.mark.parametrize("samples", [1, 20])
def test_a_rule_gives_one_result_however_it_is_supplied(samples):
    ways = ["spt", fabdispatch.rules.spt, "fabdispatch.rules:spt", own_spt, OWN_SPT]

    schedules = {str(solve("ta01", way, samples=samples).starts) for way in ways}
    runs = evaluate_jobshop(["ta01"], ways, samples=samples, workers=1).runs

    assert len(schedules) == 1
    assert {run["makespan"] for run in runs} == {solve("ta01", "spt", samples=samples).makespan}


def test_a_rule_is_recorded_alike_however_it_is_supplied(tmp_path):
    logs = []
    for way in ("spt", own_spt, OWN_SPT):
        fabdispatch.record_jobshop(tmp_path / "log.parquet", "6x5", way, 40, workers=1)
        logs.append(fabdispatch.read_log(tmp_path / "log.parquet"))

    assert len({(log.chosen.tobytes(), log.candidates.tobytes()) for log in logs}) == 1


def test_a_policy_gets_the_candidates_that_it_was_made_for_or_a_caution():
    active = made_for(candidates="active")(lambda d: own_spt(d))

    assert solve(SHOP, active).starts == solve(SHOP, "spt", candidates="active").starts
    with pytest.warns(UserWarning, match="made for active candidates, not all"):
        assert solve(SHOP, active, candidates="all").candidates == "all"


@pytest.mark.parametrize("job", [solve, solve_many, evaluate_jobshop])
@pytest.mark.parametrize(
    ("policy", "options"),
    [
        ("tabu", {"seconds": 1}),
        ("mwr", {"seconds": 0}),
        ("cpsat", {"moves": 10}),
        ("mwr", {"independent": True}),
        ("tabu", {"independent": True, "samples": 2}),
        ("cpsat", {"candidates": "active"}),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(job, policy, options):
    with pytest.raises(InputError, match=f"^`{next(iter(options))}=`"):
        job(SHOP, policy, **options)


def test_among_several_policies_an_option_need_apply_to_only_one():
    runs = evaluate_jobshop([SHOP], ["mwr", "tabu"], moves=0, candidates="all", workers=1).runs

    assert [run["candidates"] for run in runs] == ["all", None]
    assert runs[1]["makespan"] == solve(SHOP, "mwr").makespan  # Where the search starts.


def test_cautions_travel_with_the_results(tmp_path):
    shops, caution = [SHOP, generate("taillard", 9, 3, 0)], "Doubtful: Rather <crowded>."

    comparison = evaluate_jobshop(shops, ["mwr", Doubtful()], report=tmp_path / "a.html", workers=1)
    schedules = solve_many(shops, Doubtful(), workers=1)

    assert comparison.to_json()["cautions"] == schedules.to_json()[1]["cautions"] == [caution]
    assert caution in str(comparison) and caution in str(schedules)
    assert "Rather &lt;crowded&gt;." in (tmp_path / "a.html").read_text()
    assert solve_many([SHOP], Doubtful()).cautions == []
    with pytest.raises(InputError, match="too crowded"):
        solve(generate("taillard", 12, 2, 0), Doubtful())


def test_runs_are_written_as_csv(tmp_path):
    for _ in range(2):  # The second run replaces the first one's file.
        comparison = evaluate_jobshop(["ta01", "ta02"], ["mwr", "spt"], out=tmp_path / "runs.csv")

    with (tmp_path / "runs.csv").open() as file:
        rows = [(row["policy"], row["name"], int(row["makespan"])) for row in csv.DictReader(file)]
    assert rows == [(run["policy"], run["name"], run["makespan"]) for run in comparison.runs]


@pytest.mark.parametrize(
    ("job", "option", "name"),
    [
        (solve_many, "gantt", "a.png"),
        (solve_many, "out", "a.csv"),
        (evaluate_jobshop, "report", "a.html"),
    ],
)
def test_a_file_that_cannot_be_written_loses_no_results(job, option, name, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("pathlib.Path.replace", full_disk)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    with pytest.raises(UnsavedError, match="No space") as caught:
        job([SHOP], "mwr", **{option: tmp_path / name})

    assert f'"makespan": {solve(SHOP, "mwr").makespan},' in json.dumps(
        caught.value.result.to_json()
    )


def test_solving_by_the_shipped_model_loads_no_slow_library():
    code = "import sys, fabdispatch; fabdispatch.solve('ta01', 'pretrained'); print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert "numba" in loaded
    assert not {"torch", "pandas", "pyarrow", "pydantic", "matplotlib", "ortools"} & set(loaded)
