"""What fabs and job shops have in common, for code that records or learns in either."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from fabdispatch.decision import Decision, Kind, Policy, Schema, choose


class LiveEpisode(Protocol):
    """An episode under way. Call `next_decision` and `start` in turn."""

    @property
    def time(self) -> float:
        """The episode's clock: hours in a fab, and the instance's own unit in a job shop."""

    def next_decision(self) -> Decision | None:
        """The next real choice, with every candidate, unless the episode is over."""

    def start(self, row: int) -> None:
        """Start the candidate in this row of that choice."""


class Environment(Protocol):
    """Where episodes come from: one for each seed."""

    @property
    def kind(self) -> Kind: ...

    @property
    def size(self) -> int:
        """The tools of a fab, or the operations of a job shop."""

    @property
    def schemas(self) -> Mapping[str, Schema]:
        """The feature sets by name, each with all the columns of those before it."""

    def features_for(self, policy: object) -> str:
        """The feature set that a policy must be shown here."""

    def describe(self) -> dict[str, Any]:
        """The settings, as JSON, from which a log's episodes can be run again."""

    def begin(self, seed: int, features: str) -> LiveEpisode:
        """A new episode, whose decisions have the columns of this feature set."""


def decisions_under(policy: Policy, episode: LiveEpisode) -> Iterator[Decision]:
    """The decisions that a policy meets, as it takes the episode to its end."""
    while (decision := episode.next_decision()) is not None:
        yield decision
        episode.start(choose(policy, decision))
