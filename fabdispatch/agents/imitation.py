"""Learn a log's choices: a softmax over each queue, on ragged batches, stopped early."""

import copy
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from fabdispatch.agents.holdout import Split, credit, split
from fabdispatch.agents.inputs import seen_schema
from fabdispatch.agents.model import Model
from fabdispatch.datasets.log import Log, offsets_of
from fabdispatch.datasets.log_files import read_log
from fabdispatch.errors import InputError, require_within
from fabdispatch.files import PathLike, prepare_output

_BATCH = 128  # Decisions.
_PATIENCE = 8  # Epochs without a better validation loss.


@dataclass(frozen=True)
class Training:
    """A model, and how it does on test decisions, which played no part in making it."""

    model: Model
    accuracy: float
    override_accuracy: float | None  # On decisions where the rule was overridden, if any were.
    rule_accuracy: float | None  # What following the base rule would score.
    decisions: dict[str, int]
    held_out_by: str
    curve: list[dict[str, float]]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"model": self.model.name}

    def __str__(self) -> str:
        held_out = "whole episodes" if self.held_out_by == "episode" else "the end of the log"
        lines = [
            f"Trained {self.model.name} on {self.decisions['training']:,} decisions "
            f"for {len(self.curve)} epochs.",
            f"Accuracy on {self.decisions['test']:,} test decisions ({held_out}): "
            f"{self.accuracy:.1%}",
        ]
        if self.override_accuracy is not None:
            lines.append(f"  on overridden decisions alone: {self.override_accuracy:.1%}")
            lines.append(f"  the base rule, for comparison: {self.rule_accuracy:.1%}")
        return "\n".join(lines)


def train(
    log: Log | PathLike,
    out: PathLike | None = None,
    model: str = "vlcnn",
    *,
    epochs: int = 40,
    seed: int = 0,
    device: str = "cpu",
    progress: bool = False,
) -> Training:
    """Train a network on a log for at most `epochs`, and save it to `out` if that is given."""
    require_within("epochs", epochs, 1, 100_000)
    require_within("seed", seed, 0, 2**32 - 1)
    if out is not None:
        prepare_output(out, log)
    log = log if isinstance(log, Log) else read_log(log)
    parts = split(log)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        learner = Model(model, seen_schema(log), {"log": dict(log.source), "seed": seed})
    curve = _fit(
        learner, log, parts, epochs, np.random.default_rng(seed), _device(device), progress
    )

    hits = credit(learner.score(log, parts.test), log.sizes[parts.test], log.chosen[parts.test])
    overridden = log.overridden[parts.test]
    if out is not None:
        learner.save(out)
    return Training(
        learner,
        accuracy=float(hits.mean()),
        override_accuracy=float(hits[overridden].mean()) if overridden.any() else None,
        rule_accuracy=float(1 - overridden.mean()) if overridden.any() else None,
        decisions={name: len(getattr(parts, name)) for name in ("training", "validation", "test")},
        held_out_by=parts.by,
        curve=curve,
    )


def _device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"device {name!r} cannot be used ({reason}); use cpu") from None


def choice_loss(scores: Tensor, sizes: np.ndarray, chosen: np.ndarray) -> Tensor:
    """The mean of minus the log of the chosen row's probability within its own queue."""
    owner = torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes)).to(scores.device)
    zeros = scores.new_zeros(len(sizes))
    scores = (
        scores - zeros.scatter_reduce(0, owner, scores.detach(), "amax", include_self=False)[owner]
    )
    totals = zeros.index_add(0, owner, scores.exp())
    return (totals.log() - scores[offsets_of(sizes)[:-1] + chosen]).mean()


def _fit(
    model: Model,
    log: Log,
    parts: Split,
    epochs: int,
    rng: np.random.Generator,
    device: torch.device,
    progress: bool,
) -> list[dict[str, float]]:
    network, binding = model.network, model.bind(log.schema)
    network.kernel.calibrate(
        torch.from_numpy(binding.rows(log, rng.permutation(parts.training)[:20_000]))
    )
    network.to(device)
    optimiser = torch.optim.Adam(network.parameters(), lr=3e-3, fused=True)
    steps = math.ceil(len(parts.training) / _BATCH)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * steps)
    held_out = log.sizes[parts.validation], log.chosen[parts.validation]
    curve: list[dict[str, float]] = []
    best, best_epoch, weights = math.inf, 0, network.state_dict()
    for epoch in tqdm(range(epochs), "train", unit="epoch", disable=not progress):
        total = 0.0
        for batch in np.array_split(rng.permutation(parts.training), steps):
            scores = network(torch.from_numpy(binding.rows(log, batch)).to(device))
            loss = choice_loss(scores, log.sizes[batch], log.chosen[batch])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            total += loss.item()
        checked = model.score(log, parts.validation)
        validation = choice_loss(torch.from_numpy(checked), *held_out).item()
        accuracy = float(credit(checked, *held_out).mean())
        curve.append(
            {"loss": total / steps, "validation_loss": validation, "validation_accuracy": accuracy}
        )
        if validation < best:
            best, best_epoch, weights = validation, epoch, copy.deepcopy(network.state_dict())
        elif epoch - best_epoch >= _PATIENCE:
            break
    network.load_state_dict(weights)
    network.cpu()
    return curve
