from datetime import datetime

import pytest

from fabdispatch.datasets.tables.reader import Header, find_header, read_table
from fabdispatch.errors import InputError


@pytest.fixture
def table(tmp_path):
    def write_and_read(text, required=("job", "time"), **options):
        path = tmp_path / "t.csv"
        path.write_text(text, encoding="utf-8")
        return read_table(path, required, **options).rows

    return write_and_read


@pytest.fixture
def column(table):
    """Rows that hold these values under `time`."""
    return lambda *values: table("job\ttime\n" + "".join(f"a\t{value}\n" for value in values))


@pytest.mark.parametrize("separator", "\t;,|")
def test_the_header_is_found_below_titles_under_any_separator(separator):
    lines = ["Job list; week 3, final", "", separator.join(['"Time"', " note ", "JOB"]), "1"]

    assert find_header(lines, ["job", "time"]) == Header(3, separator, ("Time", "note", "JOB"))


def test_one_required_column_is_enough_to_settle_the_separator():
    assert find_header(["job,time"], ["job"]).separator == ","


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["Title", "job,tmie"], "log, line 2: the column time is missing; is 'tmie' a misspelling"),
        (["job,x"], "line 1: the column time is missing; the header needs job, time"),
        (["", " "], "log: the file is empty"),
    ],
)
def test_a_missing_column_is_named(lines, message):
    with pytest.raises(InputError, match=message):
        find_header(lines, ["job", "time"], "log")


def test_rows_know_their_line_whatever_lies_between(table):
    rows = table('Title\njob,time,note\n\n A , 1\n,,\n# later\n"b,\nc",2,x\nJOB,TIME,NOTE\nd,3,,\n')

    assert [(row.line, row.text("Job"), row.whole("time")) for row in rows] == [
        (4, "A", 1),
        (7, "b,\nc", 2),
        (10, "d", 3),
    ]
    assert ["note" in row for row in rows] == [False, True, False]


def test_both_ways_of_storing_an_accent_give_one_name(table):
    assert {row.text("job") for row in table("job,time\ne\u0301,1\n\u00e9,2\n")} == {"\u00e9"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("job,time\na,1,5\n", "line 2, column 3: '5' is under no heading"),
        ("job,time,time\na,1,2\n", "line 2, column time: two columns"),
        ("job,time,nite\na,1,\nb,1,x\n", "line 3, column nite: .*did you mean 'note'"),
        ('job,time\na,1\n"b,2\nc,3\n', "line 3: a cell never ends"),
        ("job,time,note\na,10,x\nb,1", "line 3: the file seems cut off"),
    ],
)
def test_faults_of_layout_are_placed(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text, optional=["note"])


def test_a_last_row_needs_no_line_break_if_it_is_like_the_others(table):
    assert len(table("job,time,note\na,1,x\nb,2,y")) == 2
    assert len(table("job,time,note\na,1\nb,2")) == 2


@pytest.mark.parametrize(
    ("cells", "value"),
    [
        (["10.0"], 10),
        (["-2,5"], -2.5),
        (["0,125"], 0.125),
        (["1.5E+03"], 1500),
        (["1.234"], 1.234),
        (["1 234"], 1234),
        (["1,234,567"], 1234567),
        (["1.234,5"], 1234.5),
        (["1,234", "0,5"], 1.234),
        (["1,234", "0.5"], 1234),
    ],
)
def test_numbers(column, cells, value):
    assert column(*cells)[0].number("time") == value


@pytest.mark.parametrize("cells", [["1,234"], ["1.234", "0,5"], ["1,234", "0,5", "0.5"]])
def test_a_mark_that_could_be_either_is_not_guessed(column, cells):
    with pytest.raises(InputError, match=r"line 2, column time: .* thousands or decimals"):
        column(*cells)[0].number("time")


@pytest.mark.parametrize("cell", ["nan", "inf", "1e999", "1_0", "1,2,3", "5 min", "2.5", ""])
def test_what_is_not_a_whole_number_is_refused(column, cell):
    with pytest.raises(InputError, match=r"t\.csv, line 2, column time: "):
        column(cell)[0].whole("time")


def test_a_percent_sign_is_optional(column):
    assert [row.percent("time") for row in column("2.5", "2.5%", "2.5 %")] == [2.5] * 3


@pytest.mark.parametrize(
    "cell",
    [
        "2021-03-14 15:09",
        "2021-03-14T16:09:00+01:00",
        "2021/3/14 15:09",
        "03/14/21 15:09:00",
        "3/14/2021 3:09 PM",
        "14/03/2021 15:09",
        "14.03.21 15:09",
        "14-Mar-21 15:09",
        "March 14, 2021, 3:09:00 pm",
    ],
)
def test_dates(column, cell):
    assert column(cell)[0].date("time") == datetime(2021, 3, 14, 15, 9)


def test_one_date_settles_the_order_for_the_whole_file(column):
    assert column("02/03/21", "14/03/21")[0].date("time", month_first=True) == datetime(2021, 3, 2)
    assert column("02/03/21", "03/14/21")[0].date("time") == datetime(2021, 2, 3)
    assert column("02/03/21")[0].date("time", month_first=True) == datetime(2021, 2, 3)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["02/03/21"], "day or the month first"),
        (["02/03/21", "14/03/21", "03/14/21"], "both day-first and month-first"),
        (["02/30/21"], "expected a date"),
        (["44269.5"], "expected a date"),
    ],
)
def test_unclear_dates_are_refused(column, cells, message):
    with pytest.raises(InputError, match=f"line 2, column time: .*{message}"):
        column(*cells)[0].date("time")
