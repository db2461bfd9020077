"""An evolution strategy for fabs: copies of one fab run the same days under varied weights.

What varies is a small network over the look-ahead columns. A model that is not such a network
gains one as its head, which starts from the pretrained policy and at first changes no choice.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fabdispatch._util.parallel import in_order
from fabdispatch.agents.finetuning.fab import FabProblem
from fabdispatch.agents.finetuning.multipliers import Multipliers, penalised_cost
from fabdispatch.agents.finetuning.problem import Arrays, Method, Update, learning_rate_decay
from fabdispatch.agents.finetuning.variants import (
    costs_in_copies,
    descent_direction,
    deviations_of,
    vector_of,
    with_vector,
)
from fabdispatch.agents.model.model import Model, load_model, make_model
from fabdispatch.envs.fab.columns import LOOKAHEAD
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.engine import Simulation

_PAIRS = 4  # Of mirrored variations, in each shard.
_LEARNING_RATE = 0.35  # For one shard. More of them give a surer step, which may be longer.
_DECAY_UPDATES = 40
_OWN_DEVIATION = 0.25  # Of the logarithm of the weight of the model's own score.
# The first update tries these weights of the model's own score and shares of the pretrained one.
_MIXES = ((3.0, 0.0), (3.0, 0.3), (3.0, 1.0), (1.0, 1.0), (0.0, 1.0))
# A window that ends before a new lot could leave would reward moving lots through the easy
# stretches of their routes, and never see the others pile up. These columns tell where a lot is.
_PLACE_ON_ROUTE = ("near_end", "congestion_far", "balance_far", "lateness", "due_risk", "delay")


def _is_lookahead_network(model: Model) -> bool:
    return model.name in ("linear", "shallow") and LOOKAHEAD.issuperset(model.columns)


def _with_new_head(model: Model) -> Model:
    if model.head or _is_lookahead_network(model):
        return model.copy()
    head = load_model("pretrained-fab")
    if model.name == "linear":  # Which stays linear.
        weights = {"kernel.linear.weight": head.weights["skip.weight"]}
        centres, inverse_scales = head.plan.scales[:2]
        head = make_model("linear", head.schema, centres, 1 / inverse_scales, weights)
    return model.with_head(head)


def _mixed(model: Model, own_weight: float, share: float) -> Model:
    head = model.head
    assert head is not None
    outputs = ["kernel.linear.weight"] if head.name == "linear" else ["skip.weight", "score.weight"]
    scaled = head.with_weights({name: share * head.weights[name] for name in outputs})
    return model.with_head(scaled, own_weight, 1.0)


def _moved(model: Model, step: np.ndarray) -> Model:
    """The step's first entry is for the model's own weight, and the rest for the small network."""
    network = model.head or model
    moved = with_vector(network, vector_of(network) + step[1:])
    if model.head is None:
        return moved
    return model.with_head(moved, model.own_weight * math.exp(step[0]), model.head_weight)


@dataclass(frozen=True)
class _Window:
    """One shard's part of an update: its fab, or the seed of a new one, and the day to run to."""

    episode: Episode
    fab: Simulation | None
    seed: int
    day: float
    multipliers: Multipliers

    def costs(self, models: Sequence[Model], onward: Model) -> tuple[np.ndarray, Simulation]:
        """What each model costs, and the fab as `onward` leaves it."""
        fab, control = self.fab or self.episode.begin(self.seed), self.episode.control
        cost = partial(penalised_cost, multipliers=self.multipliers)
        costs = costs_in_copies(fab, models, self.day, control, cost)
        if self.day < self.episode.end:
            fab.run(self.day, onward, control)
        return costs, fab


def _try_mixes(window: _Window, model: Model) -> tuple[np.ndarray, Simulation]:
    return window.costs([_mixed(model, *mix) for mix in _MIXES], model)


def _try_variations(
    window: _Window, model: Model, deviations: np.ndarray
) -> tuple[np.ndarray, Simulation]:
    noise = np.random.default_rng(window.seed).standard_normal((_PAIRS, len(deviations)))
    noise *= deviations
    costs, fab = window.costs([_moved(model, sign * x) for x in noise for sign in (1, -1)], model)
    return descent_direction(noise, costs), fab


class Evolution(Method):
    """Each shard carries a fab through an episode, one window at a time."""

    def __init__(self, problem: FabProblem, start: Model) -> None:
        self.problem, self.model = problem, _with_new_head(start)
        episode = problem.episode
        self.ends = np.linspace(episode.warmup, episode.end, problem.windows + 1)[1:].tolist()
        brief = self.ends[0] - episode.warmup < problem.longest_raw_days
        network = deviations_of(self.model.head or self.model, _PLACE_ON_ROUTE if brief else ())
        self.deviations = np.r_[_OWN_DEVIATION, network]

    def restore(self, model: Model, state: Arrays) -> None:
        self.model = _with_new_head(model)  # A checkpoint of format 1 has none.

    def begin_round(self, multipliers: Multipliers) -> None:
        self.multipliers, self.window = multipliers, 0

    def update(self, spent: float) -> Update:
        model, shards = self.model, self.problem.shards
        if model.head and not model.head_weight:
            costs = np.sum(self._run(_try_mixes, model), axis=0)
            self.model = _mixed(model, *_MIXES[int(costs.argmin())])
            return Update(shards * len(_MIXES) / len(self.ends), {})
        direction = np.mean(self._run(_try_variations, model, self.deviations), axis=0)
        decay = learning_rate_decay(spent, self.updates, _DECAY_UPDATES)
        step = _LEARNING_RATE * math.sqrt(shards) * decay * direction
        self.model = _moved(model, step)
        metrics = {"train/step_length": float(np.linalg.norm(step))}
        return Update(shards * 2 * _PAIRS / len(self.ends), metrics)

    def _run(self, task: Callable[..., Any], *arguments: object) -> list[np.ndarray]:
        problem = self.problem
        if not self.window:
            self.fabs: Sequence[Simulation | None] = [None] * problem.shards
        seeds = problem.seeds("training", self.updates * problem.shards, problem.shards)
        day = self.ends[self.window]
        tasks = [
            (_Window(problem.episode, fab, seed, day, self.multipliers), *arguments)
            for fab, seed in zip(self.fabs, seeds, strict=True)
        ]
        results, self.fabs = zip(*in_order(task, tasks, problem.workers), strict=True)
        self.window = (self.window + 1) % len(self.ends)
        return list(results)
