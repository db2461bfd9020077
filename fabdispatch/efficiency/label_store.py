"""A file of labels that several runs may add to at once, and that a killed run leaves whole."""

import os
from pathlib import Path
from typing import Any

from filelock import FileLock

from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.efficiency.labels import Label, label_writer, read_labels, write_labels


class LabelStore:
    """Each label goes to a journal as it is solved, and from there into the file.

    The lock is held only while either is read or written, so runs solve side by side.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        real = path.resolve()  # Runs that name the file through different links share a lock.
        self._journal = real.with_name(f"{real.name}.journal")
        self._lock = FileLock(real.with_name(f".{real.name}.lock"))

    def read(self) -> dict[Instance, Label]:
        """The labels in the file and in the journal, whichever run solved them."""
        with self._lock:
            filled = self.path.exists() and self.path.stat().st_size
            labels = read_labels(self.path, strict=True) if filled else []
            if self._journal.exists():
                # A kill, or a full disk, may have cut the last line off.
                whole = self._journal.read_bytes().rfind(b"\n") + 1
                os.truncate(self._journal, whole)
                labels += read_labels(self._journal) if whole else []
        known: dict[Instance, Label] = {}
        for label in labels:
            known[label.instance] = known.get(label.instance, label).merged(label)
        return known

    def append(self, label: Label) -> None:
        with self._lock, self._journal.open("a", encoding="utf-8", newline="") as file:
            writer = label_writer(file)
            if file.tell() == 0:
                writer.writeheader()
            writer.writerow(label.cells())

    def compact(self) -> list[Label]:
        """Move the journal into the file, and return all that the file then holds."""
        with self._lock:
            labels = sorted(self.read().values(), key=_place)
            if labels:
                write_labels(labels, self.path)
            self._journal.unlink(missing_ok=True)
        return labels


def _place(label: Label) -> tuple[Any, ...]:
    instance = label.instance
    return instance.machine_count, instance.job_count, label.recipe or ("", 0), instance.name
