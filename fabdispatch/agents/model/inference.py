"""Scoring one decision at a time through ONNX Runtime, where torch spends its time on overhead."""

import inspect
import logging
import warnings
from contextlib import suppress
from hashlib import sha256
from typing import Any

import numpy as np
import torch
from platformdirs import user_cache_path
from torch import Tensor, nn

from fabdispatch._util.files import replacing
from fabdispatch._util.jit import compiled, direct
from fabdispatch.agents.model import networks
from fabdispatch.agents.model.binding import Binding, gather
from fabdispatch.agents.model.features import Plan, encode, width_of
from fabdispatch.agents.model.networks import LEAST_VARIANCE, Adjusted, Network, Single
from fabdispatch.decision import Decision


def to_onnx(
    module: nn.Module,
    examples: dict[str, tuple[Tensor, int]],
    outputs: list[str],
    optimize: bool = True,
) -> Any:
    """Export a module whose inputs, by name, have any number of rows along the given axis."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It reports on libraries that we do not use.
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program: Any = torch.onnx.export(
                module.eval(),
                tuple(tensor for tensor, _ in examples.values()),
                input_names=list(examples),
                output_names=outputs,
                dynamic_shapes=tuple({axis: "rows"} for _, axis in examples.values()),
                opset_version=18,
                dynamo=True,
                optimize=optimize,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    return program.model_proto


class _OneQueue(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor, slots: Tensor) -> Tensor:
        return self.network(features.T, slots, Single())


@compiled
def _encode_one(
    status: np.ndarray,
    candidates: np.ndarray,
    places: np.ndarray,
    codes: np.ndarray,
    width: int,
    plan: Plan,
) -> Any:
    offsets = np.array([0, len(candidates)])
    rows, _ = gather(
        status.reshape(1, len(status)), candidates, offsets, offsets[:1], places, codes
    )
    return encode(rows, offsets, plan, width)


@compiled
def _adjusted(base: Any, features: Any, slots: Any, columns: Any, table: Any) -> np.ndarray:
    """`Adjusted.forward` for one queue. As a graph, its small steps cost as much as a network."""
    terms = np.empty((len(base), len(columns) + 2), np.float32)
    terms[:, -1] = 1
    for term in range(len(columns) + 1):
        values = features[columns[term - 1]] if term else base
        mean, scale = values.mean(), (values.var() + LEAST_VARIANCE) ** -0.5
        for row in range(len(base)):
            terms[row, term] = (values[row] - mean) * scale
    scores = np.zeros(len(base), np.float32)
    for row in range(len(base)):
        for k in range(slots.shape[1] + 1):
            weights = table[slots[row, k] if k < slots.shape[1] else -1]
            for term in range(len(weights)):
                scores[row] += terms[row, term] * weights[term]
    return scores


def _graph_of(module: _OneQueue, plan: Plan) -> bytes:
    """Exporting takes seconds, so each shape of network is exported once, and cached weightless."""
    import onnx

    weights = {name: x.numpy().tobytes() for name, x in module.state_dict().items()}
    shapes = {name: x.shape for name, x in module.state_dict().items()}
    source = inspect.getsource(networks), inspect.getsource(_OneQueue)
    facts = module, shapes, len(plan.slots), source, torch.__version__
    path = user_cache_path("fabdispatch") / f"{sha256(repr(facts).encode()).hexdigest()}.onnx"
    try:
        proto = onnx.load_model_from_string(path.read_bytes())
    except OSError:
        examples = {
            "features": (torch.zeros(width_of(plan), 5), 1),
            "slots": (torch.zeros(5, len(plan.slots), dtype=torch.int64), 0),
        }
        # Optimising would fold weights into constants; ONNX Runtime does that later anyway.
        proto = to_onnx(module, examples, ["score"], optimize=False)
        for tensor in proto.graph.initializer:
            tensor.raw_data = b"" if tensor.name in weights else tensor.raw_data
        with suppress(OSError), replacing(path) as temporary:
            temporary.write_bytes(proto.SerializeToString())
    for tensor in proto.graph.initializer:
        tensor.raw_data = weights.get(tensor.name, tensor.raw_data)
    return proto.SerializeToString()


class SingleScorer:
    """`table` is its own copy of an `Adjusted` layer's, which evolution varies."""

    def __init__(self, network: Network, plan: Plan) -> None:
        self._arguments = width_of(plan), plan
        self.table: np.ndarray | None = None
        if isinstance(network, Adjusted):
            self.table, self._columns = (
                network.table.detach().numpy().copy(),
                np.array(network.columns, np.int64),
            )
            network = network.base
        self._graph = _graph_of(_OneQueue(network), plan)
        self._session: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_session": None, "_encode": None}

    def _open(self, binding: Binding, decision: Decision) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3  # It would report each constant that it drops.
        options.intra_op_num_threads = 1  # Waking a thread takes longer than the whole decision.
        self._session = onnxruntime.InferenceSession(self._graph, options, ["CPUExecutionProvider"])
        tables = decision.status, decision.candidates, binding.places, binding.codes
        self._encode = direct(_encode_one, *tables, *self._arguments)

    def score(self, binding: Binding, decision: Decision) -> np.ndarray:
        if self._session is None:
            self._open(binding, decision)
        features, slots = self._encode(
            decision.status, decision.candidates, binding.places, binding.codes, *self._arguments
        )
        scores = self._session.run(["score"], {"features": features, "slots": slots})[0]
        if self.table is None:
            return scores
        return _adjusted(scores, features, slots, self._columns, self.table)
