"""Columns that say afterwards that the usual rule was overridden, such as the reason given.

A cause of overrides leaves the usual pick its chance to win anyway. A record never does.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from fabdispatch.datasets.logs.reading import FLAG
from fabdispatch.datasets.logs.user.kinds import Sample
from fabdispatch.datasets.logs.user.leakage.choices import MIN_CASES, UNLIKELY, Choices, Finding
from fabdispatch.datasets.logs.user.leakage.two_columns import in_codes_of

_COMMONEST = 8  # The values of a category that are tried one by one.


@dataclass(frozen=True, eq=False)
class Rule:
    """A simple rule.

    Attributes:
        rows: The rows that it ranks first.
        wins: For each decision, whether one of them was chosen.
        luck: For each decision, their share of its rows.
        text: Which rows those are, in words.
        column: The one column that it reads, if it reads no other.
    """

    rows: np.ndarray
    wins: np.ndarray
    luck: np.ndarray
    text: str = ""
    column: Sample | None = None

    def gain(self, decisions: np.ndarray) -> float:
        """How many more of these decisions it gets right than luck would."""
        return float(self.wins[decisions].sum() - self.luck[decisions].sum())


class Rules:
    """The simple rules that a log's columns allow, and the site's own if its picks are known."""

    def __init__(
        self, measured: Mapping[Sample, np.ndarray], choices: Choices, proposed: np.ndarray | None
    ) -> None:
        self.choices = choices
        self.site = None if proposed is None else self._rule(proposed)
        used = {sample: values for sample, values in measured.items() if sample.role.part}
        self.all = list(self._extremes(used, np.ones(len(choices.chosen), bool)))
        self.matched: set[Sample] = set()  # Status columns that name a kind of candidate.
        for status, other in product(used, used):
            is_pair = (status.role.part, other.role.part) == ("status", "candidate")
            if is_pair and set(status.categories) & set(other.categories):
                self.matched.add(status)
                matching = in_codes_of(other, status, status.values) == other.values
                self.all.append(self._rule(matching))
        # Strict priority leaves ties, which a second column breaks.
        tied = [rule for rule in self.all if (choices.queues.count(rule.rows) > 1).mean() > 0.1]
        strict = [rule for rule in tied if rule.wins[choices.real].mean() >= 0.75]
        if first := max(strict, key=lambda rule: rule.gain(choices.real), default=None):
            self.all += [replace(rule, column=None) for rule in self._extremes(used, first.rows)]

    def _rule(self, rows: np.ndarray, text: str = "", column: Sample | None = None) -> Rule:
        queues = self.choices.queues
        rows = rows | queues.each(queues.count(rows) == 0)
        wins = queues.any(rows & self.choices.chosen)
        return Rule(rows, wins, queues.count(rows) / queues.sizes, text, column)

    def _extremes(self, used: Mapping[Sample, np.ndarray], among: np.ndarray) -> Iterator[Rule]:
        queues = self.choices.queues
        for sample, values in used.items():
            is_unordered = sample.role.kind == "category" and not 0 < len(sample.categories) <= 2
            if sample.role.part != "candidate" or is_unordered:
                continue
            words = (
                ("earliest", "latest") if sample.role.kind == "timestamp" else ("lowest", "highest")
            )
            texts = [f"the {word} {sample.name}" for word in words]
            if len(sample.distinct) == 1:
                values = 1.0 - np.isnan(values)
                texts = [f"a blank in {sample.name}", f"a mark in {sample.name}"]
            elif sample.categories:
                texts = [f"{sample.name} = {name}" for name in sample.categories]
            values = np.where(among, values, np.nan)
            for text, end in zip(texts, (queues.low, queues.high), strict=True):
                yield self._rule(values == queues.each(end(values)), text, sample)

    def best(self, decisions: np.ndarray, one_column: bool = False) -> Rule | None:
        """The simple rule that best explains these decisions."""
        rules = [rule for rule in self.all if rule.column or not one_column]
        return max(rules, key=lambda rule: rule.gain(decisions), default=None)

    def usual(self, decisions: np.ndarray, one_column: bool = False) -> Rule | None:
        """The site's rule, or else the best one, if it is mostly right where it has a say."""
        rule = self.site or self.best(decisions, one_column)
        wins = rule.wins[decisions & (rule.luck < 1)] if rule else []
        return rule if len(wins) >= 2 * MIN_CASES and np.mean(wins) >= 0.6 else None


def records_overrides(sample: Sample, choices: Choices, rules: Rules) -> Finding | None:
    """A status, or a mark on a row that was passed over, that shows the overridden decisions."""
    if sample.role.kind == "timestamp":
        return None
    queues, values = choices.queues, sample.values
    if sample.role.part == "candidate":
        if not np.isnan(values).any():  # A flag has its 0 where a remark has a blank.
            values = np.where(choices.unusual_rows(sample), values, np.nan)
        filled = ~np.isnan(values)
        one_each = (queues.count(filled) <= 1).mean() >= 0.98
        if not (one_each and (filled & choices.passed).sum() > filled.sum() / 2):
            return None
    values = queues.low(values)
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[: _COMMONEST if sample.categories else 2]
    mostly_blank = np.isnan(values).mean() > 0.5
    is_text = mostly_blank and len(sample.categories) > 1 and sample.role.form != FLAG
    is_text &= sample not in rules.matched
    # Of a flag, either value may be the one for decisions that follow the rule.
    for tried in [commonest, commonest[::-1]] if len(counts) == 2 else [commonest]:
        if finding := _marks_overrides(sample, codes, tried, is_text, rules):
            return finding
    return None


def _marks_overrides(
    sample: Sample, codes: np.ndarray, tried: np.ndarray, is_text: bool, rules: Rules
) -> Finding | None:
    """`codes` are each decision's value. The first of those `tried` is taken to say nothing."""
    queues, (plain, *others) = rules.choices.queues, tried
    if not (usual := rules.usual(codes == plain)):
        return None
    # Routine remarks would hide the reasons among them, so common values are set apart.
    markings = [codes != plain, *(codes == code for code in others)]
    markings += [(codes != plain) & (codes != code) for code in others]
    telling, doubt = usual.luck < 1, None
    for marked in markings:
        here, in_order = marked & telling, marked[rules.choices.order]
        # A state that lasts, as a shift does, is a cause.
        lasts = (in_order[1:] & in_order[:-1]).sum() > marked.sum() * (1 + marked.mean()) / 2
        if here.sum() < 2 * MIN_CASES or lasts:
            continue
        # Under a mode with a rule of its own, the usual pick wins when the two rules agree.
        second, by_luck = rules.best(here), usual.luck[here].sum()
        if second and (second.wins[here].mean() < 0.95 or second.luck[here].mean() >= 0.6):
            second = None
        if second:
            agree = queues.count(second.rows & usual.rows) / queues.count(second.rows)
            by_luck = agree[telling].mean() * here.sum()
        wins = usual.wins[here]
        if wins.mean() <= 0.02 and by_luck >= UNLIKELY and wins.sum() <= 0.1 * by_luck:
            return Finding((sample,), "marks the decisions where the usual rule was overridden")
        drop = usual.wins[(codes == plain) & telling].mean() - wins.mean()
        if is_text and drop > max(0.25, 2 / np.sqrt(len(wins))):
            sign = "is mostly blank, and the usual rule often fails where it is filled in"
            doubt = Finding((sample,), sign, certain=False)
        # So few decisions may all go against the usual pick by luck, under an honest mode too.
        elif not (second or wins.any()) and drop >= 0.9 and marked is markings[0]:
            sign = f"stands out in {len(wins):,} decisions, and the usual rule fails in all of them"
            doubt = Finding((sample,), sign, certain=False)
    return doubt
