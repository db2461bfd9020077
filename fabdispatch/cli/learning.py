"""Commands that learn from a log."""

from typing import Any

import click

from fabdispatch.cli import options


@click.command()
@click.argument("log")
@click.option("--out", required=True, metavar="FILE", help="The model file to write.")
@click.option("--model", default="vlcnn", help="The network.")
@click.option("--epochs", default=40, help="The most passes over the log; it may stop earlier.")
@click.option("--device", default="cpu", help="cpu, or a torch device such as cuda.")
@options.seed
@options.as_json
def train(**arguments: Any) -> None:
    """Learn to imitate the choices in a log."""
    options.call("train", **arguments)
