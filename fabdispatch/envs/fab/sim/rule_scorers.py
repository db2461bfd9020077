"""Any rule of `rules.py` as a compiled scorer: the same expression, applied row by row."""

import inspect
from collections import namedtuple
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numba.np.unsafe import ndarray

from fabdispatch import rules
from fabdispatch.decision import Policy, Schema
from fabdispatch.envs.fab.columns import ALL_CANDIDATES, ALL_STATUS
from fabdispatch.scorer import Scorer

_FIELDS = [*ALL_STATUS, *ALL_CANDIDATES, "position", "size", "draw"]
Row: Any = namedtuple("Row", _FIELDS)  # type: ignore[misc]


def _make_row(typing: Any, status: Any, values: Any, position: Any, size: Any, draw: Any) -> Any:
    """The status and one row of the table as a `Row`, whose unread fields the compiler drops.

    Plain Numba would fill so long a tuple at run time, which costs more than any rule.
    """
    kind = numba.types.NamedUniTuple(numba.float64, len(_FIELDS), Row)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        fields = []
        for given, array, width in zip(
            (status, values), arguments, (len(ALL_STATUS), len(ALL_CANDIDATES)), strict=False
        ):
            array = context.make_array(given)(context, builder, array)
            for index in map(cgutils.intp_t, range(width)):
                # Look-ahead columns may be absent. No rule that reads them is then run.
                present = builder.icmp_signed("<", index, array.nitems)
                place = builder.select(present, index, cgutils.intp_t(0))
                value = builder.load(builder.gep(array.data, [place]))
                fields.append(context.cast(builder, value, numba.float32, numba.float64))
        return context.make_tuple(builder, kind, [*fields, *arguments[2:]])

    return kind(status, values, numba.float64, numba.float64, numba.float64), emit


_row: Any = intrinsic(_make_row)  # Numba supplies the first argument.
to_fixed_tuple: Any = ndarray.to_fixed_tuple


@cache
def _scoring(rule: Any, settings: int) -> Callable[..., None]:
    register_jitable(forceinline=True, error_model="numpy")(rule)

    def score(status: Any, table: Any, draw: float, parameters: Any, scores: Any) -> None:
        for position in range(len(table)):
            row = _row(status, table[position], position, len(table), draw)
            scores[position] = rule(row, *to_fixed_tuple(parameters, settings))

    # Numba names its cache after the code, and each rule needs a cache of its own.
    score.__code__ = score.__code__.replace(co_qualname=f"score_by_{rule.__name__}")
    return score


class _ColumnSpy:
    """Stands in for a decision, and notes which columns a rule asks for."""

    def __init__(self) -> None:
        self.asked: set[str] = set()

    def __getattr__(self, name: str) -> np.ndarray:
        self.asked.add(name)
        return np.ones(1)


class CompiledRule(NamedTuple):
    """A built-in rule with its settings, as a `Compilable`."""

    rule: Any
    settings: tuple[float, ...]

    @property
    def columns(self) -> set[str]:
        spy = _ColumnSpy()
        with np.errstate(all="ignore"):
            self.rule(spy)
        return spy.asked

    def scorer(self, schema: Schema) -> Scorer:
        return Scorer(_scoring(self.rule, len(self.settings)), np.array(self.settings, float))


def compiled_rule(policy: Policy) -> CompiledRule | None:
    """The policy as a `CompiledRule`, if it is a built-in rule or a `partial` of one."""
    rule, given = policy, {}
    if isinstance(policy, partial) and not policy.args:
        rule, given = policy.func, policy.keywords
    if not any(rule is known for known in rules.FAB_RULES.values()):
        return None
    arguments = inspect.signature(rule).bind(None, **given)
    arguments.apply_defaults()
    return CompiledRule(rule, arguments.args[1:])
