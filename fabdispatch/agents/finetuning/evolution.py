"""An evolution strategy for fabs: copies of one fab run the same days under varied weights.

The copies share their random draws, so what sets their costs apart is mostly the weights. Only
the few in the model's `Adjusted` layer vary, since noise grows with their number.
"""

import gc
import math
from typing import Any

import numpy as np
import torch

from fabdispatch.agents.finetuning.fab import Chains, FabProblem, copies, uncollected
from fabdispatch.agents.finetuning.prices import Prices, running_cost, tail_costs
from fabdispatch.agents.finetuning.problem import Method, pace
from fabdispatch.agents.inputs import input_columns
from fabdispatch.agents.model import Model, Parts, assemble
from fabdispatch.datasets.times import DAY
from fabdispatch.envs.fab.engine import Simulation
from fabdispatch.envs.fab.episode import Episode

_PAIRS = 16  # In a shard: a variation, and its mirror image.
# Deviations of the weights. Much smaller ones are lost in the fab's own noise.
_SHARED, _BY_GROUP, _BY_CATEGORY = 0.2, 0.15, 0.2
_RATE = 1.0  # For one shard. More of them give a surer step, which may be longer.
_YOUTH = 10  # Updates.


def _spreads(model: Model) -> np.ndarray:
    """How widely each weight of the adjusting table varies."""
    spreads = np.zeros(model.adjust().table.shape, np.float32)
    spreads[-1, :-1] = _SHARED
    categories = [column for column in input_columns(model.schema) if column.kind == "category"]
    for column, slots in zip(categories, model.plan.slots, strict=True):
        if column in model.schema.candidates:
            spreads[slots, -1] = _BY_CATEGORY
        elif column.name == "tool_group" and model.name != "linear":  # That would not be linear.
            spreads[slots, :-1] = _BY_GROUP
    spreads[0] = 0
    return spreads


@uncollected()
def _compete(
    parts: Parts,
    episode: Episode,
    fab: Simulation | None,
    day: float,
    prices: Prices,
    seed: int,
) -> tuple[tuple[np.ndarray, np.ndarray], Simulation]:
    """Run copies of `fab`, or of a new one, to `day`.

    Returns the variations weighted by what each saved over its mirror image, the savings, and a
    copy to go on from.
    """
    model = assemble(*parts)
    spreads = _spreads(model)
    noise = np.random.default_rng(seed).standard_normal((_PAIRS, *spreads.shape), np.float32)
    noise *= spreads
    scorer, costs = model.prepare(), []
    tables = model.adjust().table.detach().numpy() + np.concatenate([noise, -noise])
    fabs = copies(fab or episode.begin(seed), len(tables))
    # One after another: a large fab runs much faster while it has the cache to itself.
    for table in tables:
        simulation: Any = None
        gc.collect(0)  # Frees the last copy, which is all cycles, and looks at nothing older.
        simulation, scorer.table = next(fabs), table
        simulation.run(day, model, episode.control)
        costs.append(running_cost(simulation, prices) + tail_costs(simulation, prices, day * DAY))
    savings = np.subtract(costs[_PAIRS:], costs[:_PAIRS])
    return (np.tensordot(savings, noise, 1), savings), simulation


class Evolution(Method):
    def __init__(self, problem: FabProblem, start: Model) -> None:
        self.model, self.rate = start.copy(), _RATE * math.sqrt(problem.shards)
        self.table = self.model.adjust().table
        self.chains = Chains(problem, problem.windows())

    def begin_round(self, prices: Prices) -> None:
        self.chains.restart(prices)

    def update(self, done: float, logger: Any) -> float:
        pulls, savings = zip(*self.chains.advance(_compete, self.model, self.updates), strict=True)
        spread = float(np.sqrt(np.mean(np.square(savings))))
        if spread > 1e-9:
            step = (
                self.rate
                * pace(done, self.updates / _YOUTH)
                * np.sum(pulls, axis=0)
                / (spread * np.size(savings))
            )
            self.table.data += torch.from_numpy(step).float()
        logger.record_mean("train/pair_difference", spread)
        return 2 * np.size(savings) / len(self.chains.ends)
