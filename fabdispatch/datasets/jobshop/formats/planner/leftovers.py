"""The columns and sheets that play no role: each is shown to be harmless, or stops the reading.

Headings alone cannot clear a column, since they come in any language. So its cells are looked at.
"""

import re

import numpy as np

from fabdispatch.datasets.jobshop.formats import constraints
from fabdispatch.datasets.jobshop.formats.constraints import (
    constraint_named,
    is_harmless,
    not_modelled,
)
from fabdispatch.datasets.jobshop.formats.planner import headings
from fabdispatch.datasets.jobshop.formats.planner.routes import Routes, counts_steps
from fabdispatch.datasets.jobshop.formats.planner.sheet import Sheet, codes_of, settles
from fabdispatch.datasets.jobshop.formats.planner.times import Times
from fabdispatch.datasets.tables.dates import date_count, parse_dates
from fabdispatch.datasets.tables.durations import parse_duration
from fabdispatch.datasets.tables.names import ask, fold, words
from fabdispatch.datasets.tables.parsing import is_blank
from fabdispatch.datasets.tables.roles import option
from fabdispatch.errors import InputError

_NOTHING = re.compile(r"0+([.,:]0+)* ?[a-z%]*|no|false|nein|non|\[\]", re.IGNORECASE)
_DAY = re.compile(
    r"(mon|tues?|wed(nes)?|thu(rs)?|fri|sat(ur)?|sun)(day)?|today|tomorrow|(kw|cw|wk|week) ?\d+|"
    r"\d\d?[ .-]+(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*",
    re.IGNORECASE,
)
_OVER = re.compile(r"done|completed?|finished|closed|cancell?ed|deleted|erledigt", re.IGNORECASE)
# Headings that say when a record was written, and headings of words that sort rows into classes.
_WRITTEN = re.compile(r"\b(created|modified|changed|updated|exported|erstellt|angelegt|geandert)\b")
_CLASS = re.compile(
    r"stat[uoe]|estado|t[yi]p|class|[ck]ategor|group|famil|key|desc|colou?r|farbe|grade|finish|"
    r"dep(artment|t)|abteilung|area|cell|location|site|planner|supplier|vendor|rush|urgent|"
    r"text|bezeichnung|schlussel"
)


def check_columns(sheet: Sheet, routes: Routes, times: Times) -> None:
    """Refuse or ask about each free column that could bear on the schedule."""
    refused, doubts = {}, {}
    for name in sheet.free:
        blank = is_blank(sheet.table[name])
        cells = {text for text, empty in zip(sheet.cells[name], blank, strict=True) if not empty}
        if all(map(_NOTHING.fullmatch, cells)):
            continue
        if constraint := constraint_named(name):
            if not _is_slack(sheet, name, constraint, routes, times):
                refused[name] = f"{name} gives {not_modelled(constraint)}"
        elif doubt := _doubt(sheet, name, cells, routes):
            doubts[name] = f"{name} {doubt}"
    ignore = " ".join(option("ignore", name) for name in refused | doubts)
    faults = "; ".join((refused | doubts).values())
    if refused:
        raise sheet.table.error(None, None, f"{faults}. To schedule without that, give {ignore}")
    if doubts:
        roles = "step, setup, quantity or unit"
        as_role = f"{option('ROLE', next(iter(doubts)))}, if it is the {roles}"
        raise ask(sheet.table.where(), faults, ignore, as_role)


def _is_slack(sheet: Sheet, name: str, constraint: str, routes: Routes, times: Times) -> bool:
    """Whether the cells show that every schedule meets the constraint anyway."""
    texts = sheet.cells[name]
    match constraint:
        case constraints.RELEASES:  # One date for all is simply when the schedule starts.
            is_serial = bool(date_count(sheet.numbers(name))) and "date" in name.casefold()
            return len(set(texts)) == 1 and (_are_dates(texts[:1]) or is_serial)
        case constraints.DUE_DATES:
            is_plain = all(re.fullmatch(r"\d{0,4}(\.\d\d?)?", text) for text in texts)
            same_unit = headings.unit_of(name) in ("", times.unit)
            work = times.values.sum()
            return is_plain and same_unit and min(map(float, filter(None, texts))) >= work
        case constraints.CAPACITIES:
            return set(texts) <= {"1", ""}
        case constraints.RESOURCES:
            return not all(map(str.isdecimal, texts)) and _never_shared(texts, routes)
        case constraints.PREDECESSORS:
            return _repeats_the_route(sheet, name, routes)
    return False


def _never_shared(texts: list[str], routes: Routes) -> bool:
    """Whether each name stays with one machine or one job, whose operations never overlap."""
    used = np.flatnonzero(~is_blank(texts))
    users = codes_of(texts)[used]
    return any(settles(users, own.codes[used]) for own in (routes.machines, routes.jobs))


def _repeats_the_route(sheet: Sheet, name: str, routes: Routes) -> bool:
    """Whether each cell names the job's step before, by the cell of some other column."""
    jobs, order = routes.jobs.codes[routes.order], routes.order
    is_first = np.r_[True, np.diff(jobs) != 0]
    cells = np.array(sheet.cells[name])[order]
    if not (is_blank(cells[is_first].tolist()) | (cells[is_first] == "0")).all():
        return False
    others = (np.roll(np.array(texts)[order], 1) for texts in sheet.cells.values())
    return any((cells == before)[~is_first].all() for before in others)


def _are_dates(texts: list[str]) -> bool:
    if not texts:
        return False
    return any(parse_dates(texts, first).unreadable.mean() < 0.5 for first in (True, False))


def _doubt(sheet: Sheet, name: str, cells: set[str], routes: Routes) -> str | None:
    """Why a column with an unknown heading may matter."""
    sample, texts, heading = sorted(cells)[:100], sheet.cells[name], " ".join(words(name))
    if _WRITTEN.search(heading):
        return None
    days = [text for text in sample if not text.isdecimal() and len(text) > 7]
    if _are_dates(days) or (len(set(texts)) > 1 and all(map(_DAY.fullmatch, sample))):
        return f"holds dates, which could be {constraints.RELEASES} or {constraints.DUE_DATES}"
    is_over = [bool(_OVER.fullmatch(text)) for text in set(texts)]
    if _OVER.fullmatch(heading) or (any(is_over) and not all(is_over)):
        return "could mark rows that need no scheduling, and would have to be removed"
    numbers_rows = texts in (list(map(str, range(n, len(texts) + n))) for n in (0, 1))
    only_counts = numbers_rows or counts_steps(sheet, name, routes.jobs.codes)
    if _is_label(name) or (only_counts and not headings.unit_of(name)):
        return None
    amounts = (parse_duration(text.removesuffix("%"), "h", "h", ".") for text in sample)
    if sum(amount is not None for amount in amounts) > len(sample) / 2:
        return "holds numbers that could be times or quantities"
    for what, own in (
        (constraints.ALTERNATIVES, routes.machines),
        (constraints.PREDECESSORS, routes.jobs),
    ):
        index = {fold(known): code for code, known in enumerate(own.names)}
        parts = {text: re.split(r"\s*[;,|/+]\s*", fold(text)) for text in cells}
        named = {text: {index.get(part) for part in found} for text, found in parts.items()}
        pairs = zip(texts, own.codes.tolist(), strict=True)
        is_other = any(named.get(text, set()) - {code, None} for text, code in pairs)
        if is_other and sum(None not in codes for codes in named.values()) >= len(named) / 2:
            return f"could give {not_modelled(what)}"
    # What is the same all along a job describes it, as its customer does.
    describes = _CLASS.search(heading) or settles(routes.jobs.codes, codes_of(texts))
    if describes or headings.UNIT.fits(name) or _never_shared(texts, routes):
        return None
    return f"could give {not_modelled(constraints.RESOURCES)}"


def check_sheets(sheet: Sheet) -> None:
    """Refuse a workbook whose other sheets hold constraints, or more about jobs or machines."""
    for title, names in sheet.table.other_sheets.items():
        found = next(filter(None, map(constraint_named, (title, *names))), None)
        is_keyed = any(role.fits(name) for role in headings.REQUIRED for name in names)
        if (
            found
            or headings.SETUP.fits(title.removesuffix("s"))
            or (is_keyed and not all(map(_is_label, filter(None, names))))
        ):
            what = not_modelled(found) if found else "more about the jobs or machines"
            own = sheet.table.source.rpartition(", sheet ")[2]
            fix = f"To schedule without it, give `sheet={own!r}`"
            raise InputError(f"{sheet.table.source}: the sheet {title} seems to give {what}. {fix}")


def _is_label(name: str) -> bool:
    roles = headings.JOB, headings.STEP, headings.OPERATION, headings.DESCRIPTION
    return is_harmless(name) or any(role.fits(name) for role in (*roles, headings.ANY_MACHINE))
