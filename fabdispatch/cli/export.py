"""Commands that export a model or a log."""

from typing import Any

import click

import fabdispatch
from fabdispatch.cli import options


@click.command()
@click.argument("model", metavar="FILE")
@click.option("--out", required=True, metavar="ONNX", help="The ONNX file to write.")
@options.as_json
def export(**arguments: Any) -> None:
    """Export a model to ONNX, with its preprocessing."""
    options.call(fabdispatch.export_onnx, **arguments)


@click.command()
@click.argument("log")
@click.option(
    "--dataset", "dataset_id", required=True, metavar="ID", help="A new id, such as fab/expert-v0."
)
@click.option("--fab", help="The TOML file or SMT2020 folder of a fab's log, if not built in.")
@options.as_json
def minari(**arguments: Any) -> None:
    """Export a recorded log's episodes, with their rewards, as a local Minari dataset."""
    options.call(fabdispatch.export_minari, progress=True, **arguments)
