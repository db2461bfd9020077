"""Fine-tuned models against the best of the expert and every rule, on the test seeds.

python benchmarks/finetuning.py pretrained linear.safetensors
python benchmarks/finetuning.py pretrained --load 0.95
python benchmarks/finetuning.py minifab.safetensors --fab minifab
"""

import argparse
import tomllib
from functools import partial
from importlib.resources import files

from tabulate import tabulate
from tune_atcs import tune

import fabdispatch
from fabdispatch.datasets.fab.times import to_minutes
from fabdispatch.evaluation.fab.statistics import compare
from fabdispatch.evaluation.intervals import spell
from fabdispatch.rules import FAB_RULES, atcs


def loaded(name, load):
    """A built-in fab whose releases come `load` times as often."""

    def sooner(time):
        if isinstance(time, dict):
            return {law: sooner(mean) for law, mean in time.items()}
        return to_minutes(time) / load

    model = tomllib.loads(
        files("fabdispatch.datasets").joinpath(f"fab/built_in/{name}.toml").read_text()
    )
    for lots in model["lot_types"].values():
        for release in lots["releases"]:
            release |= {key: sooner(release[key]) for key in ("at", "every") if key in release}
    return fabdispatch.load_fab(model)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+")
    parser.add_argument("--fab", default="default", choices=["default", "minifab"])
    parser.add_argument("--load", type=float, default=1.0)
    arguments = parser.parse_args()
    fab = loaded(arguments.fab, arguments.load)
    tuned = tune(fab)[0]
    rivals = {name: name for name in [*FAB_RULES, "model", "expert"]}
    if tuned != {"k1": 120, "k2": 1}:
        rivals[f"atcs {tuned}"] = partial(atcs, **tuned)
    comparison = fabdispatch.evaluate(fab, rivals | {name: name for name in arguments.models})
    cost = {name: own["cost"] for name, own in comparison.summary.items()}
    ranked = sorted(rivals, key=lambda name: cost[name]["mean"])
    runs = {name: [run for run in comparison.runs if run["policy"] == name] for name in cost}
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
