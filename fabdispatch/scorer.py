"""The one way in which a policy runs inside an engine: as a compiled function over the rows.

Rules, linear scores and networks all meet it, so an engine never returns to Python to choose.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Protocol, runtime_checkable

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from fabdispatch._util.jit import compiled_callback
from fabdispatch.decision import Schema

SIGNATURE = numba.void(
    numba.float32[::1],  # The decision's status.
    numba.float32[:, ::1],  # Its candidates, a row for each.
    numba.float64,  # Its `draw`.
    numba.float64[::1],  # The scorer's `parameters`.
    numba.float64[::1],  # Where to write each row's score.
)


@dataclass(frozen=True, eq=False)
class Scorer:
    """A plain function with `SIGNATURE` that Numba can compile, and the numbers that it reads.

    The function must not raise. `parameters` is one array because each further argument would
    slow every call; a function may view parts of it as other types.
    """

    function: Callable[..., None]
    parameters: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @property
    def address(self) -> int:
        """Where the machine code is, in this process."""
        return _compile(self.function).address


@cache
def _compile(function: Callable[..., None]) -> Any:
    return compiled_callback(function, SIGNATURE)


def _call_scorer(
    typing: Any, address: Any, status: Any, table: Any, draw: Any, parameters: Any, scores: Any
) -> Any:
    """In compiled code, call the scorer at `address`.

    Numba's own way to pass a function looks its address up in Python, at every call.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kinds = [context.get_value_type(kind) for kind in SIGNATURE.args]
        function = ir.FunctionType(context.get_value_type(numba.void), kinds)
        return builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])

    return numba.void(numba.int64, *SIGNATURE.args), emit


call_scorer: Any = intrinsic(_call_scorer)  # Numba supplies the first argument.


@runtime_checkable
class Compilable(Protocol):
    """A policy that can run as a `Scorer`, with exactly the choices that calling it would give."""

    @property
    def columns(self) -> Collection[str]:
        """The names of the columns that it reads."""

    def scorer(self, schema: Schema) -> Scorer:
        """The scorer for decisions whose status and candidates are laid out as in `schema`."""
