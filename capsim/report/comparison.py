"""The comparison figure: load, latency against the SLO, and replicas, on one time axis."""

import textwrap
from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from capsim.report.figures import COLOURS, COLUMN_WIDTH, DASHES, log_scale, paper_style, save_figure, thin, time_axis
from capsim.report.reading import Report
from capsim.scenario.curve import Floats
from capsim.scenario.model import Slo
from capsim.units import format_duration

_INK = "0.25"
_FLOOR: dict[str, Any] = {"linewidth": 0.8, "linestyle": (0, (1, 1.2))}


def plot_comparison(reports: Sequence[Report], path: Path, title: str | None = None) -> None:
    save_figure(comparison_figure(reports, title), path)


def comparison_figure(reports: Sequence[Report], title: str | None = None) -> Figure:
    duration = max(report.column("elapsed_s")[-1] for report in reports)
    unit, time_label = time_axis(duration)
    slos = list(dict.fromkeys(report.record.scenario.slo for report in reports if report.record))
    percentile = slos[0].label if len(slos) == 1 and slos[0].label in ("p50", "p99") else "p95"
    with paper_style():
        figure = Figure(figsize=(COLUMN_WIDTH, 4.2 + 0.15 * len(reports)))
        load, latency, replicas = figure.subplots(3, sharex=True, height_ratios=(2, 3, 3))
        _draw_loads(load, reports, unit)
        handles, has_floor = [], False
        for report, colour, dashes in zip(reports, cycle(COLOURS), cycle(DASHES)):
            times, style = report.column("elapsed_s") / unit, {"color": colour, "linestyle": dashes}
            handles += latency.plot(*thin(times, report.column(f"{percentile}_ms")), **style)
            replicas.plot(*thin(times, report.column("ready_replicas")), drawstyle="steps-post", **style)
            floor = report.column("floor_replicas")
            if len(np.unique(floor[~np.isnan(floor)])) > 1:
                replicas.plot(*thin(times, floor), drawstyle="steps-post", color=colour, **_FLOOR)
                has_floor = True

        _finish_latency(latency, percentile, slos)
        replicas.set(ylabel="Ready replicas", xlabel=time_label, xlim=(0, duration / unit), ylim=(0, None))
        replicas.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        labels = _labels(reports)
        if has_floor:
            handles.append(Line2D([], [], color=_INK, **_FLOOR))
            labels.append("floor (minReplicas)")
        columns = 3 if sum(map(len, labels[:3])) <= 42 else 1
        figure.legend(handles, labels, loc="outside lower center", ncols=columns, columnspacing=1.2, handlelength=2.4)
        figure.suptitle(_heading(reports, title))
        figure.align_ylabels()
    return figure


def _draw_loads(axes: Axes, reports: Sequence[Report], unit: float) -> None:
    """Each distinct load once. A row's rate is its mean, so it is drawn across the interval that the row ends."""
    drawn: list[Floats] = []
    for report in sorted(reports, key=lambda report: -len(report.rows)):
        offered = report.column("offered_rps")
        if any(np.allclose(other[: len(offered)], offered, equal_nan=True) for other in drawn):
            continue
        times, rates = thin(np.r_[0, report.column("elapsed_s")] / unit, np.r_[offered[0], offered])
        axes.plot(times, rates, drawstyle="steps-pre", color=_INK, linewidth=0.9, linestyle="--" if drawn else "-")
        if not drawn:
            axes.fill_between(times, rates, step="pre", color="0.9", linewidth=0)
        drawn.append(offered)
    axes.set(ylabel="Load (req/s)", ylim=(0, None))


def _finish_latency(axes: Axes, percentile: str, slos: Sequence[Slo]) -> None:
    for slo in slos:
        name = "SLO" if slo.label == percentile else f"SLO ({slo.label})"
        axes.axhline(slo.latency * 1000, color=_INK, linewidth=0.7, zorder=1.5)
        axes.annotate(
            f"{name}\n{format_duration(slo.latency).replace('ms', ' ms')}",
            (1, slo.latency * 1000),  # beside the panel, where no curve can cross it
            xycoords=axes.get_yaxis_transform(),
            xytext=(2, 0),
            textcoords="offset points",
            verticalalignment="center",
            color=_INK,
            fontsize=7,
        )
    axes.set_ylabel(f"{percentile} latency (ms)")
    log_scale(axes)


def _labels(reports: Sequence[Report]) -> list[str]:
    """The mode, and whatever else it takes to tell the runs apart or to distrust one."""
    mixed = len({report.origin for report in reports}) > 1
    several_scenarios = len({report.record.scenario.name for report in reports if report.record}) > 1
    labels = []
    for report in reports:
        record = report.record
        parts = [record.scenario.name[:30] if record and several_scenarios else "", report.mode[:40]]
        parts.append(report.origin if mixed else "")
        if record and not record.valid:
            parts.append("invalid" if record.status == "complete" else "partial")
        labels.append(", ".join(filter(None, parts)))
    counts = Counter(labels)
    return [
        f"{label}, {f'seed {report.record.seed}' if report.record else report.path.stem[-30:]}"
        if counts[label] > 1
        else label
        for label, report in zip(labels, reports, strict=True)
    ]


def _heading(reports: Sequence[Report], title: str | None) -> str:
    """Whatever the title, the figure says whether it is live or simulated."""
    names = dict.fromkeys(report.record.scenario.name for report in reports if report.record)
    origins = " and ".join(sorted({report.origin for report in reports}))
    return textwrap.fill(f"{', '.join(names) if title is None else title} ({origins})".strip(), 48)
