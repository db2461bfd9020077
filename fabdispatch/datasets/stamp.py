"""The JSON header that marks a stored file as ours, with its kind and format version."""

import json
from pathlib import Path
from typing import Any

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
