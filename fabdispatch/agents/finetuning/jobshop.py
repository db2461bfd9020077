"""Random job shops as a problem. Benchmark instances play no part."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fabdispatch._util.parallel import in_order
from fabdispatch._util.ragged import argmax
from fabdispatch.agents.finetuning.problem import Problem
from fabdispatch.agents.model.model import Model
from fabdispatch.datasets.jobshop.generators import generate
from fabdispatch.decision import Decision
from fabdispatch.envs.jobshop.live import RandomShops
from fabdispatch.envs.jobshop.shops import Shops, features_for
from fabdispatch.envs.protocol import decisions_under
from fabdispatch.evaluation.fab.replication import Run

_AT_ONCE = 64
_SAMPLED_INSTANCES = 4  # Of each family.


class Family(NamedTuple):
    """Random instances of one size, from one generator."""

    generator: str
    jobs: int
    machines: int


def shops_for(model: Model, family: Family, seeds: list[int], copies: int = 1) -> Shops:
    """So many copies of each seed's instance, to be stepped in lockstep as the model sees them."""
    count, operations = len(seeds) * copies, family.jobs * family.machines
    shops = Shops(count, operations, family.machines, str(model.candidates), features_for(model))
    for k, seed in enumerate(seeds):
        instance = generate(*family, seed)
        for copy in range(copies):
            shops.load(k * copies + copy, instance)
    return shops


def _makespans(model: Model, family: Family, seeds: list[int]) -> list[int]:
    shops, rows = shops_for(model, family, seeds), np.zeros(len(seeds), np.int64)
    while (choices := shops.decisions()) is not None:
        scores = model.logits(shops.schema, choices.status, choices.rows, choices.offsets)
        rows[choices.episodes] = argmax(scores, choices.offsets)
        shops.start_all(rows)
    return shops.state["bound"].tolist()


@dataclass
class JobShopProblem(Problem):
    families: list[Family]

    objective = "makespan"

    def describe(self) -> dict[str, Any]:
        return {"jobshops": [f"{name} {jobs}x{machines}" for name, jobs, machines in self.families]}

    def runs(self, model: Model, use: str) -> list[Run]:
        seeds, count = self.seeds(use), len(self.families)
        shares = [(family, seeds[k::count]) for k, family in enumerate(self.families)]
        tasks = [
            (model, family, own[k : k + _AT_ONCE])
            for family, own in shares
            for k in range(0, len(own), _AT_ONCE)
        ]
        return [{"cost": x} for found in in_order(_makespans, tasks, self.workers) for x in found]

    def sample_decisions(self, model: Model) -> list[Decision]:
        episodes = (
            RandomShops(*family, str(model.candidates)).begin(seed, features_for(model))
            for family in self.families
            for seed in self.seeds("training", 0, _SAMPLED_INSTANCES)
        )
        return [decision for episode in episodes for decision in decisions_under(model, episode)]
