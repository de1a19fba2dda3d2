"""The CSV and the figure of `capsim gym bench`."""

from collections.abc import Sequence
from pathlib import Path

from capsim.gym.bench import BASELINES, Point
from capsim.records.files import write_table


def write_csv(points: Sequence[Point], path: Path, seed: int) -> None:
    rows = [point.summary() | {"seed": seed, "backend": "sim"} for point in points]
    write_table(path, [rows[0], *(row.values() for row in rows)])


def plot_slowdown(points: Sequence[Point], path: Path) -> None:
    from matplotlib.figure import Figure

    from capsim.report.figures import COLOURS, COLUMN_WIDTH, DASHES, paper_style, save_figure

    with paper_style():
        figure = Figure(figsize=(COLUMN_WIDTH, 2.6))
        axes = figure.subplots()
        for name, colour, dashes, marker in zip(BASELINES, COLOURS, DASHES, "osD^", strict=False):
            own = [point for point in points if point.baseline == name]
            loads, means = [100 * point.load for point in own], [point.slowdown.mean for point in own]
            reaches = [0 if high is None else high - mean for mean, _, high in (point.slowdown for point in own)]
            axes.plot(loads, means, color=colour, linestyle=dashes, marker=marker, markersize=2, label=name)
            axes.errorbar(loads, means, reaches, fmt="none", color=colour, elinewidth=0.6, capsize=2, capthick=0.6)
        sets = points[0].job_sets
        method = f"{sets:,} job sets a point, 95 % intervals" if sets > 1 else "One job set a point"
        axes.set(xlabel="Load (%)", ylabel="Mean slowdown", ylim=(0, None), title=f"{method} (simulated)")
        axes.legend()
    save_figure(figure, path)
