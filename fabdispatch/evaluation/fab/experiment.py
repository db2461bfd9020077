"""Run the rows of a comparison: all on the same seeds, sharing each fab's warm-up."""

import copy
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fabdispatch._util.parallel import Workers, as_finished, worker_count
from fabdispatch._util.progress import progress_bar
from fabdispatch.datasets.fab.times import DAY
from fabdispatch.decision import Checked, Decision, Policy, feature_set_of
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.evaluation.fab.capacity import capacity_of
from fabdispatch.evaluation.fab.comparison import Comparison
from fabdispatch.evaluation.fab.duration import expected_seconds, spell_duration
from fabdispatch.evaluation.fab.levers import Lever
from fabdispatch.evaluation.fab.replication import Run, replicate
from fabdispatch.evaluation.partial_results import keeping

_SAMPLES, _DECISIONS_A_SAMPLE = 20, 10


@dataclass(frozen=True)
class Scenario:
    """One fab, and the rows of a comparison that share its warm-up.

    Attributes:
        label: What sets the fab apart from the user's first; empty if nothing does.
        load: The factor by which its release rates were multiplied.
        episode: What to run.
        policies: Each row's policy, by the row's name.
        levers: The levers of the rows that have one.
    """

    label: str
    load: float
    episode: Episode
    policies: Mapping[str, Policy]
    levers: Mapping[str, Lever]


def _replicate(scenario: Scenario, rows: Sequence[str], seed: int) -> list[Run]:
    policies = {row: scenario.policies[row] for row in rows}
    runs = replicate(scenario.episode, policies, seed, scenario.levers)
    return [run | {"load": scenario.load} for run in runs]


def _sample(episode: Episode, simulation: Simulation, features: str) -> list[Decision]:
    """Decisions from a few days after the warm-up, with the model's ranking in between."""
    decisions = []
    ends = episode.warmup + np.linspace(0, min(episode.days, 5), _SAMPLES + 1)[1:]
    for end in ends.tolist():
        simulation.take_control(episode.control)
        for _ in range(_DECISIONS_A_SAMPLE):
            if not simulation.advance(end * DAY):
                break
            decisions.append(simulation.decision(features))
            simulation.start(0)
        simulation.run(end)
    return decisions


def _cautions(scenario: Scenario, seed: int) -> list[str]:
    """What the fab's file shows by itself, and what models say of the decisions in it."""
    episode = scenario.episode
    cautions = capacity_of(episode.layout, episode.start + episode.days / 2).notes
    checked = {
        name: policy
        for name, policy in scenario.policies.items()
        if isinstance(policy, Checked) and name not in scenario.levers
    }
    if checked:
        warm = episode.begin(seed)
        for name, policy in checked.items():
            features = feature_set_of(policy, episode.layout.schemas, "full")
            if decisions := _sample(episode, copy.deepcopy(warm), features):
                cautions += [f"{name}: {caution}" for caution in policy.check(decisions)]
    return cautions


def run_scenarios(
    scenarios: Sequence[Scenario], seeds: Sequence[int], workers: Workers, progress: bool
) -> Comparison:
    """Run every row on every seed.

    Args:
        scenarios: The fabs and their rows. No row's name may repeat, and the first is the baseline.
        seeds: The replications' seeds.
        workers: Where to run.
        progress: Whether to say how long it will take, and show a bar.

    Returns:
        The comparison.
    """
    names = [name for scenario in scenarios for name in scenario.policies]
    # Rows share a seed's warm-up, unless that would leave cores without work.
    shares = math.ceil(worker_count(workers) / len(seeds) / len(scenarios))
    tasks = [
        (scenario, list(scenario.policies)[k::shares], seed)
        for seed in seeds
        for scenario in scenarios
        for k in range(min(shares, len(scenario.policies)))
    ]
    first, total = scenarios[0].episode, len(seeds) * len(names)
    if progress:
        seconds = len(seeds) * sum(
            expected_seconds(s.episode, s.policies.values()) for s in scenarios
        )
        wait = spell_duration(seconds / min(worker_count(workers), len(tasks)))
        days = first.settle + first.days
        print(f"{total} run{'s' * (total > 1)} of {days:g} days will take {wait}.", file=sys.stderr)
    cautions: dict[str, str] = {}
    for scenario in scenarios:
        for note in _cautions(scenario, seeds[0]):
            cautions.setdefault(note, f"With {scenario.label}: {note}" if scenario.label else note)
    runs: list[Run] = []
    with (
        progress_bar(total=total, desc="evaluate", unit="run", progress=progress) as bar,
        keeping("runs", progress) as keep,
    ):
        for finished in as_finished(_replicate, tasks, workers):
            runs += finished
            for run in finished:
                keep(run)
            bar.update(len(finished))
    runs.sort(key=lambda run: (names.index(run["policy"]), run["seed"]))
    name = first.layout.fab.name
    return Comparison(name, first.days, first.warmup, first.settle, runs, (*cautions.values(),))
