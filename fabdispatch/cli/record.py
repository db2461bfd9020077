"""The `record` command."""

from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options

jobshop = click.option(
    "--jobshop", metavar="10x10", help="Use random job shops of this size instead."
)
features = click.option(
    "--features",
    help="paper, full or lookahead; job shops: basic or lookahead.  [default: the policy's]",
)


@click.command()
@options.fab
@jobshop
@click.option("--policy", help=f"{options.EITHER}  [default: expert, or cpsat]")
@click.option("--decisions", default=100_000, help="How many real choices to record.")
@click.option("--out", required=True, metavar="LOG", help="The Parquet file to write.")
@features
@options.for_fabs("--days", default=365.0, help="The longest that an episode may run.")
@options.warmup
@options.control
@options.generator
@options.candidates
@options.seconds
@options.moves
@options.seed
@options.workers
@options.as_json
def record(**arguments: Any) -> None:
    """Write a policy's decisions to a log."""
    given = options.given(arguments)
    function = fabdispatch.record_jobshop if "jobshop" in given else fabdispatch.record
    options.call(function, progress=True, **given)
