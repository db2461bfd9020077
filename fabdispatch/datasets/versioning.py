"""The JSON header that gives a stored file's kind and format version, and arrays under one."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from fabdispatch._util.files import PathLike, replacing
from fabdispatch.errors import InputError

KEY = "fabdispatch"


def stamp(kind: str, version: int, **content: Any) -> dict[str, str]:
    return {KEY: json.dumps({"kind": kind, "format": version, **content})}


def read_stamp(text: str | bytes | None, kind: str, newest: int, path: Path) -> dict[str, Any]:
    try:
        header = json.loads(text or "")
        ours, newer = header["kind"] == kind, header["format"] > newest
    except (ValueError, KeyError, TypeError):
        ours = False
    if not ours:
        raise InputError(f"{path}: not a {kind} written by fabdispatch")
    if newer:
        raise InputError(
            f"{path}: this {kind} has format {header['format']}, and this release reads up to "
            f"{newest}; upgrade fabdispatch"
        )
    return header


def write_arrays(
    path: PathLike, arrays: dict[str, np.ndarray], kind: str, version: int, **content: Any
) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(safetensors.numpy.save(arrays, stamp(kind, version, **content)))


def read_arrays(path: Path, kind: str, newest: int) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = read_stamp((file.metadata() or {}).get(KEY), kind, newest, path)
            return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, TypeError) as error:
        raise damaged(path, kind, error) from None


def damaged(path: Path, kind: str, error: Exception) -> InputError:
    return InputError(
        f"{path}: not a whole {kind}: it is cut off, damaged or another kind of file "
        f"({str(error).splitlines()[0]}). Check the name, or copy or make it again"
    )
