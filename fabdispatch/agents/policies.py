"""From a name to a policy for a fab."""

from fabdispatch.agents.experts.built_in import EXPERT, PAPER_EXPERT
from fabdispatch.agents.policy_sources import (
    PRETRAINED,
    PolicySource,
    PolicySources,
    labelled,
    load_own_policy,
    pretrained,
)
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.decision import Policy
from fabdispatch.envs.fab.ranking import ModelRanking
from fabdispatch.errors import InputError
from fabdispatch.rules import FAB_RULES, JOBSHOP_RULES

NAMED: dict[str, Policy] = FAB_RULES | {"expert": EXPERT, "paper-expert": PAPER_EXPERT}


def load_policy(source: PolicySource, fab: FabSource = "default") -> Policy:
    """A rule, an expert, `model` (the ranking of `fab`), `pretrained`, a file or a function."""
    if callable(source):
        return source
    if isinstance(source, str):
        name = source.lower()
        if name in NAMED:
            return NAMED[name]
        if name == "model":
            return ModelRanking(load_fab(fab))
        if name == PRETRAINED:
            source = pretrained("fab")
        if name in (*JOBSHOP_RULES, "cpsat", "tabu"):
            raise InputError(f"policy {source!r} is for job shops, not fabs; add --jobshop")
    return load_own_policy(source, [*NAMED, "model", PRETRAINED])


def load_policies(sources: PolicySources, fab: FabSource) -> dict[str, Policy]:
    return {name: load_policy(source, fab) for name, source in labelled(sources).items()}
