"""Tabu search on Taillard's instances, beside CP-SAT given at least ten times as long.

python benchmarks/tabu.py          # CP-SAT on the first instance of each size
python benchmarks/tabu.py --all    # CP-SAT on all 80
"""

import argparse
import sys
import time
from itertools import groupby

import numpy as np
from tabulate import tabulate

from fabdispatch.agents.cpsat import cpsat
from fabdispatch.agents.tabu import tabu
from fabdispatch.datasets.jobshop.generators import generate
from fabdispatch.datasets.jobshop.sources import load_suite
from fabdispatch.datasets.jobshop.validator import validate

NOMINAL = 3.0  # Tabu's seconds. CP-SAT gets ten times this even where tabu stops early.
MARGIN = 1.25  # CP-SAT's limit counts work, which can pass faster than the seconds it stands for.


def measure(solver, instance, **options):
    """The gap in percent, the CPU seconds, and whether the schedule was proved optimal."""
    before = time.process_time()
    schedule = solver(instance, **options)
    seconds = time.process_time() - before
    validate(schedule)
    proof = " (proved)" * schedule.optimal
    line = f"{instance.name} {solver.__name__}: {schedule.makespan}{proof} in {seconds:.2f} s"
    print(line, file=sys.stderr, flush=True)
    return schedule.gap, seconds, schedule.optimal


def rival(instance, tabu_seconds):
    """CP-SAT's gap and CPU seconds, from a run that ends in a proof or lasts ten times as long."""
    limit = 10 * NOMINAL
    while True:
        limit *= MARGIN
        gap, seconds, proved = measure(cpsat, instance, seconds=limit, warm_start=False)
        if proved or seconds >= 10 * tabu_seconds:
            return gap, seconds


def show(label, rows, *headers):
    means = np.mean([row[1:] for row in rows], axis=0)
    table = tabulate([*rows, ["mean", *means]], [label, *headers], "github", floatfmt=".2f")
    print(table, end="\n\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--all", action="store_true", help="run CP-SAT on all 80 instances")
    everything = parser.parse_args().all
    cpsat(generate("uniform", 10, 10, 0))  # Keeps compiling and importing out of the timings.

    suite = load_suite("taillard")
    sizes = {size: list(group) for size, group in groupby(suite, lambda one: one.size)}
    searched = {instance: measure(tabu, instance)[:2] for instance in suite}
    rows = [
        [size, *np.mean([searched[instance] for instance in group], axis=0)]
        for size, group in sizes.items()
    ]
    show("Size", rows, "Gap, %", "CPU s")

    rows = []
    for instance in suite if everything else [group[0] for group in sizes.values()]:
        solved = rival(instance, searched[instance][1])
        rows.append([f"{instance.name} ({instance.size})", *searched[instance], *solved])
    show("Instance", rows, "Tabu gap, %", "CPU s", "CP-SAT gap, %", "CPU s")


if __name__ == "__main__":
    main()
