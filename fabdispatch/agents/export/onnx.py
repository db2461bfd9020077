"""A model as one ONNX file: raw columns in, by name; scores and probabilities out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fabdispatch._util import file_kinds
from fabdispatch._util.files import PathLike, prepare_output, replacing
from fabdispatch.agents.model.model import Model, load_model
from fabdispatch.errors import require_extra


@dataclass(frozen=True)
class Export:
    """An ONNX file, and how to call it.

    Attributes:
        path: The file.
        status: The kind of each input that takes one value, by name: "number" or "category".
        candidates: Likewise, of the inputs that take a value for each row.
        outputs: The names of the scores and of the probabilities.
    """

    path: Path
    status: dict[str, str]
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
    """Write a model, with all its preprocessing, for one decision of any length.

    Args:
        model: A model, or what `load_model` takes.
        out: The file to write.

    Returns:
        The file's path, inputs and outputs.
    """
    for module in ("onnx", "onnxscript"):
        require_extra("onnx", module, "the ONNX export")
    from fabdispatch.agents.export.onnx_graph import graph_of

    path = prepare_output(out, model, kind=file_kinds.ONNX)
    model = load_model(model)
    schema, proto = model.schema, graph_of(model)
    with replacing(path) as temporary:
        temporary.write_bytes(proto.SerializeToString())
    status, candidates = (
        {c.name: c.kind for c in part} for part in (schema.status, schema.candidates)
    )
    return Export(path, status, candidates, [output.name for output in proto.graph.output])
