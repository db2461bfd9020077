"""What training on a fab adds to its cost, so that a low cost is not bought with poor service.

Prices are in the cost's own unit, weighted hours. `violation` is for breaking a queue-time limit.
A lot type's entry in `tails` is for each hour that a lot stays beyond its entry in `limits`.
"""

from typing import Any, TypedDict

import numpy as np

from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.evaluation.fab.replication import Run
from fabdispatch.evaluation.intervals import Values, below_zero, estimate, paired

_NO_LIMIT = 1e9


class Prices(TypedDict):
    violation: float
    tails: list[float]
    limits: list[float]  # Days in the fab.


def _guarded(runs: list[Run]) -> list[Values]:
    """Over the runs: violations, and then each lot type's 95th-percentile cycle time."""
    tails = ([own["cycle_time_p95_days"] for own in run["lot_types"].values()] for run in runs)
    return [[run["queue_time_violations"] for run in runs], *zip(*tails, strict=True)]


def first_prices(standards: list[list[Run]]) -> Prices:
    means = [[estimate(own)["mean"] or _NO_LIMIT for own in _guarded(s)[1:]] for s in standards]
    # Somewhat short of the percentile, so that enough lots pass it to learn from. The prices start
    # low: over a few days they favour old lots at any cost to young ones, which is dear later.
    limits = (0.95 * np.min(means, axis=0)).tolist()
    return Prices(violation=2.0, tails=[0.2] * len(limits), limits=limits)


def next_prices(old: Prices, runs: list[Run], standards: list[list[Run]]) -> Prices:
    """A price triples while what it guards is worse than a standard, and eases once better."""
    prices = [old["violation"], *old["tails"]]
    for k, (own, *others) in enumerate(zip(*map(_guarded, [runs, *standards]), strict=True)):
        differences = [paired(own, other) for other in others]
        worse = any((difference["mean"] or 0) > 0 for difference in differences)
        prices[k] *= 3 if worse else 0.7 if all(map(below_zero, differences)) else 1
    return Prices(violation=prices[0], tails=prices[1:], limits=old["limits"])


def running_cost(simulation: Simulation, prices: Prices) -> float:
    floor = simulation.floor
    return floor.weighted_minutes() / HOUR + prices["violation"] * floor.violations


def tail_costs(simulation: Simulation, prices: Prices, minutes: Any) -> np.ndarray:
    """What overstaying had cost by each of these past times."""
    floor = simulation.floor
    stays = [(c.lot_type, c.released, c.completed) for c in floor.completions if not c.initial]
    stays += [(x.lot_type, x.released, floor.now) for x in floor.lots.values() if not x.initial]
    lot_types, released, left = np.array(stays).reshape(-1, 3).T
    tails, limits = np.array([prices["tails"], prices["limits"]])[:, lot_types.astype(int)]
    due = released + limits * DAY
    late = left > due
    # The cost rises in straight lines, between the times that lots pass their limits or leave.
    times, slopes = np.r_[0.0, due[late], left[late]], np.r_[0.0, tails[late], -tails[late]]
    order = np.argsort(times, kind="stable")
    rises = np.diff(times[order]) * np.cumsum(slopes[order])[:-1]
    return np.interp(minutes, times[order], np.r_[0.0, np.cumsum(rises)]) / HOUR
