"""Orders and initial lots, gathered into lot types."""

import math
import re
from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np

from fabdispatch.datasets.fab.model import MAX_SCHEDULED, MAX_WAFERS
from fabdispatch.datasets.fab.smt2020.cells import YES_NO, random_minutes, unused
from fabdispatch.datasets.fab.smt2020.folder import Data, Folder
from fabdispatch.datasets.fab.smt2020.orders import Orders, read_orders, repeats
from fabdispatch.datasets.fab.smt2020.routes import Route
from fabdispatch.datasets.tables.rows import Row
from fabdispatch.errors import unknown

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
_SERIAL = re.compile(r"^Init_|[_-]\d+$")  # `Init_Lot_3_17` and `Lot_3_17` are lots of `Lot_3`.


class Kind(NamedTuple):
    """What the lots of one type have in common."""

    part: str
    priority: float


def read_lot_types(folder: Folder, parts: dict[str, Route]) -> dict[str, Data]:
    types: dict[str, Data] = {}
    for name, members in _gather(read_orders(folder), parts).items():
        here, first = ("lot_types", name), members[0].row
        part, priority = _kind(first, parts)
        folder.note(here, first, COLUMNS)
        wafers = _wafers(first) if repeats(first) else _middle_size(members)
        types[name] = {
            "route": parts[part].name,
            "wafers": wafers,
            "priority": priority,
            "weight": priority / REGULAR_PRIORITY,
        }
        singles = []
        for orders in members:
            if "CURSTEP" in orders.row:
                key, entry = "wip", _initial_lots(orders, parts[part], wafers)
            elif repeats(orders.row):
                key, entry = "releases", _stream(orders)
            else:
                singles.append(orders)
                continue
            entries = types[name].setdefault(key, [])
            folder.note((*here, key, len(entries)), orders.row, COLUMNS)
            entries.append({**entry, "lots": orders.row.whole("LOTSPERRPT", 1)})
        types[name]["schedules"] = list(_schedules(singles, wafers))
    return types


def _kind(row: Row, parts: dict[str, Route]) -> Kind:
    if (part := row.text("PART")) not in parts:
        raise row.error("PART", f"not in part.txt: {unknown('part', part, parts)}")
    if (priority := row.number("PRIOR")) <= 0:
        raise row.error("PRIOR", "must be above 0, as it also sets the weight; 10 is a regular lot")
    if row.keyword("HOTLOT", YES_NO, "no"):
        raise row.error("HOTLOT", "reserving tools ahead is not supported; write no, and use PRIOR")
    return Kind(part, priority)


def _count(row: Row, column: str, most: int, default: int | None = None) -> int:
    if not 1 <= (count := row.whole(column, default)) <= most:
        raise row.error(column, f"expected 1 to {most:,}, got {row.text(column)!r:.60}")
    return count


def _wafers(row: Row) -> int:
    return _count(row, "PIECES", MAX_WAFERS)


def _middle_size(members: list[Orders]) -> int:
    sizes = np.repeat([_wafers(orders.row) for orders in members], [len(o.at) for o in members])
    return int(np.quantile(sizes, 0.5, method="lower"))


def _lead_time(orders: Orders) -> float | None:
    return None if math.isnan(orders.lead_time[0]) else float(orders.lead_time[0])


def _initial_lots(orders: Orders, route: Route, usual_wafers: int) -> Data:
    row = orders.row
    if orders.at[0]:
        fix = "make it SIM_START, or with none, the earliest START in the model"
        raise row.error("START", f"lots with a CURSTEP must be there at time zero; {fix}")
    unused(row, "REPEAT RPT#", "an empty CURSTEP")
    wafers = None if _wafers(row) == usual_wafers else _wafers(row)
    return {"step": route.number(row, "CURSTEP"), "due": _lead_time(orders), "wafers": wafers}


def _stream(orders: Orders) -> Data:
    return {
        "at": float(orders.at[0]),
        "lead_time": _lead_time(orders),
        "every": random_minutes(orders.row, "RDIST", "REPEAT", "RUNITS"),
        "count": orders.row.whole("RPT#"),
    }


def _schedules(singles: list[Orders], usual_wafers: int) -> Iterator[Data]:
    """The lots that have a due date, and those that have none, each in the files' order."""
    for has_due in (True, False):
        alike = [orders for orders in singles if (_lead_time(orders) is not None) == has_due]
        if not alike:
            continue
        rows = [len(orders.at) for orders in alike]
        lots = np.repeat([_count(o.row, "LOTSPERRPT", MAX_SCHEDULED, 1) for o in alike], rows)
        if lots.sum() > MAX_SCHEDULED:
            raise alike[0].row.error(None, f"over the limit of {MAX_SCHEDULED:,} lots of one type")
        listed = np.argsort(np.concatenate([orders.positions for orders in alike]))
        each = np.repeat(listed, lots[listed])
        wafers = np.repeat([_wafers(orders.row) for orders in alike], rows)[each]
        yield {
            "at": np.concatenate([orders.at for orders in alike])[each],
            "lead_time": np.concatenate([o.lead_time for o in alike])[each] if has_due else None,
            "wafers": wafers if (wafers != usual_wafers).any() else None,
        }


def _gather(all_orders: list[Orders], parts: dict[str, Route]) -> dict[str, list[Orders]]:
    """A stream names its lot type. Single lots join a stream like them, or else each other."""
    types: dict[str, list[Orders]] = {}
    streams: dict[Kind, dict[str, int]] = defaultdict(dict)  # The wafers of each, by its name.
    singles: dict[Kind, list[Orders]] = defaultdict(list)
    for orders in all_orders:
        row, kind = orders.row, _kind(orders.row, parts)
        if "CURSTEP" in row or not repeats(row):
            singles[kind].append(orders)
            continue
        name, label = row.text("LOT"), row.text("ORDER", "")
        if label.startswith(f"O_{name}_"):  # The authors' reports go by this fuller name.
            name = label.removeprefix("O_")
        if name in types and streams[kind].get(name) != _wafers(row):
            other = f"line {types[name][0].row.line} with another PART, PRIOR or PIECES"
            raise row.error("LOT", f"{name!r} is also on {other}; rename one")
        types.setdefault(name, []).append(orders)
        streams[kind][name] = _wafers(row)
    for kind, members in singles.items():
        if not streams[kind]:
            types[_new_name(kind, members, types)] = members
            continue
        for orders in members:
            sizes = streams[kind]
            default = min(sizes, key=lambda name: sizes[name] != _wafers(orders.row))
            names = np.array([stem if stem in sizes else default for stem in _stems(orders)])
            for name in sizes:
                if name in names:
                    types[name].append(orders.take(names == name))
    return types


def _stems(orders: Orders) -> list[str]:
    return [_SERIAL.sub("", name) for name in orders.names]


def _spellings(members: list[Orders]) -> Iterator[set[str]]:
    """Ways to name these lots, best first. One serves if it calls them all the same."""
    released = [orders for orders in members if "CURSTEP" not in orders.row]
    labels = {label for orders in released for label in orders.labels}
    if all(label.startswith("O_") for label in labels):
        yield {label.removeprefix("O_") for label in labels}
    names = {name for orders in released for name in orders.names}
    yield names
    names = names or {name for orders in members for name in orders.names}
    yield {_SERIAL.sub("", name) for name in names}
    first = min(names, key=len)  # In a series, the first lot may have no serial.
    yield {first} if all(first in (name, _SERIAL.sub("", name)) for name in names) else set()


def _new_name(kind: Kind, members: list[Orders], taken: Container[str]) -> str:
    for names in _spellings(members):
        if len(names) == 1 and (name := names.pop()) and name not in taken:
            return name
    sizes = {_wafers(orders.row) for orders in members}
    name = f"{kind.part}_prior{kind.priority:g}" + (f"_{min(sizes)}wafers" * (len(sizes) == 1))
    while name in taken:
        name += "_"
    return name
