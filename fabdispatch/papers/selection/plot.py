"""The paper's Figure 3: VLCNN's test accuracy by epoch, over several seeds."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fabdispatch._util.files import PathLike, replacing
from fabdispatch.evaluation.page import render_plot

Curves = Mapping[str, Sequence[Sequence[float]]]  # By features, seed and epoch.


def draw_curves(curves: Curves, figure: Figure) -> None:
    panels = figure.subplots(1, len(curves), sharey=True, squeeze=False)[0]
    for axes, (features, runs) in zip(panels, curves.items(), strict=True):
        # A seed may stop early, and a mean over fewer seeds would jump.
        epochs = np.arange(min(map(len, runs))) + 1
        percent = 100 * np.array([run[: len(epochs)] for run in runs])
        mean, deviation = percent.mean(0), percent.std(0)
        band = axes.fill_between(epochs, mean - deviation, mean + deviation, color="0.8", lw=0)
        seeds = axes.plot(epochs, percent.T, color="tab:blue", linewidth=0.5, alpha=0.6)
        (average,) = axes.plot(epochs, mean, color="black")
        axes.set(title=f"VLCNN on {features} features", xlabel="epoch")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(axis="y", color="0.92")
        axes.set_axisbelow(True)
    panels[0].set_ylabel("test accuracy, %")
    labels = [f"mean of {len(runs)} seeds", "± one standard deviation", "one seed"]
    panels[-1].legend([average, band, seeds[0]], labels, loc="lower right")


def write_curves(curves: Curves, path: PathLike) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(render_plot(partial(draw_curves, curves), height=3.5))
