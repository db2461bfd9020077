"""The optimiser of imitation and fine-tuning: Muon steps for matrices, and Adam for the rest."""

import numpy as np
import torch
from torch import Tensor


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Muon's update (Jordan and others, 2024), in float32: torch's own needs bfloat16 hardware."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon:
    """Of the `trained` weights, `matrices` take Muon steps."""

    def __init__(self, trained: list[Tensor], matrices: list[Tensor]) -> None:
        self.matrices = matrices
        self.momenta = [torch.zeros_like(matrix) for matrix in matrices]
        rest = [weights for weights in trained if all(weights is not m for m in matrices)]
        self.adam = torch.optim.Adam(rest, betas=(0.9, 0.99), fused=True)

    @torch.no_grad()
    def step(self, adam_rate: float, matrix_rate: float) -> None:
        self.adam.param_groups[0]["lr"] = adam_rate
        self.adam.step()
        for matrix, momentum in zip(self.matrices, self.momenta, strict=True):
            if matrix.grad is None:  # It is frozen.
                continue
            momentum.lerp_(matrix.grad, 0.1)
            matrix.sub_(_orthogonalised(matrix.grad.lerp(momentum, 0.9)), alpha=matrix_rate)

    def state(self) -> dict[str, np.ndarray]:
        """Its averages as plain arrays, which can be stored without pickle."""
        adam = self.adam.state_dict()["state"]
        state = {f"adam.{k}.{name}": x for k, own in adam.items() for name, x in own.items()}
        state |= {f"momentum.{k}": momentum for k, momentum in enumerate(self.momenta)}
        return {name: values.numpy() for name, values in state.items()}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self.momenta = [torch.tensor(arrays[f"momentum.{k}"]) for k in range(len(self.momenta))]
        state: dict[int, dict[str, Tensor]] = {}
        for key, values in arrays.items():
            if key.startswith("adam."):
                _, k, name = key.split(".")
                state.setdefault(int(k), {})[name] = torch.tensor(values)
        self.adam.load_state_dict(self.adam.state_dict() | {"state": state})
