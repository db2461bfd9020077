"""Sixteen float32 numbers as one value in compiled code: a processor's vector registers.

Queues and layers are too short for loops that the compiler vectorises by itself, and BLAS takes
longer to start than they take to finish. Operators work lane by lane, a plain number counts in
every lane, and a comparison gives ones and zeros.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)

intrinsic: Any = extending.intrinsic  # Numba's types would have callers pass its first argument.

LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZEROS, _ONES = _VECTOR([0.0] * LANES), _VECTOR([1.0] * LANES)
_FUSE = ("contract",)  # A product and a sum may become one instruction; nothing is reordered.


class _LanesType(types.Type):
    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None


_LANES = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


@lower_cast(types.Number, _LanesType)
def _in_every_lane(context: Any, builder: Any, source: Any, target: Any, number: Any) -> Any:
    index = ir.IntType(32)
    number = context.cast(builder, number, source, types.float32)
    first = builder.insert_element(_ZEROS, number, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, LANES)(None))


def _define(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Give a function of two arguments a meaning where either of them is lanes."""
    signature = _LANES(_LANES, _LANES)
    type_callable(function)(lambda _: lambda a, b: signature if _LANES in (a, b) else None)
    lower_builtin(function, _LANES, _LANES)(lambda _, builder, __, pair: emit(builder, *pair))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, a, b), _ONES, _ZEROS)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(operator.lt, _comparison("<"))
_define(operator.eq, _comparison("=="))
# A NaN in the first argument comes through these two.
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), b, a))
type_callable(abs)(lambda _: lambda x: _LANES if x == _LANES else None)


@lower_builtin(abs, _LANES)
def _abs(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    fabs = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(_VECTOR, [_VECTOR]), f"llvm.fabs.v{LANES}f32"
    )
    return builder.call(fabs, arguments)


@intrinsic
def where(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("!=", arguments[0], _ZEROS), *arguments[1:])

    return _LANES(_LANES, _LANES, _LANES), emit


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type = signature.args[0]
    array = context.make_array(array_type)(context, builder, arguments[0])
    item = cgutils.get_item_pointer(context, builder, array_type, array, [arguments[1]])
    return builder.bitcast(item, _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array[start : start + LANES]`. The items must be adjacent, and bounds are not checked."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), typ=_VECTOR, align=4)

    return _LANES(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """`array[start : start + LANES] = lanes`, on the same terms as `load`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(array, types.intp, _LANES), emit
