import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import fabdispatch
from fabdispatch import InputError, load_policy, read_log, record, rules


def test_a_log_holds_what_the_expert_saw_and_did(expert_log):
    log, expert = read_log(expert_log), load_policy("expert")
    assert len(log) == 10_000 and log.sizes.min() >= 2
    for index in range(0, len(log), 7):
        stored = log.rule_choice[index], log.chosen[index], log.overrides[log.override[index]]
        assert expert.decide(log[index]) == stored


def test_a_log_is_plain_parquet_with_a_row_for_each_candidate(expert_log):
    table = pq.read_table(expert_log)
    per_decision = table.group_by("decision").aggregate(
        [("chosen", "sum"), ("chosen", "count"), ("queue_length", "max")]
    )
    assert set(per_decision["chosen_sum"].to_pylist()) == {1}
    assert per_decision["chosen_count"].to_pylist() == per_decision["queue_length_max"].to_pylist()
    assert "stepper#1" in table["tool"].to_pylist()


def test_the_log_is_the_same_for_any_number_of_workers(tmp_path):
    for workers in (1, 2):
        record(tmp_path / f"{workers}.parquet", decisions=1700, seed=3, workers=workers)
    assert pq.read_table(tmp_path / "1.parquet").equals(pq.read_table(tmp_path / "2.parquet"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["1.parquet", "2.parquet"]


def test_recording_never_uses_a_seed_that_evaluation_could(tmp_path):
    record(tmp_path / "log", decisions=10, seed=fabdispatch.TEST_SEEDS[0])
    with pytest.raises(InputError, match="seed must be"):
        fabdispatch.evaluate(seed=int(read_log(tmp_path / "log").episode[0]))


def test_short_episodes_are_followed_by_more(tmp_path):
    result = record(tmp_path / "log", "minifab", "fifo", 200, days=1, workers=1)
    assert len(read_log(result.path)) == 200
    assert result.episodes > 4 and result.override_rate == 0


def test_a_fab_without_choices_is_refused(tmp_path):
    fab = {
        "groups": {"a": {}},
        "routes": {"r": [{"group": "a", "time": 1}]},
        "lot_types": {"t": {"route": "r", "releases": [{"at": 0}]}},
    }
    with pytest.raises(InputError, match="nothing to record"):
        record(tmp_path / "log", fab, "fifo", 10)
    assert not list(tmp_path.iterdir())


def test_a_failing_policy_loses_no_decision_and_replaces_no_file(tmp_path):
    out, calls = tmp_path / "log.parquet", []

    def fragile(decision):
        calls.append(decision)
        if len(calls) % 1001 == 0:
            raise ZeroDivisionError
        return rules.fifo(decision)

    earlier = record(out, "minifab", "fifo", 10, workers=1).path.read_bytes()
    for attempt in (1, 2):
        with pytest.raises(ZeroDivisionError, match=f"1,000 decisions.*partial-{attempt}"):
            record(out, policy=fragile, decisions=5000, workers=1)
    assert out.read_bytes() == earlier
    assert [len(read_log(path)) for path in sorted(tmp_path.glob("*partial*"))] == [1000, 1000]


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(("stop", "workers"), [("SIGINT", 2), ("SIGTERM", 1), ("SIGKILL", 1)])
def test_a_stopped_recording_stays_readable(tmp_path, stop, workers):
    arguments = f"record --decisions 50000000 --workers {workers} --out log.parquet".split()
    process = subprocess.Popen(
        [sys.executable, "-m", "fabdispatch", *arguments],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        start_new_session=True,
        # A test runner in the background passes on "ignore Ctrl-C".
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not list(tmp_path.glob("*/0*.parquet")):
        time.sleep(0.05)
    time.sleep(0.2)
    os.killpg(process.pid, getattr(signal, stop))
    errors = process.communicate(timeout=60)[1].decode()
    [kept] = tmp_path.iterdir()
    assert kept.name != "log.parquet" and len(read_log(kept)) >= 25_000
    assert "Traceback" not in errors
    assert stop == "SIGKILL" or kept.name in errors


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[: len(data) // 2], "cut off"),
        (lambda data: data[:3000] + bytes(2000) + data[5000:], "damaged"),
        (lambda data: b"", "cut off"),
    ],
)
def test_a_damaged_log_is_refused(expert_log, tmp_path, damage, message):
    (tmp_path / "bad.parquet").write_bytes(damage(expert_log.read_bytes()))
    with pytest.raises(InputError, match=f"bad.parquet.*{message}"):
        read_log(tmp_path / "bad.parquet")


def test_a_log_from_a_newer_release_is_refused(expert_log, tmp_path):
    table = pq.read_table(expert_log)
    newer = table.schema.metadata[b"fabdispatch"].replace(b'"format": 1', b'"format": 99')
    pq.write_table(table.replace_schema_metadata({"fabdispatch": newer}), tmp_path / "log")
    with pytest.raises(InputError, match=r"format 99.*upgrade"):
        read_log(tmp_path / "log")


def test_a_format_1_log_still_opens_whole():
    log = read_log(Path(__file__).parent / "data/log_v1.parquet")
    assert (len(log), log.source["policy"]) == (60, "expert")
    verdicts = [load_policy("expert").decide(log[i]) for i in range(60)]
    assert np.array_equal([v[:2] for v in verdicts], np.c_[log.rule_choice, log.chosen])
    assert [v.override for v in verdicts] == [log.overrides[code] for code in log.override]


def test_dagger_in_job_shops_labels_the_learners_own_schedules():
    options = {"model": "linear", "epochs": 1, "candidates": "active", "workers": 1}
    result = fabdispatch.dagger_jobshop(None, "6x6", "mwr", 1000, 2, **options)
    log = result.log
    assert len(log) == 1000 and result.model.candidates == "active"
    assert [fabdispatch.choose(rules.mwr, log[k]) for k in range(1000)] == log.chosen.tolist()

    def retraces(decisions):
        instance = fabdispatch.generate("taillard", 6, 6, int(log.episode[decisions[0]]))
        shop = fabdispatch.Shop(instance, "active")
        for index in decisions:
            if not np.array_equal(shop.decision().candidates, log[index].candidates):
                return False
            shop.start(log.chosen[index])
        return True

    # The rounds' episodes take turns, and only the first round's are the teacher's own.
    retraced = [retraces(decisions) for decisions in log.episodes()[:30]]
    assert all(retraced[::2]) and not all(retraced[1::2])
