"""Gantt charts: a row for each machine and a colour for each job."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import hsv_to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline
from matplotlib.ticker import MaxNLocator

from fabdispatch._util.files import PathLike, replacing
from fabdispatch.datasets.jobshop.instance import Instance
from fabdispatch.datasets.jobshop.schedule import Schedule
from fabdispatch.errors import InputError

MAX_PANELS = 24
FORMATS = ("png", "svg", "pdf", "jpg", "jpeg")

_STYLE: Any = {
    "text.parse_math": False,  # A "$" in a user's name stays a dollar sign.
    "text.usetex": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "savefig.bbox": None,
}
# In pixels. Margins are fixed because a layout engine would double the time that a frame takes.
_DPI, _WIDTH, _ABOVE, _BELOW, _RIGHT, _ROW = 100, 960, 32, 48, 24, 16
_MAX_ROWS = 40  # More machines than this share the same height.
_MAX_OUTLINED = 5_000  # Beyond this, outlines hide the bars and vector files grow to megabytes.
# Hues a golden angle apart keep jobs with nearby numbers distinct.
_COLOURS = hsv_to_rgb(
    [((0.58 + 0.382 * n) % 1, (0.45, 0.25, 0.6)[n % 3], (1.0, 0.85)[n % 2]) for n in range(60)]
)


def gantt_image(schedule: Schedule) -> np.ndarray:
    """The chart as RGB bytes, sized by the number of machines. A start of -1 is left out."""
    with matplotlib.rc_context(_STYLE):
        canvas = FigureCanvasAgg(_draw([schedule], label_bars=False))
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def check_gantt(panels: int, path: PathLike) -> str:
    """The format of a chart at `path`. Call it first, so that a bad request fails before work."""
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in FORMATS:
        raise InputError(f"{path}: a Gantt chart's name must end in .{', .'.join(FORMATS)}")
    if not 1 <= panels <= MAX_PANELS:
        raise InputError(f"{path}: a Gantt chart holds 1 to {MAX_PANELS} schedules, got {panels}")
    return suffix


def write_gantt(schedules: Schedule | Iterable[Schedule], path: PathLike) -> None:
    """Draw a Gantt chart.

    Args:
        schedules: One schedule, or up to 24, which get a panel each.
        path: The file to write. Its suffix names the format: png, svg, pdf or jpg.
    """
    schedules = [schedules] if isinstance(schedules, Schedule) else list(schedules)
    suffix = check_gantt(len(schedules), path)
    with matplotlib.rc_context(_STYLE), replacing(path) as temporary:
        _draw(schedules, label_bars=True).savefig(temporary, format=suffix, dpi=1.5 * _DPI)


def _draw(schedules: list[Schedule], label_bars: bool) -> Figure:
    heights = [_ROW * min(max(s.instance.machine_count, 6), _MAX_ROWS) for s in schedules]
    total = top = sum(heights) + len(heights) * (_ABOVE + _BELOW)
    figure = Figure(figsize=(_WIDTH / _DPI, total / _DPI), dpi=_DPI, facecolor="white")
    left = 160 if any(s.instance.machine_names for s in schedules) else 64
    width = _WIDTH - left - _RIGHT
    for schedule, height in zip(schedules, heights, strict=True):
        bottom = top - _ABOVE - height
        axes = figure.add_axes((left / _WIDTH, bottom / total, width / _WIDTH, height / total))
        _frame(axes, schedule)
        _bars(axes, schedule)
        if label_bars and schedule.instance.machine_count <= _MAX_ROWS:
            _label_bars(axes, schedule, width)
        top = bottom - _BELOW
    return figure


def _frame(axes: Any, schedule: Schedule) -> None:
    instance, placed = schedule.instance, schedule.times >= 0
    end = instance.in_unit(int((schedule.times + instance.durations)[placed].max(initial=0)))
    progress = f"{placed.sum():,} of {len(placed):,} operations, up to"
    title = f"{_short(instance.name, 60)}: {'makespan' if placed.all() else progress} {end:,.10g}"
    axes.set_title(f"{title} {_short(instance.unit, 18)}".rstrip(), loc="left", y=1)
    # No schedule ends before its busiest machine, so early frames of an episode share one scale.
    busiest = max(np.bincount(instance.machines, instance.durations).max(), 1)
    axes.set_xlim(0, max(end, instance.in_unit(busiest)))
    axes.set_ylim(instance.machine_count - 0.5, -0.5)
    axes.xaxis.set_major_locator(
        MaxNLocator(6, integer=instance.ticks_per_unit == 1, steps=[1, 2, 5, 10])
    )
    axes.set_xlabel(f"time, {_short(instance.unit, 18)}" if instance.unit else "time")
    axes.xaxis.set_label_coords(0.5, -26 / axes.bbox.height)
    # Plain text costs a fraction of what a tick does.
    axes.set_yticks([])
    beside = axes.get_yaxis_transform()
    for machine in range(0, instance.machine_count, -(-instance.machine_count // _MAX_ROWS)):
        name = _short(instance.machine_names[machine], 18) if instance.machine_names else None
        axes.text(-0.006, machine, name or f"M{machine}", ha="right", va="center", transform=beside)


def _bars(axes: Any, schedule: Schedule) -> None:
    instance = schedule.instance
    shades = np.where(schedule.times >= 0, _jobs(instance) % len(_COLOURS), -1)
    x = schedule.times[:, None] + instance.durations[:, None] * np.array([0, 1, 1, 0])
    y = instance.machines[:, None] + np.array([-0.4, -0.4, 0.4, 0.4])
    corners = np.stack([instance.in_unit(x), y], axis=-1)
    dense = len(corners) > _MAX_OUTLINED
    # One outline for each colour, since an artist for each bar would take minutes on large shops.
    for shade in np.unique(shades[shades >= 0]):
        outline = Outline.make_compound_path_from_polys(corners[shades == shade])
        bars = PathPatch(
            outline,
            facecolor=_COLOURS[shade],
            edgecolor="0.2",
            linewidth=0 if dense else 0.3,
            rasterized=dense,
        )
        axes.add_artist(bars)


def _label_bars(axes: Any, schedule: Schedule, width: int) -> None:
    """Name the job on each bar that has room for it."""
    instance = schedule.instance
    names = [_short(str(name), 18) for name in instance.job_names or range(instance.job_count)]
    jobs = _jobs(instance)
    needed = np.array([6 * len(name) + 3 for name in names])[jobs]
    fits = instance.in_unit(instance.durations) * (width / axes.get_xlim()[1]) >= needed
    for index in np.flatnonzero(fits & (schedule.times >= 0)):
        middle = instance.in_unit(schedule.times[index] + instance.durations[index] / 2)
        axes.text(
            middle,
            instance.machines[index],
            names[jobs[index]],
            ha="center",
            va="center_baseline",
            size=6.5,
        )


def _jobs(instance: Instance) -> np.ndarray:
    return np.repeat(np.arange(instance.job_count), np.diff(instance.offsets))


def _short(name: str, limit: int) -> str:
    """One line without control characters, which no font draws and SVG forbids."""
    name = name if len(name) <= limit else name[: limit - 1] + "…"
    return "".join(letter if letter.isprintable() else " " for letter in name)
