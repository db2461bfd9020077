"""The networks' forward passes, compiled: the one way in which a saved model runs.

`networks.py` has the same passes in torch, for training and export, and a test holds them together.
Every row goes through the same operations in the same order, so equal rows tie exactly.
"""

from typing import Any

import numpy as np

from fabdispatch._util.jit import compiled, in_place, inlined
from fabdispatch.agents.model.binding import gather_queue
from fabdispatch.agents.model.features import SCRATCH, Plan, encode_queue
from fabdispatch.agents.model.lanes import LANES, load, store
from fabdispatch.agents.model.packing import Part, integer, integers, pack, pasted, reals
from fabdispatch.agents.model.weights import (
    ADJUSTMENTS,
    KINDS,
    LEAST_VARIANCE,
    VLCNN_HIDDEN,
    Layers,
    Weights,
)
from fabdispatch.scorer import call_scorer

_LAYERS = {
    "kernel.linear": Part.KERNEL,
    "own": Part.OWN,
    "queue": Part.QUEUE,
    "hidden": Part.HIDDEN,
    "score": Part.SCORE,
    "skip": Part.SKIP,
}
_CONTEXT, _VLCNN = KINDS["context"].kernels, KINDS["vlcnn"].kernels
# Columns for a network's layers. The features' scratch columns are free by then, and serve too.
_LAYER_COLUMNS = max(SCRATCH, 6 * _CONTEXT, _VLCNN + VLCNN_HIDDEN)
# `parameters` begins with these three, and goes on with the model's packed network and its head's.
_OWN_WEIGHT, _HEAD_WEIGHT, _HEAD_START, _OWN_START = range(4)


def _in_lanes(matrix: np.ndarray) -> np.ndarray:
    """With columns of zeros added, up to whole lanes."""
    padded = np.zeros((len(matrix), -(-matrix.shape[1] // LANES) * LANES), np.float32)
    padded[:, : matrix.shape[1]] = matrix
    return padded


def pack_network(
    kind: str, plan: Plan, weights: Weights, places: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """A network with its plan, and the `places` and `codes` of its binding."""
    parts: dict[Part, Any] = plan.parts | {
        Part.PLACES: places,
        Part.CODES: codes,
        Part.LAYERS: KINDS[kind].layers,
        Part.WORKSPACE: plan.inputs + plan.quantities + plan.width + 3 * LANES + _LAYER_COLUMNS,
        Part.ONE_HOT: _in_lanes(weights["kernel.one_hot.weight"]),
    }
    for name, part in _LAYERS.items():
        if (matrix := weights.get(f"{name}.weight")) is not None:
            bias = weights.get(f"{name}.bias", np.zeros(len(matrix)))
            # For each `LANES` outputs: their biases, then their weights, input by input.
            table = _in_lanes(np.concatenate([bias[None], matrix.T]))
            parts[part] = table.reshape(len(table), -1, LANES).swapaxes(0, 1)
    if ADJUSTMENTS in weights:
        parts[Part.ADJUSTMENTS] = weights[ADJUSTMENTS]
        parts[Part.ADJUSTED_COLUMNS] = plan.candidate_features
    return pack(parts)


def parameters_of(networks: list[np.ndarray], own_weight: float, head_weight: float) -> np.ndarray:
    """For `score_decision`, from a model's packed network and any head's."""
    own, *head = (packed.view(np.float64) for packed in networks)
    return np.concatenate([[own_weight, head_weight, _OWN_START + len(own)], own, *head])


@compiled
def score_queues(address: int, parameters: Any, status: Any, rows: Any, offsets: Any) -> np.ndarray:
    """The scores that the `Scorer` at `address` gives to ragged decisions."""
    scores = np.empty(len(rows))
    for queue in range(len(status)):
        own = slice(offsets[queue], offsets[queue + 1])
        call_scorer(address, status[queue], rows[own], 0.0, parameters, scores[own])  # type: ignore[call-arg]
    return scores


def score_decision(status: Any, candidates: Any, draw: float, parameters: Any, scores: Any) -> None:
    """A `Scorer`'s function."""
    length, head_start = len(candidates), int(parameters[_HEAD_START])
    has_head = head_start < len(parameters)
    scores[:length] = 0
    for part in (_OWN_WEIGHT, _HEAD_WEIGHT):  # As a loop, `_run` is compiled in only once.
        weight, is_own = parameters[part], part == _OWN_WEIGHT
        if not (weight and length):
            continue
        packed = parameters[_OWN_START if is_own else head_start :].view(np.float32)
        workspace = np.empty((length, integer(packed, Part.WORKSPACE)), np.float32)
        _run(packed, status, candidates, workspace)
        score = workspace[:, 0]
        mean, scale = _standardising(score) if is_own and has_head else (0.0, 1.0)
        for row in range(length):
            scores[row] += weight * scale * (score[row] - mean)


@in_place
def _run(packed: Any, status: Any, candidates: Any, workspace: Any) -> None:
    """Leave one network's scores in the first column of `workspace`."""
    numbers, width = len(reals(packed, Part.FILL)), integer(packed, Part.WIDTH)
    categories = integer(packed, Part.CATEGORIES)
    layers, rest = _split(workspace, _LAYER_COLUMNS)
    inputs, rest = _split(rest, numbers + categories + LANES)
    features, quantities = _split(rest, width + LANES)
    places, codes = integers(packed, Part.PLACES), reals(packed, Part.CODES)
    gather_queue(status, candidates, places, codes, inputs)
    encode_queue(packed, inputs, quantities, features, layers)
    slots = inputs[:, numbers : numbers + categories]
    _forward(packed, features[:, :width], slots, layers)
    if len(reals(packed, Part.ADJUSTMENTS)):
        _adjust(packed, layers[:, 0], features, slots, layers[:, 1])


@pasted
def _split(table: Any, columns: int) -> tuple[Any, Any]:
    return table[:, :columns], table[:, columns:]


@inlined
def _forward(packed: Any, features: Any, slots: Any, layers: Any) -> None:
    """Leave the rows' scores in the first column of `layers`."""
    kind = integer(packed, Part.LAYERS)
    if kind == Layers.CONTEXT:
        _context(packed, features, slots, layers)
    elif kind == Layers.VLCNN:
        kernels, hidden = layers[:, :_VLCNN], layers[:, _VLCNN : _VLCNN + VLCNN_HIDDEN]
        _kernel(packed, features, slots, kernels)
        _relu(kernels)
        _dense(kernels, reals(packed, Part.HIDDEN), hidden)
        _relu(hidden)
        _dense(hidden, reals(packed, Part.SCORE), layers[:, :LANES])
    elif kind == Layers.SHALLOW:
        kernels, score = layers[:, :LANES], layers[:, LANES : 2 * LANES]
        _kernel(packed, features, slots, kernels)
        _relu(kernels)
        _dense(kernels, reals(packed, Part.SCORE), score)
        _dense(features, reals(packed, Part.SKIP), layers[:, :LANES])
        for row in range(len(layers)):
            layers[row, 0] += score[row, 0]
    else:
        _kernel(packed, features, slots, layers[:, :LANES])


@inlined
def _context(packed: Any, features: Any, slots: Any, layers: Any) -> None:
    linear, rest = _split(layers, _CONTEXT)
    rows, rest = _split(rest, _CONTEXT)
    step, rest = _split(rest, _CONTEXT)
    pooled, rest = _split(rest[:1], 2 * _CONTEXT)
    queue, length = rest[:, :_CONTEXT], len(layers)
    _kernel(packed, features, slots, linear)
    for first in range(0, _CONTEXT, LANES):
        top = total = load(linear[0], first) * 0
        for row in range(length):
            x = max(load(linear[row], first), 0)
            store(rows[row], first, x)
            top, total = max(top, x), total + x
        store(pooled[0], first, top)
        store(pooled[0], _CONTEXT + first, total / length)
    _dense(pooled, reals(packed, Part.QUEUE), queue)
    _dense(rows, reals(packed, Part.OWN), step)
    for row in range(length):
        for first in range(0, _CONTEXT, LANES):
            x = max(load(step[row], first) + load(queue[0], first), 0)
            store(rows[row], first, load(rows[row], first) + x)
    _dense(rows, reals(packed, Part.HIDDEN), step)
    for row in range(length):
        for first in range(0, _CONTEXT, LANES):
            store(rows[row], first, load(rows[row], first) + max(load(step[row], first), 0))
    _dense(rows, reals(packed, Part.SCORE), step[:, :LANES])
    for row in range(length):
        linear[row, 0] += step[row, 0]


@in_place
def _kernel(packed: Any, features: Any, slots: Any, out: Any) -> None:
    _dense(features, reals(packed, Part.KERNEL), out)
    one_hot, kernels = reals(packed, Part.ONE_HOT), out.shape[1]
    for row in range(len(out)):
        for column in range(slots.shape[1]):
            start = int(slots[row, column]) * kernels
            for first in range(0, kernels, LANES):
                store(out[row], first, load(out[row], first) + load(one_hot, start + first))


@inlined
def _relu(x: Any) -> None:
    for row in range(len(x)):
        for first in range(0, x.shape[1], LANES):
            store(x[row], first, max(load(x[row], first), 0))


@in_place
def _dense(x: Any, weights: Any, out: Any) -> None:
    """A linear layer. Four rows go together, sharing each load of weights; the last may repeat."""
    inputs, last = x.shape[1], len(x) - 1
    for first in range(0, out.shape[1], LANES):
        start = first * (inputs + 1)
        for a in range(0, len(x), 4):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            sum_a = sum_b = sum_c = sum_d = load(weights, start)
            for k in range(inputs):
                w = load(weights, start + (k + 1) * LANES)
                sum_a, sum_b = sum_a + x[a, k] * w, sum_b + x[b, k] * w
                sum_c, sum_d = sum_c + x[c, k] * w, sum_d + x[d, k] * w
            store(out[a], first, sum_a)
            store(out[b], first, sum_b)
            store(out[c], first, sum_c)
            store(out[d], first, sum_d)


@inlined
def _standardising(x: Any) -> tuple[float, float]:
    """The mean of a queue's values, and the factor that gives them unit variance."""
    total = squares = 0.0
    for value in x:
        total += value
    mean = total / len(x)
    for value in x:
        squares += (value - mean) ** 2
    return mean, 1 / np.sqrt(squares / len(x) + LEAST_VARIANCE)


@inlined
def _adjust(packed: Any, base: Any, features: Any, slots: Any, out: Any) -> None:
    """Change the `base` scores as `networks.Adjusted` does, adding up in `out`."""
    table, columns = reals(packed, Part.ADJUSTMENTS), integers(packed, Part.ADJUSTED_COLUMNS)
    terms = len(columns) + 2
    for row in range(len(out)):
        out[row] = 0
    for term in range(terms):
        x = features[:, columns[term - 1]] if 0 < term < terms - 1 else base
        mean, scale = _standardising(x)
        for row in range(len(out)):
            weight = table[len(table) - terms + term]
            for column in range(slots.shape[1]):
                weight += table[int(slots[row, column]) * terms + term]
            out[row] += weight * ((x[row] - mean) * scale if term < terms - 1 else 1.0)
    for row in range(len(out)):
        base[row] = out[row]
