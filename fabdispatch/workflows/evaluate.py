"""Compare named policies on a fab."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from fabdispatch._util import file_kinds
from fabdispatch._util.files import PathLike, prepare_output
from fabdispatch._util.parallel import Workers
from fabdispatch.agents.registry import (
    PolicySource,
    PolicySources,
    files_of,
    labelled,
    load_policies,
)
from fabdispatch.datasets.fab.model import Fab
from fabdispatch.datasets.fab_files import FabSource, load_fab
from fabdispatch.envs.fab.episode import Episode
from fabdispatch.envs.fab.sim.layout import Layout
from fabdispatch.errors import InputError
from fabdispatch.evaluation.fab.comparison import Comparison
from fabdispatch.evaluation.fab.experiment import Scenario, run_scenarios
from fabdispatch.evaluation.fab.lengths import Lengths, default_lengths
from fabdispatch.evaluation.fab.levers import Lever, levers_of
from fabdispatch.evaluation.fab.variants import at_load, listed, variants_of
from fabdispatch.evaluation.fab.verdicts import cycle_days_of, too_short
from fabdispatch.evaluation.outputs import saving, write_runs
from fabdispatch.evaluation.seeds import evaluation_seeds

_LONGEST_CYCLE_DAYS = 365  # Beyond it, the fab is stuck or working off a backlog.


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
    conwip: int | Iterable[int] = (),
    workload: float | Iterable[float] = (),
    hold: float | Iterable[float] = (),
    load: float | Iterable[float] = 1,
    seed: int | None = None,
    report: PathLike | None = None,
    out: PathLike | None = None,
    workers: Workers = None,
    progress: bool = False,
) -> Comparison:
    """Compare policies with the first of them, on the same seeds and from the same warm-up.

    Every policy also runs in each changed fab and with each lever, one change at a time.

    Args:
        fab: A fab, or a list of a fab and changed copies of it.
        policies: A policy, a list of them, or a dict of them by name.
        days: The days that count. By default 30, or more if the fab's cycle time is long.
        warmup: Days under the model's own ranking; by default, the model's. Zero measures the fab
            as it stands, with no settling unless `settle` is given.
        settle: Days that each policy runs before those that count; by default, by cycle time.
        replications: How many seeds. By default 20, or fewer if the fab's cycle time is long.
        empty: Whether to start without the model's initial lots.
        control: The tool groups where the policies decide; by default, all.
        add_tools: Tool groups to try with one more tool.
        conwip: Limits to try on the number of lots inside. Further lots wait outside.
        workload: Limits to try on the hours of work that the lots inside still have for each tool
            of the bottleneck. Further lots wait outside.
        hold: Minutes to try keeping a tool idle, for a coming lot that fills its batch or spares
            it a setup.
        load: A factor on all release rates. With several, everything runs at each.
        seed: The first seed, which the others follow. By default, the first test seed.
        report: An HTML page to write.
        out: A CSV file to write, with one row for each run.
        workers: A number of processes, or a Dask client; by default, all cores.
        progress: Whether to say how long it will take, and show a bar.

    Returns:
        The runs, their summary and the verdicts.

    Raises:
        UnsavedError: If `report` or `out` could not be written. Its `result` is the comparison.
    """
    sources, loads = listed(fab), list(dict.fromkeys(listed(load)))
    if not (sources and loads):
        raise InputError(f"give at least one {'load' if sources else 'fab'}")
    layout, named = Layout(load_fab(sources[0])), labelled(policies)
    fabs = {"": layout.fab} | variants_of(layout.fab, sources[1:], listed(add_tools))
    levers = levers_of(layout.fab, listed(conwip), listed(workload), listed(hold))
    inputs = *sources, *files_of(*named.values())
    if report is not None:
        prepare_output(report, *inputs, kind=file_kinds.PAGE)
    if out is not None:
        prepare_output(out, *inputs, report, kind=file_kinds.RUNS)

    def compare(lengths: Lengths) -> Comparison:
        seeds = evaluation_seeds(seed, lengths.replications)
        episode = Episode.of(layout, lengths.days, lengths.warmup, empty, control, lengths.settle)
        scenarios = _scenarios(episode, fabs, loads, named, levers)
        return run_scenarios(scenarios, seeds, workers, progress)

    lengths = partial(default_lengths, layout, warmup=warmup, replications=replications)
    comparison = compare(lengths(settle=settle, days=days))
    if days is None and settle is None and (cycle := _unforeseen_cycle_days(comparison)):
        comparison = compare(lengths(cycle_days=cycle))
    with saving(comparison):
        if out is not None:
            write_runs(comparison.runs, out)
        if report is not None:
            from fabdispatch.evaluation.fab.report import (
                write_report,
            )  # Matplotlib is slow to load.

            write_report(comparison, report)
    return comparison


def _scenarios(
    first: Episode,
    fabs: Mapping[str, Fab],
    loads: list[float],
    named: Mapping[str, PolicySource],
    levers: Mapping[str, Lever],
) -> list[Scenario]:
    def joined(*labels: str) -> str:
        return ", ".join(filter(None, labels))

    scenarios = []
    for load in loads:
        for change, unloaded in fabs.items():
            fab, episode = at_load(unloaded, load), first
            label = joined(change, f"load {load:g}" if len(loads) > 1 else "")
            if fab is not first.layout.fab:
                episode = replace(first, layout=Layout(fab))
                episode.layout.group_names(first.control or ())
            policies, own = load_policies(named, fab), {} if change else levers
            rows = {
                joined(name, lever, label): policy
                for lever in ("", *own)
                for name, policy in policies.items()
            }
            pulled = {joined(name, lever, label): own[lever] for lever in own for name in policies}
            scenarios.append(Scenario(label, load, episode, rows, pulled))
    return scenarios


def _unforeseen_cycle_days(comparison: Comparison) -> float | None:
    """The baseline's cycle time, if it was too long for the run and a longer one would help."""
    runs = comparison.runs_of(comparison.baseline)
    overloaded = comparison.summary[comparison.baseline]["wip_keeps_growing"]
    if overloaded or not too_short(runs) or cycle_days_of(runs) > _LONGEST_CYCLE_DAYS:
        return None
    return cycle_days_of(runs)
