"""The result of comparing policies on a fab, as data and as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from statistics import fmean
from typing import Any, NamedTuple

from tabulate import tabulate

from fabdispatch.evaluation.fab.conclusion import conclusion_of
from fabdispatch.evaluation.fab.replication import Run
from fabdispatch.evaluation.fab.statistics import summarise
from fabdispatch.evaluation.fab.units import HOURS, MINUTES, TimeUnit, unit_for
from fabdispatch.evaluation.fab.verdicts import NOT_RULED_OUT, too_short
from fabdispatch.evaluation.intervals import Table, spell


class Heading(NamedTuple):
    """How a table shows a figure."""

    text: str
    factor: float = 1
    decimals: int = 1


HEADINGS = {
    "cost": Heading("cost"),
    "cycle_time_days": Heading("cycle time, d", decimals=2),
    "cycle_time_sd_days": Heading("std dev, d", decimals=2),
    "cycle_time_p95_days": Heading("95th pct, d", decimals=2),
    "flow_factor": Heading("flow factor", decimals=2),
    "throughput": Heading("lots a day", decimals=2),
    "completed": Heading("completed"),
    "on_time": Heading("on time, %", 100),
    "tardiness_hours": Heading("tardiness, h"),
    "wip": Heading("WIP"),
    "held": Heading("of it held"),
    "queue_time_violations": Heading("violations"),
    "queue_length": Heading("lots waiting"),
    "waiting_hours": Heading("wait a visit, h", decimals=2),
    "batch_fill": Heading("batch fill, %", 100),
    "utilisation": Heading("utilisation, %", 100),
}
QUEUE_FIGURES = ("queue_length", "waiting_hours", "batch_fill", "queue_time_violations")


def _heading(name: str, unit: TimeUnit) -> Heading:
    """A figure's heading in a fab whose cycle times are shown in `unit`."""
    heading = HEADINGS[name]
    if name.endswith("_days"):
        factor = unit.per_day
    elif name.endswith("_hours") and unit == MINUTES:
        factor = MINUTES.per_day // HOURS.per_day
    else:
        return heading
    return heading._replace(text=f"{heading.text.partition(',')[0]}, {unit.symbol}", factor=factor)


def table_of(
    label: str, rows: Mapping[str, Any], figures: Sequence[str], unit: TimeUnit, sign: str = ""
) -> Table:
    """Spell estimates out.

    Args:
        label: The heading of the first column.
        rows: Each row's estimates, by figure.
        figures: The figures to show.
        unit: The unit of cycle times.
        sign: "+" to sign every number, as for differences.

    Returns:
        The table.
    """
    headings = {name: _heading(name, unit) for name in figures}
    return [[label, *(heading.text for heading in headings.values())]] + [
        [key, *(spell(row[name], h.factor, h.decimals, sign) for name, h in headings.items())]
        for key, row in rows.items()
    ]


@dataclass(frozen=True)
class Comparison:
    """Policies on a fab. `print` it for the tables.

    Attributes:
        fab: The fab's name.
        days: The days that were measured.
        warmup: Days of warm-up, under the model's own ranking.
        settle: Days that each policy ran before those that were measured.
        runs: One dict of figures for each policy and seed.
        cautions: What the fabs' files, and the models among the policies, show by themselves.
    """

    fab: str
    days: float
    warmup: float
    settle: float
    runs: list[Run]
    cautions: tuple[str, ...] = ()

    @cached_property
    def summary(self) -> dict[str, dict[str, Any]]:
        """For each policy, its estimates and, under `versus`, its differences and verdict."""
        return summarise(self.runs)

    @property
    def baseline(self) -> str:
        """The name of the first policy."""
        return self.runs[0]["policy"]

    @property
    def time_unit(self) -> TimeUnit:
        """The unit that suits the baseline's cycle time."""
        return unit_for(self.summary[self.baseline]["cycle_time_days"]["mean"])

    @property
    def by_load(self) -> dict[float, dict[str, dict[str, Any]]]:
        """The summary, divided by load. Each part has its baseline first."""
        parts: dict[float, dict[str, dict[str, Any]]] = {}
        for name, own in self.summary.items():
            parts.setdefault(own["load"], {})[name] = own
        return parts

    def runs_of(self, policy: str) -> list[Run]:
        """One policy's runs, in order of seed.

        Args:
            policy: The policy's name.
        """
        return [run for run in self.runs if run["policy"] == policy]

    def to_json(self) -> dict[str, Any]:
        """The lengths, conclusion, runs, summary, cautions and notes."""
        return {
            "fab": self.fab,
            "days": self.days,
            "warmup": self.warmup,
            "settle": self.settle,
            "conclusion": self.conclusion(),
            "runs": self.runs,
            "summary": self.summary,
            "cautions": list(self.cautions),
            "notes": self.notes(),
        }

    def conclusion(self) -> str:
        """One sentence on the best policy at the first load."""
        summary = next(iter(self.by_load.values()))
        short = too_short(self.runs_of(self.baseline)) is not None
        return conclusion_of(summary, short, self.time_unit)

    def caption(self) -> str:
        """What was run."""
        seeds, loads = sorted({run["seed"] for run in self.runs}), list(self.by_load)
        fab = f"{self.fab} at load {loads[0]:g}" if len(loads) == 1 != loads[0] else self.fab
        settled = f" and {self.settle:g} to settle" if self.settle else ""
        which = f"seeds {seeds[0]} to {seeds[-1]}; means ± 95% intervals"
        if len(seeds) == 1:
            which = f"seed {seeds[0]} alone, so there are no intervals"
        return f"{fab}: {self.days:g} days after a warm-up of {self.warmup:g}{settled}, {which}"

    def verdicts(self) -> Table:
        """Each policy's cost, paired difference and verdict."""
        rows = [["policy", "cost", "paired difference", "verdict"]]
        for name, own in self.summary.items():
            difference, verdict = "", "baseline"
            if versus := own["versus"]:
                difference, verdict = spell(versus["cost"], sign="+"), versus["verdict"]
                if len(self.by_load) > 1:
                    difference += f" from {versus['policy']}"
            rows.append([name, spell(own["cost"]), difference, verdict])
        return rows

    def flow_tables(self, differences: bool = False) -> list[Table]:
        """Each policy's flow, and its service.

        Args:
            differences: Whether to show paired differences from the baseline instead.
        """
        flow = [*(name for name in HEADINGS if name.startswith("cycle_time")), "flow_factor"]
        held = ["held"] if any(run["held"] for run in self.runs) else []
        service = ["on_time", "tardiness_hours", "wip", *held, "queue_time_violations"]
        rows = self.summary
        if differences:
            rows = {name: own["versus"] for name, own in rows.items() if own["versus"]}
        sign = "+" if differences else ""
        parts = [*flow, "throughput"], service
        return [table_of("policy", rows, figures, self.time_unit, sign) for figures in parts]

    def _runs_empty(self) -> list[str]:
        """A note, if every run is out of lots for its last quarter, as after a finite list."""
        if not any(run["completed"] or run["unfinished"] for run in self.runs):
            return [
                "No lot was in the fab on the measured days, so the figures show nothing. For a "
                "finite list of lots, set `warmup=` and `settle=` to 0."
            ]
        for run in self.runs:
            if run["unfinished"] or not 0 < (run["last_finish_days"] or 0) < 0.75 * self.days:
                return []
        ends = {
            name: fmean(run["last_finish_days"] for run in self.runs_of(name))
            for name in self.summary
        }
        unit = unit_for(ends[self.baseline])
        times = "; ".join(f"{end * unit.per_day:.2f} under {name}" for name, end in ends.items())
        return [
            f"The fab runs empty. The {unit.name} until its last lot finishes are {times}. Lots a "
            f"day, WIP, queue lengths and utilisation are averages over all {self.days:g} days."
        ]

    def notes(self) -> list[str]:
        """What a reader must know before trusting the tables."""
        notes = [*self.cautions, *self._runs_empty()]
        for summary in self.by_load.values():
            if short := too_short(self.runs_of(next(iter(summary)))):
                notes.append(short)
                break
        for name, own in self.summary.items():
            if own["wip_keeps_growing"]:
                notes.append(
                    f"Under {name}, work in progress keeps growing, so its cycle times mislead: "
                    "they leave out the lots still inside. The fab is overloaded, or still filling."
                )
            if not (versus := own["versus"]):
                continue
            cheaper = f"{name} costs less than {versus['policy']}, but"
            if versus["verdict"] == "trade-off":
                notes.append(f"{cheaper} is worse in: {'; '.join(versus['worse'])}.")
            if versus["verdict"] == NOT_RULED_OUT:
                doubts = "; ".join(versus["not_ruled_out"])
                notes.append(f"{cheaper} may be worse in: {doubts}. More `replications=` may tell.")
        return notes

    def __str__(self) -> str:
        worst = dict(islice(self.summary[self.baseline]["tool_groups"].items(), 5))
        label = f"longest queues under {self.baseline}"
        queues = table_of(label, worst, QUEUE_FIGURES, self.time_unit)
        tables = [self.verdicts(), *self.flow_tables(), queues]
        drawn = [tabulate(table, "firstrow", disable_numparse=True) for table in tables]
        parts = [self.caption(), self.conclusion(), *drawn, "\n".join(self.notes())]
        return "\n\n".join(filter(None, parts))
