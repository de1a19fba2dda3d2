"""A comparison of schedulers as a table, as CSV and as a figure."""

import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from capsim.kube.resources import CPU, GPU
from capsim.records.files import claim_path, write_table
from capsim.report.figures import COLOURS, COLUMN_WIDTH, DASHES, paper_style, save_figure, time_axis
from capsim.scenario.curve import Floats
from capsim.scheduling.comparison import SchedulerOutcome, waited
from capsim.scheduling.pods import SCHEDULED, Pod
from capsim.scheduling.simulation import Ending
from capsim.text import one_line

_POD_COLUMNS = (
    *("scheduler", "namespace", "pod", "priority", "node", "submitted_s", "wait_s", "ended_s"),
    *("state", "reason", "message", "backend"),
)
_STEPS = 200
_LEGEND = (
    "Waits are of the pods that were placed. Utilisation is requested over allocatable, and fragmentation the share "
    "of what was free that these pods could not use, both over the whole run."
)


def table_rows(outcomes: Sequence[SchedulerOutcome]) -> Iterator[list[str]]:
    """A label, and a cell for each scheduler."""
    summaries = [outcome.summary() for outcome in outcomes]

    def line(label: str, key: str, show: Callable[[float], str] = "{:,}".format, part: str | None = None) -> list[str]:
        values = (summary[key] if part is None else summary[key][part] for summary in summaries)
        return [label, *("-" if value is None else show(value) for value in values)]

    yield line("Pods", "pods")
    yield line("Placed", "placed")
    yield line("Never placed", "never_placed")
    yield line("Had to wait", "waited")
    yield line("Mean wait", "mean_wait_s", _rounded_time)
    yield line("p95 wait", "p95_wait_s", _rounded_time)
    yield line("Longest wait", "max_wait_s", _rounded_time)
    yield line("Preemptions", "preemptions")
    for label, key in (("Evictions", "evictions"), ("Failed", "failed")):
        if any(summary[key] for summary in summaries):
            yield line(label, key)
    for label, key in (("Utilisation", "utilization"), ("Fragmentation", "fragmentation")):
        for resource in summaries[0][key]:
            yield line(f"{label}, {_short_name(resource)}", key, _percent, resource)
    yield line("Mean nodes in use", "mean_nodes_in_use", "{:,.1f}".format)
    yield line("Duration", "duration_s", _rounded_time)


def footnotes(outcomes: Sequence[SchedulerOutcome], notes: Sequence[str]) -> list[str]:
    if any(outcome.ending is Ending.UNTIL for outcome in outcomes):
        cut_short = (
            "--duration cut the run short. Pods that were still waiting count as never placed, "
            "and those that had yet to arrive do not count."
        )
        notes = [cut_short, *notes]
    return [_LEGEND, *(f"Note: {one_line(note)}" for note in notes)]


def write_files(
    outcomes: Sequence[SchedulerOutcome], out: Path, stem: str, title: str, plot_format: str | None
) -> dict[str, str | None]:
    """A CSV with a row for each scheduler, one with a row for each pod, and the figure."""
    rows = [_flat(outcome.summary()) | {"backend": "sim"} for outcome in outcomes]
    _write(summaries := claim_path(out, stem, ".csv"), [list(rows[0]), *(row.values() for row in rows)])
    pods = claim_path(out, f"{summaries.stem}-pods", ".csv")
    _write(pods, [_POD_COLUMNS, *(_pod_row(outcome, pod) for outcome in outcomes for pod in outcome.pods)])
    figure = claim_path(out, summaries.stem, f".{plot_format}") if plot_format else None
    if figure:
        save_figure(comparison_figure(outcomes, title), figure)
    return {"csv": str(summaries), "pods_csv": str(pods), "figure": str(figure) if figure else None}


def _short_name(resource: str) -> str:
    return {CPU: "CPU", GPU: "GPU"}.get(resource) or one_line(resource)


def _rounded_time(seconds: float) -> str:
    for length, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{round(seconds, 3):.3g} s"


def _percent(share: float) -> str:
    return "under 0.01 %" if 0 < share < 0.00005 else f"{100 * share:.{2 if 0 < share < 0.01 else 1}f} %"


def _flat(summary: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in summary.items():
        flat |= {f"{key}_{name}": one for name, one in value.items()} if isinstance(value, dict) else {key: value}
    return flat


def _pod_row(outcome: SchedulerOutcome, pod: Pod) -> tuple[object, ...]:
    status = pod.status
    condition = status.conditions.get(SCHEDULED)
    why = condition if condition and not condition.status else status
    times = (pod.created - outcome.start, waited(pod), None if status.ended is None else status.ended - outcome.start)
    identity = (outcome.scheduler, pod.namespace, pod.name, pod.priority)
    return *identity, status.node, *times, status.state, why.reason, why.message, "sim"


def _write(path: Path, rows: Iterable[Iterable[object]]) -> None:
    write_table(path, (map(_cell, row) for row in rows))


def _cell(value: object) -> object:
    if isinstance(value, float):
        return Decimal(f"{value:.6f}".rstrip("0").rstrip("."))
    return one_line(value) if isinstance(value, str) else value


def comparison_figure(outcomes: Sequence[SchedulerOutcome], title: str) -> Figure:
    summaries = [outcome.summary() for outcome in outcomes]
    with paper_style():
        figure = Figure(figsize=(2 * COLUMN_WIDTH, 4.4))
        above, below = figure.subplots(2, 3)
        _draw_timelines(above, outcomes)
        _draw_totals(below, summaries)
        names = [one_line(outcome.scheduler) for outcome in outcomes]
        figure.legend(above[0].lines, names, loc="outside lower center", ncols=min(len(outcomes), 4))
        figure.suptitle(textwrap.fill(f"{one_line(title)} (simulated)", 96))
    return figure


def _draw_timelines(panels: Sequence[Axes], outcomes: Sequence[SchedulerOutcome]) -> None:
    duration = max(outcome.timeline.times[-1] for outcome in outcomes) or 1
    unit, time_label = time_axis(duration)
    used = outcomes[0].timeline.utilization()
    scarcest = max(used, key=lambda resource: used[resource] or 0, default=None)
    for index, outcome in enumerate(outcomes):
        timeline = outcome.timeline
        share = np.zeros(len(timeline.times))
        if scarcest:
            column = timeline.resources.index(scarcest)
            share = 100 * timeline.requested[:, column] / np.maximum(timeline.allocatable[:, column], 1)
        series = (_queue_length(outcome), (timeline.times, share), (timeline.times, timeline.nodes_in_use))
        style: dict[str, Any] = {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}
        for axes, (times, values) in zip(panels, series, strict=True):
            axes.plot(*_smoothed(times / unit, values), drawstyle="steps-post", linewidth=0.8, **style)
    labels = ("Pending pods", f"{_short_name(scarcest or 'Resources')} requested (%)", "Nodes in use")
    for axes, label in zip(panels, labels, strict=True):
        top = max(axes.get_ylim()[1], 1)  # with room below zero, or the axis would hide a line that stays there
        axes.set(xlabel=time_label, ylabel=label, xlim=(0, 1.02 * duration / unit), ylim=(-0.04 * top, top))
        _whole_ticks(axes)


def _smoothed(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Thousands of steps would be drawn as a smear, so they become means over equal stretches of time."""
    if len(times) <= _STEPS:
        return times, values
    edges = np.linspace(0, times[-1], _STEPS + 1)
    areas = np.interp(edges, times, np.r_[0, np.cumsum(np.diff(times) * values[:-1])])
    return edges, np.r_[np.diff(areas) / np.diff(edges), values[-1]]


def _queue_length(outcome: SchedulerOutcome) -> tuple[Floats, Floats]:
    joined = np.sort([pod.created for pod in outcome.pods])
    leaving = (pod.status.ended if pod.status.bound is None else pod.status.bound for pod in outcome.pods)
    left = np.sort([time for time in leaving if time is not None])
    times = np.unique([outcome.start, *joined, *left, outcome.start + outcome.timeline.times[-1]])
    length = np.searchsorted(joined, times, "right") - np.searchsorted(left, times, "right")
    return times - outcome.start, length.astype(np.float64)


def _draw_totals(panels: Sequence[Axes], summaries: Sequence[Mapping[str, Any]]) -> None:
    def across(key: str) -> list[Any]:
        return [summary[key] for summary in summaries]

    waits = {"mean": across("mean_wait_s"), "p95": across("p95_wait_s")}
    unit, label = time_axis(max(wait or 0 for values in waits.values() for wait in values))
    _draw_bars(panels[0], waits, 1 / unit, label.replace("Time", "Wait"), _rounded_time)
    shares = across("fragmentation")
    stranded = {_short_name(resource): [share[resource] for share in shares] for resource in shares[0]}
    _draw_bars(panels[1], stranded, 100, "Fragmentation (% of free)", _percent)
    counts = {"preempted": across("preemptions"), "never scheduled": across("never_placed")}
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
