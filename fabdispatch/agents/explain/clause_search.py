"""The search for a few clauses that together flag the rivals that win.

A tree over rows would count every flagged row but the chosen one as a miss, and so blur a
threshold that flags several. This search counts decisions: one is a hit if any flagged row won.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import rel_entr

from fabdispatch._util.ragged import maxima, minima
from fabdispatch.agents.explain.clauses import Clause, Quantity
from fabdispatch.datasets.logs.log import Log

_MAX_CLAUSES = 4
_WORTH = 1.03  # What a clause must multiply the evidence by, to be worth reading.
_PLAIN = 1.01  # The head start of a plain column over its derivatives.

Clauses = tuple[Clause, ...]


def rivals(log: Log) -> np.ndarray:
    """Flags every row but the rule's picks."""
    flags = np.ones(len(log.candidates), bool)
    flags[log.offsets[:-1] + log.rule_choice] = False
    return flags


class Search:
    """Adds the best clause while that pays, then reconsiders each in the light of the others."""

    def __init__(
        self, log: Log, quantities: list[Quantity], table: np.ndarray, decisions: np.ndarray
    ) -> None:
        self.quantities, self.table = quantities, table
        self.owners = log.owners
        self.rivals = rivals(log) & decisions[self.owners]
        self.winners = (log.offsets[:-1] + log.chosen)[decisions & log.overridden]
        self.base = len(self.winners) / decisions.sum()
        # Among this many tries, chance alone yields about this much evidence.
        self.bar = float(np.log(len(quantities) * min(len(self.winners), 100))) + 2

    def run(self) -> Clauses:
        # A derivative can look best at first by half doing the work of two plain clauses.
        starts = self._grown(()), self._grown(self._grown((), plain=True))
        best = max(
            (self._grown(self._revised(clauses)) for clauses in dict.fromkeys(starts)),
            key=lambda clauses: self._evidence_of(clauses) / _WORTH ** len(clauses),
        )
        return tuple(sorted(best, key=lambda clause: clause.quantity.of != "candidate"))

    def _grown(self, clauses: Clauses, plain: bool = False) -> Clauses:
        while len(clauses) < _MAX_CLAUSES and (more := self._extended(clauses, plain)) != clauses:
            clauses = more
        return clauses

    def _revised(self, clauses: Clauses) -> Clauses:
        for old in clauses if len(clauses) > 1 else ():
            clauses = self._extended(tuple(clause for clause in clauses if clause != old))
        return clauses

    def _extended(self, clauses: Clauses, plain: bool = False) -> Clauses:
        """With the best further clause, if that pays."""
        before, clause = self._evidence_of(clauses), self._best(clauses, plain)
        enough = max(before + self.bar, before * _WORTH)
        if clause and self._evidence_of((*clauses, clause)) > enough:
            return (*clauses, clause)
        return clauses

    def _evidence_of(self, clauses: Clauses) -> float:
        flags = self._flags(clauses)
        return float(self._evidence(flags[self.winners].sum(), len(np.unique(self.owners[flags]))))

    def _evidence(self, hits: Any, met: Any) -> Any:
        """The log likelihood ratio of a raised rate of overrides, against the usual rate."""
        expected = self.base * met
        ratio = rel_entr(hits, expected) + rel_entr(met - hits, met - expected)
        return np.where(hits > expected, ratio, 0.0)

    def _flags(self, clauses: Clauses) -> np.ndarray:
        flags = self.rivals.copy()
        for clause in clauses:
            flags &= clause.holds(self.table[self.quantities.index(clause.quantity)])
        return flags

    def _best(self, given: Clauses, plain: bool) -> Clause | None:
        flags = self._flags(given)
        rows, winners = np.flatnonzero(flags), self.winners[flags[self.winners]]
        offsets = np.flatnonzero(np.diff(self.owners[rows], prepend=-1, append=-1))
        best, found = 0.0, None
        for quantity, values in zip(self.quantities, self.table, strict=True):
            if plain and not quantity.plain:
                continue
            flagged = values[rows]
            for sign, extreme in ((1, maxima), (-1, minima)):
                # A decision meets a bound if its most extreme rival does.
                tops = _sorted(sign * extreme(flagged, offsets))
                won = _sorted(sign * values[winners])
                if not len(won):
                    continue
                cuts = np.unique(won)
                evidence = self._evidence(_count(won, cuts), _count(tops, cuts))
                if (score := evidence.max() * (_PLAIN if quantity.plain else 1)) > best:
                    best, found = score, (quantity, sign, tops, won, cuts[evidence.argmax()])
        return self._rounded(*found) if found else None

    def _rounded(
        self, quantity: Quantity, sign: int, tops: np.ndarray, won: np.ndarray, cut: np.float32
    ) -> Clause:
        """The clause with the roundest threshold that does about as well as `cut`."""
        best = self._evidence(_count(won, cut), _count(tops, cut))
        lower = tops[tops < cut]
        middle = (float(lower[-1]) + float(cut)) / 2 if len(lower) else float(cut)
        for bound, side in _round_bounds(middle, float(cut), quantity.binary):
            at = np.float32(bound)
            evidence = self._evidence(_count(won, at, side), _count(tops, at, side))
            if evidence >= 0.995 * best:
                break
        relations = ("at least", "above") if sign > 0 else ("at most", "below")
        return Clause(quantity, relations[side == "right"], sign * bound + quantity.offset)


def _round_bounds(middle: float, cut: float, binary: bool) -> Iterator[tuple[float, str]]:
    if not binary:
        for bound in (0.0, *(float(f"{middle:.{digits}g}") for digits in range(1, 9))):
            yield bound, "right"
            yield bound, "left"
    yield cut, "left"


def _sorted(values: np.ndarray) -> np.ndarray:
    return np.sort(values[~np.isnan(values)])


def _count(ordered: np.ndarray, bounds: Any, side: Any = "left") -> Any:
    """How many values reach each bound, or with side "right" exceed it."""
    return len(ordered) - np.searchsorted(ordered, bounds, side)
