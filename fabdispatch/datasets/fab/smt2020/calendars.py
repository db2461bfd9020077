"""Breakdown and maintenance calendars, which attach.txt gives to families and areas."""

from collections import defaultdict

from fabdispatch.datasets.fab.smt2020.cells import minutes, only, random_minutes
from fabdispatch.datasets.fab.smt2020.folder import Data, Folder, by_name
from fabdispatch.datasets.tables.rows import Row
from fabdispatch.errors import InputError, unknown

REPAIR = "MTTRDIST MTTR2"
FILES = {"breakdowns": "downcal.txt", "maintenance": "pmcal.txt"}
COLUMNS = {
    "uptime": "MTTF",
    "repair": "MTTR",
    "duration": "MTTR",
    "every": "MTBPM",
    "every_wafers": "MTBPM",
}
WAFERS = ("pieces", "piece", "wafers")


def attach_calendars(folder: Folder, groups: dict[str, Data], families: dict[str, Row]) -> None:
    if not folder.is_on("USE_CALENDARS"):
        return
    down = "DOWNCALNAME DOWNCALTYPE MTTF MTTFUNITS MTTR MTTRUNITS", f"MTTFDIST MTTF2 {REPAIR}"
    pm = "PMCALNAME PMCALTYPE MTBPM MTTR MTTRUNITS", f"MTBPMUNITS {REPAIR}"
    calendars = {
        "breakdowns": by_name(folder.rows("DOWNCAL_FILES", *down), "DOWNCALNAME"),
        "maintenance": by_name(folder.rows("PMCAL_FILES", *pm), "PMCALNAME"),
    }
    first_due = "FOADIST FOA FOA2 FOAUNITS"
    rows = folder.rows("ATTACH_FILES", "CALNAME CALTYPE RESTYPE RESNAME", first_due)
    if any(calendars.values()) and not rows and "ATTACH_FILES" not in folder.options:
        fix = "attach them, or remove downcal.txt and pmcal.txt if tools are never to stop"
        raise InputError(f"{folder.require('attach.txt')}: no calendar is attached; {fix}")
    attached: dict[tuple[str, Row], Row] = {}
    members = _members(families)
    for row in rows:
        kind = row.keyword("CALTYPE", {"down": "breakdowns", "pm": "maintenance"})
        if (calendar := calendars[kind].get(row.text("CALNAME"))) is None:
            problem = unknown("calendar", row.text("CALNAME"), calendars[kind])
            raise row.error("CALNAME", f"not in {FILES[kind]}: {problem}")
        outage = (_breakdown if kind == "breakdowns" else _maintenance)(calendar, row)
        resources = row.keyword("RESTYPE", members)
        if (resource := row.text("RESNAME")) not in resources:
            raise row.error("RESNAME", unknown(row.text("RESTYPE").upper(), resource, resources))
        for name in resources[resource]:
            if (first := attached.setdefault((name, calendar), row)) is not row:
                raise row.error(None, f"line {first.line} gives {name!r} this calendar; remove one")
            outages = groups[name].setdefault(kind, [])
            place = ("groups", name, kind, len(outages))
            folder.note(place, calendar, COLUMNS)
            for key in ("first", "first_wafers"):
                folder.note((*place, key), row, {})
            outages.append(outage)


def _members(families: dict[str, Row]) -> dict[str, dict[str, list[str]]]:
    """The families that each RESTYPE and RESNAME stand for."""
    areas = defaultdict(list)
    for name, row in families.items():
        if "STNGRP" in row:
            areas[row.text("STNGRP")].append(name)
    return {"stnfam": {name: [name] for name in families}, "stngrp": areas}


def _breakdown(calendar: Row, attachment: Row) -> Data:
    only(calendar, "DOWNCALTYPE", "mttf_by_cal")
    outage = {
        "uptime": random_minutes(calendar, "MTTFDIST", "MTTF", "MTTFUNITS"),
        "repair": random_minutes(calendar, "MTTRDIST", "MTTR", "MTTRUNITS"),
    }
    if "FOA" in attachment:
        outage["first"] = random_minutes(attachment, "FOADIST", "FOA", "FOAUNITS")
    return outage


def _maintenance(calendar: Row, attachment: Row) -> Data:
    outage = {"duration": random_minutes(calendar, "MTTRDIST", "MTTR", "MTTRUNITS")}
    only(attachment, "FOADIST", "constant")
    if calendar.keyword("PMCALTYPE", {"mtbpm_by_cal": False, "mtbpm_by_pieces": True}):
        only(calendar, "MTBPMUNITS", *WAFERS)
        only(attachment, "FOAUNITS", *WAFERS)
        outage["every_wafers"] = calendar.number("MTBPM")
        if "FOA" in attachment:
            outage["first_wafers"] = attachment.number("FOA")
    else:
        outage["every"] = minutes(calendar, "MTBPM", "MTBPMUNITS")
        if "FOA" in attachment:
            outage["first"] = random_minutes(attachment, "FOADIST", "FOA", "FOAUNITS")
    return outage
