"""From a policy's name, file or import path to the policy."""

import importlib
import re
from collections.abc import Iterable, Mapping
from operator import attrgetter
from pathlib import Path

from fabdispatch.agents.experts import EXPERT, PAPER_EXPERT
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.decision import Policy, name_of
from fabdispatch.envs.fab.ranking import ModelRanking
from fabdispatch.errors import InputError, unknown
from fabdispatch.files import PathLike
from fabdispatch.rules import FAB_RULES

PolicySource = Policy | PathLike
NAMED: dict[str, Policy] = FAB_RULES | {"expert": EXPERT, "paper-expert": PAPER_EXPERT}


def load_policy(source: PolicySource, fab: FabSource = "default") -> Policy:
    """A rule, an expert, `model` (the ranking of `fab`), a saved model, or `module:function`."""
    if callable(source):
        return source
    if isinstance(source, str):
        name = source.lower()
        if name in NAMED:
            return NAMED[name]
        if name == "model":
            return ModelRanking(load_fab(fab))
    path = Path(source)
    if not path.exists() and re.fullmatch(r"\w[\w.]*:[\w.]+", str(source)):
        return _import(str(source))
    if path.exists() or path.suffix:
        from fabdispatch.agents.model import load_model

        return load_model(path)
    if "," in str(source):
        raise InputError(f"unknown policy {source!r}; repeat --policy for each one")
    message = unknown("policy", str(source), [*NAMED, "model"])
    raise InputError(f"{message} (or give a model file, or package.module:function)")


def _import(source: str) -> Policy:
    module_name, name = source.split(":")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        fix = "name a module in this folder or on PYTHONPATH, without '.py'"
        raise InputError(f"policy {source}: {error}; {fix}") from None
    try:
        policy = attrgetter(name)(module)
    except AttributeError:
        public = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise InputError(f"policy {source}: {unknown('function', name, public)}") from None
    if not callable(policy):
        raise InputError(f"policy {source}: {name!r} is not a function of a decision")
    return policy


def label_of(source: PolicySource) -> str:
    return name_of(source) if callable(source) else str(source)


def load_policies(
    sources: PolicySource | Iterable[PolicySource] | Mapping[str, PolicySource], fab: FabSource
) -> dict[str, Policy]:
    """Policies by name, in the order given. A name that repeats gets a number."""
    if not isinstance(sources, Mapping):
        single = callable(sources) or isinstance(sources, str | Path)
        named: dict[str, PolicySource] = {}
        for source in [sources] if single else sources:  # type: ignore[union-attr]
            label = label_of(source)  # type: ignore[arg-type]
            named[f"{label} ({len(named) + 1})" if label in named else label] = source  # type: ignore[assignment]
        sources = named
    if not sources:
        raise InputError("give at least one policy")
    return {name: load_policy(source, fab) for name, source in sources.items()}
