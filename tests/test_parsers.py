from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabdispatch.datasets.tables.dates import (
    date_count,
    dates_from_numbers,
    day_comes_first,
    parse_dates,
)
from fabdispatch.datasets.tables.durations import parse_duration, parse_durations, unit_in_heading
from fabdispatch.datasets.tables.numbers import decimal_mark, parse_number, parse_numbers
from fabdispatch.datasets.tables.parsing import AmbiguousError

NAN = np.nan
quick = settings(max_examples=60, derandomize=True, deadline=None)


@pytest.mark.parametrize(
    "cells, values",
    [
        (["1", " 2.5 ", "-1e3", "", None, "n/a", "inf"], [1, 2.5, -1000, NAN, NAN, NAN, NAN]),
        (["0,5", "1.234", "1,234", "1.234.567,5"], [0.5, 1234, 1.234, 1234567.5]),
        (["0.5", "1.234", "1,234"], [0.5, 1.234, 1234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1'234.5", "1\N{NO-BREAK SPACE}234", "\N{MINUS SIGN}2"], [1234.5, 1234, -2]),
        (["12-", "(3.5)", "+4", ".5"], [-12, -3.5, 4, 0.5]),
        (["1.125", "2"], [1.125, 2]),
    ],
)
def test_numbers_as_people_write_them(cells, values):
    parsed = parse_numbers(cells)
    np.testing.assert_equal(parsed.values, values)
    assert not parsed.unreadable.any()


@pytest.mark.parametrize("cells", [["7", "1,234"], ["987", "12.500"], ["1,5", "2,500", "1.5"]])
def test_a_mark_that_could_be_either_asks_unless_the_table_shows_it(cells):
    with pytest.raises(AmbiguousError, match="thousands or decimals") as caught:
        parse_numbers(cells)
    assert caught.value.row == 1
    assert parse_numbers(cells, ",").values[1] != parse_numbers(cells, ".").values[1]


def test_one_cell_anywhere_in_a_long_column_shows_its_mark():
    cells = ["1,234"] * 100_001
    cells[50_001] = "0,5"
    assert parse_numbers(cells).values[0] == 1.234


def test_what_is_no_number_is_unreadable_and_proves_no_mark():
    cells = ["1.2.3", "12 34", "1,23,4", "3 kg", "1_000", "0x10", "31.01.2024"]
    assert parse_numbers(cells).unreadable.all()
    assert decimal_mark(cells) == ""
    np.testing.assert_equal(parse_numbers(["5 %", "-2,5%"], unit="%").values, [5, -2.5])
    np.testing.assert_equal(parse_numbers(["$5", "-$1,200.5"], unit="$").values, [5, -1200.5])


@pytest.mark.parametrize(
    "text",
    [
        *("90", "1.5 h", "1,5h", "5400 Seconds", "1h 30min", "1 hour, 30 mins", "1:30:00"),
        *("0 days 01:30:00", "PT1H30M", "P0.0625D", "90 min."),
    ],
)
def test_an_hour_and_a_half(text):
    assert parse_duration(text, "min") == 90
    assert parse_durations([text, "2 h"], "min", to="h").values.tolist() == [1.5, 2]


def test_lengths_of_time_keep_their_own_unit_and_ask_where_it_is_missing():
    parsed = parse_durations(["30 min", "0", "45 min", "2 h", "soon", "P1M", "5 min 2 h"])
    assert parsed.unit == "min"
    np.testing.assert_equal(parsed.values, [30, 0, 45, 120, NAN, NAN, NAN])
    assert parsed.unreadable.tolist() == [False] * 4 + [True] * 3
    assert parse_durations(["30", "45"], to="h").unit == ""
    assert parse_durations(["-1 days +23:00:00", "-0:30"]).values.tolist() == [-1, -0.5]
    assert parse_durations(pa.array([timedelta(minutes=90)])).values.tolist() == [1.5]
    with pytest.raises(AmbiguousError, match="'30' has no unit"):
        parse_durations(["2 h", "30"])
    with pytest.raises(AmbiguousError, match="or minutes and seconds"):
        parse_durations(["1:30"], "min")


@pytest.mark.parametrize(
    "heading, unit",
    [
        *[("Time (min)", "min"), ("wait_h", "h"), ("RunHours", "h"), ("Minutes per piece", "min")],
        *[("Min qty", ""), ("Second step", ""), ("Lots per hour", ""), ("Duration", "")],
    ],
)
def test_units_in_headings(heading, unit):
    assert unit_in_heading(heading) == unit


LAYOUTS = (
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M:%S"),
    *("%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d-%b-%Y %H:%M:%S", "%Y%m%dT%H%M%S"),
    *("%B %d, %Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S +0000", "%a %b %d %H:%M:%S %Y"),
    *("%d-%b-%y %I.%M.%S.000000 %p", "%Y-%m-%d-%H.%M.%S.000000", "%Y%m%d%H%M%S"),
)


@quick
@given(st.lists(st.integers(10**9, 2 * 10**9), max_size=4), st.sampled_from(LAYOUTS))
def test_dates_come_back_from_every_layout(seconds, layout):
    seconds = [*seconds, 1706711400]  # The 31st of January shows the order.
    cells = [datetime.fromtimestamp(second, UTC).strftime(layout) for second in seconds]
    np.testing.assert_equal(parse_dates([*cells, "n/a"]).values, [*seconds, NAN])


def test_zones_times_of_day_and_days_that_do_not_exist():
    cells = ["1970-01-02 01:00 CET", "1970-01-02T05:30:00+05:30", "2 Jan 1970", "2024-02-30"]
    parsed = parse_dates(cells)
    np.testing.assert_equal(parsed.values, [86400, 86400, 86400, NAN])
    assert parsed.unreadable.tolist() == [False, False, False, True]
    parsed = parse_dates(["12:30 AM", "13:00"])
    assert parsed.time_of_day and parsed.values.tolist() == [1800, 46800]


def test_day_and_month_in_doubt_ask():
    cells = ["01/01/1970", "01/02/1970", "01/03/1970"]
    with pytest.raises(AmbiguousError, match="'01/02/1970' could have the day") as caught:
        parse_dates(cells)
    assert caught.value.row == 1
    assert parse_dates(cells, day_first=True).values[1] == 31 * 86400
    assert parse_dates([*cells, "01/13/1970"], day_first=True).values[1] == 86400
    assert day_comes_first(cells) is None
    assert day_comes_first(cells, continuous=True) is False
    assert day_comes_first(["01/02/1970", "02/01/1970"], continuous=True) is None


@pytest.mark.parametrize("number", [1706659200, 1706659200e3, 20240131, 20240131000000, 45322])
def test_numbers_that_count_time(number):
    values = np.array([number, 0.0])
    np.testing.assert_equal(dates_from_numbers(values, date_count(values)), [1706659200, NAN])


@quick
@given(st.lists(st.integers(-(10**12), 10**12), max_size=5), st.sampled_from([",.", ".,", " ,"]))
def test_grouped_numbers_come_back(thousandths, marks):
    numbers = [number / 1000 for number in thousandths] + [0.5]
    cells = [f"{number:,.3f}".translate(str.maketrans(",.", marks)) for number in numbers]
    assert parse_numbers(cells).values.tolist() == numbers


PIECES = [*"0123456789.,:-+/ eTZhdP(%٣", "min", "2024", "12", "pm", "Jan", " days ", "000", "\n"]
scraps = st.lists(st.sampled_from(PIECES), max_size=8).map("".join) | st.text(max_size=8)


@settings(quick, max_examples=150)
@given(st.lists(scraps, max_size=5))
def test_any_text_is_read_or_unreadable_and_columns_agree_with_single_cells(cells):
    numbers = parse_numbers(cells, ".")
    for cell, value in zip(cells, numbers.values, strict=True):
        single = parse_number(cell, numbers.decimal)
        np.testing.assert_equal(value, NAN if single is None else single)
    lengths, dates = parse_durations(cells, "h", decimal="."), parse_dates(cells, True)
    for parsed in (numbers, lengths, dates):
        assert len(parsed.values) == len(cells)
        assert np.isnan(parsed.values[parsed.unreadable]).all()
        assert not np.isinf(parsed.values).any()
