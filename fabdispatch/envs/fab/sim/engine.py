"""Runs a fab from one real choice to the next. It knows nothing of Gymnasium."""

import math
from collections.abc import Iterable
from heapq import heappop
from operator import attrgetter
from typing import Any

import numpy as np

from fabdispatch._util.hashing import lottery
from fabdispatch.datasets.fab.model import Release
from fabdispatch.datasets.fab.times import DAY, MAX_MINUTES, to_minutes
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.decision import Decision, Policy, choose, feature_set_of, name_of
from fabdispatch.envs.fab.columns import WIDTHS
from fabdispatch.envs.fab.sim.candidates import NAN_SCORE, Candidates
from fabdispatch.envs.fab.sim.clock import Alarm, Reusable
from fabdispatch.envs.fab.sim.dispatchers import Dispatcher, Dispatchers
from fabdispatch.envs.fab.sim.entities import Group, Lot, Tool
from fabdispatch.envs.fab.sim.fab_decision import FabDecision
from fabdispatch.envs.fab.sim.floor import Floor
from fabdispatch.envs.fab.sim.holding import Holding
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.fab.sim.lookahead import Lookahead
from fabdispatch.envs.fab.sim.records import PACKED, Request
from fabdispatch.errors import InputError, require_within, unknown

MAX_DAYS = 36_500
_SIZE = PACKED.size
_number_of = attrgetter("number")
_FULL_STATUS, _ = WIDTHS["full"]


class Simulation:
    """One run of a fab, from time zero. It can be copied and pickled at any point.

    `run` follows a policy to a given day. To choose by hand instead, call `take_control`,
    then `advance`, `decision` and `start` in turn.

    `floor` holds the lots, tools and totals; `clock` is the `simpy.Environment`, in minutes.

    Args:
        fab: A built-in name, a TOML file, an SMT2020 folder, a dict or a `Fab`.
        seed: Decides every random draw.
        empty: Whether to leave out the model's initial lots.
    """

    def __init__(self, fab: FabSource | Layout = "default", seed: int = 0, empty: bool = False):
        self.layout = fab if isinstance(fab, Layout) else Layout(load_fab(fab))
        self.floor = Floor(self.layout, int(seed), empty)
        self.clock = self.floor.clock
        self.choices = 0  # How many the caller has made.
        self.size = 0  # How many candidates the choice in hand has.
        self.tool: Tool | None = None  # The tool that is asking, if any.
        self._request: Any = None
        self._leads: list[int] | None = None  # None where every waiting lot is a candidate.
        self._lead_of: list[int] = []  # Each waiting lot's lead, where there are batches.
        self._forced = 1  # A choice among this many is no choice.
        self._control: tuple[str, ...] = ()
        self._holding: Holding | None = None
        self._lookahead: Lookahead | None = None
        self._stale_at = math.inf  # When the look-ahead columns need working out again.
        self._compile()
        if self._maker.model_looks_ahead:
            self._look_ahead()

    def _compile(self) -> None:
        self._maker = Dispatchers(self.floor)
        self._dispatchers = self._maker.for_policy(None, self._control)
        self._make_room()

    def _make_room(self) -> None:
        outlook = self._lookahead.outlook if self._lookahead else None
        self._candidates = Candidates(self.floor, outlook, self._maker.most_scorers)

    def __getstate__(self) -> dict[str, Any]:
        """Machine code stays behind: another process has it at other addresses."""
        return vars(self) | dict.fromkeys(("_maker", "_dispatchers", "_candidates"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():  # Through `vars`, every later read would be slower.
            setattr(self, name, value)
        self._compile()

    @property
    def day(self) -> float:
        return self.floor.now / DAY

    def run(
        self, days: float, policy: Policy | None = None, control: Iterable[str] | None = None
    ) -> None:
        """Run until a given day. Rules and trained models run compiled, inside the engine.

        Args:
            days: The day to stop at, counted from time zero.
            policy: What decides; by default, the model's own ranking.
            control: The tool groups where it does; the model's ranking decides elsewhere.
        """
        if days * DAY != self.floor.now:  # Rounding can put `day` just past the last run's end.
            require_within("days", days, self.day, MAX_DAYS)
        self._hand_over(policy, () if policy is None else control, allow_wait=False)
        features = feature_set_of(policy, self.layout.schemas, "full")
        try:
            while self.advance(days * DAY):
                assert policy is not None
                self.start(choose(policy, self.decision(features)))
        except FloatingPointError:
            raise InputError(f"policy {name_of(policy)} gave a NaN score") from None

    def take_control(self, groups: Iterable[str] | None = None, allow_wait: bool = False) -> None:
        """Have `advance` stop at real choices.

        Args:
            groups: The tool groups whose choices those are; by default, all.
            allow_wait: Whether `wait` may be called, which makes a single candidate a choice too.
        """
        self._hand_over(None, groups, allow_wait)

    def _hand_over(
        self, policy: Policy | None, groups: Iterable[str] | None, allow_wait: bool
    ) -> None:
        self._control = self.layout.group_names(self.layout.groups if groups is None else groups)
        self._dispatchers = self._maker.for_policy(policy, set(self._control))
        if self._maker.most_scorers > self._candidates.scorers:
            self._make_room()
        for group in self.floor.groups:
            if group.paused:
                group.paused.clear()
                self.floor.pending.append(group)
        self._forced = int(not allow_wait)
        self.floor.shortcut = not (allow_wait or self._holding)
        self.tool = None

    def hold_for_arrivals(self, minutes: float) -> None:
        """Keep tools idle for a coming lot that would fill a batch or spare a setup.

        Args:
            minutes: The longest that a tool waits before one start; with 0, tools never do.
        """
        require_within("the time to hold a tool", minutes, 0, MAX_MINUTES)
        self._holding = Holding(self.floor, minutes) if minutes else None
        self.floor.shortcut = bool(self._forced) and not self._holding

    def advance(self, until: float) -> bool:
        """Run to the next real choice and return True, or to a given minute and return False.

        Args:
            until: That minute. As in SimPy, events at `until` itself are left for later.
        """
        floor, clock = self.floor, self.clock
        agenda, pending, held, releases = clock.agenda, floor.pending, floor.held, floor.releases
        now, self.tool = floor.now, None
        while True:
            time, _, _, event = agenda[0]
            if time > now:  # Every event of this instant has run.
                if pending:
                    if self._serve(pending[0]):
                        return True
                    continue
                if (held or not releases.open_streams) and self._flush():
                    continue
            if time >= until:
                floor.now = clock.minute = max(now, until) if until < math.inf else now
                return False
            floor.now = now = time
            # All that `step` would do for the engine's own events. The first test costs least.
            if type(event) is Lot or isinstance(event, Reusable):
                heappop(agenda)
                clock.minute = time
                event.callbacks[0](event)
            else:
                clock.step()

    def _serve(self, group: Group) -> bool:
        """Make a start, if any, in the first pending group. True if the caller must choose."""
        floor, idle, waiting = self.floor, group.idle, group.waiting
        if idle and waiting:
            if floor.now >= self._stale_at:
                self._refresh()
            dispatcher = self._dispatchers[group.number]
            if dispatcher.in_order and not (group.hot or group.least_setup or self._holding):
                floor.start(idle.pop(0), self._dequeue(group, 0))
                if idle and waiting:
                    return False
            else:
                for tool in _by_setup(group) if group.least_setup and len(idle) > 1 else idle:
                    if group.paused and tool.number in group.paused:
                        continue
                    if self._offer(tool, group, dispatcher):
                        if not (idle and waiting):
                            del floor.pending[0]
                        return self.tool is not None
                    if tool.run_left > 0 and self._keeps_setup(tool):
                        self._wake_at(group, tool.free_at + group.min_run_wait)
                    if not group.choosy:
                        break
                if group.batch_wait < math.inf:
                    self._wake_when_overdue(group)
        del floor.pending[0]
        return False

    def _offer(self, tool: Tool, group: Group, dispatcher: Dispatcher) -> bool:
        """Start the tool, or make it the one that asks the caller. False if it has no candidate."""
        waiting, ranking = group.waiting, dispatcher.ranking
        alone = len(waiting) == 1 and (ranking is not None or self._forced) and not group.batches
        oldest_wins = alone or (dispatcher.favours_oldest and not group.hot)
        if oldest_wins and ((alone and group.plain) or tool.is_ready_for(waiting[0])):
            lead = 0
        # Looking ahead begins at the first real choice on every path, so that all choose alike.
        elif ranking is None or (dispatcher.looks_ahead and self._lookahead is None):
            return self._ask_caller(tool, self._request_of(tool), dispatcher)
        else:
            request, candidates = self._request_of(tool), self._candidates
            tables, outlook, pick = candidates.tables, candidates.outlook, candidates.pick
            lead = pick(group.queue(), request, tables, outlook, dispatcher.batch_ranking, ranking)
            if lead < 0:
                if lead == NAN_SCORE:
                    raise FloatingPointError
                return False
            if group.batches:
                self._lead_of = candidates.lead_of(len(waiting))
        if group.batches or self._holding:
            self._begin(tool, lead)
        else:
            group.idle.remove(tool)
            self.floor.start(tool, self._dequeue(group, lead))
        return True

    def _ask_caller(self, tool: Tool, request: tuple, dispatcher: Dispatcher) -> bool:
        group, leads = tool.group, None
        if not group.plain:
            leads = self._candidates.leads(group.queue(), request, dispatcher.batch_ranking)
            if leads and group.batches:
                self._lead_of = self._candidates.lead_of(len(group.waiting))
        size = len(group.waiting if leads is None else leads)
        if size > self._forced:
            self.tool, self.size, self._request, self._leads = tool, size, request, leads
        elif leads:
            self._begin(tool, leads[0])
        return size > 0

    def _keeps_setup(self, tool: Tool) -> bool:
        return tool.run_left > 0 and self.floor.now < tool.free_at + tool.group.min_run_wait

    def _request_of(self, tool: Tool) -> tuple:
        """The fields of a `Request`, in its order. Also makes room to work on the tool's queue."""
        floor, group, overdue = self.floor, tool.group, 0.0
        wip = len(floor.lots)
        if wip > self._candidates.room:
            self._make_room()
        if group.batches:
            # The margin covers rounding between arrived + wait, the alarm, and now - wait.
            overdue = math.inf if group.flush else floor.now - group.batch_wait + 1e-7
        return (
            floor.now,
            tool.number,
            tool.setup,
            tool.process,
            tool.run_left > 0 and self._keeps_setup(tool),
            group.batches,
            overdue,
            group.number,
            len(group.idle),
            group.tools_out,
            wip,
            floor.releases.count,
            tool.key,
            tool.wafers,
        )

    def _wake_at(self, group: Group, time: float) -> None:
        if time < math.inf and time not in group.alarms:
            group.alarms.add(time)
            self.clock.at(time, Alarm(group), [self._wake])

    def _wake_when_overdue(self, group: Group) -> None:
        for lot in group.waiting:
            if lot.arrived + group.batch_wait > self.floor.now:
                self._wake_at(group, lot.arrived + group.batch_wait)
                return

    def _wake(self, alarm: Alarm) -> None:
        alarm.subject.alarms.remove(self.floor.now)
        self.floor.pending.append(alarm.subject)

    def _flush(self) -> bool:
        """If no lot can enter, and all wait at furnaces, let one batch go under its minimum."""
        floor = self.floor
        stuck = [group for group in floor.furnaces if group.waiting]
        if not stuck or sum(len(group.waiting) for group in stuck) < len(floor.lots):
            return False
        if any(map(self._will_start, stuck)):
            return False
        group = min(stuck, key=lambda group: group.waiting[0].arrived)
        group.flush = True
        floor.pending.append(group)
        return True

    def _will_start(self, group: Group) -> bool:
        """Whether time alone gets something started: a repair ends, or a wait runs out."""
        if group.flush or group.batch_wait < math.inf:
            return True
        batch_ranking = self._dispatchers[group.number].batch_ranking
        for tool in group.tools if group.choosy else group.tools[:1]:
            request = Request(*self._request_of(tool))._replace(keeps_setup=False)
            if self._candidates.leads(group.queue(), tuple(request), batch_ranking):
                return True
        return False

    def _begin(self, tool: Tool, lead: int) -> None:
        """Start the lot at this index of the queue, with its batch, unless the tool is held."""
        group, holding = tool.group, self._holding
        if not group.batches:
            if not (holding and holding.holds(tool, [group.waiting[lead]])):
                group.idle.remove(tool)
                self.floor.start(tool, self._dequeue(group, lead))
            return
        indices = [index for index, its_lead in enumerate(self._lead_of) if its_lead == lead]
        if not (holding and holding.holds(tool, [group.waiting[index] for index in indices])):
            group.idle.remove(tool)
            lots = [self._dequeue(group, index) for index in reversed(indices)]
            lots.sort(key=_number_of)
            group.flush = False
            self.floor.start(tool, lots[0], lots[1:])

    def _dequeue(self, group: Group, index: int) -> Lot:
        floor = self.floor
        lot = group.waiting.pop(index)
        if group.packed:
            first = index * _SIZE
            del group.packed[first : first + _SIZE]
        stage, now = lot.stage, floor.now
        if stage.hot:
            group.hot -= 1
        group.waited += now - lot.arrived
        waiting, weight, loads = floor.waiting, lot.weight, floor.loads
        waiting.level -= weight
        waiting.offset -= weight * now
        # Set, not subtracted, when the queue empties, so that rounding cannot build up.
        loads[group.number] = loads[group.number] - stage.load if group.waiting else 0.0
        return lot

    def _asking(self) -> Tool:
        if self.tool is None:
            raise RuntimeError("no tool is asking; call advance first")
        return self.tool

    def _look_ahead(self) -> None:
        """Keep the look-ahead columns from now on. Until something reads one, they cost nothing."""
        self._lookahead = Lookahead(self.floor)
        self._make_room()
        self._refresh()

    def _refresh(self) -> None:
        assert self._lookahead is not None
        self._stale_at = self._lookahead.refresh()

    def fill(self, status: np.ndarray, table: np.ndarray) -> None:
        """Write the choice in hand into float32 arrays, as many columns as they are wide.

        Args:
            status: Where the status goes.
            table: Where the candidates go, from its first row on.
        """
        group = (self.tool or self._asking()).group
        if self._lookahead is None and len(status) > _FULL_STATUS:
            self._look_ahead()
        batch_ranking = self._dispatchers[group.number].batch_ranking
        self._candidates.fill(group.queue(), self._request, batch_ranking, status, table)

    def decision(self, features: str = "full", rows: np.ndarray | None = None) -> Decision:
        """The choice in hand. Until it is made, a policy can also read the look-ahead columns.

        Args:
            features: The feature set of its table: "paper", "full" or "lookahead".
            rows: The candidates to show; by default, all.
        """
        if features not in WIDTHS:
            raise InputError(unknown("feature set", features, WIDTHS))
        schema, tool = self.layout.schemas[features], self._asking()
        status = np.empty(len(schema.status), np.float32)
        table = np.empty((self.size, len(schema.candidates)), np.float32)
        self.fill(status, table)
        shown = table if rows is None else table[rows]
        return FabDecision(schema, status, shown, lottery(tool.key, tool.wafers), self, rows)

    def start(self, row: int) -> None:
        """Start a candidate of the choice in hand.

        Args:
            row: Its row in the decision.
        """
        tool = self.tool or self._asking()
        if not 0 <= row < self.size:
            raise IndexError(f"row {row} is not one of the {self.size} candidates")
        self.tool = None
        self.choices += 1
        self._begin(tool, row if self._leads is None else self._leads[row])
        if not (tool.group.idle and tool.group.waiting):
            del self.floor.pending[0]

    def wait(self) -> None:
        """Leave the asking tool idle until another lot joins its queue."""
        tool = self._asking()
        tool.group.paused.add(tool.number)
        self.tool = None
        self.choices += 1

    def schedule_outage(
        self, tool: str, duration: float | str, delay: float | str = 0, maintenance: bool = False
    ) -> None:
        """Take a tool out for a while. Times are minutes, or text such as "2 h".

        Args:
            tool: Its name, such as "stepper#2".
            duration: How long it stays out.
            delay: How long from now.
            maintenance: Whether the job in hand may finish first. A breakdown interrupts it.
        """
        if tool not in self.layout.tools:
            raise InputError(unknown("tool", tool, self.layout.tools))
        kind = "maintenance" if maintenance else "down"
        target = self.floor.tools[self.layout.tools.index(tool)]
        self.floor.outages.plan(target, kind, self.floor.now + _minutes(delay), _minutes(duration))

    def release(
        self, lot_type: str, delay: float | str = 0, lead_time: float | str | None = None
    ) -> None:
        """Release one more lot. Times are minutes, or text such as "2 h".

        Args:
            lot_type: The name of its type.
            delay: How long from now.
            lead_time: How long after its release it is due; by default, as its type is.
        """
        names = list(self.layout.fab.lot_types)
        if lot_type not in names:
            raise InputError(unknown("lot type", lot_type, names))
        at = min(self.floor.now + _minutes(delay), MAX_MINUTES)
        lead_time = None if lead_time is None else _minutes(lead_time)
        self.floor.releases.add(names.index(lot_type), Release(at=at, lead_time=lead_time))


def _by_setup(group: Group) -> list[Tool]:
    """The idle tools, from the shortest setup for the latest lot to the longest."""
    stage = group.waiting[-1].stage
    if not stage.setup:
        return group.idle
    changeovers = stage.changeovers
    return sorted(group.idle, key=lambda tool: changeovers[tool.setup])


def _minutes(time: float | str) -> float:
    try:
        return to_minutes(time)
    except ValueError as error:
        raise InputError(str(error)) from None
