"""The `solve` command."""

from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options


@click.command()
@click.argument("instances", nargs=-1, required=True, metavar="INSTANCE...")
@click.option("--policy", default="tabu", help=options.JOBSHOP_POLICIES)
@options.candidates
@options.samples
@options.independent
@options.seconds
@options.moves
@options.columns
@options.shop_sheet
@click.option("--out", metavar="CSV", help="Write the schedules, a row for each operation.")
@click.option("--gantt", metavar="PNG", help="Draw the schedules.")
@options.seed
@options.workers
@options.as_json
def solve(**arguments: Any) -> None:
    """Schedule job shops: ta01 to ta80, or files."""
    options.call(fabdispatch.solve_many, progress=True, **arguments)
