"""What may be concluded from a fab's replications."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fabdispatch.evaluation.fab.histograms import merged
from fabdispatch.evaluation.fab.replication import Run
from fabdispatch.evaluation.fab.verdicts import (
    WITHHELD,
    harms_not_ruled_out,
    harms_of,
    too_short,
    verdict_of,
)
from fabdispatch.evaluation.intervals import Estimate, above_zero, estimate, paired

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
    *["wip", "held", "queue_time_violations"],
]
_SHARES = {
    *["on_time", "batch_fill", "availability", "utilisation"],
    *["processing", "setup", "down", "maintenance", "idle"],
}


def wip_keeps_growing(runs: Sequence[Run]) -> bool:
    """True if work in progress rises through every quarter of the run, and by more than chance.

    The first quarter is left out of the size of the rise, since a fab may still be filling.
    """
    quarters = np.array([run["wip_trace"] for run in runs]).reshape(len(runs), 4, -1).mean(axis=2)
    mean = quarters.mean(axis=0)
    steady = bool((np.diff(mean) > 0).all() and mean[3] > max(1.05 * mean[1], mean[1] + 1))
    plain = len(runs) < 3 or mean[3] > 1.5 * mean[1]  # Runs that diverge differ too widely to test.
    return steady and bool(plain or above_zero(paired(quarters[:, 3], quarters[:, 1])))


def _column(rows: Sequence[Mapping[str, Any]], name: str) -> list[Any]:
    return [row[name] for row in rows]


def _estimates(rows: Sequence[Mapping[str, Any]], names: Iterable[str]) -> dict[str, Estimate]:
    return {
        name: estimate(_column(rows, name), 0, 1 if name in _SHARES else math.inf) for name in names
    }


def _estimates_by(part: str, runs: Sequence[Run]) -> dict[str, dict[str, Estimate]]:
    parts = _column(runs, part)
    return {name: _estimates(_column(parts, name), figures) for name, figures in parts[0].items()}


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
    """Sum runs up by policy.

    Args:
        runs: Every policy's runs, on the same seeds in the same order.

    Returns:
        For each policy, its estimates and, under `versus`, what `compare` says of it and the first
        policy at its load. That one in turn is compared with the very first.
    """
    by_policy: dict[str, list[Run]] = {}
    for run in runs:
        by_policy.setdefault(run["policy"], []).append(run)
    first = by_policy[runs[0]["policy"]]
    first_at: dict[float, list[Run]] = {}
    summary = {}
    for policy, own in by_policy.items():
        load = own[0]["load"]
        baseline = first_at.get(load, first)
        first_at.setdefault(load, own)
        groups = _estimates_by("tool_groups", own)
        longest_first = sorted(
            groups, key=lambda name: -(groups[name]["queue_length"]["mean"] or 0)
        )
        summary[policy] = {
            "load": load,
            **_estimates(own, FIGURES),
            "wip_keeps_growing": wip_keeps_growing(own),
            "versus": None if own is baseline else compare(own, baseline),
            "cycle_time_histogram": merged(_column(own, "cycle_time_histogram")),
            "lot_types": _estimates_by("lot_types", own),
            "tool_groups": {name: groups[name] for name in longest_first},
        }
    return summary
