"""Compile a function with Numba, keeping the machine code between runs where that is possible."""

import pickle
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import numpy as np

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (fabdispatch[\w.]*) import (?:\(([^)]*)\)|(.*))", re.MULTILINE)


@cache
def _imports_checksum(path: Path) -> int:
    """A checksum of a source file, and of the package's that it imports, however indirectly."""
    source = path.read_bytes()
    checksum = zlib.crc32(source)
    for module, *names in _IMPORT.findall(source):
        place = _ROOT.joinpath(*module.decode().split("."))
        # What is imported is in that module, or is itself a module of that package.
        inner = (place / f"{name}.py" for name in re.findall(r"\w+", b" ".join(names).decode()))
        for imported in inner if place.is_dir() else [place.with_suffix(".py")]:
            if imported.is_file():
                checksum = zlib.crc32(_imports_checksum(imported).to_bytes(4), checksum)
    return checksum


def _cached(decorator: Any, function: Callable[..., Any], **options: Any) -> Any:
    # Numba notices edits to the function's own file only, and would go on running an old rule
    # after an upgrade. It names its cache after the function, so the name carries the rest.
    function = FunctionType(  # A copy, since pickle finds the original by its name.
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    function.__qualname__ += f"_{_imports_checksum(Path(function.__code__.co_filename)):x}"
    try:
        return decorator(cache=True, error_model="numpy", **options)(function)
    except (RuntimeError, OSError):  # No cache folder is writable, or the disk is full.
        return decorator(error_model="numpy", **options)(function)


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = _cached(numba.njit, function, **options)
    if not numba.config.DISABLE_JIT:
        # Numba reads and writes its cache at the first call. Let a failure there cost only time.
        quietly = partial(suppress, OSError, EOFError, pickle.UnpicklingError)
        dispatcher._cache._guard_against_spurious_io_errors = quietly
    return dispatcher


def compiled_callback(function: Callable[..., Any], signature: Any) -> Any:
    """As `compiled`, for a function that other compiled code calls by its address."""
    return _cached(partial(numba.cfunc, signature), function)


def in_place(function: Callable[..., Any]) -> Any:
    """As `compiled`, for code that makes no arrays, and so need not count references to them."""
    return compiled(function, _nrt=False)


def direct(function: Any, *examples: Any) -> Any:
    """A compiled function's entry point for arguments of exactly these types.

    It skips Numba's search for a signature, which is half the cost of a short call.
    """
    return function.compile(tuple(map(numba.typeof, examples)))


# For small helpers of a hot loop, which LLVM would otherwise leave as calls.
inlined: Any = numba.njit(forceinline=True, error_model="numpy")


@inlined
def as_logged(value: float) -> float:
    """The value as a log or an observation holds it, so that a compiled rule sees the same."""
    return np.float64(np.float32(value))
