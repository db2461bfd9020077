"""The one lookup from what a user calls a policy to the policy, for fabs and for job shops.

The fab's modules are imported on use, so that solving a job shop does not wait for them.
"""

import importlib
import inspect
import os
import re
from collections.abc import Iterable, Mapping
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from fabdispatch import rules
from fabdispatch._util.files import PathLike
from fabdispatch.agents.experts.built_in import EXPERT, PAPER_EXPERT
from fabdispatch.agents.pretrained import PRETRAINED, pretrained
from fabdispatch.decision import KINDS, Kind, Policy, name_of
from fabdispatch.errors import InputError, unknown

if TYPE_CHECKING:
    from fabdispatch.datasets.fab_files import FabSource

PolicySource = Policy | PathLike | Mapping[str, "PolicySource"]
PolicySources = PolicySource | Iterable[PolicySource] | Mapping[str, PolicySource]

SEARCHES = ("cpsat", "tabu")
EVERY_OTHER_GROUP = "*"
_MODEL_RANKING = "model"
_FAB_POLICIES = rules.FAB_RULES | {"expert": EXPERT, "paper-expert": PAPER_EXPERT}
_NAMES: dict[Kind, tuple[str, ...]] = {
    "fab": (*_FAB_POLICIES, _MODEL_RANKING, PRETRAINED),
    "jobshop": (*rules.JOBSHOP_RULES, *SEARCHES, PRETRAINED),
}


def load_policy(source: PolicySource, fab: "FabSource" = "default") -> Policy:
    """Find a policy for a fab.

    Args:
        source: A rule's name, `"expert"`, `"paper-expert"`, `"model"` (the fab's own ranking),
            `"pretrained"`, a model file, `"package.module:function"`, or a policy itself.
            Several joined by commas, as in `"priority,setup,cr"`, are a ranking: each breaks the
            ties that those before it leave. A mapping from tool groups to any of these, or text
            such as `"stepper=atcs;furnace=priority,fifo;*=cr"`, differs by tool group. `*` stands
            for the groups not named, which otherwise keep the fab's own ranking.
        fab: The fab that the policy will run in.

    Returns:
        A function from a decision to its rows' scores.
    """
    if callable(source):
        return source
    if (groups := _groups_in(source)) is not None:
        return _by_group(groups, fab)
    if ranked := _ranking_in(source):
        return rules.Ranking([load_policy(part, fab) for part in ranked])
    name = _as_name(source)
    if name == _MODEL_RANKING:
        from fabdispatch.datasets.fab_files import load_fab
        from fabdispatch.envs.fab.sim.model_ranking import ModelRanking

        return ModelRanking(load_fab(fab))
    return _FAB_POLICIES.get(name) or _from_file(source, "fab")


def load_jobshop_policy(source: PolicySource) -> Policy | str:
    """Find a policy for job shops.

    Args:
        source: A rule's name, `"cpsat"`, `"tabu"`, `"pretrained"`, a model file,
            `"package.module:function"`, or a policy itself.

    Returns:
        A function from a decision to its rows' scores, or the name of one of the `SEARCHES`.
    """
    if callable(source):
        return source
    if _groups_in(source) is not None or _ranking_in(source):
        raise InputError(
            f"policy {label_of(source)!r}: rankings and tool groups are for fabs; to compare "
            "policies on job shops, give each one by itself"
        )
    name = _as_name(source)
    if name in SEARCHES:
        return name
    return rules.JOBSHOP_RULES.get(name) or _from_file(source, "jobshop")


def load_policies(sources: PolicySources, fab: "FabSource") -> dict[str, Policy]:
    """As `load_policy`, for each of several, by its label."""
    return {label: load_policy(source, fab) for label, source in labelled(sources).items()}


def files_of(*sources: PolicySource) -> list[Path]:
    """The modules and model files that these policies are read from. No output may replace one."""
    files: list[Path] = []
    for source in sources:
        if callable(source):
            files += _file_of(inspect.getmodule(source))
        elif (groups := _groups_in(source)) is not None:
            files += files_of(*groups.values())
        elif ranked := _ranking_in(source):
            files += files_of(*ranked)
        elif _as_name(source) == PRETRAINED:
            files += map(pretrained, KINDS)
        elif _is_import_path(source):
            files += _file_of(_module_of(str(source))) + files_of(_import(str(source)))
        elif isinstance(source, str | Path) and Path(source).is_file():
            files.append(Path(source))
    return files


def label_of(source: PolicySource) -> str:
    """What a policy is called in results."""
    if isinstance(source, Mapping) and not callable(source):
        return ";".join(f"{group}={label_of(part)}" for group, part in source.items())
    return name_of(source) if callable(source) else str(source)


def labelled(sources: PolicySources) -> Mapping[str, PolicySource]:
    """Policies by label, in the order given. A label that repeats gets a number.

    A mapping gives the labels, unless it has a `*`: it is then one policy, by tool group.
    """
    if isinstance(sources, Mapping) and EVERY_OTHER_GROUP not in sources:
        named = dict(sources)
    else:
        single = callable(sources) or isinstance(sources, str | Path | Mapping)
        listed: Any = [sources] if single else sources
        named = {}
        for source in listed:
            label = label_of(source)
            named[f"{label} ({len(named) + 1})" if label in named else label] = source
    if not named:
        raise InputError("give at least one policy")
    return named


def _as_name(source: object) -> str:
    return source.strip().lower().replace("_", "-") if isinstance(source, str) else ""


def _text_with(mark: str, source: object) -> str:
    """`source` if it is text with this mark in it, unless it is the name of a file."""
    # Unlike Path's method, this says no to text that is too long for a file's name.
    marked = isinstance(source, str) and mark in source and not os.path.exists(source)  # noqa: PTH110
    return str(source) if marked else ""


def _ranking_in(source: object) -> list[str]:
    return [part.strip() for part in _text_with(",", source).split(",") if part.strip()]


def _groups_in(source: object) -> Mapping[str, PolicySource] | None:
    if isinstance(source, Mapping):
        return source
    groups: dict[str, PolicySource] = {}
    for entry in filter(str.strip, _text_with("=", source).split(";")):
        group, _, policy = map(str.strip, entry.partition("="))
        if not policy or _text_with("=", policy):
            raise InputError(
                f"policy {source!r}: write each part as GROUP=POLICY, with ';' between them"
            )
        if group in groups:
            raise InputError(f"policy {source!r} names {group!r} twice")
        groups[group] = policy
    return groups or None


def _by_group(sources: Mapping[str, PolicySource], fab: "FabSource") -> Policy:
    from fabdispatch.datasets.fab_files import load_fab

    fab = load_fab(fab)
    for group in sources:
        if group != EVERY_OTHER_GROUP and group not in fab.groups:
            raise InputError(unknown("tool group", group, fab.groups))
    policies = {group: load_policy(source, fab) for group, source in sources.items()}
    default = policies.pop(EVERY_OTHER_GROUP, load_policy(_MODEL_RANKING, fab))
    return rules.ByGroup(policies, default)


def _from_file(source: object, kind: Kind) -> Policy:
    """A saved model, or a function in a module."""
    if not isinstance(source, str | Path):
        raise InputError(
            f"a {type(source).__name__} is not a policy; give a name, a model file, or a function "
            "that scores the rows of a decision"
        )
    if _is_import_path(source):
        return _import(str(source))
    name = _as_name(source)
    path = pretrained(kind) if name == PRETRAINED else Path(source)
    if path.is_file() or path.suffix:
        from fabdispatch.agents.model.model import load_model

        model = load_model(path)
        model.schema.require_kind(kind, f"the model {source}")
        return model
    for other, names in _NAMES.items():
        if name in names:
            fix = "give `jobshop=`" if other == "jobshop" else "give `fab=`"
            raise InputError(f"policy {source!r} is for {KINDS[other]}, not {KINDS[kind]}; {fix}")
    message = unknown("policy", str(source), _NAMES[kind])
    raise InputError(f"{message} (or give a model file, or package.module:function)")


def _is_import_path(source: object) -> bool:
    return bool(re.fullmatch(r"\w[\w.]*:[\w.]+", _text_with(":", source)))


def _module_of(source: str) -> ModuleType:
    try:
        return importlib.import_module(source.partition(":")[0])
    except ModuleNotFoundError as error:
        fix = "name a module in this folder or on PYTHONPATH, without '.py'"
        raise InputError(f"policy {source}: {error}; {fix}") from None


def _file_of(module: ModuleType | None) -> list[Path]:
    file = module and vars(module).get("__file__")  # A notebook has none.
    return [Path(file)] if file else []


def _import(source: str) -> Policy:
    module, name = _module_of(source), source.partition(":")[2]
    try:
        policy = attrgetter(name)(module)
    except AttributeError:
        public = [key for key, value in vars(module).items() if callable(value) and key[0] != "_"]
        raise InputError(f"policy {source}: {unknown('function', name, public)}") from None
    if not callable(policy):
        raise InputError(f"policy {source}: {name!r} is not a function of a decision")
    return policy
