"""A model's files, and a record of the row that each part of the model came from."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch._util.files import File, open_folder
from fabdispatch.datasets.fab.model import Place
from fabdispatch.datasets.fab.smt2020.cells import YES_NO
from fabdispatch.datasets.fab.smt2020.options import COMMENT, USUAL_FILES, read_options
from fabdispatch.datasets.tables.names import ask
from fabdispatch.datasets.tables.parsing import is_text
from fabdispatch.datasets.tables.reader import read_table
from fabdispatch.datasets.tables.rows import Row, rows_of
from fabdispatch.datasets.tables.table import Table
from fabdispatch.errors import InputError, unknown

Data = dict[str, Any]  # A part of a model, with the keys of its type in `model.py`.

MAX_MEGABYTES = 500
MAX_DEPTH = 3  # Of the model's folder, below the one that is given.
_TABLE_ENDINGS = re.compile(r"(\.(txt|csv|tsv|tab|xlsx?|ods|parquet|1l|gz|zip))+$")


def _stem(name: str) -> str:
    """What `WIP.txt`, `wip.csv` and `WIP .txt.gz` have in common."""
    return re.sub(r"[\s_-]", "", _TABLE_ENDINGS.sub("", name.casefold()))


def _entries(folder: File) -> list[File]:
    shown = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__", "~")))
    return sorted(shown, key=lambda entry: entry.name)


def _models_in(folder: File, depth: int = MAX_DEPTH) -> list[File]:
    entries = _entries(folder)
    if any(_stem(entry.name) in ("part", "tool", "options.def") for entry in entries):
        return [folder]
    inner = (entry for entry in entries if depth and entry.is_dir())
    return [model for entry in inner for model in _models_in(entry, depth - 1)]


class Folder:
    """Finds a model's files however their names are spelled, and traces faults back to them."""

    def __init__(self, path: Path) -> None:
        given = open_folder(path)
        if not given.is_dir():
            raise InputError(f"{path}: no such folder")
        self.path, *others = _models_in(given) or [given]
        if others:
            models = ", ".join(str(model) for model in [self.path, *others][:10])
            raise ask(path, f"it holds several models ({models})", "the folder of the one meant")
        name = self.path.name if self.path != path else path.resolve().name
        self.name = re.sub(r"(?i)(\.asd|\.zip)+$", "", name)[:200] or "fab"
        # Names are only ever looked up in this listing, so none can lead out of the folder.
        self._files = {file.name: file for file in _entries(self.path) if file.is_file()}
        self._origins: dict[Place, tuple[Row, Mapping[str, str]]] = {}
        master = self.find("options.def") or self.find("options.def.txt")
        self.options = read_options(master) if master else {}

    def find(self, name: str) -> File | None:
        """The file of this name or else, if there is just one, in another case or format."""
        if name in self._files:
            return self._files[name]
        found = [other for other in self._files if other.casefold() == name.casefold()]
        found = found or [other for other in self._files if _stem(other) == _stem(name)]
        if len(found) > 1:
            doubt = f"{' and '.join(found)} could each be {name}"
            raise ask(self.path, doubt, f"the name {name} for the one meant")
        return self._files[found[0]] if found else None

    def require(self, name: str, named_at: str | None = None) -> File:
        if file := self.find(name):
            return file
        if named_at:
            problem = unknown("file", name, self._files)
            raise InputError(f"{named_at}: name a file in the model's own folder: {problem}")
        close = self.resembling(name)
        fix = f"if it is {close[0]}, rename that" if close else "an SMT2020 model needs it"
        raise InputError(f"{self.path}: {name} is missing; {fix}")

    def resembling(self, name: str) -> list[str]:
        """Tables that nothing else accounts for, with a name that holds this one or is close."""
        known = [*USUAL_FILES.values(), "WIP.txt"]
        for option in self.options.values():
            known += [*option.active, *option.switched_off]
        stem, taken = _stem(name), set(map(_stem, known))
        return [
            other
            for other in self._files
            if _stem(other) not in taken
            and ("." not in other or _TABLE_ENDINGS.search(other.casefold()))
            and (stem in _stem(other) or get_close_matches(stem, [_stem(other)], cutoff=0.75))
        ]

    def optional(self, name: str) -> File | None:
        """A file that a model can do without. One that may be meant for it is asked about."""
        if not (file := self.find(name)) and (close := self.resembling(name)):
            doubt = f"there is no {name}, but {close[0]} may be meant for it"
            raise ask(self.path, doubt, f"the name {name} for it", "another folder for it")
        return file

    def files(self, key: str, needed: bool = False) -> list[File]:
        """The files that options.def lists under `key`, or else the one with the usual name."""
        if key not in self.options:
            file = (self.require if needed else self.optional)(USUAL_FILES[key])
            return [file] if file else []
        option = self.options[key]
        if needed and not option.active:
            raise InputError(f"{option.where}: {key} names no file; an SMT2020 model needs one")
        found = (self.require(name, named_at=where) for name, where in option.active.items())
        return list({file.name: file for file in found}.values())

    def rows(
        self, key: str, required: str, optional: str = "", labels: str = "", needed: bool = False
    ) -> list[Row]:
        """The rows of the files under a key of options.def."""
        files = self.files(key, needed)
        return [row for file in files for row in read(file, required, optional, labels, needed)]

    def is_on(self, key: str) -> bool:
        """A switch in options.def. It is on unless it says otherwise."""
        if not (option := self.options.get(key)) or not option.active:
            return True
        if option.text.lower() not in YES_NO:
            raise InputError(f"{option.where}: expected Y or N, got {option.text!r:.60}")
        return YES_NO[option.text.lower()]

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


def table_in(file: File, required: str) -> Table:
    """A file's table, without the rows, columns and cells that `~` marks as comments."""
    table = read_table(file, required.split(), comment=COMMENT, max_megabytes=MAX_MEGABYTES)
    kept = [i for i, heading in enumerate(table.headings) if not heading.startswith(COMMENT)]
    columns = [_without_comments(table.fetch(index)) for index in kept]
    return replace(table, headings=[table.headings[i] for i in kept], fetch=columns.__getitem__)


def _without_comments(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not is_text(cells):
        return cells
    return pc.if_else(pc.starts_with(pc.utf8_ltrim_whitespace(cells), COMMENT), "", cells)


def rows_in(table: Table, required: str, optional: str, labels: str) -> list[Row]:
    """A table's rows, given its column names as words. `labels` have no effect on a model."""
    return rows_of(table, f"{required} {optional}".split(), ["IGNORE", *labels.split()])


def read(file: File, required: str, optional: str, labels: str, needed: bool) -> list[Row]:
    """A file's rows. If they are `needed`, there must be some."""
    rows = rows_in(table_in(file, required), required, optional, labels)
    if needed and not rows:
        raise InputError(f"{file}: no rows follow the header; is the file cut off?")
    return rows


def by_name(rows: Iterable[Row], column: str) -> dict[str, Row]:
    named: dict[str, Row] = {}
    for row in rows:
        first = named.setdefault(name := row.text(column), row)
        if first is not row:
            raise row.error(column, f"{name!r} is also on line {first.line}; rename or remove one")
    return named
