"""Writing a finished comparison's files, without losing the comparison if that fails."""

import csv
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Protocol

from fabdispatch._util.files import PathLike, inert, replacing
from fabdispatch.errors import InputError, UnsavedError


class _Result(Protocol):
    def to_json(self) -> Any: ...


@contextmanager
def saving(result: _Result) -> Iterator[None]:
    """A block that writes the files of `result`.

    Args:
        result: Finished work.

    Raises:
        UnsavedError: If a file cannot be written. It holds the result, and names a copy of it in
            the temporary folder if there was room for one.
    """
    try:
        yield
    except (OSError, InputError) as error:
        named = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}" if named else error  # type: ignore[union-attr]
        message = f"the work is finished, but a file could not be written: {cause}."
        with (
            suppress(OSError),
            tempfile.NamedTemporaryFile(
                "w", prefix="fabdispatch-", suffix=".json", delete=False
            ) as file,
        ):
            json.dump(result.to_json(), file)
            file.flush()
            message += f" The results are in {file.name}."
        raise UnsavedError(message, result) from error


def _cells(figures: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in figures.items():
        if isinstance(value, dict) and name != "cycle_time_histogram":
            yield from _cells(value, f"{prefix}{name}.")
        elif not isinstance(value, list | dict):
            yield inert(prefix + name), inert(value) if isinstance(value, str) else value


def write_runs(runs: Sequence[Mapping[str, Any]], path: PathLike) -> None:
    """Write runs as CSV, one to a row.

    Args:
        runs: The runs. A nested figure gets a heading such as `lot_types.logic.on_time`, and
            lists and histograms are left out.
        path: The file to write.
    """
    rows = [dict(_cells(run)) for run in runs]
    headings = dict.fromkeys(heading for row in rows for heading in row)
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, headings)
        writer.writeheader()
        writer.writerows(rows)
