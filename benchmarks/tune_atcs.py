"""The grid search behind the defaults of `atcs`, on the default fab and never on test seeds."""

from functools import partial

import fabdispatch
from fabdispatch.rules import atcs

if __name__ == "__main__":
    grid = {
        f"k1={k1} k2={k2}": partial(atcs, k1=k1, k2=k2)
        for k1 in (15, 30, 60, 120)
        for k2 in (0.3, 1, 3, 10)
    }
    summary = fabdispatch.evaluate("default", grid, seed=0, replications=12, progress=True).summary
    for name in sorted(grid, key=lambda name: summary[name]["cost"]["mean"]):
        print(f"{name:<16}{summary[name]['cost']['mean']:.2f}")
