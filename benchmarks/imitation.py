"""Each learner on 100,000 decisions of each expert: accuracy, time, and cost in closed loop.

python benchmarks/imitation.py [--lightgbm]    # Tuning LightGBM adds several minutes an expert.
"""

import sys
import tempfile
import time
from pathlib import Path

import fabdispatch
from fabdispatch.papers.selection.boosting import tuned_lightgbm


def timed(expert, kind, work):
    start, cpu = time.perf_counter(), time.process_time()
    result = work()
    print(f"{expert}, {kind}: {time.perf_counter() - start:.0f} s", end=" ")
    print(f"({time.process_time() - cpu:.0f} of CPU)", end=", ")
    return result


def main(expert):
    with tempfile.TemporaryDirectory() as folder:
        log = fabdispatch.read_log(fabdispatch.record(Path(folder) / "log", policy=expert).path)
    policies = {expert: expert}
    for kind in ("context", "vlcnn"):
        training = timed(expert, kind, lambda kind=kind: fabdispatch.train(log, model=kind))
        print(f"{training.accuracy:.2%}, overridden {training.override_accuracy:.2%}", flush=True)
        policies[kind] = training.model
    if "--lightgbm" in sys.argv:
        boosted = timed(expert, "LightGBM", lambda: tuned_lightgbm(log))
        print(f"{boosted.test:.2%}, overridden {boosted.overridden:.2%}")
    print(fabdispatch.evaluate(policies=policies), flush=True)


if __name__ == "__main__":
    for expert in ("expert", "paper-expert"):
        main(expert)
