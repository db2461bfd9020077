"""The optimiser of imitation and fine-tuning: Muon steps for matrices, and Adam for the rest."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam  # Its class would import torch's compiler, for two seconds.

_ADAMS = "mean", "square", "steps"
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.99, "eps": 1e-8, "weight_decay": 0.0}
_ADAM |= {"amsgrad": False, "maximize": False, "fused": True}


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Muon's update (Jordan and others, 2024), in float32: torch's own needs bfloat16 hardware."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon:
    """Of the `trained` weights, `matrices` take Muon steps. Those without a gradient stay."""

    def __init__(self, trained: list[Tensor], matrices: list[Tensor]) -> None:
        self.matrices = matrices
        self.rest = [weights for weights in trained if all(weights is not m for m in matrices)]
        self.averages = {
            "momentum": [torch.zeros_like(matrix) for matrix in matrices],
            "mean": [torch.zeros_like(weights) for weights in self.rest],
            "square": [torch.zeros_like(weights) for weights in self.rest],
            "steps": [weights.new_zeros(()) for weights in self.rest],
        }

    @torch.no_grad()
    def step(self, adam_rate: float, matrix_rate: float) -> None:
        moving = [k for k, weights in enumerate(self.rest) if weights.grad is not None]
        weights: Any = [self.rest[k] for k in moving]
        mean, square, steps = ([self.averages[x][k] for k in moving] for x in _ADAMS)
        gradients = [own.grad for own in weights]
        adam(weights, gradients, mean, square, [], steps, lr=adam_rate, **_ADAM)
        for matrix, momentum in zip(self.matrices, self.averages["momentum"], strict=True):
            if matrix.grad is not None:
                momentum.lerp_(matrix.grad, 0.1)
                matrix.sub_(_orthogonalised(matrix.grad.lerp(momentum, 0.9)), alpha=matrix_rate)

    def state(self) -> dict[str, np.ndarray]:
        """Its averages as plain arrays, which can be stored without pickle."""
        groups = self.averages.items()
        return {f"{name}.{k}": x.numpy() for name, own in groups for k, x in enumerate(own)}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        for name, values in self.state().items():
            values[...] = arrays[name]
