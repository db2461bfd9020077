"""Which column plays which role: matching headings, the user's corrections, and the reading."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from fabdispatch.datasets.tables.names import fold, words
from fabdispatch.errors import InputError, unknown

Columns = Mapping[str, str | Sequence[str] | None] | Iterable[str]

IGNORE = "ignore"
NO_COLUMN = ("", "none")
_BRACKETS = re.compile(r"[(\[\uff08][^()\[\]\uff09]*[)\]\uff09]")
# Words that say only that a column identifies something, as in "Job No." and "ID de machine".
_LABEL_WORDS = "id name no nr num number code index idx nummer numero numer nom nombre nazwa n"
_LABEL_WORDS += " of de du da do di del номер"
_FILLERS = frozenset(_LABEL_WORDS.split())
_GLUED = r"(id|name|no|nr|num|nummer|number|code|番号|编号|名称|名)$"
_GLUED_LABELS = [re.compile(rf"(?<=\w\w){link}{_GLUED}") for link in ("", "s", "n")]  # Auftragsnr.


@dataclass(frozen=True)
class Role:
    """What a column can mean.

    Attributes:
        name: What the reading and corrections call it.
        headings: Its usual headings. Case, accents, punctuation, anything in brackets and
            words such as "ID" and "No." make no difference.
        required: Whether a table needs it.
    """

    name: str
    headings: tuple[str, ...]
    required: bool = False

    @cached_property
    def _keys(self) -> list[str]:
        return ["".join(words(heading)) for heading in (self.name, *self.headings)]

    def rank(self, heading: str) -> int | None:
        """Which of the role's headings this is, counting its name as the first, if any."""
        found = words(_BRACKETS.sub(" ", heading[:200]))
        whole = "".join(found)
        bare = "".join(word for word in found if word not in _FILLERS)
        spellings = whole, bare, *(label.sub("", whole) for label in _GLUED_LABELS)
        return next((self._keys.index(key) for key in spellings if key in self._keys), None)

    def fits(self, heading: str) -> bool:
        """Whether this is one of the role's headings."""
        return self.rank(heading) is not None


@dataclass(frozen=True)
class Reading:
    """What was worked out about a table. Its text is what commands print.

    Attributes:
        source: The table.
        columns: The heading that plays each role.
        passed_over: The headings that play none.
        notes: Units, and whatever else the user should check.
    """

    source: str
    columns: Mapping[str, str]
    passed_over: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"{role}: {heading}" for role, heading in self.columns.items()]
        if self.passed_over:
            lines.append(f"passed over: {', '.join(self.passed_over)}")
        return "\n  ".join([f"Read {self.source} as", *lines, *self.notes])

    def as_dict(self) -> dict[str, Any]:
        """The reading as plain data, to store with what was made from it."""
        listed = {"passed_over": list(self.passed_over), "notes": list(self.notes)}
        return {"source": self.source, "columns": dict(self.columns), **listed}


@dataclass(frozen=True)
class Corrections:
    """The user's word on a table's columns.

    Attributes:
        given: The heading for a role, or None if no column plays it.
        ignored: Headings to pass over.
    """

    given: Mapping[str, str | None]
    ignored: tuple[str, ...]


def corrections(columns: Columns, roles: Sequence[Role]) -> Corrections:
    """Check `columns`: {"job": "Part"}, or texts such as "job=Part", "step=none", "ignore=Note"."""
    if isinstance(columns, Mapping):
        columns = [
            f"{role}={heading or ''}"
            for role, given in columns.items()
            for heading in ([given] if given is None or isinstance(given, str) else given)
        ]
    known = {fold(role.name): role.name for role in roles} | {IGNORE: IGNORE}
    given: dict[str, str | None] = {}
    ignored = []
    for text in [columns] if isinstance(columns, str) else columns:
        name, equals, heading = (part.strip() for part in text.partition("="))
        if not equals:
            raise InputError(f"`columns=` takes ROLE=HEADING, got {text!r:.60}")
        if (role := known.get(fold(name))) is None:
            raise InputError(f"`columns=` has an {unknown('role', name, known.values())}")
        chosen = None if fold(heading) in NO_COLUMN else heading
        if role == IGNORE:
            ignored.append(heading)
        elif given.setdefault(role, chosen) != chosen:
            raise InputError(f"`columns=` gives {role} twice: {given[role]} and {heading}")
    return Corrections(given, tuple(ignored))


def option(role: str, heading: str) -> str:
    """The correction that gives a column a role, for `ask`."""
    return f"`columns='{role}={heading}'`"


def listed(names: Sequence[str]) -> str:
    """Names for a message, cut short if they are many or long."""
    return ", ".join(f"{name:.60}" for name in names[:50]) + ", ..." * (len(names) > 50)
