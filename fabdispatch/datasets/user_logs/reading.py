"""What each column of a user's log was taken for. Models store this, and apply it to new logs."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from tabulate import tabulate

KINDS = ("number", "category", "timestamp")
MISSING = "(missing)"


@dataclass(frozen=True)
class Role:
    """One column. It is a feature if it has a `part`; otherwise `reason` says why not."""

    name: str
    kind: str  # One of KINDS, "identifier", or "" where that does not matter.
    part: str = ""  # "status" or "candidate".
    reason: str = ""
    form: str = ""  # How its cells are written, for new files too short to show it.


@dataclass(frozen=True)
class Reading:
    decision: str
    chosen: str
    columns: tuple[Role, ...]
    clock: str | None = None  # The timestamp column that holds the decision's own time.
    notes: tuple[str, ...] = ()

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
        columns = tuple(Role(**{"kind": "", **entry}) for entry in data["columns"])
        return cls(data["decision"], data["chosen"], columns, data["clock"], tuple(data["notes"]))

    def __str__(self) -> str:
        rows = [(self.decision, "decision", ""), (self.chosen, "chosen", "")]
        for role in self.columns:
            used = f"{role.part} {role.kind}" if role.part else "left out"
            rows.append((role.name, "clock" if role.name == self.clock else used, role.reason))
        table = tabulate(rows, ["Column", "Read as", "Remark"], disable_numparse=True)
        return "\n".join([table, *(f"Note: {note}" for note in self.notes)])
