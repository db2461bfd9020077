"""A trained network with its schema: a policy that is saved, and loaded without running code."""

from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.torch
import torch

from fabdispatch.agents.inputs import Binding
from fabdispatch.agents.networks import VLCNN
from fabdispatch.datasets.log import Log
from fabdispatch.datasets.stamp import KEY, read_stamp, stamp
from fabdispatch.decision import Decision, Schema
from fabdispatch.errors import InputError, unknown
from fabdispatch.files import PathLike, replacing

FORMAT = 1
NETWORKS = {"vlcnn": VLCNN}
_ROWS_AT_ONCE = 8192


class Model:
    def __init__(self, kind: str, schema: Schema, about: dict[str, Any] | None = None) -> None:
        if kind not in NETWORKS:
            raise InputError(unknown("model", kind, NETWORKS))
        self.name = kind
        self.schema = schema
        self.about = about or {}  # Where it came from; nothing depends on it.
        self.network = NETWORKS[kind](schema)
        self._binding: Binding | None = None

    def bind(self, source: Schema) -> Binding:
        if self._binding is None or self._binding.source is not source:
            self._binding = Binding(self.schema, source)
        return self._binding

    @torch.inference_mode()
    def __call__(self, decision: Decision) -> np.ndarray:
        rows = self.bind(decision.schema).rows_of_one(decision.status, decision.candidates)
        return self.network(torch.from_numpy(rows)).numpy()

    @torch.inference_mode()
    def score(self, log: Log, decisions: np.ndarray | None = None) -> np.ndarray:
        """The score of every row of a log, or of these decisions of it."""
        decisions = np.arange(len(log)) if decisions is None else decisions
        binding, device = self.bind(log.schema), next(self.network.parameters()).device
        cuts = np.flatnonzero(np.diff(np.cumsum(log.sizes[decisions]) // _ROWS_AT_ONCE)) + 1
        scores = [
            self.network(torch.from_numpy(binding.rows(log, batch)).to(device)).cpu().numpy()
            for batch in np.split(decisions, cuts)
        ]
        return np.concatenate(scores)

    def save(self, path: PathLike) -> None:
        content = {"network": self.name, "schema": self.schema.to_json(), "about": self.about}
        with replacing(path) as temporary:
            weights = self.network.state_dict()
            temporary.write_bytes(
                safetensors.torch.save(weights, stamp("model", FORMAT, **content))
            )


def load_model(path: PathLike) -> Model:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: no such model file; make one with `fabdispatch train`")
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = read_stamp((file.metadata() or {}).get(KEY), "model", FORMAT, path)
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        model = Model(header["network"], Schema.from_json(header["schema"]), header["about"])
        model.network.load_state_dict(weights)
    except (safetensors.SafetensorError, KeyError, TypeError, RuntimeError) as error:
        raise InputError(
            f"{path}: not a whole model file: it is cut off, damaged or of another kind "
            f"({str(error).splitlines()[0]}). Copy or train it again"
        ) from None
    return model
