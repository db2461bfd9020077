"""Finished runs, put on disk as they come, so that stopping a long comparison loses none."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

PATIENCE = 5.0  # Seconds. Work that is over sooner is as quickly done again, and touches no disk.


@contextmanager
def keeping(what: str, progress: bool) -> Iterator[Callable[[Any], None]]:
    """Yields a function that takes each result. The file is removed if the block finishes."""
    begun, held = time.monotonic(), list[Any]()
    path: Path | None = None

    def write() -> None:
        nonlocal path
        with suppress(OSError):  # A full temporary folder must not end the work that it guards.
            if path is None:
                descriptor, name = tempfile.mkstemp(".jsonl", "fabdispatch-")
                os.close(descriptor)
                path = Path(name)
                if progress:
                    print(f"\nUntil this ends, finished {what} are kept in {path}", file=sys.stderr)
            results = (x if isinstance(x, dict) else x.to_json() for x in held)
            with path.open("a") as file:
                file.writelines(json.dumps(result) + "\n" for result in results)
        held.clear()

    def keep(result: Any) -> None:
        held.append(result)
        if time.monotonic() - begun >= PATIENCE:
            write()

    try:
        yield keep
    except BaseException as error:
        if held and time.monotonic() - begun >= PATIENCE:
            write()
        if path:
            error.add_note(f"The finished {what} are in {path}, one to a line, as JSON.")
        raise
    if path:
        path.unlink(missing_ok=True)
