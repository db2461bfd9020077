"""What the parsers of numbers, dates and lengths of time share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.errors import InputError

BLANKS = (
    *("", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "\\n", "(missing)"),
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "nil", "none", "null", "(null)", "(blank)"),
    *("missing", "unknown", "tbd", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#null!"),
)
_STRETCH = 1_000_000  # Rows parsed at a time, which bounds the memory.

Cells: TypeAlias = pa.ChunkedArray | pa.Array | Sequence[str | None]


@dataclass(frozen=True, eq=False)
class Parsed:
    """A column's values.

    Attributes:
        values: One float64 for each cell; NaN where the cell is blank or unreadable.
        unreadable: Which cells hold something that is no such value.
    """

    values: np.ndarray
    unreadable: np.ndarray


class AmbiguousError(InputError):
    """A cell has two readings. `row` is its index in the column; the caller knows its line."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def as_column(cells: Cells) -> pa.ChunkedArray:
    """The cells as one Arrow column, with text in its plain type."""
    if isinstance(cells, pa.Array):
        cells = pa.chunked_array([cells])
    elif not isinstance(cells, pa.ChunkedArray):
        cells = pa.chunked_array([list(cells)], pa.string())
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_null(cells.type) or pa.types.is_string_view(cells.type):
        cells = cells.cast(pa.string())
    return cells


def is_text(cells: pa.ChunkedArray) -> bool:
    """Whether the column's type is text, as in every CSV file."""
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def as_mask(flags: pa.ChunkedArray) -> np.ndarray:
    """Arrow's booleans as NumPy's, where null is false."""
    return pc.fill_null(flags, False).to_numpy(zero_copy_only=False)


def as_floats(cells: pa.ChunkedArray) -> np.ndarray:
    """Arrow's numbers as float64, where null is NaN."""
    values, start = np.empty(len(cells)), 0
    for chunk in as_column(cells).chunks:  # One at a time, so that only one copy is whole.
        floats = chunk.cast(pa.float64(), safe=False)
        values[start : start + len(chunk)] = floats.to_numpy(zero_copy_only=False)
        start += len(chunk)
    return values


def is_blank(cells: Cells) -> np.ndarray:
    """Which cells are empty, or say so as "n/a" and "-" do."""
    cells = as_column(cells)
    blank = as_mask(pc.is_null(cells, nan_is_null=True))
    if is_text(cells):
        words = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
        blank = blank | as_mask(pc.is_in(words, pa.array(BLANKS)))
    return blank


def cast_whole(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    """The column as Arrow reads it, which is by far the fastest way, if it can read every cell."""
    chunks = []
    for chunk in text.chunks:
        try:
            # Arrow is slow to fail, so a few cells go first.
            filled = pc.if_else(pc.equal(chunk, ""), pa.scalar(None, text.type), chunk)
            filled[:100].cast(kind)
            chunks.append(filled.cast(kind))
        except pa.ArrowInvalid:
            return None
    return pa.chunked_array(chunks, kind)


def distinct(cells: Cells) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The distinct cells as text, in order of appearance, and each row's index into them."""
    encoded = pc.dictionary_encode(as_column(cells), null_encoding="encode").combine_chunks()
    values = encoded.dictionary
    if pa.types.is_floating(values.type):
        # Whole numbers turn float when a column has a gap, and must keep their names.
        whole = pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), 2.0**62))
        integers = pc.if_else(whole, values, 0).cast(pa.int64()).cast(pa.string())
        values = pc.if_else(whole, integers, values.cast(pa.string()))
    return pa.chunked_array([values.cast(pa.string()).fill_null("")]), encoded.indices.to_numpy()


def sample_of(text: pa.ChunkedArray, count: int) -> list[str]:
    """Up to `count` distinct cells from all along a text column."""
    step = len(text) // (20 * count) + 1
    picks = [chunk.take(np.arange(0, len(chunk), step)) for chunk in text.chunks]
    cells = pc.unique(pa.chunked_array(picks, text.type)).drop_null().to_pylist()
    return cells[:: len(cells) // count + 1]


def parse_distinct(
    text: pa.ChunkedArray,
    parse_many: Callable[[pa.ChunkedArray], np.ndarray],
    parse_one: Callable[[str], float | None],
) -> Parsed:
    """Parse each distinct cell once.

    Args:
        text: The column.
        parse_many: Reads the usual spellings in bulk, and gives NaN for the others.
        parse_one: Reads one of those others, or gives None.
    """
    values, unreadable = np.empty(len(text)), np.empty(len(text), bool)
    for start in range(0, len(text), _STRETCH):
        rows = slice(start, start + _STRETCH)
        cells, codes = distinct(text[rows])
        found, failed = parse_many(cells).copy(), np.zeros(len(cells), bool)
        others = np.flatnonzero(np.isnan(found) & ~is_blank(cells))
        for index, cell in zip(others, cells.take(others).to_pylist(), strict=True):
            try:
                value = parse_one(cell)
            except AmbiguousError as error:
                error.row = start + int((codes == index).argmax())
                raise
            found[index], failed[index] = (np.nan, True) if value is None else (value, False)
        values[rows], unreadable[rows] = finite(found)[codes], failed[codes]
    return Parsed(values, unreadable)


def finite(values: np.ndarray) -> np.ndarray:
    """The values, where infinity counts as blank: exports write it for "no limit"."""
    return np.where(np.isfinite(values), values, np.nan)
