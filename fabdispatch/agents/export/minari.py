"""Recorded episodes as a local Minari dataset.

A log holds no rewards. The engine is deterministic, so a replay of the logged choices gives them.
"""

import json
import re
import secrets
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from fabdispatch._util.files import PathLike
from fabdispatch._util.progress import progress_bar
from fabdispatch.datasets.fab_files import BUILT_IN, FabSource, load_fab
from fabdispatch.datasets.jobshop.generators import generate, parse_size
from fabdispatch.datasets.logs.log import Log
from fabdispatch.datasets.logs.parquet import read_log
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.envs.jobshop.shops import SCHEMAS
from fabdispatch.errors import InputError, require_extra

_ID = re.compile(r"([-\w]{2,}/)*[-\w]+-v\d+")
_BUFFER_BYTES = 30_000_000  # Of padded observations, held before they are written.
_NOT_RECORDED = (
    "only a log from `fabdispatch record` can be exported, since rewards come from replaying "
    "its episodes"
)

_RUNNING_TOTAL = {"fab": "cost", "jobshop": "bound"}  # The entry of `info` that a dataset keeps.


class _Step(NamedTuple):
    observation: dict[str, np.ndarray]
    reward: float
    terminated: bool
    info: dict[str, Any]


@dataclass(frozen=True)
class MinariExport:
    """What `export_minari` wrote.

    Attributes:
        dataset_id: The name by which Minari opens it.
        path: Its folder.
        episodes: How many it holds.
        steps: How many choices it holds.
        max_candidates: The rows of each observation.
    """

    dataset_id: str
    path: Path
    episodes: int
    steps: int
    max_candidates: int

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"path": str(self.path)}

    def __str__(self) -> str:
        return (
            f"Wrote {self.steps:,} steps to {self.path} (episodes: {self.episodes}; padded to "
            f"{self.max_candidates} candidates)\n"
            f"Open it with minari.load_dataset({self.dataset_id!r})"
        )


def export_minari(
    log: Log | PathLike, dataset_id: str, fab: FabSource | None = None, *, progress: bool = False
) -> MinariExport:
    """Write a recorded log's episodes, with their rewards, to a new dataset in Minari's folder.

    Args:
        log: A log from `record` or `record_jobshop`, or its file.
        dataset_id: A new id, such as "fab/expert-v0".
        fab: The fab that the log was recorded on; a built-in one need not be given.
        progress: Whether to show progress bars.

    Returns:
        The dataset's place and size.
    """
    target = _new_place(dataset_id)
    if not isinstance(log, Log):
        if Path(log).suffix.lower() in (".csv", ".tsv"):
            raise InputError(f"{log}: {_NOT_RECORDED}")
        log = read_log(log)
    if log.reading or log.schema.kind not in log.source:
        raise InputError(_NOT_RECORDED)
    episodes = log.episodes()
    env = _fab_env(log, fab, progress) if log.schema.kind == "fab" else _jobshop_env(log, fab)

    # Minari does not list hidden folders, so even a killed export leaves no half dataset.
    folder = target.parents[dataset_id.count("/")] / f".{target.name}.{secrets.token_hex(4)}.tmp"
    try:
        folder.mkdir()
        storage = _new_storage(folder, env, log, dataset_id)
        for number, decisions in enumerate(
            progress_bar(episodes, "write", unit="episode", progress=progress)
        ):
            _write_episode(storage, number, env, log, decisions)
        _publish(folder, dataset_id)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return MinariExport(dataset_id, target, len(episodes), len(log), int(env.action_space.n))  # type: ignore[attr-defined]


def _new_place(dataset_id: str) -> Path:
    require_extra("minari", "h5py", "exporting to Minari")
    storage = require_extra("minari", "minari.storage", "exporting to Minari")
    if not _ID.fullmatch(dataset_id):
        raise InputError(
            f"{dataset_id!r} is not a Minari dataset id; write NAME-vNUMBER or "
            "NAMESPACE/NAME-vNUMBER, such as fab/expert-v0"
        )
    target = storage.get_dataset_path(
        dataset_id
    ).absolute()  # Minari cannot write to a relative path.
    for taken in (target, *target.parents[: dataset_id.count("/")]):
        if (taken if taken is target else taken / "data" / "metadata.json").exists():
            raise InputError(
                f"{taken} already exists, and a dataset is never overwritten; choose another id"
            )
    return target


def _jobshop_env(log: Log, fab: FabSource | None) -> gym.Env:
    if fab is not None:
        raise InputError("this log is of job shops, so it takes no `fab=`")
    features = [name for name, schema in SCHEMAS.items() if schema == log.schema]
    if not features:
        raise _mismatch(log, "its columns are not those of a job shop")
    jobs, machines = parse_size(log.source["jobshop"])
    return gym.make(
        "JobShopDispatch-v0",
        jobs=jobs,
        machines=machines,
        generator=log.source["generator"],
        candidates=log.schema.candidate_set,
        features=features[0],
    )


def _fab_env(log: Log, fab: FabSource | None, progress: bool) -> gym.Env:
    """An environment with a row for every candidate of the log's episodes."""
    settings = _fab_settings(log, fab)
    # This replay finds a wrong fab before anything is written. It also sees the observation
    # after each episode's last choice, which is not in the log and may be the longest queue.
    size = max(int(log.sizes.max()), 2)
    env = gym.make("FabDispatch-v0", max_candidates=size, **settings)
    size += max(
        step.info["hidden"]
        for decisions in progress_bar(log.episodes(), "check", unit="episode", progress=progress)
        for step in _replay(env, log, decisions)
    )
    return gym.make("FabDispatch-v0", max_candidates=size, **settings)


def _fab_settings(log: Log, fab: FabSource | None) -> dict[str, Any]:
    """The environment's arguments, as JSON values, so that Minari can make it again anywhere."""
    source = log.source
    if fab is None and source["fab"] not in BUILT_IN:
        raise InputError(
            f"the log was recorded on {source['fab']!r}, which is not built in; give its file or "
            "folder as `fab=`"
        )
    model = load_fab(source["fab"] if fab is None else fab)
    features = [name for name, schema in Layout(model).schemas.items() if schema == log.schema]
    if not features:
        raise _mismatch(log, f"its columns or their categories are not those of {model.name!r}")
    built_in = model.name in BUILT_IN and model == load_fab(model.name)
    settings = {name: source.get(name) for name in ("warmup", "control")} | {
        "fab": model.name if built_in else model.model_dump(exclude_none=True, warnings=False),
        "features": features[0],
        "days": source.get("days", 365),
    }
    return json.loads(json.dumps(settings))


def _mismatch(log: Log, reason: str) -> InputError:
    fix = "Record it again"
    if log.schema.kind == "fab":
        fix = f"Give {log.source['fab']!r}, unchanged, as `fab=`, or record the log again"
    return InputError(f"the log does not replay: {reason}. {fix}")


def _replay(env: gym.Env, log: Log, decisions: np.ndarray) -> Iterator[_Step]:
    """The reset, with no reward, and then the outcome of each logged choice."""
    seed, options = int(log.episode[decisions[0]]), None
    if log.schema.kind == "jobshop":
        size = parse_size(log.source["jobshop"])
        options = {"instance": generate(log.source["generator"], *size, seed)}
    observation, info = env.reset(seed=seed, options=options)
    yield _Step(observation, 0.0, False, info)
    for decision in decisions:
        rows = log.candidates[log.offsets[decision] : log.offsets[decision + 1]]
        if (
            observation["mask"].sum() + info.get("hidden", 0) != len(rows)
            or not np.array_equal(observation["status"], log.status[decision])
            or not np.array_equal(observation["candidates"][: len(rows)], rows)
        ):
            raise _mismatch(log, f"decision {decision} (seed {seed}) comes out differently")
        observation, reward, terminated, _, info = env.step(log.chosen[decision])
        yield _Step(observation, float(reward), terminated, info)


def _new_storage(folder: Path, env: gym.Env, log: Log, dataset_id: str) -> Any:
    import minari
    from minari.dataset.minari_storage import MinariStorage

    kind = str(log.schema.kind)
    storage = MinariStorage.new(folder / "data", env.observation_space, env.action_space, env.spec)
    storage.update_metadata(
        {
            "dataset_id": dataset_id,
            "minari_version": minari.__version__,
            "algorithm_name": str(log.source.get("policy", "")),
            "description": f"Dispatching decisions in a simulated {kind}: {log.source[kind]}.",
            "requirements": ["fabdispatch"],
            "columns": log.schema.to_json(),
        }
    )
    return storage


def _write_episode(
    storage: Any, number: int, env: gym.Env, log: Log, decisions: np.ndarray
) -> None:
    """In pieces, since padding can make one episode of a large fab gigabytes long."""
    from minari.data_collector import EpisodeBuffer

    seed, total = int(log.episode[decisions[0]]), _RUNNING_TOTAL[str(log.schema.kind)]
    steps: list[_Step] = []
    written = 0
    for done, step in enumerate(_replay(env, log, decisions)):
        steps.append(step)
        last = done == len(decisions)
        full = len(steps) * step.observation["candidates"].nbytes >= _BUFFER_BYTES
        if done and (full or last):
            count = done - written  # Steps, without the reset.
            piece = EpisodeBuffer(
                id=number,
                observations={
                    key: np.stack([own.observation[key] for own in steps])
                    for key in step.observation
                },
                actions=log.chosen[decisions[written:done]].tolist(),
                rewards=[own.reward for own in steps[-count:]],
                terminations=[own.terminated for own in steps[-count:]],
                truncations=[False] * (count - 1) + [last and not step.terminated],
                infos={total: np.array([own.info[total] for own in steps])},
            )
            storage.update_episodes([piece])
            steps, written = [], done
    # In Minari, `seed` is for `reset`, which would draw another job shop from it than `generate`.
    seeded = "seed" if log.schema.kind == "fab" else "instance_seed"
    # Minari would keep the length of the last piece.
    storage.update_episode_metadata([{"total_steps": written, seeded: seed}], [number])


def _publish(folder: Path, dataset_id: str) -> None:
    from minari.namespace import create_namespace, list_local_namespaces

    target = _new_place(dataset_id)  # Again, since the replay may have taken minutes.
    namespace = dataset_id.rpartition("/")[0]
    if namespace and namespace not in list_local_namespaces():
        create_namespace(namespace)
    folder.rename(target)
