"""The one exception that bad input raises, and help with wording it."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from numbers import Real
from typing import Any


class InputError(ValueError):
    """A file, name or option that the user can correct. The message says where and how."""


class UnsavedError(InputError):
    """Work was finished, but a file of it could not be written. `result` holds the work."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is not a known `kind`, and what was probably meant."""
    spellings = {option.casefold(): option for option in known}
    close = get_close_matches(str(name).casefold(), spellings, n=1)
    if close:
        return f"unknown {kind} {name!r}; did you mean {spellings[close[0]]!r}?"
    options = list(spellings.values())
    listed = ", ".join(options[:20]) + (", ..." if len(options) > 20 else "")
    return f"unknown {kind} {name!r}; " + (f"choose from {listed}" if options else "there are none")


def require_extra(extra: str, module: str, purpose: str) -> Any:
    """Import a module that only an extra installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the {extra} extra ({error}); in a clone of fabdispatch, run: "
            f'pip install ".[{extra}]"'
        ) from None


def require_within(name: str, value: float, low: float, high: float) -> None:
    """Refuse an option outside [low, high], or NaN."""
    if not isinstance(value, Real):
        raise InputError(f"{name} must be a number, got {value!r}")
    if not low <= float(value) <= high:
        raise InputError(f"{name} must be between {low:,} and {high:,}, got {value}")
