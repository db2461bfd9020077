"""Turn what a user names, be it a built-in instance, a file or a folder, into instances.

Readers are imported on first use, so that a built-in name does not wait for them.
"""

import os
from pathlib import Path

from fabdispatch.datasets.jobshop.built_in import TAILLARD, built_in
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.errors import InputError, unknown

Source = Instance | str | Path


def _path(source: object) -> Path:
    if not isinstance(source, str | os.PathLike) or not str(source).strip():
        raise InputError(f"expected an instance, a built-in name or a file, got {source!r:.60}")
    return Path(os.path.expanduser(source))  # noqa: PTH111 (Path's raises for an unknown user.)


def _is(kind: str, path: Path) -> bool:
    """Unlike Path's methods, these do not raise for a name that is too long to be a file's."""
    return {"file": os.path.isfile, "folder": os.path.isdir}[kind](path)


def load_instances(source: Source) -> list[Instance]:
    """Every instance in `source`: an Instance, "ta01" to "ta80", a file, or "file:name".

    A built-in name wins over a file that has it too; "./ta01" or a Path gives the file.
    """
    if isinstance(source, Instance):
        return [source]
    if isinstance(source, str) and (name := source.strip().casefold()) in TAILLARD:
        return [built_in(name)]
    from fabdispatch.datasets.jobshop.instance_files import read_instances

    path = _path(source)
    if _is("file", path):
        return read_instances(path)
    if _is("folder", path):
        raise InputError(f"{path} is a folder; name a file in it, or use it as a suite")
    if path.name.casefold() in TAILLARD and len(path.parts) == 1 and isinstance(source, Path):
        return [built_in(path.name.casefold())]
    file, _, name = str(path).rpartition(":")
    if not _is("file", Path(file)):
        raise InputError(f"{source}: no such file, nor a built-in instance (ta01 to ta80)")
    instances = read_instances(Path(file))
    if picked := [one for one in instances if one.name.casefold() == name.casefold()]:
        return picked
    raise InputError(f"{file}: {unknown('instance', name, (one.name for one in instances))}")


def load_instance(source: Source) -> Instance:
    """The one instance in `source`: an Instance, "ta01" to "ta80", a file, or "file:name"."""
    first, *others = instances = load_instances(source)
    if others:
        names = ", ".join(one.name for one in instances[:100]) + ", ..." * (len(instances) > 100)
        fix = f"pick one, as in {source}:{first.name}"
        raise InputError(f"{source} holds {len(instances)} instances ({names}); {fix}")
    return first


def load_suite(source: Source) -> list[Instance]:
    """The instances of "taillard", of a folder, or of anything that `load_instances` takes."""
    if isinstance(source, Instance):
        return [source]
    if isinstance(source, str) and source.strip().casefold() in TAILLARD:
        return load_instances(source)
    word = source.strip().casefold() if isinstance(source, str) else None
    if word != "taillard" and _is("folder", folder := _path(source)):
        from fabdispatch.datasets.jobshop.suites import read_folder

        return read_folder(folder)
    if word == "taillard":
        return [built_in(name) for name in TAILLARD]
    return load_instances(source)
