"""A comparison of schedulers as CSV and as a figure."""

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from capsim.records.files import write_table
from capsim.report.figures import COLOURS, COLUMN_WIDTH, DASHES, paper_style, save_figure, time_axis
from capsim.scenario.curve import Floats
from capsim.scheduling.comparison.runs import Run, waited
from capsim.scheduling.pods import Pod
from capsim.scheduling.resources import CPU, GPU
from capsim.scheduling.status import SCHEDULED
from capsim.text import one_line

_POD_COLUMNS = (
    *("scheduler", "namespace", "pod", "priority", "node", "submitted_s", "wait_s", "ended_s"),
    *("state", "reason", "message", "backend"),
)
_STEPS = 200


def short_name(resource: str) -> str:
    return {CPU: "CPU", GPU: "GPU"}.get(resource) or one_line(resource)


def rounded_time(seconds: float) -> str:
    for length, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{round(seconds, 3):.3g} s"


def percent(share: float) -> str:
    return "under 0.01 %" if 0 < share < 0.00005 else f"{100 * share:.{2 if 0 < share < 0.01 else 1}f} %"


def write_summaries(runs: Sequence[Run], path: Path) -> None:
    rows = [_flat(run.summary()) | {"backend": "sim"} for run in runs]
    _write(path, [list(rows[0]), *(row.values() for row in rows)])


def write_pods(runs: Sequence[Run], path: Path) -> None:
    _write(path, [_POD_COLUMNS, *(_pod_row(run, pod) for run in runs for pod in run.pods)])


def _flat(summary: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in summary.items():
        flat |= {f"{key}_{name}": one for name, one in value.items()} if isinstance(value, dict) else {key: value}
    return flat


def _pod_row(run: Run, pod: Pod) -> tuple[object, ...]:
    status = pod.status
    condition = status.conditions.get(SCHEDULED)
    why = condition if condition and not condition.status else status
    times = (pod.created - run.start, waited(pod), None if status.ended is None else status.ended - run.start)
    identity = (run.scheduler, pod.namespace, pod.name, pod.priority)
    return *identity, status.node, *times, status.state, why.reason, why.message, "sim"


def _write(path: Path, rows: Iterable[Iterable[object]]) -> None:
    write_table(path, (map(_cell, row) for row in rows))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return Decimal(f"{value:.6f}".rstrip("0").rstrip("."))
    return one_line(value) if isinstance(value, str) else value


def plot_comparison(runs: Sequence[Run], path: Path, title: str) -> None:
    save_figure(comparison_figure(runs, title), path)


def comparison_figure(runs: Sequence[Run], title: str) -> Figure:
    summaries = [run.summary() for run in runs]
    with paper_style():
        figure = Figure(figsize=(2 * COLUMN_WIDTH, 4.4))
        above, below = figure.subplots(2, 3)
        _draw_timelines(above, runs)
        _draw_totals(below, summaries)
        names = [one_line(run.scheduler) for run in runs]
        figure.legend(above[0].lines, names, loc="outside lower center", ncols=min(len(runs), 4))
        figure.suptitle(textwrap.fill(f"{one_line(title)} (simulated)", 96))
    return figure


def _draw_timelines(panels: Sequence[Axes], runs: Sequence[Run]) -> None:
    duration = max(run.timeline.times[-1] for run in runs) or 1
    unit, time_label = time_axis(duration)
    used = runs[0].timeline.utilization()
    scarcest = max(used, key=lambda resource: used[resource] or 0, default=None)
    for index, run in enumerate(runs):
        timeline = run.timeline
        share = np.zeros(len(timeline.times))
        if scarcest:
            column = timeline.resources.index(scarcest)
            share = 100 * timeline.requested[:, column] / np.maximum(timeline.allocatable[:, column], 1)
        series = (_queue_length(run), (timeline.times, share), (timeline.times, timeline.nodes_in_use))
        style: dict[str, Any] = {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}
        for axes, (times, values) in zip(panels, series, strict=True):
            axes.plot(*_smoothed(times / unit, values), drawstyle="steps-post", linewidth=0.8, **style)
    labels = ("Pods waiting", f"{short_name(scarcest or 'Resources')} requested (%)", "Nodes in use")
    for axes, label in zip(panels, labels, strict=True):
        axes.set(xlabel=time_label, ylabel=label, xlim=(0, duration / unit), ylim=(0, max(axes.get_ylim()[1], 1)))
        _whole_ticks(axes)


def _smoothed(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Thousands of steps would be drawn as a smear, so they become means over equal stretches of time."""
    if len(times) <= _STEPS:
        return times, values
    edges = np.linspace(0, times[-1], _STEPS + 1)
    areas = np.interp(edges, times, np.r_[0, np.cumsum(np.diff(times) * values[:-1])])
    return edges, np.r_[np.diff(areas) / np.diff(edges), values[-1]]


def _queue_length(run: Run) -> tuple[Floats, Floats]:
    joined = np.sort([pod.created for pod in run.pods])
    leaving = (pod.status.ended if pod.status.bound is None else pod.status.bound for pod in run.pods)
    left = np.sort([time for time in leaving if time is not None])
    times = np.unique([run.start, *joined, *left, run.start + run.timeline.times[-1]])
    length = np.searchsorted(joined, times, "right") - np.searchsorted(left, times, "right")
    return times - run.start, length.astype(np.float64)


def _draw_totals(panels: Sequence[Axes], summaries: Sequence[Mapping[str, Any]]) -> None:
    def across(key: str) -> list[Any]:
        return [summary[key] for summary in summaries]

    waits = {"mean": across("mean_wait_s"), "p95": across("p95_wait_s")}
    unit, label = time_axis(max(wait or 0 for values in waits.values() for wait in values))
    _draw_bars(panels[0], waits, 1 / unit, label.replace("Time", "Wait"), rounded_time)
    shares = across("fragmentation")
    stranded = {short_name(resource): [share[resource] for share in shares] for resource in shares[0]}
    _draw_bars(panels[1], stranded, 100, "Fragmentation (% of free)", percent)
    counts = {"preempted": across("preemptions"), "never placed": across("never_placed")}
    _draw_bars(panels[2], counts, 1, "Pods", "{:,}".format)
    _whole_ticks(panels[2])


def _draw_bars(
    axes: Axes, groups: Mapping[str, Sequence[float | None]], scale: float, label: str, show: Callable[[float], str]
) -> None:
    tallest = 0.0
    for place, values in enumerate(groups.values()):
        heights, width = [scale * (value or 0) for value in values], 0.8 / len(values)
        bars = axes.bar(place - 0.4 + width * np.arange(len(values)), heights, width, align="edge", color=COLOURS)
        texts = ["–" if value is None else show(value) for value in values]
        axes.bar_label(bars, texts, fontsize=6, padding=2, rotation=90 if len(groups) * len(values) > 4 else 0)
        tallest = max(tallest, *heights)
    axes.set_xticks(range(len(groups)), list(groups))
    axes.set(ylabel=label, ylim=(0, 1.4 * tallest or 1))
    axes.grid(axis="x", visible=False)


def _whole_ticks(axes: Axes) -> None:
    axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
