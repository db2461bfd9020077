"""Lagrange multipliers: what training adds to a fab's cost, so that it is not bought with harm.

They are in the cost's own unit, weighted hours. `violation` is for breaking a queue-time limit.
A lot type's entry in `tails` is for each hour that a lot stays beyond its entry in `limits`.
"""

from typing import TypedDict

import numpy as np

from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.evaluation.fab.replication import Run
from fabdispatch.evaluation.intervals import Values, below_zero, estimate, paired

_NO_LIMIT = 1e9


class Multipliers(TypedDict):
    violation: float
    tails: list[float]
    limits: list[float]  # Days in the fab.


def _constrained(runs: list[Run]) -> list[Values]:
    """Over the runs: violations, and then each lot type's 95th-percentile cycle time."""
    tails = ([own["cycle_time_p95_days"] for own in run["lot_types"].values()] for run in runs)
    return [[run["queue_time_violations"] for run in runs], *zip(*tails, strict=True)]


def first_multipliers(baselines: list[list[Run]], step_hours: float) -> Multipliers:
    tails = [[estimate(own)["mean"] or _NO_LIMIT for own in _constrained(b)[1:]] for b in baselines]
    # Somewhat short of the percentile, so that enough lots pass it to learn from. They start low:
    # over a few days they favour old lots at any cost to young ones, which is dear later.
    limits = (0.95 * np.min(tails, axis=0)).tolist()
    return Multipliers(violation=1.5 * step_hours, tails=[0.2] * len(limits), limits=limits)


def next_multipliers(old: Multipliers, runs: list[Run], baselines: list[list[Run]]) -> Multipliers:
    """One triples while its figure is worse than a baseline's, and eases once it is better."""
    values = [old["violation"], *old["tails"]]
    for k, (own, *others) in enumerate(zip(*map(_constrained, [runs, *baselines]), strict=True)):
        differences = [paired(own, other) for other in others]
        worse = any((difference["mean"] or 0) > 0 for difference in differences)
        values[k] *= 3 if worse else 0.7 if all(map(below_zero, differences)) else 1
    return Multipliers(violation=values[0], tails=values[1:], limits=old["limits"])


def penalised_cost(simulation: Simulation, multipliers: Multipliers) -> float:
    """The weighted hours since time zero, with what the multipliers add."""
    floor = simulation.floor
    stays = [(c.lot_type, c.completed - c.released) for c in floor.completions if not c.initial]
    stays += [(x.lot_type, floor.now - x.released) for x in floor.lots.values() if not x.initial]
    lot_types, minutes = np.array(stays).reshape(-1, 2).T
    tails, limits = np.array([multipliers["tails"], multipliers["limits"]])[
        :, lot_types.astype(int)
    ]
    overstay = tails @ np.maximum(minutes - limits * DAY, 0)
    hours = (floor.weighted_minutes() + overstay) / HOUR
    return hours + multipliers["violation"] * floor.violations
