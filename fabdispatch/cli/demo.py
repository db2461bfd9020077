"""The `demo` command."""

from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options


@click.command()
@click.option("--out", default="demo", metavar="DIR", help="Where the log, model and report go.")
@click.option("--decisions", default=50_000, help="How many to record.")
@click.option("--replications", default=10, help="Seeds to compare on.")
@options.seed
@options.workers
@options.as_json
def demo(**arguments: Any) -> None:
    """Record the expert, learn from it, and compare with the rules."""
    options.call(fabdispatch.demo, progress=True, **arguments)
