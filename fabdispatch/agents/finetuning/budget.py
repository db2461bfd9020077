"""How much a run may spend, in episodes or in minutes, and how much of it is gone."""

import time
from dataclasses import dataclass, field

from fabdispatch.errors import InputError, require_within

DEFAULT_MINUTES = 15.0
_MOST_ROUNDS = 8
_TRAINING_PER_VALIDATION = 6  # A round should train this many times as long as it validates.


@dataclass
class Budget:
    """A limit in training episodes, or else by the clock.

    Attributes:
        episodes: The limit, if it is in episodes.
        minutes: The limit, if it is by the clock.
        used_episodes: Those run so far, with parts of episodes as fractions.
        earlier_seconds: The time spent before the checkpoint that this run resumed from.
        validation_seconds: What running one model on the validation seeds takes.
    """

    episodes: int | None
    minutes: float | None
    used_episodes: float = 0.0
    earlier_seconds: float = 0.0
    validation_seconds: float = 0.0
    _begun: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if self.episodes is not None and self.minutes is not None:
            raise InputError("give a budget in `episodes=` or in `minutes=`, but not both")
        if self.episodes is not None:
            require_within("episodes", self.episodes, 1, 10**9)
        else:
            self.minutes = DEFAULT_MINUTES if self.minutes is None else self.minutes
            require_within("minutes", self.minutes, 0.01, 10**5)

    def start_clock(self) -> None:
        self._begun = time.monotonic()

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self._begun

    @property
    def spent(self) -> float:
        """The share of the training budget that is gone."""
        if self.episodes:
            return self.used_episodes / self.episodes
        whole = 60 * (self.minutes or 0)
        # Time is kept back for the last validation, and for the report on both models.
        return self.seconds / max(whole - 3.5 * self.validation_seconds, whole / 2)

    def replications(self, least: int, most: int, per_minute: int) -> int:
        """As many, between `least` and `most`, as leave most of the budget for training."""
        fair = self.episodes / 10 if self.episodes else per_minute * (self.minutes or 0)
        return int(min(max(fair, least), most))

    def rounds(self, replications: int) -> int:
        """How often to validate and checkpoint."""
        if self.episodes:
            validations = self.episodes / replications
        else:
            validations = 60 * (self.minutes or 0) / self.validation_seconds
        return int(min(max(validations / _TRAINING_PER_VALIDATION, 1), _MOST_ROUNDS))
