"""SMT2020 models under their own ranking, against the AutoSched reports that come with them.

python benchmarks/smt2020_reference.py HVLM_Model HVLM_E_Model   # Each has its order.rep.

The run is the authors': from their initial lots, a year's warm-up and then three years that count.
"""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean

from tabulate import tabulate

import fabdispatch
from fabdispatch.datasets.fab.times import DAY
from fabdispatch.datasets.tables.durations import parse_duration
from fabdispatch.datasets.tables.reader import read_table
from fabdispatch.datasets.tables.rows import rows_of

TOLERANCE = 0.04
STATES = {"processing": "LOAD% PROC% UNLOAD%", "setup": "SETUP%", "down": "DOWN%"}
STATES["maintenance"] = "PM%"


def reported(file, key):
    """The rows of a report's last period, which covers all the years after the warm-up."""
    rows = rows_of(read_table(file, ["PERIOD", key], comment="~"))
    return {row.text(key): row for row in rows if row.text("PERIOD") == rows[-1].text("PERIOD")}


def minutes_by_state(simulation):
    totals = defaultdict(Counter)
    for tool in simulation.floor.tools:
        totals[tool.group.name].update(tool.minutes_by_state(simulation.floor.now))
    return totals


def compare_lots(folder, fab, finished):
    rows, theirs = [], reported(folder / "order.rep", "ORDER")
    for number, name in enumerate(fab.lot_types):
        lots = [lot for lot in finished if lot.lot_type == number and not lot.initial]
        if not lots:
            continue
        days = fmean(lot.completed - lot.released for lot in lots) / DAY
        on_time = 100 * fmean(lot.completed <= lot.due for lot in lots)
        row = theirs[f"O_{name}"]
        their_days = parse_duration(row.text("CYCLEAVG"), to="d")
        off = 100 * (days / their_days - 1)
        rows.append([name, len(lots), days, their_days, off, on_time, row.number("ONTIME%")])
    header = ["lot type", "lots", "days", "authors'", "off, %", "on time, %", "authors'"]
    print(tabulate(rows, header, floatfmt=".2f"))
    close = sum(abs(off) <= 100 * TOLERANCE for _, _, _, _, off, _, _ in rows)
    print(f"{close} of {len(rows)} lot types are within {TOLERANCE:.0%}\n")


def compare_tools(folder, fab, before, after, days, shown):
    rows = []
    for name, theirs in reported(folder / "stnfam.rep", "STNFAM").items():
        if fab.groups[name].cascade > 1:  # The two programs book overlapping lots differently.
            continue
        whole = days * DAY * fab.groups[name].tools
        gaps = [
            100 * (after[name][state] - before[name][state]) / whole
            - sum(map(theirs.number, columns.split()))
            for state, columns in STATES.items()
        ]
        rows.append([name, *gaps, sum(gaps)])
    rows.sort(key=lambda row: -abs(row[-1]))
    print("Points of their tools' time, ours less the authors', in the groups that do not cascade")
    print(tabulate(rows[:shown], ["tool group", *STATES, "not idle"], floatfmt="+.2f"))
    print(f"{sum(abs(row[-1]) <= 1 for row in rows)} of {len(rows)} groups are within 1 point\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--warmup", type=float, default=365, help="days")
    parser.add_argument("--days", type=float, default=1095, help="after the warm-up")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--groups", type=int, default=8, help="how many tool groups to list")
    options = parser.parse_args()
    for folder in options.folders:
        begun = time.process_time()
        simulation = fabdispatch.Simulation(folder, options.seed)
        fab, completions = simulation.layout.fab, simulation.floor.completions
        simulation.run(options.warmup)
        before, earlier = minutes_by_state(simulation), len(completions)
        simulation.run(options.warmup + options.days)
        print(f"{fab.name}: {time.process_time() - begun:.0f} CPU seconds\n", flush=True)
        compare_lots(folder, fab, completions[earlier:])
        after = minutes_by_state(simulation)
        compare_tools(folder, fab, before, after, options.days, options.groups)


if __name__ == "__main__":
    main()
