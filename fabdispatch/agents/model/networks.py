"""The networks that score candidates. They read encoded rows, and know queues only by pooling."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

# Keeps rounding errors in a column of equal values from passing for differences.
LEAST_VARIANCE = 1e-6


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

    relative = False

    def __init__(self, features: int, slots: int) -> None:
        super().__init__()
        self.kernel = Kernel(features, slots, 128)
        self.hidden = nn.Linear(128, 256)
        self.score = nn.Linear(256, 1)

    def forward(self, features: Tensor, slots: Tensor, queues: Queues) -> Tensor:
        return self.score(self.hidden(self.kernel(features, slots).relu()).relu())[:, 0]

    def matrices(self) -> list[Tensor]:
        return [self.kernel.linear.weight, self.hidden.weight]


class Context(nn.Module):
    """VLCNN on relative columns, with a layer that also sees the whole queue, pooled.

    The first kernel is added straight to the score: a small, noisy log may support no more.
    """

    relative = True
    WIDTH = 64

    def __init__(self, features: int, slots: int) -> None:
        super().__init__()
        self.kernel = Kernel(features, slots, self.WIDTH)
        self.own = nn.Linear(self.WIDTH, self.WIDTH)
        self.queue = nn.Linear(2 * self.WIDTH, self.WIDTH, bias=False)
        self.hidden = nn.Linear(self.WIDTH, self.WIDTH)
        self.score = nn.Linear(self.WIDTH, 1, bias=False)

    def forward(self, features: Tensor, slots: Tensor, queues: Queues) -> Tensor:
        linear = self.kernel(features, slots)
        rows = linear.relu()
        rows = rows + (self.own(rows) + queues.spread(self.queue(queues.pool(rows)))).relu()
        rows = rows + self.hidden(rows).relu()
        return self.score(rows)[:, 0] + linear[:, 0]

    def matrices(self) -> list[Tensor]:
        return [layer.weight for layer in (self.kernel.linear, self.own, self.queue, self.hidden)]


class Pooled(Context):
    """`Context` on the columns as they are: twice as quick, for columns made to be compared."""

    relative = False


class Linear(nn.Module):
    """A weight for each column and category: what a network has to beat to be worth having."""

    relative = False

    def __init__(self, features: int, slots: int) -> None:
        super().__init__()
        self.kernel = Kernel(features, slots, 1)

    def forward(self, features: Tensor, slots: Tensor, queues: Queues) -> Tensor:
        return self.kernel(features, slots)[:, 0]

    def matrices(self) -> list[Tensor]:
        return []


Base = VLCNN | Context | Linear


class Adjusted(nn.Module):
    """A network's score and some of its `columns`, each standardised within the queue, weighted.

    `table` has a weight for each of these terms and for a constant. Its last row always counts,
    and each other row for one category, such as a tool group. At first only the score has weight.
    """

    def __init__(self, base: Base, columns: list[int], slots: int) -> None:
        super().__init__()
        self.base, self.columns = base, columns
        table = torch.zeros(slots + 1, len(columns) + 2)
        table[-1, 0] = 1
        self.table = nn.Parameter(table)

    def forward(self, features: Tensor, slots: Tensor, queues: Queues) -> Tensor:
        terms = torch.cat(
            [self.base(features, slots, queues)[:, None], features[:, self.columns]], 1
        )
        terms = terms - queues.spread(queues.mean(terms))
        terms = terms * queues.spread((queues.mean(terms * terms) + LEAST_VARIANCE).rsqrt())
        weights = _looked_up(self.table, functional.pad(slots, (0, 1), value=len(self.table) - 1))
        return (terms * weights[:, :-1]).sum(1) + weights[:, -1]

    def matrices(self) -> list[Tensor]:
        return self.base.matrices()


Network = Base | Adjusted
NETWORKS: dict[str, type[Base]] = {
    "context": Context,
    "vlcnn": VLCNN,
    "pooled": Pooled,
    "linear": Linear,
}
