"""The choices that columns are tested against, and what a test can find."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import bdtrc

from fabdispatch.datasets.logs.user.kinds import Sample
from fabdispatch.datasets.logs.user.queues import Queues

MIN_CASES = 5
UNLIKELY = 7  # Where luck would give so many cases, it gives none in one log of a thousand.
TIGHT = 0.1  # A window this narrow, beside the other rows' distance from it, is one value.


@dataclass(frozen=True)
class Finding:
    """A sign of leakage.

    Attributes:
        columns: The columns concerned. Leaving out any one of them removes the sign.
        sign: What the cells show, worded to follow the columns' names.
        certain: Whether no cause could look like this. If one could, the user is asked.
    """

    columns: tuple[Sample, ...]
    sign: str
    certain: bool = True


@dataclass(frozen=True)
class Window:
    """The rows that lie as near to some value as the chosen ones do.

    Attributes:
        rows: Which rows those are.
        width: How far they may lie from it, as a share of the other rows' usual distance.
        side: 1 if the other rows lie above the value, -1 if below, and 0 if on both sides.
    """

    rows: np.ndarray
    width: float
    side: int


@dataclass(frozen=True, eq=False)
class Choices:
    """Some decisions' choices. Every array of rows is in the grouped order of `queues`.

    Attributes:
        queues: The decisions.
        chosen: Which rows were chosen.
        order: The decisions in time order.
        lots: A code for each row's lot, if a column names lots.
    """

    queues: Queues
    chosen: np.ndarray
    order: np.ndarray
    lots: np.ndarray | None

    @cached_property
    def passed(self) -> np.ndarray:
        """Which rows were passed over."""
        return ~self.chosen

    @cached_property
    def real(self) -> np.ndarray:
        """Which decisions passed some row over."""
        return self.queues.any(self.passed)

    @cached_property
    def taken(self) -> np.ndarray:
        """Which rows were chosen in those decisions."""
        return self.chosen & self.queues.each(self.real)

    @cached_property
    def picks(self) -> np.ndarray:
        """Each decision's first chosen row."""
        return self.queues.first + self.queues.first_marked(self.chosen)

    def unusual_rows(self, sample: Sample) -> np.ndarray:
        """The rows whose value, or blank, is not the commonest among those passed over."""
        values = np.nan_to_num(sample.values, nan=-np.inf)
        found, counts = np.unique(values[self.passed], return_counts=True)
        return values != found[counts.argmax()]

    def previous(self, ids: np.ndarray) -> np.ndarray:
        """For each row, the last row before it in time that has the same id, or -1."""
        rows = np.lexsort((self.queues.each(np.argsort(self.order)), ids))
        previous = np.full(len(ids), -1)
        previous[rows[1:]] = np.where(ids[rows[1:]] == ids[rows[:-1]], rows[:-1], -1)
        return previous

    @cached_property
    def _previous_of_lot(self) -> np.ndarray:
        return np.full(len(self.chosen), -1) if self.lots is None else self.previous(self.lots)

    @cached_property
    def lots_recur(self) -> bool:
        """Whether lots can be followed from one decision to the next."""
        return bool((self._previous_of_lot[self.passed] >= 0).mean() > 0.25)

    def came_marked(self, marks: np.ndarray) -> bool:
        """Whether lots recur, and the marked ones that were chosen had never waited unmarked."""
        previous = self._previous_of_lot
        changed = ((previous >= 0) & ~marks[previous])[marks & self.taken]
        return self.lots_recur and bool(changed.mean() < 0.05)

    def belong_to_lots(self, marks: np.ndarray) -> bool:
        """Whether marked lots came with their mark, where other chosen lots had often waited."""
        waited = (self._previous_of_lot >= 0)[self.taken & ~marks]
        if len(waited) < 2 * MIN_CASES or waited.mean() < 0.25:
            return False
        return waited.mean() * (marks & self.taken).sum() >= 3 and self.came_marked(marks)

    def single_out(self, marks: np.ndarray, decisions: np.ndarray | None = None) -> bool:
        """Whether the marks are the chosen rows, give or take some, in these decisions."""
        queues = self.queues
        decisions = self.real if decisions is None else decisions & self.real
        rows = queues.each(decisions)
        hits = (marks & self.chosen & rows).sum()
        if decisions.sum() < MIN_CASES or not hits:
            return False
        recall, precision = hits / (self.chosen & rows).sum(), hits / (marks & rows).sum()
        if not ((recall >= 0.75 and precision >= 0.9) or (recall >= 0.93 and precision >= 0.75)):
            return False
        # Marks that fall independently leave exactly one in half of the queues, at best.
        exact = (queues.count(marks != self.chosen) == 0)[decisions]
        return bool(exact.all() or bdtrc(exact.sum() - 1, len(exact), 0.5) < 0.01)

    def window(self, values: np.ndarray) -> Window | None:
        """The narrow range of values that holds the chosen rows and no others, if there is one."""
        queues, filled = self.queues, ~np.isnan(values)
        known = filled[self.picks] & queues.any(filled & self.passed)
        if known.sum() < MIN_CASES:
            return None
        gaps = values - np.median(values[self.picks][known])
        own, others = gaps[self.picks][known], gaps[self.passed & filled & queues.each(known)]
        usual = np.median(np.abs(others))
        for radius in np.quantile(np.abs(own), [0.8, 0.9, 0.95, 0.99], method="higher") + 1e-9:
            if radius <= usual / 3 and self.single_out(rows := np.abs(gaps) <= radius, known):
                above, below = (others > radius).mean(), (others < -radius).mean()
                return Window(rows, radius / usual, int(below <= 0.03) - int(above <= 0.03))
        return None
