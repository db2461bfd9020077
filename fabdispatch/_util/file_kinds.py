"""The kinds of file that the package writes, each known by its content.

An output replaces only an earlier output of its own kind. So it cannot destroy a user's code, log,
fab or job shop, by whichever folder, selector, module name or link the job reaches that file.
"""

import re
from dataclasses import dataclass
from pathlib import Path

_END_BYTES = 2**22  # Most formats have their mark at the start, and Parquet has it at the end.


@dataclass(frozen=True)
class FileKind:
    """A kind of output.

    Attributes:
        name: What a message calls such a file, as in "a model".
        mark: A regular expression that is found in the bytes of every such file.
        suffixes: Endings that only such files have, so that a damaged one is known too.
    """

    name: str
    mark: bytes
    suffixes: tuple[str, ...] = ()

    def matches(self, path: Path) -> bool:
        return re.search(self.mark, _ends(path)) is not None

    def may_replace(self, path: Path) -> bool:
        if not path.stat().st_size or self.matches(path):
            return True
        return path.suffix.lower() in self.suffixes and not is_output(path)


def _ends(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(_END_BYTES)
        file.seek(max(len(start), path.stat().st_size - _END_BYTES))
        return start + file.read()


def _safetensors(kind: bytes) -> bytes:
    return rb'(?s)\A.{8}\{.*?\{\\"kind\\": \\"%b\\"' % kind


LOG = FileKind("a recorded log", rb'(?s)\APAR1.*\{"kind": "log"')
MODEL = FileKind("a model", _safetensors(b"model"), (".safetensors",))
EFFICIENCY_MODEL = FileKind(
    "a model of efficiency", _safetensors(b"model of efficiency"), (".safetensors",)
)
ONNX = FileKind("an ONNX model", rb"\A\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a]", (".onnx",))
SCORES = FileKind("a table of scores", rb'\A.*\bscore"?,"?probability"?,"?predicted"?\r?\n')
SCHEDULE = FileKind("a schedule", rb"\Ainstance,job,operation,machine,start,end\b")
LABELS = FileKind("a table of labels", rb"\Aformat,jobs,machines,checksum,lower,upper,")
RUNS = FileKind("a table of runs", rb"\Apolicy,(seed,days_in_control|name),")
PAGE = FileKind("a report", rb"\A<!DOCTYPE html>", (".html",))
CHART = FileKind(
    "a chart", rb"(?s)\A(\x89PNG|%PDF|<\?xml).*Matplotlib v", (".png", ".jpg", ".jpeg")
)


def is_output(path: Path) -> bool:
    """Whether the file is of one of the kinds above."""
    content = _ends(path)
    kinds = LOG, MODEL, EFFICIENCY_MODEL, ONNX, SCORES, SCHEDULE, LABELS, RUNS, PAGE, CHART
    return any(re.search(kind.mark, content) for kind in kinds)
