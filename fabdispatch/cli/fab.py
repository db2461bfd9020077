"""Commands that run a fab and, with --jobshop, job shops."""

from importlib.resources import files
from typing import Any

import click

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
    options.call("demo", **arguments)


@click.command()
@options.fab
@click.option("--jobshop", metavar="10x10", help="Record on random job shops of this size instead.")
@click.option("--policy", help=f"{options.EITHER}  [default: expert, or cpsat]")
@click.option("--decisions", default=100_000, help="How many real choices to record.")
@click.option("--out", required=True, metavar="LOG", help="The Parquet file to write.")
@click.option(
    "--features", help="full or paper; job shops: basic or lookahead.  [default: the policy's]"
)
@click.option("--days", default=365.0, help="The longest that an episode may run.")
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
    options.call_for_shop("record", **arguments)


@click.command()
@click.option(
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
@click.option("--days", default=30.0, help="Days measured, after the warm-up.")
@options.warmup
@click.option("--replications", default=20, help="Seeds to run each policy on.")
@click.option("--empty", is_flag=True, help="Start without the model's initial lots.")
@options.control
@click.option(
    "--add-tool",
    "add_tools",
    multiple=True,
    metavar="GROUP",
    help="Also run with one more tool in this group; may be repeated.",
)
@options.generator
@options.candidates
@options.samples
@options.independent
@options.seconds
@options.moves
@click.option("--report", metavar="HTML", help="Also write a page with plots.")
@click.option("--seed", type=int, help="The first seed.  [default: the first test seed]")
@options.workers
@options.as_json
def evaluate(**arguments: Any) -> None:
    """Compare policies on the same seeds, or the same job shops."""
    options.call_for_shop("evaluate", **arguments)


@click.command()
@options.fab
@click.option("--day", type=float, help="Whose release rates count.  [default: the warm-up's last]")
@options.as_json
def capacity(**arguments: Any) -> None:
    """Add up a fab's release rates, process times and loads."""
    options.call("capacity", **arguments)


@click.command()
@click.argument("name", type=click.Choice(["default", "minifab"]), default="default")
def fab(name: str) -> None:
    """Print a built-in fab's TOML file, to copy and edit."""
    click.echo(
        files("fabdispatch.datasets").joinpath("fabs", f"{name}.toml").read_bytes(), nl=False
    )
