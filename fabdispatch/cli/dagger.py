"""The `dagger` command."""

from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options
from fabdispatch.cli.record import features, jobshop
from fabdispatch.cli.train import device, epochs, network


@click.command()
@options.fab
@jobshop
@click.option("--policy", help=f"The teacher. {options.EITHER}  [default: expert, or cpsat]")
@click.option("--decisions", default=100_000, help="How many to ask about, over all rounds.")
@click.option("--rounds", default=3, help="The teacher drives the first, the learner the rest.")
@options.model_out
@network
@features
@epochs
@options.warmup
@options.control
@options.generator
@options.candidates
@options.seconds
@options.moves
@device
@options.seed
@options.workers
@options.as_json
def dagger(**arguments: Any) -> None:
    """Learn from a teacher that can be asked about the learner's own situations."""
    given = options.given(arguments)
    function = fabdispatch.dagger_jobshop if "jobshop" in given else fabdispatch.dagger
    options.call(function, progress=True, **given)
