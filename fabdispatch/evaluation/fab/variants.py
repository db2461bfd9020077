"""Changed fabs to set beside a fab: the user's own, with one more tool, or at another load."""

from collections.abc import Mapping
from numbers import Real
from os import PathLike
from typing import Any

from fabdispatch.datasets.fab.model import Fab
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.errors import InputError, require_within, unknown


def _with_one_more(fab: Fab, name: str) -> Fab:
    if name not in fab.groups:
        raise InputError(unknown("tool group", name, fab.groups))
    larger = fab.groups[name].model_copy(update={"tools": fab.groups[name].tools + 1})
    return load_fab(fab.model_copy(update={"groups": fab.groups | {name: larger}}))


def at_load(fab: Fab, load: float) -> Fab:
    """The fab with its releases `load` times as frequent.

    Lead times, initial lots and the spacing of lots within one release stay as they are.

    Args:
        fab: The fab.
        load: The factor on its release rates.

    Returns:
        The changed fab.
    """
    require_within("load", load, 0.01, 10)
    if load == 1:
        return fab

    def sooner(time: Any) -> Any:
        if isinstance(time, dict):  # A distribution, all of whose parameters are times.
            return {law: sooner(times) for law, times in time.items()}
        return [*map(sooner, time)] if isinstance(time, list | tuple) else time / load

    model = fab.model_dump(exclude_defaults=True)
    for lots in model["lot_types"].values():
        for release in (*lots.get("releases", ()), *lots.get("schedules", ())):
            release |= {key: sooner(release[key]) for key in ("at", "every") if key in release}
    loaded = load_fab(model)
    if loaded == fab:
        raise InputError(f"`load=` changes nothing: {fab.name} releases no lot after time zero")
    return loaded


def listed(values: Any) -> list[Any]:
    """A list of the one value given, or of the several."""
    single = isinstance(values, str | PathLike | Mapping | Fab | Real)
    return [values] if single else list(values)


def variants_of(fab: Fab, sources: list[FabSource], add_tools: list[str]) -> dict[str, Fab]:
    """The changed fabs to compare with `fab`.

    Args:
        fab: The fab that they are compared with.
        sources: The user's changed copies.
        add_tools: Tool groups, each of which in turn gets one more tool.

    Returns:
        Each changed fab, by its label in the tables.
    """
    found = {f"+1 {name}": _with_one_more(fab, name) for name in add_tools}
    for source in sources:
        variant = load_fab(source)
        # A copied file often keeps the original's name.
        label = str(source) if isinstance(source, str | PathLike) else variant.name
        if variant.lot_types.keys() != fab.lot_types.keys():
            raise InputError(
                f"{label} must have the lot types of {fab.name} ({', '.join(fab.lot_types)}), "
                "since runs are paired and judged by them; a type with no releases is allowed"
            )
        found[f"{label} ({len(found) + 1})" if label in found else label] = variant
    return found
