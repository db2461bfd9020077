"""Compare policies on a fab: every policy on the same seeds, from the same warmed-up state."""

import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tabulate import tabulate

from fabdispatch._util.parallel import Workers, as_finished, worker_count
from fabdispatch._util.progress import progress_bar
from fabdispatch.decision import Policy
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.evaluation.fab.capacity import capacity_of
from fabdispatch.evaluation.fab.duration import expected_seconds, spell_duration
from fabdispatch.evaluation.fab.replication import Run, replicate
from fabdispatch.evaluation.fab.statistics import summarise
from fabdispatch.evaluation.fab.verdicts import NOT_RULED_OUT, too_short
from fabdispatch.evaluation.intervals import Table, spell
from fabdispatch.evaluation.partial_results import keeping

# For each figure: its heading, a factor, and its decimals.
HEADINGS = {
    "cost": ("cost", 1, 1),
    "cycle_time_days": ("cycle time, d", 1, 2),
    "cycle_time_sd_days": ("std dev, d", 1, 2),
    "cycle_time_p95_days": ("95th pct, d", 1, 2),
    "flow_factor": ("flow factor", 1, 2),
    "throughput": ("lots a day", 1, 2),
    "completed": ("completed", 1, 1),
    "on_time": ("on time, %", 100, 1),
    "tardiness_hours": ("tardiness, h", 1, 1),
    "wip": ("WIP", 1, 1),
    "queue_time_violations": ("violations", 1, 1),
}


def table_of(label: str, rows: Mapping[str, Any], figures: Sequence[str], sign: str = "") -> Table:
    return [[label, *(HEADINGS[name][0] for name in figures)]] + [
        [key, *(spell(row[name], *HEADINGS[name][1:], sign) for name in figures)]
        for key, row in rows.items()
    ]


@dataclass(frozen=True)
class Comparison:
    """`runs` holds one dict for each policy and seed, and `summary` one for each policy."""

    fab: str
    days: float
    warmup: float
    settle: float
    runs: list[Run]
    cautions: tuple[str, ...] = ()  # What the fabs' files show by themselves.

    @cached_property
    def summary(self) -> dict[str, dict[str, Any]]:
        return summarise(self.runs)

    @property
    def baseline(self) -> str:
        return self.runs[0]["policy"]

    def runs_of(self, policy: str) -> list[Run]:
        """The runs of the policy with this name, in order of seed."""
        return [run for run in self.runs if run["policy"] == policy]

    def to_json(self) -> dict[str, Any]:
        settings = {
            "fab": self.fab,
            "days": self.days,
            "warmup": self.warmup,
            "settle": self.settle,
        }
        return settings | {"runs": self.runs, "summary": self.summary, "notes": self.notes()}

    def caption(self) -> str:
        seeds = sorted({run["seed"] for run in self.runs})
        which = f"seeds {seeds[0]} to {seeds[-1]}; means ± 95% intervals"
        settled = f" and {self.settle:g} to settle" if self.settle else ""
        return f"{self.fab}: {self.days:g} days after a warm-up of {self.warmup:g}{settled}, " + (
            which if len(seeds) > 1 else f"seed {seeds[0]} alone, so there are no intervals"
        )

    def verdicts(self) -> Table:
        rows = [["policy", "cost", "paired difference", "verdict"]]
        for name, figures in self.summary.items():
            versus = figures["versus"]
            difference, verdict = "", "baseline"
            if versus:
                difference, verdict = spell(versus["cost"], sign="+"), versus["verdict"]
            rows.append([name, spell(figures["cost"]), difference, verdict])
        return rows

    def notes(self) -> list[str]:
        """What a reader must know before trusting the tables."""
        notes = list(self.cautions)
        if short := too_short(self.runs_of(self.baseline)):
            notes.append(short)
        for name, figures in self.summary.items():
            if figures["wip_keeps_growing"]:
                notes.append(
                    f"Under {name}, work in progress keeps growing, so its cycle times mislead: "
                    "they leave out the lots still inside. The fab is overloaded, or still filling."
                )
            versus = figures["versus"] or {"verdict": None}
            if versus["verdict"] == "trade-off":
                worse = "; ".join(versus["worse"])
                notes.append(f"{name} costs less than {self.baseline}, but is worse in: {worse}.")
            if versus["verdict"] == NOT_RULED_OUT:
                notes.append(
                    f"{name} costs less than {self.baseline}, but may be worse in: "
                    f"{'; '.join(versus['not_ruled_out'])}. More `replications=` would tell."
                )
        return notes

    def __str__(self) -> str:
        flow = ("cycle_time_days", "cycle_time_p95_days", "flow_factor", "throughput")
        service = ("on_time", "tardiness_hours", "wip", "queue_time_violations")
        tables = [self.verdicts(), *(table_of("policy", self.summary, f) for f in (flow, service))]
        drawn = [tabulate(table, "firstrow", disable_numparse=True) for table in tables]
        return "\n\n".join(
            [self.caption(), *drawn, *(["\n".join(self.notes())] if self.notes() else [])]
        )


def compare_policies(
    contests: Mapping[str, tuple[Episode, Mapping[str, Policy]]],
    seeds: Sequence[int],
    workers: Workers = None,
    progress: bool = False,
) -> Comparison:
    """For each fab's label, its episode and its policies. No policy's name may repeat."""
    names = [name for _, policies in contests.values() for name in policies]
    # Policies share a seed's warm-up, unless that would leave cores without work.
    shares = math.ceil(worker_count(workers) / len(seeds) / len(contests))
    tasks = [
        (episode, dict(list(policies.items())[k::shares]), seed)
        for seed in seeds
        for episode, policies in contests.values()
        for k in range(min(shares, len(policies)))
    ]
    first, policies = next(iter(contests.values()))
    if progress:
        seconds = expected_seconds(first, policies.values()) * len(seeds) * len(contests)
        print(
            f"{len(seeds) * len(names)} runs of {first.settle + first.days:g} days will take "
            f"{spell_duration(seconds / min(worker_count(workers), len(tasks)))}.",
            file=sys.stderr,
        )
    runs: list[Run] = []
    with (
        progress_bar(
            total=len(seeds) * len(names), desc="evaluate", unit="run", progress=progress
        ) as bar,
        keeping("runs", progress) as keep,
    ):
        for finished in as_finished(replicate, tasks, workers):
            runs += finished
            for run in finished:
                keep(run)
            bar.update(len(finished))
    runs.sort(key=lambda run: (names.index(run["policy"]), run["seed"]))
    cautions: dict[str, str] = {}
    for label, (episode, _) in contests.items():
        for note in capacity_of(episode.layout, first.start + first.days / 2).notes:
            cautions.setdefault(note, f"With {label}: {note}" if label else note)
    name = first.layout.fab.name
    return Comparison(name, first.days, first.warmup, first.settle, runs, (*cautions.values(),))
