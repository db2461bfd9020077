"""Bookkeeping columns: the base rule's pick, and what an export of a recorded log adds."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from fabdispatch.datasets.logs.log import Log
from fabdispatch.datasets.logs.reading import Role
from fabdispatch.datasets.logs.user.cells import read_categories
from fabdispatch.datasets.logs.user.queues import Queues, read_marks
from fabdispatch.datasets.logs.user.values import read_numbers
from fabdispatch.datasets.tables.names import fold
from fabdispatch.datasets.tables.parsing import distinct
from fabdispatch.datasets.tables.table import Table
from fabdispatch.errors import InputError


def _has_episodes(table: Table, decision: str) -> bool:
    marked = fold(decision) == "decision" or "rule_choice" in table
    if not (marked and "episode" in table and "time" in table):
        return False
    head = table.take(np.arange(min(len(table), 100)))
    return not read_numbers(head, Role("time")).unreadable.any()


def bookkeeping(table: Table, decision: str, rule: str | None) -> dict[str, str]:
    """The columns that are never features, with the reason."""
    reasons = {"rule_choice": "the base rule's pick", "override": "what overrode the base rule"}
    if rule:
        reasons[rule] = "the base rule's pick, which tells what is an override"
    if _has_episodes(table, decision):
        reasons |= {"episode": "the recording's episode", "time": "the episode's clock"}
    return {table.find(name): reason for name, reason in reasons.items() if name in table}


def proposed_rows(table: Table, rule: str | None, queues: Queues) -> np.ndarray | None:
    """Which of the table's rows the base rule proposed, if it says."""
    if rule is not None:
        return read_marks(table, rule, queues, word="proposed")
    with suppress(InputError):  # Absent, or someone else's column of that name.
        return read_marks(table, "rule_choice", queues)
    return None


def with_bookkeeping(
    log: Log, table: Table, decision: str, queues: Queues, proposed: np.ndarray | None
) -> Log:
    """The log with its episodes, its base rule's picks and its overrides, where they are known."""
    first = queues.rows[queues.first]
    if _has_episodes(table, decision):
        names, codes = distinct(table["episode"])
        # Seeds can be too long for a float, so they go straight from text to integers.
        if pc.all(pc.match_substring_regex(names, r"^\d{1,18}$")).as_py():
            codes = names.cast("int64").to_numpy()[codes]
        time = read_numbers(table, Role("time")).values[first]
        log = replace(log, episode=codes[first].astype(np.int64), time=time)
    if proposed is None:
        return log
    # A batch follows the rule if it holds a row that the rule proposed.
    proposed = proposed[queues.rows]
    followed = queues.any(proposed & log.chosen_rows)
    log = replace(log, rule_choice=np.where(followed, log.chosen, queues.first_marked(proposed)))
    if "override" not in table:
        return log
    codes, found = read_categories(table["override"].take(first), {})
    return replace(log, override=np.nan_to_num(codes + 1).astype(np.int64), overrides=("", *found))
