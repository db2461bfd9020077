"""An evolution strategy for fabs: copies of one fab run the same days under varied weights.

The copies share their random draws, so what sets their costs apart is mostly the weights. Only
the few in the model's `Adjusted` layer vary, since noise grows with their number.
"""

import gc
import math
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from fabdispatch.agents.finetuning.fab import Chains, FabProblem, copies, uncollected
from fabdispatch.agents.finetuning.prices import Prices, running_cost, tail_costs
from fabdispatch.agents.finetuning.problem import Method, Update, learning_rate_decay
from fabdispatch.agents.model.binding import input_columns
from fabdispatch.agents.model.model import Model, Parts, assemble
from fabdispatch.agents.model.weights import ADJUSTMENTS
from fabdispatch.datasets.fab.times import DAY
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.engine import Simulation

_PAIRS = 16  # In a shard: a variation, and its mirror image.
# Deviations of the weights. Much smaller ones are lost in the fab's own noise.
_SHARED, _BY_GROUP, _BY_CATEGORY = 0.2, 0.15, 0.2
_RATE = 1.0  # For one shard. More of them give a surer step, which may be longer.
_DECAY_UPDATES = 10
_PLACES = "total_process_time", "completeness", "remaining_work", "time_to_due", "slack"


def _spreads(model: Model, brief: bool) -> np.ndarray:
    """How widely each weight of the adjusting table varies.

    A `brief` window ends before a new lot could leave. It would reward moving lots through the
    easy stretches of their routes, and never see the others pile up, so nothing that tells where a
    lot is on its route may vary.
    """
    spreads = np.zeros(model.weights[ADJUSTMENTS].shape, np.float32)
    spreads[-1, :-1] = _SHARED
    categories = [column for column in input_columns(model.schema) if column.kind == "category"]
    for column, slots in zip(categories, model.plan.slots, strict=True):
        if column in model.schema.candidates:
            spreads[slots, -1] = 0 if brief else _BY_CATEGORY
        elif column.name == "tool_group" and model.name != "linear":  # That would not be linear.
            spreads[slots, :-1] = _BY_GROUP
    numbers = [column.name for column in model.schema.candidates if column.kind == "number"]
    for term, name in zip(range(1, spreads.shape[1] - 1), cycle(numbers), strict=False):
        spreads[:, term] *= not (brief and name in _PLACES)  # Logarithms follow the numbers.
    spreads[0] = 0
    return spreads


@uncollected()
def _compete(
    spreads: np.ndarray,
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
    noise = np.random.default_rng(seed).standard_normal((_PAIRS, *spreads.shape), np.float32)
    noise *= spreads
    costs = []
    tables = model.weights[ADJUSTMENTS] + np.concatenate([noise, -noise])
    fabs = copies(fab or episode.begin(seed), len(tables))
    # One after another: a large fab runs much faster while it has the cache to itself.
    for table in tables:
        simulation: Any = None
        gc.collect(0)  # Frees the last copy, which is all cycles, and looks at nothing older.
        simulation = next(fabs)
        simulation.run(day, model.with_weights({ADJUSTMENTS: table}), episode.control)
        costs.append(running_cost(simulation, prices) + tail_costs(simulation, prices, day * DAY))
    savings = np.subtract(costs[_PAIRS:], costs[:_PAIRS])
    return (np.tensordot(savings, noise, 1), savings), simulation


class Evolution(Method):
    def __init__(self, problem: FabProblem, start: Model) -> None:
        self.model, self.rate = start.copy(), _RATE * math.sqrt(problem.shards)
        if ADJUSTMENTS not in start.weights:
            table = np.zeros((start.plan.slot_count + 1, len(start.plan.candidate_features) + 2))
            table[-1, 0] = 1
            self.model = start.with_weights({ADJUSTMENTS: table})
        self.chains = Chains(problem, problem.windows())
        episode = problem.episode
        brief = episode.days / len(self.chains.ends) * DAY < max(episode.layout.raw_process_times)
        self.compete = partial(_compete, _spreads(self.model, brief))

    def begin_round(self, multipliers: Prices) -> None:
        self.chains.restart(multipliers)

    def update(self, spent: float) -> Update:
        pulls, savings = zip(
            *self.chains.advance(self.compete, self.model, self.updates), strict=True
        )
        spread = float(np.sqrt(np.mean(np.square(savings))))
        if spread > 1e-9:
            step = (
                self.rate
                * learning_rate_decay(spent, self.updates, _DECAY_UPDATES)
                * np.sum(pulls, axis=0)
                / (spread * np.size(savings))
            )
            table = self.model.weights[ADJUSTMENTS] + step
            self.model = self.model.with_weights({ADJUSTMENTS: table})
        episodes = 2 * np.size(savings) / len(self.chains.ends)
        return Update(episodes, {"train/pair_difference": spread})
