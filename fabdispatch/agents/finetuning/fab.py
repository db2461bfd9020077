"""A fab as a problem: its cost, and the service that a lower cost may not be bought with."""

import gc
import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from fabdispatch._util.parallel import in_order
from fabdispatch.agents.finetuning.prices import first_prices, next_prices
from fabdispatch.agents.finetuning.problem import Problem
from fabdispatch.agents.model.model import Model
from fabdispatch.decision import Decision, Policy
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.live import FabEpisodes, LiveFab
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.envs.protocol import decisions_under
from fabdispatch.evaluation.fab.replication import Run, replicate
from fabdispatch.evaluation.fab.statistics import harms_of
from fabdispatch.evaluation.intervals import above_zero, paired

_WINDOW_STEPS = 4000
_SAMPLED_DECISIONS = 2000


@contextmanager
def uncollected() -> Iterator[None]:
    """Copying fabs sets the garbage collector off on all of torch's objects, again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def copies(original: Simulation, count: int) -> Iterator[Simulation]:
    """Through pickle, in memory, which is much quicker than `deepcopy`."""
    frozen = pickle.dumps(original)
    return (pickle.loads(frozen) for _ in range(count))


@dataclass
class FabProblem(Problem):
    episode: Episode
    rival: Policy
    rival_name: str
    trade_off: bool = False
    _warm: Simulation | None = field(default=None, init=False)

    def describe(self) -> dict[str, Any]:
        episode, fab = self.episode, self.episode.layout.fab
        described = fab.model_dump_json(exclude_defaults=True)  # So a new key changes nothing.
        return {
            "fab": fab.name,
            "checksum": hashlib.sha256(described.encode()).hexdigest()[:16],
            "days": episode.days,
            "warmup": episode.warmup,
            "control": episode.control,
            "rival": self.rival_name,
        } | ({"trade-off": True} if self.trade_off else {})

    def runs(self, model: Policy, use: str) -> list[Run]:
        tasks = [(self.episode, {use: model}, seed) for seed in self.seeds(use)]
        return [runs[0] for runs in in_order(replicate, tasks, self.workers)]

    @property
    def warm(self) -> Simulation:
        self._warm = self._warm or self.episode.begin(self.seeds("training", 0, 1)[0])
        return self._warm

    def windows(self) -> int:
        """How many parts an episode is cut into, to compare copies of a fab over.

        Copies drift apart by chance, so a long window is noisy, and a short one short-sighted.
        """
        (simulation,), episode = copies(self.warm, 1), self.episode
        days, before = min(episode.days, 2.0), simulation.floor.lot_steps
        simulation.run(episode.warmup + days)
        steps = (simulation.floor.lot_steps - before) / days * episode.days
        return max(round(min(steps / _WINDOW_STEPS, episode.days)), 1)

    def sample_decisions(self, model: Model) -> list[Decision]:
        features = FabEpisodes(self.episode).features_for(model)
        fab = LiveFab(next(copies(self.warm, 1)), self.episode, features)
        return list(islice(decisions_under(model, fab), _SAMPLED_DECISIONS))

    def baselines(self, start: list[Run]) -> list[list[Run]]:
        if self.trade_off:
            return [start]
        rival = self.runs(self.rival, "validation")
        # Nobody would run a rival that clearly costs more than the start.
        dearer = above_zero(paired([run["cost"] for run in rival], [run["cost"] for run in start]))
        return [start] if dearer else [start, rival]

    def harms(self, runs: list[Run], baseline: list[Run]) -> list[str]:
        return harms_of(runs, baseline)

    def multipliers(self, runs: list[Run], baselines: list[list[Run]], previous: Any) -> Any:
        if not previous:
            return first_prices(baselines)
        return previous if self.trade_off else next_prices(previous, runs, baselines)


class Chains:
    """A fab for each shard, carried through an episode one window at a time."""

    def __init__(self, problem: FabProblem, windows: int) -> None:
        self.problem, episode = problem, problem.episode
        self.ends = np.linspace(episode.warmup, episode.end, windows + 1)[1:].tolist()
        self.restart(None)

    def restart(self, prices: Any) -> None:
        self.prices, self.window = prices, 0

    def advance(self, task: Callable[..., Any], model: Model, update: int) -> list[Any]:
        """Each shard's `task` returns a result, and the fab at the end of the window."""
        problem, parts = self.problem, model.parts()
        if not self.window:
            self.fabs: Any = [None] * problem.shards
        seeds = problem.seeds("training", update * problem.shards, problem.shards)
        tasks = [
            (parts, problem.episode, fab, self.ends[self.window], self.prices, seed)
            for fab, seed in zip(self.fabs, seeds, strict=True)
        ]
        results, self.fabs = zip(*in_order(task, tasks, problem.workers), strict=True)
        self.window = (self.window + 1) % len(self.ends)
        return list(results)
