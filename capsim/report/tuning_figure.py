"""The figure of `tune`."""

from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from capsim.analysis.frontier import MeanScore, frontier
from capsim.analysis.money import basis
from capsim.experiment.tuning.choosing import TunedArm
from capsim.experiment.tuning.results import Tuning
from capsim.experiment.tuning.wording import duration_text, slo_text
from capsim.records.cost import a_month
from capsim.report.figures import COLOURS, COLUMN_WIDTH, DASHES, log_scale, paper_style, save_figure
from capsim.scenario.curve import Floats

_DEPTH = 100
"""The axis of misses goes down to this part of what the SLO allows."""


def plot_frontier(tuning: Tuning, path: Path) -> None:
    """Of each search: cost against misses."""
    with paper_style():
        figure = Figure(figsize=(COLUMN_WIDTH, 3.1 + 0.08 * len(tuning.arms)))
        axes = figure.subplots()
        keys = [_draw_arm(axes, tuning, arm, index) for index, arm in enumerate(tuning.arms)]
        keys.append(
            axes.axhline(tuning.allowed * 100, color="0.3", linewidth=0.7, label=f"SLO: {slo_text(tuning.slo)}")
        )
        marks = [(tuning.as_it_is.held_out, "X", 6, "as it is, on fresh seeds")]
        if tuning.choice:
            marks.append((tuning.reports[tuning.choice].held_out, "*", 9, "chosen, on fresh seeds"))
        for check, marker, size, label in marks:
            place = _placed(tuning, [check.searched.worst])
            keys += axes.plot(
                *place, marker, color="black", markersize=size, mec="white", mew=0.5, label=label, zorder=5
            )
        log_scale(axes)
        curve = tuning.request.stretches.searched.curve
        least = tuning.allowed / _DEPTH
        marked = [check.searched.cost for check, *_ in marks]
        costs = [*marked, *(cost for arm in tuning.arms for cost in _span(arm, least))]
        margin = max(0.06 * (max(costs) - min(costs)), 0.01 * max(costs))
        axes.set_xlim(a_month(min(costs) - margin, curve.duration), a_month(max(costs) + margin, curve.duration))
        is_clipped = any(one.slo_miss_ratio < least for arm in tuning.arms for one in arm.found.values())
        clipping = f", {least * 100:g} if fewer" if is_clipped else ""
        axes.set(xlabel=fill(f"Cost a month: {basis(tuning.request.scenario)}", 48), ylabel=f"SLO misses (%{clipping})")
        source = "screening model" if any(arm.result.is_screened for arm in tuning.arms) else "simulated"
        part = "the first " if tuning.request.stretches.later else ""
        axes.set_title(
            f"{_cut(tuning.request.scenario.name, 40)}\n{source}, over {part}{duration_text(curve.duration)}"
        )
        figure.legend(keys, [str(key.get_label()) for key in keys], loc="outside lower center", ncols=2)
    save_figure(figure, path)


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
