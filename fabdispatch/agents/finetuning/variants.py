"""Variants of a small network, and what each costs in its own copy of one running fab."""

import gc
import io
import pickle
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fabdispatch.agents.model.model import Model
from fabdispatch.decision import Policy
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.envs.fab.sim.layout import Shared

# The deviation of each weight's variations. Much smaller ones are lost in the fab's own noise.
_DEVIATIONS = {
    "linear": {"kernel.linear.weight": 0.25},
    "shallow": {
        "skip.weight": 0.25,
        "score.weight": 0.25,
        "kernel.linear.weight": 0.03,
        "kernel.linear.bias": 0.1,
    },
}


def vector_of(network: Model) -> np.ndarray:
    """The weights of a linear or shallow network that evolution varies, in one vector."""
    return np.concatenate([network.weights[name].ravel() for name in _DEVIATIONS[network.name]])


def with_vector(network: Model, vector: np.ndarray) -> Model:
    """A copy of the network whose `vector_of` is this."""
    weights, start = {}, 0
    for name in _DEVIATIONS[network.name]:
        old = network.weights[name]
        weights[name] = vector[start : start + old.size].reshape(old.shape)
        start += old.size
    return network.with_weights(weights)


def deviations_of(network: Model, fixed: Iterable[str] = ()) -> np.ndarray:
    """How widely each entry of the vector varies. The weights of `fixed` columns do not."""
    varied = ~np.isin(network.columns, list(fixed))
    parts = []
    for name, deviation in _DEVIATIONS[network.name].items():
        part = np.full(network.weights[name].shape, deviation)
        parts.append(part * varied if name in ("skip.weight", "kernel.linear.weight") else part)
    return np.concatenate([part.ravel() for part in parts])


def copier(original: Simulation) -> Callable[[], Simulation]:
    """Makes copies through pickle, which is much quicker than `deepcopy`."""
    shared: dict[int, Shared] = {}

    class Pickler(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if not isinstance(part, Shared):
                return None
            shared[id(part)] = part
            return id(part)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, key: int) -> Shared:
            return shared[key]

    stream = io.BytesIO()
    Pickler(stream).dump(original)
    return lambda: Unpickler(io.BytesIO(stream.getvalue())).load()


def costs_in_copies(
    original: Simulation,
    policies: Iterable[Policy],
    day: float,
    control: Iterable[str] | None,
    cost: Callable[[Simulation], float],
) -> np.ndarray:
    """Run a copy of the fab to `day` under each policy. All copies share their random draws."""
    new_copy, costs = copier(original), []
    # Left to itself, the collector would go through every object of the process again and again.
    collecting = gc.isenabled()
    gc.disable()
    try:
        # One after another: a large fab runs much faster while it has the cache to itself.
        for policy in policies:
            simulation = new_copy()
            simulation.run(day, policy, control)
            costs.append(cost(simulation))
            del simulation
            gc.collect(0)  # Frees the copy, which is all cycles, and looks at nothing older.
    finally:
        if collecting:
            gc.enable()
    return np.array(costs)


def descent_direction(noise: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The variations, weighted by what each saved over its mirror image.

    Args:
        noise: A row for each variation.
        costs: For each, the cost with it added and then the cost with it taken away.

    Returns:
        A step about as long as one variation would be, if all of them agreed.
    """
    added, taken_away = costs.reshape(-1, 2).T
    savings = taken_away - added
    size = np.sqrt(np.mean(savings**2))
    if size <= 1e-9 * np.abs(costs).max():  # No variation changed a choice.
        return np.zeros(noise.shape[1])
    return savings @ noise / (size * len(savings))
