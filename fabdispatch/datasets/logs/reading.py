"""What each column of a user's log was taken for. Models store this, and apply it to new logs."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from tabulate import tabulate

from fabdispatch.decision import Schema

KINDS = ("number", "category", "timestamp")
LEAKAGE = "leakage: "  # Begins the reason for leaving out a column that records the choice.
UNKNOWN_UNIT = "?"  # Readings stored by 0.3.0 and before hold no units.

# The forms of a column. Stored models know them by these words.
FLAG = "flag"  # A yes/no category, or a number that is only ever 1 or 0.
LABEL = "label"  # A category that names a decision's rows: air, bus, car.
DAILY = "time of day"
COUNT = "count"  # A clock in plain numbers.
DAY_FIRST, MONTH_FIRST = "day first", "month first"
DECIMAL_COMMA = ","


@dataclass(frozen=True)
class Role:
    """One column. It is a feature if it has a `part`; otherwise `reason` says why not.

    Attributes:
        name: The column's heading.
        kind: "number", "category", "timestamp", "identifier", or "" where that does not matter.
        part: "status", "candidate", or "" for a column that is left out.
        reason: Why it is left out, or a remark on how it is used.
        form: How its cells are written, for new files too short to show it.
        since: The column that a timestamp counts from; by default, its queue's earliest.
        offset: Taken off a number whose differences float32 would lose.
        coverage: The share of training's decisions that fill it in; of a flag, with a yes.
        unit: The unit of its numbers, if the cells or the heading gave one.
        unit_in_cells: Only the cells gave the unit, so a bare number has no known meaning.
    """

    name: str
    kind: str = ""
    part: str = ""
    reason: str = ""
    form: str = ""
    since: str = ""
    offset: float = 0.0
    coverage: float = 0.0
    unit: str = ""
    unit_in_cells: bool = False


@dataclass(frozen=True)
class Reading:
    """How a table became a log. `str` gives it as a table, and `reading[name]` one column's role.

    Attributes:
        decision: The column that tells decisions apart.
        chosen: The column that marks or names the chosen rows.
        columns: The role of every other column.
        clock: The column that holds the decision's own time, if there is one.
        notes: What the user should know about the cells.
    """

    decision: str
    chosen: str
    columns: tuple[Role, ...]
    clock: str | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of_schema(cls, schema: Schema) -> Self:
        """How to read an export of a recorded log."""
        roles = (
            Role(column.name, column.kind, part, unit=column.unit)
            for part, columns in (("status", schema.status), ("candidate", schema.candidates))
            for column in columns
        )
        return cls("decision", "chosen", tuple(roles))

    @property
    def features(self) -> list[Role]:
        """The columns that a model reads."""
        return [role for role in self.columns if role.part]

    def __getitem__(self, name: str) -> Role:
        return {role.name: role for role in self.columns}[name]

    def ignoring(self, folded_names: Collection[str]) -> Self:
        """The reading with these columns, named in lower case, left out."""
        columns = (
            replace(role, part="", reason="ignored")
            if role.name.casefold() in folded_names
            else role
            for role in self.columns
        )
        return replace(self, columns=tuple(columns))

    def to_json(self) -> dict[str, Any]:
        """The reading as a model file stores it, without empty fields."""
        columns = [
            {field: value for field, value in asdict(role).items() if value}
            for role in self.columns
        ]
        return vars(self) | {"columns": columns, "notes": list(self.notes), "format": 2}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        """A stored reading, of either format."""
        entries = data["columns"] if "format" in data else map(_migrated, data["columns"])
        columns = tuple(Role(**entry) for entry in entries)
        return cls(data["decision"], data["chosen"], columns, data["clock"], tuple(data["notes"]))

    def rows(self) -> list[tuple[str, str, str]]:
        """Each column, what it was read as, and a remark."""
        rows = {self.decision: ("decision", ""), self.chosen: ("chosen", "")}
        for role in self.columns:
            read_as = "decision" if role.name == self.decision else "left out"
            if role.part:
                has_unit = role.unit not in ("", UNKNOWN_UNIT)
                read_as = f"{role.part} {role.kind}" + (f" ({role.unit})" if has_unit else "")
            rows[role.name] = (read_as, role.reason)
        return [(name, *cells) for name, cells in rows.items()]

    def __str__(self) -> str:
        table = tabulate(self.rows(), ["Column", "Read as", "Remark"], disable_numparse=True)
        notes = list(self.notes)
        if any(role.reason.startswith(LEAKAGE) for role in self.columns):
            notes.append("`keep=` brings back a column that was known before the choice.")
        return "\n".join([table, *(f"Note: {note}" for note in notes)])


def _migrated(entry: Mapping[str, Any]) -> dict[str, Any]:
    """A column of a format 1 reading."""
    form = entry.get("form", "").removesuffix(", presumably")
    form = {"days since 1900": "spreadsheet"}.get(form, form)
    is_number = entry.get("kind") == "number" or form == COUNT
    return {**entry, "form": form, "unit": UNKNOWN_UNIT if is_number else ""}
