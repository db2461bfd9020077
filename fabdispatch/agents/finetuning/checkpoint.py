"""Where a run stands after a round, and the file that lets it go on from there."""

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

FORMAT = 1
_SPENT = ("used_episodes", "check_seconds")


@dataclass
class Standing:
    """`best` is the model that ranks first on the validation seeds, if any beats the start."""

    rounds: int
    standards: list[list[Run]]
    prices: Any
    curve: list[dict[str, Any]]
    round: int = 0
    rank: list[float] = field(default_factory=list)
    best: Model | None = None


def fingerprint(model: Model) -> str:
    arrays = model.parts()[1]
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()


def _under(prefix: str, arrays: Arrays) -> Arrays:
    return {key.removeprefix(prefix): x for key, x in arrays.items() if key.startswith(prefix)}


def save_checkpoint(
    path: Path, settings: dict[str, Any], standing: Standing, method: Method, budget: Budget
) -> None:
    best, weights = standing.best.parts() if standing.best else (None, {})
    groups = {"best": weights, "model": method.model.parts()[1], "method": method.state()}
    arrays = {f"{group}.{name}": x for group, own in groups.items() for name, x in own.items()}
    write_arrays(
        path,
        arrays,
        "checkpoint",
        FORMAT,
        settings=settings,
        standing=vars(standing) | {"best": best},
        updates=method.updates,
        budget={name: getattr(budget, name) for name in _SPENT}
        | {"earlier_seconds": budget.seconds},
    )


def resume(path: Path, settings: dict[str, Any], method: Method, budget: Budget) -> Standing:
    """Put `method` and `budget` back as they were."""
    header, arrays = read_arrays(path, "checkpoint", FORMAT)
    asked = json.loads(json.dumps(settings))
    if other := [name for name, value in asked.items() if header["settings"].get(name) != value]:
        raise InputError(
            f"{path} is the checkpoint of an unfinished run that differs in: {', '.join(other)}. "
            "Delete it to start again, or choose another output file"
        )
    trained = assemble(method.model.parts()[0], _under("model.", arrays))
    method.model.network.load_state_dict(trained.network.state_dict())
    method.restore(_under("method.", arrays))
    method.updates = header["updates"]
    vars(budget).update({name: header["budget"][name] for name in (*_SPENT, "earlier_seconds")})
    best = header["standing"].pop("best")
    return Standing(**header["standing"], best=best and assemble(best, _under("best.", arrays)))
