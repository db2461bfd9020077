import csv
from dataclasses import replace
from itertools import combinations, product
from xml.etree import ElementTree

import numpy as np
import pytest

from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.datasets.jobshop.schedule_files import write_schedules
from fabdispatch.datasets.jobshop.validator import InvalidScheduleError, validate
from fabdispatch.envs.jobshop.gantt import MAX_PANELS, gantt_image, write_gantt
from fabdispatch.errors import InputError

SHOP = Instance.from_jobs([[(0, 3), (1, 2)], [(1, 4), (0, 1)]], name="tiny")
NAMED = replace(SHOP, job_names=("=1+1", 'Tür, "A"\nB'), machine_names=("$\\saw{$", "-5"))
# Machine 0 runs 0-3 and 4-5; machine 1 runs 0-4 and 4-6.
GOOD = [0, 4, 0, 4]


def schedule(times=GOOD, instance=SHOP):
    return Schedule(instance, np.array(times))


def is_valid(times, instance):
    try:
        validate(schedule(times, instance))
    except InvalidScheduleError:
        return False
    return True


@pytest.mark.parametrize("times", [GOOD, [0.0, 4.0, 0.0, 4.0], [5, 20, 1, 9]])
def test_a_schedule_that_can_run_passes(times):
    validate(schedule(times))


@pytest.mark.parametrize(
    ("times", "fault"),
    [
        ([0, 4, 0], "one start for each of its 4 operations, got 3"),
        ([[0, 4], [0, 4]], r"shape \(2, 2\)"),
        ([0, 4, -1, 4], "job 1 operation 0 on machine 1 starts at -1;"),
        ([0, 4.5, 0, 4], "job 0 operation 1 on machine 1 starts at 4.5;"),
        ([0, 4, 0, np.nan], "job 1 operation 1 on machine 0 starts at nan;"),
        ([0, 4, 0, np.inf], "starts at inf;"),
        ([0, 4, 0, 2**63 - 1], "whole number from 0 to"),
        ([0, 4, 0, None], "starts at None;"),
        (["0", "4", "0", "4"], "starts at '0';"),
        ([0, 4, 0, 3], "order: job 1 operation 1 .* at 3, before job 1 operation 0 .* ends at 4"),
        ([0, 3, 0, 4], "overlap: job 0 operation 1 on machine 1 .* before job 1 operation 0"),
    ],
)
def test_each_fault_is_named(times, fault):
    with pytest.raises(InputError, match=fault):
        validate(schedule(times))


def test_a_fault_uses_the_instances_names():
    with pytest.raises(InvalidScheduleError, match=r"job '=1\+1' operation 1 on machine '-5'"):
        validate(schedule([0, 3, 0, 4], NAMED))


def test_a_zero_length_operation_may_touch_another_but_not_lie_inside_it():
    shop = Instance.from_jobs([[(0, 2)], [(0, 0)]])

    # The long one runs 1-3.
    assert [is_valid([1, start], shop) for start in range(5)] == [True, True, False, True, True]


def test_comparing_neighbours_finds_what_comparing_all_pairs_does():
    durations = [3, 0, 0, 1]
    shop = Instance.from_jobs([[(0, duration)] for duration in durations])
    for times in product(range(5), repeat=4):
        pairs = combinations(zip(times, durations, strict=True), 2)
        apart = all(a + long_a <= b or b + long_b <= a for (a, long_a), (b, long_b) in pairs)
        assert is_valid(times, shop) == apart


def test_the_csv_has_a_row_for_each_operation_and_keeps_names_as_text(tmp_path):
    path = tmp_path / "new" / "plan.csv"

    write_schedules([schedule(), schedule(instance=replace(NAMED, name="@week"))], path)

    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))
    assert rows[0] == ["instance", "job", "operation", "machine", "start", "end"]
    assert rows[4] == ["tiny", "1", "1", "0", "4", "5"]
    assert rows[5:] == [
        ["'@week", "'=1+1", "0", "$\\saw{$", "0", "3"],
        ["'@week", "'=1+1", "1", "-5", "4", "6"],
        ["'@week", 'Tür, "A"\nB', "0", "-5", "0", "4"],
        ["'@week", 'Tür, "A"\nB', "1", "$\\saw{$", "4", "5"],
    ]


def test_a_failed_write_keeps_the_old_csv(tmp_path):
    path = tmp_path / "plan.csv"
    path.write_text("old")

    with pytest.raises(ValueError, match="shorter"):
        write_schedules([schedule(), schedule([0, 4, 0])], path)

    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_frames_keep_their_size_and_show_only_what_is_scheduled():
    frames = [gantt_image(schedule(times)) for times in ([-1] * 4, [0, -1, -1, -1], GOOD)]

    assert {(frame.shape, frame.dtype.name) for frame in frames} == {((176, 960, 3), "uint8")}
    empty, begun, whole = (np.count_nonzero(np.ptp(frame, axis=2)) for frame in frames)
    assert 0 == empty < begun < whole
    assert gantt_image(schedule(instance=NAMED)).shape == frames[0].shape


def test_a_shop_that_takes_no_time_can_be_drawn():
    assert gantt_image(schedule([0], Instance.from_jobs([[(0, 0)]]))).ndim == 3


@pytest.mark.parametrize(
    ("name", "mark"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.jpg", b"\xff\xd8")]
)
def test_the_suffix_chooses_the_format(tmp_path, name, mark):
    write_gantt([schedule(instance=NAMED)], tmp_path / name)

    assert (tmp_path / name).read_bytes().startswith(mark)


def test_each_schedule_gets_a_panel(tmp_path):
    odd = replace(NAMED, name="a--\x01<b>")

    write_gantt([schedule(), schedule(instance=odd)], tmp_path / "a.svg")

    ids = [element.get("id", "") for element in ElementTree.parse(tmp_path / "a.svg").iter()]
    assert sum(name.startswith("axes_") for name in ids) == 2


@pytest.mark.parametrize(
    ("count", "name", "fault"),
    [(1, "a.txt", "end in .png"), (0, "a.png", "got 0"), (MAX_PANELS + 1, "a.png", "holds 1 to")],
)
def test_a_chart_that_cannot_be_made_is_refused(tmp_path, count, name, fault):
    with pytest.raises(InputError, match=fault):
        write_gantt([schedule()] * count, tmp_path / name)

    assert not list(tmp_path.iterdir())
