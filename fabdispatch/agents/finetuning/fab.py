"""A fab as a problem: its cost, and the service that a lower cost may not be bought with."""

import copy
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from fabdispatch._util.parallel import in_order
from fabdispatch.agents.finetuning.multipliers import first_multipliers, next_multipliers
from fabdispatch.agents.finetuning.problem import Problem
from fabdispatch.agents.model.model import Model
from fabdispatch.datasets.fab.times import DAY
from fabdispatch.decision import Decision, Policy
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.live import FabEpisodes, LiveFab
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.envs.protocol import decisions_under
from fabdispatch.evaluation.fab.duration import lot_steps_a_day
from fabdispatch.evaluation.fab.replication import Run, replicate
from fabdispatch.evaluation.fab.statistics import compare
from fabdispatch.evaluation.fab.verdicts import harms_not_ruled_out
from fabdispatch.evaluation.intervals import above_zero, paired

_SAMPLED_DECISIONS = 2000
# Copies of a fab drift apart by chance, so a long window is noisy, and a short one short-sighted.
_WINDOW_RAW_TIMES = 6
_WINDOW_LOT_STEPS = 3_000, 250_000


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
            # Unset where they are as a checkpoint without them has them.
            "settle": episode.settle or None,
            "trade-off": self.trade_off or None,
        }

    def runs(self, model: Policy, use: str) -> list[Run]:
        tasks = [(self.episode, {use: model}, seed) for seed in self.seeds(use)]
        return [runs[0] for runs in in_order(replicate, tasks, self.workers)]

    @property
    def warm(self) -> Simulation:
        self._warm = self._warm or self.episode.begin(self.seeds("training", 0, 1)[0])
        return self._warm

    @property
    def longest_raw_days(self) -> float:
        return max(self.episode.layout.raw_process_times) / DAY

    @property
    def windows(self) -> int:
        """How many parts the days after the warm-up are cut into, to compare variants over."""
        episode, days = self.episode, _WINDOW_RAW_TIMES * self.longest_raw_days
        if steps := lot_steps_a_day(episode):
            days = float(np.clip(days * steps, *_WINDOW_LOT_STEPS)) / steps
        # Without a stream of releases, only the whole episode shows what a choice costs.
        return max(round((episode.end - episode.warmup) / days), 1) if steps else 1

    def sample_decisions(self, model: Model) -> list[Decision]:
        features = FabEpisodes(self.episode).features_for(model)
        fab = LiveFab(copy.deepcopy(self.warm), self.episode, features)
        return list(islice(decisions_under(model, fab), _SAMPLED_DECISIONS))

    def baselines(self, start: list[Run]) -> list[list[Run]]:
        if self.trade_off:
            return [start]
        rival = self.runs(self.rival, "validation")
        # Nobody would run a rival that clearly costs more than the start.
        dearer = above_zero(paired([run["cost"] for run in rival], [run["cost"] for run in start]))
        return [start] if dearer else [start, rival]

    def harms(self, runs: list[Run], baseline: list[Run]) -> list[str]:
        return harms_not_ruled_out(runs, baseline)

    def judge(self, runs: list[Run], baseline: list[Run]) -> Mapping[str, Any]:
        return compare(runs, baseline)

    def multipliers(self, runs: list[Run], baselines: list[list[Run]], previous: Any) -> Any:
        if not previous:
            step_hours = float(self.episode.layout.columns["process_time"].mean())
            return first_multipliers(baselines, step_hours)
        return previous if self.trade_off else next_multipliers(previous, runs, baselines)
