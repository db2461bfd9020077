"""Driving a `Simulation` directly, and adding SimPy processes to it."""

import copy
import math
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import simpy
from fab_builders import drive, finishes, first_choice, lots, outcome, run, shop, step

import fabdispatch
from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.errors import InputError

TWO_LOTS = shop(long=lots(step(9), lead_time=50), short=lots(step(2)))


@pytest.mark.parametrize(
    ("row", "ends"), [(0, {"long": [9], "short": [11]}), (1, {"long": [11], "short": [2]})]
)
def test_either_order_can_be_chosen(row, ends):
    simulation = first_choice(TWO_LOTS)

    simulation.start(row)

    assert finishes(simulation) == ends


def test_a_start_needs_a_choice_and_one_of_its_rows():
    with pytest.raises(RuntimeError, match="call advance first"):
        Simulation(TWO_LOTS).start(0)
    with pytest.raises(IndexError, match="row 2 is not one of the 2"):
        first_choice(TWO_LOTS).start(2)


def test_events_at_the_end_of_a_run_are_left_for_the_next():
    simulation = run(shop(a=lots(step("12 h"))), until=720)

    assert simulation.floor.completions == []
    assert finishes(simulation) == {"a": [720]}


def test_a_run_may_end_on_the_day_it_is_but_not_before():
    simulation = Simulation(TWO_LOTS)
    for day in np.linspace(0, 1, 101).tolist():  # For some, day * 1440 / 1440 > day.
        simulation.run(day)
        simulation.run(day)

    with pytest.raises(InputError, match="days must be between"):
        simulation.run(0.5)


def test_advancing_without_end_stops_at_the_last_event_of_a_finite_model():
    simulation = drive(Simulation(shop(a=lots(step(9), at=[0, 0]))), math.inf)

    assert simulation.floor.now == 18
    assert simulation.floor.totals().cost == pytest.approx(9 / 60)


def test_release_adds_a_lot_with_its_types_lead_time_or_its_own():
    simulation = run(TWO_LOTS, until=720)

    simulation.release("long")
    simulation.release("long", delay=np.int64(60), lead_time="2 h")

    dates = [lot[2:5] for lot in run(simulation).floor.completions[2:]]
    assert dates == [(720, 770, 729), (780, 900, 789)]
    with pytest.raises(InputError, match="did you mean 'short'"):
        simulation.release("shrot")


def test_planned_outages_and_releases_are_copied():
    simulation = Simulation(TWO_LOTS)
    simulation.schedule_outage("m#1", 100, delay=1)
    simulation.release("short", delay=200)

    for twin in (copy.deepcopy(simulation), pickle.loads(pickle.dumps(simulation)), simulation):
        assert finishes(twin) == {"long": [109], "short": [111, 202]}


def test_a_process_of_ones_own_acts_on_the_fab_and_prevents_copying_while_it_lives():
    simulation = Simulation(TWO_LOTS)
    seen = []

    def rush():
        for _ in range(2):
            yield simulation.clock.timeout(10)
            seen.append((simulation.clock.now, len(simulation.floor.lots)))
            simulation.release("short")

    simulation.clock.process(rush())
    for duplicate in (copy.deepcopy, pickle.dumps):
        with pytest.raises(TypeError, match="SimPy processes or events of your own"):
            duplicate(simulation)

    assert finishes(simulation) == {"long": [9], "short": [11, 13, 22]}
    assert seen == [(10, 1), (20, 0)]
    assert outcome(copy.deepcopy(simulation)) == outcome(simulation)


def test_the_clock_refuses_a_nan_delay_and_being_run_alone():
    clock = Simulation(TWO_LOTS).clock

    with pytest.raises(ValueError, match="zero or more minutes"):
        clock.timeout(math.nan)
    with pytest.raises(RuntimeError, match="run the Simulation"):
        clock.run(5)


def test_a_long_chain_of_queues_can_be_copied():
    route = [step(10, f"g{number}") for number in range(300)]
    model = shop(a=lots(*route[::-1], wip=[{"step": k + 1, "lots": 3} for k in range(300)]))
    model["groups"] = {visit["group"]: {} for visit in route}  # Each is fed by the next.
    simulation = run(model, until=45)

    twins = [copy.deepcopy(simulation), pickle.loads(pickle.dumps(simulation))]

    expected = outcome(run(simulation, until=90))
    assert [outcome(run(twin, until=90)) for twin in twins] == [expected, expected]


def test_simpy_keeps_its_events_as_the_engine_assumes():
    """The clock pushes onto SimPy's heap and sets its time, which SimPy does not promise."""
    environment = simpy.Environment(initial_time=2)
    event = environment.timeout(3)

    assert environment._queue == [(5, simpy.events.NORMAL, 0, event)]
    assert next(environment._eid) == 1
    environment._now = 4
    assert environment.now == 4
    assert event._ok and event._value is None


def test_only_the_clock_touches_simpys_private_attributes():
    package = Path(fabdispatch.__file__).parent
    private = re.compile(r"\._(queue|eid|now|ok)\b")
    touching = [path.name for path in package.rglob("*.py") if private.search(path.read_text())]

    assert touching == ["clock.py"]
