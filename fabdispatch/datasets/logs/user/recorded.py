"""Bookkeeping columns: the base rule's pick, and what an export of a recorded log adds."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from fabdispatch.datasets.logs.log import MISSING, Log
from fabdispatch.datasets.logs.user.cells import distinct, read_categories
from fabdispatch.datasets.logs.user.numbers import read_numbers
from fabdispatch.datasets.logs.user.queues import Queues, read_choices
from fabdispatch.datasets.logs.user.table import Table, fold
from fabdispatch.errors import InputError


def _has_episodes(table: Table, decision: str) -> bool:
    marked = fold(decision) == "decision" or "rule_choice" in table
    if not (marked and "episode" in table and "time" in table):
        return False
    return not read_numbers(table.take(np.arange(min(len(table), 100))), "time").unreadable.any()


def bookkeeping(table: Table, decision: str, rule: str | None) -> dict[str, str]:
    """The columns that are never features, with the reason."""
    reasons = {
        "rule_choice": "gives the choice away: the base rule's pick",
        "override": "gives the choice away: what overrode the base rule",
    }
    if rule:
        reasons[rule] = "the base rule's pick, which tells what is an override"
    if _has_episodes(table, decision):
        reasons |= {"episode": "the recording's episode", "time": "the episode's clock"}
    return {table.find(name): reason for name, reason in reasons.items() if name in table}


def rule_picks(table: Table, rule: str | None, queues: Queues) -> np.ndarray | None:
    if rule is not None:
        return read_choices(table, rule, queues, word="proposed")
    with suppress(InputError):  # Absent, or someone else's column of that name.
        return read_choices(table, "rule_choice", queues)
    return None


def with_bookkeeping(
    log: Log, table: Table, decision: str, queues: Queues, picks: np.ndarray | None
) -> Log:
    """`picks` are the base rule's."""
    first = queues.rows[queues.first]
    if _has_episodes(table, decision):
        names, codes = distinct(table["episode"])
        # Seeds can be too long for a float, so they go straight from text to integers.
        if pc.all(pc.match_substring_regex(names, r"^\d{1,18}$")).as_py():
            codes = names.cast("int64").to_numpy()[codes]
        time = read_numbers(table, "time").values[first]
        log = replace(log, episode=codes[first].astype(np.int64), time=time)
    if picks is None:
        return log
    log = replace(log, rule_choice=picks)
    if "override" not in table:
        return log
    codes, found = read_categories(table["override"].take(first), {})
    overrides = ("", *(name for name in found if name != MISSING))
    lookup = np.array([0 if name == MISSING else overrides.index(name) for name in found])
    return replace(log, override=lookup[codes], overrides=overrides)
