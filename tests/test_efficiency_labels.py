import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from paper_sample import SAMPLE

import fabdispatch
from fabdispatch import InputError
from fabdispatch.datasets.jobshop.generators import taillard, taillard_seeds
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.efficiency import label, labelling, read_labels
from fabdispatch.efficiency.labels import Label, by_size

DATA = Path(__file__).parent / "data"


@pytest.fixture(scope="module")
def shipped():
    return by_size(read_labels())


def test_the_shipped_classes_are_whole_and_agree_with_the_papers_means(shipped):
    assert len(shipped) > 10 and all(own.optimal for own in shipped["10x10"])
    for own in shipped.values():  # A gap in the seeds would be an instance dropped.
        assert [x.recipe for x in own] == [("uniform", seed) for seed in range(len(own))]
    for size, count, paper in (("10x10", 5000, 1.6330), ("15x15", 500, 1.5969)):
        ratios = np.array([own.c_prime for own in shipped[size]])
        assert len(ratios) >= count
        # Unproven labels leave the mean of the optima between those of their bounds.
        least = np.mean([own.c_prime * own.lower / own.upper for own in shipped[size]])
        error = 2 * ratios.std() * np.hypot(count**-0.5, 5000**-0.5)
        assert least - error < paper < ratios.mean() + error


def test_shipped_optima_agree_with_a_proof_from_scratch(shipped):
    for own in shipped["10x10"][::500] + shipped["8x8"][:10]:
        assert fabdispatch.cpsat(own.instance, 100, warm_start=False).makespan == own.upper


def test_the_stored_seeds_give_the_routes_under_taillards_own_generator(shipped):
    seeds = taillard_seeds(*shipped["10x10"][7].recipe)
    assert (taillard(10, 10, *seeds).machines == shipped["10x10"][7].instance.machines).all()


def test_known_optima_and_an_own_instance_survive_the_file(tmp_path):
    odd = Instance.from_jobs([[(0, 3), (0, 0)], [(2, 4)]], machine_count=4, name="=1+1")
    label(tmp_path / "own.csv", instances=[SAMPLE, odd], workers=1)
    found = {x.instance.name: (x.instance, x.upper) for x in read_labels(tmp_path / "own.csv")}
    assert found == {"sample": (SAMPLE, 465), "=1+1": (odd, 4)}
    assert ",=1+1" not in (tmp_path / "own.csv").read_text()


def test_an_unproven_instance_is_kept_as_such_and_narrowed_later(tmp_path):
    out = tmp_path / "labels.csv"
    (first,) = label(out, instances="ta21", seconds=0.02, workers=1).labels
    assert first.lower < 1642 <= first.upper and "unproven" in out.read_text()
    assert label(out, instances="ta21", seconds=0.02, workers=1).solved == 0
    (later,) = label(out, instances="ta21", seconds=0.5, workers=1).labels
    assert first.lower <= later.lower < 1642 <= later.upper < first.upper


def test_a_class_is_certain_once_both_bounds_are_on_one_side():
    own = Label(SAMPLE, 441, 490, 1)  # C' is from 1.8 to 2.
    assert [own.efficient(threshold) for threshold in (1.7, 1.9, 2.1)] == [False, None, True]


def test_settling_decides_every_class_and_keeps_the_optima_within_the_bounds(tmp_path, shipped):
    def doubtful(labels):
        threshold = np.mean([own.c_prime for own in labels])
        return sum(own.efficient(threshold) is None for own in labels)

    options = {"sizes": "10x10", "count": 30, "seconds": 0.02, "workers": 1}
    assert doubtful(label(tmp_path / "labels", **options).labels) > 2
    settled = label(tmp_path / "labels", **options, settle=5).labels
    assert doubtful(settled) == 0 and not all(own.optimal for own in settled)
    for own, proven in zip(settled, shipped["10x10"], strict=False):
        assert own.lower <= proven.upper <= own.upper


def test_a_killed_run_loses_no_finished_solve(tmp_path, shipped):
    out, journal = tmp_path / "labels.csv", tmp_path / "labels.csv.journal"
    line = "-m fabdispatch efficiency label --size 10x10 --count 60 --workers 1 --out"
    process = subprocess.Popen([sys.executable, *line.split(), out], stderr=subprocess.DEVNULL)
    while process.poll() is None and not (journal.exists() and journal.read_text().count("\n") > 5):
        time.sleep(0.02)
    process.send_signal(signal.SIGKILL)
    process.wait()
    finished = journal.read_text().count("\n") - 1
    with journal.open("a") as file:
        file.write("1,10,10,12")  # As if the kill had come in mid-line.
    resumed = label(out, "10x10", 60, workers=1)
    assert 5 <= finished == 60 - resumed.solved and not journal.exists()
    assert resumed.labels == shipped["10x10"][:60]


def test_a_run_that_ends_in_the_middle_of_another_loses_nothing(tmp_path, monkeypatch, shipped):
    out, solve = tmp_path / "labels.csv", labelling.solve_label

    def with_a_second_run(own, seconds):
        if own.recipe == ("uniform", 2):
            label(out, "6x6", 5, seconds=40, seed=5, workers=1)
        return solve(own, seconds)

    monkeypatch.setattr(labelling, "solve_label", with_a_second_run)
    first = label(out, "6x6", 5, seconds=40, workers=1)
    assert first.solved == 5 and first.labels == read_labels(out) == shipped["6x6"][:10]


def test_two_processes_label_into_one_file(tmp_path, shipped):
    line = "efficiency label --size 6x6 --count 60 --seconds 40 --workers 1 --out labels"
    command = [sys.executable, "-m", "fabdispatch", *line.split()]
    runs = [subprocess.Popen([*command, "--seed", seed], cwd=tmp_path) for seed in ("0", "50")]
    assert [run.wait() for run in runs] == [0, 0]
    assert read_labels(tmp_path / "labels") == shipped["6x6"][:110]


@pytest.mark.parametrize("option", [{"count": 1000}, {"generator": "uniform"}, {"seed": 0}])
def test_an_option_for_random_instances_is_refused_without_a_size(tmp_path, option):
    with pytest.raises(InputError, match=f"`{next(iter(option))}=`.*needs `sizes=`"):
        label(tmp_path / "labels.csv", instances="ta01", **option)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1,6,6,", "1,6,7,", "line 3.*not the instance"),
        ("optimal", "unproven", "line 2.*if, and only if"),
        ("\n1,", "\n2,", "upgrade"),
    ],
)
def test_an_edited_file_is_refused_with_its_line(tmp_path, old, new, message):
    (tmp_path / "bad.csv").write_text((DATA / "labels_v1.csv").read_text().replace(old, new, 1))
    with pytest.raises(InputError, match=message):
        read_labels(tmp_path / "bad.csv")


def test_format_1_opens_also_as_a_spreadsheet_saves_it(tmp_path):
    labels = read_labels(DATA / "labels_v1.csv")
    assert (labels[0].instance, labels[0].upper) == (SAMPLE, 465) and len(labels) == 4
    saved = "My labels\n\n" + (DATA / "labels_v1.csv").read_text().replace(",", ";").upper()
    (tmp_path / "saved.csv").write_text(saved, "utf-16", newline="\r\n")
    assert read_labels(tmp_path / "saved.csv") == labels


def test_repeated_rows_count_once_and_labels_are_no_job_shop(tmp_path):
    (tmp_path / "twice.csv").write_text(2 * (DATA / "labels_v1.csv").read_text())
    assert read_labels(tmp_path / "twice.csv") == read_labels(DATA / "labels_v1.csv")
    with pytest.raises(InputError, match="holds efficiency labels"):
        fabdispatch.load_suite(tmp_path / "twice.csv")


def test_another_file_is_never_overwritten(tmp_path):
    (tmp_path / "notes.csv").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=r"notes\.csv"):
        label(tmp_path / "notes.csv", "3x3", 1)
    assert (tmp_path / "notes.csv").read_text() == "a,b\n1,2\n"
