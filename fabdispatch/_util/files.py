"""Reading users' text files, and writing files without ever leaving half of one."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bs4.dammit import UnicodeDammit

from fabdispatch.errors import InputError

PathLike = str | Path

_FORMULA = re.compile(r"(?![+-][0-9]+(\.[0-9]+)?\Z)[=+\-@\t\r]")  # A signed number is harmless.


def read_text(path: Path, max_megabytes: int) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252, with "\\n" line ends."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > max_megabytes * 1e6:
        raise InputError(f"{path}: larger than the limit of {max_megabytes} MB")
    text = UnicodeDammit(
        path.read_bytes() or b"\n", user_encodings=["utf-8", "cp1252"]
    ).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path}: not a text file; save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def inert(text: str) -> str:
    """Text that a spreadsheet would run as a formula, behind the apostrophe that prevents it."""
    return f"'{text}" if _FORMULA.match(text) else text


def prepare_output(path: PathLike, *inputs: object) -> Path:
    """Make the folder for an output file, so that a bad path fails before the work, not after."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file to write")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path}: workbooks are not written; a table is *.csv, which they open")
    for source in inputs:
        if isinstance(source, str | Path) and Path(source).resolve() == path.resolve():
            raise InputError(f"{path} is also an input, and would be lost; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def prepare_model_output(path: PathLike, *inputs: object) -> Path:
    """As `prepare_output`. A table's name is a slip that would cost the user a log or labels."""
    path = prepare_output(path, *inputs)
    if path.suffix.lower() in (".csv", ".tsv", ".parquet"):
        raise InputError(f"{path} is a table's name; name the model *.safetensors")
    return path


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary name that becomes `path` only if the block finishes."""
    path = prepare_output(path)
    temporary = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
