"""Fine-tuned models against the best of the expert and every rule, on the test seeds.

python benchmarks/finetuning.py pretrained tuned.safetensors
python benchmarks/finetuning.py pretrained --load 0.95
python benchmarks/finetuning.py minifab.safetensors --fab minifab
"""

import argparse
from functools import partial

from tabulate import tabulate
from tune_atcs import tune

import fabdispatch
from fabdispatch.evaluation.fab.statistics import compare
from fabdispatch.evaluation.intervals import spell
from fabdispatch.rules import FAB_RULES, atcs


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+")
    parser.add_argument("--fab", default="default")
    parser.add_argument("--load", type=float, default=1.0)
    arguments = parser.parse_args()
    where = {"fab": arguments.fab, "load": arguments.load}
    tuned = tune(**where)[0]
    rivals = {name: name for name in [*FAB_RULES, "model", "expert"]}
    if tuned != {"k1": 120, "k2": 1}:
        rivals[f"atcs {tuned}"] = partial(atcs, **tuned)
    policies = rivals | {name: name for name in arguments.models}
    comparison = fabdispatch.evaluate(policies=policies, **where)
    cost = {name: own["cost"] for name, own in comparison.summary.items()}
    ranked = sorted(rivals, key=lambda name: cost[name]["mean"])
    runs = {name: comparison.runs_of(name) for name in cost}
    rows = []
    for name in [*dict.fromkeys([*ranked[:3], "expert"]), *arguments.models]:
        versus = compare(runs[name], runs[ranked[0]])
        change = f"{versus['cost']['mean'] / cost[ranked[0]]['mean']:+.1%}"
        figures = spell(cost[name]), spell(versus["cost"], sign="+"), change
        rows.append([name, *figures, versus["verdict"], "; ".join(versus["worse"])])
    header = "Policy", "Cost", f"Less {ranked[0]}'s", "Change", "Verdict", "Worse in"
    print(comparison.caption(), f"Tuned atcs: {tuned}", tabulate(rows, header, "github"), sep="\n")


if __name__ == "__main__":
    main()
