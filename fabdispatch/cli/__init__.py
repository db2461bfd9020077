"""The `fabdispatch` command: argument parsing and printing only."""

import logging
import signal
import sys
import warnings
from pathlib import Path
from typing import Any

import click

from fabdispatch import __version__
from fabdispatch.cli import (
    dagger,
    demo,
    efficiency,
    evaluate,
    export,
    fab,
    finetune,
    options,
    record,
    reproduce,
    solve,
    train,
)
from fabdispatch.errors import InputError


class _Commands(click.Group):
    """Bad input ends in one message and status 2, not in a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            _stop(error, f"Error: {error}", 2)
        except OSError as error:
            if isinstance(error, BrokenPipeError):  # As under `| head`, which click ends quietly.
                raise
            place = "" if error.filename is None else f"{error.filename}: "
            _stop(error, f"Error: {place}{error.strerror or error}", 2)
        except KeyboardInterrupt as error:
            _stop(error, "Interrupted.", 130)


def _stop(error: BaseException, message: str, status: int) -> None:
    click.echo(options.with_flags(" ".join([message, *getattr(error, "__notes__", [])])), err=True)
    sys.exit(status)


@click.group(
    cls=_Commands,
    commands=[
        demo.demo,
        record.record,
        evaluate.evaluate,
        fab.fab,
        fab.capacity,
        solve.solve,
        train.train,
        train.predict,
        dagger.dagger,
        finetune.finetune,
        export.export,
        efficiency.efficiency,
        export.minari,
        reproduce.reproduce,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(__version__)
def commands() -> None:
    """Simulate a fab or a job shop, record an expert, learn from the log, and compare policies."""


def main() -> None:
    sys.path.append(str(Path.cwd()))  # So that --policy finds the user's own module.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stop as tidily as for Ctrl-C.
    warnings.formatwarning = lambda message, *_, **__: options.with_flags(f"Warning: {message}\n")
    logging.getLogger("matplotlib").setLevel(logging.ERROR)  # It does without its cache quietly.
    commands(prog_name="fabdispatch")
