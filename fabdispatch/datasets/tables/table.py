"""A user's table, whatever it came from. Columns are fetched one at a time, to spare memory."""

import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.datasets.tables.names import fold
from fabdispatch.datasets.tables.numbers import decimal_mark
from fabdispatch.datasets.tables.parsing import (
    AmbiguousError,
    as_column,
    is_blank,
    is_text,
    sample_of,
)
from fabdispatch.errors import InputError, unknown

MAX_ROWS = 100_000_000
MAX_COLUMNS = 1_000
UNNAMED = "(column {})"


def check_size(source: object, rows: int, columns: int) -> None:
    """Refuse a table past the limits."""
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise InputError(f"{source}: more than the limit of {limit:,} {what}")


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns, and where each row came from. Names match in any case.

    Attributes:
        source: What messages call the table.
        headings: Each column's heading, as the file spells it.
        fetch: Gives the cells of the column at an index.
        places: Each row's line in a text file, or else its number, from 1.
        place: What those numbers count: "line" or "row".
        notes: What the reader noticed and the user should know.
        all_text: Whether every column is text, as in a CSV file or a workbook.
        header_line: The place of the header, or 0 if the format has no place for it.
        other_sheets: The headings of a workbook's other sheets that hold anything.
    """

    source: str
    headings: Sequence[str]
    fetch: Callable[[int], pa.ChunkedArray]
    places: np.ndarray
    place: str = "row"
    notes: tuple[str, ...] = ()
    all_text: bool = False
    header_line: int = 0
    other_sheets: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def _indices(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, heading in enumerate(self.headings):
            indices.setdefault(fold(heading) or UNNAMED.format(index + 1), []).append(index)
        return indices

    @cached_property
    def names(self) -> list[str]:
        """Each heading once, tidied. A column without one is named after its position."""
        return [
            " ".join(unicodedata.normalize("NFC", self.headings[indices[0]]).split()) or folded
            for folded, indices in self._indices.items()
        ]

    def __contains__(self, name: str) -> bool:
        return fold(name) in self._indices

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name."""
        if name not in self:
            raise InputError(f"{self.source}: {unknown('column', name, self.names)}")
        return self.names[list(self._indices).index(fold(name))]

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        first, *others = (self._tidied(index) for index in self._indices[fold(self.find(name))])
        if not all(first.equals(other) for other in others):
            raise InputError(
                f"{self.source}: two different columns are named {name!r}; rename or remove one"
            )
        return first

    def texts(self, name: str) -> list[str]:
        """A column's cells as text, with "" for an empty one and one spelling of each accent."""
        self.require_plain(name)
        cells = self[name].cast(pa.string()).fill_null("").to_pylist()
        return [text if text.isascii() else unicodedata.normalize("NFC", text) for text in cells]

    def is_filled(self, name: str) -> bool:
        """Whether any cell of a column holds anything."""
        return not is_blank(self[name]).all()

    def is_plain(self, name: str) -> bool:
        """Whether each cell is one value, not a list, a record or raw bytes."""
        if self.all_text or is_text(cells := self[name]):
            return True
        return bool(pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type))

    def require_plain(self, name: str) -> None:
        """Refuse a column of lists, records or raw bytes."""
        if not self.is_plain(name):
            raise InputError(f"{self.source}: column {name} holds neither text nor numbers")

    def _tidied(self, index: int) -> pa.ChunkedArray:
        cells = as_column(self.fetch(index))
        return pc.utf8_trim_whitespace(cells) if is_text(cells) else cells

    @cached_property
    def samples(self) -> list[str]:
        """Cells of every text column: one column's 31/01 or 0,5 shows how to read the others."""
        columns = map(self._tidied, range(len(self.headings)))
        return [cell for cells in columns if is_text(cells) for cell in sample_of(cells, 1000)]

    @cached_property
    def decimal(self) -> str:
        """The decimal mark that the table's cells show, or ""."""
        return decimal_mark(self.samples)

    def take(self, rows: np.ndarray) -> Self:
        """These rows, which must be in rising order."""
        kept = np.zeros(len(self), bool)
        kept[rows] = True
        flags = pa.array(kept)
        return replace(self, fetch=lambda i: self.fetch(i).filter(flags), places=self.places[rows])

    def where(self, row: int | None = None, name: str | None = None) -> str:
        """The place of a row, or else of the header, and of a column, to begin a message."""
        place = self.header_line if row is None else self.places[row]
        parts = self.source, place and f"{self.place} {place}", name and f"column {name}"
        return ", ".join(str(part) for part in parts if part)

    def error(self, row: int | None, name: str | None, message: str) -> InputError:
        """An error at the place that `where` gives."""
        return InputError(f"{self.where(row, name)}: {message}")

    def empty_cell(self, row: int, name: str) -> InputError:
        """The error for a cell that is needed."""
        fix = "fill it in, or remove the row if it is a note or total"
        return self.error(row, name, f"this cell is empty; {fix}")

    @contextmanager
    def parsing(self, name: str, rows: np.ndarray | None = None) -> Iterator[None]:
        """While a column, or these rows of it, is parsed: give an ambiguous cell its place."""
        try:
            yield
        except AmbiguousError as doubt:
            row = doubt.row if rows is None else rows[doubt.row]
            raise self.error(row, name, str(doubt)) from None

    def refuse(self, wrong: np.ndarray, name: str, expected: str, fix: str) -> None:
        """Raise an error at the first `wrong` row, if there is one."""
        if wrong.any():
            row, others = int(wrong.argmax()), int(wrong.sum()) - 1
            more = f" (and {others:,} more like it)" if others else ""
            cell = str(self[name][row].as_py())
            raise self.error(row, name, f"expected {expected}, got {cell!r:.60}{more}; {fix}")
