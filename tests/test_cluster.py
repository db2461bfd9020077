import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from distributed import Client

import fabdispatch
from fabdispatch import InputError, efficiency
from fabdispatch._util import cluster
from fabdispatch._util.parallel import in_order
from fabdispatch.agents.finetuning.checkpoint import fingerprint

DASK = Path(sys.executable).with_name("dask")
pytestmark = pytest.mark.xdist_group("cluster")


@contextmanager
def running(line, folder):
    process = subprocess.Popen([DASK, *line.split()], cwd=folder, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def worker(client, folder):
    line = "worker --host 127.0.0.1 --nthreads 1 --no-nanny --no-dashboard"
    return running(f"{line} {client.scheduler.address}", folder)


@contextmanager
def small_cluster(folder):
    """A real scheduler and one worker."""
    line = "scheduler --host 127.0.0.1 --port 0 --no-dashboard --dashboard-address 127.0.0.1:0"
    with (
        running(f"{line} --scheduler-file address.json", folder) as scheduler,
        Client(scheduler_file=folder / "address.json", set_as_default=False) as client,
        worker(client, folder),
    ):
        client.wait_for_workers(1, timeout=120)
        yield client, scheduler


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Its folder holds none of the tests' files."""
    with small_cluster(tmp_path_factory.mktemp("elsewhere")) as (client, _):
        yield client


def command(line, folder):
    arguments = [sys.executable, "-m", "fabdispatch", *line.split()]
    return subprocess.run(arguments, cwd=folder, capture_output=True, text=True)


def test_a_worker_killed_in_mid_run_changes_nothing(client, tmp_path):
    def setup_or_die(d):
        if os.getpid() == doomed and d.waiting_time.max() > 3:
            os.kill(doomed, 9)
        return -d.setup_time

    options = {"fab": "minifab", "policies": ["fifo", setup_or_die], "replications": 8}
    with worker(client, tmp_path) as second:
        client.wait_for_workers(2, timeout=120)
        doomed = second.pid
        remote = fabdispatch.evaluate(**options, workers=client)
        assert second.wait(60) == -9
    assert remote.runs == fabdispatch.evaluate(**options, workers=1).runs


def test_a_scheduler_that_dies_in_mid_run_is_one_clear_error(tmp_path):
    with small_cluster(tmp_path) as (client, scheduler):
        results = in_order(time.sleep, [(0.1,)] * 50, client)
        next(results)
        scheduler.kill()
        with pytest.raises(InputError, match="the cluster failed"):
            list(results)


def test_logs_labels_schedules_and_models_are_those_of_one_local_worker(client, tmp_path):
    def everything(folder, workers):
        fabdispatch.record(folder / "log", "minifab", decisions=1000, workers=workers)
        efficiency.label(folder / "labels", "6x6", 8, workers=workers)
        fabdispatch.solve_many(["ta01", "ta02"], moves=999, out=folder / "csv", workers=workers)
        small = {"replications": 4, "shards": 2, "workers": workers}
        tuned = (
            fabdispatch.finetune("pretrained", days=1, warmup=1, episodes=100, **small),
            fabdispatch.finetune_jobshop("pretrained", jobshop="6x6", episodes=500, **small),
        )
        files = [(folder / name).read_bytes() for name in ("log", "labels", "csv")]
        return files, [(own.curve, fingerprint(own.model)) for own in tuned]

    assert everything(tmp_path / "remote", client) == everything(tmp_path / "local", 1)


def test_the_command_sends_a_policy_and_a_fab_that_workers_cannot_read(client, tmp_path):
    (tmp_path / "mine.py").write_text("K = 2\n\ndef rule(d):\n    return K * d.waiting_time\n")
    (tmp_path / "line.toml").write_text(command("fab minifab", tmp_path).stdout)
    line = "evaluate --json --fab line.toml --policy mine:rule --replications 2 --cluster"
    result = command(f"{line} {client.scheduler.address}", tmp_path)
    assert result.returncode == 0, result.stderr
    local = fabdispatch.evaluate("minifab", {"mine:rule": "fifo"}, replications=2, workers=1)
    assert json.loads(result.stdout)["runs"] == local.runs


def test_a_tasks_error_arrives_as_itself_and_another_version_is_refused(client, monkeypatch):
    with pytest.raises(InputError, match="one score for each"):
        fabdispatch.evaluate("minifab", lambda d: 1.0, replications=2, workers=client)
    with pytest.raises(FileNotFoundError):
        list(in_order(open, [("no such file",)], client))
    monkeypatch.setattr(cluster, "__version__", "0.0.1")
    with pytest.raises(InputError, match=r"install 0\.0\.1 there"):
        list(in_order(time.sleep, [(0,)], client))


def test_an_unreachable_scheduler_is_one_clear_error(tmp_path):
    with socket.socket() as closed:  # It holds the port, and never listens.
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        result = command(f"record --out log --cluster {address}", tmp_path)
    assert result.returncode == 2 and result.stderr.count("\n") == 1
    assert f"no Dask scheduler answers at {address}" in result.stderr


def test_a_missing_extra_names_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r'pip install "\.\[cluster\]"'), cluster.connected(""):
        pass
