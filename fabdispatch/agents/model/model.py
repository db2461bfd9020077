"""A trained network with its schema: a policy that is saved, and loaded without running code."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fabdispatch._util.files import PathLike
from fabdispatch.agents.model.binding import Binding
from fabdispatch.agents.model.calibration import Calibration
from fabdispatch.agents.model.features import Plan, candidate_features, encode, width_of
from fabdispatch.agents.model.inference import SingleScorer
from fabdispatch.agents.model.networks import NETWORKS, Adjusted, Network, Ragged, Single
from fabdispatch.agents.model.scaling import check_plan, status_numbers
from fabdispatch.agents.pretrained import PRETRAINED, pretrained
from fabdispatch.datasets.logs.log import Log
from fabdispatch.datasets.versioning import damaged, read_arrays, write_arrays
from fabdispatch.decision import Decision, Schema
from fabdispatch.errors import InputError

FORMAT = 2
Parts = tuple[dict[str, Any], dict[str, np.ndarray]]
_ROWS_AT_ONCE = 4096
_ARRAYS = ("fill", "gappy", "slots", "distances", "shares", "matches", "scales")


class Model:
    """Scores decisions that have the columns in `schema`, whatever else they have."""

    def __init__(self, kind: str, schema: Schema, plan: Plan) -> None:
        self.name = kind
        self.schema = schema
        self.plan = plan
        self.width = width_of(plan)
        self.slots = int(plan.slots.max(initial=0)) + 1
        self.network: Network = NETWORKS[kind](self.width, self.slots)
        self.calibration = Calibration()
        self.reading: dict[str, Any] | None = None  # How a user's table was read.
        self.about: dict[str, Any] = {}  # Where it came from.
        self._binding: Binding | None = None
        self._single: SingleScorer | None = None

    @property
    def candidates(self) -> str | None:
        """The job-shop candidate set that it was trained on, if any."""
        return self.schema.candidate_set

    @candidates.setter
    def candidates(self, name: str) -> None:
        self.schema = replace(self.schema, candidate_set=name)

    def copy(self) -> "Model":
        return assemble(*self.parts())

    def adjust(self) -> Adjusted:
        """Put a layer for evolution on top of the network, unless it has one. No choice changes."""
        if not isinstance(self.network, Adjusted):
            self.network = Adjusted(self.network, candidate_features(self.plan), self.slots)
            self.weights_changed()
        return self.network

    def bind(self, source: Schema) -> Binding:
        if self._binding is None or self._binding.source is not source:
            self._binding = Binding(self.schema, source)
        return self._binding

    def prepare(self) -> SingleScorer:
        """Ready the model for single decisions. It takes seconds, and the first one does it too."""
        self._single = SingleScorer(self.network, self.plan)
        return self._single

    def weights_changed(self) -> None:
        """Single decisions use a copy of the weights, which must then be made again."""
        self._single = None

    def __getstate__(self) -> dict[str, Any]:
        # A model is pickled for workers, which would otherwise each prepare it, for each task.
        # Job shops are solved through `logits`, which needs no preparing.
        single = self._single or (None if self.candidates else self.prepare())
        return vars(self) | {"_binding": None, "_single": single}

    def __call__(self, decision: Decision) -> np.ndarray:
        return (self._single or self.prepare()).score(self.bind(decision.schema), decision)

    def forward(self, rows: np.ndarray, offsets: np.ndarray) -> tuple[Tensor, Ragged]:
        """Scores, with gradients, of input rows that a `Binding` made."""
        features, slots = self.features(rows, offsets)
        queues = Ragged(offsets, features.device)
        return self.network(features, slots, queues), queues

    def features(self, rows: np.ndarray, offsets: np.ndarray) -> tuple[Tensor, Tensor]:
        """What the network reads of these input rows: numbers, and one-hot slots."""
        device = next(self.network.parameters()).device
        features, slots = encode(rows, offsets, self.plan, self.width)
        return torch.from_numpy(features.T).to(device), torch.from_numpy(slots).to(device)

    @torch.no_grad()
    def score(self, log: Log, decisions: np.ndarray | None = None) -> np.ndarray:
        """The score of every row of a log, or of these decisions of it."""
        binding = self.bind(log.schema)
        batches = _batches(log, np.arange(len(log)) if decisions is None else decisions)
        scores = [self.forward(*binding.rows(log, batch))[0].cpu().numpy() for batch in batches]
        return np.concatenate(scores)

    @torch.inference_mode()
    def logits(
        self, schema: Schema, status: np.ndarray, rows: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        """Calibrated scores of ragged decisions outside any log, as of episodes in lockstep."""
        inputs = self.bind(schema).rows_of(status, rows, offsets)
        if len(status) == 1:  # Ragged pooling would double the time.
            scores = self.network(*self.features(*inputs), Single())
        else:
            scores = self.forward(*inputs)[0]
        return self.calibration.sharpness * scores.cpu().numpy()

    def probabilities(self, log: Log, scores: np.ndarray | None = None) -> np.ndarray:
        """For each row of a log, the calibrated chance that it is the one chosen."""
        return self.calibration.probabilities(
            self.score(log) if scores is None else scores, log.sizes
        )

    def parts(self) -> Parts:
        """A copy of all that is saved, which `assemble` turns into a model."""
        header = {
            "network": self.name,
            "adjusted": isinstance(self.network, Adjusted),
            "schema": self.schema.to_json(),
            "calibration": asdict(self.calibration),
            "reading": self.reading,
            "about": dict(self.about),
        }
        weights = {name: w.cpu().numpy().copy() for name, w in self.network.state_dict().items()}
        return header, weights | {f"plan.{name}": getattr(self.plan, name) for name in _ARRAYS}

    def save(self, path: PathLike) -> None:
        header, arrays = self.parts()
        write_arrays(path, arrays, "model", FORMAT, **header)


def _batches(log: Log, decisions: np.ndarray) -> Iterator[np.ndarray]:
    cuts = np.flatnonzero(np.diff(np.cumsum(log.sizes[decisions]) // _ROWS_AT_ONCE)) + 1
    return iter(np.split(decisions, cuts))


def load_model(path: Model | PathLike) -> Model:
    if isinstance(path, Model):
        return path
    shipped = {f"{PRETRAINED}-{kind}": pretrained(kind) for kind in ("fab", "jobshop")}
    path = Path(path) if Path(path).is_file() else shipped.get(str(path), Path(path))
    if str(path) == PRETRAINED and not path.is_file():
        raise InputError(f"say which pretrained model: {' or '.join(shipped)}")
    if not path.is_file():
        raise InputError(f"{path}: no such model file; make one with `fabdispatch train`")
    if path.suffix.lower() == ".onnx":
        raise InputError(f"{path} is an export, for other programs; give the model it came from")
    if path.suffix.lower() in (".parquet", ".csv", ".tsv"):
        raise InputError(f"{path} is a log, not a model; `fabdispatch train` makes a model from it")
    if path.suffix.lower() == ".zip":
        raise InputError(f"{path} is a zip file; save an SB3 agent's `policy.export()` instead")
    parts = read_arrays(path, "model", FORMAT)
    try:
        return assemble(*parts)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise damaged(path, "model", error) from None


def assemble(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Model:
    kind, schema = header["network"], Schema.from_json(header["schema"], header["about"].get("log"))
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    planned = {name: tensors.pop(f"plan.{name}").numpy() for name in _ARRAYS}
    plan = Plan(**planned, status=status_numbers(schema), relative=NETWORKS[kind].relative)
    check_plan(plan, schema)
    with torch.random.fork_rng(devices=[]):  # Weights drawn in vain must not use up a user's seed.
        model = Model(kind, schema, plan)
    if header.get("adjusted"):  # Format 1 has no such layer.
        model.adjust()
    model.network.load_state_dict(tensors)
    model.calibration = Calibration(**header["calibration"])
    model.reading, model.about = header["reading"], dict(header["about"])
    return model
