import numpy as np
import pandas as pd
import pytest
from user_log_builders import START, column, fifo_log, timed_log

from fabdispatch import InputError
from fabdispatch.datasets.logs.user import load_log

HOUR = pd.Timedelta(hours=1)


def spelled(layout):
    return lambda times: times.dt.strftime(layout)


def zoned(times):
    return times.dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata")


SPELLINGS = {
    "typed": lambda times: times,
    "typed with a zone": zoned,
    "mixed zones": lambda t: zoned(t).astype(str).where(t.index % 2 == 0, spelled("%FT%TZ")(t)),
    "named zone": lambda t: spelled("%F %T CET")(t + HOUR).where(t.index % 2 == 0, t.astype(str)),
    "seconds": lambda times: (times - pd.Timestamp(0)).dt.total_seconds(),
    "spreadsheet days": lambda times: (times - pd.Timestamp("1899-12-30")) / HOUR / 24,
    "milliseconds": lambda times: times.dt.as_unit("ms").astype("int64"),
    "nanoseconds as text": lambda times: times.dt.as_unit("ns").astype("int64").astype(str),
    "time of day, typed": lambda times: times.dt.time,
} | {
    layout: spelled(layout)
    for layout in (
        *("%F %T", "%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M", "%d/%m/%Y %H:%M", "%m/%d/%y %I:%M:%S %p"),
        *("%d-%b-%Y %T", "%B %d, %Y %I:%M %p", "%a, %d %b %Y %T +0000", "%a %b %d %T %Y"),
        *("%Y%m%d%H%M%S", "%Y%m%dT%H%M%S", "%H:%M", "%I:%M:%S %p"),
    )
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_times_become_hours_from_the_decisions_own_or_from_the_earliest(spelling):
    frame = timed_log(decisions=80)
    written = frame.assign(
        **{name: SPELLINGS[spelling](frame[name]) for name in ("now", "arrived")}
    )

    log = load_log(written)
    np.testing.assert_allclose(
        column(log, "arrived"), (frame.arrived - frame.now) / HOUR, atol=1e-5
    )
    assert "now" not in log.schema.places

    earliest = frame.groupby("decision").arrived.transform("min")
    found = column(load_log(written.drop(columns="now")), "arrived")
    np.testing.assert_allclose(found, (frame.arrived - earliest) / HOUR, atol=1e-5)


def test_the_clock_orders_the_decisions_and_a_plain_date_does_not_displace_it():
    frame = timed_log().assign(
        day=lambda f: f.now.dt.date, decision=lambda f: f.decision * 37 % 127
    )
    log = load_log(frame.sample(frac=1, random_state=0))

    assert log.reading.clock == "now"
    np.testing.assert_equal(column(log, "wip"), frame.drop_duplicates("decision").wip)
    np.testing.assert_allclose(np.diff(log.time), 50 / 60)


def test_the_decision_column_can_be_the_clock():
    frame = timed_log().drop(columns="decision")
    log = load_log(frame.astype(str), decision="now")
    np.testing.assert_allclose(
        column(log, "arrived"), (frame.arrived - frame.now) / HOUR, atol=1e-5
    )


@pytest.mark.parametrize("start", [0, 450_000, 7e7])
def test_a_clock_in_plain_numbers_is_no_feature_and_its_times_count_from_it(start):
    frame = fifo_log()
    wait = frame.pop("wait")
    frame["elapsed"] = start + frame.decision * 0.75
    frame["entered"] = frame.elapsed - wait
    log = load_log(frame)

    assert "elapsed" not in log.schema.places
    np.testing.assert_allclose(column(log, "entered"), -wait, atol=1e-5)


@pytest.mark.parametrize(
    "spell", [lambda d: d, lambda d: d.astype(str), lambda d: (START + d).dt.strftime("%H:%M")]
)
def test_lengths_of_time_are_numbers_in_hours(spell):
    frame = timed_log()
    lengths = spell(pd.to_timedelta(frame.work * 4, "min"))
    found = column(load_log(frame.assign(process_time=lengths)), "process_time")
    np.testing.assert_allclose(found - found[0], (frame.work - frame.work[0]) / 15, atol=1e-5)


def test_days_that_follow_each_other_show_their_order_and_others_ask():
    frame = timed_log()
    for name in ("now", "arrived"):
        frame[name] = (frame[name] - 24 * 8 * HOUR).dt.strftime("%d/%m/%Y %H:%M")
    log = load_log(frame)
    assert log.time[-1] == pytest.approx(119 * 50 / 60)
    assert log.reading["now"].reason.endswith("day first")

    frame = fifo_log().assign(due=lambda f: np.where(f.index % 3, "02/01/2024", "01/02/2024"))
    with pytest.raises(InputError, match=r"row 1, column due: '01/02/2024' could .*`day_first="):
        load_log(frame)
    for day_first, later in ((True, frame.index % 3 == 0), (False, frame.index % 3 > 0)):
        assert column(load_log(frame, day_first=day_first), "due")[~later].max() == 0


def test_a_date_that_does_not_exist_is_placed():
    frame = timed_log().astype(str)
    frame.loc[7, "arrived"] = "2024-02-30 10:00:00"
    with pytest.raises(InputError, match="row 8, column arrived: expected a time"):
        load_log(frame)
