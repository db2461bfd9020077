"""Does `evaluate`'s default window reach the conclusions of a two-year run, on SMT2020?

Each default run goes on to day 730 after the take-over, and its second year is measured. Finished
runs are stored in STORE, so the script can be stopped and resumed.

python benchmarks/default_window.py DATA STORE
python benchmarks/default_window.py DATA STORE --print-only
"""

import argparse
import copy
import json
from dataclasses import replace
from pathlib import Path

from tabulate import tabulate

import fabdispatch
from fabdispatch._util.files import replacing
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.evaluation.fab.comparison import HEADINGS
from fabdispatch.evaluation.fab.lengths import default_lengths
from fabdispatch.evaluation.fab.replication import measure
from fabdispatch.evaluation.fab.statistics import compare
from fabdispatch.evaluation.intervals import spell

FABS = ("HVLM", "LVHM")
BASELINE, *OTHERS = POLICIES = ("model", "fifo", "cr", "atcs")
WINDOWS = ("default", "two-years")
FIGURES = ("cost", "cycle_time_days", "on_time", "throughput")


def file_of(store, fab, policy, seed, window):
    return store / f"{fab}-{policy}-{seed}-{window}.json"


def run_seed(data, store, fab, seed):
    missing = [p for p in POLICIES if not file_of(store, fab, p, seed, WINDOWS[-1]).exists()]
    if not missing:
        return
    layout = Layout(fabdispatch.load_fab(data / f"fab/SMT2020_{fab}"))
    lengths = default_lengths(layout)
    default = Episode.of(layout, lengths.days, lengths.warmup, settle=lengths.settle)
    episodes = default, replace(default, settle=365, days=365)
    warm = default.begin(seed)
    for name in missing:
        simulation, policy = copy.deepcopy(warm), fabdispatch.load_policy(name, layout.fab)
        for window, episode in zip(WINDOWS, episodes, strict=True):
            facts = {"fab": fab, "policy": name, "seed": seed}
            facts |= {"warmup": episode.warmup, "settle": episode.settle, "days": episode.days}
            run = facts | measure(episode, simulation, policy)
            with replacing(file_of(store, fab, name, seed, window)) as temporary:
                temporary.write_text(json.dumps(run))


def print_fab(store, fab, seeds):
    done = [
        seed
        for seed in seeds
        if all(file_of(store, fab, policy, seed, WINDOWS[-1]).exists() for policy in POLICIES)
    ]
    print(f"\n{fab}, {len(done)} seeds: each policy less {BASELINE}, paired")
    if not done:
        return

    def runs(policy, window):
        return [json.loads(file_of(store, fab, policy, s, window).read_text()) for s in done]

    rows = []
    for policy in OTHERS:
        for window in WINDOWS:
            versus = compare(runs(policy, window), runs(BASELINE, window))
            changes = [
                spell(versus[name], HEADINGS[name].factor, HEADINGS[name].decimals, "+")
                for name in FIGURES
            ]
            rows.append([policy, window, *changes, versus["verdict"]])
    header = ["policy", "window", *(HEADINGS[name].text for name in FIGURES), "verdict"]
    print(tabulate(rows, header, "github", disable_numparse=True))
    for window in WINDOWS:
        costs = {policy: sum(run["cost"] for run in runs(policy, window)) for policy in POLICIES}
        print(f"By cost, {window}: {' < '.join(sorted(costs, key=costs.get))}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("store", type=Path)
    parser.add_argument("--replications", type=int, default=4)
    parser.add_argument("--print-only", action="store_true")
    arguments = parser.parse_args()
    seeds = fabdispatch.TEST_SEEDS[: arguments.replications]
    for seed in () if arguments.print_only else seeds:
        for fab in FABS:
            run_seed(arguments.data, arguments.store, fab, seed)
    for fab in FABS:
        print_fab(arguments.store, fab, seeds)


if __name__ == "__main__":
    main()
