"""Random fabs of many sizes, loads and time scales, for training and testing general policies.

A product's route is a run of layers, and a layer is a short sequence of tool groups, so routes
re-enter the same groups. Tool counts and process times are then set to give each group its load.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fabdispatch._util.hashing import lottery
from fabdispatch.datasets.fab.model import Fab
from fabdispatch.errors import require_within

GENERATED = "generated"
T = TypeVar("T")
_WAFERS = 25
# How common each kind of tool group is, after the one plain group that every fab has.
_KINDS = ("plain",) * 9 + ("batch", "batch", "setups", "reticles", "sampled") + ("min_run",) * 2


class _Dice:
    """Draws that mean the same under every version of Python and NumPy."""

    def __init__(self, seed: int) -> None:
        self.seed, self.count = seed, 0

    def between(self, low: float, high: float) -> float:
        self.count += 1
        return low + (high - low) * lottery(self.seed, self.count)

    def log_between(self, low: float, high: float) -> float:
        return math.exp(self.between(math.log(low), math.log(high)))

    def whole(self, low: int, high: int) -> int:
        return int(self.between(low, high + 1))

    def chance(self, probability: float) -> bool:
        return self.between(0, 1) < probability

    def pick(self, options: Sequence[T]) -> T:
        return options[self.whole(0, len(options) - 1)]


@dataclass
class _Group:
    """A tool group in the making. Times are in units of a typical step."""

    name: str
    kind: str
    time: float
    batch_lots: int = 1
    least_lots: int = 1
    shared_batches: bool = False  # Whether different products and layers may share a batch.
    setup_time: float = 0.0
    min_run: int = 0
    dedicates: bool = False
    steps: list[tuple[dict[str, Any], float]] = field(default_factory=list)  # With their shares.


def generate_fab(
    seed: int = 0,
    *,
    tools: int | None = None,
    load: float | None = None,
    step_minutes: float | None = None,
) -> Fab:
    """A random fab with setups, batches, dedication, queue-time limits, outages and hot lots.

    Args:
        seed: Decides everything that is not given.
        tools: About how many tools it has; by default, from 12 to 120.
        load: The busiest group's share of its time up; by default, from 0.8 to 0.97.
        step_minutes: How long a typical step takes; by default, from 5 to 200.

    Returns:
        The model, named "generated:SEED".
    """
    require_within("seed", seed, 0, 2**63 - 1)
    dice = _Dice(int(seed))
    drawn = dice.log_between(12, 120), dice.between(0.8, 0.97), dice.log_between(5, 200)
    size, load, unit = (
        own if given is None else given
        for own, given in zip(drawn, (tools, load, step_minutes), strict=True)
    )
    require_within("tools", size, 4, 5000)
    require_within("load", load, 0.1, 1.5)
    require_within("step_minutes", unit, 0.1, 10_000)

    count = max(round(dice.between(1.3, 2.4) * math.sqrt(size)), 3)
    groups = [_group(dice, number) for number in range(count)]
    if dice.chance(0.5):  # As lithography is: large, slow, in every layer, and dedicated.
        groups[1] = _Group("litho", "litho", dice.between(1.5, 3), dedicates=True)
    layers = _layers(dice, groups)
    weights = [dice.log_between(1, 4) for _ in range(dice.pick((1, 2, 2, 3, 3, 4, 6, 9)))]
    shares = {f"product_{k + 1}": weight / sum(weights) for k, weight in enumerate(weights)}
    routes = {name: _route(dice, layers, share, unit) for name, share in shares.items()}

    used = [group for group in groups if group.steps]
    rate = load * 0.8 * size / sum(_work(group) for group in used)
    bottleneck = max(
        used, key=lambda group: (group.kind not in ("batch", "min_run")) * _work(group)
    )
    loads = {g.name: load * (1 if g is bottleneck else dice.between(0.75, 1)) for g in used}
    models = {group.name: _equip(dice, group, rate, loads[group.name], unit) for group in used}
    raw = max(sum(step["time"] for step in route) for route in routes.values())
    spread = dice.pick((0.05, 0.05, 0.2, 0.5))
    for route in routes.values():
        for step in route:
            step["time"] = {"uniform": [step["time"] * (1 - spread), step["time"] * (1 + spread)]}
    move = dice.between(0.02, 0.2) * unit
    return Fab.model_validate(
        {
            "name": f"{GENERATED}:{seed}",
            "warmup": 8 * raw,
            "transport": [{"time": {"uniform": [0.7 * move, 1.3 * move]}}],
            "groups": models,
            "routes": routes,
            "lot_types": _lot_types(dice, shares, rate / unit),
        }
    )


def _group(dice: _Dice, number: int) -> _Group:
    kind = dice.pick(_KINDS) if number else "plain"
    group = _Group(f"{kind}_{number + 1}", kind, dice.log_between(0.35, 1.8))
    if kind == "batch":
        group.time, group.batch_lots = dice.between(3, 7), dice.whole(3, 6)
        group.least_lots = dice.pick((1, group.batch_lots - 1, group.batch_lots - 1))
        group.shared_batches = dice.chance(0.4)
    elif kind in ("setups", "reticles"):
        group.setup_time = group.time * dice.log_between(0.08, 0.5)
        group.dedicates = kind == "reticles"
    elif kind == "min_run":
        group.setup_time, group.min_run = group.time * dice.between(0.5, 2), dice.whole(2, 7)
    return group


def _layers(dice: _Dice, groups: list[_Group]) -> list[list[_Group]]:
    """Each layer visits some of the groups, in one order, as a process flow does."""
    flow = sorted(groups, key=lambda _: dice.between(0, 1))
    chance = min(dice.between(5, 11) / len(groups), 0.9)
    layers = [
        [group for group in flow if dice.chance(chance) or group.kind == "litho"]
        for _ in range(dice.whole(3, 9))
    ]
    return [layer or groups[:1] for layer in layers]


def _route(
    dice: _Dice, layers: list[list[_Group]], share: float, unit: float
) -> list[dict[str, Any]]:
    route: list[dict[str, Any]] = []
    last_visit: dict[str, int] = {}
    for number, layer in enumerate(layers):
        if number > 1 and dice.chance(0.25):
            continue
        for group in layer:
            step: dict[str, Any] = {"group": group.name}
            step["time"] = group.time * dice.between(0.7, 1.3)
            if group.kind == "batch":
                limits = {"min_wafers": group.least_lots, "max_wafers": group.batch_lots}
                step["batch"] = {key: lots * _WAFERS for key, lots in limits.items()}
                if group.shared_batches:
                    step["batch"]["family"], step["time"] = f"recipe {number % 2}", group.time
            elif group.kind == "sampled":
                step["sampling"] = dice.between(0.2, 0.8)
            elif group.setup_time:
                step["setup"] = f"recipe {number if group.dedicates else dice.whole(1, 3)}"
            if group.dedicates and group.name in last_visit and dice.chance(0.7):
                step["same_tool_as"] = last_visit[group.name]
            if route and "sampling" not in step | route[-1] and dice.chance(0.08):
                steps = dice.between(8, 20) if group.kind == "batch" else dice.log_between(1.5, 10)
                route[-1]["queue_limit"] = {"to": len(route) + 1, "time": steps * unit}
            route.append(step)
            last_visit[group.name] = len(route)
            group.steps.append((step, share))
    return route


def _work(group: _Group) -> float:
    """The tool time that one released lot brings, with a setup for each run of lots."""
    setup = group.setup_time / max(group.min_run, 2)
    return sum(
        share * step.get("sampling", 1) * (step["time"] + setup) / group.batch_lots
        for step, share in group.steps
    )


def _equip(dice: _Dice, group: _Group, rate: float, load: float, unit: float) -> dict[str, Any]:
    """The group's tools and outages. Its steps' times become minutes, stretched to give `load`."""
    down, serviced = dice.between(0.01, 0.1), dice.pick((0, 0.02, 0.05))
    # Batches that start short of full, and runs that wait for lots, take more than the sum says.
    room = load * (1 - down - serviced) * (0.85 if group.kind in ("batch", "min_run") else 1)
    needed = rate * _work(group) / room
    tools = max(round(needed), 1)
    minutes = unit * min(tools / needed, 1.5)
    for step, _ in group.steps:
        step["time"] *= minutes
    repair = dice.log_between(1.5, 8) * unit
    uptime = repair / down - repair
    failures = {"uptime": {"exponential": uptime}, "repair": {"exponential": repair}}
    model: dict[str, Any] = {"tools": tools, "breakdowns": [failures]}
    if serviced:
        duration = dice.between(3, 10) * unit
        model["maintenance"] = [{"every": duration / serviced, "duration": duration}]
    if group.kind == "batch" and dice.chance(0.7):
        model["batch_wait"] = dice.between(8, 30) * unit
    if group.setup_time:
        model |= {"setups": [{"time": group.setup_time * minutes}], "wake": "least_setup"}
    if group.min_run:
        model["min_run"] = {step["setup"]: group.min_run for step, _ in group.steps}
        model["min_run_wait"] = dice.log_between(0.3, 20) * unit
    return model


def _lot_types(dice: _Dice, shares: dict[str, float], rate: float) -> dict[str, Any]:
    """`rate` is lots a minute, of all products together."""
    pattern = dice.pick(("even", "even", "random", "campaigns"))
    due = {"due_factor": dice.between(1.8, 3.2)} if dice.chance(0.9) else {}
    first = next(iter(shares))  # The product that has hot lots, if any does.
    hot_share = min(dice.pick((0, 0.025, 0.025, 0.06)), shares[first] / 2)
    most_weight = dice.pick((1, 1, 1, 2))
    lot_types: dict[str, Any] = {}
    for name, share in shares.items():
        gap = 1 / (rate * (share - hot_share * (name == first)))
        lots = dice.whole(3, 10) if pattern == "campaigns" else 1
        every = {"exponential": gap} if pattern == "random" else gap * lots
        release = {"at": dice.between(0, gap * lots), "every": every, "lots": lots}
        weight = dice.between(1, most_weight)
        lot_types[name] = {"route": name, "weight": weight, "releases": [release], **due}
    if hot_share:
        release = {"every": {"exponential": 1 / (rate * hot_share)}}
        hot = {"priority": 1, "weight": dice.whole(2, 3), "releases": [release]}
        lot_types[f"hot_{first}"] = {"route": first, **hot, **dict.fromkeys(due, 1.6)}
    return lot_types
