"""Which decisions are held out, and how well scores match the choices in them."""

from typing import NamedTuple

import numpy as np

from fabdispatch.datasets.logs.log import Log, offsets_of
from fabdispatch.errors import InputError

MIN_DECISIONS = 10
_MIN_EPISODES = 5


class Split(NamedTuple):
    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    by: str  # "episode" or "time"


def split(log: Log) -> Split:
    """About 80, 10 and 10% of the real choices: whole episodes, or else later stretches of time.

    Never random rows: neighbouring decisions share most of their queue.
    """
    real = np.flatnonzero(log.sizes > 1)
    if len(real) < MIN_DECISIONS:
        raise InputError(
            f"the log has {len(real)} decisions with two or more candidates, and training needs "
            f"at least {MIN_DECISIONS}; record more"
        )
    wanted = np.round(np.array([0.8, 0.9]) * len(real)).astype(int)
    starts = np.flatnonzero(np.diff(log.episode[real])) + 1
    if len(starts) + 1 >= _MIN_EPISODES:
        last = 1 + np.abs(starts[1:] - wanted[1]).argmin()
        cuts = starts[np.abs(starts[:last] - wanted[0]).argmin()], starts[last]
        if (
            min(cuts[1] - cuts[0], len(real) - cuts[1]) >= 0.05 * len(real)
            and cuts[0] >= len(real) / 2
        ):
            return Split(real[: cuts[0]], real[cuts[0] : cuts[1]], real[cuts[1] :], "episode")
    return Split(real[: wanted[0]], real[wanted[0] : wanted[1]], real[wanted[1] :], "time")


def top_rows(scores: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Which rows score highest in their decision. Equal rows can differ by rounding, yet tie."""
    best = np.repeat(np.maximum.reduceat(scores, offsets_of(sizes)[:-1]), sizes)
    return scores >= best - 4 * np.spacing(np.abs(best))


def credit(scores: np.ndarray, sizes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """For each decision, 1 if the chosen row scores highest, or 1/k if k rows tie for that.

    So row order earns nothing.
    """
    first, top = offsets_of(sizes)[:-1], top_rows(scores, sizes)
    return top[first + chosen] / np.add.reduceat(top, first, dtype=np.int64)
