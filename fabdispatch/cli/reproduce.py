"""Commands that repeat a paper's experiment."""

from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options


@click.group()
def reproduce() -> None:
    """Repeat a paper's experiment, and print its table beside ours."""


@reproduce.command()
@click.option("--quick", is_flag=True, help="A small version, which takes under two minutes.")
@click.option(
    "--out",
    default="selection",
    metavar="DIR",
    help="Where the log, the figure and finished cells go; a second run resumes from them.",
)
@options.seed
@options.local_workers
@options.as_json
def selection(**arguments: Any) -> None:
    """Table 2 and Figure 3 of "Learning to Select"."""
    options.call(fabdispatch.reproduce_selection, progress=True, **arguments)


@reproduce.command()
@click.option("--quick", is_flag=True, help="Use 250 labels of each size, which takes seconds.")
@options.seed
@options.local_workers
@options.as_json
def efficiency(**arguments: Any) -> None:
    """Table 3 of Mirshekarian and Šormaz, on job-shop efficiency."""
    options.call(fabdispatch.reproduce_efficiency, progress=True, **arguments)
