"""What each column of a user's log was taken for. Models store this, and apply it to new logs."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from tabulate import tabulate

from fabdispatch.decision import Schema

KINDS = ("number", "category", "timestamp")
FLAG = "flag"  # The form of a yes/no category, and of a number that is only ever 1 or 0.


@dataclass(frozen=True)
class Role:
    """One column. It is a feature if it has a `part`; otherwise `reason` says why not."""

    name: str
    kind: str = ""  # One of KINDS, "identifier", or "" where that does not matter.
    part: str = ""  # "status" or "candidate".
    reason: str = ""
    form: str = ""  # How its cells are written, for new files too short to show it.
    since: str = ""  # A timestamp counts from this column, or else from its queue's earliest.
    offset: float = 0.0  # Taken off a number whose differences float32 would lose.
    coverage: float = 0.0  # The share of training's decisions that fill it in; a flag, with yes.


@dataclass(frozen=True)
class Reading:
    decision: str
    chosen: str
    columns: tuple[Role, ...]
    clock: str | None = None  # The column that holds the decision's own time.
    notes: tuple[str, ...] = ()

    @classmethod
    def of_schema(cls, schema: Schema) -> Self:
        """How to read an export of a recorded log."""
        roles = (
            Role(name, schema[name].kind, "status" if is_status else "candidate")
            for name, (is_status, _) in schema.places.items()
        )
        return cls("decision", "chosen", tuple(roles))

    @property
    def features(self) -> list[Role]:
        return [role for role in self.columns if role.part]

    def __getitem__(self, name: str) -> Role:
        return {role.name: role for role in self.columns}[name]

    def ignoring(self, folded_names: Collection[str]) -> Self:
        columns = (
            replace(role, part="", reason="ignored")
            if role.name.casefold() in folded_names
            else role
            for role in self.columns
        )
        return replace(self, columns=tuple(columns))

    def to_json(self) -> dict[str, Any]:
        # Empty fields are dropped, since this goes into every model file.
        columns = [{key: v for key, v in asdict(role).items() if v} for role in self.columns]
        return vars(self) | {"columns": columns, "notes": list(self.notes)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        columns = tuple(Role(**entry) for entry in data["columns"])
        return cls(data["decision"], data["chosen"], columns, data["clock"], tuple(data["notes"]))

    def rows(self) -> list[tuple[str, str, str]]:
        """Each column, what it was read as, and a remark."""
        rows = {self.decision: ("decision", ""), self.chosen: ("chosen", "")}
        for role in self.columns:
            unused = "decision" if role.name == self.decision else "left out"
            rows[role.name] = (f"{role.part} {role.kind}" if role.part else unused, role.reason)
        return [(name, *cells) for name, cells in rows.items()]

    def __str__(self) -> str:
        table = tabulate(self.rows(), ["Column", "Read as", "Remark"], disable_numparse=True)
        notes = list(self.notes)
        if any(role.reason.startswith("gives") for role in self.columns):
            notes.append("--number or --category brings back a column that was known beforehand.")
        return "\n".join([table, *(f"Note: {note}" for note in notes)])
