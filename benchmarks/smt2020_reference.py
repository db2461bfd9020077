"""SMT2020 HVLM under its own ranking, 730 days from empty, against the published tables.

python benchmarks/smt2020_reference.py DATA    # DATA holds fab/SMT2020_HVLM and fab/reference
"""

import argparse
import resource
from pathlib import Path

from tabulate import tabulate

import fabdispatch


def published(path):
    rows = [line.split() for line in path.read_text().splitlines()[1:]]
    return {name: [float(value) for value in values] for name, *values in rows}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--replications", type=int, default=5)
    parser.add_argument("--warmup", type=float, default=0, help="days left out of the 730")
    parser.add_argument("--workers", type=int, default=1, help="memory is reported for 1 only")
    options = parser.parse_args()
    summary = fabdispatch.evaluate(
        options.data / "fab/SMT2020_HVLM",
        "model",
        days=730 - options.warmup,
        warmup=options.warmup,
        empty=True,
        replications=options.replications,
        workers=options.workers,
        progress=True,
    ).summary["model"]

    rows = []
    for name, (count, days, on_time) in published(
        options.data / "fab/reference/hvlm-lots.txt"
    ).items():
        ours = {key: value["mean"] for key, value in summary["lot_types"][name].items()}
        rows.append(
            [
                *(name, ours["cycle_time_days"], days, 100 * (ours["cycle_time_days"] / days - 1)),
                *(ours["completed"], count, 100 * (ours["completed"] / count - 1)),
                *(100 * ours["on_time"], on_time),
            ]
        )
    header = [
        "lot type",
        "days",
        "published",
        "off, %",
        "lots",
        "published",
        "off, %",
        "on time",
        "published",
    ]
    print(tabulate(rows, header, floatfmt=".2f"), end="\n\n")

    rows = []
    for name, (up, _, down, service, _) in published(
        options.data / "fab/reference/hvlm-tools.txt"
    ).items():
        ours = {key: 100 * value["mean"] for key, value in summary["tool_groups"][name].items()}
        gaps = ours["availability"] - up, ours["down"] - down, ours["maintenance"] - service
        rows.append([name, ours["availability"], up, *gaps])
    rows.sort(key=lambda row: -abs(row[3]))
    header = ["tool group", "availability", "published", "off", "down off", "maintenance off"]
    print(tabulate(rows[:8], header, floatfmt=".2f"))
    print(f"{sum(abs(row[3]) <= 1 for row in rows)} of {len(rows)} groups are within 1 point")
    if options.workers == 1:
        print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MiB")


if __name__ == "__main__":
    main()
