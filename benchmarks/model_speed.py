"""The time to score one decision, and the time and memory to train on ten million rows.

python benchmarks/model_speed.py [--large]
"""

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


def one_decision(folder):
    log = fabdispatch.read_log(fabdispatch.record(folder / "small", decisions=10_000).path)
    for kind in ("context", "vlcnn"):
        model = fabdispatch.train(log, model=kind, epochs=1).model
        for size in (20, 200, 2000):
            rows = log.candidates[np.random.default_rng(0).integers(len(log.candidates), size=size)]
            decision = fabdispatch.Decision(log.schema, log.status[0], rows)
            model(decision)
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
        (ten_million_rows if "--large" in sys.argv else one_decision)(Path(folder))
