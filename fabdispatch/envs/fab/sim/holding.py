"""Holding a tool idle for a coming lot that would fill a batch or spare a setup."""

from collections.abc import Sequence

from fabdispatch.datasets.fab.times import HOUR
from fabdispatch.envs.fab.sim.clock import Alarm
from fabdispatch.envs.fab.sim.entities import Lot, Tool
from fabdispatch.envs.fab.sim.floor import Floor
from fabdispatch.envs.fab.sim.layout import Stage


class Holding:
    """A tool holds at most `limit` minutes before each start, and never keeps a hot lot back."""

    def __init__(self, floor: Floor, limit: float) -> None:
        self.floor = floor
        self.limit = limit

    def holds(self, tool: Tool, lots: Sequence[Lot]) -> bool:
        """Whether the tool stays idle instead of starting these lots. If so, it is woken later."""
        now = self.floor.now
        until = now + self.limit if tool.holds_until is None else tool.holds_until
        if now >= until or not self._worth_waiting(tool, lots, until):
            tool.holds_until = None
            return False
        if tool.holds_until is None:
            tool.holds_until = until
            self.floor.clock.at(until, Alarm(tool), [self._give_up])
        tool.group.paused.add(tool.number)
        return True

    def _give_up(self, alarm: Alarm) -> None:
        tool = alarm.subject
        if tool.holds_until == self.floor.now:
            tool.group.paused.discard(tool.number)
            self.floor.pending.append(tool.group)

    def _worth_waiting(self, tool: Tool, lots: Sequence[Lot], until: float) -> bool:
        if any(lot.stage.hot for lot in lots):
            return False
        stage, columns = lots[0].stage, self.floor.layout.columns
        if stage.batches:
            batch = columns[stage.index]
            room = batch["max_wafers"] - sum(lot.wafers for lot in lots)
            return room > 0 and any(
                columns[coming.index]["family"] == batch["family"] and wafers <= room
                for coming, wafers in self._coming(stage.group, until)
            )
        setup_time = stage.changeovers[tool.setup]
        # Waiting longer than the setup would take gains nothing.
        until = min(until, self.floor.now + setup_time)
        return setup_time > 0 and any(
            coming.setup == tool.setup and not coming.changeovers[tool.setup]
            for coming, _ in self._coming(stage.group, until)
        )

    def _coming(self, group: int, until: float) -> list[tuple[Stage, int]]:
        """The stage and wafers of lots on their way to the group, or due off a tool by `until`.

        It goes by mean process times and by the route, since a dispatcher sees no draw.
        """
        floor, layout = self.floor, self.floor.layout
        queued = set(map(id, floor.groups[group].waiting))
        on_tools: set[int] = set()
        coming = []
        for tool in floor.tools:
            for job in tool.jobs:
                batch = (job, *job.mates)
                on_tools.update(map(id, batch))
                for lot in batch:
                    own = layout.columns[lot.stage.index]
                    ends = job.end - job.stay + own["process_time"] * HOUR
                    if own["next_group"] == group and not tool.out and ends <= until:
                        coming.append((layout.stages[lot.stage.index + 1], lot.wafers))
        travelling = (
            lot
            for lot in floor.lots.values()
            if lot.stage.group == group and id(lot) not in queued and id(lot) not in on_tools
        )
        return coming + [(lot.stage, lot.wafers) for lot in travelling]
