"""The `dagger` command."""

from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options
from fabdispatch.cli.train import device, epochs, network


@click.command()
@options.fab
@click.option("--policy", default="expert", help=f"The teacher. {options.POLICIES}")
@click.option("--decisions", default=100_000, help="How many to ask about, over all rounds.")
@click.option("--rounds", default=3, help="The teacher drives the first, the learner the rest.")
@options.model_out
@network
@epochs
@options.warmup
@options.control
@device
@options.seed
@options.workers
@options.as_json
def dagger(**arguments: Any) -> None:
    """Learn from a teacher that can be asked about the learner's own situations."""
    options.call(fabdispatch.dagger, progress=True, **arguments)
