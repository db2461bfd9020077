"""What must hold on any model, checked on random ones under random choices."""

import copy
import math
import pickle
from collections import Counter, defaultdict
from typing import NamedTuple
from unittest.mock import patch

import pytest
from fab_builders import drive, outcome, random_fab
from hypothesis import given, settings
from hypothesis import strategies as st

from fabdispatch.envs.fab.sim.draws import VISIT
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.envs.fab.sim.floor import Floor

# A seed gives fuller models than Hypothesis's own choices, which favour the simplest.
rngs = st.randoms(use_true_random=True)


class Visit(NamedTuple):
    index: int  # In the route.
    tool: int
    start: float
    work: float  # Minutes of transport to the tool and of processing on it.


class Trace:
    """Watches every start and finish, and checks each start against the model."""

    def __init__(self, model, seed):
        self.simulation = Simulation(model, seed)
        self.fab = self.simulation.layout.fab
        self.visits, self.ends = defaultdict(list), defaultdict(list)
        self.inside = defaultdict(dict)  # For each tool: when each job lets the next one in.

    def route_of(self, lot):
        return self.fab.routes[list(self.fab.lot_types.values())[lot.lot_type].route]

    def index_of(self, lot):
        return lot.stage.index - self.simulation.layout.first_stages[lot.lot_type]

    def started(self, now, tool, lead, mates):
        visit, inside = self.route_of(lead)[self.index_of(lead)], self.inside[tool.number]
        assert tool.group.name == visit.group
        assert not tool.out
        assert len(inside) < self.fab.groups[visit.group].cascade
        assert all(opens <= now + 1e-9 for opens in inside.values())
        wafers = lead.wafers + sum(mate.wafers for mate in mates)
        assert wafers <= (visit.batch.max_wafers if visit.batch else lead.wafers)
        interval = math.inf if visit.interval is None else visit.interval
        inside[lead.number] = now + interval * (lead.wafers if visit.per == "wafer" else 1)
        for lot in (lead, *mates):
            own, past = self.route_of(lot)[self.index_of(lot)], self.visits[lot.number]
            assert own is visit or (own.batch.family and own.batch.family == visit.batch.family)
            assert len(past) == len(self.ends[lot.number])  # It is on no other tool.
            bound = [earlier.tool for earlier in past if earlier.index + 1 == own.same_tool_as]
            assert bound[-1:] in ([], [tool.number])
            _, move, _ = VISIT.unpack_from(lot.itinerary, len(past) * VISIT.size)
            past.append(Visit(self.index_of(lot), tool.number, now, move + lead.stay))

    def drain(self):
        floor, start, move_on = self.simulation.floor, Floor.start, Floor._move_on

        def watched_start(floor, tool, lot, mates=()):
            self.started(floor.now, tool, lot, mates)
            start(floor, tool, lot, mates)

        def watched_move_on(floor, lot, now):
            if past := self.visits[lot.number]:
                self.ends[lot.number].append(now)
                self.inside[past[-1].tool].pop(lot.number, None)
            move_on(floor, lot, now)

        self.simulation.take_control()
        with patch.multiple(Floor, start=watched_start, _move_on=watched_move_on):
            while (floor.lots or floor.releases.open_streams) and floor.now < 200_000:
                drive(self.simulation, floor.now + 500)

    def overruns(self, lot):
        """Minutes over each queue-time limit that a finished lot has had."""
        route, visits, ends = self.route_of(lot), self.visits[lot.lot], self.ends[lot.lot]
        for opened, visit in enumerate(visits):
            if limit := route[visit.index].queue_limit:
                closed = ends[-1]
                for later in range(opened + 1, len(visits)):
                    index = visits[later].index
                    if index >= limit.to - 1:  # Reached, or skipped on leaving the step before.
                        closed = visits[later].start if index == limit.to - 1 else ends[later - 1]
                        break
                    if index == visit.index:  # Reworked, which opens a new limit.
                        closed = ends[later]
                        break
                yield closed - (ends[opened] + limit.time)


@settings(max_examples=300)
@given(rngs)
def test_every_lot_leaves_no_tool_is_overbooked_and_the_cost_adds_up(rng):
    trace = Trace(random_fab(rng), rng.randrange(1000))

    trace.drain()

    floor, types = trace.simulation.floor, list(trace.fab.lot_types.values())
    supply = sum(
        sum(release.lots * (release.count or 1) for release in lots.releases)
        + sum(initial.lots for initial in lots.wip)
        for lots in types
    )
    assert sorted(lot.lot for lot in floor.completions) == list(range(1, supply + 1))
    assert floor.lot_steps == sum(map(len, trace.visits.values()))
    waiting = tardiness = overrun = violations = 0
    for lot in floor.completions:
        weight = types[lot.lot_type].weight
        work = sum(visit.work for visit in trace.visits[lot.lot])
        waiting += weight * (lot.completed - lot.released - work)
        tardiness += weight * max(lot.completed - max(lot.due, 0), 0)
        excesses = [minutes for minutes in trace.overruns(lot) if minutes > 0]
        overrun += weight * sum(excesses)
        violations += len(excesses)
    totals = floor.totals()
    assert [60 * totals.waiting, 60 * totals.tardiness, 60 * totals.overrun] == pytest.approx(
        [waiting, tardiness, overrun], abs=1e-5
    )
    assert totals.violations == violations


def state_of(tool, now):
    if tool.out:
        return tool.out
    if any(job.ready > now for job in tool.jobs):
        return "setup"
    return "processing" if tool.free_at > now else "idle"


@settings(max_examples=100)
@given(rngs)
def test_time_by_state_matches_a_look_at_each_minute(rng):
    simulation = Simulation(random_fab(rng, whole=True))
    simulation.take_control()
    floor, minutes = simulation.floor, rng.randint(1, 150)
    seen = defaultdict(Counter)
    for minute in range(minutes):  # Nothing changes between whole minutes.
        drive(simulation, minute + 0.5)
        for tool in floor.tools:
            seen[tool][state_of(tool, floor.now)] += 1

    drive(simulation, minutes)

    for tool in floor.tools:
        states = tool.minutes_by_state(minutes)
        states["idle"] = minutes - sum(states.values())
        assert states == {state: seen[tool][state] for state in states}


@settings(max_examples=60)
@given(rngs)
def test_a_copy_has_the_same_future_and_leaves_the_original_alone(rng):
    model, pause = random_fab(rng), rng.uniform(0, 60)
    original, untouched = Simulation(model), Simulation(model)
    for simulation in (original, untouched):
        simulation.take_control()
        drive(simulation, pause)
    original.advance(600)  # To a choice in hand, if there is one left.
    before = outcome(original)

    twins = [copy.deepcopy(original), pickle.loads(pickle.dumps(original))]

    expected = outcome(drive(untouched, 600))
    assert [outcome(drive(twin, 600)) for twin in twins] == [expected, expected]
    assert outcome(original) == before
    assert outcome(drive(original, 600)) == expected
