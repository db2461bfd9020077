"""Tool families, their setups and minimum runs, and transport between their locations."""

from collections import defaultdict
from collections.abc import Iterable

from fabdispatch.datasets.fab.smt2020.cells import (
    YES_NO,
    keywords,
    minutes,
    only,
    random_minutes,
    setup_minutes,
    unused,
)
from fabdispatch.datasets.fab.smt2020.folder import Data, Folder, by_name
from fabdispatch.datasets.fab.smt2020.routes import Route
from fabdispatch.datasets.tables.rows import Row
from fabdispatch.errors import unknown

OPTIONAL = """STN STNQTY RULE FWLRANK WAKERESRANK BATCHCRITF BATCHPER LTIME LTUNITS ULTIME
    ULTUNITS STNCAP STNGRP STNFAMLOC PRERULERWL SETUPGRP"""
COLUMNS = {
    "tools": "STNQTY",
    "location": "STNFAMLOC",
    "load": "LTIME",
    "unload": "ULTIME",
    "ranking": "FWLRANK",
    "cascade": "STNCAP",
}
RANKS = {
    "rank_HP": "priority",
    "rank_RSETUP": "setup",
    "rank_FIFO": "fifo",
    "rank_CR": "cr",
    "rank_EDD": "edd",
    "rank_SPT": "spt",
}
# With no lot that reserves tools, the first three all start the best-ranked lot.
KEEPS_MIN_RUNS = {
    "rule_HotLotFIRST": False,
    "rule_SemiFIRST": False,
    "rule_FIRST": False,
    "rule_LSSU": True,
}
LISTS = ("fwlrank", "batchcritf")  # A family may add to these on the rows below its own.


def read_groups(folder: Folder) -> tuple[dict[str, Data], dict[str, Row]]:
    """Each family as a tool group, and the row that it came from."""
    rows = folder.rows("STATION_FILES", "STNFAM", OPTIONAL, "STNFAMSTEP_ACTLIST", needed=True)
    families = by_name(_joined(rows), "STNFAM")
    spellings: dict[tuple[str, str], str] = {}
    for name, row in families.items():
        folder.note(("groups", name), row, COLUMNS)
        # A second spelling would quietly escape its area's calendars, or its transport times.
        for column in ("STNGRP", "STNFAMLOC"):
            text = row.text(column, "")
            if (first := spellings.setdefault((column, text.casefold()), text)) != text:
                raise row.error(column, f"{text!r} is spelled {first!r} above; make them alike")
    shared = {} if folder.is_on("SEQ_ADDS_SETUP_DELAYS") else {"interval_from": "setup"}
    return {name: _group(row) | shared for name, row in families.items()}, families


def _joined(rows: list[Row]) -> list[Row]:
    """One row for each family, with the lists of the rows that continue it."""
    families: list[Row] = []
    for row in rows:
        if not families or not set(row.cells).issubset(LISTS):
            families.append(row)
            continue
        for column, text in row.cells.items():
            families[-1].cells[column] = f"{families[-1].text(column, '')} {text}"
    return families


def _group(row: Row) -> Data:
    only(row, "BATCHPER", "piece")
    if row.keyword("PRERULERWL", YES_NO, "no"):
        raise row.error("PRERULERWL", "only 'no' is supported")
    group: Data = {"tools": row.whole("STNQTY", 1), "cascade": row.whole("STNCAP", 1)}
    if "STNFAMLOC" in row:
        group["location"] = row.text("STNFAMLOC")
    for key, column, units in (("load", "LTIME", "LTUNITS"), ("unload", "ULTIME", "ULTUNITS")):
        if row.number(column, 0):
            group[key] = minutes(row, column, units)
    if "FWLRANK" in row:
        group["ranking"] = keywords(row, "FWLRANK", RANKS)
    if "WAKERESRANK" in row:
        group["wake"] = row.keyword("WAKERESRANK", {"wake_LeastSetupTime": "least_setup"})
    return group


def add_setups(
    folder: Folder, groups: dict[str, Data], families: dict[str, Row], routes: Iterable[Route]
) -> None:
    """The files list setups for the whole fab; each group gets those that its steps use."""
    changes = [
        (row, {**_ends(row, "CURSETUP", "NEWSETUP"), "time": setup_minutes(row)})
        for row in folder.rows("SETUP_FILES", "CURSETUP NEWSETUP STIME STUNITS", "SDIST STIME2")
    ]
    listed = {change[end] for _, change in changes for end in ("from", "to") if end in change}
    used = defaultdict(set)
    for row in (row for route in routes for row in route.rows if "SETUP" in row):
        used[row.text("STNFAM")].add(setup := row.text("SETUP"))
        if "STIME" not in row and setup not in listed:
            fix = "give it an STIME here or a row in setup.txt"
            raise row.error("SETUP", f"{fix}: {unknown('setup', setup, sorted(listed))}")
    runs = _min_runs(folder)
    for name, group in groups.items():
        group["setups"] = []
        for row, change in changes if used[name] else ():
            if all(change[end] in used[name] for end in ("from", "to") if end in change):
                folder.note(
                    ("groups", name, "setups", len(group["setups"])), row, {"time": "STIME"}
                )
                group["setups"].append(change)
        family = families[name]
        if not family.keyword("RULE", KEEPS_MIN_RUNS, "rule_HotLotFIRST"):
            unused(family, "SETUPGRP", "RULE rule_LSSU")
            continue
        if (members := runs.get(family.text("SETUPGRP"))) is None:
            problem = unknown("setup group", family.text("SETUPGRP"), runs)
            raise family.error("SETUPGRP", f"not in setupgrp.txt: {problem}")
        group["min_run"] = {}
        for setup, row in members.items():
            if setup in used[name] and (lots := row.whole("MINRUN", 0)):
                folder.note(("groups", name, "min_run", setup), row, {})
                group["min_run"][setup] = lots


def _min_runs(folder: Folder) -> dict[str, dict[str, Row]]:
    members, name = defaultdict(list), None
    for row in folder.rows("SETUPGROUP_FILES", "SETUPGRP SETUP MINRUN"):
        name = row.text("SETUPGRP", name)  # Only a group's first row names it.
        members[name].append(row)
    return {name: by_name(rows, "SETUP") for name, rows in members.items()}


def read_transport(folder: Folder) -> list[Data]:
    moves: list[Data] = []
    for row in folder.rows("FROMTO_FILES", "FROMLOC TOLOC DTIME DUNITS", "DDIST DTIME2"):
        columns = {"from": "FROMLOC", "to": "TOLOC", "time": "DTIME"}
        folder.note(("transport", len(moves)), row, columns)
        time = random_minutes(row, "DDIST", "DTIME", "DUNITS")
        moves.append({**_ends(row, "FROMLOC", "TOLOC"), "time": time})
    return moves


def _ends(row: Row, origin: str, to: str) -> Data:
    """An empty origin means any."""
    return {"to": row.text(to)} | ({"from": row.text(origin)} if origin in row else {})
