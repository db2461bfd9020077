"""What every recording shares: gathering decisions into a log, and streaming it to a file."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fabdispatch._util.files import PathLike
from fabdispatch._util.progress import progress_bar
from fabdispatch.datasets.logs.log import Log, offsets_of
from fabdispatch.datasets.logs.parquet import LogWriter
from fabdispatch.decision import Schema
from fabdispatch.errors import InputError


@dataclass(frozen=True)
class Recording:
    path: Path
    decisions: int
    episodes: int
    overrides: dict[str, int]  # How many of the rule's choices each one changed.
    unproven: int = 0  # Episodes whose schedule CP-SAT did not prove optimal.

    @property
    def override_rate(self) -> float:
        return sum(self.overrides.values()) / self.decisions

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"path": str(self.path), "override_rate": self.override_rate}

    def __str__(self) -> str:
        return "\n".join(
            [
                f"Recorded {self.decisions:,} decisions in {self.path} (episodes: {self.episodes})",
                *([f"Overridden: {self.override_rate:.1%}"] if self.overrides else []),
                *(f"  {name}: {n / self.decisions:.1%}" for name, n in self.overrides.items()),
                *([f"Schedules not proven optimal: {self.unproven}"] if self.unproven else []),
            ]
        )


def to_log(schema: Schema, made: list[tuple[Any, ...]], names: tuple[str, ...]) -> Log:
    """Each of `made` is a status, a table, a verdict's three parts, an episode and a time."""
    status, tables, usual, chosen, overrides, episodes, times = (
        zip(*made, strict=True) if made else [()] * 7
    )
    return Log(
        schema,
        status=np.array([values[: len(schema.status)] for values in status], np.float32),
        candidates=np.concatenate(tables) if made else np.empty((0, 0), np.float32),
        offsets=offsets_of(np.array([len(table) for table in tables])),
        chosen=np.array(chosen),
        rule_choice=np.array(usual),
        override=np.array([names.index(name) for name in overrides]),
        overrides=names,
        episode=np.array(episodes),
        time=np.array(times, float),
    )


def write_log(
    out: PathLike, logs: Iterable[Log], decisions: int, source: dict[str, Any], progress: bool
) -> Recording:
    """If `logs` fails, the decisions so far are kept under a new name, noted on the exception."""
    if Path(out).suffix.lower() in (".csv", ".tsv"):
        raise InputError(f"{out}: a log is a Parquet file; name it *.parquet")
    writer, counts, episodes = LogWriter(out), Counter[str](), 0
    try:
        with progress_bar(
            total=decisions, desc="record", unit=" decisions", progress=progress
        ) as bar:
            for log in logs:
                writer.write(replace(log, source=source))
                counts.update(log.overrides[code] for code in log.override[log.overridden])
                episodes += len(np.unique(log.episode))
                bar.update(len(log))
    except BaseException as error:
        if kept := writer.finish(complete=False):
            error.add_note(f"The {writer.decisions:,} decisions so far are in {kept}.")
        raise
    writer.finish()
    return Recording(writer.path, decisions, episodes, dict(counts.most_common()))
