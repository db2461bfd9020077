"""A comparison's conclusion in one sentence, for a reader who will read no table."""

from collections.abc import Mapping
from typing import Any

from fabdispatch.evaluation.fab.verdicts import NOT_RULED_OUT, WITHHELD

# The verdicts that can lead the sentence, best first, and how each begins it.
_OPENINGS = {
    "gain": "{policy} is a gain over {baseline}",
    NOT_RULED_OUT: "{policy} costs less than {baseline}, though harm is not ruled out",
    "trade-off": "{policy} costs less than {baseline}, but it is a trade-off",
    "no clear difference": "No policy clearly beats {baseline}, and {policy} comes closest",
    "unknown": "One replication cannot tell whether {policy} is better than {baseline}",
    "worse": "{baseline} does best, and {policy} comes closest",
}


def _figures(own: Mapping[str, Any], baseline: Mapping[str, Any] | None = None) -> str:
    def spelled(name: str, template: str) -> str:
        text = template.format(own[name]["mean"])
        if baseline is None or baseline[name]["mean"] is None:
            return text
        return f"{text} (against {template.format(baseline[name]['mean'])})"

    parts = []
    if (days := own["cycle_time_days"]["mean"]) is not None:
        parts.append(
            "a lot takes " + spelled("cycle_time_days", f"{{:.{2 if days >= 1 else 3}f}} days")
        )
    if own["on_time"]["mean"] is not None:
        parts.append(spelled("on_time", "{:.0%}") + " are on time")
    last = spelled("throughput", "{:.1f}") + " lots finish a day"
    return ", ".join(parts) + ", and " + last if parts else last


def _quoted(name: str) -> str:
    """A name such as "atcs, +1 etcher" would read as part of the sentence."""
    return f'"{name}"' if " " in name else name


def conclusion_of(summary: Mapping[str, Mapping[str, Any]], short: bool) -> str:
    """Name the best policy, with its cycle time, on-time share and throughput.

    Args:
        summary: Each policy's summary. The first is the baseline of the rest.
        short: Whether the run was too short to show the baseline's own figures.

    Returns:
        The sentence.
    """
    baseline, *others = summary
    judged = [name for name in others if summary[name]["versus"]["verdict"] != WITHHELD]
    if not judged:
        if short:
            return "The run is too short for a conclusion: a note below says how long it must be."
        return f"Under {_quoted(baseline)}, {_figures(summary[baseline])}."

    def rank(name: str) -> tuple[int, float]:
        own = summary[name]
        return list(_OPENINGS).index(own["versus"]["verdict"]), own["cost"]["mean"]

    best = min(judged, key=rank)
    opening = _OPENINGS[summary[best]["versus"]["verdict"]]
    opening = opening.format(policy=_quoted(best), baseline=_quoted(baseline))
    return f"{opening}: under {_quoted(best)}, {_figures(summary[best], summary[baseline])}."
