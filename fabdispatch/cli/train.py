"""The `train` and `predict` commands."""

from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options

_KINDS = ("number", "category", "timestamp")
NETWORKS = "context, vlcnn (the paper's network), pooled, shallow or linear."

network = click.option("--model", default="context", help=NETWORKS)
epochs = click.option(
    "--epochs", type=int, help="The most passes over the log.  [default: by its size]"
)
device = click.option("--device", default="cpu", help="cpu, or a torch device such as cuda.")
decision = click.option("--decision", metavar="COL", help="Your column that names the decision.")
chosen = click.option(
    "--chosen", metavar="COL", help="Your column that marks or names the chosen rows."
)
sheet = click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")


def _read_as(kind: str) -> Any:
    return click.option(
        f"--{kind}", multiple=True, metavar="COL", help=f"Read a column as a {kind}."
    )


@click.command()
@click.argument("log")
@options.model_out
@decision
@chosen
@click.option("--rule", metavar="COL", help="Your column that marks or names the rule's pick.")
@click.option("--ignore", multiple=True, metavar="COL", help="Leave a column out; may be repeated.")
@click.option(
    "--keep", multiple=True, metavar="COL", help="Use a column that looks like leakage, or an id."
)
@_read_as("number")
@_read_as("category")
@_read_as("timestamp")
@sheet
@click.option(
    "--day-first/--month-first", default=None, help="How to read 01/02/2024, if no date shows it."
)
@network
@epochs
@click.option("--report", metavar="HTML", help="Also write a page on what was learned.")
@device
@options.seed
@options.as_json
def train(**arguments: Any) -> None:
    """Learn to imitate the choices in a log: ours, or any CSV, Parquet file or workbook."""
    kinds = {column: kind for kind in _KINDS for column in arguments.pop(kind)}
    options.call(fabdispatch.train, progress=True, kinds=kinds, **arguments)


@click.command()
@click.argument("model", metavar="FILE")
@click.argument("log")
@click.option("--out", metavar="CSV", help="Write each row's score and probability.")
@decision
@chosen
@sheet
@options.as_json
def predict(**arguments: Any) -> None:
    """Score a log's decisions with a model."""
    options.call(fabdispatch.predict, progress=True, **arguments)
