"""Turn plain data into a `Fab`, checking what no single field can: references and feasibility."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any

from pydantic import ValidationError

from fabdispatch.datasets.fab.model import (
    FORMAT,
    MAX_LOTS,
    Change,
    Fab,
    Place,
    PlacedError,
    Step,
    StepName,
    expected_visits,
    step_index,
)
from fabdispatch.errors import InputError, unknown

MAX_TOOLS = 20_000
MAX_STAGES = 500_000  # Steps, summed over lot types and their sizes.
MAX_VISITS = 100_000  # Of one lot, on average, rework included.
MAX_SETUPS = 1_000  # In one group.
MAX_LOCATIONS = 500


def spell(place: Place) -> str:
    """A path of keys as users count it: ("routes", "a", 2) is `routes.a[3]`."""
    return "".join(f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in place)[1:]


def build_fab(data: dict[str, Any], locate: Callable[[Place], str] = spell) -> Fab:
    """Validate `data`. A fault is reported at `locate(path of keys)`, such as a file and line."""
    version = next((data[key] for key in data if str(key).lower() == "format"), FORMAT)
    try:
        if isinstance(version, int) and version > FORMAT:
            raise PlacedError(("format",), f"format {version} needs a newer fabdispatch; upgrade")
        fab = _parse(data)
        _check_routes(fab)
        _check_lot_types(fab)
        _check_groups(fab)
        _check_batches(fab)
    except PlacedError as error:
        raise InputError(f"{locate(error.place) or 'the model'}: {error}") from None
    return fab


def _parse(data: dict[str, Any]) -> Fab:
    try:
        return Fab.model_validate(data)
    except ValidationError as failure:
        error = failure.errors()[0]
    # Pydantic ends the path with a mark for a bad key, or with the branch of a union it tried.
    place = error["loc"]
    if place[-1:] == ("[key]",) or (place[-1:] == ("str",) and error["type"] == "string_type"):
        place = place[:-1]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, PlacedError):
        raise PlacedError(place + cause.place, str(cause))
    if cause:
        raise PlacedError(place, str(cause))
    if error["type"] == "missing":
        raise PlacedError(place[:-1], f"the key {place[-1]!r} is missing; add it")
    expected = {
        "tuple_type": "expected a list in [ ]",
        "model_type": "expected a table in { }",
        "dict_type": "expected a table in { }",
    }.get(error["type"], error["msg"].replace("Input should", "should"))
    raise PlacedError(place, f"{expected}, got {error['input']!r:.60}")


def _index(route: Sequence[Step], name: StepName, place: Place) -> int:
    try:
        return step_index(route, name)
    except ValueError as error:
        raise PlacedError(place, str(error)) from None


def _at_most(count: float, limit: int, what: str, place: Place) -> None:
    if not count <= limit:
        raise PlacedError(place, f"{count:,.0f} {what} is over the limit of {limit:,}")


def _check_routes(fab: Fab) -> None:
    for name, route in fab.routes.items():
        names: set[str | None] = set()
        for index, step in enumerate(route):
            here: Place = ("routes", name, index)
            if step.group not in fab.groups:
                raise PlacedError((*here, "group"), unknown("tool group", step.group, fab.groups))
            if step.name and step.name in names:
                raise PlacedError((*here, "name"), f"two steps are named {step.name!r}; rename one")
            names.add(step.name)
            if step.rework and _index(route, step.rework.to, (*here, "rework")) > index:
                raise PlacedError((*here, "rework"), "rework must go to this or an earlier step")
            limit = (*here, "queue_limit")
            if step.queue_limit and _index(route, step.queue_limit.to, limit) <= index:
                raise PlacedError(limit, "a queue-time limit must end at a later step")
            if step.same_tool_as is not None:
                here = (*here, "same_tool_as")
                source = _index(route, step.same_tool_as, here)
                if source >= index or route[source].group != step.group:
                    raise PlacedError(here, f"name an earlier step on tool group {step.group!r}")
        _at_most(sum(expected_visits(route)), MAX_VISITS, "visits a lot", ("routes", name))


def _check_lot_types(fab: Fab) -> None:
    for name, lots in fab.lot_types.items():
        if lots.route not in fab.routes:
            raise PlacedError(
                ("lot_types", name, "route"), unknown("route", lots.route, fab.routes)
            )
        for index, initial in enumerate(lots.wip):
            _index(fab.routes[lots.route], initial.step, ("lot_types", name, "wip", index, "step"))
    types, place = fab.lot_types.values(), ("lot_types",)
    if not any(lots.releases or lots.schedules or lots.wip for lots in types):
        raise PlacedError(place, "no lot ever enters; give a lot type 'releases' or 'wip'")
    steps = sum(len(fab.routes[lots.route]) * len(lots.supply()) for lots in types)
    _at_most(steps, MAX_STAGES, "steps", place)
    _at_most(sum(w.lots for lots in types for w in lots.wip), MAX_LOTS, "initial lots", place)


def _check_changes(changes: Sequence[Change], kind: str, known: Collection[str], at: Place) -> None:
    seen = set()
    for index, change in enumerate(changes):
        for key, name in (("from", change.origin), ("to", change.to)):
            if name is not None and name not in known:
                raise PlacedError((*at, index, key), unknown(kind, name, sorted(known)))
        if (change.origin, change.to) in seen:
            raise PlacedError((*at, index), "an earlier entry has the same ends; remove one")
        seen.add((change.origin, change.to))


def _check_groups(fab: Fab) -> None:
    _at_most(sum(group.tools for group in fab.groups.values()), MAX_TOOLS, "tools", ("groups",))
    locations = {group.location for group in fab.groups.values()}
    _at_most(len(locations), MAX_LOCATIONS, "locations", ("groups",))
    _check_changes(fab.transport, "location", locations, ("transport",))
    setups = defaultdict(set)
    for route in fab.routes.values():
        for step in route:
            if step.setup:
                setups[step.group].add(step.setup)
    for name, group in fab.groups.items():
        _at_most(len(setups[name]), MAX_SETUPS, "setups", ("groups", name))
        _check_changes(group.setups, "setup", setups[name], ("groups", name, "setups"))
        for setup in group.min_run:
            if setup not in setups[name]:
                place = ("groups", name, "min_run", setup)
                raise PlacedError(place, unknown("setup", setup, sorted(setups[name])))


def _check_batches(fab: Fab) -> None:
    families: dict[Any, tuple[Place, Step, list[dict[int, float]]]] = {}
    for name, route in fab.routes.items():
        supplies = [lots.supply() for lots in fab.lot_types.values() if lots.route == name]
        for index, step in enumerate(route):
            if step.batch:
                here: Place = ("routes", name, index, "batch")
                key = (step.group, step.batch.family or here)
                place, first, members = families.setdefault(key, (here, step, []))
                members += supplies
                for field in ("batch", "time", "interval", "setup", "setup_time", "setup_when"):
                    if getattr(step, field) != getattr(first, field):
                        other = f"{spell(place[:-1])} of the same family"
                        raise PlacedError(here, f"{field!r} must be the same as in {other}")
    for place, step, members in families.values():
        assert step.batch
        low, high = step.batch.min_wafers, step.batch.max_wafers
        sizes = [size for supply in members for size in supply]
        if sizes and max(sizes) > high:
            raise PlacedError(place, f"a lot of {max(sizes)} wafers does not fit; raise max_wafers")
        if not sizes or fab.groups[step.group].batch_wait is not None:
            continue
        fix = "lower min_wafers, or give the tool group a batch_wait"
        unit = math.gcd(*sizes)
        if high // unit * unit < low:
            reason = f"no number of whole lots makes {low} to {high} wafers"
            raise PlacedError(place, f"this batch can never fill: {reason}; {fix}")
        wafers = sum(size * lots for supply in members for size, lots in supply.items())
        if 0 < wafers < low:
            reason = f"only {wafers} wafers ever enter the fab for it"
            raise PlacedError(place, f"this batch can never fill: {reason}; {fix}")
