"""Run policies from one warmed-up fab, and measure what each does with it."""

import copy
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.decision import Policy
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.envs.fab.sim.ledger import Completion, Totals

Run = dict[str, Any]
WIP_POINTS = 40


def replicate(episode: Episode, policies: Mapping[str, Policy], seed: int) -> list[Run]:
    warm = episode.begin(seed)
    runs = []
    for number, (name, policy) in enumerate(policies.items(), 1):
        simulation = warm if number == len(policies) else copy.deepcopy(warm)
        states, marks = _minutes_by_state(simulation), [simulation.floor.totals()]
        for day in np.linspace(episode.warmup, episode.end, WIP_POINTS + 1)[1:].tolist():
            simulation.run(day, policy, episode.control)
            marks.append(simulation.floor.totals())
        runs.append({"policy": name, "seed": seed} | _figures(episode, simulation, marks, states))
    return runs


def _figures(episode: Episode, simulation: Simulation, marks: list[Totals], states: Any) -> Run:
    floor = simulation.floor
    change = Totals(*(after - before for before, after in zip(marks[0], marks[-1], strict=True)))  # type: ignore[arg-type]
    finished = np.array(floor.completions[marks[0].completed :]).reshape(
        -1, len(Completion._fields)
    )
    raw = np.array(simulation.layout.raw_process_times)
    lot_types = finished[:, Completion._fields.index("lot_type")]
    wip = np.diff([mark.wip for mark in marks]) / np.diff([mark.hours for mark in marks])
    releases = episode.expected_releases
    return {
        "cost": change.cost / releases,
        "waiting_cost": change.waiting / releases,
        "tardiness_cost": change.tardiness / releases,
        "queue_time_cost": change.overrun / releases,
        "lot_steps": change.lot_steps,
        "released": change.released,
        "throughput": change.completed / episode.days,
        **_lot_figures(finished, raw),
        "wip": change.wip / change.hours,
        "queue_time_violations": change.violations,
        "wip_trace": wip.tolist(),
        "lot_types": {
            name: _lot_figures(finished[lot_types == number], raw)
            for number, name in enumerate(simulation.layout.fab.lot_types)
        },
        "tool_groups": {
            group.name: _shares(after, before, len(group.tools) * episode.days * DAY)
            for group, before, after in zip(
                floor.groups, states, _minutes_by_state(simulation), strict=True
            )
        },
    }


def _mean(values: np.ndarray) -> float | None:
    return float(values.mean()) if len(values) else None


def _lot_figures(finished: np.ndarray, raw: np.ndarray) -> dict[str, Any]:
    """Lots present at time zero count as completed, but have no known cycle time."""
    _, lot_type, released, due, completed, initial = finished.T
    known = initial == 0
    cycle_times = (completed - released)[known]
    raw_times = raw[lot_type[known].astype(int)]
    lateness = (completed - due)[known & np.isfinite(due)]
    return {
        "completed": len(finished),
        "cycle_time_days": _mean(cycle_times / DAY),
        "cycle_time_p95_days": float(np.quantile(cycle_times, 0.95) / DAY) if known.any() else None,
        "flow_factor": _mean(cycle_times[raw_times > 0] / raw_times[raw_times > 0]),
        "on_time": _mean(lateness <= 0),
        "tardiness_hours": _mean(np.maximum(lateness, 0) / HOUR),
    }


def _minutes_by_state(simulation: Simulation) -> list[Any]:
    totals: list[Any] = [Counter() for _ in simulation.floor.groups]
    for tool in simulation.floor.tools:
        totals[tool.group.number].update(tool.minutes_by_state(simulation.floor.now))
    return totals


def _shares(after: Any, before: Any, minutes: float) -> dict[str, float]:
    shares = {state: max(after[state] - before[state], 0.0) / minutes for state in after}
    availability = max(1 - shares["down"] - shares["maintenance"], 0.0)
    busy = shares["processing"] + shares["setup"]
    return shares | {
        "idle": max(availability - busy, 0.0),
        "availability": availability,
        "utilisation": min(busy / availability, 1.0) if availability else 0.0,
    }
