"""The figure of `tune`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from capsim.analysis.comparable import in_worst_window
from capsim.analysis.frontier import MeanScore, frontier
from capsim.analysis.money import basis
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.results import Tuning
from capsim.experiment.tuning.wording import duration_text, slo_text
from capsim.records.cost import a_month
from capsim.report.figures import (
    COLOURS,
    COLUMN_WIDTH,
    DASHES,
    OWN_MARK,
    SLO_LIMIT,
    add_footnote,
    add_legend,
    heading,
    log_scale,
    paper_style,
    save_figure,
)
from capsim.report.point_labels import PointLabel, label_points
from capsim.scenario.curve import Floats

_CHOSEN: dict[str, Any] = {"marker": "*", "markersize": 9, "color": "black", "mec": "white", "mew": 0.5, "zorder": 5}
_OWN: dict[str, Any] = OWN_MARK | {"markersize": 7}
_DEPTH = 100
"""The axis of misses goes down to this part of what the SLO allows."""


def plot_frontier(tuning: Tuning, path: Path) -> None:
    """Of each search: cost against misses."""
    with paper_style():
        figure = Figure(figsize=(COLUMN_WIDTH, 2.7))
        axes = figure.subplots()
        keys = [_draw_arm(axes, tuning, arm, index) for index, arm in enumerate(tuning.arms)]
        keys.append(axes.axhline(tuning.allowed * 100, label=f"SLO: {slo_text(tuning.slo)}", **SLO_LIMIT))
        noun = tuning.request.scenario.service.new_autoscaler().noun
        marks = [(tuning.as_it_is.held_out, _OWN, f"your {noun} today")]
        if tuning.choice:
            marks.append((tuning.reports[tuning.choice].held_out, _CHOSEN, "chosen"))
        labels = []
        for check, style, name in marks:
            cost, percent = _placed(tuning, [check.searched.worst])
            axes.plot(cost, percent, linestyle="none", **style)
            labels.append(PointLabel(name, (cost[0], percent[0]), "black", "bold"))
        log_scale(axes)
        curve = tuning.request.stretches.searched.curve
        least = tuning.allowed / _DEPTH
        marked = [check.searched.cost for check, *_ in marks]
        costs = [*marked, *(cost for arm in tuning.arms for cost in _span(arm, least))]
        margin = max(0.06 * (max(costs) - min(costs)), 0.01 * max(costs))
        axes.set_xlim(a_month(min(costs) - margin, curve.duration), a_month(max(costs) + margin, curve.duration))
        axes.set(xlabel="Cost a month", ylabel="SLO misses (%, log scale)")
        source = "screening model" if any(arm.result.is_screened for arm in tuning.arms) else "simulated"
        part = "the first " if tuning.request.stretches.later else ""
        origin = f"{source}, over {part}{duration_text(curve.duration)}"
        axes.set_title(heading(_cut(tuning.request.scenario.name, 40), origin))
        rows = add_legend(figure, [(key, str(key.get_label())) for key in keys], 2)
        figure.set_figheight(figure.get_figheight() + 0.15 * rows)
        add_footnote(figure, _notes(tuning, least))
        label_points(axes, labels)
    save_figure(figure, path)


def _notes(tuning: Tuning, least: float) -> Iterator[str]:
    yield "Lower left is better. Each dot is a setting that was tried, and each line joins the best of one search."
    yield "The named points were checked on fresh seeds, so they may lie off the lines."
    if window := in_worst_window(tuning.slo):
        yield f"The misses are those{window}."
    if any(one.slo_miss_ratio < least for arm in tuning.arms for one in arm.found.values()):
        yield f"Fewer misses than {least * 100:g} % are drawn at that."
    yield f"Cost is {basis(tuning.request.scenario)}."


def _draw_arm(axes: Axes, tuning: Tuning, arm: TunedArm, index: int) -> Line2D:
    colour = "0.45" if arm.mode.is_bound else COLOURS[index % len(COLOURS)]
    axes.scatter(*_placed(tuning, list(arm.found.values())), s=3, color=colour, alpha=0.35, linewidths=0)
    edge = [arm.found[point] for point in frontier(arm.found)]
    dashes = "dotted" if arm.mode.is_bound else DASHES[index % len(DASHES)]
    label = _cut(arm.candidate.name, 22) + (" (clairvoyant)" if arm.mode.is_bound else "")
    (line,) = axes.step(*_placed(tuning, edge), where="post", color=colour, linestyle=dashes, label=label)
    return line


def _span(arm: TunedArm, least: float) -> tuple[float, float]:
    """The costs from where a frontier starts to where it reaches the foot of the axis, past which it shows nothing."""
    edge = [arm.found[point] for point in frontier(arm.found)]
    return edge[0].cost, next((one for one in edge if one.slo_miss_ratio <= least), edge[-1]).cost


def _placed(tuning: Tuning, scores: list[MeanScore]) -> tuple[Floats, Floats]:
    costs, misses = np.array(scores).T
    monthly = costs * a_month(1, tuning.request.stretches.searched.curve.duration)
    return monthly, np.maximum(misses, tuning.allowed / _DEPTH) * 100


def _cut(text: str, width: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= width else line[: width - 1] + "…"
