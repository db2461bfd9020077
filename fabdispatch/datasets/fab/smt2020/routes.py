"""part.txt and the route files that it names."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from fabdispatch.datasets.fab.smt2020.cells import YES_NO, minutes, only, random_minutes, unused
from fabdispatch.datasets.fab.smt2020.folder import Data, Folder, by_name, filled, read
from fabdispatch.datasets.tables.old_reader import Row
from fabdispatch.errors import unknown

REQUIRED = "ROUTE STEP STNFAM PTIME PTUNITS PTPER"
OPTIONAL = """DESC PDIST PTIME2 BATCHMN BATCHMX SETUP WHEN STIME STUNITS SVESTN FORSTEP
    BatchInterval BatchIntUnits PartInterval PartIntUnits RWKSTEP REWORK RWKTYPE StepPercent
    STEP_CQT CQT CQTUNITS"""
COLUMNS = {
    "group": "STNFAM",
    "time": "PTIME",
    "setup": "SETUP",
    "setup_time": "STIME",
    "batch": "BATCHMN",
    "max_wafers": "BATCHMX",
    "sampling": "StepPercent",
    "rework": "RWKSTEP",
    "probability": "REWORK",
    "queue_limit": "STEP_CQT",
}
PER = {word: word for word in ("per_lot", "per_piece", "per_batch")}
INTERVALS = {
    "per_lot": ("BatchInterval", "BatchIntUnits"),
    "per_piece": ("PartInterval", "PartIntUnits"),
}


@dataclass
class Route:
    """`numbers` takes the file's STEP ids, which may be any labels, to positions from 1."""

    name: str
    file: Path
    rows: list[Row] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)
    steps: list[Data] = field(default_factory=list)

    def add(self, row: Row) -> None:
        step = _step_id(row, "STEP")
        if step in self.numbers:
            line = self.rows[self.numbers[step] - 1].line
            raise row.error("STEP", f"step {step} is also on line {line}; renumber or remove one")
        last = next(reversed(self.numbers), "")
        if step.isdecimal() and last.isdecimal() and (len(step), step) < (len(last), last):
            raise row.error("STEP", f"step {step} follows step {last}; sort the rows by STEP")
        self.rows.append(row)
        self.numbers[step] = len(self.rows)

    def number(self, row: Row, column: str) -> int:
        """The position of the step that a cell refers to."""
        if (step := _step_id(row, column)) not in self.numbers:
            end = f"{self.file.name} ends it at step {next(reversed(self.numbers))}"
            fix = "correct this cell, or see if that file is cut off"
            raise row.error(column, f"route {self.name!r} has no step {step} ({end}); {fix}")
        return self.numbers[step]


def _step_id(row: Row, column: str) -> str:
    text = row.text(column)
    whole = re.fullmatch(r"(\d+)([.,]0*)?", text)
    return (whole[1].lstrip("0") or "0") if whole else text


def read_routes(folder: Folder) -> dict[str, Route]:
    """The route of each part."""
    table = read(folder.require("part.txt"), "PART ROUTEFILE ROUTE", labels="PARTGRP PARTFAM")
    parts = by_name(filled(table), "PART")
    routes: dict[str, Route] = {}
    for row in parts.values():
        file = folder.require(row.text("ROUTEFILE"), named_at=row.where("ROUTEFILE"))
        name = row.text("ROUTE")
        if routes.setdefault(name, Route(name, file)).file != file:
            raise row.error("ROUTE", f"{routes[name].file.name} has a route {name!r}; rename one")
        folder.note(("routes", name), row, {})
    for file in dict.fromkeys(route.file for route in routes.values()):
        _share_out(file, {name: route for name, route in routes.items() if route.file == file})
    for row in parts.values():
        if not (route := routes[row.text("ROUTE")]).rows:
            raise row.error("ROUTE", f"{route.file.name} has no steps of {route.name!r}; add them")
    for route in routes.values():
        route.steps = [_step(row, route) for row in route.rows]
        for index, row in enumerate(route.rows):
            folder.note(("routes", route.name, index), row, COLUMNS)
            _dedicate(route, index)
    return {part: routes[row.text("ROUTE")] for part, row in parts.items()}


def _share_out(file: Path, routes: dict[str, Route]) -> None:
    name = None
    for row in filled(read(file, REQUIRED, OPTIONAL)):
        name = row.text("ROUTE", name)
        if name not in routes:  # Skipping the row would let a slip of the keys drop a step.
            raise row.error("ROUTE", f"not in part.txt: {unknown('route', name, routes)}")
        routes[name].add(row)


def _step(row: Row, route: Route) -> Data:
    step = {"group": row.text("STNFAM"), **_timing(row)}
    if process := row.text("SETUP", "") or row.text("DESC", ""):
        step["process"] = process
    only(row, "WHEN", "need")
    if "SETUP" in row:
        step["setup"] = row.text("SETUP")
    if "STIME" in row:
        step["setup_time"] = minutes(row, "STIME", "STUNITS")
    if "StepPercent" in row:
        step["sampling"] = _chance(row, "StepPercent", refused=0)
    only(row, "RWKTYPE", "lot")
    if "RWKSTEP" in row or ("REWORK" in row and row.percent("REWORK")):
        chance = _chance(row, "REWORK", refused=100)
        step["rework"] = {"to": route.number(row, "RWKSTEP"), "probability": chance}
    if "STEP_CQT" in row or "CQT" in row:
        limit = minutes(row, "CQT", "CQTUNITS")
        step["queue_limit"] = {"to": route.number(row, "STEP_CQT"), "time": limit}
    return step


def _timing(row: Row) -> Data:
    step = {"time": random_minutes(row, "PDIST", "PTIME", "PTUNITS")}
    per = row.keyword("PTPER", PER)
    if per == "per_piece":
        step["per"] = "wafer"
    if per == "per_batch":
        step["batch"] = {"min_wafers": row.whole("BATCHMN"), "max_wafers": row.whole("BATCHMX")}
    else:
        unused(row, "BATCHMN BATCHMX", "PTPER per_batch")
    for kind, (column, units) in INTERVALS.items():
        if kind != per:
            unused(row, column, f"PTPER {kind}")
        elif column in row:
            step["interval"] = minutes(row, column, units)
    return step


def _chance(row: Row, column: str, refused: int) -> float:
    percent = row.percent(column)
    if not 0 <= percent <= 100 or percent == refused:
        allowed = "from 0 to below 100" if refused else "above 0 and up to 100"
        raise row.error(column, f"expected a percentage {allowed}, got {row.text(column)!r}")
    return percent / 100


def _dedicate(route: Route, index: int) -> None:
    """The format marks the step that picks the tool; a `Fab` marks the one that must return."""
    row = route.rows[index]
    if not row.keyword("SVESTN", YES_NO, "no"):
        unused(row, "FORSTEP", "SVESTN yes")
        return
    later = route.number(row, "FORSTEP") - 1
    step, group = route.steps[later], row.text("STNFAM")
    if later <= index or step["group"] != group:
        raise row.error("FORSTEP", f"name a later step on the same STNFAM, {group!r}")
    if "same_tool_as" in step:
        line = route.rows[step["same_tool_as"] - 1].line
        raise row.error("FORSTEP", f"line {line} already picks that step's tool; remove one")
    step["same_tool_as"] = index + 1
