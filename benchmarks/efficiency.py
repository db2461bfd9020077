"""The efficiency module on held-out labels, on public instances, and against CP-SAT's time.

python benchmarks/efficiency.py DATA    # DATA/jobshop holds instances/ and bounds.csv
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from ortools.sat.python import cp_model
from tabulate import tabulate

import fabdispatch
from fabdispatch import efficiency
from fabdispatch.agents.cpsat import _formulate
from fabdispatch.efficiency.evidence import EFFORTS
from fabdispatch.efficiency.labelling import solve_label
from fabdispatch.efficiency.labels import Label, by_size
from fabdispatch.efficiency.training import assess
from fabdispatch.papers.efficiency import split

FIGURES = "accuracy, %", "error, %", "at worst", "coverage, %", "width, %"


def show(rows, *header):
    print(tabulate(rows, header, "github", floatfmt=".4g"), end="\n\n", flush=True)


def percentages(labels, forecasts):
    return [100 * value for value in assess(labels, forecasts).values()]


def held_out(labels):
    training, test = split(labels)
    rows = []
    for effort in EFFORTS:
        model = efficiency.MakespanRegressor(effort, workers=None)
        model.fit([label.instance for label in training], [label.upper for label in training])
        forecasts = model.forecast([label.instance for label in test])
        chances = np.array([0.5 if x.probability is None else x.probability for x in forecasts])
        truths = [label.efficient(forecasts[0].threshold) for label in test]
        tenths = np.minimum(10 * chances, 9).astype(int)
        off = np.abs(np.bincount(tenths, chances - truths)).sum() / len(test)
        rows.append([effort, *percentages(test, forecasts), 100 * off])
    show(rows, f"10x10, {len(test)} held out", *FIGURES, "calibration error, %")


def public(data):
    suite = fabdispatch.load_suite(data / "jobshop/instances")
    sets = {
        "ta01 to ta10": fabdispatch.load_suite("taillard")[:10],
        "la01 to la40": [shop for shop in suite if shop.name.startswith("la")],
    }
    rows = []
    for name, shops in sets.items():
        for effort in EFFORTS:
            found = efficiency.predict(shops, effort)
            given = [own for own in found if own.makespan is not None]
            errors = [100 * abs(own.makespan / own.instance.best_known - 1) for own in given]
            inside = sum(x.interval[0] <= x.instance.best_known <= x.interval[1] for x in found)
            rows.append([name, effort, len(given), np.mean(errors), max(errors), inside])
    show(rows, "", "effort", "estimated", "mean error, %", "largest", "inside the interval")


def milliseconds(work, shops):
    before = time.process_time()
    for shop in shops:
        work(shop)
    return 1000 * (time.process_time() - before) / len(shops)


def tuned(shop):
    assert fabdispatch.cpsat(shop, seconds=10**4, warm_start=False).optimal


def untuned(shop):
    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    _formulate(model, shop, 0, int(shop.durations.sum()))
    solver.parameters.num_workers = 1
    assert solver.solve(model) == cp_model.OPTIMAL


def labelled(shop):
    assert solve_label(Label(shop, 0, 10**9, 0), 120).optimal


def speed(sizes):
    works = {"features": efficiency.compute_features}
    works |= {effort: partial(efficiency.predict, effort=effort) for effort in EFFORTS}
    tests = {size: [label.instance for label in split(sizes[size])[1]] for size in sizes}
    for work in (*works.values(), tuned):
        work(tests["10x10"][0])  # Keeps compiling and importing out of the timings.
    rows = []
    for size, count in (("10x10", 200), ("15x15", 8)):
        proof = milliseconds(tuned, tests[size][:count])
        rows.append([size, "tuned CP-SAT", proof, 1])
        for name, work in works.items():
            own = milliseconds(work, tests[size][: max(count, 100)])
            rows.append([size, name, own, proof / own])
            print(*rows[-1], file=sys.stderr, flush=True)
    default, ours = (milliseconds(work, tests["10x10"][:40]) for work in (untuned, labelled))
    rows += [["10x10", "default CP-SAT", default, 1], ["10x10", "labelling", ours, default / ours]]
    for size in ((50, 20), (500, 20)):
        shops = [fabdispatch.generate("uniform", *size, seed) for seed in range(3)]
        rows += [[shops[0].size, name, milliseconds(work, shops)] for name, work in works.items()]
    before = time.perf_counter()
    command = [sys.executable, "-m", "fabdispatch", "efficiency", "predict", "ta01"]
    subprocess.run(command, check=True, capture_output=True)
    rows.append(["15x15", "the command, by the clock", 1000 * (time.perf_counter() - before)])
    show(rows, "size", "work", "CPU ms", "times as quick")


if __name__ == "__main__":
    shipped = by_size(efficiency.read_labels())
    held_out(shipped["10x10"])
    public(Path(sys.argv[1]))
    speed(shipped)
