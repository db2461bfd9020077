"""CPU time and peak memory of loading a large CSV log, beside another copy of the package.

    python benchmarks/log_loading.py --rows 10000000 --against PATH

PATH is a folder that holds another version of `fabdispatch`, such as an unpacked release. Each
load runs in a process of its own, and its time includes the imports.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

QUEUE = 8
DECISIONS_AT_ONCE = 50_000
LOAD = """
import resource, sys, time
import fabdispatch
log = fabdispatch.load_log(sys.argv[1], "event", "picked")
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
print(time.process_time(), peak, *log.candidates.shape)
"""


def stretch(first, count, rng):
    """Decisions of a plant's usual columns: hot lots go first, and otherwise the longest wait."""
    event = np.repeat(np.arange(first, first + count), QUEUE)
    rows = len(event)
    now = np.datetime64("2024-01-01T00:00:00") + (30 * event).astype("timedelta64[s]")
    wait, hot = rng.exponential(90, rows).round(1), rng.random(rows) < 0.05
    picks = (wait + 1e6 * hot).reshape(count, QUEUE).argmax(axis=1)

    def named(prefix, numbers):
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    columns = {
        "event": event,
        "time": now,
        "tool": named("etch ", np.repeat(rng.integers(40, size=count), QUEUE)),
        "wip": np.repeat(rng.integers(800, 1200, count), QUEUE),
        "lot": named("L", first * QUEUE + rng.permutation(rows)),
        "recipe": named("R", rng.integers(30, size=rows)),
        "wait_min": wait,
        "due": now + rng.integers(-86_400, 900_000, rows).astype("timedelta64[s]"),
        "process_min": rng.uniform(5, 120, rows).round(2),
        "hot": hot,
        "picked": (np.arange(rows) % QUEUE == np.repeat(picks, QUEUE)).astype(np.int8),
    }
    return pa.table(columns)


def write(path, decisions):
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for first in range(0, decisions, DECISIONS_AT_ONCE):
            table = stretch(first, min(DECISIONS_AT_ONCE, decisions - first), rng)
            options = csv.WriteOptions(include_header=first == 0, quoting_style="none")
            csv.write_csv(table, file, options)


def load(path, package):
    """Seconds, bytes, and the shape of the candidates."""
    output = subprocess.check_output(
        [sys.executable, "-c", LOAD, path],
        cwd=path.parent,
        env=os.environ | {"PYTHONPATH": str(package.resolve())},
    )
    seconds, peak, *shape = output.split()
    return float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024), shape


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--against", type=Path, metavar="PATH")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        write(path, arguments.rows // QUEUE)
        print(f"{arguments.rows:,} rows, {path.stat().st_size / 1e6:,.0f} MB")
        seconds, peak, shape = load(path, Path(__file__).parents[1])
        print(f"this version  {seconds:6.1f} CPU s  {peak / 2**20:6,.0f} MiB")
        if arguments.against:
            their_seconds, their_peak, their_shape = load(path, arguments.against)
            assert shape == their_shape, "the two versions read different columns"
            print(f"the other     {their_seconds:6.1f} CPU s  {their_peak / 2**20:6,.0f} MiB")
            print(f"ratio         {seconds / their_seconds:6.2f}        {peak / their_peak:6.2f}")
