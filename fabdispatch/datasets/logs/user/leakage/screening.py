"""Runs the tests: a certain leak is left out, and a doubtful one is put to the user."""

from collections.abc import Iterator, Mapping

import numpy as np

from fabdispatch.datasets.logs.reading import LEAKAGE
from fabdispatch.datasets.logs.user.kinds import Sample
from fabdispatch.datasets.logs.user.leakage import one_column
from fabdispatch.datasets.logs.user.leakage.choices import MIN_CASES, UNLIKELY, Choices, Finding
from fabdispatch.datasets.logs.user.leakage.overrides import Rules, records_overrides
from fabdispatch.datasets.logs.user.leakage.two_columns import pair_findings
from fabdispatch.datasets.tables.names import Question, ask


def screen(
    source: str,
    measured: Mapping[Sample, np.ndarray],
    choices: Choices,
    proposed: np.ndarray | None,
) -> list[str]:
    """Leave out the columns that leak.

    Args:
        source: What messages call the log.
        measured: Each column's values as a model would see them.
        choices: What was chosen.
        proposed: The rows that the site's rule proposed, if they are known.

    Returns:
        Notes on the columns that stay.

    Raises:
        Question: The cells cannot tell whether some column leaks, and the user has not said.
    """
    if not choices.real.any():
        return []
    doubts: list[Finding] = []
    warnings: dict[str, str] = {}

    def settle(findings: Iterator[Finding | None]) -> None:
        for finding in filter(None, findings):
            first = finding.columns[0]
            if finding.certain and first.kept:
                warning = f"{first.name} is used as you asked, but it looks like leakage"
                warnings.setdefault(first.name, f"{warning}: it {finding.sign}.")
            elif finding.certain:
                first.leave_out(f"{LEAKAGE}it {finding.sign}")
            elif not any(column.kept for column in finding.columns):
                doubts.append(finding)

    settle(_plain_findings(measured, choices))
    settle(pair_findings(measured, choices))
    rules = Rules(measured, choices, proposed)
    settle(_findings_beside_rules(measured, choices, rules))
    if doubts := [doubt for doubt in doubts if all(one.role.part for one in doubt.columns)]:
        raise _question(source, doubts)
    return [*warnings.values(), *_notes(choices, rules)]


def _plain_findings(
    measured: Mapping[Sample, np.ndarray], choices: Choices
) -> Iterator[Finding | None]:
    for sample, values in measured.items():
        if sample.role.part == "candidate":
            yield one_column.mirrors_choice(sample, choices)
            yield one_column.rewritten(sample, choices)
            yield one_column.never_lacking(sample, choices)
            if sample.role.kind == "number" or sample.role.since:
                yield one_column.meets_the_moment(sample, values, choices)
            if sample.role.kind == "timestamp":
                yield one_column.foretells_order(sample, choices)


def _findings_beside_rules(
    measured: Mapping[Sample, np.ndarray], choices: Choices, rules: Rules
) -> Iterator[Finding | None]:
    for sample in measured:
        if sample.role.part == "candidate":
            yield one_column.always_wins(sample, choices, rules)
        if sample.role.part:
            yield records_overrides(sample, choices, rules)


def _question(source: str, doubts: list[Finding]) -> Question:
    signs = {" and ".join(one.name for one in doubt.columns): doubt.sign for doubt in doubts[::-1]}
    names = {one.name for doubt in doubts for one in doubt.columns}
    value = repr(names.pop()) if len(names) == 1 else ""
    found = ". ".join(f"{columns} {sign}" for columns, sign in reversed(signs.items()))
    return ask(
        source,
        f"{found}. The cells cannot tell a cause of the choice from leakage",
        f"`keep={value}` if it was known before the choice,",
        f"`ignore={value}` if it was written afterwards",
    )


def _notes(choices: Choices, rules: Rules) -> Iterator[str]:
    """On columns that all but decide alone, or that look like a rule's picks."""
    for rule in rules.all:
        if not (rule.column and rule.column.role.part):
            continue
        name, telling = rule.column.name, (rule.luck < 1) & choices.real
        wins, luck = rule.wins[telling], rule.luck[telling]
        if len(wins) < MIN_CASES or np.log(luck).sum() > -UNLIKELY:
            continue
        is_flag = len(rule.column.distinct) <= 2 and choices.queues.sizes.max() > 2
        one_each = is_flag and (choices.queues.count(rule.rows) == 1).all()
        if one_each and rules.site is None and 0.5 < wins.mean() < 1:
            yield (
                f"{name} marks one row of each decision, the chosen one in {wins.mean():.0%}. "
                f"If it is what your rule proposed, say so with `rule={name!r}`."
            )
        elif wins.mean() >= max(0.9, (1 + 3 * luck.mean()) / 4):
            yield (
                f"a row with {rule.text} is chosen in {wins.mean():.0%} of the decisions where "
                f"{name} differs."
            )
