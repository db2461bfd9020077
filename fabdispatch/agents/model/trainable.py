"""A model's weights in torch, for training them."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from fabdispatch.agents.model.features import Plan
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.model.networks import Adjusted, Headed, Network, Ragged, make_network
from fabdispatch.agents.model.weights import ADJUSTMENTS, Weights
from fabdispatch.decision import Schema


class Trainable:
    """`network` starts as `model` is. `export` gives a model with its present weights.

    `model` keeps its own weights, and lends the export all else, such as its calibration.
    """

    def __init__(self, model: Model, device: torch.device | str = "cpu") -> None:
        self.model = model.copy()
        with torch.random.fork_rng(devices=[]):  # Weights drawn in vain must not use up a seed.
            self.network = _network_of(model).to(device)
        self.load(model)

    @classmethod
    def untrained(
        cls, kind: str, schema: Schema, plan: Plan, seed: int, device: torch.device | str = "cpu"
    ) -> Self:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            weights = _weights_of(make_network(kind, plan))
        return cls(Model(kind, schema, plan, weights), device)

    def load(self, model: Model) -> None:
        """Take the weights of a model of the same shape."""
        _load(self.network, model)

    def export(self) -> Model:
        network, model = self.network, self.model
        if not isinstance(network, Headed) or model.head is None:
            return model.with_weights(_weights_of(network))
        head = model.head.with_weights(_weights_of(network.head))
        return model.with_weights(_weights_of(network.own)).with_head(
            head, *network.mixing.tolist()
        )

    def features(self, rows: np.ndarray, offsets: np.ndarray) -> tuple[Tensor, Tensor]:
        """What the network reads of a `Binding`'s rows: numbers, and one-hot slots."""
        model = self.model
        features, slots, _ = model.plan.encode(rows[:, : model.plan.inputs], offsets)
        if model.head:
            head = model.head.plan.encode(rows[:, model.plan.inputs :], offsets)
            features, slots = np.hstack([features, head.features]), np.hstack([slots, head.slots])
        device = next(self.network.parameters()).device
        return torch.from_numpy(features).to(device), torch.from_numpy(slots).to(device)

    def forward(self, rows: np.ndarray, offsets: np.ndarray) -> tuple[Tensor, Ragged]:
        """Scores, with gradients, of a `Binding`'s rows."""
        features, slots = self.features(rows, offsets)
        queues = Ragged(offsets, features.device)
        return self.network(features, slots, queues), queues


def _network_of(model: Model) -> Network:
    network: Network = make_network(model.name, model.plan)
    if ADJUSTMENTS in model.weights:
        network = Adjusted(network, model.plan)
    return Headed(network, model.plan, _network_of(model.head)) if model.head else network


def _weights_of(network: Network) -> Weights:
    return {name.removeprefix("base."): x.cpu().numpy() for name, x in network.state_dict().items()}


def _load(network: Network, model: Model) -> None:
    if isinstance(network, Headed) and model.head:
        network.mixing.data.copy_(torch.tensor([model.own_weight, model.head_weight]))
        _load(network.head, model.head)
        network = network.own
    for name, tensor in network.state_dict().items():
        tensor.copy_(torch.tensor(model.weights[name.removeprefix("base.")]))
