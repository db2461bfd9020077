"""Options that several commands share, and the one way that results are printed."""

import json
import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, Protocol

import click
from click.core import ParameterSource

from fabdispatch.errors import InputError, UnsavedError

POLICIES = (
    "A rule (fifo, spt, srpt, edd, cr, slack, setup, priority, atcs, random, odd, mod, winq, "
    "fsmct, fsvct, mivs, balance) or several joined by commas, model, expert, paper-expert, "
    "pretrained, a model file, or package.module:function."
)
JOBSHOP_POLICIES = (
    "A rule (spt, lpt, lwr, mwr, mor, fifo-mwr, random), cpsat, tabu, pretrained, a model file, "
    "or package.module:function."
)
EITHER = f"{POLICIES} For job shops: spt, lpt, lwr, mwr, mor, fifo-mwr, random, cpsat, tabu."
FABS = "default, minifab, generated:SEED, a TOML file or an SMT2020 folder."

_FLAGS = "fabdispatch.flags"  # A key in the context's `meta`, which outlives the subcommand.


class Result(Protocol):
    """What a command prints: this with --json, and otherwise its `str`."""

    def to_json(self) -> Any: ...


class _FabOption(click.Option):
    """An option that `given` refuses beside --jobshop."""


class _JobShopOption(click.Option):
    """An option that `given` refuses without --jobshop."""


for_fabs = partial(click.option, cls=_FabOption)
for_jobshops = partial(click.option, cls=_JobShopOption)


def _only_one(context: click.Context, option: click.Parameter, fabs: tuple[str, ...]) -> str:
    if len(fabs) > 1:
        raise InputError("give --fab once; only `evaluate` compares several")
    return fabs[0]


model_out = click.option("--out", required=True, metavar="FILE", help="The model file to write.")
fab = for_fabs("--fab", default=["default"], multiple=True, callback=_only_one, help=FABS)
seed = click.option("--seed", default=0, help="Seed of all random draws.")
local_workers = click.option("--workers", type=int, help="Processes to use.  [default: all cores]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")
warmup = for_fabs("--warmup", type=float, help="Days of warm-up.  [default: the model's]")
control = for_fabs(
    "--control",
    multiple=True,
    metavar="GROUP",
    callback=lambda context, option, groups: groups or None,
    help="Let the policy decide at this tool group only; may be repeated.",
)


candidates = for_jobshops(
    "--candidates",
    help="Job shops: active, non-delay or all.  [default: the policy's own, else non-delay]",
)
samples = for_jobshops(
    "--samples", default=1, help="Job shops: try this many schedules, the later ones from the best."
)
independent = for_jobshops(
    "--independent", is_flag=True, help="Job shops: draw every sample afresh, as papers do."
)
seconds = for_jobshops("--seconds", type=float, help="Job shops: cpsat's limit for each instance.")
moves = for_jobshops("--moves", type=int, help="Job shops: tabu's budget.  [default: by size]")
columns = for_jobshops(
    "--column",
    "columns",
    multiple=True,
    metavar="ROLE=HEADING",
    help="Correct the reading of a planner's table; may be repeated. ROLE is job, step, machine, "
    "duration, piece_time, setup, quantity, base_quantity, unit or ignore.",
)
shop_sheet = for_jobshops("--sheet", help="The sheet of a planner's workbook.")
generator = for_jobshops(
    "--generator", default="taillard", help="Job shops: taillard, uniform or dmu."
)


def workers(command: Any) -> Any:
    cluster = click.option(
        "--cluster", metavar="ADDRESS", help="Work on the Dask cluster with this scheduler instead."
    )
    return local_workers(cluster(command))


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """Only what the user typed, for a command that calls a function for fabs or one for job shops.

    Each function has its own defaults. An option for the other kind of shop is refused.
    """
    context = click.get_current_context()
    typed = {
        name: value
        for name, value in arguments.items()
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
    }
    for option in context.command.params:
        if option.name in typed and "jobshop" in typed and isinstance(option, _FabOption):
            raise InputError(f"{option.opts[0]} is for fabs, not --jobshop")
        if option.name in typed and "jobshop" not in typed and isinstance(option, _JobShopOption):
            raise InputError(f"{option.opts[0]} needs --jobshop")
    return typed


def with_flags(message: str) -> str:
    """Reword the library's `name=` or `name=value` as the running command's flag."""
    context = click.get_current_context(silent=True)
    flags = {} if context is None else context.meta.get(_FLAGS, {})

    def reworded(match: re.Match[str]) -> str:
        if match[0] in flags:
            return flags[match[0]]
        if match["name"] not in flags:
            return match[0]
        value = match["value"].strip("\"'")
        words = [] if value in ("", "True") else [shlex.quote(value)]
        return " ".join([flags[match["name"]], *words])

    return re.sub(r"`(?P<name>\w+)=(?P<value>[^`\n]*)`", reworded, message)


def _flags(command: click.Command) -> dict[str, str]:
    """How each parameter is typed, under its own name (policies) and its flag's (policy)."""
    flags = {}
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            flag = parameter.opts[0]
            flags[str(parameter.name)] = flags[flag.lstrip("-").replace("-", "_")] = flag
            for opposite in parameter.secondary_opts:
                flags[f"`{parameter.name}=False`"] = opposite
        else:
            flags[str(parameter.name)] = parameter.human_readable_name.strip("[].")
    return flags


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


def call(
    function: Callable[..., Result],
    /,
    as_json: bool = False,
    cluster: str | None = None,
    **arguments: Any,
) -> None:
    """Call a public function and print what it returns.

    Name it as `fabdispatch.train`, inside the command: it loads only then, so help stays quick.
    """
    context = click.get_current_context()
    context.meta[_FLAGS] = _flags(context.command)
    with _output_to_stderr(), ExitStack() as stack:
        if cluster is not None:
            from fabdispatch._util.cluster import connected

            if arguments.get("workers") is not None:
                raise InputError("give --workers or --cluster, but not both")
            arguments["workers"] = stack.enter_context(connected(cluster))
        try:
            result, failure = function(**arguments), None
        except UnsavedError as error:
            result, failure = error.result, error
    click.echo(
        json.dumps(result.to_json(), allow_nan=False) if as_json else with_flags(str(result))
    )
    if failure:
        raise failure
