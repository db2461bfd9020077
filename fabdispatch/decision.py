"""A decision is a status vector plus a table of candidates, and a policy scores the rows."""

import copy
import sys
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from fabdispatch.errors import InputError, unknown

Kind = Literal["fab", "jobshop"]
KINDS: dict[Kind, str] = {"fab": "fabs", "jobshop": "job shops"}  # As messages call them.


@dataclass(frozen=True)
class Column:
    """A number with a unit, or a category whose values are indices into `categories`."""

    name: str
    unit: str = ""
    categories: tuple[str, ...] | None = None

    @property
    def kind(self) -> str:
        return "number" if self.categories is None else "category"

    def code(self, category: str) -> int:
        names = self.categories or ()
        if category not in names:
            raise InputError(unknown(f"{self.name} category", category, names))
        return names.index(category)


@dataclass(frozen=True)
class Schema:
    """The columns of a decision, and where it comes from. Logs and models store it.

    Args:
        status: The columns with one value for the whole decision.
        candidates: The columns with a value for each row. Names are unique across both parts.
        kind: The environment whose columns these are: "fab" or "jobshop". It is None for a user's
            table or feature function.
        candidate_set: Which operations a job shop offered: "active", "non-delay" or "all".
    """

    status: tuple[Column, ...]
    candidates: tuple[Column, ...]
    kind: Kind | None = None
    candidate_set: str | None = field(default=None, compare=False, repr=False)

    @cached_property
    def places(self) -> dict[str, tuple[bool, int]]:
        """For each name: whether it is a status column, and its index in its part."""
        return {column.name: (True, i) for i, column in enumerate(self.status)} | {
            column.name: (False, i) for i, column in enumerate(self.candidates)
        }

    def __getitem__(self, name: str) -> Column:
        if name not in self.places:
            raise InputError(unknown("column", name, self.places))
        is_status, index = self.places[name]
        return (self.status if is_status else self.candidates)[index]

    def require_kind(self, kind: Kind | None, owner: str) -> None:
        """Refuse to use `owner`, which has this schema, in another kind of environment."""
        if self.kind and kind and self.kind != kind:
            fix = "give `jobshop=`" if self.kind == "jobshop" else "give `fab=`"
            raise InputError(f"{owner} is for {KINDS[self.kind]}, not {KINDS[kind]}; {fix}")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, data: Mapping[str, Any], source: Mapping[str, Any] | None = None) -> Self:
        """Read what `to_json` gave.

        Args:
            data: The stored schema.
            source: What the file says of the recording behind it. Up to 0.3.0, the kind and the
                candidate set were stored only there.
        """

        def column(entry: Mapping[str, Any]) -> Column:
            names = entry["categories"]
            return Column(entry["name"], entry["unit"], None if names is None else tuple(names))

        if "kind" in data:
            kind, candidate_set = data["kind"], data["candidate_set"]
        else:
            source = source or {}
            kind = next((kind for kind in KINDS if kind in source), None)
            candidate_set = source.get("candidates")
        status, candidates = (tuple(map(column, data[part])) for part in ("status", "candidates"))
        return cls(status, candidates, kind, candidate_set)


class MissingColumnError(InputError, AttributeError):
    """A policy asked for a column that the decision does not have."""


class _Named:
    """Category codes that also compare with a name, where NumPy would quietly answer False."""

    column: Column

    def __eq__(self, other: Any) -> Any:
        return np.equal(
            np.asarray(self), self.column.code(other) if isinstance(other, str) else other
        )

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)


class _Code(_Named, float):
    __hash__ = float.__hash__


class _Codes(_Named, np.ndarray):
    def __array_finalize__(self, source: Any) -> None:
        self.column = getattr(source, "column", None)  # type: ignore[assignment]


class Decision:
    """One choice among `size` candidates, in arrival order.

    Columns are attributes: a status column is a number, and a candidate column is an array
    with one entry a row. `decision["a name"]` does the same for any name.

    Args:
        schema: The columns.
        status: A value for each status column.
        candidates: A row for each candidate, with a value for each candidate column.
        draw: The decision's random number; by default, one that follows from its values.
    """

    __slots__ = ("_draw", "_status", "_table", "schema")

    def __init__(
        self, schema: Schema, status: ArrayLike, candidates: ArrayLike, draw: float | None = None
    ) -> None:
        self.schema = schema
        # Rules compute in float64 on every path, so that near ties fall the same way.
        self._status = np.array(status, dtype=np.float64)
        self._table = np.array(candidates, dtype=np.float64, order="C")
        width = len(schema.candidates)
        if self._status.shape != (len(schema.status),) or self._table.shape[1:] != (width,):
            raise InputError(
                f"the schema has {len(schema.status)} status and {width} candidate columns, but "
                f"the values have shapes {self._status.shape} and {self._table.shape}"
            )
        # A policy that edited a column in place would change what is logged.
        self._table.setflags(write=False)
        self._draw = draw

    @property
    def status(self) -> np.ndarray:
        """A new float32 array of the status columns, as in an observation."""
        return self._status.astype(np.float32)

    @property
    def candidates(self) -> np.ndarray:
        """A new float32 table with a row for each candidate, as in an observation."""
        return self._table.astype(np.float32)

    @classmethod
    def from_observation(cls, schema: Schema, observation: Mapping[str, Any]) -> Self:
        """The legal rows of an environment's observation."""
        table = np.asarray(observation["candidates"])
        legal = np.asarray(observation.get("mask", np.ones(len(table))), bool)
        return cls(schema, observation["status"], table[legal])

    @property
    def size(self) -> int:
        return len(self._table)

    @property
    def position(self) -> np.ndarray:
        return np.arange(len(self._table))

    @property
    def draw(self) -> float:
        """A repeatable uniform number in [0, 1), so that random policies need no state."""
        if self._draw is None:
            return zlib.crc32(self._status.tobytes() + self._table.tobytes()) / 2**32
        return self._draw

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, name: str) -> Any:
        try:
            is_status, index = self.schema.places[name]
        except KeyError:
            if (wider := self.including([name])) is not self:
                return wider[name]
            raise MissingColumnError(unknown("column", name, self._column_names())) from None
        column = (self.schema.status if is_status else self.schema.candidates)[index]
        values = self._status[index] if is_status else self._table[:, index]
        if column.categories is None:
            return values
        codes: Any = _Code(values) if is_status else values.view(_Codes)
        codes.column = column
        return codes

    def __getattr__(self, name: str) -> Any:
        # Copying probes for special names before the slots are filled.
        if name.startswith("_") or name == "schema":
            raise AttributeError(name)
        return self[name]

    def __repr__(self) -> str:
        return f"<Decision among {self.size} candidates: {', '.join(self.schema.places)}>"

    def _column_names(self) -> Collection[str]:
        return self.schema.places

    def _twin(self) -> Self:
        """A copy that can read all that this one can."""
        return copy.copy(self)

    def _in_float32(self) -> Self:
        twin = self._twin()
        twin._status, twin._table, twin._draw = self.status, self.candidates, self.draw
        return twin

    def including(self, columns: Collection[str]) -> "Decision":
        """The same choice with these columns too, where its environment can still supply them.

        Args:
            columns: Their names.
        """
        return self

    def matches(self, column: str, *categories: str) -> Any:
        """Whether a category column holds any of the named categories."""
        return np.isin(self[column], [self.schema[column].code(name) for name in categories])


class Decisions(NamedTuple):
    """A decision from each of several episodes in lockstep, ragged."""

    episodes: np.ndarray
    status: np.ndarray
    rows: np.ndarray
    offsets: np.ndarray


class Policy(Protocol):
    """Anything that scores a decision's rows: a rule, an expert, a network, a torch module.

    It may declare what it was made for, by `made_for`. One that is built
    from other policies lists them as `components`, and so needs what they need. A trained model
    has the `schema` of the columns that it reads.
    """

    def __call__(self, decision: Decision, /) -> ArrayLike: ...


@runtime_checkable
class Checked(Protocol):
    """A policy that can tell whether decisions are like those that it was made for."""

    def check(self, decisions: Sequence[Decision]) -> list[str]:
        """Cautions, as sentences. Raises `InputError` where its choices would be meaningless."""


_P = TypeVar("_P", bound=Policy)


def made_for(*, candidates: str | None = None, features: str | None = None) -> Callable[[_P], _P]:
    """A decorator by which a policy says what it must be shown.

    Args:
        candidates: The job-shop candidate set: "active", "non-delay" or "all".
        features: The feature set whose columns it reads, such as "lookahead".

    Returns:
        A function that notes these on the policy, and returns it.
    """

    def declare(policy: _P) -> _P:
        declared = {"candidates": candidates, "features": features}
        # Under their own names they would hide a torch module's `features` layer.
        vars(policy).update({f"_made_for_{key}": value for key, value in declared.items() if value})
        return policy

    return declare


def _declared(policy: object, name: str, of_type: type) -> list[Any]:
    """What a policy and its components declare under this name, the policy's own first."""
    value = getattr(policy, f"_made_for_{name}", None) or getattr(policy, name, None)
    found = [value] if isinstance(value, of_type) else []  # A torch layer may have that name.
    components = [policy.func] if isinstance(policy, partial) else getattr(policy, "components", ())
    if isinstance(components, list | tuple):
        found += [value for part in components for value in _declared(part, name, of_type)]
    return found


def candidate_set_of(policy: object) -> str | None:
    """The job-shop candidate set that a policy was made for, if it says."""
    return next(iter(_declared(policy, "candidates", str)), None)


def feature_set_of(policy: object, schemas: Mapping[str, Schema], usual: str) -> str:
    """The feature set that a policy must be shown.

    Args:
        policy: Any policy.
        schemas: An environment's feature sets, each with all the columns of those before it.
        usual: The set that the policy gets unless it needs a larger one.

    Returns:
        The name of the first set, from `usual` on, that has all that the policy declares.
    """
    names, needed = list(schemas), [usual, *_declared(policy, "features", str)]
    for name in needed:
        if name not in schemas:
            raise InputError(f"{name_of(policy)}: {unknown('feature set', name, names)}")
    for own in _declared(policy, "schema", Schema):
        fitting = [name for name in names if own.places.keys() <= schemas[name].places.keys()]
        needed += fitting[:1]  # If none fits, the model itself will say which columns it lacks.
    return max(needed, key=names.index)


def _call_layers(layers: Any, decision: Decision) -> Any:
    try:
        return layers(sys.modules["torch"].tensor(decision.candidates))
    except RuntimeError as error:
        raise InputError(
            f"policy {name_of(layers)} cannot read a table of {len(decision.schema.candidates)} "
            f"candidate columns ({error}); if it was built on the look-ahead columns, wrap it as "
            'made_for(features="lookahead")(module)'
        ) from error


def _call(policy: Policy, decision: Decision) -> Any:
    """A policy's answer, where torch's own types are met half way."""
    torch = sys.modules.get("torch")  # Unless it is loaded, no policy can be using it.
    if torch is None:
        return policy(decision)
    if isinstance(policy, torch.nn.Module):
        # Torch's own layers read a tensor, where a user's may read a decision.
        stock = all(type(layer).__module__.startswith("torch.nn.") for layer in policy.modules())
        with torch.no_grad():
            scores = _call_layers(policy, decision) if stock else policy(decision._in_float32())
    else:
        scores = policy(decision)
    if not isinstance(scores, torch.Tensor):
        return scores
    # A layer with one output gives a column.
    return (scores.squeeze(1) if scores.ndim == 2 else scores).detach().cpu().double().numpy()


def scores_of(policy: Policy, decision: Decision) -> np.ndarray:
    """A policy's scores, checked to be one number for each row."""
    returned = _call(policy, decision)
    scores = np.asarray(returned, dtype=np.float64)
    if scores.shape != (decision.size,):
        given = f"shape {scores.shape}" if scores.ndim else f"the single value {returned}"
        raise InputError(
            f"policy {name_of(policy)} must return one score for each of the {decision.size} "
            f"candidates, but returned {given}"
        )
    first = scores.argmax()  # argmax stops at the first NaN.
    if scores[first] != scores[first]:
        raise InputError(f"policy {name_of(policy)} gave row {first} a NaN score")
    return scores


def choose(policy: Policy, decision: Decision) -> int:
    """Ask a policy for its choice.

    Args:
        policy: A function that scores the rows of a decision.
        decision: The choice to make.

    Returns:
        The row with the highest score; ties go to the first.
    """
    return int(scores_of(policy, decision).argmax())


def name_of(policy: object) -> str:
    return getattr(policy, "name", None) or getattr(policy, "__name__", type(policy).__name__)
