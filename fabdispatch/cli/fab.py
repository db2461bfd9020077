"""Commands that print and check a fab's file."""

from importlib.resources import files
from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options


@click.command()
@options.fab
@click.option("--day", type=float, help="Whose release rates count.  [default: the warm-up's last]")
@options.as_json
def capacity(**arguments: Any) -> None:
    """Add up a fab's release rates, process times and loads."""
    options.call(fabdispatch.capacity, **arguments)


@click.command()
@click.argument("name", type=click.Choice(["default", "minifab"]), default="default")
def fab(name: str) -> None:
    """Print a built-in fab's TOML file, to copy and edit."""
    click.echo(
        files("fabdispatch.datasets.fab").joinpath("built_in", f"{name}.toml").read_bytes(),
        nl=False,
    )
