import json
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.instance_files import write_instance
from fabdispatch.datasets.jobshop.sources import load_instance, load_instances
from fabdispatch.errors import InputError

DATA = Path(__file__).parent / "data" / "instances"
SAMPLES = {path.name: path.read_text() for path in sorted(DATA.iterdir())}
PAIRS, MATRICES, LABELLED = (SAMPLES[f"{name}.txt"] for name in ("pairs", "matrices", "labelled"))
PLAN, ROWS = SAMPLES["plan.csv"], SAMPLES["rows.json"]
TOY = [[(0, 3), (1, 2), (2, 12)], [(0, 2), (2, 1), (1, 4)], [(1, 14), (2, 3), (0, 5)]]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("instances") / "shop.txt"

    def save(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return path

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", SAMPLES)
def test_every_layout_gives_the_same_shop(saved, name, encoding):
    assert load_instance(saved(SAMPLES[name].replace("\n", "\r\n\r\n"), encoding)).jobs == TOY


@pytest.mark.parametrize(
    "text",
    [
        *(PAIRS.replace(" ", separator) for separator in ("\t", ",", ";", ", ")),
        "Week 12 plan\n# a note\n" + PAIRS.replace("12\n", "12.0 # slow\n") + "The end\n",
        "3 3\n1 3 2 2 3 12\n1 2 3 1 2 4\n2 14 3 3 1 5\n",
        "3 3\n0 3 1 2 2 12 -1 -1\n0 2 2 1 1 4 -1 -1\n1 14 2 3 0 5 -1 -1",
        "3 3\n0 3 1 2\n2 12\n0 2 2 1\n1 4\n1 14 2 3\n0 5\n",
        PAIRS + "31\n0 3 8\n6 1 5\n4 7 2\n",
        LABELLED.upper(),
        "// exported\n" + re.sub(r"(\d+)", r'"\1"', ROWS),
        "3 3\nMachines\n0 1 2\n0 2 1\n1 2 0\nTimes:\n3 2 12\n2 1 4\n14 3 5\n",
        "Plan;;\n" + PLAN.replace(",", ";").replace("Gear;10;Drill;2", "GEAR;10;drill;2,0"),
        PLAN.replace("Job,Step,Machine,Duration (min)", "order_no,Op,Work Centre,Processing time"),
        re.sub(r",(\d0),", r",Op\1,", PLAN),
    ],
)
def test_files_as_people_write_them(saved, text):
    assert load_instance(saved(text)).jobs == TOY


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no job shop"),
        (PAIRS.replace("3 3\n", "4 3\n", 1), "line 1: the header promises 4 jobs, but only 3"),
        (PAIRS.replace("3 3\n", "2 3\n", 1), "line 4: .* more numbers follow"),
        ("jobs,machines\n2,1\n0,5\n", "line 2: the header promises 2 jobs"),
        (PAIRS[:-5], "line 4: the file seems cut off"),
        (PAIRS[:-3], "line 4: expected pairs"),
        ("2 2\n0 1 -1 -1\n1 1\n", "line 3: .* lacks its -1 -1"),
        (PAIRS + "31\n0 3 8\n", "line 6: this solution"),
        (PAIRS.replace("2 12", "7 12"), "line 2: there is no machine 7"),
        (PAIRS.replace("12", "-12"), "line 2: a duration must be from 0"),
        (PAIRS.replace("12", "1.5"), "line 2: .* smaller unit"),
        ("1 9\n0 3,5 1 2,5\n", "line 2: .* smaller unit"),
        (PAIRS.replace("12", "l2"), "line 2: .* 'l2'"),
        ("2 2\n1 5\n2 2\n2 1\n1 2\n", "line 1: this fits two layouts"),
        (PAIRS.replace("2 12", "#N/A #REF!"), "line 2: .* '#N/A'"),
        (MATRICES.replace("2 1 4", "2 1"), "line 3: the header promises 3 numbers"),
        (MATRICES[:-6], "line 1: .* only 5 rows follow"),
        (LABELLED.replace("2 3 1", "2 3"), "line 10: the header promises 3 numbers"),
        ("999999999 5\n", "line 1: the number of jobs"),
        (PLAN.replace("12", "12,5"), "line 9: 5 cells under 4 headings"),
        (PLAN.replace("Gear,30", "Gear,20"), "line 8, column Step: .* step 20, on line 3"),
        (PLAN.replace("Gear,30", ",30"), "line 3, column Job: this cell is empty"),
        (PLAN.replace("Machine", "Where"), "line 1: no column is known to be the machine"),
        ("job,machine,time,Time\na,b,1,2\n", "two different columns are named"),
        (ROWS[:-9], "not valid JSON"),
        (ROWS.replace('"jobs": 3', '"jobs": 4'), "promises 4 jobs, but holds 3"),
        (ROWS.replace('"operation": 1', '"operation": 5', 1), "job 0 lacks operation 1"),
        (ROWS.replace("12", "-1"), "entry 3 of data: a duration must be from 0"),
        ('{"duration_matrix": [[1]], "machines_matrix": [[[0, 1]]]}', "exactly one machine"),
    ],
)
def test_faults_are_named(saved, text, message):
    with pytest.raises(InputError, match=rf"shop\.txt.*{message}"):
        load_instance(saved(text))


def test_too_many_lines_are_refused(saved):
    with pytest.raises(InputError, match="limit of 1,000,000 lines"):
        load_instance(saved("\n" * 1_000_001))


def test_names_and_bounds():
    plan = load_instance(DATA / "plan.csv")
    assert (plan.name, plan.job_names) == ("plan", ("Shaft", "Gear", "Case"))
    assert plan.machine_names == ("Drill", "Lathe", "Mill")
    for file, name in (("matrices.json", "toy"), ("labelled.txt", "labelled")):
        instance = load_instance(DATA / file)
        assert (instance.name, instance.lower_bound, instance.best_known) == (name, 22, 31)


def test_without_steps_a_job_follows_its_rows(saved):
    text = "job,order,operation,machine,time\nB,7,turn,M10,1\nA,7,cut,M2,2\nB,7,cut,M2,3\n"
    assert load_instance(saved(text)).jobs == [[(1, 1), (0, 3)], [(0, 2)]]


def test_a_file_of_several(saved):
    path = saved(f"instance one\n+++\nA 3x3 shop\n{PAIRS}+++\ninstance two\n1 1\n0 9\n")
    assert load_instance(f"{path}:TWO").jobs == [[(0, 9)]]
    with pytest.raises(InputError, match=r"2 instances \(one, two\)"):
        load_instance(path)
    with pytest.raises(InputError, match="unknown instance 'six'"):
        load_instance(f"{path}:six")
    assert [one.name for one in load_instances(saved(LABELLED * 2))] == ["shop-1", "shop-2"]
    by_name = json.dumps({"a": {"duration_matrix": [[4]], "machines_matrix": [[0]]}})
    assert load_instance(saved(by_name)).name == "a"


operations = st.tuples(st.integers(0, 3), st.integers(0, 4) | st.just(10**9))


@given(st.lists(st.lists(operations, min_size=1, max_size=4), min_size=1, max_size=4))
def test_what_is_written_reads_back(saved, jobs):
    instance = Instance.from_jobs(jobs, machine_count=4)
    write_instance(instance, path := saved(""))
    read = load_instance(path)
    assert (read, read.machine_count) == (instance, 4)


PIECES = [*'\n ,;"#[]{}0x\0\u00b2', "", "-1", "1.5", "1e999", "9" * 30, "null", "Times\n", "[]"]
edits = st.tuples(st.integers(0, 999), st.integers(0, 4), st.sampled_from(PIECES))


@settings(max_examples=300)
@given(st.sampled_from(list(SAMPLES)), st.lists(edits, min_size=1, max_size=3))
def test_damaged_files_raise_only_input_errors(saved, name, changes):
    tokens = re.findall(r"\w+|\W", SAMPLES[name])
    for place, length, piece in changes:
        start = place % len(tokens)
        tokens[start : start + length] = [piece]
    with suppress(InputError):
        load_instances(saved("".join(tokens)))
