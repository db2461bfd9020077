"""The spellings that the reader folds together, as tables for programs that lack the reader."""

import unicodedata
from itertools import product

import numpy as np

from fabdispatch.datasets.logs.log import MISSING
from fabdispatch.datasets.logs.user.cells import NO, YES, read_categories, read_flags, spellings_of
from fabdispatch.datasets.tables.parsing import BLANKS
from fabdispatch.decision import Schema


def _spelled(words: list[str], every_case: tuple[str, ...]) -> list[str]:
    """Likely spellings. The reader itself then says what each means, so the two cannot drift."""
    found = {case(w) for w in words for case in (str, str.lower, str.upper, str.title)}
    found |= {word.capitalize() for word in words}
    found |= {unicodedata.normalize("NFD", word) for word in found}
    for word in every_case:
        found.update(map("".join, product(*({letter, letter.upper()} for letter in word))))
    whole = [word for word in found if word.removeprefix("-").isdecimal()]
    return sorted(found | {word + end for word in whole for end in (".0", ",0", ".00", ",00")})


def category_aliases(model: Schema) -> dict[str, str]:
    """Other spellings of a model's categories, and of a missing one."""
    spellings = spellings_of(model)
    words = _spelled(list(spellings.values()), BLANKS)
    codes, names = read_categories(words, spellings)
    meanings = [MISSING if np.isnan(code) else names[int(code)] for code in codes]
    return {word: name for word, name in zip(words, meanings, strict=True) if word != name}


def flag_aliases(categories: tuple[str, ...]) -> dict[str, str]:
    """Every spelling of a yes/no column that training saw with these categories."""
    words = _spelled([], (*YES, *NO, *BLANKS))
    values = read_flags(words).values
    blank = MISSING if MISSING in categories else "false"
    names = np.select([values == 1, values == 0], ["true", "false"], blank)
    return dict(zip(words, names.tolist(), strict=True))
