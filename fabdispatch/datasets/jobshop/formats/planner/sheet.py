"""A planner's table while it is read: its cells, and which columns are accounted for."""

import re
from collections.abc import Iterable

import numpy as np

from fabdispatch.datasets.jobshop.formats.planner.headings import unit_of
from fabdispatch.datasets.tables.names import TOTAL, Question, ask, fold
from fabdispatch.datasets.tables.numbers import parse_numbers
from fabdispatch.datasets.tables.roles import Corrections, Role, option
from fabdispatch.datasets.tables.table import Table

_DITTO = {'"', "''", "\u201d", "\u3003", "同上", "ditto", "dito", "dto.", "idem", "same as above"}
_DOTTED = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_UNIT_CELL = re.compile(r"[-:]*|[(\[].*[)\]]|pcs|%")


def codes_of(texts: Iterable[str]) -> np.ndarray:
    """Number names as they first appear. Case, spacing and a final dot make no difference."""
    texts, numbers = list(texts), dict[str, int]()
    codes = {
        text: numbers.setdefault(fold(text).rstrip("."), len(numbers))
        for text in dict.fromkeys(texts)
    }
    return np.array([codes[text] for text in texts])


def pairs_of(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A code for each pair of codes."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def count(codes: np.ndarray) -> int:
    """How many different codes there are."""
    return len(np.unique(codes))


def settles(codes: np.ndarray, others: np.ndarray) -> bool:
    """Whether rows with the same code always have the same other code."""
    return count(pairs_of(codes, others)) == count(codes)


def _tidied(texts: list[str]) -> list[str]:
    """Programs write 10.0 for a step in a column with gaps, and people write ditto marks."""
    for row, text in enumerate(texts):
        if text.endswith(".0") and text[:-2].isdecimal():
            texts[row] = text[:-2]
        elif row and text.lower() in _DITTO:
            texts[row] = texts[row - 1]
    return texts


class Sheet:
    """The filled columns of a table. Reading takes them out of `free`, one by one."""

    def __init__(self, table: Table, fixed: Corrections) -> None:
        self.notes = list(table.notes)
        self.units: dict[str, str] = {}  # From a row of units below the header.
        self.table = self._data_rows(table)
        self.given = {role: name and table.find(name) for role, name in fixed.given.items()}
        self.cells = {name: _tidied(self.table.texts(name)) for name in table.names}
        named = {table.find(name) for name in fixed.ignored} | set(self.given.values())
        filled = (name for name in table.names if self.table.is_filled(name))
        self.free = [name for name in filled if name not in named]
        self.roles: dict[str, list[str]] = {}

    def _data_rows(self, table: Table) -> Table:
        """The table without a rule or a row of units at its top, and a total at its foot."""
        keep = np.ones(len(table), bool)
        for row in {0, len(table) - 1} if len(table) else ():
            cells = [str(table[name][row].as_py() or "") for name in table.names]
            labels = [cell for cell in cells if any(map(str.isalpha, cell))]
            if row and "" in cells and labels and re.match(TOTAL, labels[0]):
                self.notes.append(f"The total on {table.place} {table.places[row]} is left out.")
                keep[row] = False
            elif (
                row == 0
                and all(_UNIT_CELL.fullmatch(cell) or unit_of(cell) for cell in cells)
                and not re.search(r"\d", "".join(cells))
            ):
                self.units = dict(zip(table.names, cells, strict=True))
                keep[row] = False
        if not keep.any():
            raise table.error(None, None, "the table has no rows below its header")
        return table.take(np.flatnonzero(keep))

    def fitting(self, role: Role) -> list[str]:
        """The column that the user gave this role, or else the free ones that fit, best first."""
        if role.name in self.given:
            return list(filter(None, [self.given[role.name]]))
        return sorted(filter(role.fits, self.free), key=lambda name: role.rank(name) or 0)

    def take(self, role: str, names: list[str], others: Iterable[str] = ()) -> None:
        """Record that `names` play a role, and that the `others` that fitted it are harmless."""
        self.roles[role] = names
        self.free = [name for name in self.free if name not in (*names, *others)]

    def one(self, role: Role) -> str | None:
        """The column that plays a role which only one can play."""
        names = self.fitting(role)
        if any(self.cells[name] != self.cells[names[0]] for name in names):
            raise self.either(role.name, names)
        if names:
            self.take(role.name, names[:1], names)
        return names[0] if names else None

    def either(self, role: str, names: list[str]) -> Question:
        """The question of which column plays a role."""
        doubt = f"{' and '.join(names)} could each be the {role}"
        return ask(self.table.where(), doubt, *(option(role, name) for name in names))

    def filled(self, name: str) -> list[str]:
        """A column that needs every cell."""
        if "" in (texts := self.cells[name]):
            raise self.table.empty_cell(texts.index(""), name)
        return texts

    def check_dots(self, name: str) -> None:
        """Refuse 1.234 beside whole numbers, unless some cell shows what a dot is for."""
        texts = self.cells[name]
        dotted = [row for row, text in enumerate(texts) if _DOTTED.fullmatch(text)]
        is_whole = any(map(str.isdecimal, texts)) or [name] == self.roles.get("quantity")
        if dotted and is_whole and self.table.all_text and not self.table.decimal:
            text = texts[dotted[0]]
            fault = f"the '.' in {text!r} could mark thousands or decimals"
            raise self.table.error(
                dotted[0], name, f"{fault}; write {text.replace('.', '')} or {text}0"
            )

    def numbers(self, name: str) -> np.ndarray:
        """A column's numbers, with NaN where a cell holds none."""
        self.check_dots(name)
        with self.table.parsing(name):
            return parse_numbers(self.table[name], self.table.decimal).values
