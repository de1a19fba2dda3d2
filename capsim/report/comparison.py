"""The comparison figure: load, latency against the SLO, replicas and nodes, on one time axis."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from capsim.analysis.comparable import is_followed
from capsim.analysis.panels import NODES, Panel, further_panels, has_queue
from capsim.analysis.timelines import ArmTimeline, distinct_slos, drawn_percentile, one_for_each_load, timelines_by_arm
from capsim.records.reading import RunFiles
from capsim.report.figures import (
    COLUMN_WIDTH,
    DASHES,
    INK,
    Look,
    add_footnote,
    add_legend,
    heading,
    log_scale,
    looks_of,
    paper_style,
    save_figure,
    state_problems,
    thin,
    thin_band,
    time_axis,
)
from capsim.report.panels import draw_panels, label_panel
from capsim.scenario.curve import Floats
from capsim.scenario.service import Slo
from capsim.units import format_duration

_FLOOR: dict[str, Any] = {"linewidth": 0.8, "linestyle": (0, (1, 1.2))}
_BEHIND: dict[str, Any] = {"linewidth": 0.9, "color": "0.75"}
_PENDING: dict[str, Any] = {"alpha": 0.3, "linewidth": 0}
_EVICTED: dict[str, Any] = {"linestyle": "none", "marker": "x", "markeredgewidth": 1}
_RANGE: dict[str, Any] = {"alpha": 0.22, "linewidth": 0}
_MOST_OVERLAID = 3
_MOST_PANELS = 4
_STRAY_DASHES = (*DASHES[4:], "solid")
"""For runs that could not be pooled with the rest of their arm. No overlaid mode is as thin."""


class _Frame(NamedTuple):
    """What all panels share."""

    duration: float
    unit: float
    time_label: str
    percentile: str
    slos: Sequence[Slo]
    is_pooled: bool
    panels: Sequence[Panel]


def plot_comparison(saved_runs: Sequence[RunFiles], path: Path, title: str | None = None) -> None:
    save_figure(comparison_figure(saved_runs, title), path)


def comparison_figure(saved_runs: Sequence[RunFiles], title: str | None = None) -> Figure:
    """A few modes share their panels. More would hide each other, so each gets its own."""
    arms = timelines_by_arm(saved_runs)
    everything = [timeline for arm in arms for timeline in arm]
    saved_runs = [run for timeline in everything for run in timeline.runs]
    duration = max(timeline.times[-1] for timeline in everything)
    slos = distinct_slos(saved_runs)
    panels, is_pooled = further_panels(saved_runs), len(everything) < len(saved_runs)
    frame = _Frame(duration, *time_axis(duration), drawn_percentile(slos), slos, is_pooled, panels[:_MOST_PANELS])
    left_out = [f"The HTML report has the pods of {len(panels) - _MOST_PANELS} more of the other services."]
    looks = looks_of(arm[0].runs[0].mode for arm in arms)
    are_few = len(arms) <= _MOST_OVERLAID and len(everything) - len(arms) <= len(_STRAY_DASHES)
    with paper_style():
        figure = (_overlaid if are_few else _mode_by_mode)(arms, looks, saved_runs, frame)
        figure.suptitle(_heading(saved_runs, title))
        state_problems(figure, _invalid_runs(everything))
        add_footnote(figure, _pooling_notes(everything) + left_out * (len(panels) > _MOST_PANELS))
        figure.align_ylabels()
    return figure


def _overlaid(
    arms: Sequence[list[ArmTimeline]], looks: Sequence[Look], saved_runs: Sequence[RunFiles], frame: _Frame
) -> Figure:
    count = sum(map(len, arms))
    figure = Figure(figsize=(COLUMN_WIDTH, 4.2 + 0.15 * count + 0.9 * len(frame.panels)))
    heights = (2, 3, 3, *[2] * len(frame.panels))
    load, latency, replicas, *below = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    further = dict(zip(frame.panels, below, strict=True))
    _draw_loads(load, saved_runs, frame.unit)
    handles: list[Artist] = []
    dotted, stray_dashes = set[str](), iter(_STRAY_DASHES)
    for arm, (colour, dashes, _) in zip(arms, looks, strict=True):
        for timeline in arm:
            style = {"linestyle": dashes} if timeline is arm[0] else {"linestyle": next(stray_dashes), "linewidth": 0.6}
            handles.append(_draw_lines(latency, replicas, timeline, frame, color=colour, **style))
            _draw_ranges(latency, replicas, timeline, frame, colour)
            draw_panels(further, timeline, frame.unit, _pending_style(colour, frame), color=colour, **style)
            if timeline is arm[0]:
                dotted |= _draw_floor(replicas, timeline, frame, colour)
            _draw_placement(replicas, timeline, frame, colour, layers_above=count - len(handles))
    _draw_slos(latency, frame, named=True)
    is_of_messages = all(map(has_queue, saved_runs))
    latency.set_ylabel(frame.percentile + (" from arrival\nto done (ms)" if is_of_messages else " latency (ms)"))
    log_scale(latency)
    _finish_further(further.items(), frame)
    _finish_replicas(replicas, frame)
    figure.axes[-1].set_xlabel(frame.time_label)
    replicas.set_ylabel("Ready replicas")
    labels = [timeline.label for arm in arms for timeline in arm]
    if dotted:
        handles.append(Line2D([], [], color=INK, **_FLOOR))
        labels.append(" or ".join(sorted(dotted)))
    for label, key in _placement_keys(saved_runs, frame).items():
        handles.append(key)
        labels.append(label)
    add_legend(figure, list(zip(handles, labels, strict=True)), 3, columnspacing=1.2, handlelength=2.4)
    return figure


def _mode_by_mode(
    arms: Sequence[list[ArmTimeline]], looks: Sequence[Look], saved_runs: Sequence[RunFiles], frame: _Frame
) -> Figure:
    """A line of panels for each mode, on shared scales, and one more for its invalid runs. The baseline is behind."""
    modes = [
        ([timeline for timeline in arm if timeline.name == name], look)
        for arm, look in zip(arms, looks, strict=True)
        for name in dict.fromkeys(timeline.name for timeline in arm)
    ]
    has_nodes, shared = NODES in frame.panels, [panel for panel in frame.panels if panel != NODES]
    baseline, below, each = arms[0][0], -(-len(shared) // 2), 1 + has_nodes
    heights = [1, *[1, 0.7][:each] * len(modes), *[1] * below]
    figure = Figure(figsize=(2 * COLUMN_WIDTH, 0.95 * (1 + sum(heights))))
    grid = figure.add_gridspec(len(heights), 2, height_ratios=heights)
    first = figure.add_subplot(grid[0, 0])
    add = partial(figure.add_subplot, sharex=first)
    loads, tops = (first, add(grid[0, 1])), range(1, 1 + each * len(modes), each)
    # A mode's latency is as high as its pods and the nodes under them.
    lines = [(add(grid[top : top + each, 0]), add(grid[top, 1])) for top in tops]
    nodes = [add(grid[top + 1, 1]) for top in tops if has_nodes]
    further = {panel: add(grid[tops.stop + place // 2, place % 2]) for place, panel in enumerate(shared)}
    for load in loads:
        _draw_loads(load, saved_runs, frame.unit)
    dotted = set[str]()
    for place, ((own, (colour, dashes, _)), (latency, replicas)) in enumerate(zip(modes, lines, strict=True)):
        under = {NODES: nodes[place]} if has_nodes else {}
        if own[0] is not baseline:
            _draw_lines(latency, replicas, baseline, frame, **_BEHIND)
            draw_panels(under, baseline, frame.unit, None, **_BEHIND)
            latency.sharey(lines[0][0])
            replicas.sharey(lines[0][1])
        for timeline in own:
            width = 1.1 if len(own) == 1 or timeline.is_pooled else 0.6
            _draw_lines(latency, replicas, timeline, frame, color=colour, linestyle=dashes, linewidth=width)
            _draw_ranges(latency, replicas, timeline, frame, colour)
            _draw_placement(replicas, timeline, frame, colour)
            shade = _pending_style(colour, frame)
            draw_panels(under | further, timeline, frame.unit, shade, color=colour, linestyle=dashes, linewidth=width)
        if len(own) == 1:
            dotted |= _draw_floor(replicas, own[0], frame, INK)
        _draw_slos(latency, frame, named=own[0] is baseline)
        runs = sum(len(timeline.runs) for timeline in own)
        latency.set_title(own[0].label if len(own) == 1 else f"{own[0].name}, {runs} runs", loc="left", pad=2)
        latency.set_ylabel(f"{frame.percentile} (ms)")
        replicas.set_ylabel("Ready\nreplicas")
    for latency, _ in lines:
        lines[0][0].update_datalim(latency.dataLim.get_points())
    log_scale(lines[0][0])
    _finish_replicas(lines[-1][1], frame)
    for axes in nodes[1:]:
        axes.sharey(nodes[0])
    _finish_further([*((NODES, axes) for axes in nodes), *further.items()], frame)
    _label_time(figure, frame)
    keys = {f"{baseline.label}, for comparison": _BEHIND} if len(modes) > 1 else {}
    keys |= {" or ".join(sorted(dotted)): {"color": INK, **_FLOOR}} if dotted else {}
    if handles := {label: Line2D([], [], **style) for label, style in keys.items()} | _placement_keys(
        saved_runs, frame
    ):
        add_legend(figure, [(key, label) for label, key in handles.items()], 4)
    return figure


def _draw_lines(latency: Axes, replicas: Axes, timeline: ArmTimeline, frame: _Frame, **style: Any) -> Line2D:
    times = timeline.times / frame.unit
    replicas.plot(*thin(times, timeline.median("ready_replicas")), drawstyle="steps-post", **style)
    return latency.plot(*thin(times, timeline.median(f"{frame.percentile}_ms")), **style)[0]


def _finish_further(further: Iterable[tuple[Panel, Axes]], frame: _Frame) -> None:
    for panel, axes in further:
        _finish_replicas(axes, frame)
        label_panel(axes, panel)


def _label_time(figure: Figure, frame: _Frame) -> None:
    """Under the lowest panel of each column."""
    places = {axes: place for axes in figure.axes if (place := axes.get_subplotspec())}
    lowest = {places[axes].colspan.start: axes for axes in sorted(places, key=lambda axes: places[axes].rowspan.stop)}
    for axes in figure.axes:
        axes.tick_params(labelbottom=axes in lowest.values())
    for axes in lowest.values():
        axes.set_xlabel(frame.time_label)


def _draw_ranges(latency: Axes, replicas: Axes, timeline: ArmTimeline, frame: _Frame, colour: str) -> None:
    def band(column: str) -> tuple[Floats, Floats, Floats]:
        return thin_band(timeline.times / frame.unit, timeline.least(column), timeline.most(column))

    if timeline.is_pooled:
        latency.fill_between(*band(f"{frame.percentile}_ms"), color=colour, **_RANGE)
        replicas.fill_between(*band("ready_replicas"), step="post", color=colour, **_RANGE)


def _draw_floor(axes: Axes, timeline: ArmTimeline, frame: _Frame, colour: str) -> set[str]:
    """Or the count that takes its place under metric delivery. Only one that moves is drawn, and then named."""
    floor, label = timeline.median("floor_replicas"), "floor (minReplicas)"
    if (record := timeline.runs[0].record) and is_followed(record):
        bounds, label = record.scenario.autoscaler, "policy's count"
        floor = timeline.median("predicted_replicas").clip(bounds.min_replicas, bounds.max_replicas)
    if moves := len(np.unique(floor[~np.isnan(floor)])) > 1:
        axes.plot(*thin(timeline.times / frame.unit, floor), drawstyle="steps-post", color=colour, **_FLOOR)
    return {label} if moves else set()


def _draw_placement(axes: Axes, timeline: ArmTimeline, frame: _Frame, colour: str, layers_above: int = 0) -> None:
    """Both are counts of pods, so they share the replicas' axis. A mark that later runs may cover is larger."""
    times, evictions = timeline.times / frame.unit, timeline.most("evictions")
    if any(run.has_lasting_pending for run in timeline.runs):
        axes.fill_between(*thin(times, timeline.most("pending_replicas")), step="post", **_pending_style(colour, frame))
    if any(run.has_evictions for run in timeline.runs):
        axes.plot(
            times[evictions > 0], evictions[evictions > 0], color=colour, markersize=4 + 2.5 * layers_above, **_EVICTED
        )


def _pending_style(colour: str, frame: _Frame) -> dict[str, Any]:
    """Hatched where a plain fill means the range of the seeds."""
    if frame.is_pooled:
        return {"facecolor": "none", "edgecolor": colour, "hatch": "//////", "linewidth": 0}
    return {"color": colour, **_PENDING}


def _placement_keys(saved_runs: Sequence[RunFiles], frame: _Frame) -> dict[str, Artist]:
    keys: dict[str, Artist] = {}
    if any(saved.has_evictions for saved in saved_runs):
        keys["pods evicted"] = Line2D([], [], color=INK, markersize=4, **_EVICTED)
    shaded = ["pods Pending"] * any(saved.has_lasting_pending for saved in saved_runs)
    if shaded := shaded + ["nodes booting"] * any((saved.column("booting_nodes") > 0).any() for saved in saved_runs):
        keys[", ".join(shaded)] = Patch(**_pending_style(INK, frame))
    return keys


def _finish_replicas(axes: Axes, frame: _Frame) -> None:
    axes.set(xlim=(0, frame.duration / frame.unit), ylim=(0, None))
    axes.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=(1, 2, 4, 5, 10)))


def _draw_loads(axes: Axes, saved_runs: Sequence[RunFiles], unit: float) -> None:
    """Each distinct load once. A row's rate is its mean, so it is drawn across the interval that the row ends."""
    for later, saved in enumerate(one_for_each_load(saved_runs)):
        offered = saved.column("offered_rps")
        times, rates = thin(np.r_[0, saved.column("elapsed_s")] / unit, np.r_[offered[0], offered])
        axes.plot(times, rates, drawstyle="steps-pre", color=INK, linewidth=0.9, linestyle="--" if later else "-")
        if not later:
            axes.fill_between(times, rates, step="pre", color="0.9", linewidth=0)
    axes.set(ylabel="Messages/s" if all(map(has_queue, saved_runs)) else "Load (req/s)", ylim=(0, None))


def _draw_slos(axes: Axes, frame: _Frame, named: bool) -> None:
    for slo in frame.slos:
        name = "SLO" if slo.label == frame.percentile else f"SLO ({slo.label})"
        axes.axhline(slo.latency * 1000, color=INK, linewidth=0.7, zorder=1.5)
        if not named:
            continue
        axes.annotate(
            f"{name}\n{format_duration(slo.latency).replace('ms', ' ms')}",
            (1, slo.latency * 1000),  # beside the panel, where no curve can cross it
            xycoords=axes.get_yaxis_transform(),
            xytext=(2, 0),
            textcoords="offset points",
            verticalalignment="center",
            color=INK,
            fontsize=7,
        )


def _invalid_runs(everything: Sequence[ArmTimeline]) -> list[tuple[str, list[str]]]:
    return [
        (f"{timeline.name}, seed {run.record.seed}" if timeline.is_pooled else timeline.label, run.record.problems)
        for timeline in everything
        for run in timeline.runs
        if run.record and not run.record.valid
    ]


def _pooling_notes(everything: Sequence[ArmTimeline]) -> list[str]:
    if not (pooled := [run for timeline in everything if timeline.is_pooled for run in timeline.runs]):
        return []
    counts = {len(timeline.runs) for timeline in everything}
    seeds = (
        f"Lines are the median of {min(counts)} seeds"
        if len(counts) == 1
        else "A line of several seeds is their median"
    )
    notes = [f"{seeds}, at each time. Bands span their range."]
    if any(run.has_evictions or run.has_lasting_pending for run in pooled):
        notes.append("Evicted and Pending pods are the most of any seed.")
    if any((run.column("booting_nodes") > 0).any() for run in pooled):
        notes.append("Booting nodes are the most of any seed.")
    return notes


def _heading(saved_runs: Sequence[RunFiles], title: str | None) -> str:
    """Whatever the title, the figure says whether it is live or simulated, and which of several seeds it shows."""
    records = [saved.record for saved in saved_runs if saved.record]
    if title is None:
        title = ", ".join(dict.fromkeys(record.scenario.name for record in records))
    origin = " and ".join(sorted({saved.origin for saved in saved_runs}))
    if len({record.seed for record in records}) == 1 and all(map(_is_a_simulated_repeat, saved_runs)):
        seed = f"seed {records[0].seed}"
        origin += "" if re.search(rf"\b{seed}\b", title) else f", {seed}"
    return heading(title, origin)


def _is_a_simulated_repeat(saved: RunFiles) -> bool:
    return bool(saved.record and saved.record.backend == "sim" and len(saved.record.seeds) > 1)
