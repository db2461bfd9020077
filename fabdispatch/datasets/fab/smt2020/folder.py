"""A model's files, and a record of the row that each part of the model came from."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fabdispatch.datasets.fab.model import Place
from fabdispatch.datasets.tables.old_reader import Row, Table, read_table
from fabdispatch.errors import InputError, unknown

Data = dict[str, Any]  # A part of a model, with the keys of its type in `fab.py`.


class Folder:
    """Finds files whatever the case of their names, and traces faults back to them."""

    def __init__(self, path: Path) -> None:
        if not path.is_dir():
            raise InputError(f"{path}: no such folder")
        self.path = path
        # Names are only ever looked up in this listing, so none can lead out of the folder.
        self._files = {file.name: file for file in sorted(path.iterdir()) if file.is_file()}
        self._origins: dict[Place, tuple[Row, Mapping[str, str]]] = {}

    def find(self, *names: str) -> Path | None:
        """The first of these files that exists."""
        folded = {name.casefold(): file for name, file in self._files.items()}
        found = (self._files.get(name) or folded.get(name.casefold()) for name in names)
        return next(filter(None, found), None)

    def require(self, *names: str, named_at: str | None = None) -> Path:
        if file := self.find(*names):
            return file
        if named_at:
            problem = unknown("file", names[0], self._files)
            raise InputError(f"{named_at}: name a file in the model's own folder: {problem}")
        inner = sorted(file.parent.name for file in self.path.glob("*/part.txt"))
        fix = (
            f"did you mean the folder {inner[0]!r} in it?" if inner else "an SMT2020 model needs it"
        )
        raise InputError(f"{self.path}: {names[0]} is missing; {fix}")

    def rows(self, name: str, required: str, optional: str = "") -> list[Row]:
        """The rows of a file that a model can do without."""
        file = self.find(name)
        return read(file, required, optional).rows if file else []

    def note(self, place: Place, row: Row, columns: Mapping[str, str]) -> None:
        """Record that `place` came from `row`, and each of its keys from one of `columns`."""
        self._origins[place] = (row, columns)

    def locate(self, place: Place) -> str:
        for length in range(len(place), 0, -1):
            if place[:length] in self._origins:
                row, columns = self._origins[place[:length]]
                named = [columns[key] for key in map(str, place[length:]) if key in columns]
                return row.where(named[-1] if named else None)
        return str(self.path)


def read(file: Path, required: str, optional: str = "", labels: str = "") -> Table:
    """Read a table, given its column names as words. `labels` have no effect on a model."""
    return read_table(file, required.split(), optional.split(), ["IGNORE", *labels.split()])


def filled(table: Table) -> Table:
    if not table.rows:
        raise InputError(f"{table.path}: no rows follow the header; is the file cut off?")
    return table


def by_name(rows: Iterable[Row], column: str) -> dict[str, Row]:
    named: dict[str, Row] = {}
    for row in rows:
        first = named.setdefault(name := row.text(column), row)
        if first is not row:
            raise row.error(column, f"{name!r} is also on line {first.line}; rename or remove one")
    return named
