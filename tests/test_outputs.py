"""An output never costs the user a file, and a disk that fails costs one message."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import fabdispatch
from fabdispatch.cli import commands

PLAN = "job,machine,duration\na,saw,3\na,drill,2\nb,drill,4\nb,saw,1\n"
FAB = "--fab minifab --warmup 0 --workers 1"
# Each ends with the option that names its output.
WRITERS = {
    "log": f"record {FAB} --policy mine:rule --decisions 300 --out",
    "model": "train expert.parquet --epochs 1 --model linear --out",
    "scores": "predict net.safetensors expert.parquet --out",
    "training report": "train expert.parquet --epochs 1 --model linear --out other --report",
    "report": f"evaluate {FAB} --policy mine:rule --days 1 --replications 2 --report",
    "runs": f"evaluate {FAB} --days 1 --replications 2 --out",
    "job-shop report": "evaluate --jobshop shops --workers 1 --report",
    "job-shop log": "record --jobshop 3x3 --policy spt --decisions 9 --workers 1 --out",
    "schedule": "solve shops --policy spt --workers 1 --out",
    "chart": "solve shops/plan.csv:plan --policy spt --workers 1 --gantt",
    "labels": "efficiency label shops --workers 1 --out",
    "efficiency model": "efficiency train labels.csv --workers 1 --out",
    "onnx": "export net.safetensors --out",
    "dagger": f"dagger {FAB} --decisions 300 --epochs 1 --out",
    "finetune": f"finetune net.safetensors {FAB} --episodes 1 --out",
}
SLOW = {"efficiency model", "onnx", "dagger", "finetune", "training report"}


def run(line):
    return CliRunner().invoke(commands, line.split(), catch_exceptions=False)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    fabdispatch.record(folder / "expert.parquet", "minifab", decisions=300, warmup=0, workers=1)
    fabdispatch.train(folder / "expert.parquet", folder / "net.safetensors", "linear", epochs=1)
    return folder


@pytest.fixture
def folder(trained, tmp_path, monkeypatch):
    shutil.copytree(trained, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("shops").mkdir()
    Path("shops/plan.csv").write_text(PLAN)
    Path("mine.py").write_text("def rule(d):\n    return d.waiting_time\n")
    Path("theirs.csv").write_text("event,wait,picked\n1,2,1\n1,3,0\n")
    Path("link").symlink_to("theirs.csv")
    yield tmp_path
    sys.modules.pop("mine", None)


@pytest.mark.parametrize("kind", WRITERS)
def test_no_command_writes_over_a_users_file(folder, kind):
    victims = ["shops/plan.csv", "mine.py", "theirs.csv", "link"]
    victims += [] if "log" in kind else ["expert.parquet"]
    for victim in victims:
        before = Path(victim).read_bytes()
        result = run(f"{WRITERS[kind]} {victim}")
        assert result.exit_code == 2 and victim in result.stderr, victim
        assert Path(victim).read_bytes() == before


@pytest.mark.parametrize("kind", sorted(WRITERS.keys() - SLOW))
def test_a_command_may_be_run_again_onto_its_own_output(folder, kind):
    line = f"{WRITERS[kind]} shops/" + ("chart.svg" if kind == "chart" else "result")
    for result in run(line), run(line):
        assert result.exit_code == 0, result.stderr


def test_a_selector_or_a_link_does_not_hide_an_input_of_the_outputs_own_kind(folder):
    Path("alias.safetensors").symlink_to("net.safetensors")
    result = run(f"finetune alias.safetensors {FAB} --out net.safetensors")
    assert result.exit_code == 2 and "also an input" in result.stderr
    result = run("solve shops/plan.csv:plan --out shops/plan.csv")
    assert result.exit_code == 2 and "also an input" in result.stderr


def test_a_full_disk_is_one_message_and_leaves_the_old_file(tmp_path):
    def nearly_full():  # Python ignores the signal, so a larger write fails as on a full disk.
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    old = "instance,job,operation,machine,start,end\n"
    (tmp_path / "plan.csv").write_text(old)
    line = "-m fabdispatch solve ta01 --policy spt --out plan.csv"
    result = subprocess.run(
        [sys.executable, *line.split()],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=nearly_full,
    )
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert result.stderr.endswith("a file could not be written: plan.csv: File too large.\n")
    assert [path.read_text() for path in tmp_path.iterdir()] == [old]


def test_caches_that_cannot_be_written_are_done_without(tmp_path):
    (tmp_path / "file").touch()
    script = (
        "import resource, sys; sys.argv[1:] = ['--version']\n"
        "from fabdispatch.cli import main\n"
        "try: main()\n"
        "except SystemExit: pass\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
        "import matplotlib.font_manager\n"
        "from fabdispatch._util.hashing import lottery\n"
        "assert 0 <= lottery(1, 2) < 1"
    )
    caches = {"NUMBA_CACHE_DIR": str(tmp_path), "MPLCONFIGDIR": str(tmp_path / "file" / "no")}
    result = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | caches, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
