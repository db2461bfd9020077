"""A virtual expert: a program that follows a base rule and overrides it in named situations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fabdispatch.decision import Decision, Policy, choose, scores_of
from fabdispatch.errors import InputError, require_within

SLIP = "slip"


def _require_function(what: str, given: object) -> None:
    if not callable(given):
        raise InputError(f"{what} must be a function such as fabdispatch.rules.fifo, got {given!r}")


@dataclass(frozen=True)
class Override:
    """A situation in which an expert departs from its base rule.

    Attributes:
        name: What the log calls it.
        when: Gives a flag for each row of a decision, or one for all.
        rule: The policy that picks among the flagged rows.
    """

    name: str
    when: Callable[[Decision], ArrayLike]
    rule: Policy

    def __post_init__(self) -> None:
        _require_function(f"the condition of override {self.name!r}", self.when)
        _require_function(f"the rule of override {self.name!r}", self.rule)

    def pick(self, decision: Decision) -> int | None:
        flags = np.asarray(self.when(decision))
        if flags.dtype != bool or flags.shape not in ((), (decision.size,)):
            raise InputError(
                f"the condition of override {self.name!r} must give true or false, once or for "
                f"each row, but gave {flags.dtype} of shape {flags.shape}"
            )
        rows = flags.nonzero()[0] if flags.ndim else np.arange(decision.size * flags)
        if not len(rows):
            return None
        return int(rows[scores_of(self.rule, decision)[rows].argmax()])


class Verdict(NamedTuple):
    """`override` names what changed the rule's choice; it is empty where the two agree."""

    rule_choice: int
    choice: int
    override: str


@dataclass(frozen=True)
class Expert:
    """A policy made of a base rule and named overrides.

    Attributes:
        base: The policy that decides where no override applies.
        overrides: The first of these that flags any row decides.
        slip: The chance of taking a row at random instead.
        name: What logs and results call it.
        features: The set of columns that it reads, which `record` logs unless told otherwise.
    """

    base: Policy
    overrides: Sequence[Override] = ()
    slip: float = 0.0
    name: str = "expert"
    features: str | None = None

    def __post_init__(self) -> None:
        _require_function("an expert's base", self.base)
        require_within("slip", self.slip, 0, 1)
        if len(set(self.override_names)) < len(self.override_names):
            raise InputError(f"each override needs a name of its own, other than '' and {SLIP!r}")

    @classmethod
    def of(cls, policy: Policy) -> "Expert":
        """The policy as an expert: itself if it is one, else one that never overrides it."""
        return policy if isinstance(policy, Expert) else cls(policy)

    @property
    def components(self) -> list[object]:
        return [self.base, *(part for own in self.overrides for part in (own.when, own.rule))]

    @property
    def override_names(self) -> tuple[str, ...]:
        return ("", *(override.name for override in self.overrides), SLIP)

    def decide(self, decision: Decision) -> Verdict:
        usual = choose(self.base, decision)
        choice, name = self._override(decision) or (usual, "")
        return Verdict(usual, choice, "" if choice == usual else name)

    def _override(self, decision: Decision) -> tuple[int, str] | None:
        if self.slip:
            # The draw's low digits, since a random base rule reads its high ones.
            chance = decision.draw * 2**12 % 1
            if chance < self.slip:
                return int(chance / self.slip * decision.size), SLIP
        for override in self.overrides:
            if (row := override.pick(decision)) is not None:
                return row, override.name
        return None

    def __call__(self, decision: Decision) -> np.ndarray:
        scores = np.zeros(decision.size)
        found = self._override(decision)
        scores[found[0] if found else choose(self.base, decision)] = 1
        return scores
