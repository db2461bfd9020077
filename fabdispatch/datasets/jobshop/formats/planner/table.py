"""A planner's table as an instance, with the reading that led to it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fabdispatch.datasets.jobshop.formats.planner import headings
from fabdispatch.datasets.jobshop.formats.planner.leftovers import check_columns, check_sheets
from fabdispatch.datasets.jobshop.formats.planner.routes import (
    Routes,
    read_jobs,
    read_machines,
    read_order,
)
from fabdispatch.datasets.jobshop.formats.planner.sheet import Sheet
from fabdispatch.datasets.jobshop.formats.planner.times import read_times
from fabdispatch.datasets.jobshop.instance import MAX_OPERATIONS, Instance
from fabdispatch.datasets.jobshop.limits import MAX_MEGABYTES, check_size, in_ticks, stem_of
from fabdispatch.datasets.tables.names import ask
from fabdispatch.datasets.tables.reader import read_table
from fabdispatch.datasets.tables.roles import Columns, Reading, corrections, listed, option


def read_planner_table(
    path: Path, columns: Columns = (), sheet_name: str | None = None
) -> Instance:
    """The job shop in a table, or a question, or a refusal that names what it cannot honour."""
    fixed = corrections(columns, headings.ROLES)
    # A heading that the user names shows where the header is, as a usual one does.
    roles = [
        replace(role, headings=(*role.headings, *filter(None, fixed.given.values())))
        for role in headings.REQUIRED
    ]
    table = read_table(path, roles=roles, sheet=sheet_name, max_megabytes=MAX_MEGABYTES)
    if len(table) > MAX_OPERATIONS:
        raise table.error(None, None, f"more than the limit of {MAX_OPERATIONS:,} operations")
    sheet = Sheet(table, fixed)
    check_sheets(sheet)
    for role in headings.REQUIRED:
        if role.name not in fixed.given and not sheet.fitting(role):
            for name in filter(role.fits, table.names):
                sheet.filled(name)  # It is there, but empty.
    missing = [role.name for role in headings.REQUIRED if not sheet.fitting(role)]
    if "duration" in missing and fixed.given.get("piece_time"):
        missing.remove("duration")
    if missing:
        roles_missing = " or the ".join(missing)
        doubt = f"no column is known to be the {roles_missing}, of {listed(table.names)}"
        raise ask(table.where(), doubt, " ".join(option(role, "HEADING") for role in missing))
    jobs = read_jobs(sheet)
    machines = read_machines(sheet)
    check_size(len(jobs.names), len(machines.names), table.source)
    times = read_times(sheet, jobs.codes)
    routes = Routes(jobs, machines, read_order(sheet, jobs.codes, machines.codes))
    check_columns(sheet, routes, times)
    ticks = in_ticks(times.values[routes.order])
    unit = f"Times are in {times.unit}." if times.unit else "The table names no unit of time."
    if ticks.per_unit > 1 or ticks.rounded:
        how = "rounded to" if ticks.rounded else "counted in"
        unit += f" They are {how} ticks of 1/{ticks.per_unit}."
    played = {role.name: sheet.roles.get(role.name, []) for role in headings.ROLES}
    others = (name for name in table.names if not any(name in own for own in played.values()))
    reading = Reading(
        table.source,
        {role: " + ".join(names) for role, names in played.items() if names},
        tuple(name for name in others if table.is_filled(name)),
        (*sheet.notes, unit),
    )
    return Instance(
        machines.codes[routes.order],
        ticks.values,
        np.cumsum([0, *np.bincount(jobs.codes)]),
        name=stem_of(path),
        job_names=jobs.names,
        machine_names=machines.names,
        unit=times.unit,
        ticks_per_unit=ticks.per_unit,
        reading=reading,
    )
