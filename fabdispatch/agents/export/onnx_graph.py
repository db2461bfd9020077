"""The ONNX graph of a model: its named inputs, its features and its network."""

import json
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from fabdispatch.agents.model.binding import input_columns, vocabulary_of
from fabdispatch.agents.model.features import LIMIT, Plan, Summary, against_queue, of_length, squash
from fabdispatch.agents.model.model import Model
from fabdispatch.agents.model.networks import Single
from fabdispatch.agents.model.trainable import Trainable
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
    """From one queue's input rows, for one network after another, to scores and probabilities."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.network, self.calibration = Trainable(model).network, model.calibration
        self.plans = [part.plan for part in model.networks]

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        n = torch.ones_like(rows[:, :1]).sum(0, keepdim=True)
        tables = rows.split([plan.inputs for plan in self.plans], 1)
        encoded = [_encode(plan, table, n) for plan, table in zip(self.plans, tables, strict=True)]
        features, slots = (torch.cat(part, 1) for part in zip(*encoded, strict=True))
        scores = self.network(features, slots, Single())
        softmax = (scores * self.calibration.inverse_temperature).softmax(0)
        return scores, self.calibration.mix(softmax, n[0])


def _encode(plan: Plan, rows: Tensor, n: Tensor) -> tuple[Tensor, Tensor]:
    """`features.encode_queue`, in operations that ONNX has."""
    count = len(plan.fill)
    known = rows[:, :count].isfinite()
    numbers = torch.where(known, rows[:, :count], torch.tensor(plan.fill))
    differences = [numbers[:, a, None] - numbers[:, b, None] for a, b in plan.distances.tolist()]
    shares = [(n - sum(_counts(rows[:, c, None]))) / n for c in plan.shares.tolist()]
    x = torch.cat([numbers, *map(abs, differences), *shares], 1)
    centre, scale, knee, log_centre, log_scale, gap = map(torch.tensor, plan.scales)
    features = [(x - centre) * scale, *((~known[:, c, None]).float() for c in plan.gappy.tolist())]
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
    return torch.cat(features, 1).clamp(-LIMIT, LIMIT), slots


def _summary(x: Tensor, n: Tensor) -> Summary:
    above, below = _counts(x)
    top, bottom = x.amax(0, keepdim=True), x.amin(0, keepdim=True)
    lower = torch.where(2 * below < n, x, bottom).amax(0, keepdim=True)
    upper = torch.where(2 * above < n, x, top).amin(0, keepdim=True)
    mean, size = (values.double().mean(0, keepdim=True).float() for values in (x, x.abs()))
    return Summary(top, bottom, mean, lower / 2 + upper / 2, size, above, below, n)


def _traced(model: Model) -> onnx.ModelProto:
    """The graph that torch makes of `_Whole`, for any number of rows."""
    example = torch.zeros(5, sum(part.plan.inputs for part in model.networks))
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)  # It reports on libraries that we do not use.
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program: Any = torch.onnx.export(
                _Whole(model).eval(),
                (example,),
                input_names=["rows"],
                output_names=["score", "probability"],
                dynamic_shapes=({0: "rows"},),
                opset_version=18,
                dynamo=True,
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    return program.model_proto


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

    schema = model.schema
    reading, aliases = _reading(model), category_aliases(schema)
    table = graph.input.pop().name
    length = add("Shape", schema.candidates[0].name)
    spread = {}  # Each input as a column of the table.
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
        spread[column.name] = add(
            "Unsqueeze", add("Expand", cells, length), constant([1], np.int64)
        )
    blocks = []
    for network in model.networks:
        columns, vocabulary = input_columns(network.own_schema), vocabulary_of(network.own_schema)
        blocks += [spread[column.name] for column in columns if column.kind == "number"]
        if categories := [spread[column.name] for column in columns if column.kind == "category"]:
            # Numbering names in order of first appearance, after the vocabulary, gives known ones
            # their own codes and keeps unknown ones apart from each other.
            names = add("Concat", *categories, axis=1)
            flat = add("Reshape", names, constant([-1], np.int64))
            listed = add("Concat", constant(list(vocabulary), object), flat, axis=0)
            codes = add("Unique", listed, outputs=3, sorted=0)
            start, end = constant([len(vocabulary)], np.int64), constant([2**62], np.int64)
            codes = add("Reshape", add("Slice", codes, start, end), add("Shape", names))
            blocks.append(add("Cast", codes, to=TensorProto.FLOAT))
    nodes.append(helper.make_node("Concat", blocks, [table], axis=1))
    nodes += graph.node
    graph.ClearField("node")
    graph.node.extend(nodes)


def graph_of(model: Model) -> onnx.ModelProto:
    schema, proto = model.schema, onnx.compose.add_prefix(_traced(model), _OURS)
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
    return proto
