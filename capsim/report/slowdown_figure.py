"""The figure of `capsim gym bench`: each baseline's mean slowdown against load."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from capsim.analysis.statistics import Interval
from capsim.report.figures import COLOURS, COLUMN_WIDTH, DASHES, paper_style, save_figure


def plot_slowdown(loads: Sequence[float], curves: Mapping[str, Sequence[Interval]], job_sets: int, path: Path) -> None:
    """Each curve has an interval for each of the `loads`, which are shares of capacity."""
    percents = [100 * load for load in loads]
    with paper_style():
        figure = Figure(figsize=(COLUMN_WIDTH, 2.6))
        axes = figure.subplots()
        for (name, intervals), colour, dashes, marker in zip(curves.items(), COLOURS, DASHES, "osD^", strict=False):
            means = [interval.mean for interval in intervals]
            reaches = [0 if high is None else high - mean for mean, _, high in intervals]
            axes.plot(percents, means, color=colour, linestyle=dashes, marker=marker, markersize=2, label=name)
            axes.errorbar(percents, means, reaches, fmt="none", color=colour, elinewidth=0.6, capsize=2, capthick=0.6)
        method = f"{job_sets:,} job sets per point, 95 % intervals" if job_sets > 1 else "One job set per point"
        axes.set(xlabel="Load (%)", ylabel="Mean slowdown", ylim=(0, None), title=f"{method} (simulated)")
        axes.legend()
    save_figure(figure, path)
