"""How much a run may spend, in episodes or in minutes, and how much of it is gone."""

import time
from dataclasses import dataclass, field

from fabdispatch.errors import InputError, require_within

DEFAULT_MINUTES = 15.0
_MOST_ROUNDS = 8
_TRAINING_PER_CHECK = 6  # A round should train for this many times as long as its check takes.


@dataclass
class Budget:
    episodes: int | None
    minutes: float | None
    used_episodes: float = 0.0
    earlier_seconds: float = 0.0  # Before the checkpoint that this run resumed from.
    check_seconds: float = 0.0  # What running one model on the validation seeds takes.
    _begun: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        if self.episodes is not None and self.minutes is not None:
            raise InputError("give a budget in episodes or in minutes, but not both")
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
    def done(self) -> float:
        if self.episodes:
            return self.used_episodes / self.episodes
        whole = 60 * (self.minutes or 0)
        # Time is kept back for the last check, and for the report on both models.
        return self.seconds / max(whole - 3.5 * self.check_seconds, whole / 2)

    def replications(self, least: int, most: int, per_minute: int) -> int:
        """As many as leave most of the budget for training."""
        fair = self.episodes / 10 if self.episodes else per_minute * (self.minutes or 0)
        return int(min(max(fair, least), most))

    def rounds(self, replications: int) -> int:
        """How often to validate and checkpoint."""
        if self.episodes:
            checks = self.episodes / replications
        else:
            checks = 60 * (self.minutes or 0) / self.check_seconds
        return int(min(max(checks / _TRAINING_PER_CHECK, 1), _MOST_ROUNDS))
