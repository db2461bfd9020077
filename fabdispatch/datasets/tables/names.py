"""Comparing names as people spell them, and asking the user when a file leaves a doubt."""

import re
import unicodedata

from fabdispatch.errors import InputError

# What labels a row of totals. Both Python and Arrow read this pattern.
TOTAL = r"(?i)^((grand |sub)?total[es]?( général)?|sum(me|a)?|somme|"
TOTAL += r"gesamt\w*|ergebnis|razem|合[計计])\W*$"
_ACCENT = re.compile("[\u0300-\u036f]")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d])(?=\d)")
_BARE_LETTERS = str.maketrans("\u0142\u00f8\u0131\u0111", "loid")  # Strokes are no accents.


class Question(InputError):
    """Two readings fit a file and lead to different results. The message says what settles it."""


def ask(source: object, doubt: str, *options: str) -> Question:
    """The one way to ask.

    Args:
        source: The file, and perhaps the line and column.
        doubt: What could be read in two ways, with the columns concerned.
        options: What settles it, such as "`keep='hot'`".

    Returns:
        The error to raise.
    """
    return Question(f"{source}: {doubt}; settle it with {' or '.join(options)}")


def fold(name: object) -> str:
    """What two spellings of one name share: case, spacing, width and Unicode form aside."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def words(heading: str) -> list[str]:
    """A heading's words, without case or accents: "WorkCenter_Nr." has work, center and nr."""
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", heading))
    spaced = _CAMEL_HUMP.sub(" ", unicodedata.normalize("NFC", bare))
    return re.findall(r"[^\W_]+", spaced.casefold().translate(_BARE_LETTERS))
