"""Leakage between columns, of which each looks harmless alone."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np

from fabdispatch.datasets.logs.user.kinds import Sample
from fabdispatch.datasets.logs.user.leakage.choices import (
    MIN_CASES,
    TIGHT,
    UNLIKELY,
    Choices,
    Finding,
)
from fabdispatch.datasets.logs.user.odd_cells import unusual

_FITTED = 1000  # Chosen rows that an equation is fitted to.
_PARTNERS = 3  # Columns that each column is tried against.


def in_codes_of(other: Sample, sample: Sample, values: np.ndarray) -> np.ndarray:
    """A column's `values` as `other` would hold them, or NaN where it has no such value."""
    if "category" not in (sample.role.kind, other.role.kind):
        return values
    if not (sample.categories and other.categories):
        return np.full(len(values), np.nan)
    codes = {name.casefold(): code for code, name in enumerate(other.categories)}
    lookup = np.array([*(codes.get(name.casefold(), np.nan) for name in sample.categories), np.nan])
    return lookup[np.nan_to_num(values, nan=-1).astype(int)]


def _relabelled(status: Sample, other: Sample, choices: Choices) -> np.ndarray | None:
    """For each row, the status that its category usually comes with when it is chosen."""
    shape = len(other.categories) + 1, len(status.categories) + 1  # Blanks come last.
    if min(shape) <= 2 or shape[0] * shape[1] > len(choices.picks) / 2:
        return None
    codes, own = (np.nan_to_num(one.values, nan=-1).astype(int) for one in (other, status))
    counts = np.zeros(shape)
    np.add.at(counts, (codes[choices.picks], own[choices.picks]), 1)
    return counts[:, :-1].argmax(axis=1)[codes].astype(float)


def _changes(
    own: np.ndarray, groups: np.ndarray, choices: Choices
) -> tuple[np.ndarray, np.ndarray]:
    """The decisions where a status differs from its group's last, and those last decisions."""
    order = choices.order[np.argsort(groups[choices.order], kind="stable")]
    before, now = order[:-1], order[1:]
    changed = (groups[before] == groups[now]) & (np.abs(own[before] - own[now]) > 0)
    return now[changed], before[changed]


def echoes(
    status: Sample, other: Sample, measured: Mapping[Sample, np.ndarray], choices: Choices
) -> Finding | None:
    """A status that holds the chosen row's value, such as a recipe written after the dispatch.

    A tool that keeps its recipe when it can looks alike, but some queues offer it no match, and
    its new recipe shows only at the decision after the change.
    """
    queues = choices.queues
    own, values = in_codes_of(other, status, measured[status][queues.first]), measured[other]
    if relabelled := np.isnan(own).all():
        own, labels = status.values[queues.first], _relabelled(status, other, choices)
        if labels is None:
            return None
        values = labels
    if (values[choices.picks] == own).sum() < max(MIN_CASES, 0.1 * (~np.isnan(own)).sum()):
        return None
    own = np.where(np.isin(own, values), own, np.nan)  # Anything else stands for "not recorded".
    matching = values == queues.each(own)
    matches = queues.count(matching)
    known = ~np.isnan(own) & choices.real
    telling = known & (matches < queues.sizes)
    if unusual(own[telling]) < max(MIN_CASES, 0.05 * telling.sum()):
        return None
    agreement = queues.any(matching & choices.chosen)[telling].mean()
    if agreement < (0.98 if relabelled else 0.85):
        return None

    tools = [one for one in measured if one.role.part == "status" and one is not status]
    groups = [one.values[queues.first] for one in tools if one.role.kind == "category" or one.whole]
    changes = [_changes(own, group, choices) for group in (np.zeros(len(own)), *groups)]
    for now, before in changes:
        if len(now) >= 3 and (own[now] == values[choices.picks[before]]).mean() > 0.5:
            return None

    strangers = np.random.default_rng(0).choice(own[telling], len(own))
    by_luck = (queues.count(values == queues.each(strangers)) == 0)[known].sum()
    unmatched = (matches == 0)[known].sum()
    sign = f"{'follows' if relabelled else 'holds'} the chosen row's {other.name}"
    if by_luck >= UNLIKELY and unmatched <= (0.15 if agreement > 0.9 else 0.02) * by_luck:
        return Finding((status,), f"{sign}, even when it changes", not relabelled)
    keeps_changing = min(len(now) for now, _ in changes) >= MIN_CASES
    if agreement == 1 and keeps_changing and not relabelled:
        return Finding((status,), f"always {sign}, and every queue has a match", certain=False)
    return None


def same_when_chosen(one: Sample, other: Sample, choices: Choices) -> Finding | None:
    """Two candidate categories that agree on the chosen row alone."""
    if choices.single_out(in_codes_of(other, one, one.values) == other.values):
        return Finding((one, other), "agree on the chosen row alone", certain=False)
    return None


def _related(table: np.ndarray) -> Iterator[tuple[int, ...]]:
    """Pairs and triples of the table's columns in which the first nearly follows from the rest."""
    centred = np.nan_to_num(table - np.nanmean(table, axis=0))
    scaled = centred / np.linalg.norm(centred, axis=0)
    correlations = scaled.T @ scaled
    for target, own in enumerate(correlations):
        for partner in [i for i in np.argsort(-np.abs(own)) if i != target][:_PARTNERS]:
            if abs(own[partner]) > 0.5:
                yield target, partner
            # What a third column explains of the rest: its partial correlation.
            theirs = correlations[partner]
            left = np.maximum((1 - own[partner] ** 2) * (1 - theirs**2), 1e-9)
            partial = (own - own[partner] * theirs) ** 2 / left
            partial[[target, partner]] = 0
            if partial.max() > 0.8:
                yield target, partner, int(partial.argmax())


def _coefficients(table: np.ndarray) -> np.ndarray | None:
    """Weights, the first of them 1, that make most rows of the table add up to the same."""
    table = table[~np.isnan(table).any(axis=1)]
    if len(table) < 4 * MIN_CASES:
        return None
    inputs, rows = np.column_stack([table[:, 1:], np.ones(len(table))]), np.ones(len(table), bool)
    for _ in range(5):  # Refitting to the best rows gets rid of wrong joins and slips.
        weights = np.linalg.lstsq(inputs[rows], table[rows, 0])[0]
        errors = np.abs(table[:, 0] - inputs @ weights)
        rows = errors <= np.quantile(errors, 0.8)
    return np.array([1, *-weights[:-1]])


def equations(measured: Mapping[Sample, np.ndarray], choices: Choices) -> Iterator[Finding]:
    """Numbers that add up on the chosen row alone, in any units.

    A lot's final queue time equals its wait so far only where it was chosen, and its end time
    equals the decision's time plus its process time.
    """
    picks = choices.picks[choices.real]
    picks = picks[:: len(picks) // _FITTED + 1]
    numbers = [
        sample
        for sample, values in measured.items()
        if sample.role.part and sample.role.kind != "category"
        if unusual(values[picks][~np.isnan(values[picks])]) >= 2 * MIN_CASES
    ]
    if len(numbers) < 2:
        return
    table = np.column_stack([measured[sample][picks] for sample in numbers])
    for indices in sorted({frozenset(group): group for group in _related(table)}.values(), key=len):
        samples = [numbers[index] for index in indices]
        parts = {sample.role.part for sample in samples}
        if "" in parts or "candidate" not in parts:
            continue
        if (weights := _coefficients(table[:, indices])) is None:
            continue
        columns = np.column_stack([measured[sample] for sample in samples])
        window = choices.window(totals := columns @ weights)
        if window and window.width <= TIGHT and not choices.came_marked(window.rows):
            # If the other rows fit an equation too, as with a step counted on, none runs ahead.
            spread = np.ptp(np.nanquantile(totals[choices.passed], [0.1, 0.9]))
            yield _blame(samples, columns, weights * window.side * (spread > 1e-6))


def _blame(samples: list[Sample], columns: np.ndarray, weights: np.ndarray) -> Finding:
    """Which column of an equation is the leak. With `weights`, passed rows add up to more."""
    suspects = [sample for sample in samples if sample.role.part == "status"]
    if len(suspects) != 1 or (len(samples) > 2 and weights.any()):
        # Of amounts that are never negative, the one that runs ahead holds the future. A time
        # in the past is such an amount, backwards.
        never_below = (columns < 0).mean(axis=0) <= 0.01
        never_above = (columns > 0).mean(axis=0) <= 0.01
        signs = never_below.astype(int) - never_above
        ahead = (weights > 0) & (signs > 0) & signs.all()
        suspects = [samples[index] for index in np.flatnonzero(ahead)]
    if len(suspects) != 1:
        return Finding(tuple(samples), "fit one equation on the chosen row alone", certain=False)
    others = " and ".join(sample.name for sample in samples if sample is not suspects[0])
    return Finding((suspects[0],), f"matches {others} on the chosen row alone")


def pair_findings(measured: Mapping[Sample, np.ndarray], choices: Choices) -> Iterator[Finding]:
    """Every sign between columns. A column that is left out meanwhile is tested no further."""
    for one, other in combinations(measured, 2):
        status, other = (other, one) if other.role.part == "status" else (one, other)
        parts, finding = (status.role.part, other.role.part), None
        if parts == ("status", "candidate"):
            finding = echoes(status, other, measured, choices)
        elif parts == ("candidate", "candidate") and set(status.categories) & set(other.categories):
            finding = same_when_chosen(status, other, choices)
        if finding:
            yield finding
    yield from equations(measured, choices)
