"""Options that several commands share, and the one way that results are printed."""

import inspect
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

import fabdispatch

POLICIES = (
    "A rule (fifo, spt, srpt, edd, cr, slack, setup, priority, atcs, random), model, expert, "
    "paper-expert, a model file, or package.module:function."
)

fab = click.option(
    "--fab", default="default", help="default, minifab, a TOML file or an SMT2020 folder."
)
seed = click.option("--seed", default=0, help="Seed of all random draws.")
workers = click.option("--workers", type=int, help="Processes to use.  [default: all cores]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
warmup = click.option("--warmup", type=float, help="Days of warm-up.  [default: the model's]")
control = click.option(
    "--control",
    multiple=True,
    metavar="GROUP",
    callback=lambda context, option, groups: groups or None,
    help="Let the policy decide at this tool group only; may be repeated.",
)


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """A user's policy may print, in a worker process too, and results must stand alone."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def call(function: str, as_json: bool, **arguments: Any) -> None:
    """Call a public function and print what it returns."""
    job = getattr(fabdispatch, function)
    if "progress" in inspect.signature(job).parameters:
        arguments["progress"] = True
    with _output_to_stderr():
        result = job(**arguments)
    click.echo(json.dumps(result.to_json(), allow_nan=False) if as_json else str(result))
