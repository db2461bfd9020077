"""Policy gradient for job shops: schedules sampled for one instance are each other's baseline."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from fabdispatch._util.hashing import uniform
from fabdispatch._util.jit import compiled
from fabdispatch._util.parallel import in_order
from fabdispatch._util.ragged import offsets_of, sample_row
from fabdispatch.agents.finetuning.entropy import set_entropy
from fabdispatch.agents.finetuning.jobshop import Family, JobShopProblem, shops_for
from fabdispatch.agents.finetuning.problem import Arrays, Method, Update, learning_rate_decay
from fabdispatch.agents.imitation.fitting import denormals_flushed, one_thread
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.model.trainable import Trainable
from fabdispatch.agents.muon import Muon
from fabdispatch.envs.jobshop.shops import Shops

_INSTANCES, _SAMPLES = 4, 16  # In a shard, and of each instance.
_FIRST_ENTROPY = 0.4
_ENTROPY_BONUS = 0.02
_ADAM_RATE, _MATRIX_RATE = 0.003, 0.05
_DECAY_UPDATES = 300
_DECISIONS_AT_ONCE = 1024


class _Kept(NamedTuple):
    """Sampled decisions that are worth learning from."""

    inputs: np.ndarray  # Their rows, as the network reads them.
    sizes: np.ndarray
    episodes: np.ndarray
    chosen: np.ndarray
    weights: np.ndarray  # The inverse of the chance of being kept.
    surprises: np.ndarray  # Minus the choice's log-probability, less its decision's entropy.


@compiled
def _sample(logits: Any, offsets: Any, episodes: Any, key: int, step: int) -> Any:
    """For each decision: a row drawn by its softmax, and a weight and a surprise as in `_Kept`.

    A near-certain choice has almost no gradient, so most such get a weight of zero, and the
    others count for more.
    """
    chosen = np.empty(len(episodes), np.int64)
    weights, surprises = np.zeros((2, len(episodes)))
    for k, episode in enumerate(episodes):
        own, counter = logits[offsets[k] : offsets[k + 1]], (step * 2**20 + episode) * 2
        row = chosen[k] = sample_row(own, uniform(key, counter))
        top, total, gaps = own.max(), 0.0, 0.0
        for logit in own:
            odds = math.exp(logit - top)
            total, gaps = total + odds, gaps + odds * (top - logit)
        chance = min(1.0, 4 * (1 - math.exp(own[row] - top) / total))
        if uniform(key, counter + 1) < chance:
            weights[k], surprises[k] = 1 / chance, top - own[row] - gaps / total
    return chosen, weights, surprises


def _sample_schedules(model: Model, shops: Shops, key: int) -> _Kept | None:
    """Finish the shops by drawing from the model's probabilities."""
    binding, steps = model.bind(shops.schema), list[_Kept]()
    actions = np.zeros(len(shops.state), np.int64)
    while (decisions := shops.decisions()) is not None:
        episodes, status, rows, offsets = decisions
        logits = model.logits(shops.schema, status, rows, offsets)
        chosen, weights, surprises = _sample(logits, offsets, episodes, key, len(steps))
        kept = weights.nonzero()[0]
        inputs, starts = binding.rows_of(status, rows, offsets, kept)
        notes = episodes[kept], chosen[kept], weights[kept], surprises[kept]
        steps.append(_Kept(inputs, np.diff(starts), *notes))
        actions[episodes] = chosen
        shops.start_all(actions)
    return _Kept(*map(np.concatenate, zip(*steps, strict=True))) if steps else None


def _gradients(model: Model, family: Family, seeds: list[int]) -> tuple[list[np.ndarray], float]:
    """The gradient from samples of these instances, and their mean makespan."""
    shops, trainable = shops_for(model, family, seeds, _SAMPLES), Trainable(model)
    for weights in trainable.network.parameters():
        weights.grad = torch.zeros_like(weights)
    kept = _sample_schedules(model, shops, seeds[0] >> 1)
    makespans = shops.state["bound"].reshape(-1, _SAMPLES).astype(float)
    if kept:
        advantages = makespans.mean(1, keepdims=True) - makespans
        advantages /= makespans.std(1, keepdims=True) + 1e-9
        # Each decision of a long episode has less to do with its makespan.
        advantages /= math.sqrt(family.jobs * family.machines)
        with one_thread(), denormals_flushed():
            _backward(trainable, kept, advantages.ravel())
    found = [np.asarray(weights.grad) for weights in trainable.network.parameters()]
    return found, float(makespans.mean())


def _backward(trainable: Trainable, kept: _Kept, advantages: np.ndarray) -> None:
    """Add REINFORCE's gradient, from an advantage for each episode, to the network's."""
    credit = kept.weights * (advantages[kept.episodes] + _ENTROPY_BONUS * kept.surprises)
    credits, chosen = torch.from_numpy(credit).float(), torch.from_numpy(kept.chosen)
    offsets = offsets_of(kept.sizes)
    for first in range(0, len(kept.sizes), _DECISIONS_AT_ONCE):
        batch = slice(first, first + _DECISIONS_AT_ONCE)
        own = offsets[first : batch.stop + 1]
        scores, queues = trainable.forward(kept.inputs[own[0] : own[-1]], own - own[0])
        log_chances = queues.log_softmax(trainable.model.calibration.inverse_temperature * scores)
        (-(credits[batch] * log_chances[queues.first + chosen[batch]]).sum()).backward()


class Gradient(Method):
    def __init__(self, problem: JobShopProblem, start: Model) -> None:
        self.problem, self.model = problem, start.copy()
        set_entropy(self.model, problem.sample_decisions(start), _FIRST_ENTROPY)
        self.trainable = Trainable(self.model)
        self.weights: list[torch.Tensor] = list(self.trainable.network.parameters())
        self.muon = Muon(self.weights, self.trainable.network.matrices())
        earlier = start.about.get("finetuning", [])
        self.earlier_updates = sum(run["updates"] for run in earlier if run["method"] == "gradient")

    def _tasks(self) -> list[tuple[Model, Family, list[int]]]:
        """For each shard of an update: the model, a family of shops, and its instances' seeds."""
        problem, model = self.problem, self.model
        shards = range(self.updates * problem.shards, (self.updates + 1) * problem.shards)
        seeds = [problem.seeds("training", shard * _INSTANCES, _INSTANCES) for shard in shards]
        # Drawn, since taking turns could give each update only alike families.
        drawn = np.random.default_rng(seeds[0]).integers(len(problem.families), size=len(seeds))
        return [(model, problem.families[k], own) for k, own in zip(drawn, seeds, strict=True)]

    def update(self, spent: float) -> Update:
        results = in_order(_gradients, self._tasks(), self.problem.workers)
        shards, makespans = zip(*results, strict=True)
        for weights, *gradients in zip(self.weights, *shards, strict=True):
            weights.grad = torch.from_numpy(np.sum(gradients, axis=0))
        decay = learning_rate_decay(spent, self.earlier_updates + self.updates, _DECAY_UPDATES)
        share = decay * min((self.updates + 1) / 5, 1)  # The first steps warm up.
        with one_thread():
            self.muon.step(_ADAM_RATE * share, _MATRIX_RATE * share)
        self.model = self.trainable.export()
        episodes = len(shards) * _INSTANCES * _SAMPLES
        return Update(episodes, {"train/sampled_makespan": float(np.mean(makespans))})

    def state(self) -> Arrays:
        return self.muon.state()

    def restore(self, model: Model, state: Arrays) -> None:
        self.model = model
        self.trainable.load(model)
        self.muon.restore(state)
