"""Policies that users bring, as a model file or an import path, and the names they go by."""

import importlib
import re
from collections.abc import Iterable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import Any

from fabdispatch._util.files import PathLike
from fabdispatch.decision import Policy, name_of
from fabdispatch.errors import InputError, unknown

PolicySource = Policy | PathLike
PolicySources = PolicySource | Iterable[PolicySource] | Mapping[str, PolicySource]
PRETRAINED = "pretrained"


def pretrained(kind: str) -> Path:
    """The model file that is shipped for the default fab, or for job shops."""
    return Path(__file__).with_name(PRETRAINED) / f"{kind}.safetensors"


def load_own_policy(source: PathLike, built_in: Iterable[str]) -> Policy:
    """`built_in` are the names that might have been meant instead."""
    if not isinstance(source, str | Path):
        raise InputError(
            f"a {type(source).__name__} is not a policy; give a name, a model file, or a function "
            "that scores the rows of a decision"
        )
    path = Path(source)
    if not path.exists() and re.fullmatch(r"\w[\w.]*:[\w.]+", str(source)):
        return _import(str(source))
    if path.exists() or path.suffix:
        from fabdispatch.agents.model.model import load_model

        return load_model(path)
    if "," in str(source):
        raise InputError(f"unknown policy {source!r}; repeat --policy for each one")
    message = unknown("policy", str(source), built_in)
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


def labelled(sources: PolicySources) -> Mapping[str, PolicySource]:
    """Policies by name, in the order given. A name that repeats gets a number."""
    if isinstance(sources, Mapping):
        named = dict(sources)
    else:
        listed: Any = [sources] if callable(sources) or isinstance(sources, str | Path) else sources
        named = {}
        for source in listed:
            label = label_of(source)
            named[f"{label} ({len(named) + 1})" if label in named else label] = source
    if not named:
        raise InputError("give at least one policy")
    return named
