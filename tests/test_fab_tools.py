"""Hand-worked cases of setups, minimum runs, batches and cascading."""

import pytest
from fab_builders import finishes, first_choice, lots, shop, step


def furnace(time=10, low=50, high=75, family=None, **keys):
    batch = {"min_wafers": low, "max_wafers": high} | ({"family": family} if family else {})
    return step(time, batch=batch, **keys)


def test_a_setup_depends_on_the_one_before_it():
    setups = [{"from": "A", "to": "B", "time": 10}, {"to": "A", "time": 100}, {"time": 1000}]
    route = [step(1, setup=name) if name != "-" else step(1) for name in "AA-BAC"]

    # Nothing to A 100; A again 0; no setup keeps A; A to B 10; B to A 100; A to C 1000.
    assert finishes(shop({"m": {"setups": setups}}, a=lots(*route))) == {"a": [1210 + 6]}


def test_a_steps_own_setup_time_wins_and_is_paid_only_on_a_change():
    model = shop(
        {"m": {"setups": [{"time": 100}]}}, a=lots(step(1, setup="A", setup_time=5), at=[0, 0])
    )

    assert finishes(model) == {"a": [6, 7]}


def campaign(at, **group):
    return shop(
        {"m": {"min_run": {"A": 3}, **group}},
        a=lots(step(10, setup="A"), at=at),
        b=lots(step(10, setup="B"), at=1),
    )


def test_a_minimum_run_holds_other_setups_back_until_it_is_done():
    # A runs 0-10 and 10-20, the tool idles for the third at 25-35, then the oldest lot goes.
    assert finishes(campaign([0, 2, 25, 26])) == {"a": [10, 20, 35, 55], "b": [45]}


def test_a_minimum_run_gives_way_after_its_wait():
    assert finishes(campaign([0], min_run_wait=30))["b"] == [50]  # Idle 10-40, then 40-50.


def test_outages_do_not_restart_the_wait_of_a_minimum_run():
    model = campaign([0], min_run_wait=35, maintenance=[{"every": 20, "duration": 1}])

    # The wait runs 10-45 through the services at 20 and 40.
    assert finishes(model)["b"] == [55]


@pytest.mark.parametrize(("wake", "end"), [("longest_idle", 26), ("least_setup", 21)])
def test_wake_order_decides_which_idle_tool_gets_a_lot(wake, end):
    model = shop(
        {"m": {"tools": 2, "wake": wake, "setups": [{"time": 5}]}},
        a=lots(step(1, setup="A")),
        b=lots(step(1, setup="B"), at=[1, 20]),
    )

    # m#1 is idle from 6 with A, m#2 from 7 with B.
    assert finishes(model)["b"] == [7, end]


def test_a_batch_waits_for_its_minimum_and_stops_at_its_maximum():
    model = shop(a=lots(furnace(), at=[0, 4, 5, 6, 7, 8, 30]))

    # Two run 4-14, three of the next four 14-24, and the last two 30-40.
    assert finishes(model) == {"a": [14, 14, 24, 24, 24, 40, 40]}


@pytest.mark.parametrize(("family", "b"), [("f", [10, 10]), (None, [20, 20])])
def test_steps_share_a_batch_only_within_a_family(family, b):
    both = lots(furnace(high=100, family=family), at=[0, 0])

    assert finishes(shop(a=both, b=both)) == {"a": [10, 10], "b": b}


def test_a_batch_is_filled_in_rank_order():
    visit = furnace(low=25, high=50, family="f")
    model = shop(
        ranking="priority",
        low=lots(visit),
        top=lots(visit, priority=2),
        middle=lots(visit, priority=1),
    )

    assert finishes(model) == {"low": [20], "top": [10], "middle": [10]}


def test_a_small_lot_fills_the_room_that_a_large_one_cannot():
    visit = furnace(low=10, high=40, family="f")
    model = shop(large=lots(visit, at=[0, 0]), small=lots(visit, wafers=10))

    assert finishes(model) == {"large": [10, 20], "small": [10]}  # 25 + 25 > 40 >= 25 + 10.


def test_a_batch_with_no_room_for_a_waiting_lot_starts_under_its_minimum():
    visit = furnace(low=40, high=40, family="f")
    model = shop(large=lots(visit, at=[0, 1]), small=lots(visit, wafers=15, at=100))

    assert finishes(model) == {"large": [11, 110], "small": [110]}


def test_batch_wait_counts_from_the_oldest_lots_arrival():
    model = shop({"m": {"batch_wait": 20}}, a=lots(furnace(low=75), at=[3, 15, 500]))

    assert finishes(model) == {"a": [33, 33, 530]}


def test_the_last_lots_of_a_finite_list_go_once_nothing_can_join_them():
    model = shop(a=lots(step(5, "n"), furnace(low=75), at=[0] * 5))

    # Lots reach the furnace at 5, 10, ... 25. Three run 15-25 and the last two 25-35.
    assert finishes(model) == {"a": [25, 25, 25, 35, 35]}


def test_the_last_lots_go_even_if_some_furnace_is_always_out():
    group = {"tools": 2, "maintenance": [{"every": 100, "duration": 60}]}
    model = shop({"m": group}, a=lots(furnace(), at=[0, 0, 70]))

    # m#1 is out 50-110, 150-210, ... and m#2 100-160, ...: at 70 m#2 is free.
    assert finishes(model) == {"a": [10, 10, 80]}


def test_the_last_lots_wait_for_a_batch_that_only_a_repair_holds_up():
    model = shop(
        {"m": {"breakdowns": [{"first": 0, "uptime": 1000, "repair": 30}]}},
        a=lots(furnace(), furnace(group="n", high=100, family="f"), at=[1, 1]),
        b=lots(furnace(group="n", high=100, family="f")),
    )

    assert finishes(model) == {"a": [50, 50], "b": [50]}  # m runs 30-40, and n all three.


def test_a_batch_takes_the_draw_of_its_lowest_lot():
    visit = furnace({"uniform": [10, 20]}, low=25, family="f")
    first, second = lots(visit), lots(visit, priority=1)
    [alone] = finishes(shop(first=first))["first"]

    together = finishes(shop(ranking="priority", first=first, second=second))

    assert together == {"first": [alone], "second": [alone]}
    assert finishes(shop(second=second))["second"] != [alone]


def test_each_family_is_one_candidate():
    model = shop(
        a=lots(furnace(), at=[0] * 4, weight=2),
        short=lots(furnace(), at=[0, 99]),
        b=lots(furnace(high=100), at=[0, 0]),
    )

    decision = first_choice(model).decision()

    assert (decision.queue_length, decision.lots_waiting) == (2, 7)
    assert decision.lots.tolist() == [3, 2]
    assert decision.weight.tolist() == [6, 2]
    assert decision.batch_fill.tolist() == [1, 0.5]


@pytest.mark.parametrize(
    ("cascade", "ends"), [(1, [10, 20, 30]), (2, [10, 13, 20]), (3, [10, 13, 16])]
)
def test_a_cascading_tool_takes_a_lot_each_interval_up_to_its_limit(cascade, ends):
    model = shop({"m": {"cascade": cascade}}, a=lots(step(10, interval=3), at=[0] * 3))

    assert finishes(model) == {"a": ends}


def test_wafers_follow_each_other_through_a_cascading_tool():
    visit = step(10, per="wafer", interval=2)
    model = shop({"m": {"load": 1, "unload": 1}}, a=lots(visit, wafers=5, at=[0, 0]))

    # A lot takes 1 + 10 + 4 * 2 + 1, and the next may enter after 5 * 2.
    assert finishes(model) == {"a": [20, 30]}
