"""A model as one ONNX file: raw columns in, by name; scores and probabilities out."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from fabdispatch._util.files import PathLike, prepare_output, replacing
from fabdispatch.agents.model.binding import input_columns, vocabulary_of
from fabdispatch.agents.model.features import LIMIT, against_queue, of_length, squash
from fabdispatch.agents.model.inference import to_onnx
from fabdispatch.agents.model.model import Model, load_model
from fabdispatch.agents.model.networks import Single
from fabdispatch.datasets.logs.reading import COUNT, DAILY, FLAG, Reading, Role
from fabdispatch.datasets.logs.user.aliases import category_aliases, flag_aliases
from fabdispatch.decision import Column

_OURS = "fabdispatch/"  # Keeps the graph's own names apart from users' column names.
_ML = "ai.onnx.ml"  # Its LabelEncoder builds a table once, not for each decision.


def _counts(x: Tensor) -> tuple[Tensor, Tensor]:
    """How many rows of each column are larger, and how many smaller. It sorts, to stay quick."""
    ordered, order = x.sort(0)
    starts_run = torch.cat([torch.zeros_like(ordered[:1]), (ordered[1:] != ordered[:-1]).float()])
    run = torch.zeros_like(order).scatter(0, order, starts_run.cumsum(0).long())
    lengths = torch.zeros_like(x).scatter_add(0, run, torch.ones_like(x))
    at_most = lengths.cumsum(0).gather(0, run)
    return lengths.sum(0, keepdim=True) - at_most, at_most - lengths.gather(0, run)


class _Whole(nn.Module):
    """`relative.encode` for one queue, in operations that ONNX has, and then the network."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.plan, self.calibration = model.network, model.plan, model.calibration

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        plan, count = self.plan, len(self.plan.fill)
        n = torch.ones_like(rows[:, :1]).sum(0, keepdim=True)
        known = rows[:, :count].isfinite()
        numbers = torch.where(known, rows[:, :count], torch.tensor(plan.fill))
        differences = [
            numbers[:, a, None] - numbers[:, b, None] for a, b in plan.distances.tolist()
        ]
        shares = [(n - sum(_counts(rows[:, c, None]))) / n for c in plan.shares.tolist()]
        x = torch.cat([numbers, *map(abs, differences), *shares], 1)
        centre, scale, knee, log_centre, log_scale, gap = map(torch.tensor, plan.scales)
        features = [
            (x - centre) * scale,
            *((~known[:, c, None]).float() for c in plan.gappy.tolist()),
        ]
        if plan.relative:
            features.append((x.sign() * (1 + x.abs() * knee).log() - log_centre) * log_scale)
            features += [
                squash(d * gap[a])
                for d, a in zip(differences, plan.distances[:, 0].tolist(), strict=True)
            ]
            features += [
                ((rows[:, a, None] > 0) & (rows[:, a, None] == rows[:, b, None])).float()
                for a, b in plan.matches.tolist()
            ]
            features += of_length(n * torch.ones_like(rows[:, :1]))
            own = slice(plan.status, None)
            relative = against_queue(x[:, own], _summary(x[:, own], n), scale[own], gap[own])
            features.append(torch.stack(relative, 2).flatten(1))
        codes = rows[:, count:].long().clamp(max=plan.slots.shape[1] - 1)
        slots = torch.tensor(plan.slots).T.gather(0, codes) if len(plan.slots) else codes
        scores = self.network(torch.cat(features, 1).clamp(-LIMIT, LIMIT), slots, Single())
        softmax = (scores * self.calibration.sharpness).softmax(0)
        return scores, self.calibration.mix(softmax, n[0])


def _summary(x: Tensor, n: Tensor) -> tuple[Tensor, ...]:
    above, below = _counts(x)
    top, bottom = x.amax(0, keepdim=True), x.amin(0, keepdim=True)
    lower = torch.where(2 * below < n, x, bottom).amax(0, keepdim=True)
    upper = torch.where(2 * above < n, x, top).amin(0, keepdim=True)
    mean, size = (values.double().mean(0, keepdim=True).float() for values in (x, x.abs()))
    return top, bottom, mean, lower / 2 + upper / 2, size, above, below, n


def _reading(model: Model) -> Reading:
    return Reading.from_json(model.reading) if model.reading else Reading.of_schema(model.schema)


def _described(column: Column, role: Role) -> dict[str, Any]:
    """What a caller must know to feed this input."""
    about: dict[str, Any] = {"part": role.part, "kind": role.kind}
    if column.categories is not None:
        return about | {"categories": list(column.categories)}
    about["unit"] = column.unit
    if role.kind == "timestamp":
        unit = "its own units" if role.form == COUNT else "hours"
        start = role.since or f"the earliest {role.name} in the decision"
        counted = f"{unit} after {start}" + ", negative if before it" * bool(role.since)
        about |= {
            "since": role.since or None,
            "counted": counted + ", within 12 hours either way" * (role.form == DAILY),
        }
    return about


def _read_columns(graph: onnx.GraphProto, model: Model) -> None:
    """Put named inputs in front of the graph's table of rows. Torch cannot export text."""
    nodes: list[onnx.NodeProto] = []

    def add(operator: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        names = [f"{_OURS}{len(nodes)}.{k}" for k in range(outputs)]
        nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names[-1]

    def constant(value: Any, dtype: type) -> str:
        return add("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def respelled(cells: str, aliases: dict[str, str]) -> str:
        places: dict[str, Any] = {
            "keys_strings": [*aliases],
            "values_int64s": [*range(len(aliases))],
        }
        place = add("LabelEncoder", cells, domain=_ML, default_int64=-1, **places)
        usual = add("Gather", constant(list(aliases.values()), object), place)
        return add("Where", add("Less", place, constant(0, np.int64)), cells, usual)

    schema, vocabulary = model.schema, vocabulary_of(model.schema)
    reading, aliases = _reading(model), category_aliases(schema)
    table = graph.input.pop().name
    length = add("Shape", schema.candidates[0].name)
    parts: dict[str, list[str]] = {"number": [], "category": []}
    for column in input_columns(schema):
        role, cells, kind = reading[column.name], column.name, TensorProto.FLOAT
        if column.categories is not None:
            kind, is_flag = TensorProto.STRING, role.form == FLAG
            cells = respelled(cells, flag_aliases(column.categories) if is_flag else aliases)
        elif role.form == FLAG:
            cells = add("Where", add("IsNaN", cells), constant(0, np.float32), cells)
        elif role.offset:  # float32 would lose the differences before the offset came off.
            kind, cells = TensorProto.DOUBLE, add("Sub", cells, constant(role.offset, np.float64))
            cells = add("Cast", cells, to=TensorProto.FLOAT)
        shape = [1 if column in schema.status else "rows"]
        graph.input.append(helper.make_tensor_value_info(column.name, kind, shape, column.unit))
        spread = add("Expand", cells, length)
        parts[column.kind].append(add("Unsqueeze", spread, constant([1], np.int64)))
    if parts["category"]:
        # Numbering names in order of first appearance, after the vocabulary, gives known ones
        # their own codes and keeps unknown ones apart from each other.
        names = add("Concat", *parts["category"], axis=1)
        flat = add("Reshape", names, constant([-1], np.int64))
        listed = add("Concat", constant(list(vocabulary), object), flat, axis=0)
        codes = add("Unique", listed, outputs=3, sorted=0)
        codes = add(
            "Slice", codes, constant([len(vocabulary)], np.int64), constant([2**62], np.int64)
        )
        codes = add("Reshape", codes, add("Shape", names))
        parts["number"].append(add("Cast", codes, to=TensorProto.FLOAT))
    nodes.append(helper.make_node("Concat", parts["number"], [table], axis=1))
    nodes += graph.node
    graph.ClearField("node")
    graph.node.extend(nodes)


@dataclass(frozen=True)
class Export:
    path: Path
    status: dict[str, str]  # Each input's name and kind.
    candidates: dict[str, str]
    outputs: list[str]

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"path": str(self.path)}

    def __str__(self) -> str:
        return (
            f"Wrote {self.path}.\nStatus inputs, one value each: {', '.join(self.status)}\n"
            f"Candidate inputs, one value a row: {', '.join(self.candidates)}\n"
            f"Outputs: {', '.join(self.outputs)}"
        )


def export_onnx(model: Model | PathLike, out: PathLike) -> Export:
    """Write a model, with all its preprocessing, for one decision of any length."""
    path = prepare_output(out, model)
    model = load_model(model)
    schema = model.schema
    example = torch.zeros(5, len(schema.places))
    proto = to_onnx(_Whole(model), {"rows": (example, 0)}, ["score", "probability"])
    proto = onnx.compose.add_prefix(proto, _OURS)
    for output in proto.graph.output:
        inner = output.name
        output.name = inner.removeprefix(_OURS)
        while output.name in schema.places:
            output.name += "_"
        proto.graph.node.append(helper.make_node("Identity", [inner], [output.name]))
    _read_columns(proto.graph, model)
    if any(node.domain == _ML for node in proto.graph.node):
        proto.opset_import.append(helper.make_opsetid(_ML, 2))
    reading = _reading(model)
    columns = {name: _described(schema[name], reading[name]) for name in schema.places}
    proto.metadata_props.add(key="columns", value=json.dumps(columns, ensure_ascii=False))
    for node in proto.graph.node:
        node.ClearField("metadata_props")  # Stack traces, with the paths of this machine.
    onnx.checker.check_model(proto)
    with replacing(path) as temporary:
        temporary.write_bytes(proto.SerializeToString())
    status, candidates = (
        {c.name: c.kind for c in part} for part in (schema.status, schema.candidates)
    )
    return Export(path, status, candidates, [output.name for output in proto.graph.output])
