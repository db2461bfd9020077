"""The networks that score candidates. Each holds its own scaling, so it takes raw input rows."""

import numpy as np
import torch
from torch import Tensor, nn

from fabdispatch.agents.inputs import vocabulary_of
from fabdispatch.decision import Schema


class Kernel(nn.Module):
    """A linear layer over standardised numbers and one-hot categories.

    A one-hot row times a weight matrix is one row of that matrix, so it is looked up instead.
    """

    def __init__(self, schema: Schema, width: int) -> None:
        super().__init__()
        columns = schema.status + schema.candidates
        self.numbers = [i for i, column in enumerate(columns) if column.categories is None]
        self.categories = [i for i, column in enumerate(columns) if column.categories is not None]
        vocabulary = vocabulary_of(schema)
        # Row 0 of the weights stays zero, and stands for every category not seen in training.
        slots, count = np.zeros((len(self.categories), len(vocabulary) + 1), np.int64), 1
        for row, index in enumerate(self.categories):
            for name in columns[index].categories or ():
                slots[row, vocabulary[name]], count = count, count + 1
        self.slots = nn.Buffer(torch.from_numpy(slots), persistent=False)
        self.centre = nn.Buffer(torch.zeros(len(self.numbers)))
        self.scale = nn.Buffer(torch.ones(len(self.numbers)))
        self.linear = nn.Linear(len(self.numbers), width)
        self.one_hot = nn.EmbeddingBag(count, width, mode="sum", padding_idx=0)
        with torch.no_grad():
            self.one_hot.weight *= 0.05

    def calibrate(self, rows: Tensor) -> None:
        deviation, self.centre[:] = torch.std_mean(rows[:, self.numbers].double(), 0, correction=0)
        self.scale[:] = torch.where(deviation > 0, 1 / deviation, 0)

    def forward(self, rows: Tensor) -> Tensor:
        features = self.linear((rows[:, self.numbers] - self.centre) * self.scale)
        if not self.categories:
            return features
        codes = rows[:, self.categories].long().clamp(max=self.slots.shape[1] - 1)
        return features + self.one_hot(self.slots.gather(1, codes.T).T)


class VLCNN(nn.Module):
    """The paper's variable-length CNN: 128 kernels, 256 hidden units, one score a candidate.

    Each kernel spans exactly one row, so the convolution is a linear layer that all rows share.
    """

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self.kernel = Kernel(schema, 128)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(128, 256), nn.ReLU(), nn.Linear(256, 1))

    def forward(self, rows: Tensor) -> Tensor:
        return self.head(self.kernel(rows))[:, 0]
