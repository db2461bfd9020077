"""The search for the parameters of `atcs`, never on test seeds. Its defaults suit the default fab.

python benchmarks/tune_atcs.py
"""

from functools import partial

import fabdispatch
from fabdispatch.rules import atcs

GRID = {"k1": (7.5, 30, 120, 480, 1920), "k2": (0.1, 0.3, 1, 3, 10)}


def tune(fab="default", **options):
    """Try each parameter's neighbours on the grid, from the defaults, until neither moves."""
    best, costs, before = {"k1": 120, "k2": 1}, {}, None
    while best != before:
        before = best
        for name, values in GRID.items():
            at = values.index(best[name])
            near = [best[name], *values[max(at - 1, 0) : at + 2]]
            line = {str(best | {name: value}): best | {name: value} for value in near}
            new = {key: partial(atcs, **own) for key, own in line.items() if key not in costs}
            if new:
                found = fabdispatch.evaluate(fab, new, **{"seed": 0, "replications": 12} | options)
                costs |= {key: own["cost"]["mean"] for key, own in found.summary.items()}
            best = line[min(line, key=costs.get)]
    return best, costs


if __name__ == "__main__":
    for setting, cost in sorted(tune(progress=True)[1].items(), key=lambda item: item[1]):
        print(f"{setting:<28}{cost:.2f}")
