"""The trade-off figure: each mode's SLO misses against its cost, beside its best rival."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from capsim.analysis.comparable import ArmRuns, in_worst_window
from capsim.analysis.money import cost_caveats
from capsim.analysis.rivals import AtEqualCost
from capsim.analysis.statistics import Interval
from capsim.analysis.verdict import Verdict, judge
from capsim.errors import InputError
from capsim.records.record import ORIGIN, Record
from capsim.report.figures import (
    COLUMN_WIDTH,
    INK,
    PLAIN_HPA_MARK,
    WARNING,
    Look,
    add_footnote,
    add_legend,
    heading,
    looks_of,
    paper_style,
    reaches,
    state_problems,
)
from capsim.report.table import spread
from capsim.text import one_line

_HPA: dict[str, Any] = {"linestyle": "none", "markersize": 5.5, **PLAIN_HPA_MARK}
_BETWEEN: dict[str, Any] = {"color": "0.5", "linewidth": 0.7, "markersize": 4}
_SAME_MISSES: dict[str, Any] = _HPA | {"marker": "X"}
_JOIN: dict[str, Any] = {"alpha": 0.25, "linewidth": 4.5, "solid_capstyle": "butt", "zorder": 1.8}
_INVALID: dict[str, Any] = {"color": WARNING, "linestyle": "none", "marker": "x", "markersize": 9, "zorder": 5}
_LINEAR_BELOW = 0.1
"""Percent. A logarithmic axis has no place for zero misses."""


def trade_off_figure(records: Sequence[Record], title: str | None = None) -> Figure:
    """Raises InputError for runs that cannot be compared."""
    if not records:
        raise InputError("There is no run to draw. Name a CSV that has its .json beside it.")
    verdict = judge(records)
    arms, (name, rivals) = verdict.arms, _rivals(verdict)
    # The upright is the whole run's misses, so a saving at the worst window's has no place on it.
    savings = {
        arm.name: contest.best.saving
        for arm, contest in verdict.contests
        if _percent_missed(arm) and arm.mean("cost_a_month") and not verdict.slo.window
    }
    with paper_style():
        figure = Figure(figsize=(COLUMN_WIDTH, 2.8))
        axes = figure.subplots()
        keys: list[tuple[Artist, str]] = []
        places = [(arm.mean("cost_a_month"), arm.mean("slo_miss_ratio")) for arm in arms]
        for arm, look in zip(arms, looks_of(arm.records[0].mode for arm in arms), strict=True):
            place = places.pop(0)
            keys.append((_draw_mode(axes, arm, look, layers_above=places.count(place)), _label(arm)))
            if rival := rivals.get(arm.name):
                _draw_rival(axes, arm, rival, name, look.colour)
            if saving := savings.get(arm.name):
                _draw_saving(axes, arm, saving.mean, look.colour)
        _scale(axes, arms, rivals)
        if any(savings.values()):
            keys.append((Line2D([], [], color=INK, **_SAME_MISSES), "best rival at equal misses (simulated)"))
        if rivals:
            keys.append((Line2D([], [], color=INK, **_HPA), f"{name} at equal cost (simulated)"))
            keys.append((Line2D([], [], linestyle=":", marker=".", **_BETWEEN), "the two settings it lies between"))
        rows = add_legend(figure, keys, 3, columnspacing=1, handletextpad=0.3)
        figure.set_figheight(figure.get_figheight() + 0.15 * rows)
        names = dict.fromkeys(record.scenario.name for record in records)
        figure.suptitle(heading(", ".join(names) if title is None else title, ORIGIN[records[0].backend]))
        state_problems(
            figure,
            [(f"{arm.name}, seed {run.seed}", run.problems) for arm in arms for run in arm.records if not run.valid],
        )
        add_footnote(figure, _notes(verdict, rivals))
    return figure


def _rivals(verdict: Verdict) -> tuple[str, dict[str, AtEqualCost]]:
    """Of one kind, and its name: the best, or else the CPU-only HPAs that the runs were saved with."""
    if verdict.contests:
        name, found = "best rival", [(arm, contest.best.at_cost) for arm, contest in verdict.contests]
    else:
        name, found = "CPU-only HPA", [(arm, hpa.at_cost) for arm, hpa in verdict.cpu_hpas]
    return name, {arm.name: at_cost for arm, at_cost in found if at_cost and _percent_missed(arm)}


def _percent_missed(arm: ArmRuns) -> Interval | None:
    misses = arm.interval("slo_miss_ratio")
    return misses and misses.scaled(100)


def _draw_mode(axes: Axes, arm: ArmRuns, look: Look, layers_above: int) -> Line2D:
    """Returns its key. A mark that later modes will cover is larger."""
    marker, size = ("*", 8) if arm.is_bound else (look.marker, 4.5)
    style: dict[str, Any] = {"color": look.colour, "marker": marker, "linestyle": "none"}
    if (misses := _percent_missed(arm)) and (cost := arm.interval("cost_a_month")):
        across, upright = (reaches([cost]), reaches([misses], most=100)) if len(arm.records) > 1 else (None, None)
        size_drawn = size + 5 * layers_above
        axes.errorbar(
            cost.mean, misses.mean, upright, across, elinewidth=1, ms=size_drawn, zorder=4, label=arm.name, **style
        )
        if not arm.valid:
            axes.plot(cost.mean, misses.mean, **_INVALID)
    return Line2D([], [], markersize=size, **style)


def _draw_rival(axes: Axes, arm: ArmRuns, rival: AtEqualCost, name: str, colour: str) -> None:
    cost, percent = rival.cost_a_month, 100 * rival.misses.mean
    cheaper, dearer = ((money, 100 * ratio) for money, ratio in rival.ends)
    axes.plot(*np.transpose([cheaper, (cost, percent), dearer]), zorder=2, linestyle=":", **_BETWEEN)
    axes.plot(*np.transpose([cheaper, dearer]), zorder=4.5, linestyle="none", marker=".", **_BETWEEN)
    # The two intervals lie on the same upright, so what joins the marks is wide and pale behind them.
    own = 100 * (arm.mean("slo_miss_ratio") or 0)
    axes.plot([cost, cost], [own, percent], color=colour, **_JOIN)
    bar = reaches([rival.misses.scaled(100)], most=100) if len(arm.records) > 1 else None
    label = f"{name} at the cost of {arm.name}"
    axes.errorbar(cost, percent, bar, color=colour, ecolor=INK, elinewidth=0.5, zorder=3, label=label, **_HPA)


def _draw_saving(axes: Axes, arm: ArmRuns, saving: float, colour: str) -> None:
    cost, percent = arm.mean("cost_a_month") or 0, 100 * (arm.mean("slo_miss_ratio") or 0)
    theirs = cost / (1 - saving)
    axes.plot([cost, theirs], [percent, percent], color=colour, **_JOIN)
    axes.plot(theirs, percent, color=colour, zorder=3, **_SAME_MISSES)


def _scale(axes: Axes, arms: Sequence[ArmRuns], rivals: Mapping[str, AtEqualCost]) -> None:
    """Logarithmic where a linear axis would press several marks flat against zero."""
    marks = [misses.mean for arm in arms if (misses := _percent_missed(arm))]
    marks += [100 * rival.misses.mean for rival in rivals.values()]
    top = axes.dataLim.y1 if marks and axes.dataLim.y1 > 0 else 1
    flat = [mark for mark in marks if mark < top / 30]
    if top > 1 and len(flat) > 1 and max(flat) > 0:
        axes.set_yscale("symlog", linthresh=_LINEAR_BELOW, linscale=0.4)
        axes.set_ylim(-0.3 * _LINEAR_BELOW, 1.4 * top)
    else:
        axes.set_ylim(-0.05 * top, 1.07 * top)
    if marks:
        left, right = axes.dataLim.intervalx
        margin = max(0.07 * (right - left), 0.02 * right) or 1
        axes.set_xlim(left - margin, right + margin)
    axes.xaxis.set_major_locator(MaxNLocator(4 if axes.get_xlim()[1] >= 1e6 else 5, steps=(1, 2, 2.5, 5, 10)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axes.set(xlabel="Cost a month", ylabel="SLO misses (%)")


def _saving(arm: ArmRuns, saving: Interval) -> str:
    return f"{_label(arm)} {spread(saving, '+z.1f', 100)} %"


def _label(arm: ArmRuns) -> str:
    mode = arm.records[0].mode
    return one_line(mode)[:30] + arm.label.removeprefix(mode)


def _notes(verdict: Verdict, rivals: Mapping[str, AtEqualCost]) -> Iterator[str]:
    arms = verdict.arms
    if savings := [_saving(arm, one.best.saving) for arm, one in verdict.contests if one.best.saving and arm.valid]:
        yield f"Saving at equal misses{in_worst_window(verdict.slo)}: {'; '.join(savings)}."
    fewest, most = min(len(arm.seeds) for arm in arms), max(len(arm.seeds) for arm in arms)
    if most == 1:
        seeds = {arm.seeds[0] for arm in arms}
        yield f"One run each{f' (seed {min(seeds)})' * (len(seeds) == 1)}, so there is no interval."
    else:
        yield f"Means of {f'{fewest} to ' * (fewest < most)}{most} seeds, with 95 % intervals."
        if fewest == 1:
            yield "One seed gives none."
    slo = arms[0].records[0].scenario.slo
    yield f"A request misses if it fails or takes over {slo.latency * 1000:,.10g} ms."
    if any(arm.is_bound for arm in arms):
        yield "A clairvoyant mode knows the load in advance, and cannot be deployed."
    drawn = verdict.contests or verdict.cpu_hpas
    if rivals and not verdict.contests:
        yield "The CPU-only HPA keeps its own behavior, so it is a weak rival."
    if any(one.is_hindsight_floor for _, one in drawn) or any(one.has_hindsight for _, one in verdict.contests):
        yield "A rival here has its minimum raised in hindsight."
    if drawn and (alone := [_label(arm) for arm in arms if arm.name not in rivals]):
        yield f"No rival was matched to the cost of {', '.join(alone)}."
    if idle := [_label(arm) for arm in arms if not _percent_missed(arm)]:
        yield f"Not drawn, for lack of requests: {', '.join(idle)}."
    yield verdict.cost_basis
    yield from cost_caveats([arm.scenario for arm in arms])
