"""What the look-ahead columns need to know of a fab model. Nothing here changes in a run.

Lot types that share a route and a lot size form a line, and their lots are counted together.
Times are hours.
"""

import numpy as np

from fabdispatch.datasets.fab.times import HOUR
from fabdispatch.envs.fab.sim.layout import Layout, Shared
from fabdispatch.envs.fab.sim.loads import planned_loads, release_rate, size_shares

# How far the columns look, in mean step times, so that they follow the fab's own time scale.
HORIZONS = (2.5, 10.0, 60.0)
NEAR, MIDDLE, FAR = range(len(HORIZONS))

LINE = np.dtype(
    [("first", "i8"), ("end", "i8"), ("wafers", "f8"), ("rate", "f8"), ("work", "f8")], align=True
)
STEP = np.dtype(
    [(name, "i8") for name in ("group", "family", "setup", "min_run", "limit_to")]
    + [
        ("chance", "f8"),  # That a lot does the step at all.
        ("work", "f8"),  # Its process time, by that chance.
        ("load", "f8"),  # What a lot adds to each tool of the group.
        ("tool_share", "f8"),  # How much of a tool a lot in process takes up.
        ("tool_time", "f8"),
        ("setup_time", "f8"),
        ("min_wafers", "f8"),
        ("max_wafers", "f8"),
        ("limit", "f8"),
        ("binds", "f8"),
        ("dedicated_work", "f8"),  # The tool time at the next dedicated step, this one included.
        ("dedicated_nearness", "f8", 2),  # How near that is, for the two shorter horizons.
        ("discount", "f8", len(HORIZONS)),  # Over this step's work, for each horizon.
    ],
    align=True,
)
GROUP = np.dtype(
    [("first_tool", "i8"), ("tools", "i8"), ("first_setup", "i8"), ("load", "f8")], align=True
)


class Plan(Shared):
    """`step_of` gives each stage's row in `steps`, and `bindings` is as `Census` takes it."""

    def __init__(self, layout: Layout) -> None:
        rates = [release_rate(lots) * HOUR for lots in layout.lot_types]
        self.step_of = np.zeros(len(layout.stages), np.int64)
        self.lines, stages = self._find_lines(layout, rates)
        self.steps = _steps_of(layout, stages)
        self.groups = _groups_of(layout, rates)
        self.rate = sum(rates)
        self.least_weight = min(lots.weight for lots in layout.lot_types)
        self.least_priority = min(lots.priority for lots in layout.lot_types)

        lengths = self.lines["end"] - self.lines["first"]
        self.lines["work"] = np.add.reduceat(self.steps["work"], self.lines["first"])
        shares = np.repeat(self.lines["rate"] if self.rate else np.ones(len(lengths)), lengths)
        mean = (shares @ self.steps["work"]) / (shares @ self.steps["chance"])
        self.step_time = float(mean) or 1.0  # Any unit serves a fab whose steps take no time.
        reach = np.array(HORIZONS) * self.step_time
        self.steps["discount"] = np.exp(-self.steps["work"][:, None] / reach)
        self.bindings = self._follow_dedication(layout)

    def _find_lines(self, layout: Layout, rates: list[float]) -> tuple[np.ndarray, list[int]]:
        """The lines, and for each of their steps a stage that stands for it."""
        lines: dict[tuple[str, int], dict[str, float]] = {}
        stages: list[int] = []
        for lots, sizes, rate in zip(layout.lot_types, layout.sizes, rates, strict=True):
            length, shares = len(layout.fab.routes[lots.route]), size_shares(lots)
            for wafers, size in sizes.items():
                first = size.first_stage
                if (lots.route, wafers) not in lines:
                    place = {"first": len(stages), "end": len(stages) + length}
                    lines[lots.route, wafers] = place | {"wafers": wafers, "rate": 0.0}
                    stages += range(first, first + length)
                line = lines[lots.route, wafers]
                line["rate"] += rate * shares.get(wafers, 0.0)
                self.step_of[first : first + length] = np.arange(line["first"], line["end"])
        table = np.zeros(len(lines), LINE)
        for name in ("first", "end", "wafers", "rate"):
            table[name] = [line[name] for line in lines.values()]
        return table, stages

    def _follow_dedication(self, layout: Layout) -> list[int]:
        bindings = [-1] * len(layout.stages)
        for stage in reversed(layout.stages):  # So that the nearest dedicated stage wins.
            if stage.same_tool_as < 0:
                continue
            dedicated, nearness = self.steps[self.step_of[stage.index]], np.ones(2)
            for index in range(stage.index, stage.same_tool_as, -1):
                step = self.steps[self.step_of[index]]
                if index < stage.index:
                    nearness *= step["discount"][:FAR]
                bindings[index] = stage.same_tool_as
                step["dedicated_work"] = dedicated["tool_time"] * dedicated["chance"]
                step["dedicated_nearness"] = nearness
        return bindings


def _steps_of(layout: Layout, indices: list[int]) -> np.ndarray:
    stages, columns = [layout.stages[index] for index in indices], layout.columns[indices]
    steps = np.zeros(len(stages), STEP)
    for name in ("group", "setup", "min_run", "load", "binds"):
        steps[name] = [getattr(stage, name) for stage in stages]
    for name in ("family", "min_wafers", "max_wafers"):
        steps[name] = columns[name]
    steps["chance"] = layout.route_steps["sampling"][indices]
    steps["work"] = steps["chance"] * columns["process_time"]
    tools = np.array([group.tools for group in layout.fab.groups.values()])
    steps["tool_time"] = steps["load"] * tools[steps["group"]]
    steps["tool_share"] = steps["tool_time"] / np.where(steps["work"], columns["process_time"], 1)
    steps["setup_time"] = [max(stage.changeovers) / HOUR for stage in stages]
    steps["limit"] = [stage.limit / HOUR for stage in stages]
    steps["limit_to"] = [
        row + stage.limit_to - stage.index if stage.limit_to >= 0 else -1
        for row, stage in enumerate(stages)
    ]
    return steps


def _groups_of(layout: Layout, rates: list[float]) -> np.ndarray:
    groups = np.zeros(len(layout.groups), GROUP)
    groups["tools"] = [group.tools for group in layout.fab.groups.values()]
    groups["first_tool"] = np.cumsum(groups["tools"]) - groups["tools"]
    setups = [len(own) for own in layout.setups.values()]
    groups["first_setup"] = np.cumsum(setups) - setups  # In a count over all groups.
    # Without a stream of releases, loads say only which groups are the busiest.
    per_minute = [rate / HOUR for rate in rates] if any(rates) else [1.0] * len(rates)
    loads = np.array([*planned_loads(layout.fab, per_minute, setups=False).values()])
    groups["load"] = loads / (max(loads.max(), 1.0 if any(rates) else 0.0) or 1.0)
    return groups
