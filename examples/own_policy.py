"""Your own policy against the heuristics: tune it on some seeds, and compare it on others."""

from functools import partial

import numpy as np

import fabdispatch


def patient_with_setups(d: fabdispatch.Decision, patience: float) -> np.ndarray:
    """Favour long waits of heavy lots; an hour of setup counts against `patience` hours of them."""
    return d.weight * d.waiting_time - patience * d.setup_time


tried = {f"patience {p}": partial(patient_with_setups, patience=p) for p in (1, 10, 100)}
tuning = fabdispatch.evaluate("default", tried, days=10, replications=3, seed=0, workers=1)
best = min(tried, key=lambda name: tuning.summary[name]["cost"]["mean"])
print(f"Best on the tuning seeds: {best}", end="\n\n")

# Without `seed` these are the test seeds, which must play no part in tuning.
policies = {"fifo": "fifo", "cr": "cr", "atcs": "atcs", "mine": tried[best]}
print(fabdispatch.evaluate("default", policies, days=20, replications=4, workers=1))
