"""Columns that record the choice, as against those that explain it.

The line between them is structural. A cause, such as a hot-lot flag, falls on rows whatever the
other rows hold, so some queues have none and some have several. A record marks one row a queue.
"""

import re
from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc

from fabdispatch.datasets.logs.user.kinds import Sample
from fabdispatch.datasets.logs.user.odd_cells import FEW, unusual
from fabdispatch.datasets.logs.user.queues import Queues
from fabdispatch.datasets.logs.user.timestamps import DAILY

_MIN_CASES = 5
_CHANCE = 1e-4  # A pattern that luck makes less often than this is no accident.
_ORDER = re.compile(r"\b(pos|position|rank|order|seq|sequence|row|line|index|idx|slot|place)\b")
_ALTERNATIVE = re.compile(r"\b(alt\w*|option|mode|brand|tool|machine|product|route)\b")
_BEFORE = re.compile(r"\b(cur|curr|current|last|prev|previous|prior|installed|mounted|loaded)\b")
_OUTCOME = re.compile(
    r"\b(start(ed)?|beg[iau]n|dispatched|track(ed)? ?(in|out)|end(ed)?|finish(ed)?|complet\w+)\b"
)
_PLANNED = re.compile(
    r"\b(due|deadline|plan|sched|expect|est|target|promis|requ|need|forecast|earliest|latest|"
    r"limit|window|shift)"
)
_EARLIER = re.compile(r"\b(queue|wait|arriv|releas|lot|job|order|wafer|fab|date|last|prev|prior)")


class Choices:
    """The chosen rows of some decisions, and the tests of columns against them."""

    def __init__(self, queues: Queues, chosen: np.ndarray) -> None:
        self.queues, self.rows = queues, queues.first + chosen
        self.real = queues.sizes > 1
        flags = np.zeros(len(queues.rows), bool)
        flags[self.rows] = True
        self.taken, self.passed = flags & queues.each(self.real), ~flags

    def mirror(self, sample: Sample, values: np.ndarray) -> str:
        """Why a candidate column's presence or flag shows the choice, if it does."""
        gaps = np.isnan(values)
        # Nine travellers in ten may well take the car, which does not make "car" a record.
        strict = self.queues.sizes.max() > 2 or _ALTERNATIVE.search(sample.words)
        is_label = bool(strict) and not gaps.any() and self.queues.all_differ(values)
        for marked, remark, graded in self._markings(sample, values):
            hits, strays = (marked & self.taken).sum(), (marked & self.passed).sum()
            if hits < _MIN_CASES:
                continue
            reach, purity = hits / self.taken.sum(), hits / (hits + strays)
            if is_label:
                found = min(reach, purity) >= 0.98
            else:
                found = (purity >= 0.9 and reach >= 0.75) or (purity >= 0.75 and reach >= 0.93)
            # Measurements that exist on one side alone need less: a flag is easily one-sided.
            if graded:
                found |= purity >= 0.99 and reach >= 0.3 and hits >= 20
                rare = strays <= 0.25 * self.passed.sum()
                found |= reach >= 0.99 and rare and hits >= 20 and not self._is_due(sample, marked)
            if found:
                return f"gives the choice away: {remark}"
        return self._only_on_chosen(values) or self._rewritten(values)

    def _is_due(self, sample: Sample, marked: np.ndarray) -> bool:
        """Whether this is a planned time, in queues so long that nearly all hold one by luck."""
        if sample.role.kind != "timestamp" or not _PLANNED.search(sample.words):
            return False
        return bool(((1 - marked.mean()) ** self.queues.sizes[self.real]).mean() < 0.05)

    def _only_on_chosen(self, values: np.ndarray) -> str:
        """Values that exist on chosen rows alone record the choice, however few rows have one."""
        filled = ~np.isnan(values)
        markings = [(filled, 2, "filled in for the chosen row")]
        if len(others := values[self.passed & filled]):
            # Beside a placeholder, a few values could be grades of priority: it takes many.
            markings.append(
                (filled & (values != np.median(others)), 10, "the other rows all hold one value")
            )
        for marked, fewest, remark in markings:
            hits = marked & self.taken
            if hits.sum() < _MIN_CASES or (marked & self.passed).sum() > 0.01 * hits.sum():
                continue
            luck = -np.log(self.queues.sizes[hits[self.rows]]).sum()
            if luck < np.log(_CHANCE) and len(np.unique(values[hits])) >= fewest:
                return f"gives the choice away: {remark}"
        return ""

    def _rewritten(self, values: np.ndarray) -> str:
        """A status that the chosen row shows as it was afterwards, such as the tool's recipe."""
        others = np.where(self.passed, values, np.nan)
        several, varies = self.queues.count(~np.isnan(others)) > 1, self.queues.varies(others)
        shared = self.queues.low(others)[several & ~varies]
        # As with odd cells, a rare flag agrees as well, but always on the same value.
        if unusual(shared) < max(10, 10 * varies.sum()) or varies.sum() > FEW * several.sum():
            return ""
        apart = (self.queues.varies(values) & several & ~varies).sum()
        if apart < max(_MIN_CASES, 10 * varies.sum()):
            return ""
        return "gives the choice away: only the chosen row differs from the rest"

    def afterwards(self, sample: Sample, elapsed: np.ndarray, slack: float) -> str:
        """Why a candidate's time was only known after the decision, if it was.

        `elapsed` counts from the decision's own time or, without one, from the queue's earliest.
        """
        queues, filled = self.queues, ~np.isnan(elapsed)
        counts = queues.count(filled)
        contested = filled[self.rows] & (counts > 1)
        if contested.sum() < _MIN_CASES or _PLANNED.search(sample.words):
            return ""
        others = elapsed[self.passed & filled]
        # A time of day over 12 hours ahead reads as past.
        if (others < -slack).mean() > (0.3 if sample.role.form == DAILY else 0.01):
            return ""
        counts, own = counts[contested], elapsed[self.rows][contested]
        rival = queues.low(np.where(self.passed, elapsed, np.nan))[contested]

        def beyond_luck(hits: np.ndarray, chance: np.ndarray, share: float) -> bool:
            luck = bdtrc(int(hits.sum()) - 1, len(hits), chance.mean())
            return bool(hits.mean() >= share and luck < _CHANCE)

        if sample.role.since:
            # Due dates fall whatever the other rows hold, so any fixed stretch of time holds
            # exactly one of them in half the queues at best. Starts put one in every queue.
            at_best = (1 - 1 / counts) ** (counts - 1)
            for soon in np.quantile(np.abs(own), [0.8, 0.9, 0.95, 1], method="higher"):
                alone = (np.abs(own) <= soon) & (rival > soon)
                if soon <= np.median(others) / 3 and beyond_luck(alone, at_best, 0.75):
                    return "gives the choice away: the chosen row's alone is just at the decision"
        # Long delays, or no clock, leave cells like those of due dates or arrivals: the name tells.
        if not _OUTCOME.search(sample.words):
            return ""
        if sample.role.since:
            found = beyond_luck(own < rival, 1 / counts, 0.5)
        else:
            found = not _EARLIER.search(sample.words) and beyond_luck(
                own <= rival, 1 / counts, 0.98
            )
        return "gives the choice away: the chosen row starts or ends first" if found else ""

    def _markings(
        self, sample: Sample, values: np.ndarray
    ) -> Iterator[tuple[np.ndarray, str, bool]]:
        """Sets of rows that might be the chosen ones, and whether they split off varied values."""
        gaps = np.isnan(values)
        found, codes = np.unique(values, return_inverse=True)
        varied = len(found) > 3
        if gaps.any():
            yield ~gaps, "filled in for the chosen row", varied
            yield gaps, "filled in for the rows that were not chosen", varied
        taken, passed = (
            np.bincount(codes[rows], minlength=len(found)) for rows in (self.taken, self.passed)
        )
        usual = passed.argmax()
        only_here = len(found) > 10 and passed[usual] >= 0.99 * passed.sum()
        yield (codes != usual) & ~gaps, "the other rows all hold one value", only_here
        yield codes == taken.argmax(), "one value marks the chosen row", False
        if sample.role.kind == "category":
            marking = (taken > passed) & (taken >= _MIN_CASES)
            yield marking[codes], "its values tell chosen rows from others", False

    def row_order(self, sample: Sample) -> str:
        """Why a candidate column only restates the order of the rows, if it does."""
        queues, values = self.queues, sample.values
        if np.isnan(values).any() or self.real.sum() < 2:
            return ""
        steps = np.diff(values[np.argsort(queues.rows)])
        runs = bool((steps > 0).all() or (steps < 0).all())
        low, high = queues.low(values), queues.high(values)
        if sample.role.kind == "timestamp" and sample.role.form != "count":
            brief = np.quantile((high - low)[self.real], 0.9) <= 2 / 3600
            return "the time when each row was written" if brief and (steps >= 0).all() else ""
        if not sample.whole:
            return ""
        gapless = (high - low == queues.sizes - 1)[self.real].mean() >= 0.95
        counts = gapless and queues.all_differ(values)
        if runs or (counts and len(np.unique(values)) == len(values)):
            return "a row number"
        place = np.arange(len(values)) - queues.each(queues.first)
        if not counts:
            return ""
        leads = max((values[self.rows] == end)[self.real].mean() for end in (low, high))
        listed = (values - queues.each(low) == place).mean() >= 0.95
        if _ALTERNATIVE.search(sample.words):
            is_place = leads >= 0.98
        else:
            uneven = len(np.unique(queues.sizes)) > 2
            is_place = leads >= 0.9 or (listed and (uneven or bool(_ORDER.search(sample.words))))
        return "the row's place in its decision" if is_place else ""

    def echo(self, status: Sample, own: np.ndarray, other: Sample, slack: float = 0) -> str:
        """Why a status column, with values `own`, is the chosen row's `other`, if it is."""
        if (status.role.kind == "category") != (other.role.kind == "category"):
            return ""
        if status.role.kind == "category":
            codes = {name.casefold(): code for code, name in enumerate(other.categories)}
            lookup = [codes.get(name.casefold(), -1) for name in status.categories]
            own = np.array([*lookup, np.nan])[np.nan_to_num(own, nan=-1).astype(int)]
        agrees = np.abs(other.values[self.rows] - own) <= slack
        if agrees.sum() < _MIN_CASES:
            return ""
        matches = self.queues.count(np.abs(other.values - self.queues.each(own)) <= slack)
        telling = ~np.isnan(own) & (matches < self.queues.sizes) & self.real
        # A placeholder for "not recorded" is no disagreement.
        if (absent := own[telling & (matches == 0)]).size and np.ptp(absent) == 0:
            telling &= (own != absent[0]) | agrees[own == absent[0]].any()
        if telling.sum() < _MIN_CASES:
            return ""
        if np.unique(own[telling], return_counts=True)[1].max() > 0.95 * telling.sum():
            return ""
        # A tool that keeps its recipe when it can is a cause: some queues offer no match.
        single = matches[telling].mean() <= 1.1 and (matches[telling] > 0).mean() >= 0.99
        if agrees[telling].mean() < (0.85 if single else 0.995) or _BEFORE.search(status.words):
            return ""
        return f"gives the choice away: it holds the chosen row's {other.role.name}"

    def strength(self, sample: Sample, values: np.ndarray) -> str:
        """A note on a candidate column that all but decides alone."""
        if sample.role.kind == "category" and len(sample.categories) > 2:
            return ""
        known = np.nan_to_num(values) if len(np.unique(sample.filled)) == 1 else values
        telling = self.queues.varies(known)
        words = {"timestamp": ("earliest", "latest")}.get(sample.role.kind, ("lowest", "highest"))
        ends = (self.queues.low(known), self.queues.high(known))
        for index, (word, end) in enumerate(zip(words, ends, strict=True)):
            at_end = known == self.queues.each(end)
            wins = at_end[self.rows][telling]
            chance = (self.queues.count(at_end) / self.queues.sizes)[telling]
            if len(wins) >= _MIN_CASES and wins.mean() >= max(0.9, (1 + 3 * chance.mean()) / 4):
                if np.log(chance).sum() > np.log(1e-3):
                    continue
                name = sample.role.name
                what = f"the {word} {name}"
                if index and len(np.unique(sample.filled)) == 1:
                    what = f"a mark in {name}"
                if len(sample.categories) == 2 and len(np.unique(sample.filled)) == 2:
                    what = f"{name} = {sample.categories[index]}"
                return (
                    f"a row with {what} is chosen in {wins.mean():.0%} of the decisions where "
                    f"{name} differs. It stays; ignore it if it was not known beforehand."
                )
        return ""
