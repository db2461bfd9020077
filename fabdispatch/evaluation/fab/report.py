"""The HTML report of a comparison on a fab."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from fabdispatch._util.files import PathLike
from fabdispatch.envs.fab.render import COLOURS
from fabdispatch.evaluation.fab.comparison import HEADINGS, Comparison, table_of
from fabdispatch.evaluation.fab.statistics import LOT_FIGURES
from fabdispatch.evaluation.intervals import Estimate, spell
from fabdispatch.evaluation.page import Page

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


def draw_costs(comparison: Comparison, figure: Figure) -> None:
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
    differences.set_xlabel(f"cost less {comparison.baseline}'s, paired, with 95% interval")


def _draw_wip(comparison: Comparison, figure: Figure) -> None:
    axes, lines = figure.subplots(), []
    for number, name in enumerate(comparison.summary):
        trace = np.mean([run["wip_trace"] for run in comparison.runs if run["policy"] == name], 0)
        start = comparison.warmup + comparison.settle
        days = start + (np.arange(len(trace)) + 0.5) * comparison.days / len(trace)
        style: Any = {
            "color": colormaps["tab10"](number % 10),
            "linestyle": "-" if number < 10 else "--",
        }
        lines += axes.plot(days, trace, **style)
    axes.set(xlabel="day", ylabel="lots in the fab, mean over seeds")
    figure.legend(lines, list(comparison.summary), loc="outside right upper")


def _draw_states(groups: dict[str, Any], figure: Figure) -> None:
    layers = [
        (state, colour, [100 * shares[state]["mean"] for shares in groups.values()])
        for state, colour in COLOURS.items()
    ]
    axes = figure.subplots()
    _stack(axes, list(groups), layers)
    axes.set(xlabel="percent of time", xlim=(0, 100))


def write_report(comparison: Comparison, path: PathLike) -> None:
    summary, baseline = comparison.summary, comparison.baseline
    page = Page(f"Dispatching policies on {comparison.fab}")
    page.text(f"{comparison.caption()}.")
    page.heading("Cost")
    page.text(
        "Cost is each lot's weight times its hours waiting, past due and over a queue-time limit, "
        "for each lot released. A policy named model is the ranking in the fab's own file. "
        f"A gain costs significantly less than {baseline} and is not significantly worse in "
        "throughput, queue-time violations or any lot type's 95th-percentile cycle time."
    )
    page.plot("Cost by policy", partial(draw_costs, comparison), 1.3 + 0.25 * len(summary))
    page.table(comparison.verdicts())
    for note in comparison.notes():
        page.note(note)

    page.heading("Flow and service")
    figures = [name for name in HEADINGS if name not in ("cost", "completed")]
    page.table(table_of("policy", summary, figures))
    if others := {name: own["versus"] for name, own in summary.items() if own["versus"]}:
        page.table(table_of("policy", others, figures, "+"), f"Paired differences from {baseline}")

    page.heading("Work in progress")
    page.plot("Work in progress over time", partial(_draw_wip, comparison))

    page.heading("Lot types")
    for name, own in summary.items():
        page.table(table_of("lot type", own["lot_types"], LOT_FIGURES), f"Under {name}")

    page.heading("Tool groups")
    groups = summary[baseline]["tool_groups"]
    page.text(
        f"Time by state under {baseline}. Utilisation is processing and setup over time up. A "
        "batch tool is processing however empty its batch; the capacity command counts full ones."
    )
    page.plot("Time by state", partial(_draw_states, groups), min(1 + 0.2 * len(groups), 60))
    states = [*COLOURS, "availability", "utilisation"]
    for name, own in summary.items():
        rows = [[g, *(spell(v[s], 100) for s in states)] for g, v in own["tool_groups"].items()]
        page.table([["tool group", *states], *rows], f"Percent of time under {name}")
    page.write(path)
