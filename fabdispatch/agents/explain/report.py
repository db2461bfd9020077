"""The HTML report of a training run."""

from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from fabdispatch._util.files import PathLike
from fabdispatch.agents.explain.explanation import Explanation, Group, Importance, explain
from fabdispatch.agents.model.training_result import Training
from fabdispatch.datasets.logs.reading import Reading
from fabdispatch.evaluation.page import Page

_BLUE, _ORANGE = "#0072b2", "#e69f00"
_COLUMNS_DRAWN = 15
_FEW_DECISIONS = 100


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def _draw_curve(curve: list[dict[str, float]], figure: Figure) -> None:
    losses, accuracy = figure.subplots(1, 2)
    for axes, key, label, colour in (
        (losses, "loss", "training", _ORANGE),
        (losses, "validation_loss", "validation", _BLUE),
        (accuracy, "validation_accuracy", "validation", _BLUE),
    ):
        values = [epoch[key] for epoch in curve]
        axes.plot(range(1, len(curve) + 1), values, ".-", color=colour, label=label)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    losses.set(xlabel="epoch", ylabel="loss", ylim=(0, None))
    losses.legend()
    accuracy.set(xlabel="epoch", ylabel="validation accuracy")
    accuracy.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_importance(columns: list[Importance], figure: Figure) -> None:
    axes, places = figure.subplots(), np.arange(len(columns))
    losses, errors = 100 * np.array([(column.loss, column.error) for column in columns]).T
    axes.barh(places, losses, xerr=1.96 * errors, color=_BLUE)
    axes.set_yticks(places, [column.column[:50] for column in columns])
    axes.set(xlabel="points of accuracy lost, with 95% interval", ylim=(len(columns) - 0.5, -0.5))


def _accuracy_table(heading: str, groups: list[Group]) -> list[list[str]]:
    rows = [[g.name, f"{g.decisions:,}", _percent(g.accuracy), _percent(g.guess)] for g in groups]
    return [[heading, "decisions", "accuracy", "a random guess"], *rows]


def _add_summary(page: Page, training: Training) -> None:
    counts, (low, high) = training.decisions, training.interval
    held_out = "whole episodes" if training.parts.by == "episode" else "the end of the log"
    page.text(
        f"The model makes the logged choice in {training.accuracy:.1%} of {counts['test']:,} test "
        f"decisions (95% interval {low:.1%} to {high:.1%}). Those are {held_out}, and played no "
        f"part in making it. The log has {len(training.log):,} decisions."
    )
    if counts["test"] < _FEW_DECISIONS:
        page.note("With so few test decisions, every figure here is rough. A longer log helps.")


def _add_reading(page: Page, reading: Reading) -> None:
    page.heading("How the log was read")
    page.table([("column", "read as", "remark"), *reading.rows()])
    for note in reading.notes:
        page.note(note)


def _add_importance(page: Page, columns: list[Importance]) -> None:
    page.heading("Which columns matter")
    page.text(
        "The test accuracy that the model loses when one column is shuffled. Columns that carry "
        "the same information can share the credit, or hide each other's."
    )
    drawn = columns[:_COLUMNS_DRAWN]
    page.plot("Importance of columns", partial(_draw_importance, drawn), 0.8 + 0.2 * len(drawn))
    rows = [[c.column, f"{100 * c.loss:.2f}", f"{100 * c.error:.2f}"] for c in columns]
    page.table([["column", "points lost", "standard error"], *rows], "All columns")


def _add_overrides(page: Page, found: Explanation) -> None:
    page.heading("When the rule is overridden")
    if not found.by_override:
        page.text("The log records no override, and has no column of numbers to suggest a rule.")
        return
    if rule := found.rule:
        page.note(
            "The log records no override of a base rule, as a column of its picks would. The "
            f"simple rule closest to the training choices takes {rule}, and matches "
            f"{rule.agreement:.1%} of the test choices if it breaks ties at random. Departures "
            "from it count as overrides; a choice among rows that tie is none."
        )
    page.table(_accuracy_table("override", found.by_override))
    if not found.conditions:
        page.text("No condition on the log's columns predicts an override clearly enough to show.")
        return
    page.text(
        "These conditions describe the log, not the network. They are found without the test "
        "decisions, and measured on them. Support counts the decisions in which a candidate other "
        "than the rule's pick meets the condition. Precision is the share of those in which such a "
        "candidate was taken; the next figure also counts overrides by other candidates. Coverage "
        "is the share of the override's decisions that the condition explains."
    )
    heading = f"a candidate is taken instead of {found.conditions[0].clauses[0].quantity.pick} when"
    rows = [[heading, "override", "support", "precision", "any override", "coverage"]]
    for c in found.conditions:
        shares = map(_percent, (c.precision, c.overridden, c.coverage))
        clauses = ", and ".join(map(str, c.clauses))
        rows.append([clauses, c.override or "-", f"{c.support:,}", *shares])
    page.table(rows)


def write_training_report(training: Training, path: PathLike) -> Explanation:
    """Write one self-contained page on what was learned, and return its findings."""
    found = explain(training)
    page = Page(f"What the {training.model.name} model learned")
    _add_summary(page, training)
    _add_overrides(page, found)
    if training.log.reading:
        _add_reading(page, training.log.reading)
    page.heading("Learning curve")
    page.plot("Loss and accuracy by epoch", partial(_draw_curve, training.curve), 2.8)
    page.heading("Accuracy by queue length")
    page.table(_accuracy_table("candidates", found.by_queue_length))
    _add_importance(page, found.importance)
    page.heading("Calibration")
    page.text("A calibrated model's pick is right about as often as the probability it gives it.")
    rows = [
        [g.name, f"{g.decisions:,}", _percent(g.expected), _percent(g.accuracy)]
        for g in found.calibration
    ]
    page.table([["probability of the model's pick", "decisions", "its mean", "accuracy"], *rows])
    page.write(path)
    return found
