"""`balance` and `pretrained` against the published rules, on test seeds.

python benchmarks/lookahead.py default             # Tunes the rules first, on other seeds.
python benchmarks/lookahead.py generated           # Ten fabs that played no part in training.
python benchmarks/lookahead.py smt2020 DATA STORE  # Also draws the README's picture.

SMT2020's runs take minutes each, so they are stored in STORE, and a stopped script resumes.
"""

import argparse
import copy
import json
from functools import partial
from pathlib import Path

import numpy as np
from default_window import FABS, file_of
from tabulate import tabulate

import fabdispatch
from fabdispatch import rules
from fabdispatch._util.files import replacing
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.evaluation.fab.lengths import default_lengths
from fabdispatch.evaluation.fab.replication import measure
from fabdispatch.evaluation.fab.statistics import compare
from fabdispatch.evaluation.intervals import estimate, spell
from fabdispatch.evaluation.page import render_plot

PUBLISHED = ("odd", "mod", "winq", "fsmct", "fsvct", "mivs")
OLDER = ("model", "fifo", "spt", "srpt", "edd", "cr", "slack", "setup", "priority", "atcs")
OURS = ("balance", "pretrained")


def mean_of(runs, figure="cost"):
    return np.mean([run[figure] for run in runs])


def row_of(runs, baseline):
    versus = compare(runs, baseline)
    change = f"{mean_of(runs) / mean_of(baseline) - 1:+.1%}"
    grounds = "; ".join(versus["not_ruled_out"])
    return [spell(estimate([run["cost"] for run in runs])), change, versus["verdict"], grounds]


def forms_of(name):
    """A rule alone and last in two rankings, and likewise with other values of its parameter."""
    rule = rules.FAB_RULES[name]
    settings = {name: rule}
    if name.startswith("fs"):
        settings |= {f"{name}(k={k})": partial(rule, k=k) for k in (0.5, 1.5)}
    return {
        ",".join([*first, label]): rules.Ranking([*map(rules.FAB_RULES.get, first), own])
        for label, own in settings.items()
        for first in ((), ("priority",), ("priority", "setup"))
    }


def on_the_default_fab(workers):
    policies = {"atcs": "atcs"}
    for name in PUBLISHED:
        forms = forms_of(name)
        tried = fabdispatch.evaluate(policies=forms, seed=0, replications=4, workers=workers)
        best = min(forms, key=lambda label: mean_of(tried.runs_of(label)))
        policies[best] = forms[best]
    policies |= {name: name for name in OURS}
    runs_of = fabdispatch.evaluate(policies=policies, workers=workers).runs_of
    rows = [[name, *row_of(runs_of(name), runs_of("atcs"))] for name in policies]
    print(tabulate(rows, ["Policy", "Cost", "Against atcs", "Verdict", "Not ruled out"], "github"))
    print("pretrained against balance:", row_of(runs_of("pretrained"), runs_of("balance")))


def on_generated_fabs(workers):
    rows = []
    for seed in fabdispatch.TEST_SEEDS[:10]:
        fab = fabdispatch.generate_fab(seed)
        layout = Layout(fab)
        # The same number of cycle times in each, whether a lot takes hours or weeks.
        days = max(layout.raw_process_times) / 1440
        where = {"fab": fab, "settle": 5 * days, "days": 15 * days, "workers": workers}
        tried = fabdispatch.evaluate(policies=OLDER, seed=0, replications=3, **where)
        best = min(OLDER, key=lambda name: mean_of(tried.runs_of(name)))
        runs_of = fabdispatch.evaluate(policies=[best, *OURS], replications=10, **where).runs_of
        _, balance, _, _ = row_of(runs_of("balance"), runs_of(best))
        _, *pretrained = row_of(runs_of("pretrained"), runs_of(best))
        rows.append([seed, len(layout.tools), best, balance, *pretrained])
    header = "Seed", "Tools", "Best older rule", "balance", "pretrained", "Verdict", "Not ruled out"
    print(tabulate(rows, header, "github", disable_numparse=True))


def run_missing(data, store, fab, policies, seed):
    missing = [name for name in policies if not file_of(store, fab, name, seed, "default").exists()]
    if not missing:
        return
    layout = Layout(fabdispatch.load_fab(data / f"fab/SMT2020_{fab}"))
    lengths = default_lengths(layout)
    episode = Episode.of(layout, lengths.days, lengths.warmup, settle=lengths.settle)
    warm = episode.begin(seed)
    for name in missing:
        run = measure(episode, copy.deepcopy(warm), fabdispatch.load_policy(name, layout.fab))
        with replacing(file_of(store, fab, name, seed, "default")) as temporary:
            temporary.write_text(json.dumps({"policy": name, "seed": seed} | run))


def stored(store, fab, policy):
    files = (file_of(store, fab, policy, seed, "default") for seed in fabdispatch.TEST_SEEDS)
    return [json.loads(file.read_text()) for file in files if file.exists()]


def best_published(store, fab, published):
    """Chosen on the first test seed, which can only favour the rule."""
    return min(published, key=lambda name: stored(store, fab, name)[0]["cost"])


def print_smt2020(store, fab, published):
    rows, baseline = [], stored(store, fab, "model")
    for name in ("model", *published, *OURS):
        runs = stored(store, fab, name)[: len(baseline)]
        flow = (f"{mean_of(runs, 'cycle_time_days'):.1f}", f"{100 * mean_of(runs, 'on_time'):.1f}")
        rows.append([name, len(runs), *flow, *row_of(runs, baseline[: len(runs)])])
    header = fab, "Seeds", "Cycle time, d", "On time, %", "Cost", "Against model", "Verdict", ""
    print(tabulate(rows, header, "github", disable_numparse=True))
    balance = stored(store, fab, "balance")
    pretrained = stored(store, fab, "pretrained")[: len(balance)]
    print("pretrained against balance:", row_of(pretrained, balance[: len(pretrained)]), "\n")


def draw(store, published, figure):
    names = {fab: ("model", best_published(store, fab, published), "pretrained") for fab in FABS}
    figures = ("cycle_time_days", "Mean cycle time, days", 1), ("on_time", "Lots on time, %", 100)
    labels = "SMT2020's own ranking", "best published rule", "pretrained"
    for axes, (key, title, factor) in zip(figure.subplots(1, 2), figures, strict=True):
        for k, (label, colour) in enumerate(zip(labels, ("0.6", "C0", "C1"), strict=True)):
            # The first seed is the one that every policy has.
            values = [factor * stored(store, fab, names[fab][k])[0][key] for fab in FABS]
            bars = axes.bar(np.arange(2) + 0.27 * (k - 1), values, 0.25, color=colour, label=label)
            axes.bar_label(bars, fmt="%.1f")
        axes.set(title=title, xticks=range(2), xticklabels=FABS)
        axes.margins(y=0.12)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)


def on_smt2020(data, store, replications, names):
    # These fabs have hot lots and long setups, without regard to which any rule clogs them.
    published = [f"priority,setup,{name}" for name in names]
    first, *later = fabdispatch.TEST_SEEDS[:replications]
    for fab in FABS:
        run_missing(data, store, fab, ["model", *OURS, *published], first)
        for seed in later:
            run_missing(data, store, fab, ["model", "pretrained"], seed)
        print_smt2020(store, fab, published)
    picture = render_plot(partial(draw, store, published), height=3.4)
    (Path(__file__).parent.parent / "docs/smt2020.png").write_bytes(picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("fabs", choices=["default", "generated", "smt2020"])
    parser.add_argument("folders", type=Path, nargs="*", metavar="DATA STORE")
    parser.add_argument("--replications", type=int, default=4, help="of SMT2020")
    parser.add_argument("--rules", nargs="+", default=PUBLISHED, help="to run in SMT2020")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    if arguments.fabs == "smt2020":
        on_smt2020(*arguments.folders, arguments.replications, arguments.rules)
    elif arguments.fabs == "generated":
        on_generated_fabs(arguments.workers)
    else:
        on_the_default_fab(arguments.workers)
