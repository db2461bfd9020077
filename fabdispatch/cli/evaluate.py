"""The `evaluate` command."""

from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options


@click.command()
@options.for_fabs(
    "--fab",
    multiple=True,
    help=f"{options.FABS} Repeat it to compare changed copies with the first.  [default: default]",
)
@click.option(
    "--jobshop", metavar="SUITE", help="taillard, a folder, a file, or a size such as 15x15."
)
@click.option(
    "--policy",
    "policies",
    multiple=True,
    help=f"{options.EITHER} Repeat it to compare with the first.  [default: model, or mwr]",
)
@options.warmup
@options.for_fabs(
    "--settle",
    type=float,
    help="Days that each policy runs before those that count.  [default: by cycle time]",
)
@options.for_fabs("--days", type=float, help="Days measured.  [default: 30, or by cycle time]")
@click.option(
    "--replications", type=int, help="Seeds to run each policy on.  [default: 20, or by cycle time]"
)
@options.for_fabs("--empty", is_flag=True, help="Start without the model's initial lots.")
@options.control
@options.for_fabs(
    "--add-tool",
    "add_tools",
    multiple=True,
    metavar="GROUP",
    help="Also run with one more tool in this group; may be repeated.",
)
@options.for_fabs(
    "--conwip",
    type=int,
    multiple=True,
    metavar="LOTS",
    help="Also run with at most this many lots let in; may be repeated.",
)
@options.for_fabs(
    "--workload",
    type=float,
    multiple=True,
    metavar="HOURS",
    help="Also run with lots let in only while each bottleneck tool has less work to come than "
    "this; may be repeated.",
)
@options.for_fabs(
    "--hold",
    type=float,
    multiple=True,
    metavar="MINUTES",
    help="Also run with tools held idle this long for a coming lot that fills a batch or spares a "
    "setup; may be repeated.",
)
@options.for_fabs(
    "--load",
    type=float,
    multiple=True,
    metavar="FACTOR",
    help="Multiply release rates by this. Repeat it for the operating curve.  [default: 1]",
)
@options.generator
@options.candidates
@options.samples
@options.independent
@options.seconds
@options.moves
@options.columns
@options.shop_sheet
@click.option("--report", metavar="HTML", help="Also write a page with plots.")
@click.option("--out", metavar="CSV", help="Also write a table with one row for each run.")
@click.option("--seed", type=int, help="The first seed.  [default: the first test seed]")
@options.workers
@options.as_json
def evaluate(**arguments: Any) -> None:
    """Compare policies on the same seeds, or the same job shops."""
    given = options.given(arguments)
    function = fabdispatch.evaluate_jobshop if "jobshop" in given else fabdispatch.evaluate
    options.call(function, progress=True, **given)
