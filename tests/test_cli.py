import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from fabdispatch import InputError, load_fab
from fabdispatch.cli import commands


@pytest.fixture
def run(tmp_path):
    def run(line, *more, status=0):
        command = [sys.executable, "-m", "fabdispatch", *line.split(), *map(str, more)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
        assert result.returncode == status, result.stderr
        return json.loads(result.stdout) if "--json" in line else result

    return run


def test_the_demo_does_the_main_job(run, tmp_path):
    result = run("demo --json --decisions 3000 --replications 1 --out here")
    assert {"fifo", "expert", "learned", "atcs"} <= set(result["summary"])
    assert result["accuracy"] > 0.6
    assert {path.suffix for path in (tmp_path / "here").iterdir()} == {
        ".parquet",
        ".safetensors",
        ".html",
    }


@pytest.mark.parametrize("name", ["SMT2020_HVLM", "SMT2020_LVHM"])
def test_record_train_and_evaluate_run_on_smt2020(run, shared, name):
    fab = shared / "fab" / name
    recorded = run("record --json --decisions 4000 --warmup 1 --out log --fab", fab)
    assert recorded["decisions"] == 4000 and recorded["override_rate"] > 0
    assert run("train --json log --epochs 10 --out net")["accuracy"] > 0.5
    line = "evaluate --json --policy model --policy net --days 0.3 --warmup 0 --replications 1"
    ranked, learned = run(f"{line} --workers 1 --fab", fab)["runs"]
    assert learned["lot_steps"] == pytest.approx(ranked["lot_steps"], rel=0.2)
    assert set(learned["lot_types"]["Lot_3"]) >= {"completed", "cycle_time_days", "on_time"}


def test_a_users_policy_and_copied_fab_work_in_workers(run, tmp_path):
    (tmp_path / "mine.py").write_text("def rule(d):\n    print('hi')\n    return d.waiting_time\n")
    (tmp_path / "line.toml").write_text(run("fab minifab").stdout)
    assert load_fab(tmp_path / "line.toml") == load_fab("minifab")
    line = "evaluate --json --fab line.toml --policy FIFO --policy mine:rule --replications 2"
    summary = run(f"{line} --workers 2")["summary"]
    assert summary["mine:rule"]["cost"] == summary["FIFO"]["cost"]


def test_an_engineer_checks_a_line_and_tries_changes(run, tmp_path):
    (tmp_path / "copy.toml").write_text(run("fab minifab").stdout)
    assert next(iter(run("capacity --json --fab copy.toml")["groups"])) == "litho"
    line = "evaluate --json --fab minifab --fab copy.toml --add-tool litho --replications 5"
    summary = run(f"{line} --workers 1")["summary"]
    assert summary["model, copy.toml"]["cost"] == summary["model"]["cost"]
    assert summary["model, +1 litho"]["versus"]["cost"]["high"] < 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate --policy exprt", "did you mean 'expert'"),
        ("evaluate --fab minifb", "did you mean 'minifab'"),
        ("evaluate --jobshop taillard --days 3", "--days is for fabs"),
        ("evaluate --samples 3", "--samples needs --jobshop"),
        ("evaluate --jobshop taillard --add-tool etch", "--add-tool is for fabs"),
        ("record --fab default --fab minifab --out x", "give --fab once"),
        ("efficiency label --size 3x3 --out x.xlsx", "workbooks are not written"),
        ("evaluate --policy mwr", "give --jobshop"),
        ("record --out . --decisions 5", "is a folder"),
        ("record --out file/log --decisions 5", "file"),
        ("train missing.parquet --out model", "missing.parquet: no such file"),
    ],
)
def test_bad_input_exits_2_with_one_message(run, tmp_path, line, message):
    (tmp_path / "file").touch()
    result = run(line, status=2)
    assert message in result.stderr and len(result.stderr.splitlines()) == 1
    assert not result.stdout


def test_the_librarys_parameters_are_named_as_the_commands_flags(monkeypatch):
    def refuse(**_):
        error = InputError("give `policies=`, `add_tools='a b'` or `empty=True`, not `other=`.")
        error.add_note("Or `seed=3`.")
        raise error

    monkeypatch.setitem(vars(sys.modules["fabdispatch"]), "evaluate", refuse)
    result = CliRunner().invoke(commands, ["evaluate"])
    assert result.exit_code == 2
    assert result.stderr == (
        "Error: give --policy, --add-tool 'a b' or --empty, not `other=`. Or --seed 3.\n"
    )


def test_help_loads_no_heavy_library():
    code = (
        "import sys; from fabdispatch.cli import commands;"
        "commands(['--help'], standalone_mode=False);"
        "print({'torch', 'ortools', 'sklearn', 'numba'} & set(sys.modules))"
    )
    output = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "evaluate" in output and output.endswith("set()\n")


def test_solve_and_evaluate_job_shops(run, tmp_path):
    (tmp_path / "two.txt").write_text("2 2\n0 3 1 2\n1 4 0 1\n")
    small, ta01 = run("solve --json two.txt ta01 --policy mwr --out s.csv --gantt s.png")
    assert (small["name"], small["makespan"], small["starts"]) == ("two", 6, [[0, 4], [0, 4]])
    assert ta01["gap"] > 0 and (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")
    assert len((tmp_path / "s.csv").read_text().splitlines()) == 1 + 4 + 225

    line = (
        "evaluate --json --jobshop 6x6 --replications 3 --policy cpsat --policy tabu --policy spt"
    )
    summary = run(f"{line} --moves 2000 --samples 2 --workers 1 --report r.html")["summary"]
    assert summary["cpsat"]["optimal"] == 3
    assert 0 <= summary["tabu"]["versus"]["mean"] < summary["spt"]["versus"]["mean"]
    assert "<img" in (tmp_path / "r.html").read_text("utf-8")
    assert (
        run("record --json --jobshop 5x5 --policy tabu --moves 99 --decisions 40 --out l")[
            "decisions"
        ]
        == 40
    )
