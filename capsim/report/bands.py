"""Real curves drawn over the band of their simulations."""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from capsim.experiment.fidelity.validation import Overlay, Panel
from capsim.report.figures import COLOURS, COLUMN_WIDTH, log_scale, paper_style, save_figure, thin, thin_band, time_axis


def plot_bands(panels: Sequence[Panel], real_label: str, path: Path) -> None:
    """A line of the figure for each panel: replicas, and beside them latency where it is known."""
    columns = 2 if any(panel.latency for panel in panels) else 1
    with paper_style():
        figure = Figure(figsize=(2 * COLUMN_WIDTH, 1.1 + 1.25 * len(panels)))
        grid = figure.subplots(len(panels), columns, squeeze=False)
        for panel, line in zip(panels, grid, strict=True):
            _draw(line[0], panel.replicas, real_label)
            line[0].set(ylabel="Ready replicas", ylim=(0, None))
            line[0].set_title(textwrap.shorten(panel.title, 70), loc="left")
            line[0].yaxis.set_major_locator(MaxNLocator(4, integer=True))
            if panel.latency:
                _draw(line[1], panel.latency, real_label)
                line[1].set_ylabel("p95 (ms)")
                log_scale(line[1])
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    save_figure(figure, path)


def _draw(axes: Axes, overlay: Overlay, real_label: str) -> None:
    duration = overlay.simulated_times[-1]
    unit, time_label = time_axis(duration)
    times = overlay.simulated_times / unit
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a row in which no seed had a request
        percentile = np.nanpercentile if np.isnan(overlay.simulated).any() else np.percentile
        low, median, high = percentile(overlay.simulated, (5, 50, 95), axis=0)
    axes.fill_between(*thin_band(times, low, high), color=COLOURS[4], alpha=0.4, linewidth=0, label="simulated, 5–95 %")
    axes.plot(*thin(times, median), color=COLOURS[1], linewidth=0.8, linestyle="--", label="simulated, median")
    axes.plot(*thin(overlay.real_times / unit, overlay.real), color="black", linewidth=1, label=real_label)
    axes.set(xlim=(0, duration / unit), xlabel=time_label)
