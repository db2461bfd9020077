import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from user_log_builders import assert_same, column, fifo_log

from fabdispatch import InputError
from fabdispatch.datasets.logs.user import load_log, queues
from fabdispatch.datasets.tables import table

FRAME = fifo_log(30)
CLEAN = FRAME.to_csv(index=False)
HEADER, *LINES = CLEAN.splitlines()


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_log(path)

    return load


SAVED = {
    "tabs in UTF-16": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "German Excel": FRAME.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "titles": f'Dispatch report, "week 11\n\n{CLEAN}',
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,,,\n"),
    "remarks": CLEAN.replace("\n", "\n# checked\n", 3),
    "padding": FRAME.to_csv(index=False, quoting=1).replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "joined files": "\n".join([HEADER, *LINES[:9], HEADER, *LINES[9:]]),
    "index": FRAME.to_csv(),
    "a column twice": FRAME[[*FRAME.columns, "wait"]].to_csv(index=False),
    "line break in a cell": FRAME.assign(lot=FRAME.lot + "\n2").to_csv(index=False),
    "gzip": gzip.compress(CLEAN.encode()),
    "Parquet": FRAME.astype({"recipe": "category"}).to_parquet(),
}


@pytest.mark.parametrize("way", SAVED)
def test_however_it_is_saved_it_is_the_same_log(load, way):
    assert_same(load(SAVED[way]), load_log(FRAME))


@settings(max_examples=20)
@given(
    st.lists(st.integers(-(10**7), 10**7), min_size=4, max_size=4, unique=True),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_grouped_numbers_under_either_mark(cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    frame = FRAME[:4].assign(decision=1, chosen=[0, 1, 0, 0], work=cells)
    log = load_log(frame, kinds={"work": "number"})
    found = column(log, "work") + log.reading["work"].offset
    np.testing.assert_allclose(found, np.array(cents) / 100, rtol=1e-6)


def with_cell(text, name="work", row=4):
    frame = FRAME.astype(str)
    frame.loc[row, name] = text
    return frame.to_csv(index=False)


@pytest.mark.parametrize("stray", ["", "n/a", "-", "#N/A", "NULL", "inf"])
def test_a_stray_cell_is_a_missing_number(load, stray):
    np.testing.assert_equal(
        column(load(with_cell(stray)), "work"), FRAME.work.where(FRAME.index != 4)
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_cell("1O.5"), r"log.csv, line 6, column work: expected a number, got '1O.5'"),
        ("Title\n" + with_cell("1O.5").replace("\n", "\n\n"), "line 12, column work"),
        (with_cell("1O.5").replace("\n", "\n# remark\n", 1), "line 7, column work"),
        (with_cell("maybe", "chosen"), "line 6, column chosen: expected 1/0"),
        (with_cell("", "decision"), "line 6, column decision: the decision's id is missing"),
        ('decision,x,chosen\n1,"1,234",1\n1,5,0\n', "line 2, .* thousands or decimals"),
        (CLEAN.replace("work", "Wait"), "two different columns are named 'wait'"),
        (CLEAN.replace("chosen", "picked"), "named 'chosen'.*`chosen=`"),
        (CLEAN + "31,a,1,b,c,1,2,1,9\n", "9 cells under 8 headings"),
        (CLEAN + '31,a,1,b,c,1,2,"1\n', f"line {len(LINES) + 2}: a cell never ends"),
        (CLEAN[:-12], f"line {len(LINES) + 1}: the file seems cut off"),
        (HEADER, "no rows"),
        ("", "empty"),
        (FRAME.to_parquet()[:-20], "cut off"),
    ],
    ids=lambda value: value if len(value) < 70 and isinstance(value, str) else "",
)
def test_faults_are_named_and_placed(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


@pytest.mark.parametrize(
    ("module", "limit"), [(table, "MAX_ROWS"), (table, "MAX_COLUMNS"), (queues, "MAX_QUEUE")]
)
def test_limits(load, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(InputError, match="the limit of 5"):
        load(CLEAN)
