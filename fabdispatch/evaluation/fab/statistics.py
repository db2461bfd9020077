"""What may be concluded from a fab's replications."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fabdispatch.evaluation.fab.replication import Run
from fabdispatch.evaluation.intervals import Estimate, above_zero, below_zero, estimate, paired

LOT_FIGURES = [
    "completed",
    "cycle_time_days",
    "cycle_time_p95_days",
    "flow_factor",
    "on_time",
    "tardiness_hours",
]
FIGURES = [
    *["cost", "waiting_cost", "tardiness_cost", "queue_time_cost", "throughput"],
    *LOT_FIGURES,
    *["wip", "queue_time_violations"],
]


def wip_keeps_growing(runs: Sequence[Run]) -> bool:
    """True if work in progress rises through every quarter of the run, and by more than chance.

    The first quarter is left out of the size of the rise, since a fab may still be filling.
    """
    quarters = np.array([run["wip_trace"] for run in runs]).reshape(len(runs), 4, -1).mean(axis=2)
    mean = quarters.mean(axis=0)
    steady = bool((np.diff(mean) > 0).all() and mean[3] > max(1.05 * mean[1], mean[1] + 1))
    plain = len(runs) < 3 or mean[3] > 1.5 * mean[1]  # Runs that diverge differ too widely to test.
    return steady and bool(plain or above_zero(paired(quarters[:, 3], quarters[:, 1])))


def _column(runs: Sequence[Run], *keys: str) -> list[Any]:
    values: list[Any] = list(runs)
    for key in keys:
        values = [value[key] for value in values]
    return values


def harms_of(runs: Sequence[Run], baseline: Sequence[Run]) -> list[str]:
    """What is significantly worse than under the baseline, of the things a gain may not cost."""

    def difference(*keys: str) -> Estimate:
        return paired(_column(runs, *keys), _column(baseline, *keys))

    harms = ["throughput"] if below_zero(difference("throughput")) else []
    if above_zero(difference("queue_time_violations")):
        harms.append("queue-time violations")
    for name in runs[0]["lot_types"]:
        keys = ("lot_types", name, "cycle_time_p95_days")
        # A type that is starved outright finishes no lot, so it has no cycle time to compare.
        starved = not any(_column(runs, *keys)) and all(_column(baseline, *keys))
        if starved or above_zero(difference(*keys)):
            harms.append(f"95th-percentile cycle time of {name}")
    return harms


def verdict_of(cost_difference: Estimate, harms: Sequence[str]) -> str:
    if cost_difference["low"] is None:
        return "unknown"
    if below_zero(cost_difference):
        return "trade-off" if harms else "gain"
    return "worse" if above_zero(cost_difference) else "no clear difference"


def compare(runs: Sequence[Run], baseline: Sequence[Run]) -> dict[str, Any]:
    differences = {name: paired(_column(runs, name), _column(baseline, name)) for name in FIGURES}
    harms = harms_of(runs, baseline)
    verdict = verdict_of(differences["cost"], harms)
    return {"policy": baseline[0]["policy"], "verdict": verdict, "worse": harms, **differences}


def summarise(runs: Sequence[Run]) -> dict[str, dict[str, Any]]:
    """For each policy, its estimates and, under `versus`, its differences from the first policy."""
    by_policy: dict[str, list[Run]] = {}
    for run in runs:
        by_policy.setdefault(run["policy"], []).append(run)
    baseline = by_policy[runs[0]["policy"]]
    return {
        policy: {
            **{name: estimate(_column(own, name)) for name in FIGURES},
            "wip_keeps_growing": wip_keeps_growing(own),
            "versus": None if own is baseline else compare(own, baseline),
            **{
                part: {
                    name: {key: estimate(_column(own, part, name, key)) for key in figures}
                    for name, figures in own[0][part].items()
                }
                for part in ("lot_types", "tool_groups")
            },
        }
        for policy, own in by_policy.items()
    }
