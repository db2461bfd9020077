"""Random job shops as a problem. Benchmark instances play no part."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fabdispatch._util.parallel import in_order
from fabdispatch.agents.finetuning.playing import Scored, play
from fabdispatch.agents.finetuning.problem import Problem
from fabdispatch.agents.imitation.fitting import one_thread
from fabdispatch.agents.model.model import Model, Parts, assemble
from fabdispatch.datasets.jobshop.generators import generate
from fabdispatch.envs.jobshop.shops import Shops, features_for
from fabdispatch.evaluation.fab.replication import Run

Kind = tuple[str, int, int]  # A generator, jobs and machines.
_AT_ONCE = 64


def shops_for(model: Model, kind: Kind, seeds: list[int], copies: int = 1) -> Shops:
    _, jobs, machines = kind
    shops = Shops(
        len(seeds) * copies, jobs * machines, machines, str(model.candidates), features_for(model)
    )
    for k, seed in enumerate(seeds):
        instance = generate(*kind, seed)
        for copy in range(copies):
            shops.load(k * copies + copy, instance)
    return shops


def _makespans(parts: Parts, kind: Kind, seeds: list[int]) -> list[int]:
    model = assemble(*parts)
    shops = shops_for(model, kind, seeds)
    with one_thread():
        play(shops, model)
    return shops.state["bound"].tolist()


@dataclass
class JobShopProblem(Problem):
    kinds: list[Kind]

    objective = "makespan"

    def describe(self) -> dict[str, Any]:
        return {"jobshops": [f"{name} {jobs}x{machines}" for name, jobs, machines in self.kinds]}

    def runs(self, model: Model, use: str) -> list[Run]:
        seeds, parts = self.seeds(use), model.parts()
        shares = [(kind, seeds[k :: len(self.kinds)]) for k, kind in enumerate(self.kinds)]
        tasks = [
            (parts, kind, own[k : k + _AT_ONCE])
            for kind, own in shares
            for k in range(0, len(own), _AT_ONCE)
        ]
        return [{"cost": x} for found in in_order(_makespans, tasks, self.workers) for x in found]

    def tasks(self, model: Model, update: int, instances: int) -> list[tuple[Any, ...]]:
        """For each shard of an update: the model, a kind of shop, and its instances' seeds."""
        numbers, parts = range(update * self.shards, (update + 1) * self.shards), model.parts()
        seeds = [self.seeds("training", n * instances, instances) for n in numbers]
        # Drawn, since taking turns could give each update only alike kinds.
        kinds = np.random.default_rng(seeds[0]).integers(len(self.kinds), size=len(seeds))
        return [(parts, self.kinds[kind], own) for kind, own in zip(kinds, seeds, strict=True)]

    def scored(self, model: Model) -> Scored:
        scored: Scored = []
        for kind in self.kinds:
            play(shops_for(model, kind, self.seeds("training", 0, 4)), model, scored)
        return scored
