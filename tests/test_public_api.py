"""What a caller sees of the package: its names, their types and docstrings, and its messages."""

import ast
import configparser
import dataclasses
import inspect
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fabdispatch
from fabdispatch import efficiency

ROOT = Path(__file__).parent.parent
PUBLIC = [(package, name) for package in (fabdispatch, efficiency) for name in package.__all__]
SOURCES = sorted((ROOT / "fabdispatch").rglob("*.py"))


def test_mypy_knows_the_type_of_every_public_name(tmp_path):
    names = [f"{package.__name__}.{name}" for package, name in PUBLIC]
    lines = ["import fabdispatch", *(f"reveal_type({name})" for name in names)]
    (tmp_path / "use.py").write_text(
        "\n".join([*lines, "fabdispatch.train()", "fabdispatch.trian"])
    )
    # Other libraries' types are not the point, and reading torch's takes a minute.
    options = "--config-file= --no-site-packages --ignore-missing-imports --follow-imports=silent"
    command = ["-m", "mypy", *options.split(), "--cache-dir", tmp_path, tmp_path / "use.py"]
    output = subprocess.run([sys.executable, *command], cwd=ROOT, capture_output=True, text=True)
    types = dict(zip(names, re.findall('Revealed type is "(.*)"', output.stdout), strict=True))
    assert [name for name in names if types[name] == "Any"] == []
    assert types["fabdispatch.train"].startswith("def (log:")
    assert types["fabdispatch.tabu"].startswith("def (instance:")
    assert 'Missing positional argument "log"' in output.stdout
    assert 'has no attribute "trian"' in output.stdout


def test_no_public_function_shares_its_name_with_a_submodule():
    """Importing the submodule would put it in the function's place."""
    for package, name in PUBLIC:
        if name in (module.name for module in pkgutil.iter_modules(package.__path__)):
            assert getattr(package, name) is sys.modules[f"{package.__name__}.{name}"]


def undocumented(thing):
    """A class's parameters may be in its own docstring or in that of its `__init__`."""
    text = inspect.getdoc(thing) or ""
    if inspect.isclass(thing):
        if inspect.isfunction(vars(thing).get("__init__")):
            text += "\n" + (inspect.getdoc(thing.__init__) or "")
        elif not dataclasses.is_dataclass(thing):
            return [] if text else ["a docstring"]  # Its parameters are another library's.
    documented = re.findall(r"^    \**(\w+):", text, re.MULTILINE)
    names = inspect.signature(thing).parameters
    return [name for name in names if name not in documented and not name.startswith("_")]


def test_every_public_function_and_class_documents_each_parameter():
    things = {f"{package.__name__}.{name}": getattr(package, name) for package, name in PUBLIC}
    missing = {name: undocumented(thing) for name, thing in things.items() if callable(thing)}
    assert {name: names for name, names in missing.items() if names} == {}


def test_the_library_names_no_command_line_flag():
    found = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for path in SOURCES
        if "cli" not in path.relative_to(ROOT).parts
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        if re.search(r"(?<![\w-])--[a-z]{2}", node.value)
    ]
    assert found == []


@pytest.mark.parametrize("extra", ["lightgbm", "onnx", "tensorboard"])
def test_a_missing_extra_names_its_install_command_and_stops_nothing_else(extra, tmp_path):
    settings = configparser.ConfigParser()
    settings.read(ROOT / "setup.cfg")
    libraries = re.findall(r"^\w+", settings["options.extras_require"][extra], re.MULTILINE)
    assert not any(name in settings["options"]["install_requires"] for name in libraries)
    line = {
        "lightgbm": "reproduce selection --quick",
        "onnx": "export pretrained-fab --out fab.onnx",
        "tensorboard": "finetune pretrained --tensorboard board --out tuned",
    }[extra]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({libraries}))\n"
        "from fabdispatch import *\n"
        "from fabdispatch.cli import main; main()"
    )
    command = [sys.executable, "-c", script, *line.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2 and f'pip install ".[{extra}]"' in result.stderr, result.stderr
