"""Leakage that one candidate column shows on its own."""

from collections.abc import Iterator

import numpy as np

from fabdispatch.datasets.logs.reading import COUNT
from fabdispatch.datasets.logs.user.kinds import Sample
from fabdispatch.datasets.logs.user.leakage.choices import (
    MIN_CASES,
    TIGHT,
    UNLIKELY,
    Choices,
    Finding,
)
from fabdispatch.datasets.logs.user.leakage.overrides import Rules
from fabdispatch.datasets.logs.user.odd_cells import FEW, unusual
from fabdispatch.datasets.logs.user.queues import Queues

_MANY_VALUES = 10  # More than a column of priority classes has.


def row_order(sample: Sample, queues: Queues, chosen: np.ndarray) -> str:
    """How the column restates the order of the rows, if it does. Exports list the chosen first."""
    values, several = sample.values, queues.sizes > 1
    if np.isnan(values).any() or several.sum() < 2:
        return ""
    steps = np.diff(values[np.argsort(queues.rows)])
    low, high = queues.low(values), queues.high(values)
    if sample.role.kind == "timestamp" and sample.role.form != COUNT:
        brief = np.quantile((high - low)[several], 0.9) <= 2 / 3600
        return "the time when each row was written" if brief and (steps >= 0).all() else ""
    if not sample.whole:
        return ""
    counts = (high - low == queues.sizes - 1)[several].mean() >= 0.95 and queues.all_differ(values)
    if (steps > 0).all() or (steps < 0).all() or (counts and len(sample.distinct) == len(values)):
        return "a row number"
    if not counts:
        return ""
    leads = max(
        queues.any(chosen & (values == queues.each(end)))[several].mean() for end in (low, high)
    )
    listed = values - queues.each(low) == np.arange(len(values)) - queues.each(queues.first)
    # Queues of one length may number their alternatives, and nine in ten may take the same one.
    uneven = len(np.unique(queues.sizes)) > 2
    is_place = leads >= 0.98 or (uneven and (leads >= 0.9 or listed.mean() >= 0.95))
    return "the row's place in its decision" if is_place else ""


def _markings(sample: Sample, choices: Choices) -> Iterator[tuple[np.ndarray, str]]:
    """Sets of rows that might be the chosen ones."""
    blank = np.isnan(sample.values)
    yield ~blank, "is filled in for the chosen row alone"
    yield blank, "is blank for the chosen row alone"
    yield choices.unusual_rows(sample) & ~blank, "has one value on all but the chosen row"
    codes = np.searchsorted(sample.distinct, sample.values)
    taken, passed = (
        np.bincount(codes[rows], minlength=len(sample.distinct) + 1)
        for rows in (choices.taken, choices.passed)
    )
    yield codes == taken.argmax(), "has a value that marks the chosen row"
    if sample.role.kind == "category":
        marking = (taken > passed) & (taken >= MIN_CASES)
        yield marking[codes], "has values that tell the chosen row from the others"


def mirrors_choice(sample: Sample, choices: Choices) -> Finding | None:
    """A blank or a value that marks the chosen rows: a start time, RUNNING beside WAITING."""
    for marks, sign in _markings(sample, choices):
        if choices.single_out(marks) and not choices.belong_to_lots(marks):
            exact = (marks == choices.chosen)[choices.taken | choices.passed].mean() >= 0.99
            # Nine travellers in ten may take the car, which does not make "car" a record.
            is_full = not np.isnan(sample.values).any()
            is_label = is_full and choices.queues.all_differ(sample.values)
            if exact or not is_label:
                # A batch may take every lot that has some honest mark.
                batched = choices.taken.sum() > 1.2 * choices.real.sum()
                return Finding((sample,), sign, exact or not batched)
    return None


def rewritten(sample: Sample, choices: Choices) -> Finding | None:
    """A status that the chosen row shows as it was afterwards, such as the tool's recipe."""
    queues, others = choices.queues, np.where(choices.passed, sample.values, np.nan)
    several, varies = queues.count(~np.isnan(others)) > 1, queues.varies(others)
    agreeing, least = several & ~varies, 10 * varies.sum()
    # The other rows agree on a rare flag as well, but always on the same value.
    moves = unusual(queues.low(others)[agreeing]) >= max(2 * MIN_CASES, least)
    apart = (sample.varies & agreeing).sum() >= max(MIN_CASES, least)
    if moves and apart and varies.sum() <= FEW * several.sum():
        return Finding((sample,), "differs from the rest of its decision on the chosen row alone")
    return None


def always_wins(sample: Sample, choices: Choices, rules: Rules) -> Finding | None:
    """Values on few rows, all of them chosen: a hot-lot class, or the reason for an override."""
    queues, marks = choices.queues, choices.unusual_rows(sample)
    marked = queues.any(marks & choices.chosen) & choices.real
    lost = queues.any(marks & choices.passed)
    luck = np.log(queues.count(choices.chosen) / queues.sizes)[marked].sum()
    if marked.sum() < MIN_CASES or lost.sum() > 0.1 * marked.sum() or luck > -UNLIKELY:
        return None
    # Only a cause can put two marks in one queue, of which one then has to wait.
    if (lost & marked).sum() > lost.sum() / 2 or choices.belong_to_lots(marks):
        return None
    values = len(np.unique(sample.values[marks]))
    usual = rules.usual(~marked, one_column=True)
    agreed = usual.wins[marked].mean() if usual else 0.0
    is_common = values > _MANY_VALUES and marked.sum() >= 0.3 * choices.real.sum()
    if is_common or (usual and agreed >= 0.9 and usual.luck[marked].mean() < 0.6):
        # Where only newcomers are chosen, the lots that stay behind may happen to be all alike.
        is_own = choices.came_marked(marks)
        return None if is_own else Finding((sample,), "stands out on chosen rows alone")
    if values == 1 and lost.sum() >= 2:  # A record of the choice is not on rows that lost.
        return None
    sign = (
        f"stands out in {marked.sum():,} decisions, always on the chosen row, as a hot-lot class "
        "would and as an override's reason would"
    )
    return Finding((sample,), sign, certain=False)


def never_lacking(sample: Sample, choices: Choices) -> Finding | None:
    """A value, or a blank, on few rows but every chosen one, where luck would leave none."""
    blank, sizes = np.isnan(sample.values), choices.queues.sizes[choices.real]
    for marks, state in ((~blank, "filled in"), (blank, "blank")):
        is_rare = marks[choices.passed].mean() <= 0.25 and len(sample.distinct) > 2
        lacking = ((1 - marks.mean()) ** sizes).sum()
        on_all_chosen = marks[choices.taken].mean() >= 0.99
        if is_rare and on_all_chosen and lacking >= UNLIKELY + len(sizes) / 20:
            return Finding((sample,), f"is {state} for every chosen row, but few others", False)
    return None


def meets_the_moment(sample: Sample, measured: np.ndarray, choices: Choices) -> Finding | None:
    """A value that only the chosen row is near: a start time, at or just after the decision."""
    if not (window := choices.window(measured)):
        return None
    is_future = bool(sample.role.since) and window.side > 0
    if is_future and window.width <= TIGHT and not choices.belong_to_lots(window.rows):
        return Finding(
            (sample,), "is the decision's own time on the chosen row, and later elsewhere"
        )
    if (is_future or window.width <= TIGHT) and not choices.came_marked(window.rows):
        return Finding((sample,), "lies in a narrow range on the chosen row alone", certain=False)
    return None


def foretells_order(sample: Sample, choices: Choices) -> Finding | None:
    """Times in which lots went on to start. Unlike arrivals, they let a newcomer come first."""
    queues, values = choices.queues, sample.values
    known = ~np.isnan(values[choices.picks]) & sample.varies & choices.real
    if known.sum() < 4 * MIN_CASES:
        return None
    own = values[choices.picks]
    earliest = (own == queues.low(values))[known].mean() >= 0.98
    in_order = (np.diff(own[choices.order][known[choices.order]]) >= 0).mean() >= 0.99
    if not (earliest and in_order):
        return None
    waited = choices.previous(values) >= 0  # A lot that waits shows the same time again.
    overtakes = ~waited[choices.picks] & queues.any(waited)
    if waited[choices.passed].mean() >= 0.25:
        if overtakes[known].mean() < 0.05:
            return None
    elif sample.role.since or waited.mean() > 0.2:  # A clock shows which times lie ahead.
        return None
    sign = "gives the order in which all lots were chosen, as their start times would"
    return Finding((sample,), sign, certain=False)
