"""The kinds of network, and the weights that each has, under the names that torch gives them."""

from collections.abc import Mapping
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fabdispatch.agents.model.features import Plan
from fabdispatch.errors import InputError, unknown

Weights = dict[str, np.ndarray]
# Of a layer that fine-tuning used to add. Its table stays in models that were saved with it.
ADJUSTMENTS = "table"
# Keeps rounding errors in a column of equal values from passing for differences.
LEAST_VARIANCE = 1e-6
VLCNN_HIDDEN = 256


class Layers(IntEnum):
    LINEAR = auto()
    SHALLOW = auto()
    VLCNN = auto()
    CONTEXT = auto()


class Kind(NamedTuple):
    layers: Layers
    kernels: int  # The width of the first layer.
    relative: bool = False  # As in `Plan`.


KINDS = {
    "context": Kind(Layers.CONTEXT, 64, relative=True),
    "vlcnn": Kind(Layers.VLCNN, 128),
    "pooled": Kind(Layers.CONTEXT, 64),
    "shallow": Kind(Layers.SHALLOW, 16),
    "linear": Kind(Layers.LINEAR, 1),
}


def shapes_of(kind: str, plan: Plan) -> dict[str, tuple[int, ...]]:
    layers, kernels, _ = KINDS[kind]
    kernel: dict[str, tuple[int, ...]] = {
        "kernel.linear.weight": (kernels, plan.width),
        "kernel.linear.bias": (kernels,),
        "kernel.one_hot.weight": (plan.slot_count, kernels),
    }
    if layers == Layers.SHALLOW:
        return kernel | {"score.weight": (1, kernels), "skip.weight": (1, plan.width)}
    if layers == Layers.VLCNN:
        hidden = {"hidden.weight": (VLCNN_HIDDEN, kernels), "hidden.bias": (VLCNN_HIDDEN,)}
        return kernel | hidden | {"score.weight": (1, VLCNN_HIDDEN), "score.bias": (1,)}
    if layers == Layers.CONTEXT:
        return kernel | {
            "own.weight": (kernels, kernels),
            "own.bias": (kernels,),
            "queue.weight": (kernels, 2 * kernels),
            "hidden.weight": (kernels, kernels),
            "hidden.bias": (kernels,),
            "score.weight": (1, kernels),
        }
    return kernel


def checked_weights(kind: str, plan: Plan, given: Mapping[str, ArrayLike]) -> Weights:
    """Read-only float32 copies. Compiled code trusts their shapes, so these must be right."""
    shapes = shapes_of(kind, plan)
    if ADJUSTMENTS in given:
        shapes[ADJUSTMENTS] = plan.slot_count + 1, len(plan.candidate_features) + 2
    if extra := given.keys() - shapes.keys():
        raise InputError(unknown(f"weight of a {kind} network", min(extra), shapes))
    weights = {name: np.array(given[name], np.float32, order="C") for name in shapes}
    for name, array in weights.items():
        if array.shape != shapes[name]:
            raise InputError(f"{name} must have shape {shapes[name]}, not {array.shape}")
        array.setflags(write=False)
    return weights
