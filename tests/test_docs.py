import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import page_runner
import pytest

import fabdispatch

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_EXAMPLES = [page for page in PAGES if page_runner.blocks(page)]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_a_pages_examples_run_in_a_fresh_interpreter(page, tmp_path, request):
    for folder in ("tests/data", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    if any("SMT2020_" in block["text"] and not block["skip"] for block in page_runner.blocks(page)):
        for fab in request.getfixturevalue("shared").glob("fab/SMT2020_*"):
            (tmp_path / fab.name).symlink_to(fab.resolve())
    result = subprocess.run(
        [sys.executable, page_runner.__file__, page],
        cwd=tmp_path,
        env=os.environ | {"MINARI_DATASETS_PATH": str(tmp_path / "minari-datasets")},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-3000:]


def is_there_from_the_start(dotted):
    """A submodule is also an attribute once anything has imported it, which proves nothing."""
    owner = fabdispatch
    for name in dotted.split(".")[1:]:
        value = getattr(owner, name, None)
        if value is None or (inspect.ismodule(value) and name not in getattr(owner, "__all__", ())):
            return False
        owner = value
    return True


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_dotted_names_work_after_a_bare_import(page):
    text = page.read_text("utf-8")
    for module in re.findall(r"(?:from|import) (fabdispatch(?:\.\w+)+)", text):
        importlib.import_module(module)
    # Not an import, a file's name, or an entry point such as "fabdispatch.envs.fab.env:Env".
    pattern = r"(?<!from )(?<!import )(?<![\w/.])fabdispatch(?:\.\w+)++(?!:\w)"
    assert [x for x in re.findall(pattern, text) if not is_there_from_the_start(x)] == []


def test_a_submodule_that_happens_to_be_loaded_does_not_count():
    importlib.import_module("fabdispatch.envs.fab.env")
    assert is_there_from_the_start("fabdispatch.rules.mwr")
    assert not is_there_from_the_start("fabdispatch.envs.fab.env")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_scripts_lead_somewhere(page):
    text = page.read_text("utf-8")
    links = [page.parent / x for x in re.findall(r"\]\((?!https?:|#)([^)#]+)", text)]
    scripts = [ROOT / x for x in re.findall(r"\b(?:benchmarks|examples|tests)/[\w/]+\.\w+", text)]
    assert [path for path in links + scripts if not path.exists()] == []


def test_the_site_builds_without_a_warning_and_holds_the_reference(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    python = (tmp_path / "api.html").read_text("utf-8")
    assert "fabdispatch.efficiency.label" in python and "random instances" in python
    assert "--effort" in (tmp_path / "commands.html").read_text("utf-8")
