"""The paper's two fixed-size baselines, which read a queue padded to 100 rows as one input."""

import copy
import math

import numpy as np
import torch
from torch import Tensor, nn

from fabdispatch._util.ragged import rows_of
from fabdispatch.agents.imitation.fitting import denormals_flushed
from fabdispatch.agents.imitation.holdout import split
from fabdispatch.datasets.logs.log import Log
from fabdispatch.errors import InputError
from fabdispatch.papers.selection.features import encoded
from fabdispatch.papers.selection.outcome import Outcome, accuracy, measure

SLOTS = 100
_CHECK_EVERY = 10_000  # Steps, so that a single pass at batch size 1 can stop early too.
_PATIENCE = 4  # Checks without a better validation accuracy.


class PaddedLinear(nn.Module):
    """A linear layer over `SLOTS` rows side by side, of which the empty ones are zero.

    Zeros add nothing to the output or the gradient. So it skips the slots that a whole batch
    leaves empty, and stores no weights beyond the `longest` queue: the same layer, but faster.
    """

    def __init__(self, row: int, width: int, longest: int) -> None:
        super().__init__()
        bound = (SLOTS * row) ** -0.5  # As nn.Linear would start.
        self.weight = nn.Parameter(torch.empty(longest * row, width).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, rows: Tensor, real: Tensor) -> Tensor:
        real = real[:, : int(real.sum(1).max())]
        slots = rows.new_zeros(*real.shape, rows.shape[1])
        slots[real] = rows
        return torch.addmm(self.bias, slots.flatten(1), self.weight[: slots[0].numel()])


class CNN(nn.Module):
    """VLCNN's 128 kernels, then 256 hidden units over all slots at once, then a score a slot."""

    def __init__(self, status: int, candidate: int, longest: int) -> None:
        super().__init__()
        self.kernels = nn.Linear(status + candidate, 128)
        self.hidden = PaddedLinear(128, 256, longest)
        self.scores = nn.Linear(256, SLOTS)

    def forward(self, status: Tensor, rows: Tensor, real: Tensor) -> Tensor:
        pairs = torch.cat([status.repeat_interleave(real.sum(1), 0), rows], 1)
        # Padding after the kernels keeps their biases from filling the empty slots with noise.
        return self.scores(self.hidden(self.kernels(pairs).relu(), real).relu())


class FullyConnected(nn.Module):
    """Layers of 128 and 256 units over the status and all slots, with no shared weights."""

    def __init__(self, status: int, candidate: int, longest: int) -> None:
        super().__init__()
        self.status = nn.Linear(status, 128, bias=False)
        self.rows = PaddedLinear(candidate, 128, longest)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, SLOTS))

    def forward(self, status: Tensor, rows: Tensor, real: Tensor) -> Tensor:
        return self.head(self.status(status) + self.rows(rows, real))


def trained_padded(
    log: Log,
    kind: type[CNN | FullyConnected],
    batch: int,
    passes: float,
    rate: float,
    seed: int = 0,
) -> Outcome:
    """Train with Adam for at most `passes`, and keep the best weights on validation decisions."""
    if log.sizes.max() > SLOTS:
        raise InputError(
            f"a fixed-size network takes at most {SLOTS} candidates, and the log has a decision "
            f"with {log.sizes.max()}"
        )
    parts = split(log)
    status = encoded(log.schema.status, log.status, parts.training)
    table = encoded(log.schema.candidates, log.candidates, rows_of(log.offsets, parts.training))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = kind(status.shape[1], table.shape[1], int(log.sizes.max()))

    def slot_scores(decisions: np.ndarray) -> tuple[Tensor, Tensor]:
        real = np.arange(SLOTS) < log.sizes[decisions, None]
        inputs = status[decisions], table[rows_of(log.offsets, decisions)], real
        return network(*map(torch.from_numpy, inputs)), torch.from_numpy(real)

    @torch.no_grad()
    def score(decisions: np.ndarray) -> np.ndarray:
        batches = np.array_split(decisions, math.ceil(len(decisions) / 256))
        return torch.cat([scores[real] for scores, real in map(slot_scores, batches)]).numpy()

    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(parts.training) for _ in range(math.ceil(passes))])
    order = order[: math.ceil(passes * len(parts.training))]
    steps = math.ceil(len(order) / batch)
    interval = min(math.ceil(len(parts.training) / batch), _CHECK_EVERY)
    optimiser = torch.optim.Adam(network.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    checks: list[float] = []
    with denormals_flushed():
        for step, decisions in enumerate(np.array_split(order, steps), 1):
            scores, real = slot_scores(decisions)
            # An empty slot is never an answer, so the network need not learn that.
            scores = scores.masked_fill(~real, -math.inf)
            optimiser.zero_grad()
            nn.functional.cross_entropy(scores, torch.from_numpy(log.chosen[decisions])).backward()
            optimiser.step()
            schedule.step()
            if step % interval == 0 or step == steps:
                checks.append(accuracy(log, score, parts.validation))
                since_best = len(checks) - 1 - np.argmax(checks)
                if since_best == 0:
                    weights = copy.deepcopy(network.state_dict())
                elif since_best >= _PATIENCE:
                    break
        network.load_state_dict(weights)
        return measure(log, score, np.unique(order), passes=passes * step / steps, checks=checks)
