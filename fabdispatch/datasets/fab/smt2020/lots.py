"""Order files and initial lots, gathered into lot types."""

import re
from collections import defaultdict
from collections.abc import Container
from datetime import timedelta
from pathlib import Path

from fabdispatch._util.files import read_text
from fabdispatch.datasets.fab.smt2020.cells import YES_NO, random_minutes, unused
from fabdispatch.datasets.fab.smt2020.folder import Data, Folder, read
from fabdispatch.datasets.fab.smt2020.routes import Route
from fabdispatch.datasets.tables.old_reader import Row, Table
from fabdispatch.errors import InputError, unknown

REQUIRED = "LOT PART PRIOR PIECES START"
OPTIONAL = "DUE RDIST REPEAT REPEAT2 RUNITS RPT# LOTSPERRPT HOTLOT CURSTEP"
COLUMNS = {
    "wafers": "PIECES",
    "priority": "PRIOR",
    "weight": "PRIOR",
    "at": "START",
    "every": "REPEAT",
    "count": "RPT#",
    "lots": "LOTSPERRPT",
    "lead_time": "DUE",
    "due": "DUE",
    "step": "CURSTEP",
}
REGULAR_PRIORITY = 10  # Such a lot has weight 1.
MINUTE = timedelta(minutes=1)

Kind = tuple[str, float, int]  # Part, priority, wafers.


def read_lot_types(folder: Folder, parts: dict[str, Route]) -> dict[str, Data]:
    tables = _lot_tables(folder)
    rows = [row for table in tables for row in table]
    if not rows:
        raise InputError(f"{folder.path}: no lot ever enters; add a row to order.txt or WIP.txt")
    # Once one file is day first, the format's own order is no safe guess for the others.
    month_first = not any("day" in table.date_orders for table in tables)
    starts = {row: row.date("START", month_first) for row in rows}
    zero = min(starts.values())
    types: dict[str, Data] = {}
    for name, members in _gather(rows, parts).items():
        part, priority, wafers = _kind(members[0], parts)
        folder.note(("lot_types", name), members[0], COLUMNS)
        types[name] = {
            "route": parts[part].name,
            "wafers": wafers,
            "priority": priority,
            "weight": priority / REGULAR_PRIORITY,
        }
        for row in members:
            at = (starts[row] - zero) / MINUTE
            due = (row.date("DUE", month_first) - starts[row]) / MINUTE if "DUE" in row else None
            if "CURSTEP" not in row:
                key, entry = "releases", _release(row, at, due)
            elif at:
                fix = f"make it {zero}, the earliest START in the model"
                raise row.error("START", f"lots with a CURSTEP must be there at time zero; {fix}")
            else:
                unused(row, "REPEAT RPT#", "an empty CURSTEP")
                key, entry = "wip", {"step": parts[part].number(row, "CURSTEP"), "due": due}
            entries = types[name].setdefault(key, [])
            folder.note(("lot_types", name, key, len(entries)), row, COLUMNS)
            entries.append({**entry, "lots": row.whole("LOTSPERRPT", 1)})
    return types


def _lot_tables(folder: Folder) -> list[Table]:
    def lots(file: Path) -> Table:
        return read(file, REQUIRED, OPTIONAL, labels="ORDER TRACE")

    listed = _order_files(folder)
    files = [
        folder.require(name, named_at=where) for name, where in listed if not name.startswith("~")
    ]
    tables = [
        lots(file) for file in dict.fromkeys(files if listed else [folder.require("order.txt")])
    ]
    mentioned = [folder.find(name.lstrip("~ ")) for name, _ in listed]
    has_wip = any("CURSTEP" in row for table in tables for row in table)
    if (wip := folder.find("WIP.txt")) and wip not in mentioned and not (listed and has_wip):
        tables.append(lots(wip))
    for table in tables:
        for row in table if table.path == wip else ():
            row.text("CURSTEP")  # An empty one would turn an initial lot into a release.
    return tables


def _order_files(folder: Folder) -> list[tuple[str, str]]:
    """The names after ORDER_FILES in options.def, on its line or below it, and where each is."""
    file = folder.find("options.def")
    names, inside = [], False
    for number, line in enumerate(read_text(file, 1).split("\n") if file else (), 1):
        words = [
            word.replace('"', "") for word in re.findall(r'(?:~ *)?(?:"[^"]+"|[^\s,;"]+)', line)
        ]
        if words and not line[0].isspace() and "." not in words[0]:  # An option's name.
            inside = words.pop(0).upper() == "ORDER_FILES"
        if inside:
            names += [(word, f"{file}, line {number}") for word in words]
    return names


def _kind(row: Row, parts: dict[str, Route]) -> Kind:
    if (part := row.text("PART")) not in parts:
        raise row.error("PART", f"not in part.txt: {unknown('part', part, parts)}")
    if (priority := row.number("PRIOR")) <= 0:
        raise row.error("PRIOR", "must be above 0, as it also sets the weight; 10 is a regular lot")
    if row.keyword("HOTLOT", YES_NO, "no"):
        raise row.error("HOTLOT", "reserving tools ahead is not supported; write no, and use PRIOR")
    return part, priority, row.whole("PIECES")


def _repeats(row: Row) -> bool:
    return row.whole("RPT#") != 1 if "REPEAT" in row or "RPT#" in row else False


def _release(row: Row, at: float, lead_time: float | None) -> Data:
    if lead_time is not None and lead_time < 0:
        raise row.error("DUE", "this is before START; check both dates")
    release = {"at": at, "lead_time": lead_time}
    if _repeats(row):
        release["every"] = random_minutes(row, "RDIST", "REPEAT", "RUNITS")
        release["count"] = row.whole("RPT#")
    return release


def _gather(rows: list[Row], parts: dict[str, Route]) -> dict[str, list[Row]]:
    """A stream names its lot type. Single lots join a stream like them, or else each other."""
    types: dict[str, list[Row]] = {}
    streams: dict[Kind, list[str]] = defaultdict(list)
    singles: dict[Kind, list[Row]] = defaultdict(list)
    for row in rows:
        kind, name = _kind(row, parts), row.text("LOT")
        if "CURSTEP" in row or not _repeats(row):
            singles[kind].append(row)
        elif name in types and name not in streams[kind]:
            other = f"line {types[name][0].line} with another PART, PRIOR or PIECES"
            raise row.error("LOT", f"{name!r} is also on {other}; rename one")
        else:
            types.setdefault(name, []).append(row)
            streams[kind].append(name)
    for kind, members in singles.items():
        names = streams[kind] or [_new_name(kind, members, types)]
        for row in members:
            types.setdefault(_stem(row) if _stem(row) in names else names[0], []).append(row)
    return types


def _stem(row: Row) -> str:
    """`Init_Lot_3_17` and `Lot_3_17` are lots of the type `Lot_3`."""
    return re.sub(r"^Init_|[_-]\d+$", "", row.text("LOT"))


def _new_name(kind: Kind, members: list[Row], taken: Container[str]) -> str:
    released = [row for row in members if "CURSTEP" not in row]
    for names in ({row.text("LOT") for row in released}, set(map(_stem, released or members))):
        if len(names) == 1 and (name := names.pop()) and name not in taken:
            return name
    name = "{}_prior{:g}_{}wafers".format(*kind)
    while name in taken:
        name += "_"
    return name
