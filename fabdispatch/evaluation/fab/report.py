"""The HTML report of a comparison on a fab."""

import math
import re
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from fabdispatch._util.files import PathLike
from fabdispatch.envs.fab.render import COLOURS
from fabdispatch.evaluation.fab.comparison import QUEUE_FIGURES, Comparison, table_of
from fabdispatch.evaluation.fab.histograms import Histogram, merged
from fabdispatch.evaluation.fab.statistics import LOT_FIGURES
from fabdispatch.evaluation.fab.verdicts import (
    RARE_TAIL_MARGIN,
    TAIL_MARGIN,
    THROUGHPUT_MARGIN,
    VIOLATION_MARGIN,
)
from fabdispatch.evaluation.intervals import Estimate, spell
from fabdispatch.evaluation.page import Page

_WORST_GROUPS = 10
_COST_PARTS = {
    "waiting_cost": ("waiting", "#56b4e9"),
    "tardiness_cost": ("past due", "#e69f00"),
    "queue_time_cost": ("over a queue-time limit", "#d55e00"),
}


def _half_width(value: Estimate) -> float:
    return 0.0 if value["high"] is None or value["mean"] is None else value["high"] - value["mean"]


def _stack(axes: Any, labels: list[str], layers: list[tuple[str, str, list[float]]]) -> None:
    left = np.zeros(len(labels))
    for label, colour, widths in layers:
        axes.barh(range(len(labels)), widths, left=left, color=colour, label=label)
        left += widths
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.figure.legend(loc="outside upper center", ncols=len(layers))


def _style(number: int) -> dict[str, Any]:
    return {"color": colormaps["tab10"](number % 10), "linestyle": "-" if number < 10 else "--"}


def draw_costs(comparison: Comparison, figure: Figure) -> None:
    """Draw each policy's cost by its parts, beside its paired difference.

    Args:
        comparison: The comparison.
        figure: An empty figure.
    """
    summary = comparison.summary
    names = sorted(summary, key=lambda name: summary[name]["cost"]["mean"])
    totals, differences = figure.subplots(1, 2, sharey=True)
    layers = [
        (*style, [summary[n][part]["mean"] for n in names]) for part, style in _COST_PARTS.items()
    ]
    _stack(totals, names, layers)
    totals.set_xlabel("cost, weighted hours for each lot released")
    differences.axvline(0, color="grey", linewidth=0.8)
    for row, name in enumerate(names):
        if versus := summary[name]["versus"]:
            cost = versus["cost"]
            differences.errorbar(
                cost["mean"], row, xerr=_half_width(cost), fmt="o", color="#0072b2"
            )
    baseline = comparison.baseline if len(comparison.by_load) == 1 else "its baseline"
    differences.set_xlabel(f"cost less {baseline}'s, paired, with 95% interval")


def _draw_operating_curves(comparison: Comparison, figure: Figure) -> None:
    axes, lines, by_load = figure.subplots(), [], sorted(comparison.by_load.items())
    (lowest, names), unit = by_load[0], comparison.time_unit
    for number, points in enumerate(zip(*(rows.values() for _, rows in by_load), strict=True)):
        rates = [own["throughput"]["mean"] for own in points]
        days = [own["cycle_time_days"] for own in points]
        means = [(own["mean"] or math.nan) * unit.per_day for own in days]
        errors = [_half_width(own) * unit.per_day for own in days]
        lines.append(axes.errorbar(rates, means, errors, marker="o", **_style(number)).lines[0])
    axes.set(xlabel="lots finished a day", ylabel=f"cycle time, {unit.name}", ylim=(0, None))
    labels = [name.removesuffix(f", load {lowest:g}") for name in names]
    figure.legend(lines, labels, loc="outside right upper")


def _draw_cycle_times(comparison: Comparison, figure: Figure) -> None:
    axes, lines, unit = figure.subplots(), {}, comparison.time_unit
    histograms = {name: own["cycle_time_histogram"] for name, own in comparison.summary.items()}
    width = max(own["bin_days"] for own in histograms.values())
    for number, (name, own) in enumerate(histograms.items()):
        if counts := merged([own, Histogram(bin_days=width, counts=[])])["counts"]:
            shares, edges = 100 * np.array(counts) / sum(counts), np.arange(len(counts) + 1) * width
            lines[name] = axes.stairs(shares, edges * unit.per_day, **_style(number))
    axes.set(xlabel=f"cycle time, {unit.name}", ylabel="percent of finished lots")
    figure.legend(lines.values(), lines.keys(), loc="outside right upper")


def _draw_queues(comparison: Comparison, names: list[str], figure: Figure) -> None:
    axes, bars, height = figure.subplots(), [], 0.8 / len(comparison.summary)
    for number, own in enumerate(comparison.summary.values()):
        groups = own["tool_groups"]  # A changed fab may lack some.
        lots = [groups[name]["queue_length"]["mean"] if name in groups else 0 for name in names]
        rows = np.arange(len(names)) - 0.4 + (number + 0.5) * height
        hatch = "" if number < 10 else "//"
        bars.append(axes.barh(rows, lots, height, hatch=hatch, **_style(number)).patches[0])
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="lots waiting, on average", ylim=(len(names) - 0.5, -0.5))
    figure.legend(bars, list(comparison.summary), loc="outside right upper")


def _draw_wip(comparison: Comparison, figure: Figure) -> None:
    axes, lines, start = figure.subplots(), [], comparison.warmup + comparison.settle
    for number, name in enumerate(comparison.summary):
        trace = np.mean([run["wip_trace"] for run in comparison.runs_of(name)], 0)
        days = start + (np.arange(len(trace)) + 0.5) * comparison.days / len(trace)
        lines += axes.plot(days, trace, **_style(number))
    axes.set(xlabel="day", ylabel="unfinished lots, mean over seeds")
    figure.legend(lines, list(comparison.summary), loc="outside right upper")


def _draw_states(groups: dict[str, Any], figure: Figure) -> None:
    layers = [
        (state, colour, [100 * shares[state]["mean"] for shares in groups.values()])
        for state, colour in COLOURS.items()
    ]
    axes = figure.subplots()
    _stack(axes, list(groups), layers)
    axes.set(xlabel="percent of time", xlim=(0, 100))


def _add_cost(page: Page, comparison: Comparison) -> None:
    page.heading("Cost")
    page.text(
        "Cost is each lot's weight times its hours waiting, past due and over a queue-time limit, "
        "for each lot released. A policy named model is the ranking in the fab's own file. A gain "
        "costs clearly less than the baseline, and harm beyond a margin is ruled out: "
        f"{THROUGHPUT_MARGIN:.1%} of throughput, {VIOLATION_MARGIN:.0%} of queue-time violations, "
        f"and {TAIL_MARGIN:.0%} of each lot type's 95th-percentile cycle time "
        f"({RARE_TAIL_MARGIN:.0%} for a rare type)."
    )
    page.plot("Cost by policy", partial(draw_costs, comparison), _height(comparison, 1.3))
    page.table(comparison.verdicts())


def _add_flow(page: Page, comparison: Comparison) -> None:
    summary, height = comparison.summary, max(_height(comparison, 0.3), 3.5)
    if len(comparison.by_load) > 1:
        page.heading("Operating curve")
        page.text("Cycle time against throughput, with a point for each load. Lower is better.")
        page.plot("Operating curves", partial(_draw_operating_curves, comparison))
    page.heading("Flow and service")
    for table in comparison.flow_tables():
        page.table(table)
    if len(summary) > 1:
        flow, service = comparison.flow_tables(differences=True)
        page.table(flow, "Paired differences in flow")
        page.table(service, "Paired differences in service")
    page.heading("Cycle times")
    page.plot("Histogram of cycle times", partial(_draw_cycle_times, comparison), height)
    page.heading("Work in progress")
    page.plot("Work in progress over time", partial(_draw_wip, comparison), height)
    page.heading("Lot types")
    for name, own in summary.items():
        table = table_of("lot type", own["lot_types"], LOT_FIGURES, comparison.time_unit)
        page.table(table, f"Under {name}")


def _add_tool_groups(page: Page, comparison: Comparison) -> None:
    summary, baseline = comparison.summary, comparison.baseline
    groups, figures = summary[baseline]["tool_groups"], [*QUEUE_FIGURES, "utilisation"]
    worst = dict(islice(groups.items(), _WORST_GROUPS))
    table = partial(table_of, "tool group", figures=figures, unit=comparison.time_unit)
    page.heading("Where lots wait")
    page.text(
        f"The longest queues under {baseline}. A queue-time violation counts against the group "
        "that the lot had to reach in time. Utilisation is processing and setup over time up."
    )
    page.table(table(worst))
    height = min(max(1 + 0.08 * len(worst) * len(summary), 3.5), 12)
    page.plot("Lots waiting by tool group", partial(_draw_queues, comparison, [*worst]), height)
    for name, own in summary.items():
        page.table(table(own["tool_groups"]), f"Every group under {name}")

    page.heading("What tools do")
    page.text(f"Time by state under {baseline}. A batch tool is processing however empty it is.")
    page.plot("Time by state", partial(_draw_states, groups), min(1 + 0.2 * len(groups), 60))
    states = [*COLOURS, "availability", "utilisation"]
    for name, own in summary.items():
        rows = [[g, *(spell(v[s], 100) for s in states)] for g, v in own["tool_groups"].items()]
        page.table([["tool group", *states], *rows], f"Percent of time under {name}")


def _height(comparison: Comparison, margin: float) -> float:
    return margin + 0.25 * len(comparison.summary)


def write_report(comparison: Comparison, path: PathLike) -> None:
    """Write a comparison as one self-contained page.

    Args:
        comparison: The comparison.
        path: The HTML file.
    """
    page = Page(f"Dispatching policies on {comparison.fab}")
    page.lead(comparison.conclusion())
    page.text(f"{comparison.caption()}.")
    for note in comparison.notes():
        page.note(re.sub(r"`(\w+)=`", r"\1", note))  # Its reader types no options.
    _add_cost(page, comparison)
    _add_flow(page, comparison)
    _add_tool_groups(page, comparison)
    page.write(path)
