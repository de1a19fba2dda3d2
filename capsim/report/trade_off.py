"""The trade-off figure: each mode's SLO misses against its cost, over the frontier of the best plain HPAs."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator

from capsim.analysis.comparable import ArmRuns, in_worst_window, slo_title
from capsim.analysis.money import cost_caveats
from capsim.analysis.statistics import Interval, least_miss_ratio
from capsim.analysis.verdict import Verdict, judge
from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.records.record import ORIGIN, Record
from capsim.report.figures import (
    COLUMN_WIDTH,
    INK,
    OWN_MARK,
    SLO_LIMIT,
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
from capsim.report.point_labels import PointLabel, label_points
from capsim.report.rival_frontiers import RivalFrontier, rival_frontiers
from capsim.scenario.service import Slo
from capsim.text import one_line

_SETTING: dict[str, Any] = {"marker": "o", "markersize": 2.2, "markeredgewidth": 0}
_GAP: dict[str, Any] = {"linestyle": (0, (2, 2)), "linewidth": 0.9}
_INVALID: dict[str, Any] = {"color": WARNING, "marker": "x", "markersize": 9, "zorder": 5}
_CLAIRVOYANT = "0.5"
_WIDE_GAP = 1.15
"""The ratio of two neighbours' costs, past which the line between them is dashed."""


class _Mode(NamedTuple):
    arm: ArmRuns
    look: Look
    cost: Interval
    percent: Interval

    @property
    def point(self) -> tuple[float, float]:
        return self.cost.mean, self.percent.mean


def trade_off_figure(records: Sequence[Record], title: str | None = None) -> Figure:
    """Raises InputError for runs that cannot be compared."""
    if not records:
        raise InputError("There is no run to draw. Name a CSV that has its .json beside it.")
    verdict = judge(records)
    return draw_trade_off(verdict, verdict.scenario if title is None else title)


def draw_trade_off(verdict: Verdict, title: str | None) -> Figure:
    """With no title it is for a page, which gives the heading, the invalid runs and the notes as text."""
    modes, frontiers = _modes(verdict), rival_frontiers(verdict)
    with paper_style():
        figure = Figure(figsize=(COLUMN_WIDTH, 2.35 if title is None else 2.7))
        axes = figure.subplots()
        keys: list[tuple[Artist, str]] = []
        for place, mode in enumerate(modes):
            _draw_mode(axes, mode, layers_above=sum(later.point == mode.point for later in modes[place + 1 :]))
        _scale(axes, modes, frontiers, verdict.slo)
        colours = {mode.arm.name: mode.look.colour for mode in modes}
        for one in frontiers:
            colour, whose = INK, ""
            if len(frontiers) > 1:
                colour, whose = colours.get(one.arms[0].name, INK), f" for {_label(one.arms[0])}"
            _draw_frontier(axes, one, colour)
            keys.append((Line2D([], [], color=colour, linewidth=1, **_SETTING), f"{one.name}{whose} (simulated)"))
        axes.axhline(100 * verdict.slo.allowed_misses, **SLO_LIMIT)
        keys.append((Line2D([], [], **SLO_LIMIT), f"SLO limit ({100 * verdict.slo.allowed_misses:.10g} %)"))
        figure.set_figheight(figure.get_figheight() + 0.15 * add_legend(figure, keys, 2, columnspacing=1.2))
        if title is not None:
            figure.suptitle(heading(title, ORIGIN[verdict.backend]))
            invalid = [(arm, run) for arm in verdict.arms for run in arm.records if not run.valid]
            state_problems(figure, [(f"{arm.name}, seed {run.seed}", run.problems) for arm, run in invalid])
            add_footnote(figure, trade_off_notes(verdict))
        label_points(axes, [_point_label(mode) for mode in modes])
    return figure


def _modes(verdict: Verdict) -> list[_Mode]:
    """Those that had requests. The misses are those that the SLO limits, and at which a saving is measured."""
    measure = "worst_window_miss_ratio" if verdict.slo.window else "slo_miss_ratio"
    return [
        _Mode(arm, look._replace(colour=_CLAIRVOYANT) if arm.is_bound else look, cost, misses.scaled(100))
        for arm, look in zip(verdict.arms, looks_of(arm.records[0].mode for arm in verdict.arms), strict=True)
        if (misses := arm.interval(measure)) and (cost := arm.interval("cost_a_month"))
    ]


def _is_own(arm: ArmRuns) -> bool:
    return arm.name == REACTIVE.name


def _draw_mode(axes: Axes, mode: _Mode, layers_above: int) -> None:
    """A mark that later modes will cover is larger."""
    arm, look = mode.arm, mode.look
    marker, size = ("*", 8) if arm.is_bound else (look.marker, 5)
    bars = (reaches([mode.percent], most=100), reaches([mode.cost])) if len(arm.records) > 1 else (None, None)
    style: dict[str, Any] = {"color": look.colour, "marker": marker, "markersize": size + 3 * layers_above}
    axes.errorbar(*mode.point, *bars, linestyle="none", elinewidth=0.9, zorder=4, label=arm.name, **style)
    for extra in [OWN_MARK] * _is_own(arm) + [_INVALID] * (not arm.valid):
        axes.plot(*mode.point, linestyle="none", **extra)


def _point_label(mode: _Mode) -> PointLabel:
    if _is_own(mode.arm):
        noun = "HPA" if mode.arm.scenario.is_on_hpa else "autoscaler"
        return PointLabel(
            f"your {noun}\n({REACTIVE.name}{', invalid' * (not mode.arm.valid)})", mode.point, "black", "bold"
        )
    red, green, blue = 0.75 * np.array(to_rgb(mode.look.colour))  # the lighter colours are too faint for type
    return PointLabel(_label(mode.arm), mode.point, to_hex((red, green, blue)))


def _draw_frontier(axes: Axes, frontier: RivalFrontier, colour: str) -> None:
    points = [(one.cost_a_month, 100 * one.miss_ratio) for one in frontier.settings]
    axes.plot(*np.transpose(points), color=colour, linestyle="none", zorder=4.5, label=frontier.name, **_SETTING)
    for left, right in pairwise(points):
        # Part of a node buys nothing. Without pools the verdict interpolates, which is a curve on a logarithmic axis.
        path = [left, (right[0], left[1]), right] if frontier.arms[0].scenario.node_pools else np.linspace(left, right)
        style = _GAP if right[0] > _WIDE_GAP * left[0] else {"linewidth": 1}
        axes.plot(*np.transpose(path), color=colour, zorder=2, **style)


def _scale(axes: Axes, modes: Sequence[_Mode], frontiers: Sequence[RivalFrontier], slo: Slo) -> None:
    """To the modes, the SLO's limit and the settings next to them. A frontier may run on to many times their cost."""
    limit = 100 * slo.allowed_misses
    for one in frontiers:
        points = np.array([(setting.cost_a_month, 100 * setting.miss_ratio) for setting in one.settings])
        places = [np.searchsorted(points[:, 0], mode.cost.mean) for mode in modes]
        places += [np.searchsorted(-points[:, 1], -misses) for misses in (limit, *(mode.point[1] for mode in modes))]
        near = points[max(0, min(places) - 1) : max(places) + 1]
        axes.update_datalim(near[near[:, 0] <= 3 * max((mode.cost.mean for mode in modes), default=0)])
    if modes:
        left, right = axes.dataLim.intervalx
        margin = max(0.12 * (right - left), 0.03 * right) or 1
        axes.set_xlim(left - margin, right + margin)
    bottom, top = (min(limit, axes.dataLim.y0), max(limit, axes.dataLim.y1)) if modes else (0, limit)
    flat = [mark for mark in (limit, *(mode.percent.mean for mode in modes)) if mark < top / 12]
    if len(flat) > 1 and max(flat) > 0:  # a linear axis would press them together, and a logarithmic one has no zero
        least = 100 * least_miss_ratio(slo.allowed_misses)
        axes.set_yscale("symlog", linthresh=least, linscale=0.4)
        axes.set_ylim(bottom / 1.6 if bottom > 2 * least else -0.4 * least, 1.6 * top)
        ticks = [factor * 10.0**power for power in range(-6, 3) for factor in (1, 3)]
        axes.yaxis.set_major_locator(FixedLocator([0, *(tick for tick in ticks if 0.99 * least <= tick <= 100)]))
    else:
        axes.set_ylim(-0.06 * top, 1.12 * top)
    axes.xaxis.set_major_locator(MaxNLocator(4 if axes.get_xlim()[1] >= 1e6 else 5, steps=(1, 2, 2.5, 5, 10)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    scale = ", log scale" * (axes.get_yscale() == "symlog")
    axes.set(xlabel="Cost a month", ylabel=f"SLO misses (%{scale})" + in_worst_window(slo).replace(" ", "\n", 1))


def _label(arm: ArmRuns) -> str:
    mode = arm.records[0].mode
    return one_line(mode)[:30] + arm.label.removeprefix(mode)


def trade_off_notes(verdict: Verdict) -> Iterator[str]:
    arms, frontiers = verdict.arms, rival_frontiers(verdict)
    if frontiers:
        yield "Lower left is better. Each dot on the line is a simulated setting. The line is dashed across wide gaps."
    elif not any(arm.has_saved_rival for arm in arms):
        yield "Lower left is better. --equal-cost adds the frontier of the best plain HPAs."
    if not all(one.is_whole for one in frontiers):
        yield "Only the settings next to each mode were saved; --equal-cost adds the rest."
    if any(arm.has_stale_rival for arm in arms):
        yield "Rivals that were saved for other seeds are left out; --equal-cost searches anew."
    fewest, most = min(len(arm.seeds) for arm in arms), max(len(arm.seeds) for arm in arms)
    if most == 1:
        seeds = {arm.seeds[0] for arm in arms}
        yield f"One run each{f' (seed {min(seeds)})' * (len(seeds) == 1)}, so there is no interval."
    else:
        yield f"Means of {f'{fewest} to ' * (fewest < most)}{most} seeds, with 95 % intervals."
        if fewest == 1:
            yield "One seed gives none."
    yield f"The SLO is {slo_title(verdict.slo)}, and a request misses it if it fails or is slower."
    if any(arm.is_bound for arm in arms):
        yield "A clairvoyant mode knows the load in advance, and cannot be deployed."
    if frontiers and not verdict.contests:
        yield "The CPU-only HPA keeps its own behavior, so it is a weak rival."
    drawn = verdict.contests or verdict.cpu_hpas
    if any(one.is_hindsight_floor for _, one in drawn) or any(one.has_hindsight for _, one in verdict.contests):
        yield "A rival here has its minReplicas raised knowing the traffic."
    if idle := [_label(arm) for arm in arms if not arm.values("slo_miss_ratio")]:
        yield f"Not drawn, for lack of requests: {', '.join(idle)}."
    yield verdict.cost_basis
    yield from cost_caveats([arm.scenario for arm in arms])
