import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import fabdispatch

ROOT = Path(__file__).parent.parent


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    leftovers = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "fabdispatch", tmp_path / "fabdispatch", ignore=leftovers)
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    files = {x.relative_to(tmp_path).as_posix() for x in tmp_path.glob("fabdispatch/**/*.*")}
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert files - set(zipfile.ZipFile(wheel).namelist()) == set()
    assert "fabdispatch/agents/pretrained/fab.safetensors" in files


def test_the_citation_and_the_changelog_name_this_version():
    assert f"\nversion: {fabdispatch.__version__}\n" in (ROOT / "CITATION.cff").read_text()
    assert f"\n## {fabdispatch.__version__}\n" in (ROOT / "CHANGELOG.md").read_text()
