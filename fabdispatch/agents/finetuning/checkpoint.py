"""The trainer's state after a round, and the file that lets a run go on from there."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fabdispatch.agents.finetuning.budget import Budget
from fabdispatch.agents.finetuning.problem import Arrays, Method
from fabdispatch.agents.model.model import Model, assemble
from fabdispatch.datasets.versioning import read_arrays, write_arrays
from fabdispatch.errors import InputError
from fabdispatch.evaluation.fab.replication import Run

FORMAT = 2
# Fields that the file knows by another name.
_STORED_AS = {"baselines": "standards", "multipliers": "prices", "best_rank": "rank"}


@dataclass
class TrainerState:
    """What the trainer has found out so far.

    Attributes:
        rounds: How many the run has in all.
        baselines: The validation runs of the start, and of any rival.
        multipliers: The Lagrange multipliers for the next round.
        curve: The validation cost and harms before training, and after each round.
        round: How many rounds are done.
        best_rank: Whether `best` does harm against a rival, and then its cost. Lower is better.
        best: The model that ranks first on the validation seeds, if any beats the start.
    """

    rounds: int
    baselines: list[list[Run]]
    multipliers: Any
    curve: list[dict[str, Any]]
    round: int = 0
    best_rank: list[float] = field(default_factory=list)
    best: Model | None = None


def fingerprint(model: Model) -> str:
    """A checksum of the model's weights."""
    arrays = model.parts()[1]
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()


def save_checkpoint(
    path: Path, settings: dict[str, Any], state: TrainerState, method: Method, budget: Budget
) -> None:
    best, weights = state.best.parts() if state.best else (None, {})
    model, trained = method.model.parts()
    groups = {"best": weights, "model": trained, "method": method.state()}
    arrays = {f"{group}.{name}": x for group, own in groups.items() for name, x in own.items()}
    fields = {_STORED_AS.get(name, name): value for name, value in vars(state).items()}
    write_arrays(
        path,
        arrays,
        "checkpoint",
        FORMAT,
        settings=settings,
        model=model,
        standing=fields | {"best": best},
        updates=method.updates,
        budget={
            "used_episodes": budget.used_episodes,
            "check_seconds": budget.validation_seconds,
            "earlier_seconds": budget.seconds,
        },
    )


def resume(path: Path, settings: dict[str, Any], method: Method, budget: Budget) -> TrainerState:
    """Put `method` and `budget` back as they were, unless the run had other `settings`."""
    header, arrays = read_arrays(path, "checkpoint", FORMAT)
    _require_same(path, header["settings"], json.loads(json.dumps(settings)))
    # Format 1 has only the model's arrays, and never a head. The rest is as the start has it.
    as_started = {key: value for key, value in method.model.parts()[0].items() if key != "head"}
    trained = assemble(header.get("model", as_started), _under("model.", arrays))
    trained.transferred = method.model.transferred
    method.restore(trained, _under("method.", arrays))
    method.updates = header["updates"]
    budget.used_episodes = header["budget"]["used_episodes"]
    budget.validation_seconds = header["budget"]["check_seconds"]
    budget.earlier_seconds = header["budget"]["earlier_seconds"]
    fields = header["standing"]
    for name, stored in _STORED_AS.items():
        fields[name] = fields.pop(stored)
    if fields["best"]:
        fields["best"] = assemble(fields["best"], _under("best.", arrays))
    return TrainerState(**fields)


def _require_same(path: Path, stored: dict[str, Any], asked: dict[str, Any]) -> None:
    """A setting that only one side has differs too."""
    if other := [name for name in asked | stored if stored.get(name) != asked.get(name)]:
        raise InputError(
            f"{path} is the checkpoint of an unfinished run that differs in: {', '.join(other)}. "
            "Delete it to start again, or choose another output file"
        )


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {key.removeprefix(prefix): x for key, x in arrays.items() if key.startswith(prefix)}
