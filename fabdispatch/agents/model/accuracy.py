"""How well scores match a log's choices. A decision that starts a batch has several chosen rows."""

from typing import NamedTuple, Self

import numpy as np

from fabdispatch._util.ragged import maxima, offsets_of, rows_of, spread, sums
from fabdispatch.datasets.logs.log import Log


class Choices(NamedTuple):
    """What was chosen in some decisions."""

    chosen: np.ndarray  # A flag for each row.
    offsets: np.ndarray

    @classmethod
    def of(cls, log: Log, decisions: np.ndarray | None = None) -> Self:
        if decisions is None:
            return cls(log.chosen_rows, log.offsets)
        offsets = offsets_of(log.sizes[decisions])
        chosen = np.zeros(offsets[-1], bool)
        if log.also_chosen is not None:
            chosen = log.also_chosen[rows_of(log.offsets, decisions)]
        chosen[offsets[:-1] + log.chosen[decisions]] = True
        return cls(chosen, offsets)

    @property
    def guess(self) -> np.ndarray:
        """For each decision, the credit of a random row. It is 1 where nothing was left out."""
        return sums(self.chosen, self.offsets) / np.diff(self.offsets)

    def credit(self, scores: np.ndarray) -> np.ndarray:
        """For each decision, 1 if the highest row was chosen; where rows tie, the share that was.

        So row order earns nothing.
        """
        top = top_rows(scores, self.offsets)
        return sums(top & self.chosen, self.offsets) / sums(top, self.offsets)


def top_rows(scores: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Which rows score highest in their decision. Equal rows can differ by rounding, yet tie."""
    best = spread(maxima(scores, offsets), offsets)
    return scores >= best - 4 * np.spacing(np.abs(best))
