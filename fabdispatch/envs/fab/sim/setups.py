"""Which entry of a model gives the time for a change of setup or of location."""

from collections.abc import Iterable

from fabdispatch.datasets.fab.model import Change, Fab, Step
from fabdispatch.datasets.fab.times import Distribution

NO_TIME = Distribution("constant", (0.0,))


class ChangeTimes:
    """A list of changes, for looking up."""

    def __init__(self, changes: Iterable[Change]) -> None:
        self._times = {(change.origin, change.to): change.time for change in changes}

    def between(self, origin: str | None, to: str) -> Distribution:
        """The time of the most specific entry, and none if no entry fits."""
        for ends in ((origin, to), (None, to), (origin, None), (None, None)):
            if ends in self._times:
                return self._times[ends]
        return NO_TIME


class Setups:
    """A fab's setups. `numbers` counts them within each tool group, from 0 for none."""

    def __init__(self, fab: Fab) -> None:
        self.numbers: dict[str, dict[str | None, int]] = {name: {None: 0} for name in fab.groups}
        for route in fab.routes.values():
            for step in route:
                self.numbers[step.group].setdefault(step.setup, len(self.numbers[step.group]))
        self._listed = {name: ChangeTimes(group.setups) for name, group in fab.groups.items()}

    def times(self, step: Step) -> tuple[Distribution, ...]:
        """The time to set up for the step, from each of its group's setups in turn."""
        return tuple(self._time(step, origin) for origin in self.numbers[step.group])

    def _time(self, step: Step, origin: str | None) -> Distribution:
        if step.setup is None or (step.setup == origin and step.setup_when == "changed"):
            return NO_TIME
        return step.setup_time or self._listed[step.group].between(origin, step.setup)
