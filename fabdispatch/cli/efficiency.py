"""Commands of the efficiency module."""

from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options

instances = click.argument("instances", nargs=-1, required=True, metavar="INSTANCE...")


@click.group()
def efficiency() -> None:
    """Predict how well a job shop's optimal schedule uses its machines."""


@efficiency.command()
@instances
@options.columns
@options.shop_sheet
@options.as_json
def features(**arguments: Any) -> None:
    """The paper's 90 features: of ta01 to ta80, or files."""
    options.call(fabdispatch.efficiency.compute_features, **arguments)


@efficiency.command()
@instances
@options.columns
@options.shop_sheet
@click.option("--effort", default="search", help="paper, fast or search.")
@click.option("--model", metavar="FILE", help="From `efficiency train`.  [default: the shipped]")
@options.workers
@options.as_json
def predict(**arguments: Any) -> None:
    """The class and the optimal makespan, without a proof."""
    options.call(fabdispatch.efficiency.predict, progress=True, **arguments)


@efficiency.command()
@click.argument("instances", nargs=-1, metavar="[INSTANCE]...")
@options.columns
@options.shop_sheet
@click.option("--size", "sizes", multiple=True, metavar="10x10", help="May be repeated.")
@click.option("--count", type=int, help="Random instances of each size.  [default: 1000]")
@click.option("--generator", help="uniform (the paper's), taillard or dmu.  [default: uniform]")
@click.option("--seconds", default=120.0, help="The limit for each instance.")
@click.option("--settle", default=0.0, help="More seconds for each whose class is still in doubt.")
@click.option("--out", required=True, metavar="CSV", help="The labels file to add to.")
@click.option("--seed", type=int, help="The first random instance's seed.  [default: 0]")
@options.workers
@options.as_json
def label(**arguments: Any) -> None:
    """Solve random instances, or your own. A killed run resumes."""
    options.call(fabdispatch.efficiency.label, progress=True, **arguments)


@efficiency.command()
@click.argument("labels", required=False)
@options.model_out
@options.workers
@options.as_json
def train(**arguments: Any) -> None:
    """Fit each size in a labels file; by default, the shipped one."""
    options.call(fabdispatch.efficiency.train, progress=True, **arguments)


@efficiency.command()
@click.argument("labels", required=False)
@click.option("--size", metavar="10x10", help="Whose labels to use.  [default: the commonest]")
@click.option("--plot", metavar="PNG", help="Draw the first twenty.")
@options.as_json
def rank(**arguments: Any) -> None:
    """Rank the 90 features, by three filters and a wrapper."""
    options.call(fabdispatch.efficiency.rank, **arguments)
