"""Find a fab model: a built-in name, a TOML file, an SMT2020 folder or a dict."""

import re
import tomllib
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from typing import Any

from fabdispatch._util.files import ZIP_START, PathLike, read_text, starts_with
from fabdispatch.datasets.fab.bare_times import check_bare_times, value_at
from fabdispatch.datasets.fab.checks import build_fab, spell
from fabdispatch.datasets.fab.generator import GENERATED, generate_fab
from fabdispatch.datasets.fab.model import Fab, Place, PlacedError
from fabdispatch.errors import InputError, unknown

BUILT_IN = {
    name: Path(__file__).parent / "fab" / "built_in" / f"{name}.toml"
    for name in ("default", "minifab")
}
MAX_MEGABYTES = 20

FabSource = Fab | PathLike | dict[str, Any]


def load_fab(source: FabSource = "default") -> Fab:
    """Read and check a model.

    Args:
        source: "default", "minifab" or "generated:SEED", a TOML file, a dict with such a file's
            keys, an SMT2020 folder (zipped or not), or a model to check again.

    Returns:
        The model.
    """
    if isinstance(source, Fab):
        # A copy with changed fields has skipped validation.
        return build_fab(source.model_dump(exclude_none=True, warnings=False))
    if isinstance(source, dict):
        return build_fab(source)
    if isinstance(source, str) and (named := re.fullmatch(rf"{GENERATED}(:\d+)?", source.lower())):
        if named[1]:
            return generate_fab(int(named[1][1:]))
        if not Path(source).exists():
            raise InputError(f"say which generated fab, by its seed, as in {GENERATED}:7")
    path = Path(source)
    if isinstance(source, str) and source.lower() in BUILT_IN and not path.is_file():
        path = BUILT_IN[source.lower()]
    is_zip = path.is_file() and starts_with(path, ZIP_START)
    if path.is_dir() or (is_zip and ".toml" not in path.suffixes):
        from fabdispatch.datasets.fab.smt2020 import read_smt2020

        return read_smt2020(path)
    if not path.exists():
        hint = "" if path.suffix else f", and {unknown('built-in fab', str(source), BUILT_IN)}"
        raise InputError(f"{path}: no such file or folder{hint}")
    if {".txt", ".def"}.intersection(path.suffixes) and (path.parent / "part.txt").exists():
        raise InputError(f"{path}: this is one file of an SMT2020 model; give its folder instead")
    return _read_toml(path)


def _read_toml(path: Path) -> Fab:
    text = read_text(path, MAX_MEGABYTES)
    try:
        data = tomllib.loads(text)
    except (ValueError, RecursionError) as error:  # Not all are TOMLDecodeError.
        raise InputError(
            f'{path}: not valid TOML: {error}. Text needs quotes, as in "2 h", '
            "decimals take a point, and comments start with #"
        ) from None
    if "name" not in map(str.lower, data):
        data["name"] = path.stem

    def locate(place: Place) -> str:
        return f"{path}, line {_line_of(place, text)}, {spell(place)}" if place else str(path)

    fab = build_fab(data, locate)
    try:
        check_bare_times(fab, data)
    except PlacedError as error:
        raise InputError(f"{locate(error.place)}: {error}") from None
    return fab


def _line_of(place: Place, text: str) -> int:
    """The first line by which the file has defined `place`; tomllib keeps no positions."""
    lines = text.split("\n")

    def defined(count: int) -> bool:
        head = "\n".join(lines[:count])
        for closing in ("", "]", "]]", "]}", "]}]"):  # The cut may fall inside an array.
            with suppress(tomllib.TOMLDecodeError):
                return value_at(tomllib.loads(f"{head}\n{closing}"), place) is not None
        return False

    line = bisect_left(range(len(lines) + 1), True, key=defined)
    return line if line <= len(lines) else _line_of(place[:-1], text)
