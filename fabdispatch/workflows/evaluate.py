"""Compare named policies on a fab."""

from collections.abc import Iterable

from fabdispatch._util.files import PathLike, prepare_output
from fabdispatch._util.parallel import Workers
from fabdispatch.agents.registry import PolicySources, labelled, load_policies
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.errors import InputError
from fabdispatch.evaluation.fab.comparison import Comparison, compare_policies
from fabdispatch.evaluation.fab.lengths import default_lengths
from fabdispatch.evaluation.fab.variants import listed, variants_of
from fabdispatch.evaluation.seeds import evaluation_seeds


def evaluate(
    fab: FabSource | Iterable[FabSource] = "default",
    policies: PolicySources = "model",
    *,
    days: float | None = None,
    warmup: float | None = None,
    settle: float | None = None,
    replications: int | None = None,
    empty: bool = False,
    control: Iterable[str] | None = None,
    add_tools: Iterable[str] = (),
    seed: int | None = None,
    report: PathLike | None = None,
    workers: Workers = None,
    progress: bool = False,
) -> Comparison:
    """Compare policies with the first of them, over `days` after the warm-up.

    Replications use `seed`, `seed + 1` and so on; by default, the test seeds. Every policy also
    runs in any further fabs, which are changed copies of the first, and with one more tool in
    each group of `add_tools`.
    """
    if not (sources := listed(fab)):
        raise InputError("give at least one fab")
    layout = Layout(load_fab(sources[0]))
    lengths = default_lengths(
        layout, warmup=warmup, settle=settle, days=days, replications=replications
    )
    seeds = evaluation_seeds(seed, lengths.replications)
    first = Episode.of(layout, lengths.days, lengths.warmup, empty, control, lengths.settle)
    named = labelled(policies)
    contests = {"": (first, load_policies(named, first.layout.fab))}
    for label, other in variants_of(first.layout.fab, sources[1:], listed(add_tools)).items():
        episode = Episode.of(
            Layout(other), first.days, first.warmup, empty, first.control, first.settle
        )
        own = {f"{name}, {label}": source for name, source in named.items()}
        contests[label] = episode, load_policies(own, other)
    if report is not None:
        prepare_output(report, *sources, *named.values())
    comparison = compare_policies(contests, seeds, workers, progress)
    if report is not None:
        from fabdispatch.evaluation.fab.report import write_report

        write_report(comparison, report)
    return comparison
