"""One run of gradient descent on a log's choices: a softmax over each queue, on ragged batches."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fabdispatch.agents.model.accuracy import Choices
from fabdispatch.agents.model.calibration import Calibration
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.model.networks import Context, Ragged
from fabdispatch.agents.model.trainable import Trainable
from fabdispatch.agents.model.training_result import Epoch
from fabdispatch.agents.muon import Muon
from fabdispatch.datasets.logs.log import Log

_ROW_PASSES = 13_000_000  # About a minute of one core.
_LEAST_LAPSE, _MOST_LAPSE = 1e-4, 0.8
_MIN_STEPS = 250
_MAX_BATCH_ROWS = 8192


@dataclass(frozen=True)
class Regularisation:
    """How hard the context network is held back. The total penalty does not grow with the log."""

    penalty: float = 8.0
    deep: bool = True  # Otherwise only its linear score is trained.


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Penalised weights, and Adam's averages for rare inputs, decay into very slow denormals."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


@contextmanager
def one_thread() -> Iterator[None]:
    """These matrices are too small to share, and on a busy machine threads wait on each other."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def choice_loss(
    scores: Tensor, queues: Ragged, choices: Choices, lapse: float = 0.0
) -> tuple[Tensor, float]:
    """Minus the mean log of the chosen row's probability, if a share `lapse` of choices is random.

    Each row of a batch competes with the rows that were passed over, and not with its fellows.
    Also returns the share of these choices that are then likely to have been random.
    """
    chosen = torch.from_numpy(choices.chosen).to(scores.device)
    logs, owners = queues.log_softmax(scores), queues.owner[chosen]
    chances, together = logs[chosen], torch.bincount(owners)[owners]
    if len(owners) > len(queues.sizes):
        passed_over = queues.sum((logs.exp() * ~chosen)[:, None])[owners, 0]
        chances = chances - torch.logaddexp(chances, (passed_over + 1e-30).log())
    shares, random = 1 / (together * len(queues.sizes)), 0.0  # Each decision counts once.
    if lapse:
        at_random = (lapse / (queues.sizes[owners] - together + 1)).log()
        chances = torch.logaddexp(chances + math.log(1 - lapse), at_random)
        random = (shares * (at_random - chances.detach()).exp()).sum().item()
    return -(shares * chances).sum(), random


class _Optimiser:
    """Adam, as in the paper. The context network's matrices take Muon steps, which learn sharp
    thresholds much sooner, and its inputs pay a lasso penalty, since most are beside the point.
    """

    def __init__(self, learner: Trainable, regularisation: Regularisation, decisions: int) -> None:
        network = self.network = learner.network
        plan = learner.model.plan
        matrices: list[Tensor] = []
        self.penalty, self.rate = regularisation.penalty / decisions, 5e-3
        trained: list[Tensor] = list(network.parameters())
        if isinstance(network, Context):
            # A plain column is a likelier reason for a choice than one of its many derivatives.
            self.factors = torch.full((plan.width,), 2.0, device=network.score.weight.device)
            self.factors[: len(plan.fill) + len(plan.gappy)] = 1
            if regularisation.deep:
                matrices = network.matrices()
            else:
                torch.nn.init.zeros_(network.score.weight)
                torch.nn.init.zeros_(network.kernel.linear.weight)
                trained, self.rate = list(network.kernel.parameters()), 5e-2
        self.trained = trained
        self.muon = Muon(trained, matrices)

    def step(self, loss: Tensor, schedule: float) -> None:
        for weights in self.trained:
            weights.grad = None
        loss.backward(inputs=self.trained)
        with torch.no_grad():
            if isinstance(self.network, Context):
                self._penalise(self.network)
            torch.nn.utils.clip_grad_norm_(self.trained, 1.0)
            self.muon.step(self.rate * schedule, 0.02 * schedule)

    def _penalise(self, network: Context) -> None:
        inputs = (
            (network.kernel.linear.weight, 0, self.factors),
            (network.kernel.one_hot.weight, 1, 1),
        )
        for weights, axis, factor in inputs:
            if weights.grad is not None:
                lengths = weights.square().sum(axis, keepdim=True).sqrt()
                weights.grad.addcmul_(weights, factor / (lengths + 1e-3), value=self.penalty)
        for layer in (network.own, network.queue, network.hidden, network.score):
            if layer.weight.grad is not None:
                layer.weight.grad.add_(layer.weight, alpha=self.penalty)


def _batch_size(log: Log, decisions: np.ndarray) -> int:
    usual = np.clip(len(decisions) / 150, 64, 256)
    return math.ceil(min(usual, _MAX_BATCH_ROWS / log.sizes[decisions].mean()))


def usual_epochs(log: Log, decisions: np.ndarray) -> int:
    steps = math.ceil(len(decisions) / _batch_size(log, decisions))
    affordable = np.clip(_ROW_PASSES / log.sizes[decisions].sum(), 2, 40)
    return math.ceil(max(affordable, _MIN_STEPS / steps))


def descend(
    learner: Trainable,
    log: Log,
    decisions: np.ndarray,
    epochs: int,
    regularisation: Regularisation,
    seed: int,
) -> Iterator[float]:
    """Train on these decisions, yielding each epoch's mean loss."""
    rng, binding = np.random.default_rng(seed), learner.model.bind(log.schema)
    optimiser = _Optimiser(learner, regularisation, len(decisions))
    steps = math.ceil(len(decisions) / _batch_size(log, decisions))
    # Allowing for slips keeps the network from bending to fit them. The allowance may only grow
    # slowly, or a rare override would pass for a slip before it was learned.
    lapse = 0.01 if isinstance(learner.network, Context) else 0.0
    for epoch in range(epochs):
        total = 0.0
        for step, batch in enumerate(np.array_split(rng.permutation(decisions), steps)):
            done = (epoch * steps + step + 0.5) / (epochs * steps)
            scores, queues = learner.forward(*binding.rows(log, batch))
            loss, random = choice_loss(scores, queues, Choices.of(log, batch), lapse)
            if lapse:
                lapse = min(
                    max(0.9 * lapse + 0.1 * random, _LEAST_LAPSE), _MOST_LAPSE * done + 0.01
                )
            optimiser.step(loss, schedule=min(done / 0.03, (1 - done) / 0.97))
            total += loss.item()
        yield total / steps


def fit(
    learner: Trainable,
    log: Log,
    training: np.ndarray,
    validation: np.ndarray,
    epochs: int,
    regularisation: Regularisation,
    seed: int,
    after_epoch: Callable[[Model], object],
) -> tuple[Model, list[Epoch]]:
    """Train until the validation loss stops falling, and return the model at its best."""
    validation = validation[:20_000]
    held_out = Choices.of(log, validation)
    curve: list[Epoch] = []
    best, best_epoch, kept = math.inf, 0, learner.export()
    for epoch, loss in enumerate(descend(learner, log, training, epochs, regularisation, seed)):
        model = learner.export()
        scores = model.score(log, validation, check=False)
        model.calibration = Calibration.fit(scores, held_out)
        checked = float(model.calibration.losses(scores, held_out).mean())
        accuracy = float(held_out.credit(scores).mean())
        curve.append({"loss": loss, "validation_loss": checked, "validation_accuracy": accuracy})
        after_epoch(model)
        if checked < best:
            best, best_epoch, kept = checked, epoch, model
        elif epoch - best_epoch >= max(8, epochs // 3):
            break
    return kept, curve
