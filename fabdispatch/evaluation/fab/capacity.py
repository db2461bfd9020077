"""`capacity`: what a fab's file adds up to, before anything is simulated."""

from dataclasses import dataclass
from typing import Any

from tabulate import tabulate

from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.envs.fab.sim.engine import MAX_DAYS
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.fab.sim.loads import planned_loads, release_rate
from fabdispatch.errors import require_within


@dataclass(frozen=True)
class Capacity:
    """`groups` are in order of `load`, a share of the time that their tools are up."""

    fab: str
    day: float
    lot_types: dict[str, dict[str, float]]
    groups: dict[str, dict[str, float]]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return vars(self)

    def __str__(self) -> str:
        types = [[name, *own.values()] for name, own in self.lot_types.items()]
        groups = [
            [name, own["tools"], 100 * own["load"], 100 * own["load_with_setups"]]
            for name, own in self.groups.items()
        ]
        headings = ["lot type", "lots a day", "raw process time, h"]
        parts = [
            f"{self.fab}, at the release rates of day {self.day:g}",
            tabulate(types, headings, floatfmt=".2f", disable_numparse=[0]),
            tabulate(
                groups,
                ["tool group", "tools", "load, %", "with setups, %"],
                floatfmt=".1f",
                disable_numparse=[0],
            ),
            "Load is work over the time that tools are up, with full batches and no setups. The "
            "last column\nadds a setup for every second visit, or for each minimum run.",
        ]
        if not any(own["lots_a_day"] for own in self.lot_types.values()):
            parts.append(
                "No stream or schedule releases lots on that day, so every load is zero. Initial "
                "lots and\nreleases that happen once do not count."
            )
        return "\n\n".join([*parts, *self.notes])


def capacity(fab: FabSource = "default", day: float | None = None) -> Capacity:
    """Add up a fab's release rates, raw process times and loads, without simulating it.

    Args:
        fab: A built-in name, a TOML file, an SMT2020 folder, a dict or a `Fab`.
        day: The day whose release rates count. By default, the warm-up's last.

    Returns:
        The figures of each lot type and each tool group, the most loaded group first.
    """
    layout = Layout(load_fab(fab))
    return capacity_of(layout, layout.warmup_days if day is None else day)


def capacity_of(layout: Layout, day: float) -> Capacity:
    require_within("day", day, 0, MAX_DAYS)
    fab, rates = layout.fab, [release_rate(lots, day * DAY) for lots in layout.lot_types]
    least, likely = (planned_loads(fab, rates, setups) for setups in (False, True))
    lot_types = {
        name: {"lots_a_day": rate * DAY, "raw_process_hours": minutes / HOUR}
        for name, rate, minutes in zip(fab.lot_types, rates, layout.raw_process_times, strict=True)
    }
    groups = {
        name: {"tools": fab.groups[name].tools, "load": load, "load_with_setups": likely[name]}
        for name, load in sorted(least.items(), key=lambda item: -item[1])
    }
    notes = [
        f"{name} is overloaded: it gets {own['load']:.1%} of the work that it can do, before "
        "setups. No policy can keep up, and cost and cycle times grow with the length of the run."
        for name, own in groups.items()
        if own["load"] > 1 + 1e-9
    ]
    return Capacity(fab.name, day, lot_types, groups, notes + _likely_slips(layout))


def _likely_slips(layout: Layout) -> list[str]:
    fab = layout.fab
    timed = {stage.group for stage in layout.stages if any(stage.changeovers)}
    notes = [
        f"Steps on {name} name setups, but no change of setup there takes any time."
        for number, (name, group) in enumerate(fab.groups.items())
        if len(layout.setups[name]) > 2 and number not in timed and not group.min_run
    ]
    return notes + [
        f"No lot of type {name} ever enters: it has no releases."
        for name, lots in fab.lot_types.items()
        if not (lots.releases or lots.schedules or lots.wip)
    ]
