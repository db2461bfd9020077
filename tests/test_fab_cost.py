"""Hand-worked cases of cost, queue-time limits and the columns of a decision."""

import numpy as np
import pytest
from fab_builders import first_choice, lots, run, shop, step

from fabdispatch.datasets.fab_files import load_fab
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.fab.sim.loads import expected_releases
from fabdispatch.evaluation.fab.replication import replicate


def minutes(model, **options):
    totals = run(model, **options).floor.totals()
    return pytest.approx([60 * totals.waiting, 60 * totals.tardiness, 60 * totals.overrun])


def limited(time, limit, to=2, group="n", **keys):
    return step(time, group, queue_limit={"to": to, "time": limit}, **keys)


def test_queues_setups_and_repairs_cost_but_processing_and_transport_do_not():
    group = {"load": 1, "breakdowns": [{"first": 15, "uptime": 1e6, "repair": 4}]}
    route = step(2, "n"), step(9, setup="A", setup_time=6)
    model = shop({"m": group}, transport=[{"time": 3}], a=lots(*route, at=[0, 0], weight=2))

    # Lot 1: setup 5-11, repair 15-19, done at 25. Lot 2: waits 0-2 for n and 7-25 for m.
    assert minutes(model) == [2 * (6 + 4 + 2 + 18), 0, 0]


def test_every_lot_of_a_batch_waits_for_its_setup():
    visit = step(10, setup="A", setup_time=6, batch={"min_wafers": 50, "max_wafers": 50})

    assert minutes(shop(a=lots(visit, at=[0, 1]))) == [1 + 2 * 6, 0, 0]


def test_lateness_accrues_until_the_lot_leaves():
    model = shop(a=lots(step(10), lead_time=4, weight=3))

    assert minutes(model, until=7) == [0, 3 * 3, 0]
    assert minutes(model) == [0, 3 * 6, 0]


@pytest.mark.parametrize(("limit", "over"), [(5, 3), (8, 0), (9, 0)])
def test_a_queue_time_limit_runs_from_one_steps_end_to_anothers_start(limit, over):
    model = shop(a=lots(limited(2, limit), step(50), weight=2), blocker=lots(step(10)))

    # The lot leaves n at 2 and starts on m at 10.
    assert minutes(model) == [2 * 8, 0, 2 * over]
    assert run(model).floor.violations == (over > 0)


def test_a_limit_spans_the_steps_between_and_one_step_can_close_one_and_open_another():
    route = limited(1, 4, to=3), step(6), limited(1, 2, to=5), step(5), step(1)
    model = shop(a=lots(*route))

    assert minutes(model) == [0, 0, (6 - 4) + (5 - 2)]
    assert run(model).floor.violations == 2


def test_a_limit_ends_when_its_step_is_skipped():
    model = shop(a=lots(limited(1, 4), step(1, sampling=1e-12), step(50), step(1)))

    assert run(model).floor.violations == 0


def test_only_cost_between_warmup_and_horizon_counts():
    model = shop(
        a=lots(limited(60, 60), step(60), lead_time="8 h", weight=2),
        blocker=lots(step("20 h")),
        extra=lots(step(0, "x"), releases=[{"every": "3 h"}]),
    )
    episode = Episode.of(Layout(load_fab(model)), days=0.5, warmup=0.25)

    [result] = replicate(episode, {"model": None}, seed=0)

    # Hours 6 to 18 count. Lot a waits 1-20, is over its limit from 2 and late from 8.
    # Four lots are released in them, at 6, 9, 12 and 15.
    parts = [result[f"{part}_cost"] for part in ("waiting", "tardiness", "queue_time")]
    assert parts == pytest.approx([2 * 12 / 4, 2 * 10 / 4, 2 * 12 / 4])
    assert result["cost"] == pytest.approx(17)
    assert result["released"] == 4
    assert result["tool_groups"]["m"]["processing"] == pytest.approx(1)
    assert result["tool_groups"]["n"]["idle"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("release", "expected"),
    [
        ({"at": 100, "lots": 3}, 3),
        ({"at": 200}, 0),
        ({"every": 30}, 3),  # 120, 150 and 180.
        ({"every": 30, "count": 5}, 1),
        ({"at": 150, "every": {"exponential": 20}, "lots": 2}, 5),
    ],
)
def test_expected_releases_between_minutes_100_and_200(release, expected):
    fab = load_fab(shop(a=lots(step(1), releases=[release])))

    assert expected_releases(fab, 100, 200) == expected


def test_every_column_of_a_decision():
    groups = {
        "n": {"location": "east"},
        "m": {
            "tools": 2,
            "load": "0.5 h",
            "setups": [{"to": "A", "time": "2 h"}],
        },
        "slow": {"tools": 2},
    }
    route = [
        limited("1 h", "6 h"),
        step("1.5 h", setup="A"),
        step("2 h", "n", sampling=0.5),
        step("100 h", "slow"),
    ]
    model = shop(
        groups,
        a=lots(*route, at=60, priority=3, weight=2, lead_time="50 h"),
        b=lots(step("0.5 h", name="rinse"), at=180),
        first=lots(step("3.5 h", process="bake"), at=1),
        on_n=lots(step("5 h", "n"), at=[150, 151]),
        on_slow=lots(step("10 h", "slow"), at=[0, 1, 2]),
    )
    simulation = run(model, until=0)
    simulation.schedule_outage("m#1", "1 d")
    simulation.take_control()

    # m#2 runs `first` from minute 1 to 241, when a and b are waiting.
    assert simulation.advance(1000)
    decision = simulation.decision()

    def value(name):
        categories = decision.schema[name].categories
        if categories is None:
            return pytest.approx(decision[name].tolist())
        codes = np.array(decision[name], int).tolist()
        return [categories[k] for k in codes] if isinstance(codes, list) else categories[codes]

    minute = 1 / 60
    assert {name: value(name) for name in decision.schema.places} == {
        "tool": "m#2",
        "current_process": "bake",
        "queue_length": 2,
        "tool_group": "m",
        "lots_waiting": 2,
        "idle_tools": 1,
        "tools_out": 1,
        "wip": 7,
        "queue_load": (2 + 1) / 2,
        "bottleneck_load": 10 / 2,
        "mean_process_time": 1.5,
        "mean_setup_time": 1,
        "next_process": ["A", "rinse"],
        "waiting_time": [2 + minute, 1 + minute],
        "total_process_time": [3 + minute, 1 + minute],
        "completeness": [0.25, 0],
        "location": ["east", "(none)"],
        "lot_type": ["a", "b"],
        "priority": [3, 0],
        "weight": [2, 1],
        "process_time": [2, 1],
        "setup_time": [2, 0],
        "remaining_work": [2 + 0.5 * 2 + 100, 1],
        "has_due": [1, 0],
        "time_to_due": [47 - minute, 0],
        "slack": [47 - minute - 103, 0],
        "lots": [1, 1],
        "batch_fill": [1, 1],
        "has_queue_limit": [1, 0],
        "queue_time_slack": [4 - minute, 0],
        "next_load": [5, 0],
        "feeds_bottleneck": [1, 0],
        "work_to_bottleneck": [2 + 0.5 * 2, 0],
    }


def test_a_batch_shows_the_tightest_limit_among_its_lots():
    visit = step(10, batch={"min_wafers": 50, "max_wafers": 50, "family": "f"})
    model = shop(
        loose=lots(limited(0, "5 h"), visit),
        tight=lots(limited(0, "2 h"), visit),
        other=lots(step(1), at=[10, 10]),
        blocker=lots(step(60)),
    )
    simulation = run(model, until=30)

    simulation.take_control()
    assert simulation.advance(100)

    assert simulation.decision().queue_time_slack.tolist() == [1, 0, 0]  # At minute 60.


def test_a_minimum_run_removes_rows():
    model = shop(
        {"m": {"min_run": {"A": 2}}},
        a=lots(step(10, setup="A"), at=[0, 2]),
        b=lots(step(10, setup="B"), at=1),
        free=lots(step(10), at=3),
    )

    assert first_choice(model).decision().lot_type.tolist() == [0, 2]
