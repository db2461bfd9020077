"""Compile a function with Numba, keeping the machine code between runs where that is possible."""

from collections.abc import Callable
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(cache=True, error_model="numpy")(function)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return numba.njit(error_model="numpy")(function)


def direct(function: Any, *examples: Any) -> Any:
    """A compiled function's entry point for arguments of exactly these types.

    It skips Numba's search for a signature, which is half the cost of a short call.
    """
    return function.compile(tuple(map(numba.typeof, examples)))


# For small helpers of a hot loop, which LLVM would otherwise leave as calls.
inlined: Any = numba.njit(forceinline=True, error_model="numpy")
