"""What each way of scheduling Taillard's instances gives for its time. Redraws the docs' plot.

python benchmarks/gap_against_time.py          # the first instance of each size
python benchmarks/gap_against_time.py --all    # all 80
"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from tabulate import tabulate

import fabdispatch
from fabdispatch.agents.pretrained import pretrained
from fabdispatch.evaluation.page import render_plot
from fabdispatch.rules import JOBSHOP_RULES


def contenders():
    """For each family, its solvers by label."""
    model = fabdispatch.load_model(pretrained("jobshop"))
    solve = fabdispatch.solve
    return {
        "rules": {name: partial(solve, policy=name) for name in JOBSHOP_RULES},
        "pretrained, samples": {
            str(k): partial(solve, policy=model, samples=k) for k in (1, 2, 8, 32, 128, 512)
        },
        "tabu, moves": {
            "1,000": partial(solve, moves=1000),
            "30,000": partial(solve, moves=30_000),
            "default": solve,
        },
        # Its warm start is the tabu search, which has a line of its own.
        "CP-SAT, limit": {
            f"{s} s": partial(fabdispatch.cpsat, seconds=s, warm_start=False) for s in (1, 10)
        },
    }


def measure(solver, instances):
    solver(fabdispatch.generate("uniform", 8, 8, 0))  # Keeps compiling out of the timing.
    before = time.process_time()
    schedules = [solver(instance) for instance in instances]
    seconds = (time.process_time() - before) / len(instances)
    for schedule in schedules:
        fabdispatch.validate(schedule)
    return seconds, np.mean([schedule.gap for schedule in schedules])


def draw(results, count, figure):
    axes = figure.subplots()
    for family, points in results.items():
        style = "o" if family == "rules" else "o-"
        axes.plot(*np.array(list(points.values())).T, style, label=family)
        for k, (label, point) in enumerate(sorted(points.items(), key=lambda item: item[1][1])):
            left = family == "rules" and k % 2
            place = {"xytext": (-6 if left else 6, 2), "ha": "right" if left else "left"}
            axes.annotate(label, point, textcoords="offset points", fontsize=8, **place)
    axes.set(xscale="log", ylim=(0, None), ylabel="mean gap to the best known makespan, %")
    axes.set_xlabel(f"CPU seconds for an instance, mean of {count} of Taillard's")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.1)
    axes.legend()


def main():
    torch.set_num_threads(1)
    suite = fabdispatch.load_suite("taillard")
    instances = [one for k, one in enumerate(suite) if k % 10 == 0 or "--all" in sys.argv]
    results = {
        family: {label: measure(solver, instances) for label, solver in solvers.items()}
        for family, solvers in contenders().items()
    }
    rows = [[family, label, *own[label]] for family, own in results.items() for label in own]
    print(tabulate(rows, ["", "", "CPU s", "Gap, %"], "github", floatfmt=".4g"))
    picture = render_plot(partial(draw, results, len(instances)), height=5)
    (Path(__file__).parent.parent / "docs/gap-against-time.png").write_bytes(picture)


if __name__ == "__main__":
    main()
