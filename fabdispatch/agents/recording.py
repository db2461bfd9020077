"""Record a policy's decisions, on a fab or on random job shops, into a log file."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from fabdispatch._util import file_kinds
from fabdispatch._util.files import PathLike, prepare_output
from fabdispatch._util.parallel import Workers
from fabdispatch._util.progress import progress_bar
from fabdispatch.agents.demonstrations import Demonstrations
from fabdispatch.agents.registry import PolicySource, files_of, label_of
from fabdispatch.agents.solvers import Solver
from fabdispatch.datasets.fab_files import FabSource
from fabdispatch.datasets.logs.parquet import LogWriter
from fabdispatch.errors import InputError, require_within


@dataclass(frozen=True)
class Recording:
    """What `record` wrote.

    Attributes:
        path: The log.
        decisions: How many it holds.
        episodes: How many episodes they come from.
        overrides: For each of an expert's overrides, how many of its rule's choices it changed.
        unproven: How many episodes have a schedule that CP-SAT did not prove optimal.
        cautions: Where a recorded model met columns unlike those that it was trained on.
    """

    path: Path
    decisions: int
    episodes: int
    overrides: dict[str, int]
    unproven: int
    cautions: list[str]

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
                *self.cautions,
            ]
        )


def record(
    out: PathLike,
    fab: FabSource = "default",
    policy: PolicySource = "expert",
    decisions: int = 100_000,
    *,
    features: str | None = None,
    days: float = 365,
    warmup: float | None = None,
    control: Iterable[str] | None = None,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = False,
) -> Recording:
    """Write a policy's real choices in a fab to a log, with every candidate.

    If the run stops early, the decisions so far are kept under a new name, which a note on the
    exception gives.

    Args:
        out: The Parquet file to write.
        fab: A built-in fab's name, a TOML file, an SMT2020 folder or a `Fab`.
        policy: Who chooses: anything that `load_policy` takes.
        decisions: How many to record.
        features: The columns to log: "paper", "full" or "lookahead". By default, the policy's.
        days: The longest that an episode may run, after its warm-up.
        warmup: Days under the fab's own ranking before each episode; by default, the fab's.
        control: The tool groups at which the policy chooses; by default, all.
        seed: The seed from which the episodes' own follow.
        workers: How many processes to use, or a cluster. The log is the same for any.
        progress: Whether to show a progress bar.

    Returns:
        The log's path and counts.
    """
    teaching = Demonstrations.in_fab(
        fab, policy, days=days, warmup=warmup, control=control, features=features, seed=seed
    )
    path = prepare_output(out, fab, *files_of(policy), kind=file_kinds.LOG)
    return _write(path, teaching, label_of(policy), decisions, workers, progress)


def record_jobshop(
    out: PathLike,
    jobshop: str = "10x10",
    policy: PolicySource = "cpsat",
    decisions: int = 100_000,
    *,
    generator: str = "taillard",
    candidates: str | None = None,
    features: str | None = None,
    seconds: float | None = None,
    moves: int | None = None,
    seed: int = 0,
    workers: Workers = None,
    progress: bool = False,
) -> Recording:
    """As `record`, on random job shops. Each instance is an episode.

    Args:
        out: The Parquet file to write.
        jobshop: The instances' size, as jobs by machines.
        policy: Who chooses. For "cpsat" and "tabu", the choices are those behind their schedules.
        decisions: How many to record.
        generator: The kind of instance: "taillard", "uniform" or "dmu".
        candidates: The candidate set: "active", "non-delay" or "all". By default, as in `solve`.
        features: The columns to log: "basic" or "lookahead". By default, the policy's.
        seconds: CP-SAT's limit for each instance.
        moves: The tabu search's budget for each instance.
        seed: The seed from which the instances' own follow.
        workers: How many processes to use, or a cluster. The log is the same for any.
        progress: Whether to show a progress bar.

    Returns:
        The log's path and counts.
    """
    solver = Solver.of(policy, candidates=candidates, seconds=seconds, moves=moves, seed=seed)
    teaching = Demonstrations.in_jobshops(jobshop, generator, solver, features, seed)
    path = prepare_output(out, *files_of(policy), kind=file_kinds.LOG)
    return _write(path, teaching, label_of(policy), decisions, workers, progress)


def _write(
    path: Path,
    teaching: Demonstrations,
    policy: str,
    decisions: int,
    workers: Workers,
    progress: bool,
) -> Recording:
    require_within("decisions", decisions, 1, 10**9)
    if path.suffix.lower() in (".csv", ".tsv"):
        raise InputError(f"{path}: a log is a Parquet file; name it *.parquet")
    source = teaching.environment.describe() | {"policy": policy, "seed": teaching.seed}
    cautions = teaching.cautions()
    writer, counts, episodes = LogWriter(path), Counter[str](), 0
    try:
        with progress_bar(
            total=decisions, desc="record", unit=" decisions", progress=progress
        ) as bar:
            for log in teaching.logs(decisions, workers):
                writer.write(replace(log, source=source))
                counts.update(log.overrides[code] for code in log.override[log.overridden])
                episodes += len(np.unique(log.episode))
                bar.update(len(log))
    except BaseException as error:
        if kept := writer.finish(complete=False):
            error.add_note(f"The {writer.decisions:,} decisions so far are in {kept}.")
        raise
    writer.finish()
    overrides = dict(counts.most_common())
    return Recording(path, decisions, episodes, overrides, len(teaching.unproven), cautions)
