"""A model's speed in a fab, on one decision and from the command line; and a large training.

python benchmarks/model_speed.py [--large]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
from yardstick import in_timeouts

import fabdispatch


def score_often(model, decision, times):
    for _ in range(times):
        model(decision)
    return times


def in_a_fab(model):
    """Each policy takes turns at the same days, so a change in the machine's load falls on both."""
    policies, seconds = {"atcs": fabdispatch.rules.atcs, model.name: model}, {}
    for seed in range(6):
        for name, policy in policies.items():
            simulation, start = fabdispatch.Simulation("default", seed), time.process_time()
            simulation.run(100, policy)
            seconds.setdefault(name, []).append(time.process_time() - start)
    ratio = np.median(np.divide(seconds[model.name], seconds["atcs"])[1:])  # The first compiles.
    print(f"{model.name} in the default fab: {ratio:.2f} times as long as atcs (target 2.5)")


def solving():
    command = [sys.executable, "-m", "fabdispatch", "solve", "ta01", "--policy", "pretrained"]
    seconds = []
    for _ in range(3):
        before = os.times()
        subprocess.run(command, check=True, capture_output=True)
        after = os.times()
        user, system = after.children_user, after.children_system
        seconds.append(user - before.children_user + system - before.children_system)
    print(f"solve ta01 --policy pretrained: {min(seconds):.2f} CPU seconds (target 1.5)")


def small_jobs(folder):
    solving()
    log = fabdispatch.read_log(
        fabdispatch.record(folder / "small", decisions=10_000, workers=1).path
    )
    for kind in ("context", "vlcnn"):
        model = fabdispatch.train(log, model=kind, epochs=1).model
        in_a_fab(model)
        for size in (20, 200, 2000):
            rows = log.candidates[np.random.default_rng(0).integers(len(log.candidates), size=size)]
            decision = fabdispatch.Decision(log.schema, log.status[0], rows)
            score_often(model, decision, 256)  # Past the decisions that it checks.
            timeouts, rate = in_timeouts(partial(score_often, model, decision, 20_000 // size), 10)
            print(
                f"{kind}, {size} candidates: {timeouts:.0f} timeouts, {1e6 / rate:.0f} µs",
                flush=True,
            )


def ten_million_rows(folder):
    path = fabdispatch.record(folder / "large", decisions=1_350_000).path
    start = time.perf_counter()
    command = [sys.executable, "-m", "fabdispatch", "train", path, "--out", folder / "model"]
    subprocess.run(command, check=True)
    seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    rows = len(fabdispatch.read_log(path).candidates)
    print(f"{rows:,} rows: {seconds:.0f} s, {usage.ru_maxrss / 2**20:.2f} GiB at the peak")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        (ten_million_rows if "--large" in sys.argv else small_jobs)(Path(folder))
