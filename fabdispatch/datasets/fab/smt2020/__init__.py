"""Read a folder in the layout of the SMT2020 testbed. `docs/smt2020.md` gives the mapping."""

from pathlib import Path

from fabdispatch.datasets.fab.checks import build_fab
from fabdispatch.datasets.fab.model import Fab
from fabdispatch.datasets.fab.smt2020.calendars import attach_calendars
from fabdispatch.datasets.fab.smt2020.folder import Folder
from fabdispatch.datasets.fab.smt2020.lots import read_lot_types
from fabdispatch.datasets.fab.smt2020.routes import read_routes
from fabdispatch.datasets.fab.smt2020.tools import add_setups, read_groups, read_transport

__all__ = ["read_smt2020"]


def read_smt2020(folder: Path) -> Fab:
    """Read and check a model. A fault is reported by file, line and column.

    Args:
        folder: The model's folder, one above it, or a zip of either.
    """
    source = Folder(folder)
    groups, families = read_groups(source)
    parts = read_routes(source, families)
    routes = {route.name: route for route in parts.values()}
    add_setups(source, groups, families, routes.values())
    attach_calendars(source, groups, families)
    data = {
        "name": source.name,
        "transport": read_transport(source),
        "groups": groups,
        "routes": {name: route.steps for name, route in routes.items()},
        "lot_types": read_lot_types(source, parts),
    }
    return build_fab(data, source.locate)
