"""Cells as missing values, flags and categories."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.datasets.logs.log import MISSING
from fabdispatch.datasets.logs.reading import FLAG
from fabdispatch.datasets.logs.user.table import Table
from fabdispatch.decision import Schema

BLANKS = (
    *("", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "\\n", MISSING),
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "nil", "none", "null", "(null)", "(blank)"),
    *("missing", "unknown", "tbd", "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#null!"),
)
YES = ("1", "true", "t", "yes", "y", "x", "\N{CHECK MARK}", "wahr", "ja", "vrai", "oui")
NO = ("0", "false", "f", "no", "n", "falsch", "nein", "faux", "non")
_STRETCH = 1_000_000
_WHOLE = re.compile(r"(-?\d+)[.,]0+")


class Parsed(NamedTuple):
    values: np.ndarray  # float64, NaN where missing or unreadable.
    unreadable: np.ndarray
    form: str = ""


def mask(flags: pa.ChunkedArray) -> np.ndarray:
    return pc.fill_null(flags, False).to_numpy(zero_copy_only=False)


def floats(cells: pa.ChunkedArray) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def blank(text: pa.ChunkedArray) -> np.ndarray:
    return ~mask(text.is_valid()) | mask(pc.is_in(pc.ascii_lower(text), pa.array(BLANKS)))


def cast(text: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    """The column as Arrow reads it, which is by far the fastest way, if it can read all of it."""
    chunks = []
    for chunk in text.chunks:
        try:
            chunks.append(pc.if_else(blank(chunk), pa.scalar(None, text.type), chunk).cast(kind))
        except pa.ArrowInvalid:
            return None
    return pa.chunked_array(chunks, kind)


def distinct(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The distinct cells as text, in order of appearance, and each row's index into them."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
    values = encoded.dictionary
    if pa.types.is_floating(values.type):
        # Whole numbers turn float when a column has a gap, and must keep their names.
        whole = mask(pc.and_(pc.equal(values, pc.floor(values)), pc.less(pc.abs(values), 2.0**62)))
        integers = pc.if_else(whole, values, 0).cast(pa.int64()).cast(pa.string())
        values = pc.if_else(whole, integers, values.cast(pa.string()))
    return pa.chunked_array([values.cast(pa.string()).fill_null("")]), encoded.indices.to_numpy()


def each_once(text: pa.ChunkedArray, parse: Callable[[pa.ChunkedArray], Parsed]) -> Parsed:
    """Parse each distinct cell once, a stretch of the column at a time to bound the memory."""
    values, unreadable = np.empty(len(text)), np.empty(len(text), bool)
    for start in range(0, len(text), _STRETCH):
        rows = slice(start, start + _STRETCH)
        cells, codes = distinct(text[rows])
        parsed = parse(cells)
        values[rows], unreadable[rows] = parsed.values[codes], parsed.unreadable[codes]
    return Parsed(values, unreadable)


def read_flags(table: Table, name: str) -> Parsed:
    return flags_of(table[name])


def flags_of(column: pa.ChunkedArray) -> Parsed:
    cells, codes = distinct(column)
    words = pc.replace_substring_regex(pc.utf8_lower(cells), r"^([01])[.,]0+$", r"\1")
    yes, no = (mask(pc.is_in(words, pa.array(spellings))) for spellings in (YES, NO))
    values = np.select([yes, no], [1.0, 0.0], np.nan)
    return Parsed(values[codes], (~yes & ~no & ~blank(cells))[codes], FLAG)


def spellings_of(model: Schema | None) -> dict[str, str]:
    """The `spellings` that lead to a model's own categories."""
    columns = model.status + model.candidates if model else ()
    known = [name for column in columns for name in column.categories or ()]
    return {name.casefold(): name for name in known} | {name: name for name in known}


def read_categories(
    cells: pa.ChunkedArray, spellings: dict[str, str]
) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's code, and the names in sorted order.

    `spellings` maps names, exact or in lower case, to the spelling in use. It grows, so that
    columns that share it agree on names.
    """
    found, codes = distinct(cells)
    names = [unicodedata.normalize("NFC", cell) for cell in found.to_pylist()]
    for index in sorted(range(len(names)), key=names.__getitem__):
        name = names[index]
        if name not in spellings and (whole := _WHOLE.fullmatch(name)):
            name = whole[1]
        usual = MISSING if name.casefold() in BLANKS else name
        names[index] = spellings.get(name) or spellings.setdefault(name.casefold(), usual)
    order = {name: code for code, name in enumerate(sorted(set(names)))}
    return np.array([order[name] for name in names], np.int32)[codes], tuple(order)
