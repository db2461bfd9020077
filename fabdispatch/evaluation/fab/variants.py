"""Changed fabs to set beside a fab: the user's own, or the same with one more tool."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

from fabdispatch.datasets.fab.model import Fab
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.errors import InputError, unknown


def _with_one_more(fab: Fab, name: str) -> Fab:
    if name not in fab.groups:
        raise InputError(unknown("tool group", name, fab.groups))
    larger = fab.groups[name].model_copy(update={"tools": fab.groups[name].tools + 1})
    return load_fab(fab.model_copy(update={"groups": fab.groups | {name: larger}}))


def listed(sources: Any) -> list[Any]:
    return [sources] if isinstance(sources, str | PathLike | Mapping | Fab) else list(sources)


def variants_of(fab: Fab, sources: list[FabSource], add_tools: list[str]) -> dict[str, Fab]:
    """Each variant by its label in the tables."""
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
