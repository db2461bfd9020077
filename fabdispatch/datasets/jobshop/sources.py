"""Turn what a user names, be it a built-in instance, a file or a folder, into instances.

Readers are imported on first use, so that a built-in name does not wait for them.
"""

# Path's own methods raise for an overlong name or an unknown user; these functions do not.
# ruff: noqa: PTH111, PTH112, PTH113
from collections.abc import Iterable
from os import PathLike
from os.path import expanduser, isdir, isfile
from pathlib import Path

from fabdispatch.datasets.jobshop.built_in import TAILLARD, built_in
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.tables.roles import Columns
from fabdispatch.errors import InputError, unknown

Source = Instance | str | Path
Sources = Source | Iterable[Source]


def _path(source: object) -> Path:
    if not isinstance(source, str | PathLike) or not str(source).strip():
        raise InputError(f"expected an instance, a built-in name or a file, got {source!r:.60}")
    return Path(expanduser(source))


def load_instances(
    source: Source, *, columns: Columns = (), sheet: str | None = None
) -> list[Instance]:
    """Every instance in a source.

    Args:
        source: An Instance, "ta01" to "ta80", a file, or "file:name". A built-in name wins over a
            file that has it too; "./ta01" or a Path gives the file.
        columns: Corrections to a planner's table's reading, such as `{"job": "Part"}`.
        sheet: The sheet of a workbook. By default, the only one that could be meant.
    """
    if isinstance(source, Instance):
        return [source]
    if isinstance(source, str) and (name := source.strip().casefold()) in TAILLARD:
        return [built_in(name)]
    from fabdispatch.datasets.jobshop.instance_files import read_instances

    path = _path(source)
    if isfile(path):
        return read_instances(path, columns, sheet)
    if isdir(path):
        raise InputError(f"{path} is a folder; name a file in it, or use it as a suite")
    if path.name.casefold() in TAILLARD and len(path.parts) == 1 and isinstance(source, Path):
        return [built_in(path.name.casefold())]
    file, _, name = str(path).rpartition(":")
    if not isfile(Path(file)):
        built_ins = "the built-in instances are ta01 to ta80, and their suite is taillard"
        raise InputError(f"{source}: no such file or folder; {built_ins}")
    instances = read_instances(Path(file), columns, sheet)
    if picked := [one for one in instances if one.name.casefold() == name.casefold()]:
        return picked
    raise InputError(f"{file}: {unknown('instance', name, (one.name for one in instances))}")


def load_instance(source: Source, *, columns: Columns = (), sheet: str | None = None) -> Instance:
    """The one instance in a source.

    Args:
        source: An Instance, "ta01" to "ta80", a file, or "file:name".
        columns: Corrections to a planner's table's reading, such as `{"job": "Part"}`.
        sheet: The sheet of a workbook. By default, the only one that could be meant.
    """
    first, *others = instances = load_instances(source, columns=columns, sheet=sheet)
    if others:
        names = ", ".join(one.name for one in instances[:100]) + ", ..." * (len(instances) > 100)
        fix = f"pick one, as in {source}:{first.name}"
        raise InputError(f"{source} holds {len(instances)} instances ({names}); {fix}")
    return first


def load_suite(
    source: Source, *, columns: Columns = (), sheet: str | None = None
) -> list[Instance]:
    """The instances of a suite.

    Args:
        source: "taillard", a folder, or anything that `load_instances` takes.
        columns: Corrections to a planner's table's reading, such as `{"job": "Part"}`.
        sheet: The sheet of a workbook. By default, the only one that could be meant.
    """
    word = source.strip().casefold() if isinstance(source, str) else None
    if word == "taillard":
        return [built_in(name) for name in TAILLARD]
    if isinstance(source, Instance) or word in TAILLARD or not isdir(folder := _path(source)):
        return load_instances(source, columns=columns, sheet=sheet)
    from fabdispatch.datasets.jobshop.suites import read_folder

    return read_folder(folder, columns, sheet)


def listed(sources: Sources) -> list[Source]:
    return [sources] if isinstance(sources, Instance | str | PathLike) else list(sources)


def gather(sources: Sources, columns: Columns = (), sheet: str | None = None) -> list[Instance]:
    """Every instance in one suite, or in several."""
    suites = (load_suite(source, columns=columns, sheet=sheet) for source in listed(sources))
    instances = [instance for suite in suites for instance in suite]
    if (columns or sheet) and not any(instance.reading for instance in instances):
        raise InputError("`columns=` and `sheet=` are for planners' tables, and none was given")
    return instances


def readings_of(instances: Iterable[Instance]) -> list[str]:
    """How each one that came from a table was read, to print above the results."""
    return [str(instance.reading) for instance in instances if instance.reading]
