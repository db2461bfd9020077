"""Stopping `evaluate`, `solve` or `train`. Recording, labelling and fine-tuning have their own."""

import json
import subprocess
import sys
import tempfile

import pytest

import fabdispatch
from fabdispatch.agents.imitation import training as imitation
from fabdispatch.evaluation import partial_results as keeping


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "PATIENCE", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return lambda: [
        json.loads(line)
        for file in tmp_path.glob("*.jsonl")
        for line in file.read_text().splitlines()
    ]


def test_a_killed_evaluation_leaves_its_finished_runs_and_the_old_report(kept, tmp_path):
    (tmp_path / "report.html").write_text("earlier")
    script = (
        "import os, tempfile, fabdispatch\n"
        "from fabdispatch.evaluation import partial_results\n"
        "partial_results.PATIENCE, tempfile.tempdir = 0, '.'\n"
        "def rule(d):\n"
        "    if any(name.endswith('.jsonl') for name in os.listdir()): os.kill(os.getpid(), 9)\n"
        "    return d.waiting_time\n"
        "fabdispatch.evaluate('minifab', rule, days=2, workers=1, report='report.html')"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -9
    left = kept()
    assert left == fabdispatch.evaluate("minifab", {"rule": "fifo"}, days=2, replications=1).runs
    assert (tmp_path / "report.html").read_text() == "earlier"
    assert kept() == left  # The run that finished has cleared up after itself.


def test_an_interrupted_solve_says_where_its_schedules_are(kept, tmp_path):
    def rule(d):
        if kept():
            raise KeyboardInterrupt
        return d.remaining_work

    with pytest.raises(KeyboardInterrupt) as stopped:
        fabdispatch.solve_many(["ta01", "ta02"], rule, out=tmp_path / "out.csv", workers=1)
    assert [own["name"] for own in kept()] == ["ta01"] and len(kept()[0]["starts"]) == 15
    assert str(tmp_path) in stopped.value.__notes__[0] and not (tmp_path / "out.csv").exists()


def test_stopped_training_leaves_its_last_epoch_and_the_old_model(
    expert_log, tmp_path, monkeypatch
):
    def stop(model):
        raise KeyboardInterrupt

    monkeypatch.setattr(imitation, "SAVE_EVERY", 0)
    fabdispatch.load_model("pretrained-fab").save(tmp_path / "model")
    earlier = (tmp_path / "model").read_bytes()
    with pytest.raises(KeyboardInterrupt):
        fabdispatch.train(expert_log, tmp_path / "model", epochs=3, after_epoch=stop)
    assert (tmp_path / "model").read_bytes() == earlier
    assert fabdispatch.predict(tmp_path / "model.unfinished", expert_log).accuracy > 0.5
    fabdispatch.train(expert_log, tmp_path / "model", epochs=1)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
