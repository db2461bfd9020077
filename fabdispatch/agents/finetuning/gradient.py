"""Policy gradient for job shops: schedules sampled for one instance are each other's baseline."""

import math
from typing import Any

import numpy as np
import torch

from fabdispatch._util.hashing import uniform
from fabdispatch._util.jit import compiled
from fabdispatch._util.parallel import in_order
from fabdispatch.agents.finetuning.jobshop import JobShopProblem, Kind, shops_for
from fabdispatch.agents.finetuning.playing import set_entropy
from fabdispatch.agents.finetuning.problem import Arrays, Method, pace
from fabdispatch.agents.imitation.fitting import denormals_flushed, one_thread
from fabdispatch.agents.model.model import Model, Parts, assemble
from fabdispatch.agents.muon import Muon
from fabdispatch.datasets.logs.log import offsets_of

_INSTANCES, _SAMPLES = 4, 16  # In a shard, and of each instance.
_FIRST_ENTROPY = 0.4
_ENTROPY_BONUS = 0.02
_ADAM_RATE, _MATRIX_RATE = 0.003, 0.05
_YOUTH = 300  # Updates.
_DECISIONS_AT_ONCE = 1024


@compiled
def _sample(logits: Any, offsets: Any, episodes: Any, key: int, step: int) -> Any:
    """Rows drawn by their softmax, and notes on the decisions worth learning from.

    A near-certain choice has almost no gradient, so few such are kept, and those count for more.
    A note is a row, a weight, and the row's surprise beyond what is usual in its decision.
    """
    rows = np.zeros(episodes[-1] + 1, np.int64)
    kept, notes, count = np.empty(len(episodes), np.int64), np.empty((len(episodes), 3)), 0
    for k, episode in enumerate(episodes):
        own = logits[offsets[k] : offsets[k + 1]]
        top, total, entropy = own.max(), 0.0, 0.0
        for logit in own:
            odds = math.exp(logit - top)
            total, entropy = total + odds, entropy - odds * (logit - top)
        counter = (step * 2**20 + episode) * 2
        row, left = 0, uniform(key, counter) * total - math.exp(own[0] - top)
        while left > 0 and row < len(own) - 1:
            row += 1
            left -= math.exp(own[row] - top)
        rows[episode] = row
        chance = min(1.0, 4 * (1 - math.exp(own[row] - top) / total))
        if uniform(key, counter + 1) < chance:
            kept[count], notes[count] = (
                k,
                (float(row), 1 / chance, top - own[row] - entropy / total),
            )
            count += 1
    return rows, kept[:count], notes[:count]


def _gradients(parts: Parts, kind: Kind, seeds: list[int]) -> tuple[list[np.ndarray], float]:
    """The gradient from samples of these instances, and their mean makespan."""
    model = assemble(*parts)
    shops = shops_for(model, kind, seeds, _SAMPLES)
    steps: list[tuple[np.ndarray, ...]] = []
    binding = model.bind(shops.schema)
    for weights in model.network.parameters():
        weights.grad = torch.zeros_like(weights)
    with one_thread(), denormals_flushed():
        while (decisions := shops.decisions()) is not None:
            episodes, *tables = decisions
            logits = model.logits(shops.schema, *tables)
            rows, kept, notes = _sample(logits, tables[2], episodes, seeds[0] >> 1, len(steps))
            inputs, offsets = binding.rows_of(*tables, kept)  # type: ignore[call-arg]
            steps.append((inputs, np.diff(offsets), episodes[kept], notes))
            shops.start_all(rows)
        makespans = shops.state["bound"].reshape(-1, _SAMPLES).astype(float)
        if steps:
            gains = makespans.mean(1, keepdims=True) - makespans
            # Each decision of a long episode has less to do with its makespan.
            gains /= (makespans.std(1, keepdims=True) + 1e-9) * math.sqrt(kind[1] * kind[2])
            _accumulate(model, gains.ravel(), *map(np.concatenate, zip(*steps, strict=True)))
    found = [np.asarray(weights.grad) for weights in model.network.parameters()]
    return found, float(makespans.mean())


def _accumulate(
    model: Model, gains: Any, inputs: Any, sizes: Any, episodes: Any, notes: Any
) -> None:
    rows, weights, surprises = notes.T
    credit = torch.from_numpy(weights * (gains[episodes] + _ENTROPY_BONUS * surprises)).float()
    chosen, offsets = torch.from_numpy(rows.astype(np.int64)), offsets_of(sizes)
    for first in range(0, len(sizes), _DECISIONS_AT_ONCE):
        batch = slice(first, first + _DECISIONS_AT_ONCE)
        own = offsets[first : batch.stop + 1]
        scores, queues = model.forward(inputs[own[0] : own[-1]], own - own[0])
        chances = queues.log_softmax(model.calibration.sharpness * scores)
        (-(credit[batch] * chances[queues.first + chosen[batch]]).sum()).backward()


class Gradient(Method):
    def __init__(self, problem: JobShopProblem, start: Model) -> None:
        self.problem, self.model = problem, start.copy()
        set_entropy(self.model, problem.scored(start), _FIRST_ENTROPY)
        self.weights: list[torch.Tensor] = list(self.model.network.parameters())
        self.muon = Muon(self.weights, self.model.network.matrices())
        earlier = start.about.get("finetuning", [])
        self.age = sum(run["updates"] for run in earlier if run["method"] == "gradient")

    def update(self, done: float, logger: Any) -> float:
        problem = self.problem
        tasks = problem.tasks(self.model, self.updates, _INSTANCES)
        shards, makespans = zip(*in_order(_gradients, tasks, problem.workers), strict=True)
        for weights, *gradients in zip(self.weights, *shards, strict=True):
            weights.grad = torch.from_numpy(np.sum(gradients, axis=0))
        age = self.age + self.updates
        size = pace(done, age / _YOUTH) * min((self.updates + 1) / 5, 1)
        self.muon.step(_ADAM_RATE * size, _MATRIX_RATE * size)
        logger.record_mean("train/sampled_makespan", float(np.mean(makespans)))
        return problem.shards * _INSTANCES * _SAMPLES

    def state(self) -> Arrays:
        return self.muon.state()

    def restore(self, state: Arrays) -> None:
        self.muon.restore(state)
