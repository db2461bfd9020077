"""Efficiency models as safetensors files: plain arrays, which need no scikit-learn to open."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from fabdispatch._util.files import PathLike
from fabdispatch.datasets.versioning import damaged, read_arrays, write_arrays
from fabdispatch.efficiency.evidence import check_effort
from fabdispatch.efficiency.forecast import Classes
from fabdispatch.efficiency.size_class import SizeClass
from fabdispatch.errors import InputError

FORMAT = 1
SHIPPED = Path(__file__).with_name("model.safetensors")
_KIND = "model of efficiency"


def save_classes(by_effort: Mapping[str, Classes], path: PathLike) -> None:
    arrays = {
        f"{effort}.{size}.{name}": values
        for effort, classes in by_effort.items()
        for size, known in classes.items()
        for name, values in known._asdict().items()
    }
    sizes = {effort: list(classes) for effort, classes in by_effort.items()}
    write_arrays(path, arrays, _KIND, FORMAT, sizes=sizes)


def load_classes(path: PathLike | None, effort: str) -> Classes:
    """One effort's classes from a file; by default, from the one that is shipped."""
    return _shipped(check_effort(effort)) if path is None else _read(Path(path), effort)


@cache
def _shipped(effort: str) -> Classes:
    return _read(SHIPPED, effort)


def _read(path: Path, effort: str) -> Classes:
    if not path.is_file():
        raise InputError(
            f"{path}: no such model file; make one with `fabdispatch efficiency train`"
        )
    header, arrays = read_arrays(path, _KIND, FORMAT)
    try:
        if check_effort(effort) not in header["sizes"]:
            held = ", ".join(header["sizes"])
            raise InputError(f"{path} holds only the effort {held}; ask for that, not {effort}")
        classes = {
            size: SizeClass(*(arrays[f"{effort}.{size}.{name}"] for name in SizeClass._fields))
            for size in header["sizes"][effort]
        }
        for known in classes.values():
            known.check()
    except (KeyError, TypeError) as error:
        raise damaged(path, _KIND, error) from None
    return classes
