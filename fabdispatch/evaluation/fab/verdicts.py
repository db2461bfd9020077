"""Whether a lower cost is a gain: it must come from a long enough run, and rule harm out."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean

from fabdispatch.evaluation.fab.lengths import CYCLES_TO_SETTLE
from fabdispatch.evaluation.fab.replication import Run
from fabdispatch.evaluation.intervals import (
    ROUNDING,
    Estimate,
    Values,
    above_zero,
    below_zero,
    bound,
    differences,
    estimate,
)

# How much worse than the baseline still counts as no harm. docs/evaluation.md gives the reasons.
THROUGHPUT_MARGIN = 0.005
VIOLATION_MARGIN = 0.10
VIOLATIONS_PER_LOT = 0.01
TAIL_MARGIN = 0.05
RARE_TAIL_MARGIN = 0.10
RARE_LOTS = 100  # With fewer in a run, under five lots lie beyond the 95th percentile.

NOT_RULED_OUT = "costs less; harm not ruled out"
WITHHELD = "withheld"


@dataclass(frozen=True)
class _Guard:
    """Something that a gain may not cost. `losses` says how much worse it is on each seed."""

    name: str
    losses: list[float]
    margin: float


def _mean(values: Values) -> float:
    return estimate(values)["mean"] or 0.0


def _figure(names: Sequence[str], *policies: Sequence[Run]) -> list[Values]:
    """Each policy's values of the first of these figures that all of them have.

    Runs in the checkpoints of release 0.3.0 have only the last.
    """
    name = next(name for name in names if all(name in runs[0] for runs in policies))
    return [[run[name] for run in runs] for runs in policies]


def _guards(runs: Sequence[Run], baseline: Sequence[Run]) -> Iterator[_Guard]:
    # Lots are counted from the state that the policies share. From a later day, chance in where
    # each stood on that day would swamp the margin.
    finished, usual = _figure(["completed_in_all", "completed"], runs, baseline)
    lots = fmean(run["completed"] for run in baseline)
    in_control = fmean(run["throughput"] for run in baseline) * runs[0].get("days_in_control", 0)
    margin = max(THROUGHPUT_MARGIN * in_control, 1)
    yield _Guard("throughput", differences(usual, finished), margin)

    broken, usual = _figure(["queue_time_violations"], runs, baseline)
    margin = max(VIOLATION_MARGIN * _mean(usual), VIOLATIONS_PER_LOT * lots)
    yield _Guard("queue-time violations", differences(broken, usual), margin)

    for name in runs[0]["lot_types"]:
        of_type = [[run["lot_types"][name] for run in own] for own in (runs, baseline)]
        tails, usual_tails = _figure(["time_in_fab_p95_days", "cycle_time_p95_days"], *of_type)
        if not any(tails):
            continue  # No lot of this type was in the fab.
        finished, usual = _figure(["completed"], *of_type)
        share = RARE_TAIL_MARGIN if _mean(usual) < RARE_LOTS else TAIL_MARGIN
        # If none ever finishes, their time so far says nothing of how long they will take.
        margin = share * _mean(usual_tails) if any(finished) else -math.inf
        losses = differences(tails, usual_tails)
        yield _Guard(f"95th-percentile cycle time of {name}", losses, margin)


def harms_not_ruled_out(runs: Sequence[Run], baseline: Sequence[Run]) -> list[str]:
    """What is worse than under the baseline, or may be by more than its margin. A gain has none.

    Args:
        runs: A policy's runs.
        baseline: The baseline's runs, on the same seeds in the same order.

    Returns:
        The names of `harms_of`, and of the figures whose one-sided 95% bound is past its margin.
    """
    worse, guards = harms_of(runs, baseline), _guards(runs, baseline)
    return [g.name for g in guards if g.name in worse or bound(g.losses, 0.95) > g.margin]


def harms_of(runs: Sequence[Run], baseline: Sequence[Run]) -> list[str]:
    """What is clearly worse than under the baseline, of the things that a gain may not cost.

    Args:
        runs: A policy's runs.
        baseline: The baseline's runs, on the same seeds in the same order.

    Returns:
        The figures, by name.
    """
    guards = list(_guards(runs, baseline))
    level = 0.05 / len(guards)  # Or, among twenty lot types, chance alone would find one.
    return [guard.name for guard in guards if bound(guard.losses, level) > ROUNDING]


def cycle_days_of(runs: Sequence[Run]) -> float:
    """Cycle time by Little's law, which also counts initial lots and those still inside.

    Args:
        runs: One policy's runs.

    Returns:
        Days; infinite if no lot finished.
    """
    throughput = fmean(run["throughput"] for run in runs)
    return fmean(run["wip"] for run in runs) / throughput if throughput else math.inf


def too_short(*policies: Sequence[Run]) -> str | None:
    """Say why the runs were too short to judge policies by, if they were.

    The quickest policy sets the need, so that one which clogs the fab is still called worse.

    Args:
        *policies: Each policy's runs.

    Returns:
        A sentence, or None if the runs were long enough or no lot was left at their end.
    """
    cycle, days = min(map(cycle_days_of, policies)), policies[0][0]["days_in_control"]
    unfinished = any(run["unfinished"] for runs in policies for run in runs)
    if days >= CYCLES_TO_SETTLE * cycle or not unfinished:
        return None
    if cycle == math.inf:
        return f"The run is short: no lot finished in it. Raise `days=` above {days:g}."
    return (
        f"The run is short: a policy decides for {days:g} days, and a lot takes about {cycle:.3g}, "
        "so the figures mostly show the state that the policy took over. Let `settle=` and "
        f"`days=` add up to more than {CYCLES_TO_SETTLE * cycle:.3g}, or leave both out."
    )


def verdict_of(
    cost_difference: Estimate, worse: Sequence[str], not_ruled_out: Sequence[str] = ()
) -> str:
    """The verdict on runs that were long enough.

    Args:
        cost_difference: The policy's cost less the baseline's, paired.
        worse: What `harms_of` returns.
        not_ruled_out: What `harms_not_ruled_out` returns.

    Returns:
        "gain", "costs less; harm not ruled out", "trade-off", "worse", "no clear difference",
        or "unknown" where there is no interval.
    """
    if cost_difference["low"] is None:
        return "unknown"
    if not below_zero(cost_difference):
        return "worse" if above_zero(cost_difference) else "no clear difference"
    if worse:
        return "trade-off"
    return NOT_RULED_OUT if not_ruled_out else "gain"
