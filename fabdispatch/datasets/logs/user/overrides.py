"""Columns that say afterwards that the rule was overridden, such as the reason given.

A cause of overrides leaves the usual pick its chance to win anyway. A record never does.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from fabdispatch.datasets.logs.user.kinds import Sample
from fabdispatch.datasets.logs.user.queues import Queues

_NAMED = re.compile(
    r"overrid|overrul|deviat|bypass|justif|\b(reason|why|manual|motif|raison|grund)\b|"
    r"abweichung|begründung|übersteuer|dérogation"
)
_CHANCE = 1e-4
_VALUES = 12  # The commonest of a category's.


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
        self.queues = queues

    def record(self, sample: Sample) -> str:
        """Why this column shows the overrides, if it does."""
        queues, named = self.queues, bool(_NAMED.search(sample.words))
        # A remark may be typed on just one row of its decision.
        sparse = (queues.count(~np.isnan(sample.values)) <= 1).mean() >= 0.98
        if sample.role.kind == "timestamp" or not (sample.role.part == "status" or sparse):
            return ""
        _, codes, counts = np.unique(queues.low(sample.values), False, True, True)
        usual, *others = np.argsort(-counts, kind="stable")[: _VALUES if sample.categories else 1]
        # Routine remarks would hide the reasons among them, so common values are set apart.
        markings = [codes != usual, *(codes == code for code in others)]
        markings += [(codes != usual) & (codes != code) for code in others]
        if any(self._shows_overrides(marked, codes == usual, named) for marked in markings):
            return "gives the choice away: it marks the decisions where the rule was overridden"
        return ""

    def _shows_overrides(self, marked: np.ndarray, plain: np.ndarray, named: bool) -> bool:
        found = decided = False
        for wins, luck in zip(self.wins, self.luck, strict=True):
            telling = (luck > 0) & (luck < 1)
            here, elsewhere = wins[telling & marked], wins[telling & plain]
            decided |= len(here) >= max(0.95 * marked.sum(), 1) and here.mean() >= 0.95
            if min(len(here), len(elsewhere)) >= 10 and elsewhere.mean() >= 0.6:
                unlucky = np.log1p(-luck[telling & marked]).sum() < np.log(_CHANCE)
                drop = elsewhere.mean() - here.mean() > max(0.25, 2 / np.sqrt(len(here)))
                found |= (here.mean() <= 0.02 and unlucky) or (named and drop)
        # These are causes: a mode under which another rule holds, and a state that lasts, as a
        # shift does.
        lasts = (marked[1:] & marked[:-1]).sum() > marked.sum() * (1 + marked.mean()) / 2
        return found and (named or not (decided or lasts))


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
