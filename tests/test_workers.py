"""Local workers outlive a call, and must not keep anything from it."""

import importlib
import sys
import warnings

import pytest

from fabdispatch._util.own_modules import own_modules
from fabdispatch._util.parallel import in_order


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a module in a folder that is on the import path, but is not the current one."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    edits = []

    def write(name, source):
        edits.append(name)  # Python tells an edit within the same second by the file's size.
        (tmp_path / f"{name}.py").write_text(source + "\n" * len(edits))
        importlib.invalidate_caches()

    yield write
    for name in edits:
        sys.modules.pop(name, None)


def in_workers(function, *arguments):
    return set(in_order(function, [arguments] * 4, 2))


@pytest.mark.parametrize(
    "source",
    [
        "import helper\ndef rule(): return helper.weight()",
        "def rule():\n    import helper\n    return helper.weight()",
        "import functools, helper\n@functools.cache\ndef rule(): return helper.weight()",
        "import threading, helper\nL = threading.Lock()\ndef rule(): return L and helper.weight()",
    ],
    ids=["import", "late import", "cached", "unpicklable"],
)
def test_an_edited_and_reloaded_helper_is_not_stale(write, source):
    write("mine", source)
    for weight in (1, 2):
        write("helper", f"def weight(): return {weight}")
        importlib.reload(importlib.import_module("helper"))
        mine = importlib.reload(importlib.import_module("mine"))
        assert in_workers(mine.rule) == {mine.rule()} == {weight}


def test_workers_run_what_is_in_memory_not_what_is_on_disk(write):
    write("mine", "WEIGHT = 1\ndef rule(): return WEIGHT")
    mine = importlib.import_module("mine")
    write("mine", "def rule(): return 'not reloaded'")
    mine.WEIGHT = 5
    assert in_workers(mine.rule) == {5}
    assert "mine" in own_modules() and not {"pytest", "numpy", "fabdispatch"} & set(own_modules())


def test_workers_follow_the_working_directory(tmp_path, monkeypatch):
    def read():
        with open("weights.txt") as file:  # noqa: PTH123
            return file.read()

    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "weights.txt").write_text(name)
        monkeypatch.chdir(tmp_path / name)
        assert in_workers(read) == {name}


def test_a_workers_warning_reaches_the_caller():
    with pytest.warns(UserWarning, match="from afar"):
        in_workers(warnings.warn, "from afar")
