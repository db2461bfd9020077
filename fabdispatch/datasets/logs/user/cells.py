"""Cells as yes or no, and as categories."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fabdispatch.datasets.logs.log import MISSING
from fabdispatch.datasets.tables.names import fold
from fabdispatch.datasets.tables.parsing import BLANKS, Cells, Parsed, as_mask, distinct, is_blank
from fabdispatch.decision import Schema

YES = ("1", "true", "t", "yes", "y", "x", "\N{CHECK MARK}", "wahr", "ja", "vrai", "oui")
NO = ("0", "false", "f", "no", "n", "falsch", "nein", "faux", "non")
_WHOLE = re.compile(r"(-?\d+)[.,]0+")


def read_flags(cells: Cells) -> Parsed:
    """Yes as 1 and no as 0."""
    words, codes = distinct(cells)
    words = pc.replace_substring_regex(pc.utf8_lower(words), r"^([01])[.,]0+$", r"\1")
    yes, no = (as_mask(pc.is_in(words, pa.array(spellings))) for spellings in (YES, NO))
    values = np.select([yes, no], [1.0, 0.0], np.nan)
    return Parsed(values[codes], (~yes & ~no & ~is_blank(words))[codes])


def _folded(name: str) -> str:
    """What the spellings of one category share: case, spacing, width and a final stop aside."""
    return fold(name).removesuffix(".")


def spellings_of(model: Schema | None) -> dict[str, str]:
    """The `spellings` that lead to a model's own categories."""
    columns = model.status + model.candidates if model else ()
    known = [name for column in columns for name in column.categories or ()]
    return {_folded(name): name for name in known} | {name: name for name in known}


def read_categories(cells: Cells, spellings: dict[str, str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's code, as float32 with NaN for a blank, and the names in sorted order.

    `spellings` maps names, exact or folded, to the spelling in use. It grows, so that
    columns that share it agree on names.
    """
    found, codes = distinct(cells)
    names = [unicodedata.normalize("NFC", cell) for cell in found.to_pylist()]
    for index in sorted(range(len(names)), key=names.__getitem__):
        name = names[index]
        if name not in spellings and (whole := _WHOLE.fullmatch(name)):
            name = whole[1]
        usual = MISSING if name.casefold() in BLANKS else spellings.get(name)
        names[index] = usual or spellings.setdefault(_folded(name), " ".join(name.split()))
    order = {name: code for code, name in enumerate(sorted(set(names) - {MISSING}))}
    return np.array([order.get(name, np.nan) for name in names], np.float32)[codes], tuple(order)
