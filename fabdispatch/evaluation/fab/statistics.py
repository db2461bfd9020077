"""What may be concluded from a fab's replications."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fabdispatch.evaluation.fab.replication import Run
from fabdispatch.evaluation.fab.verdicts import (
    WITHHELD,
    harms_not_ruled_out,
    harms_of,
    too_short,
    verdict_of,
)
from fabdispatch.evaluation.intervals import above_zero, estimate, paired

LOT_FIGURES = [
    "completed",
    "cycle_time_days",
    "cycle_time_sd_days",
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


def compare(runs: Sequence[Run], baseline: Sequence[Run]) -> dict[str, Any]:
    """Compare a policy with a baseline.

    Args:
        runs: The policy's runs.
        baseline: The baseline's runs, on the same seeds in the same order.

    Returns:
        Each figure's paired difference, the `verdict`, and its grounds: `worse`, `not_ruled_out`
        and `too_short`.
    """
    changes = {name: paired(_column(runs, name), _column(baseline, name)) for name in FIGURES}
    worse, possible = harms_of(runs, baseline), harms_not_ruled_out(runs, baseline)
    short = too_short(runs, baseline)
    return {
        "policy": baseline[0]["policy"],
        "verdict": WITHHELD if short else verdict_of(changes["cost"], worse, possible),
        "worse": worse,
        "not_ruled_out": possible,
        "too_short": short,
        **changes,
    }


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
