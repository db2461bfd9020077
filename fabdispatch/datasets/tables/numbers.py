"""Cells as numbers, with either decimal mark and grouped thousands."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.datasets.tables.parsing import (
    AmbiguousError,
    Cells,
    Parsed,
    as_column,
    as_floats,
    as_mask,
    cast_whole,
    finite,
    is_text,
    parse_distinct,
    sample_of,
)

_PLAIN = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[.,'\N{RIGHT SINGLE QUOTATION MARK}\s])\d{3}"
    r"((?P=group)\d{3})*((?!(?P=group))(?P<decimal>[.,])\d+)?"
)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")  # Its mark may be of either kind.
_OTHER_MARK = {".": ",", ",": "."}
_PLAIN_SIGNS = str.maketrans("\u2212\uff0d\uff0e\uff0c", "--.,")  # Typographic and full-width.
_SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Numbers(Parsed):
    """A column of numbers. `decimal` is the mark that it was read with, or "" if none showed."""

    decimal: str = ""


def _signed(text: str) -> str:
    """The text with a plain leading minus, for the typographic one and for "12-" or "(12)"."""
    text = text.strip().translate(_PLAIN_SIGNS)
    if text.startswith("(") and text.endswith(")"):
        return f"-{text[1:-1]}"
    return f"-{text[:-1]}" if text.endswith("-") else text


def _mark_shown(text: str) -> str:
    if _EITHER.fullmatch(text):
        return ""
    if grouped := _GROUPED.fullmatch(text):
        return grouped["decimal"] or _OTHER_MARK.get(grouped["group"], "")
    if _PLAIN.fullmatch(text) and (mark := re.search(r"([.,])\d", text)):
        return mark[1]
    return ""


def decimal_mark(texts: Iterable[str]) -> str:
    """The decimal mark that some cells prove.

    Args:
        texts: Cells of any kind. Those that are no numbers count for nothing.

    Returns:
        "." or ",", or "" if the cells show neither or both.
    """
    marks = {_mark_shown(_signed(text)) for text in texts} - {""}
    return marks.pop() if len(marks) == 1 else ""


def _in_doubt(text: str, mark: str, row: int = 0) -> AmbiguousError:
    fix = f"write {text.replace(mark, '')} or {text.replace(mark, '.')}0"
    message = f"the {mark!r} in {text!r} could mark thousands or decimals; {fix}"
    return AmbiguousError(message, row)


def parse_number(text: str, decimal: str = "") -> float | None:
    """Read one number.

    Args:
        text: Such as "12", "0,5", "1 234.5" or "1e-3".
        decimal: The decimal mark, for text that does not show it. Without it, 1.234 has
            decimals and 1,234 raises `AmbiguousError`.

    Returns:
        The number, or None if the text is not a finite number.
    """
    text = _signed(text)
    if either := _EITHER.fullmatch(text):
        if not decimal and either[1] == ",":
            raise _in_doubt(text, ",")
        if either[1] != (decimal or "."):
            text = text.replace(either[1], "")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped["group"], "")
    if not _PLAIN.fullmatch(text):
        return None
    value = float(text.replace(",", "."))
    return value if math.isfinite(value) else None


def column_mark(text: pa.ChunkedArray, decimal: str = "") -> str:
    """The decimal mark that a column of text shows, or else `decimal`."""
    sample = sample_of(text, _SAMPLE)
    if mark := decimal_mark(sample):
        return mark
    if not any("." in cell or "," in cell for cell in sample):
        return decimal
    # One cell anywhere in the column settles it.
    doubtful = as_mask(pc.match_substring_regex(text, rf"^\s*{_EITHER.pattern}\s*$"))
    marked = as_mask(pc.match_substring_regex(text, r"[.,]\d"))
    mark = decimal_mark(sample_of(text.filter(marked & ~doubtful), _SAMPLE)) or decimal
    # A program that writes decimals as in 12.500 would not write 987 beside them.
    if not mark and any(cell.isdecimal() for cell in sample):
        padded = doubtful & as_mask(pc.match_substring_regex(text, r"\.\d\d0"))
        if padded.any() and not (marked & ~doubtful).any():
            row = int(padded.argmax())
            raise _in_doubt(text[row].as_py(), ".", row)
    return mark


def parse_plain(text: pa.ChunkedArray, decimal: str) -> np.ndarray:
    """The cells that are digits with at most this decimal mark, in bulk; NaN for the others."""
    plain = pc.match_substring_regex(text, rf"^-?\d+([{decimal or '.'}]\d+)?$")
    return as_floats(pc.replace_substring(pc.if_else(plain, text, "nan"), ",", "."))


def parse_numbers(cells: Cells, decimal: str = "", unit: str = "") -> Numbers:
    """Read a column of numbers.

    Args:
        cells: Text, or numbers of any Arrow type.
        decimal: The decimal mark to go by if the column does not show its own.
        unit: A sign such as "%" or "kg" that may stand before or after each number.

    Raises:
        AmbiguousError: Nothing tells whether a cell such as 1,234 has thousands or decimals.
    """
    cells = as_column(cells)
    if pa.types.is_temporal(cells.type):
        return Numbers(np.full(len(cells), np.nan), as_mask(cells.is_valid()))
    if not is_text(cells):
        return Numbers(finite(as_floats(cells)), np.zeros(len(cells), bool))
    if unit:
        sign = rf"[\s\pZ]*\Q{unit}\E[\s\pZ]*"
        cells = pc.replace_substring_regex(cells, rf"^(-?){sign}|{sign}$", r"\1")
    decimal = column_mark(cells, decimal)
    if decimal != "," and (whole := cast_whole(cells, pa.float64())) is not None:
        return Numbers(finite(as_floats(whole)), np.zeros(len(cells), bool), decimal)

    def parse_one(text: str) -> float | None:
        is_infinite = text.strip().lstrip("+-").lower() in ("inf", "infinity")
        return math.inf if is_infinite else parse_number(text, decimal)

    parsed = parse_distinct(cells, lambda text: parse_plain(text, decimal), parse_one)
    return Numbers(parsed.values, parsed.unreadable, decimal)
