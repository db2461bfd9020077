"""The networks in torch, for training and export. They know queues only by pooling."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fabdispatch.agents.model.features import Plan
from fabdispatch.agents.model.weights import KINDS, LEAST_VARIANCE, VLCNN_HIDDEN, Layers


class Queues(Protocol):
    def pool(self, rows: Tensor) -> Tensor:
        """For each queue, the maximum and the mean of its rows, side by side."""

    def mean(self, rows: Tensor) -> Tensor: ...

    def spread(self, values: Tensor) -> Tensor:
        """Give each row its queue's entry."""


class Ragged:
    """Many queues, one after another."""

    def __init__(self, offsets: np.ndarray, device: torch.device | str = "cpu") -> None:
        self.sizes = torch.from_numpy(np.diff(offsets)).to(device)
        self.first = torch.from_numpy(offsets[:-1]).to(device)
        self.owner = torch.repeat_interleave(self.sizes)
        self._all = torch.arange(len(self.owner), device=device)

    def max(self, rows: Tensor) -> Tensor:
        # Bags of rows are the quickest ragged maximum that torch has.
        return functional.embedding_bag(self._all, rows, self.first, mode="max")

    def sum(self, rows: Tensor) -> Tensor:
        return rows.new_zeros(len(self.first), rows.shape[1]).index_add(0, self.owner, rows)

    def mean(self, rows: Tensor) -> Tensor:
        return self.sum(rows) / self.sizes[:, None]

    def pool(self, rows: Tensor) -> Tensor:
        return torch.cat([self.max(rows), self.mean(rows)], 1)

    def spread(self, values: Tensor) -> Tensor:
        return values.index_select(0, self.owner)

    def log_softmax(self, scores: Tensor) -> Tensor:
        shifted = scores[:, None] - self.spread(self.max(scores.detach()[:, None]))
        return (shifted - self.spread(self.sum(shifted.exp()).log()))[:, 0]


class Single:
    """One queue: all the rows."""

    def mean(self, rows: Tensor) -> Tensor:
        return rows.mean(0, keepdim=True)

    def pool(self, rows: Tensor) -> Tensor:
        return torch.cat([rows.amax(0, keepdim=True), self.mean(rows)], 1)

    def spread(self, values: Tensor) -> Tensor:
        return values


def _looked_up(table: Tensor, slots: Tensor) -> Tensor:
    """The sum of each row's slots in the table. Slot 0, for unseen categories, never learns."""
    if torch.onnx.is_in_onnx_export():  # A bag would become a loop there.
        return functional.embedding(slots, table).sum(1)
    return functional.embedding_bag(slots, table, mode="sum", padding_idx=0)


class Kernel(nn.Module):
    """A linear layer over features and one-hot categories, whose weights are looked up."""

    def __init__(self, features: int, slots: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(features, width)
        self.one_hot = nn.Embedding(slots, width, padding_idx=0)
        nn.init.zeros_(self.one_hot.weight)

    def forward(self, features: Tensor, slots: Tensor) -> Tensor:
        hidden = self.linear(features)
        return hidden + _looked_up(self.one_hot.weight, slots) if slots.shape[1] else hidden


class VLCNN(nn.Module):
    """The paper's variable-length CNN: 128 kernels, 256 hidden units, one score a candidate.

    Each kernel spans exactly one row, so the convolution is a linear layer that all rows share.
    """

    def __init__(self, features: int, slots: int, width: int) -> None:
        super().__init__()
        self.kernel = Kernel(features, slots, width)
        self.hidden = nn.Linear(width, VLCNN_HIDDEN)
        self.score = nn.Linear(VLCNN_HIDDEN, 1)

    def forward(self, features: Tensor, slots: Tensor, queues: Queues) -> Tensor:
        return self.score(self.hidden(self.kernel(features, slots).relu()).relu())[:, 0]

    def matrices(self) -> list[Tensor]:
        return [self.kernel.linear.weight, self.hidden.weight]


class Context(nn.Module):
    """VLCNN with a layer that also sees the whole queue, pooled.

    The first kernel is added straight to the score: a small, noisy log may support no more.
    """

    def __init__(self, features: int, slots: int, width: int) -> None:
        super().__init__()
        self.kernel = Kernel(features, slots, width)
        self.own = nn.Linear(width, width)
        self.queue = nn.Linear(2 * width, width, bias=False)
        self.hidden = nn.Linear(width, width)
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, features: Tensor, slots: Tensor, queues: Queues) -> Tensor:
        linear = self.kernel(features, slots)
        rows = linear.relu()
        rows = rows + (self.own(rows) + queues.spread(self.queue(queues.pool(rows)))).relu()
        rows = rows + self.hidden(rows).relu()
        return self.score(rows)[:, 0] + linear[:, 0]

    def matrices(self) -> list[Tensor]:
        return [layer.weight for layer in (self.kernel.linear, self.own, self.queue, self.hidden)]


class Shallow(nn.Module):
    """One small hidden layer beside a linear score: few enough weights for evolution to vary."""

    def __init__(self, features: int, slots: int, width: int) -> None:
        super().__init__()
        self.kernel = Kernel(features, slots, width)
        self.score = nn.Linear(width, 1, bias=False)
        self.skip = nn.Linear(features, 1, bias=False)

    def forward(self, features: Tensor, slots: Tensor, queues: Queues) -> Tensor:
        return (self.score(self.kernel(features, slots).relu()) + self.skip(features))[:, 0]

    def matrices(self) -> list[Tensor]:
        return [self.kernel.linear.weight]


class Linear(nn.Module):
    """A weight for each column and category: what a network has to beat to be worth having."""

    def __init__(self, features: int, slots: int, width: int) -> None:
        super().__init__()
        self.kernel = Kernel(features, slots, width)

    def forward(self, features: Tensor, slots: Tensor, queues: Queues) -> Tensor:
        return self.kernel(features, slots)[:, 0]

    def matrices(self) -> list[Tensor]:
        return []


def _standardised(columns: Tensor, queues: Queues) -> Tensor:
    centred = columns - queues.spread(queues.mean(columns))
    return centred * queues.spread((queues.mean(centred * centred) + LEAST_VARIANCE).rsqrt())


class Adjusted(nn.Module):
    """A network's score and the candidates' numbers, each standardised within the queue, weighted.

    `table` has a weight for each of these terms and for a constant. Its last row always counts,
    and each other row for one category, such as a tool group. Only saved models have this layer.
    """

    def __init__(self, base: "Network", plan: Plan) -> None:
        super().__init__()
        self.base, self.columns = base, plan.candidate_features
        self.table = nn.Parameter(torch.zeros(plan.slot_count + 1, len(self.columns) + 2))

    def forward(self, features: Tensor, slots: Tensor, queues: Queues) -> Tensor:
        terms = [self.base(features, slots, queues)[:, None], features[:, self.columns]]
        weights = _looked_up(self.table, functional.pad(slots, (0, 1), value=len(self.table) - 1))
        return (_standardised(torch.cat(terms, 1), queues) * weights[:, :-1]).sum(1) + weights[
            :, -1
        ]

    def matrices(self) -> list[Tensor]:
        return self.base.matrices()


class Headed(nn.Module):
    """A network's score, standardised within the queue, mixed with a head's.

    The head's features and slots come after the network's own.
    """

    def __init__(self, own: "Network", plan: Plan, head: "Network") -> None:
        super().__init__()
        self.own, self.head = own, head
        self.width, self.categories = plan.width, len(plan.slots)
        self.mixing = nn.Parameter(torch.zeros(2))

    def forward(self, features: Tensor, slots: Tensor, queues: Queues) -> Tensor:
        own = self.own(features[:, : self.width], slots[:, : self.categories], queues)
        head = self.head(features[:, self.width :], slots[:, self.categories :], queues)
        return self.mixing[0] * _standardised(own[:, None], queues)[:, 0] + self.mixing[1] * head

    def matrices(self) -> list[Tensor]:
        return self.own.matrices() + self.head.matrices()


Network = VLCNN | Context | Shallow | Linear | Adjusted | Headed


def make_network(kind: str, plan: Plan) -> Network:
    """A network of one of the `KINDS`, with random weights."""
    modules: dict[Layers, type[VLCNN | Context | Shallow | Linear]] = {
        Layers.LINEAR: Linear,
        Layers.SHALLOW: Shallow,
        Layers.VLCNN: VLCNN,
        Layers.CONTEXT: Context,
    }
    return modules[KINDS[kind].layers](plan.width, plan.slot_count, KINDS[kind].kernels)
