"""Readable conditions under which a rival is taken instead of the rule's pick."""

from dataclasses import dataclass

import numpy as np

from fabdispatch._util.ragged import sums
from fabdispatch.agents.explain.clause_search import Clauses, Search, rivals
from fabdispatch.agents.explain.clauses import quantities_of
from fabdispatch.agents.explain.closest_rule import Rule
from fabdispatch.datasets.logs.log import Log

_MAX_CONDITIONS = 5  # For overrides without a name; a named one gets two.
_CELLS = 12_000_000  # Rows times quantities in the search, which bounds its time and memory.
_MIN_CASES = 150  # Of each override, drawn into the search however rare it is.


@dataclass(frozen=True)
class Condition:
    """When a rival meets all `clauses`, it is taken. The figures are of held-out decisions."""

    override: str  # Empty where the log names none.
    clauses: Clauses
    support: int  # Decisions in which a rival meets the clauses.
    precision: float | None  # The share of those in which such a rival was taken.
    overridden: float | None  # The share of those in which any rival was taken.
    coverage: float | None  # The share of this override's decisions that the condition explains.

    def __str__(self) -> str:
        clauses = ", and ".join(map(str, self.clauses))
        return f"A candidate is taken instead of {self.clauses[0].quantity.pick} when {clauses}."


def find_conditions(
    log: Log, known: np.ndarray, held_out: np.ndarray, rule: Rule | None = None
) -> list[Condition]:
    """Search the `known` decisions, and measure what is found on those `held_out`.

    `rule` is what stands in for the log's base rule, if anything.
    """
    order = np.random.default_rng(0).permutation(known)
    overriding = order[log.overridden[order]]
    codes = np.unique(log.override[overriding])
    rows = _CELLS // (6 * len(log.schema.places))
    drawn = [within_rows(log, order, rows)]
    for code in codes:
        cases = overriding[log.override[overriding] == code][:_MIN_CASES]
        drawn.append(within_rows(log, cases, rows // len(codes)))
    sample, test = log.take(np.unique(np.concatenate(drawn))), log.take(held_out)
    quantities = quantities_of(sample, rule) if len(codes) else []
    if not quantities:
        return []
    table = np.stack([quantity.values(sample) for quantity in quantities])
    found = []
    for code in codes:
        # Another override may have had the first say, so its decisions tell nothing of this one.
        left = ~sample.overridden | (sample.override == code)
        fewest = max(0.05 * sample.overridden[left].sum(), 3)
        for _ in range(2 if log.overrides[code] else _MAX_CONDITIONS):
            if sample.overridden[left].sum() < fewest:
                break
            clauses = Search(sample, quantities, table, left).run()
            met, hit = _outcomes(sample, clauses)
            if not clauses or hit[left].sum() < max(fewest, 0.25 * met[left].sum()):
                break
            if hit[left].sum() < hit[sample.override == code].sum() / 2:
                break  # It mostly says again what an earlier condition says.
            found.append(_measure(test, code, clauses))
            left = left & ~met
    return found


def within_rows(log: Log, decisions: np.ndarray, rows: int) -> np.ndarray:
    """The first of these decisions that hold about so many rows, and at least one."""
    return decisions[: np.searchsorted(np.cumsum(log.sizes[decisions]), rows) + 1]


def _outcomes(log: Log, clauses: Clauses) -> tuple[np.ndarray, np.ndarray]:
    """For each decision: whether a rival meets the clauses, and whether such a rival won."""
    flags = rivals(log)
    for clause in clauses:
        flags &= clause.holds(clause.quantity.values(log))
    return sums(flags, log.offsets) > 0, sums(flags & log.chosen_rows, log.offsets) > 0


def _measure(log: Log, code: int, clauses: Clauses) -> Condition:
    met, hit = _outcomes(log, clauses)
    cases = log.overridden & (log.override == code)
    shares = (hit[met], log.overridden[met], hit[cases])
    means = (float(flags.mean()) if len(flags) else None for flags in shares)
    return Condition(log.overrides[code], clauses, int(met.sum()), *means)
