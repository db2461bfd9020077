"""A comparison's conclusion in one sentence, for a reader who will read no table."""

from collections.abc import Mapping
from typing import Any

from fabdispatch.evaluation.fab.units import TimeUnit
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


def _figures(
    unit: TimeUnit, own: Mapping[str, Any], baseline: Mapping[str, Any] | None = None
) -> str:
    def spelled(name: str, template: str, factor: float = 1) -> str:
        text = template.format(own[name]["mean"] * factor)
        if baseline is None or baseline[name]["mean"] is None:
            return text
        return f"{text} (against {template.format(baseline[name]['mean'] * factor)})"

    parts = []
    if own["cycle_time_days"]["mean"] is not None:
        takes = spelled("cycle_time_days", "{:.2f} " + unit.name, unit.per_day)
        parts.append(f"a lot takes {takes}")
    if own["on_time"]["mean"] is not None:
        parts.append(spelled("on_time", "{:.1%}") + " are on time")
    last = spelled("throughput", "{:.1f}") + " lots finish a day"
    return ", ".join(parts) + ", and " + last if parts else last


def _quoted(name: str) -> str:
    """A name such as "atcs, +1 etcher" would read as part of the sentence."""
    return f'"{name}"' if " " in name else name


def conclusion_of(summary: Mapping[str, Mapping[str, Any]], short: bool, unit: TimeUnit) -> str:
    """Name the best policy, with its cycle time, on-time share and throughput.

    Args:
        summary: Each policy's summary. The first is the baseline of the rest.
        short: Whether the run was too short to show the baseline's own figures.
        unit: The unit of the cycle times.

    Returns:
        The sentence.
    """
    baseline, *others = summary
    judged = [name for name in others if summary[name]["versus"]["verdict"] != WITHHELD]
    if not judged:
        if short:
            return "The run is too short for a conclusion: a note below says how long it must be."
        return f"Under {_quoted(baseline)}, {_figures(unit, summary[baseline])}."

    def rank(name: str) -> tuple[int, float]:
        own = summary[name]
        return list(_OPENINGS).index(own["versus"]["verdict"]), own["cost"]["mean"]

    best = min(judged, key=rank)
    opening = _OPENINGS[summary[best]["versus"]["verdict"]]
    opening = opening.format(policy=_quoted(best), baseline=_quoted(baseline))
    figures = _figures(unit, summary[best], summary[baseline])
    return f"{opening}: under {_quoted(best)}, {figures}."
