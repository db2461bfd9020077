"""part.txt and the route files that it names."""

import re
from dataclasses import dataclass, field

from fabdispatch._util.files import File
from fabdispatch.datasets.fab.smt2020.cells import (
    YES_NO,
    keywords,
    minutes,
    only,
    random_minutes,
    setup_minutes,
    unused,
)
from fabdispatch.datasets.fab.smt2020.folder import Data, Folder, by_name, read
from fabdispatch.datasets.tables.rows import Row
from fabdispatch.errors import unknown

REQUIRED = "ROUTE STEP STNFAM PTIME PTUNITS PTPER"
OPTIONAL = """DESC PDIST PTIME2 BATCHMN BATCHMX SETUP WHEN SDIST STIME STIME2 STUNITS SVESTN
    FORSTEP BatchInterval BatchIntUnits PartInterval PartIntUnits RWKSTEP REWORK RWKTYPE
    StepPercent STEP_CQT CQT CQTUNITS"""
COLUMNS = {
    "group": "STNFAM",
    "time": "PTIME",
    "setup": "SETUP",
    "setup_time": "STIME",
    "setup_when": "WHEN",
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
WHEN = {"need": "changed", "always": "always"}
# What the lots of a batch must have in common: a column of part.txt, or of their route rows.
BATCH_CRITERIA = {
    "crit_sameroutestep": "ROUTE",
    "crit_samestepname": "STEP",
    "crit_samepartfam": "PARTFAM",
}


@dataclass
class Route:
    """`numbers` takes the file's STEP ids, which may be any labels, to positions from 1."""

    name: str
    file: File
    parts: list[Row] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)
    steps: list[Data] = field(default_factory=list)

    def add(self, row: Row) -> None:
        step = _step_id(row, "STEP")
        if step in self.numbers:
            line = self.rows[self.numbers[step] - 1].line
            raise row.error("STEP", f"step {step} is also on line {line}; renumber or remove one")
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


def read_routes(folder: Folder, families: dict[str, Row]) -> dict[str, Route]:
    """The route of each part, given the row of each tool family."""
    rows = folder.rows("PRODUCT_FILES", "PART ROUTEFILE ROUTE", "PARTFAM", "PARTGRP", needed=True)
    parts = by_name(rows, "PART")
    routes: dict[str, Route] = {}
    for row in parts.values():
        file = folder.require(row.text("ROUTEFILE"), named_at=row.where("ROUTEFILE"))
        name = row.text("ROUTE")
        if routes.setdefault(name, Route(name, file)).file != file:
            raise row.error("ROUTE", f"{routes[name].file.name} has a route {name!r}; rename one")
        routes[name].parts.append(row)
        folder.note(("routes", name), row, {})
    for file in {route.file.name: route.file for route in routes.values()}.values():
        _share_out(file, {name: route for name, route in routes.items() if route.file == file})
    for row in parts.values():
        if not (route := routes[row.text("ROUTE")]).rows:
            raise row.error("ROUTE", f"{route.file.name} has no steps of {route.name!r}; add them")
    for route in routes.values():
        route.steps = [_step(row, route, families.get(row.text("STNFAM"))) for row in route.rows]
        for index, row in enumerate(route.rows):
            folder.note(("routes", route.name, index), row, COLUMNS)
            _dedicate(route, index)
    return {part: routes[row.text("ROUTE")] for part, row in parts.items()}


def _share_out(file: File, routes: dict[str, Route]) -> None:
    name = None
    for row in read(file, REQUIRED, OPTIONAL, labels="", needed=True):
        name = row.text("ROUTE", name)
        if name not in routes:  # Skipping the row would let a slip of the keys drop a step.
            raise row.error("ROUTE", f"not in part.txt: {unknown('route', name, routes)}")
        routes[name].add(row)


def _step(row: Row, route: Route, family: Row | None) -> Data:
    step = {"group": row.text("STNFAM"), **_timing(row)}
    if family and family.whole("STNCAP", 1) == 1:  # Such a tool goes by PTIME alone.
        step.pop("interval", None)
    if family and "batch" in step:
        step["batch"]["family"] = _batch_family(row, route, family)
    if process := row.text("SETUP", "") or row.text("DESC", ""):
        step["process"] = process
    step["setup_when"] = row.keyword("WHEN", WHEN, "need")
    if "SETUP" in row:
        step["setup"] = row.text("SETUP")
    if "STIME" in row:
        step["setup_time"] = setup_minutes(row)
    else:
        unused(row, "STIME2", "an STIME")
    if "StepPercent" in row:
        step["sampling"] = _chance(row, "StepPercent", refused=0)
    only(row, "RWKTYPE", "lot")
    if "RWKSTEP" in row or ("REWORK" in row and row.percent("REWORK")):
        chance = _chance(row, "REWORK", refused=100)
        step["rework"] = {"to": route.number(row, "RWKSTEP"), "probability": chance}
    if "STEP_CQT" in row or "CQT" in row:
        limit = minutes(row, "CQT", "CQTUNITS", usual_unit="hr")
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


def _batch_family(row: Row, route: Route, tools: Row) -> str | None:
    """The name that the steps whose lots may share a batch have in common, if several may."""
    shared = keywords(tools, "BATCHCRITF", BATCH_CRITERIA)
    if not shared or "ROUTE" in shared:
        return None
    names = [f"step {_step_id(row, 'STEP')}"] if "STEP" in shared else []
    if "PARTFAM" in shared:
        first, *others = route.parts
        for part in others:
            if part.text("PARTFAM") != first.text("PARTFAM"):
                fault = f"line {first.line} has this ROUTE in another family"
                raise part.error("PARTFAM", f"{fault}; give each family its own route")
        names.insert(0, first.text("PARTFAM"))
    return " ".join(names)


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
