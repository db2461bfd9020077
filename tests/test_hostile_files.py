"""Oversized and damaged files, through every reader. Each reader's own tests cover untidy ones."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from user_log_builders import fifo_log

import fabdispatch
from fabdispatch import InputError, efficiency

DATA = Path(__file__).parent / "data"
BOUNDS = "name,jobs,machines,lower_bound,upper_bound\nétuve,1,2,6,7\n"
# Refuses each file under caps on memory and CPU time, which reading it whole would break.
CAPPED = """
import json, resource, sys
import fabdispatch as fd
readers = {
    "log": lambda path: fd.load_log(path, "decision", "chosen"),
    "fab": fd.load_fab, "suite": fd.load_suite, "labels": fd.efficiency.read_labels,
}
fd.load_log, fd.Simulation
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for reader, path in json.loads(sys.argv[1]):
    try:
        readers[reader](path)
        print("accepted", path)
    except fd.InputError as error:
        print(json.dumps(str(error)))
"""


def suite_with(folder, bounds):
    (folder / "étuve.txt").write_text("1 2\n0 3 1 4\n")
    (folder / "bounds.csv").write_bytes(bounds)
    return fabdispatch.load_suite(folder)


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
def test_oversized_files_are_refused_under_a_memory_cap(tmp_path):
    def file(name, text="", gigabytes=0):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        with (tmp_path / name).open("w") as out:
            out.write(text)
            out.truncate(gigabytes * 10**9 or None)  # A hole, which takes no room on disk.
        return str(tmp_path / name)

    shutil.copytree(DATA / "smt_tiny", tmp_path / "smt")
    file("smt/order.txt", gigabytes=3)
    file("suite/one.txt", "1 1\n0 3\n")
    file("suite/bounds.csv", BOUNDS, 3)
    fab, labels = ((DATA / name).read_text() for name in ("fab_v1.toml", "labels_v1.csv"))
    wide = ",".join(["decision", "chosen", *map("c{}".format, range(5000))])
    cases = [
        ("log", file("long.csv", "decision,chosen\n", 21), "20 GB"),
        ("log", file("wide.csv", f"{wide}\n" + ("1," * 5001 + "1\n") * 3), "1,000"),
        ("fab", file("big.toml", gigabytes=3), "20 MB"),
        ("fab", file("tools.toml", fab.replace("tools = ", "tools = 99999999", 1)), "tools"),
        ("fab", str(tmp_path / "smt"), "500 MB"),
        ("suite", file("big.txt", gigabytes=3), "50 MB"),
        ("suite", file("claim.txt", "99999 99999\n0 1\n"), "claim.txt"),
        ("suite", file("machine.csv", "job,machine,duration\n" + "\n" * 1_100_000), "1,000,000"),
        ("suite", str(tmp_path / "suite"), "50 MB"),
        ("labels", file("labels.csv", gigabytes=3), "50 MB"),
        ("labels", file("claim.csv", labels.replace("1,6,6,", "1,99999,99999,")), "line 3"),
    ]
    listed = json.dumps([case[:2] for case in cases])
    result = subprocess.run([sys.executable, "-c", CAPPED, listed], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for case, message in zip(cases, result.stdout.splitlines(), strict=True):
        assert case[2] in json.loads(message)


@pytest.mark.parametrize(
    "saved",
    [
        BOUNDS.replace(",", ";").replace(";7", ";7,0").encode("cp1252"),
        BOUNDS.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        f"Best known, 2024\n\n{BOUNDS.upper()}\n,,,,\n".encode("utf-8-sig"),
        BOUNDS.replace("é", "e\u0301").encode(),
    ],
)
def test_untidy_bounds_are_the_same_bounds(tmp_path, saved):
    assert [(one.lower_bound, one.best_known) for one in suite_with(tmp_path, saved)] == [(6, 7)]


PIECES = [
    b"",
    b",",
    b";",
    b'"',
    b"\n",
    b"\0",
    b"\xff",
    b"-",
    b"e999",
    b"9" * 25,
    b"nan",
    b"_",
    b"/",
]
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 8), st.sampled_from(PIECES)), min_size=1, max_size=3
)


def edited(data, edits):
    for place, length, piece in edits:
        at = int(place * len(data))
        data = data[:at] + piece + data[at + length :]
    return data


@settings(max_examples=150)
@given(EDITS)
def test_damaged_labels_and_bounds_are_refused_or_still_consistent(tmp_path, edits):
    whole = efficiency.read_labels(DATA / "labels_v1.csv")
    (tmp_path / "labels").write_bytes(edited((DATA / "labels_v1.csv").read_bytes(), edits))
    with suppress(InputError):
        found = efficiency.read_labels(tmp_path / "labels")
        assert {x.instance for x in found} <= {x.instance for x in whole}
    (tmp_path / "suite").mkdir(exist_ok=True)
    with suppress(InputError):
        (one,) = suite_with(tmp_path / "suite", edited(BOUNDS.encode(), edits))
        assert one.best_known is None or (one.lower_bound or 0) <= one.best_known


@settings(max_examples=100)
@given(EDITS)
def test_a_damaged_log_is_refused_or_has_a_choice_in_every_decision(tmp_path, edits):
    (tmp_path / "log.csv").write_bytes(edited(fifo_log(12).to_csv(index=False).encode(), edits))
    with suppress(InputError):
        log = fabdispatch.load_log(tmp_path / "log.csv", "decision", "chosen")
        assert ((log.chosen >= 0) & (log.chosen < log.sizes)).all()
