"""Which of a log's decisions are held out."""

import numpy as np

from fabdispatch.agents.model.accuracy import Choices
from fabdispatch.agents.model.training_result import Split
from fabdispatch.datasets.logs.log import Log
from fabdispatch.errors import InputError

MIN_DECISIONS = 10
_MIN_EPISODES = 5


def split(log: Log) -> Split:
    """About 80, 10 and 10% of the real choices: whole episodes, or else later stretches of time.

    Never random rows: neighbouring decisions share most of their queue.
    """
    real = np.flatnonzero(Choices.of(log).guess < 1)
    if len(real) < MIN_DECISIONS:
        raise InputError(
            f"the log has {len(real)} decisions in which a candidate was passed over, and "
            f"training needs at least {MIN_DECISIONS}; record more"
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
