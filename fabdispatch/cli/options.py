"""Options that several commands share, and the one way that results are printed."""

import inspect
import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from typing import Any

import click
from click.core import ParameterSource

import fabdispatch
from fabdispatch.errors import InputError

POLICIES = (
    "A rule (fifo, spt, srpt, edd, cr, slack, setup, priority, atcs, random), model, expert, "
    "paper-expert, pretrained, a model file, or package.module:function."
)
JOBSHOP_POLICIES = (
    "A rule (spt, lpt, lwr, mwr, mor, fifo-mwr, random), cpsat, tabu, pretrained, a model file, "
    "or package.module:function."
)
EITHER = f"{POLICIES} For job shops: spt, lpt, lwr, mwr, mor, fifo-mwr, random, cpsat, tabu."
FABS = "default, minifab, a TOML file or an SMT2020 folder."


def _only_one(context: click.Context, option: click.Parameter, fabs: tuple[str, ...]) -> str:
    if len(fabs) > 1:
        raise InputError("give --fab once; only `evaluate` compares several")
    return fabs[0]


model_out = click.option("--out", required=True, metavar="FILE", help="The model file to write.")
fab = click.option("--fab", default=["default"], multiple=True, callback=_only_one, help=FABS)
seed = click.option("--seed", default=0, help="Seed of all random draws.")
local_workers = click.option("--workers", type=int, help="Processes to use.  [default: all cores]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
warmup = click.option("--warmup", type=float, help="Days of warm-up.  [default: the model's]")
control = click.option(
    "--control",
    multiple=True,
    metavar="GROUP",
    callback=lambda context, option, groups: groups or None,
    help="Let the policy decide at this tool group only; may be repeated.",
)


candidates = click.option(
    "--candidates",
    help="Job shops: active, non-delay or all.  "
    "[default: non-delay for a rule, a model's own, else active]",
)
samples = click.option(
    "--samples", default=1, help="Job shops: try this many schedules, the later ones from the best."
)
independent = click.option(
    "--independent", is_flag=True, help="Job shops: draw every sample afresh, as papers do."
)
seconds = click.option("--seconds", type=float, help="Job shops: cpsat's limit for each instance.")
moves = click.option("--moves", type=int, help="Job shops: tabu's budget.  [default: by size]")
generator = click.option(
    "--generator", default="taillard", help="Job shops: taillard, uniform or dmu."
)


def workers(command: Any) -> Any:
    cluster = click.option(
        "--cluster", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler instead."
    )
    return local_workers(cluster(command))


def call_for_shop(function: str, as_json: bool, **arguments: Any) -> None:
    """Call the fab's function or, given --jobshop, its twin. Each has its own defaults."""
    context = click.get_current_context()
    given = {
        name: value
        for name, value in arguments.items()
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    function += "_jobshop" if "jobshop" in given else ""
    taken = {"cluster", *inspect.signature(getattr(fabdispatch, function)).parameters}
    for option in context.command.params:
        if option.name in given.keys() - taken:
            fault = "is for fabs, not" if "jobshop" in given else "needs"
            raise InputError(f"{option.opts[0]} {fault} --jobshop")
    call(function, as_json, **given)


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


def call(function: str, as_json: bool, cluster: str | None = None, **arguments: Any) -> None:
    """Call a public function and print what it returns."""
    job = attrgetter(function)(fabdispatch)
    if "progress" in inspect.signature(job).parameters:
        arguments["progress"] = True
    with _output_to_stderr(), ExitStack() as stack:
        if cluster is not None:
            from fabdispatch._util.cluster import connected

            if arguments.get("workers") is not None:
                raise InputError("give --workers or --cluster, but not both")
            arguments["workers"] = stack.enter_context(connected(cluster))
        result = job(**arguments)
    click.echo(json.dumps(result.to_json(), allow_nan=False) if as_json else str(result))
