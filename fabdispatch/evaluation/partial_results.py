"""Finished runs, put on disk as they come, so that stopping a long comparison loses none."""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

PATIENCE = 5.0  # Seconds. Work that is over sooner is as quickly done again, and touches no disk.


@contextmanager
def keeping(what: str, progress: bool) -> Iterator[Callable[[Any], None]]:
    """Yields a function that takes each result. The file is removed if the block finishes."""
    begun, held = time.monotonic(), list[Any]()
    file: Any = None

    def write() -> None:
        nonlocal file
        if file is None:
            options: Any = {"prefix": "fabdispatch-", "suffix": ".jsonl", "delete": False}
            file = stack.enter_context(tempfile.NamedTemporaryFile("w", **options))  # noqa: SIM115
            if progress:
                print(
                    f"\nUntil this ends, finished {what} are kept in {file.name}", file=sys.stderr
                )
        file.writelines(json.dumps(x if isinstance(x, dict) else x.to_json()) + "\n" for x in held)
        file.flush()
        held.clear()

    def keep(result: Any) -> None:
        held.append(result)
        if time.monotonic() - begun >= PATIENCE:
            write()

    with ExitStack() as stack:
        try:
            yield keep
        except BaseException as error:
            if held and time.monotonic() - begun >= PATIENCE:
                write()
            if file:
                error.add_note(f"The finished {what} are in {file.name}, one to a line, as JSON.")
            raise
    if file:
        Path(file.name).unlink(missing_ok=True)
