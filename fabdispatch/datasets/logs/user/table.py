"""A user's table, whatever it came from. Columns are fetched one at a time, to spare memory."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.errors import InputError, unknown

MAX_ROWS = 100_000_000
MAX_COLUMNS = 1_000
UNNAMED = "(column {})"


def fold(name: object) -> str:
    """What two spellings of one name share: case, padding and how accents are stored aside."""
    return unicodedata.normalize("NFC", str(name)).strip().casefold()


def check_size(source: object, rows: int, columns: int) -> None:
    for count, limit, what in ((rows, MAX_ROWS, "rows"), (columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise InputError(f"{source}: more than the limit of {limit:,} {what}")


def keys_absent(source: object, required: Sequence[str], names: Sequence[str]) -> InputError:
    """The error for a table without its decision or chosen column, which `required` names."""
    spare = {fold(name): name for name in names if name.strip()}
    absent = [name for name in required if spare.pop(fold(name), None) is None]
    close = get_close_matches(fold(absent[0]), spare, n=1, cutoff=0.75)
    hint = f"; did you mean {spare[close[0]]!r}?" if close else "."
    fix = "Name the column that tells decisions apart with --decision"
    if len(required) > 1:
        fix += ", and the one that marks the chosen row with --chosen"
    listed = ", ".join(f"{name:.60}" for name in names[:50]) + ", ..." * (len(names) > 50)
    return InputError(
        f"{source}: no column is named {' or '.join(map(repr, absent))}{hint} {fix}. "
        f"The columns here are {listed}"
    )


def is_text(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def spread(cells: pa.ChunkedArray, count: int) -> list[str]:
    """Up to `count` distinct cells from all along a text column."""
    step = len(cells) // (20 * count) + 1
    picks = [chunk.take(np.arange(0, len(chunk), step)) for chunk in cells.chunks]
    distinct = pc.unique(pa.chunked_array(picks, cells.type)).drop_null().to_pylist()
    return distinct[:: len(distinct) // count + 1]


@dataclass(frozen=True, eq=False)
class Table:
    source: str
    headings: Sequence[str]
    fetch: Callable[[int], pa.ChunkedArray]
    places: np.ndarray  # Each row's line in a text file, or else its number, from 1.
    place: str = "row"
    notes: tuple[str, ...] = ()
    all_text: bool = False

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
        return [
            unicodedata.normalize("NFC", self.headings[indices[0]]).strip() or folded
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

    def is_plain(self, name: str) -> bool:
        """Whether each cell is one value, not a list, a record or raw bytes."""
        if self.all_text or is_text(cells := self[name]):
            return True
        return bool(pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type))

    def _tidied(self, index: int) -> pa.ChunkedArray:
        cells = self.fetch(index)
        if pa.types.is_dictionary(cells.type):
            cells = cells.cast(cells.type.value_type)
        if pa.types.is_null(cells.type) or pa.types.is_string_view(cells.type):
            cells = cells.cast(pa.string())
        return pc.utf8_trim_whitespace(cells) if is_text(cells) else cells

    @cached_property
    def samples(self) -> list[str]:
        """Cells of every text column: one column's 31/01 or 0,5 shows how to read the others."""
        columns = map(self._tidied, range(len(self.headings)))
        return [cell for cells in columns if is_text(cells) for cell in spread(cells, 1000)]

    def take(self, rows: np.ndarray) -> Self:
        """These rows, which must be in rising order."""
        kept = np.zeros(len(self), bool)
        kept[rows] = True
        flags = pa.array(kept)
        return replace(self, fetch=lambda i: self.fetch(i).filter(flags), places=self.places[rows])

    def error(self, row: int, name: str, message: str) -> InputError:
        where = f"{self.source}, {self.place} {self.places[row]}, column {name}"
        return InputError(f"{where}: {message}")

    def refuse(self, wrong: np.ndarray, name: str, expected: str, fix: str) -> None:
        """Raise an error at the first `wrong` row, if there is one."""
        if wrong.any():
            row, others = int(wrong.argmax()), int(wrong.sum()) - 1
            more = f" (and {others:,} more like it)" if others else ""
            cell = str(self[name][row].as_py())
            raise self.error(row, name, f"expected {expected}, got {cell!r:.60}{more}; {fix}")
