"""Read a file of job shops in whichever layout it has, and write the OR-Library's."""

from pathlib import Path

from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.limits import MAX_MEGABYTES
from fabdispatch.datasets.jobshop.text_layouts import read_numbers
from fabdispatch.files import PathLike, read_text, replacing


def read_instances(path: Path) -> list[Instance]:
    return read_numbers(path, read_text(path, MAX_MEGABYTES).split("\n"))


def write_instance(instance: Instance, path: PathLike) -> None:
    """Save in the OR-Library layout, which has no place for names or bounds."""
    lines = [f"{instance.job_count} {instance.machine_count}"]
    lines += [" ".join(f"{machine} {time}" for machine, time in job) for job in instance.jobs]
    with replacing(path) as temporary:
        temporary.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")
