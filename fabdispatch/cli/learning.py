"""Commands that learn from a log, and use what was learned."""

from typing import Any

import click

from fabdispatch.cli import options

_KINDS = ("number", "category", "timestamp")

model_out = click.option("--out", required=True, metavar="FILE", help="The model file to write.")
network = click.option("--model", default="context", help="context, or vlcnn: the paper's network.")
epochs = click.option(
    "--epochs", type=int, help="The most passes over the log.  [default: by its size]"
)
device = click.option("--device", default="cpu", help="cpu, or a torch device such as cuda.")
decision = click.option("--decision", metavar="COL", help="Your column that names the decision.")
chosen = click.option("--chosen", metavar="COL", help="Your column that marks the chosen row.")


def _read_as(kind: str) -> Any:
    return click.option(
        f"--{kind}", multiple=True, metavar="COL", help=f"Read a column as a {kind}."
    )


@click.command()
@click.argument("log")
@model_out
@decision
@chosen
@click.option("--ignore", multiple=True, metavar="COL", help="Leave a column out; may be repeated.")
@_read_as("number")
@_read_as("category")
@_read_as("timestamp")
@network
@epochs
@click.option("--report", metavar="HTML", help="Also write a page on what was learned.")
@device
@options.seed
@options.as_json
def train(**arguments: Any) -> None:
    """Learn to imitate the choices in a log: ours, or any CSV, TSV or Parquet file."""
    kinds = {column: kind for kind in _KINDS for column in arguments.pop(kind)}
    options.call("train", kinds=kinds, **arguments)


@click.command()
@click.argument("model", metavar="FILE")
@click.argument("log")
@click.option("--out", metavar="CSV", help="Write each row's score and probability.")
@decision
@chosen
@options.as_json
def predict(**arguments: Any) -> None:
    """Score a log's decisions with a model."""
    options.call("predict", **arguments)


@click.command()
@options.fab
@click.option("--policy", default="expert", help=f"The teacher. {options.POLICIES}")
@click.option("--decisions", default=100_000, help="How many to ask about, over all rounds.")
@click.option("--rounds", default=3, help="The teacher drives the first, the learner the rest.")
@model_out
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
    options.call("dagger", **arguments)


@click.command()
@click.argument("model", metavar="FILE")
@click.option("--out", required=True, metavar="ONNX", help="The ONNX file to write.")
@options.as_json
def export(**arguments: Any) -> None:
    """Export a model to ONNX, with its preprocessing."""
    options.call("export_onnx", **arguments)
