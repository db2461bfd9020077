"""Status columns that say afterwards that the rule was overridden, such as the reason given.

A cause of overrides leaves the usual pick its chance to win anyway. A record never does.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from fabdispatch.datasets.user_logs.kinds import Sample
from fabdispatch.datasets.user_logs.queues import Queues

_NAMED = re.compile(
    r"overrid|overrul|deviat|bypass|justif|\b(reason|why|manual|motif|raison|grund)\b|"
    r"abweichung|begründung|übersteuer|dérogation"
)
_CHANCE = 1e-4


def _orderings(samples: Iterable[Sample], queues: Queues) -> Iterator[np.ndarray]:
    """For each simple rule, the rows that it would take."""
    for sample in samples:
        if sample.role.kind != "category" or len(sample.categories) <= 2:
            values = sample.values
            values = np.nan_to_num(values) if len(np.unique(sample.filled)) == 1 else values
            yield from (values == queues.each(end(values)) for end in (queues.low, queues.high))


class Rules:
    """How the choices compare with each one-column rule, and with the base rule's `picks`."""

    def __init__(
        self, candidates: list[Sample], queues: Queues, chosen: np.ndarray, picks: np.ndarray | None
    ) -> None:
        tops = list(_orderings(candidates, queues))
        if picks is not None:
            tops.append(np.isin(np.arange(len(queues.rows)), queues.first + picks))
        shape = len(tops), len(queues)
        self.wins = np.array([top[queues.first + chosen] for top in tops]).reshape(shape)
        self.luck = np.array([queues.count(top) / queues.sizes for top in tops]).reshape(shape)
        self.first = queues.first

    def record(self, status: Sample) -> str:
        """Why this status column shows the overrides, if it does."""
        _, codes, counts = np.unique(status.values[self.first], False, True, True)
        marked, named = codes != counts.argmax(), bool(_NAMED.search(status.words))
        found = decided = False
        for wins, luck in zip(self.wins, self.luck, strict=True):
            telling = (luck > 0) & (luck < 1)
            here, elsewhere = wins[telling & marked], wins[telling & ~marked]
            if min(len(here), len(elsewhere)) < 10:
                continue
            decided |= len(here) >= 0.95 * marked.sum() and here.mean() >= 0.95
            never = here.mean() <= 0.02 and np.log1p(-luck[telling & marked]).sum() < np.log(
                _CHANCE
            )
            if elsewhere.mean() >= 0.6:
                drop = elsewhere.mean() - here.mean()
                found |= never or (named and drop > max(0.25, 2 / np.sqrt(len(here))))
        # A mode under which another rule holds, such as last in first out, is a cause.
        if found and (named or not decided):
            return "gives the choice away: it marks the decisions where the rule was overridden"
        return ""


def proposal_notes(candidates: list[Sample], queues: Queues, chosen: np.ndarray) -> Iterator[str]:
    """On flags that look like a rule's picks: one to a decision, and often but not always taken."""
    for sample in candidates:
        flags = sample.values == 1
        is_flag = np.isin(sample.filled, (0, 1)).all() and queues.sizes.max() > 2
        taken = flags[queues.first + chosen].mean()
        if is_flag and (queues.count(flags) == 1).all() and 0.5 < taken < 1:
            yield (
                f"{sample.role.name} marks one row of each decision, the chosen one in "
                f"{taken:.0%}. If it is what your rule proposed, say so with --rule."
            )
