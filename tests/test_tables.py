import gzip
import io
import zipfile
from datetime import datetime, timedelta

import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fabdispatch._util.files import open_folder, read_text
from fabdispatch.datasets.tables.names import Question
from fabdispatch.datasets.tables.reader import read_table
from fabdispatch.datasets.tables.roles import Role
from fabdispatch.datasets.tables.rows import rows_of
from fabdispatch.errors import InputError

PLAIN = b"job,time\na,1\nb,2\n"
ROLES = Role("job", ("part", "work order"), True), Role("step", ("op",))
fuzz = settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def zipped(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def workbook(merge=None, hide=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == hide else "visible"
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(data := io.BytesIO())
    return data.getvalue()


def read_rows(file, required, optional=None):
    return rows_of(read_table(file, required), optional and [*required, *optional])


def columns(table):
    return {name: table.texts(name) for name in table.names}


@pytest.fixture
def file(tmp_path):
    def write(content, name="t.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.fixture
def column(file):
    """Rows that hold these values under `time`."""
    return lambda *values: read_rows(
        file("job\ttime\n" + "".join(f"a\t{value}\n" for value in values)), ["job", "time"]
    )


@pytest.mark.parametrize("required", [["job"], []])
@pytest.mark.parametrize("separator", "\t;,|")
def test_the_header_is_found_below_titles_under_any_separator(file, separator, required):
    rows = ['"Time", note ,JOB', "1,x,a", "2,y,b"]
    text = 'Job list; "week 3\n\n' + "\n".join(rows).replace(",", separator)

    table = read_table(file(text), required)

    assert columns(table) == {"Time": ["1", "2"], "note": ["x", "y"], "JOB": ["a", "b"]}
    assert (table.header_line, table.places.tolist()) == (3, [4, 5])


def test_a_heading_may_hold_a_line_break(file):
    table = read_table(file('job,"time\n(min)"\na,1\n'), ["job", "time (min)"])

    assert (table.texts("time (min)"), table.places.tolist()) == (["1"], [3])


@pytest.mark.parametrize(
    "content",
    [
        gzip.compress(PLAIN),
        zipped(**{"in/t.csv": PLAIN, "__MACOSX/in/._t.csv": "x", "README.txt": "Hello"}),
        PLAIN.decode().encode("utf-16"),
        PLAIN.decode().encode("utf-16-le"),
        PLAIN.decode().encode("utf-8-sig"),
        PLAIN.replace(b"\n", b"\r"),
        PLAIN + b"\x1a",
        workbook(
            cover=[["Plan"]],
            plan=[["Week 3"], [], [None, "job", "time"], [None, "a", 1], [], [None, "b", 2]],
        ),
        zipped(book=workbook(plan=[["job", "time"], ["a", 1], ["b", 2.0]])),
        gzip.compress(pd.read_csv(io.BytesIO(PLAIN)).to_parquet()),
    ],
    ids=range(10),
)
def test_content_decides_the_kind_of_file(file, content):
    table = read_table(file(content), ["job", "time"])

    assert (table.texts("job"), table.texts("time")) == (["a", "b"], ["1", "2"])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Fräse", "cp1252"),
        ("Piła Łódź", "cp1250"),
        ("Токарный", "cp1251"),
        ("フライス盤", "cp932"),
        ("数控车床", "gbk"),
        ("선반 가공", "cp949"),
    ],
)
def test_names_survive_their_encoding(file, name, encoding):
    assert read_table(file(f"job,time\n{name},1\n".encode(encoding))).texts("job") == [name]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_far_down_a_file_settles_its_encoding(file, encoding):
    text = "job,time\n" + "Drehen und Bohren,1\n" * 70_000 + "Größe ändern,2\n"

    assert read_table(file(text.encode(encoding))).texts("job")[-1] == "Größe ändern"


def test_workbook_cells_read_as_they_show(file):
    cells = [
        0.1 + 0.2,
        1.234,
        12345678901234,
        datetime(2024, 2, 1, 6),
        timedelta(hours=25.5),
        "#N/A",
    ]

    table = read_table(file(workbook(one=[list("abcdef"), cells])))

    assert [table.texts(name)[0] for name in "abcdef"] == [
        *("0.3", "1.2340", "12345678901234", "2024-02-01 06:00:00", "25:30:00", "#N/A")
    ]
    assert table.where(0, "a").endswith("t.csv, sheet one, row 2, column a")


def test_a_merged_cell_counts_in_each_of_its_rows(file):
    book = workbook(merge="A2:A3", plan=[["job", "time"], ["a", 1], [None, 2], [None, 3]])

    assert read_table(file(book)).texts("job") == ["a", "a", ""]


def test_two_sheets_that_could_be_meant_ask(file):
    sheets = {name: [["job"], [name]] for name in ("May", "June")}

    with pytest.raises(Question, match="`sheet='May'` or `sheet='June'`"):
        read_table(file(workbook(**sheets)), ["job"])
    assert read_table(file(workbook(**sheets)), ["job"], sheet="june").texts("job") == ["June"]
    assert read_table(file(workbook(hide="June", **sheets)), ["job"]).texts("job") == ["May"]


def test_a_zipped_folder_reads_as_a_folder(file):
    path = file(zipped(**{"model/t.txt": PLAIN, "model/note.txt": "é".encode("utf-16")}), "m.zip")

    (folder,) = open_folder(path).iterdir()

    assert read_text(folder / "note.txt", 1) == "é"
    assert read_rows(folder / "t.txt", ["job"])[1].where() == f"{path}/model/t.txt, line 3"


@pytest.mark.parametrize("pack", [gzip.compress, lambda data: zipped(t=data)])
def test_what_unpacks_past_the_limit_is_refused(file, pack):
    with pytest.raises(InputError, match="unpacks to more than its limit of 1 MB"):
        read_table(file(pack(PLAIN * 200_000)), max_megabytes=1)


def test_a_gz_is_refused_as_soon_as_it_unpacks_out_of_proportion(file):
    with pytest.raises(InputError, match="200 times its size"):
        read_table(file(gzip.compress(bytes(10**7)) * 1_000))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\njob,tmie\na,1", "line 2: no column is named 'time'; did you mean 'tmie'"),
        ("\n \n", "the file is empty"),
        ("job,time\na,1,5\n", "line 2: 3 cells under 2 headings"),
        ("job,time,\na,1,5\n", "line 2: '5' is under no heading"),
        ("job,time,time\na,1,2\n", "two different columns are named 'time'"),
        ("job,time,nite\na,1,\nb,1,x\n", "line 3, column nite: .*did you mean 'note'"),
        ('job,time\na,1\n"b,2\nc,3\n', "line 3: a cell never ends"),
        ('job,time\na,1\nb,"2\nc,3\n', "line 3: a cell never ends"),
        ("job,time,note\na,10,x\nb,1", "line 3: the file seems cut off"),
        (gzip.compress(PLAIN)[:-9], "cannot be unpacked: it is cut off"),
        (zipped(a=PLAIN, b=PLAIN), "expected one file, but it holds a, b"),
        (workbook(one=[["job", "time"]])[:-99], "cannot be unpacked"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
    ],
    ids=range(13),
)
def test_faults_of_layout_are_placed(file, content, message):
    with pytest.raises(InputError, match=message):
        read_rows(file(content), ["job", "time"], ["note"])


def test_a_stray_cell_does_not_make_a_sheet_fill_the_memory(file):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "job", "x"
    book.save(path := file("", "t.xlsx"))

    with pytest.raises(InputError, match="reaches to XFD1048576"):
        read_table(path)


def test_rows_know_their_line_whatever_lies_between(file):
    text = 'Title\njob,time,note\n\n A , 1\n,,\n# later\n"b,\nc",2,x\nJOB,TIME,NOTE\n#d,3,,\n'

    rows = read_rows(file(text), ["job", "time"])

    assert [(row.line, row.text("Job"), row.whole("time"), "note" in row) for row in rows] == [
        (4, "A", 1, False),
        (7, "b,\nc", 2, True),
        (10, "#d", 3, False),
    ]


@pytest.mark.parametrize("short_row", ["", "~\n"])
def test_another_comment_sign_switches_whole_rows_off(file, short_row):
    text = f"~job\ttime\njob\ttime\n~a\t1\nb\t2\n\t3\n\t~4\n\t\n{short_row}"

    assert columns(read_table(file(text), ["time"], comment="~")) == {
        "job": ["b", ""],
        "time": ["2", "3"],
    }


def test_both_ways_of_storing_an_accent_give_one_name(file):
    assert set(read_table(file("job,time\ne\u0301,1\n\u00e9,2\n")).texts("job")) == {"\u00e9"}


def test_a_last_row_needs_no_line_break_if_it_is_like_the_others(file):
    assert len(read_table(file("job,time,note\na,1,x\nb,2,y"))) == 2
    assert len(read_table(file("job,time,note\na,1\nb,2"), ["job"])) == 2


def test_a_row_reads_its_cells_as_the_whole_file_spells_them(column):
    assert column("1,234", "0,5")[0].number("time") == 1.234
    assert column("1,234", "0.5")[0].number("time") == 1234
    assert [row.percent("time") for row in column("2.5", "2.5%", "2.5 %")] == [2.5] * 3


@pytest.mark.parametrize("cell", ["nan", "inf", "1e999", "1_0", "1,234", "5 min", "2.5", ""])
def test_what_is_not_a_whole_number_is_refused(column, cell):
    with pytest.raises(InputError, match=r"t\.csv, line 2, column time: "):
        column(cell)[0].whole("time")


@pytest.mark.parametrize(
    "heading", ["JOB", "JobID", "job_no.", "Work Order #", "Part (id)", "partnumber"]
)
def test_a_role_fits_its_headings_however_they_are_written(heading):
    assert ROLES[0].fits(heading)
    assert not ROLES[0].fits(f"{heading} weight")


@fuzz
@given(
    st.lists(st.lists(st.text('ab1 ,;"\t\né', max_size=5), min_size=3, max_size=3), max_size=6),
    st.sampled_from("\t;,|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_what_pandas_writes_comes_back(file, rows, separator, encoding):
    text = pd.DataFrame(rows, columns=list("xyz")).to_csv(index=False, sep=separator)

    table = read_table(file(text.encode(encoding)), list("xyz"))

    tidy = [tuple(cell.strip() for cell in row) for row in rows]
    assert list(zip(*columns(table).values(), strict=True)) == [row for row in tidy if any(row)]


KINDS = PLAIN, gzip.compress(PLAIN), zipped(t=PLAIN), workbook(a=[["job"], [1]])


@fuzz
@given(st.integers(0, 3), st.floats(0, 1), st.binary(max_size=6))
def test_a_damaged_file_is_read_or_refused(file, kind, share, damage):
    content = KINDS[kind]
    at = int(share * len(content))
    path = file(content[:at] + damage + content[at + len(damage) :])

    try:
        table = read_table(path, ["job"])
        assert len(table.texts("job")) == len(table)
    except InputError as fault:
        assert str(fault).startswith(str(path))
