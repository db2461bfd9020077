"""Hand-worked cases of how lots enter the fab and find their way through it."""

import numpy as np
import pytest
from fab_builders import finishes, first_choice, lots, run, shop, step

from fabdispatch.envs.fab.sim.engine import Simulation
from fabdispatch.rules import FAB_RULES


def test_a_reentrant_lot_queues_again_for_the_same_tool():
    model = shop(a=lots(step(4), step(1, "n"), step(2), at=[0, 1]))

    # m runs lot 1 0-4 and lot 2 4-8. Lot 1 is back at 5 and runs 8-10; lot 2 runs 10-12.
    assert finishes(model) == {"a": [10, 12]}


def test_loading_unloading_and_time_per_wafer_add_up():
    model = shop({"m": {"load": 1, "unload": 2}}, a=lots(step(3, per="wafer"), wafers=4, at=[0, 0]))

    assert finishes(model) == {"a": [15, 30]}  # 1 + 4 * 3 + 2 each.


def test_transport_takes_the_most_specific_entry():
    groups = {name: {"location": name} for name in "xyz"}
    transport = [
        {"time": 1000},
        {"from": "x", "time": 100},
        {"to": "y", "time": 10},
        {"from": "z", "to": "y", "time": 1},
    ]
    model = shop(groups, transport=transport, a=lots(*(step(0, name) for name in "xyxzy")))

    # Entering is free. x-y 10 ("to" beats "from"), y-x 1000, x-z 100, z-y 1.
    assert finishes(model) == {"a": [1111]}


def test_steps_that_take_no_time_do_not_hang():
    model = shop(a=lots(step(0), step(0, "n"), step(0), at=[0, 0, 5]))

    assert finishes(model) == {"a": [0, 0, 5]}


def test_a_hot_lot_jumps_the_queue_but_does_not_interrupt():
    model = shop(
        ranking=["priority", "fifo"],
        cold=lots(step(10), at=[0, 1]),
        hot=lots(step(3), at=2, priority=1),
    )

    assert finishes(model) == {"cold": [10, 23], "hot": [13]}


def test_a_groups_ranking_overrides_the_models():
    model = shop({"m": {"ranking": "spt"}}, long=lots(step(9)), short=lots(step(2)))

    assert finishes(model) == {"long": [11], "short": [2]}


def test_a_skipped_step_takes_no_time_and_no_transport():
    route = step(1), step(10, "n", sampling=0.25)
    stream = [{"every": 20, "count": 2000}]
    floor = run(shop(transport=[{"time": 2}], a=lots(*route, releases=stream)), 50_000).floor

    times = [lot.completed - lot.released for lot in floor.completions]
    assert set(times) == {1, 13}
    assert times.count(13) == pytest.approx(500, abs=78)  # Four deviations: sqrt(2000 * 3 / 16).


def test_rework_repeats_from_its_step_and_can_happen_again():
    route = step(100), step(1), step(2, rework={"to": 2, "probability": 0.5})
    stream = [{"every": 200, "count": 2000}]
    floor = run(shop(a=lots(*route, releases=stream)), 500_000).floor

    passes = np.array([(lot.completed - lot.released - 100) / 3 for lot in floor.completions])
    assert set(passes) >= {1, 2, 3, 4}
    assert (passes == passes.round()).all()
    assert passes.mean() == pytest.approx(2, abs=0.13)  # Geometric; four errors: sqrt(2 / 2000).


def test_a_skipped_step_causes_no_rework():
    route = step(1), step(0, "n", sampling=1e-12, rework={"to": 1, "probability": 0.99})

    assert finishes(shop(a=lots(*route, at=[0, 10]))) == {"a": [1, 11]}


@pytest.mark.parametrize(("dedication", "end"), [({"same_tool_as": "first"}, 24), ({}, 8)])
def test_a_dedicated_lot_waits_for_its_tool_while_another_is_idle(dedication, end):
    model = shop(
        {"m": {"tools": 2}},
        a=lots(step(2, name="first"), step(5, "n"), step(1, **dedication)),
        brief=lots(step(4), at=1),
        blocker=lots(step(20), at=3),
    )

    # a uses m#1 0-2 and is back at 7. m#2 is free from 5, but the blocker holds m#1 3-23.
    assert finishes(model)["a"] == [end]


def test_periodic_and_listed_releases_and_their_due_dates():
    model = shop(
        {"m": {"tools": 9, "load": 1}},
        stream=lots(step(3), releases=[{"at": 5, "every": 10, "count": 2, "lots": 2}], lead_time=7),
        listed=lots(step(3), releases=[{"at": 40, "lead_time": 1}, {"at": 30}], due_factor=2.5),
        undated=lots(step(3), at=50),
    )

    dates = [(lot.released, lot.due) for lot in run(model).floor.completions]

    # The raw process time is 1 + 3, so a factor of 2.5 allows 10.
    assert dates == [(5, 12), (5, 12), (15, 22), (15, 22), (30, 40), (40, 41), (50, np.inf)]


def test_poisson_releases_have_exponential_gaps_from_the_start():
    stream = [{"at": 100, "every": {"exponential": 10}, "count": 4000}]
    floor = run(shop(a=lots(step(0), releases=stream)), 60_000).floor

    gaps = np.diff([100, *(lot.released for lot in floor.completions)])
    assert len(gaps) == 4000
    assert gaps.min() > 0
    # Four standard errors: 10 / sqrt(4000), and sqrt(p * (1 - p) / 4000) with p = 1 / e.
    assert gaps.mean() == pytest.approx(10, abs=0.64)
    assert (gaps > 10).mean() == pytest.approx(np.exp(-1), abs=0.031)


def test_initial_lots_start_at_their_step_unless_the_fab_is_empty():
    wip = [{"step": 2, "due": "-1 h"}, {"step": "last"}]
    route = step(30), step(10, "n", name="last", sampling=0.5)
    model = shop(a=lots(*route, at=100, wip=wip, lead_time=70))

    first, second, new = run(model).floor.completions

    assert (first.completed, first.due, first.initial) == (10, -60, True)
    # It has 10 of the raw 30 + 0.5 * 10 minutes left, so it gets 10 / 35 of the lead time.
    assert (second.completed, second.due) == (20, pytest.approx(20))
    assert not new.initial
    assert len(run(Simulation(model, empty=True)).floor.completions) == 1


def test_a_choice_is_asked_only_after_every_event_of_the_instant():
    model = shop(
        first=lots(step(10)),
        waits=lots(step(1), at=3),
        moved=lots(step(4, "n"), step(1), at=6),
        released=lots(step(1), at=10),
    )

    simulation = first_choice(model)

    # At 10 the tool comes free, one lot leaves n and another is released.
    assert (simulation.floor.now, simulation.size) == (10, 3)


def test_policies_with_one_seed_share_their_draws():
    route = step({"exponential": 5}, rework={"to": 1, "probability": 0.3}), step(1, sampling=0.5)
    stream = [{"every": {"exponential": 8}, "count": 50}]
    group = {"breakdowns": [{"uptime": {"exponential": 100}, "repair": {"exponential": 10}}]}
    model = shop({"m": group}, a=lots(*route, releases=stream))

    def facts(rule, seed):
        floor = run(model, policy=FAB_RULES[rule], seed=seed).floor
        states = floor.tools[0].minutes_by_state(floor.now)
        releases = sorted(lot.released for lot in floor.completions)
        order = [lot.lot for lot in floor.completions]
        return order, [floor.lot_steps, states["processing"], states["down"], *releases]

    (order, draws), (other_order, other_draws) = facts("fifo", 1), facts("random", 1)
    assert order != other_order
    assert draws == pytest.approx(other_draws)
    assert draws != pytest.approx(facts("fifo", 2)[1])


def test_adding_a_product_leaves_the_draws_of_others_alone():
    a = lots(step({"exponential": 5}), at=[0, 100])
    b = lots(step({"exponential": 5}, "n"))

    assert finishes(shop(b=b, a=a))["a"] == finishes(shop(a=a))["a"]


def test_the_lots_of_a_release_can_enter_one_by_one():
    releases = [{"at": 5, "every": 60, "count": 2, "lots": 3, "spacing": 10}]
    model = shop({"m": {}}, a=lots(step(1), releases=releases))

    assert [lot.released for lot in run(model).floor.completions] == [5, 15, 25, 65, 75, 85]
