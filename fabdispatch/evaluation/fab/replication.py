"""Run policies from one warmed-up fab, and measure what each does with it."""

import copy
from collections.abc import Mapping
from operator import sub
from typing import Any, TypeVar

import numpy as np

from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.decision import Policy
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.clock import Reusable
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.envs.fab.sim.floor import Floor
from fabdispatch.envs.fab.sim.ledger import GroupTotals, Totals
from fabdispatch.evaluation.fab.histograms import histogram_of
from fabdispatch.evaluation.fab.levers import Lever

Run = dict[str, Any]
_Sums = TypeVar("_Sums", Totals, GroupTotals)
WIP_POINTS = 40
_LOT = np.dtype(
    [
        ("lot_type", int),
        ("minutes_in_fab", float),
        ("minutes_late", float),
        ("initial", bool),
        ("finished", bool),
    ]
)


class _WipTrace:
    """The mean of work in progress over each of `WIP_POINTS` equal stretches from now on."""

    def __init__(self, floor: Floor, end: float) -> None:
        self.floor = floor
        self.times = np.linspace(floor.now, end, WIP_POINTS + 1).tolist()
        self.readings = [floor.wip.read(floor.now)]
        for time in self.times[1:-1]:
            floor.clock.later(time, Reusable(), [self._read])

    def _read(self, _: object = None) -> None:
        self.readings.append(self.floor.wip.read(self.floor.now))

    def finish(self) -> list[float]:
        self._read()
        return (np.diff(self.readings) / np.diff(self.times)).tolist()


def replicate(
    episode: Episode,
    policies: Mapping[str, Policy],
    seed: int,
    levers: Mapping[str, Lever] | None = None,
) -> list[Run]:
    """Run each policy from one shared warm-up.

    Args:
        episode: What to run.
        policies: The policies, by name.
        seed: The seed of the fab's random draws.
        levers: What else changes as a policy takes over, by the policy's name.

    Returns:
        One run for each policy.
    """
    warm = episode.begin(seed)
    runs = []
    for number, (name, policy) in enumerate(policies.items(), 1):
        simulation = warm if number == len(policies) else copy.deepcopy(warm)
        if levers and name in levers:
            levers[name](simulation)
        runs.append({"policy": name, "seed": seed} | measure(episode, simulation, policy))
    return runs


def measure(episode: Episode, simulation: Simulation, policy: Policy) -> Run:
    """Let a policy settle, and then measure it over the days that count.

    Args:
        episode: What to run.
        simulation: The fab, on any day up to the first that counts. It is run to the last.
        policy: The policy.

    Returns:
        The run's figures.
    """
    floor = simulation.floor
    if episode.settle:
        simulation.run(episode.start, policy, episode.control)
    first, earlier = floor.totals(), [group.totals(floor.now) for group in floor.groups]
    trace = _WipTrace(floor, episode.end * DAY)
    simulation.run(episode.end, policy, episode.control)

    change = _change(first, floor.totals())
    lots = _lots_since(simulation, first.completed)
    raw = np.array(simulation.layout.raw_process_times)
    releases = episode.expected_releases
    last_finish = floor.completions[-1].completed / DAY if change.completed else None
    return {
        "days_in_control": episode.settle + episode.days,
        "cost": change.cost / releases,
        "waiting_cost": change.waiting / releases,
        "tardiness_cost": change.tardiness / releases,
        "queue_time_cost": change.overrun / releases,
        "lot_steps": change.lot_steps,
        "released": change.released,
        "throughput": change.completed / episode.days,
        "completed_in_all": len(floor.completions),
        "last_finish_days": None if last_finish is None else last_finish - episode.start,
        **_lot_figures(lots, raw),
        "wip": change.wip / change.hours,
        "held": change.held / change.hours,
        "queue_time_violations": change.violations,
        "wip_trace": trace.finish(),
        "cycle_time_histogram": histogram_of(lots["minutes_in_fab"][_has_cycle_time(lots)] / DAY),
        "lot_types": {
            name: _lot_figures(lots[lots["lot_type"] == number], raw)
            for number, name in enumerate(simulation.layout.fab.lot_types)
        },
        "tool_groups": {
            group.name: _group_figures(
                _change(before, group.totals(floor.now)), len(group.tools), episode.days * DAY
            )
            for group, before in zip(floor.groups, earlier, strict=True)
        },
    }


def _change(before: _Sums, after: _Sums) -> _Sums:
    return type(after)(*map(sub, after, before))


def _lots_since(simulation: Simulation, skipped: int) -> np.ndarray:
    """The lots that finished after the first `skipped`, and those still inside."""
    floor = simulation.floor
    finished = [
        (lot.lot_type, lot.completed - lot.released, lot.completed - lot.due, lot.initial, True)
        for lot in floor.completions[skipped:]
    ]
    inside = [
        (lot.lot_type, floor.now - lot.released, floor.now - lot.due, lot.initial, False)
        for lot in (floor.lots | floor.held).values()
    ]
    return np.array(finished + inside, _LOT)


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def _p95(values: np.ndarray) -> float | None:
    return float(np.quantile(values, 0.95)) if len(values) else None


def _has_cycle_time(lots: np.ndarray) -> np.ndarray:
    """Lots present at time zero have a due date, but no known release."""
    return lots["finished"] & ~lots["initial"]


def _lot_figures(lots: np.ndarray, raw: np.ndarray) -> dict[str, Any]:
    days, finished = lots["minutes_in_fab"] / DAY, lots["finished"]
    known = _has_cycle_time(lots)
    raw_days = raw[lots["lot_type"][known]] / DAY
    lateness = lots["minutes_late"][finished & np.isfinite(lots["minutes_late"])]
    p95 = _p95(days[known])
    return {
        "completed": int(finished.sum()),
        "unfinished": int((~finished).sum()),
        "cycle_time_days": _mean(days[known]),
        "cycle_time_sd_days": float(days[known].std(ddof=1)) if known.sum() > 1 else None,
        "cycle_time_p95_days": p95,
        # A starved lot never finishes, but it is known to be in the tail once it is old enough.
        "time_in_fab_p95_days": _p95(days[known | (days > (p95 or 0))]),
        "flow_factor": _mean(days[known][raw_days > 0] / raw_days[raw_days > 0]),
        "on_time": _mean(lateness <= 0),
        "tardiness_hours": _mean(np.maximum(lateness, 0) / HOUR),
    }


def _group_figures(sums: GroupTotals, tools: int, minutes: float) -> dict[str, float | None]:
    def share(tool_minutes: float) -> float:
        return min(max(tool_minutes / (tools * minutes), 0.0), 1.0)  # Rounding can pass the ends.

    availability = 1 - share(sums.down + sums.maintenance)
    busy = share(sums.processing + sums.setup)
    return {
        "queue_length": max(sums.queue_minutes, 0.0) / minutes,
        "waiting_hours": sums.queue_minutes / sums.visits / HOUR if sums.visits else None,
        "batch_fill": sums.batch_wafers / sums.batch_room if sums.batch_room else None,
        "queue_time_violations": sums.violations,
        "processing": share(sums.processing),
        "setup": share(sums.setup),
        "down": share(sums.down),
        "maintenance": share(sums.maintenance),
        "idle": max(availability - busy, 0.0),
        "availability": availability,
        "utilisation": min(busy / availability, 1.0) if availability else 0.0,
    }
