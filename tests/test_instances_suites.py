import csv
from functools import cache

import pytest

from fabdispatch.datasets.jobshop.sources import load_instances, load_suite
from fabdispatch.errors import InputError

HEADER = "name,jobs,machines,lower_bound,upper_bound\n"


@pytest.fixture
def folder(tmp_path):
    for name in ("shop10.txt", "shop2"):
        (tmp_path / name).write_text("1 2\n0 3 1 4\n")
    for name in ("README.md", "LICENSE", ".DS_Store", "~$plan.csv"):
        (tmp_path / name).write_text("Not an instance.")
    return tmp_path


def figures(suite):
    return [(one.name, one.lower_bound, one.best_known) for one in suite]


def test_a_folder_with_and_without_bounds(folder):
    assert figures(load_suite(folder)) == [("shop2", None, None), ("shop10", None, None)]
    (folder / "bounds.csv").write_text(HEADER + "SHOP2,1,2,6,7\nelsewhere,9,9,1,1\n")
    assert figures(load_suite(str(folder))) == [("shop2", 6, 7), ("shop10", None, None)]
    assert len(load_suite(folder / "shop2")) == 1


def test_bounds_beside_an_instances_folder(tmp_path):
    (tmp_path / "instances").mkdir()
    with pytest.raises(InputError, match="no instance files"):
        load_suite(tmp_path)
    (tmp_path / "instances" / "a.txt").write_text("1 1\n0 3\n")
    (tmp_path / "bounds.csv").write_text("Instance;Optimum\na.txt;3\n")
    assert figures(load_suite(tmp_path)) == [("a", 3, 3)]
    assert figures(load_suite(tmp_path / "instances")) == [("a", 3, 3)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("broken.txt", "2 2\n0 1\n", r"broken\.txt, line 1"),
        ("shop2.txt", "1 1\n0 1\n", "both hold an instance named shop2"),
        ("bounds.csv", HEADER + "shop2,5,2,7,7\n", "line 2: shop2 has 1 jobs, not 5"),
        ("bounds.csv", HEADER + "shop2,1,2,8,7\n", "lower bound 8 is above"),
        ("bounds.csv", HEADER + "shop2,1,2,7,7\nshop2,1,2,7,8\n", "line 2 has other figures"),
        ("bounds.csv", "name,score\nshop2,7\n", "needs a column upper_bound"),
    ],
)
def test_nothing_is_dropped_silently(folder, name, text, message):
    (folder / name).write_text(text)
    with pytest.raises(InputError, match=message):
        load_suite(folder)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_published_instances_match_their_bounds_and_the_built_in_ones(shared):
    suite = {one.name: one for one in load_suite(shared / "jobshop" / "instances")}
    expected = rows(shared / "jobshop" / "bounds.csv")
    assert len(suite) == len(expected) == 242
    for row in expected:
        one = suite[row["name"]]
        read = [one.job_count, one.machine_count, one.lower_bound, one.best_known]
        assert read == [int(row[key]) for key in HEADER.strip().split(",")[1:]]
    built_in = load_suite("taillard")
    files = [suite[one.name] for one in built_in]
    assert (built_in, figures(built_in)) == (files, figures(files))


def test_published_layouts(shared):
    formats, load = shared / "jobshop" / "formats", cache(load_instances)
    for row in rows(formats / "expected.csv"):
        (one,) = (one for one in load(formats / row["file"]) if row["instance"] in ("", one.name))
        read = [one.job_count, one.machine_count, len(one.durations), one.durations.sum()]
        keys = ("jobs", "machines", "operations", "total_processing_time")
        assert read == [int(row[key]) for key in keys], row
