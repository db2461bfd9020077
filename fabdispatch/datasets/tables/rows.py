"""A small table row by row, for files whose rows each describe one thing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from fabdispatch.datasets.tables.names import fold
from fabdispatch.datasets.tables.numbers import parse_number
from fabdispatch.datasets.tables.parsing import AmbiguousError
from fabdispatch.datasets.tables.table import UNNAMED, Table
from fabdispatch.errors import InputError, unknown

MAX_MEGABYTES = 50

T = TypeVar("T")


@dataclass(frozen=True, slots=True, eq=False)
class Row:
    """One row's filled cells, by column name in any case. `column in row` tells if it is filled.

    An accessor raises `InputError` for an empty cell, unless it is given a default.
    """

    table: Table
    index: int
    cells: dict[str, str]

    @property
    def line(self) -> int:
        return int(self.table.places[self.index])

    def __contains__(self, column: str) -> bool:
        return column.casefold() in self.cells

    def where(self, column: str | None = None) -> str:
        return self.table.where(self.index, column)

    def error(self, column: str | None, message: str) -> InputError:
        return self.table.error(self.index, column, message)

    def text(self, column: str, default: str | None = None) -> str:
        text = self.cells.get(column.casefold(), default)
        if text is not None:
            return text
        if column in self.table:
            raise self.table.empty_cell(self.index, column)
        raise self.error(None, f"this row needs the column {column}; add it to the header")

    def keyword(self, column: str, meanings: Mapping[str, T], default: str | None = None) -> T:
        """What the cell's word, in any case, stands for."""
        word = self.text(column, default)
        for spelling, meaning in meanings.items():
            if spelling.casefold() == word.casefold():
                return meaning
        raise self.error(column, f"{word!r} is not supported; use {' or '.join(meanings)}")

    def number(self, column: str, default: float | None = None) -> float:
        if default is not None and column not in self:
            return default
        return self._number(column, self.text(column))

    def percent(self, column: str) -> float:
        """A number that counts hundredths, whether or not a % follows it."""
        return self._number(column, self.text(column).removesuffix("%"))

    def whole(self, column: str, default: int | None = None) -> int:
        value = self.number(column, default)
        if value != int(value):
            raise self.error(column, f"expected a whole number, got {self.text(column)!r}")
        return int(value)

    def _number(self, column: str, text: str) -> float:
        try:
            value = parse_number(text, "" if text.isdecimal() else self.table.decimal)
        except AmbiguousError as doubt:
            raise self.error(column, str(doubt)) from None
        if value is None:
            raise self.error(column, f"expected a number such as 12 or 0.5, got {text!r:.60}")
        return value


def rows_of(
    table: Table, known: Collection[str] | None = None, ignored: Sequence[str] = ()
) -> list[Row]:
    """A table's rows.

    Args:
        table: The table.
        known: The columns that it may have; a value in another is refused. By default, any
            column with a heading.
        ignored: Columns to leave out. A row that holds nothing else is left out too.
    """
    skipped = set(map(fold, ignored))
    rows = [Row(table, index, {}) for index in range(len(table))]
    unnamed = {UNNAMED.format(index + 1) for index in range(len(table.headings))}
    for name in table.names:
        if (key := fold(name)) in skipped:
            continue
        filled = [(row, text) for row, text in zip(rows, table.texts(name), strict=True) if text]
        if filled and name in unnamed:
            row, text = filled[0]
            raise row.error(None, f"{text!r:.60} is under no heading; name its column")
        if filled and known is not None and key not in map(fold, known):
            fix = "remove it" + "".join(f", or head it {notes}" for notes in ignored[:1])
            row, _ = filled[0]
            raise row.error(name, f"not supported ({fix}): {unknown('column', name, known)}")
        for row, text in filled:
            row.cells[key] = text
    return [row for row in rows if row.cells]
