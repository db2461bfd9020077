"""A fab, as `envs.protocol` asks for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fabdispatch.datasets.fab.times import DAY, HOUR
from fabdispatch.decision import Decision, Kind, Schema, feature_set_of
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.engine import Simulation


class LiveFab:
    """The choices of an episode's controlled tool groups, from where `simulation` stands."""

    def __init__(self, simulation: Simulation, episode: Episode, features: str) -> None:
        self.simulation, self._features, self._until = simulation, features, episode.end * DAY
        simulation.take_control(episode.control)

    @property
    def time(self) -> float:
        return self.simulation.floor.now / HOUR

    def next_decision(self) -> Decision | None:
        asking = self.simulation.advance(self._until)
        return self.simulation.decision(self._features) if asking else None

    def start(self, row: int) -> None:
        self.simulation.start(row)


@dataclass(frozen=True)
class FabEpisodes:
    """Runs of one fab, each after its own warm-up."""

    episode: Episode
    kind: Kind = "fab"

    @property
    def size(self) -> int:
        return len(self.episode.layout.tools)

    @property
    def schemas(self) -> Mapping[str, Schema]:
        return self.episode.layout.schemas

    def features_for(self, policy: object) -> str:
        return feature_set_of(policy, self.schemas, "full")

    def describe(self) -> dict[str, Any]:
        episode = self.episode
        return {
            "fab": episode.layout.fab.name,
            "days": episode.days,
            "warmup": episode.warmup,
            "control": episode.control,
        }

    def begin(self, seed: int, features: str) -> LiveFab:
        return LiveFab(self.episode.begin(seed), self.episode, features)
