"""Hand-worked cases of breakdowns and maintenance."""

import pytest
from fab_builders import finishes, lots, run, shop, step

from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.errors import InputError


def failing(**keys):
    return {"m": {"breakdowns": [keys]}}


def serviced(tools=1, **keys):
    return {"m": {"tools": tools, "maintenance": [keys]}}


def states(model, until):
    floor = run(model, until).floor
    return [tool.minutes_by_state(floor.now) for tool in floor.tools]


def test_an_idle_tool_breaks_down_by_the_calendar_which_restarts_after_repair():
    model = shop(failing(uptime=10, repair=5), a=lots(step(1), at=[12, 26]))

    assert finishes(model) == {"a": [16, 31]}  # Down 10-15 and 25-30.


def test_an_interrupted_job_resumes():
    model = shop(failing(first=4, uptime=10, repair=5), a=lots(step(20)))

    assert finishes(model) == {"a": [30]}  # It runs 0-4, 9-19 and 24-30.


def test_a_job_that_ends_as_the_tool_fails_is_done():
    model = shop(failing(uptime=10, repair=5), a=lots(step(10), at=[0, 0]))

    assert finishes(model) == {"a": [10, 25]}


def test_an_interrupted_setup_resumes_and_each_state_gets_its_time():
    model = shop(failing(first=4, uptime=1000, repair=5), a=lots(step(10, setup="A", setup_time=6)))

    # Setup 0-4, down 4-9, setup 9-11, processing 11-21.
    assert finishes(model) == {"a": [21]}
    for until, minutes in {3: (0, 3, 0), 6: (0, 4, 2), 10: (0, 5, 5), 30: (10, 6, 5)}.items():
        expected = dict(zip(["processing", "setup", "down"], minutes, strict=True), maintenance=0)
        assert states(model, until) == [pytest.approx(expected)]


def test_a_busy_clock_stands_still_while_the_tool_is_idle():
    model = shop(failing(clock="busy", uptime=10, repair=5), a=lots(step(8), at=[0, 100, 200]))

    # Busy minute 10 falls at 102, and busy minute 20 at 204.
    assert finishes(model) == {"a": [8, 113, 213]}


def test_a_busy_clock_counts_setups_and_can_stop_one_job_twice():
    visit = step(13, setup="A", setup_time=12)

    assert finishes(shop(failing(clock="busy", uptime=10, repair=5), a=lots(visit))) == {"a": [35]}


def test_a_busy_clock_stands_still_during_another_breakdown():
    breakdowns = [
        {"clock": "busy", "uptime": 10, "repair": 5},
        {"first": 2, "uptime": 1000, "repair": 20},
    ]
    model = shop({"m": {"breakdowns": breakdowns}}, a=lots(step(12)))

    # It runs 0-2, 22-30 and 35-37.
    assert finishes(model) == {"a": [37]}
    assert states(model, 29)[0]["down"] == pytest.approx(20)


def test_a_breakdown_holds_up_every_lot_in_a_cascading_tool():
    model = shop(failing(first=5, uptime=1000, repair=7), a=lots(step(10, interval=3), at=[0, 0]))

    assert finishes(model) == {"a": [17, 20]}


def test_maintenance_lets_the_job_finish_and_recurs_start_to_start():
    model = shop(serviced(every=20, duration=5), a=lots(step(8), at=[18, 19, 41]))

    # The service due at 20 runs 26-31; the next is still due at 40, and runs 40-45.
    assert finishes(model) == {"a": [26, 39, 53]}


def test_maintenance_waits_for_a_cascading_tool_to_empty():
    model = shop(
        serviced(first=5, every=1000, duration=7), a=lots(step(10, interval=3), at=[0, 0, 0])
    )

    assert finishes(model) == {"a": [10, 13, 30]}  # The service runs 13-20.


def test_first_services_are_staggered():
    model = shop(serviced(tools=3, first=30, every=100, duration=50), a=lots(step(0)))

    # They begin at 10, 20 and 30.
    assert [tool["maintenance"] for tool in states(model, 35)] == pytest.approx([25, 15, 5])


def test_maintenance_by_wafers_carries_the_excess_over():
    model = shop(serviced(every_wafers=60, duration=5), a=lots(step(10), at=[0] * 6))

    # Lot 3 passes 60 wafers, and lot 5 passes 120.
    assert finishes(model) == {"a": [10, 20, 30, 45, 55, 70]}


def test_every_lot_of_a_batch_counts_towards_maintenance():
    visit = step(10, batch={"min_wafers": 50, "max_wafers": 50})
    model = shop(serviced(first_wafers=50, every_wafers=999, duration=5), a=lots(visit, at=[0] * 4))

    assert finishes(model) == {"a": [10, 10, 25, 25]}


def test_outages_queue_and_never_overlap():
    group = {
        "breakdowns": [{"first": 12, "uptime": 1000, "repair": 7}],
        "maintenance": [{"first": 10, "every": 1000, "duration": 5}],
    }
    model = shop({"m": group}, a=lots(step(1), at=11))

    assert finishes(model) == {"a": [23]}  # Serviced 10-15, down 15-22.
    assert states(model, 18) == [
        pytest.approx({"processing": 0, "setup": 0, "down": 3, "maintenance": 5})
    ]


@pytest.mark.parametrize(("maintenance", "ends"), [(False, [70, 80]), (True, [10, 80])])
def test_a_scheduled_outage_interrupts_unless_it_is_maintenance(maintenance, ends):
    simulation = run(shop(a=lots(step(10), at=[0, 0])), until=2)

    simulation.schedule_outage("m#1", "1 h", delay=3, maintenance=maintenance)

    assert finishes(simulation) == {"a": ends}


def test_a_scheduled_outage_is_checked():
    simulation = Simulation(shop(a=lots(step(10))))

    with pytest.raises(InputError, match="did you mean 'm#1'"):
        simulation.schedule_outage("m1", 5)
    with pytest.raises(InputError, match="a time must be from 0"):
        simulation.schedule_outage("m#1", float("nan"))
