"""The results of `sweep` and `tune` as figures."""

import math
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator
from matplotlib.transforms import ScaledTranslation

from capsim.analysis.comparable import baseline_first
from capsim.analysis.statistics import Interval
from capsim.experiment.sweep.results import Sweep, SweptArm
from capsim.report.figures import (
    COLUMN_WIDTH,
    INK,
    PLAIN_HPA_MARK,
    Look,
    add_footnote,
    add_legend,
    log_scale,
    looks_of,
    paper_style,
    reaches,
    save_figure,
)
from capsim.report.search_tables import short_keys
from capsim.report.table import LEAST_MISSES
from capsim.scenario.curve import Floats
from capsim.text import one_line
from capsim.units import parse_duration, parse_quantity

_MOST_ROWS = 12
_MOST_TICKS = 10
_PANEL_WIDTH = 1.8
"""Inches, at the least."""
_HPA: dict[str, Any] = {"linestyle": "none", "markersize": 3.2, **PLAIN_HPA_MARK}
Measure = Callable[[SweptArm], Interval | None]


class _Along(NamedTuple):
    """The x axis of every panel."""

    axis: int
    places: dict[str, float]
    """Of each value as typed, from left to right."""
    scale: str | None
    """None for values that have no order, which are evenly spaced and not joined."""
    room: float = 1
    """A panel's width, as a share of that of one in three."""

    @property
    def spots(self) -> Floats:
        """The places, in proportion to where they are drawn."""
        places = np.array(list(self.places.values()), dtype=np.float64)
        return np.log(places) if self.scale == "log" else places


def plot_sweep(sweep: Sweep, path: Path) -> None:
    save_figure(sweep_figure(sweep), path)


def sweep_figure(sweep: Sweep) -> Figure:
    """Each measure along the key with the most values, with a row for each value of the others."""
    names = ["scenario", *short_keys(sweep.keys)]
    places = [_place(result) for result in sweep.results]
    values = [list(dict.fromkeys(column)) for column in zip(*places, strict=True)]
    along = max(range(len(names)), key=lambda axis: (len(values[axis]) > 1 and axis > 0, len(values[axis])))
    facets: dict[tuple[str, ...], list[SweptArm]] = {}
    for place, result in zip(places, sweep.results, strict=True):
        others = (f"{names[axis]}={value}" if axis else value for axis, value in enumerate(place) if axis != along)
        facets.setdefault(tuple(others), []).append(result)
    shown = list(facets.items())[:_MOST_ROWS]

    measures: dict[str, Measure] = {"SLO misses (%)": _misses, "Cost a month": lambda result: result.cost_a_month}
    if sweep.equal_cost:
        measures = {"Saving at equal misses (%)": _saving, **measures, "Miss factor at equal cost": _factor}
    x_axis = _lay_out(along, values[along])._replace(room=min(1, 3 / len(measures)))
    firsts = [results[0] for results in sweep.by_mode.values()]
    firsts = [firsts[place] for place in baseline_first([(first.mode.name, first.mode.is_bound) for first in firsts])]
    modes = [first.mode.name for first in firsts]
    looks = dict(zip(modes, looks_of(modes), strict=True))
    with paper_style():
        keys = [Line2D([], [], **_style(look, x_axis)) for look in looks.values()]
        labels = [_short(first.label, 30) for first in firsts]
        if any(result.at_cost for result in sweep.results):
            keys.append(Line2D([], [], color=INK, **_HPA))
            labels.append("best rival at that mode's cost")
        figure = Figure(figsize=(2 * COLUMN_WIDTH, 0.55 + 1.8 * len(shown)))
        grid = figure.subplots(len(shown), len(measures), squeeze=False)
        for row, (others_shown, results) in zip(grid, shown, strict=True):
            for axes, (label, measure) in zip(row, measures.items(), strict=True):
                _label_ticks(axes, x_axis)
                _draw(axes, results, measure, looks, x_axis)
                axes.set(
                    ylabel=label.replace(" at equal", "\nat equal"),
                    xlabel=_short(names[along], 40) + " (log scale)" * (x_axis.scale == "log"),
                )
            # A wide title would squeeze the panels, so a blank one keeps the room and the text stays out of the layout.
            row[0].set_title(" " * bool(others_shown))
            row[0].text(0, 1.06, _short(", ".join(others_shown), 90), transform=row[0].transAxes, in_layout=False)
        seeds = f"seed {sweep.seeds[0]}" if len(sweep.seeds) == 1 else f"mean of {len(sweep.seeds)} seeds"
        figure.suptitle(f"Simulated, {seeds}")
        slanted = 0.4 if grid[0][0].get_xticklabels()[0].get_rotation() else 0
        legend_rows = add_legend(figure, list(zip(keys, labels, strict=True)), 5)
        figure.set_figheight(figure.get_figheight() + 0.15 * legend_rows + slanted * len(shown))
        add_footnote(figure, _notes(sweep, len(facets)))
    return figure


def _notes(sweep: Sweep, rows: int) -> Iterator[str]:
    if rows > _MOST_ROWS:
        yield f"These are the first {_MOST_ROWS} of {rows:,} rows."
    if len(sweep.seeds) > 1:
        yield "Bars are 95 % intervals."
    if sweep.equal_cost:
        yield f"Saving and factor are against the best rival; the factor's interval is not drawn. {LEAST_MISSES}"
        if sweep.in_worst_window:
            yield f"The saving is at equal misses{sweep.in_worst_window}; the other panels are of the whole run."
        if any(result.is_unsure for result in sweep.results):
            yield "A hollow saving or factor has no winner."
        if not all(result.at_cost and result.saving for result in sweep.results):
            yield "There is no saving where no rival misses so little, and no factor where none has the mode's cost."
    yield sweep.cost_basis
    yield from sweep.caveats


def _lay_out(axis: int, values: Sequence[str]) -> _Along:
    if not (numbers := _numbers(values) if axis and len(values) > 1 else None):
        return _Along(axis, {value: place for place, value in enumerate(values)}, None)
    places = dict(sorted(zip(values, numbers, strict=True), key=lambda pair: pair[1]))
    is_wide = len(numbers) > 2 and 0 < 30 * min(numbers) < max(numbers) and np.median(numbers) < max(numbers) / 4
    return _Along(axis, places, "log" if is_wide else "linear")


def _numbers(values: Sequence[str]) -> list[float] | None:
    """If all are of one kind, and differ. `m` is minutes beside `30s`, and thousandths beside `1`."""
    for parse in (parse_duration, parse_quantity):
        with suppress(ValueError):
            numbers = [parse(value) for value in values]
            return numbers if len(set(numbers)) == len(numbers) else None
    return None


def _style(look: Look, along: _Along) -> dict[str, Any]:
    dashes = look.dashes if along.scale else "none"
    return {"color": look.colour, "linestyle": dashes, "marker": look.marker, "markersize": 3}


def _gap(along: _Along, marks: int) -> float:
    """Inches between the marks of one value, which together stay clear of the next value and of the panel's edge."""
    if along.scale is None:
        return min(0.08, 0.6 * along.room * _PANEL_WIDTH / len(along.places) / marks)
    nearest = float(np.diff(along.spots).min() / np.ptp(along.spots))
    return min(0.04, min(0.14, 0.6 * nearest) * along.room * _PANEL_WIDTH / marks)


def _draw(axes: Axes, results: Sequence[SweptArm], measure: Measure, looks: dict[str, Look], along: _Along) -> None:
    has_hpas = measure is _misses and any(result.at_cost for result in results)
    marks = [(mode, each) for mode in looks for each in ((measure, _hpa_misses) if has_hpas else (measure,))]
    gap = _gap(along, len(marks))
    for number, (mode, each) in enumerate(marks):
        own = {along.places[_place(result)[along.axis]]: result for result in results if result.mode.name == mode}
        if not (xs := sorted(own)):
            continue
        intervals = [each(own[x]) or Interval(math.nan, None, None) for x in xs]
        means = np.array([interval.mean for interval in intervals])
        least = -math.inf if measure is _saving else 0
        bars = reaches(intervals, most=100 if measure in (_misses, _saving) else math.inf, least=least)
        # Moved a little sideways, so that equal results do not hide each other.
        shift = ScaledTranslation(gap * (number - (len(marks) - 1) / 2), 0, axes.figure.dpi_scale_trans)
        style = _style(looks[mode], along) | (_HPA if each is _hpa_misses else {})
        style["transform"] = axes.transData + shift
        label = f"best rival at the cost of {mode}" if each is _hpa_misses else mode
        axes.errorbar(xs, means, bars if bars.any() else None, elinewidth=0.7, label=label, **style)
        axes.update_datalim(np.c_[xs * 2, np.r_[means - bars[0], means + bars[1]]])
        if measure in (_saving, _factor) and (unsure := [place for place, x in enumerate(xs) if own[x].is_unsure]):
            style.update(linestyle="none", markersize=4, markerfacecolor="white", zorder=3)
            axes.plot(np.take(xs, unsure), means[unsure], **style)
    if measure is _factor:
        axes.axhline(1, color="0.4", linewidth=0.6, zorder=1)
        log_scale(axes)
    elif measure is _saving:
        axes.axhline(0, color="0.4", linewidth=0.6, zorder=1)
        low, high = min(axes.dataLim.y0, -1), max(axes.dataLim.y1, 1)
        axes.set_ylim(low - 0.06 * (high - low), high + 0.06 * (high - low))
    else:
        top = axes.dataLim.y1 if 0 < axes.dataLim.y1 < math.inf else 1
        axes.set_ylim(-0.04 * top, 1.08 * top)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def _label_ticks(axes: Axes, along: _Along) -> None:
    """With the values as typed, less those that would touch the one before."""
    places, spots = np.array(list(along.places.values())), along.spots
    span = spots[-1] - spots[0]
    margin = 0.12 * span if along.scale else 0.5
    limits = np.array([spots[0] - margin, spots[-1] + margin])
    kept = [0]
    for index in range(1, len(spots)):
        if spots[index] - spots[kept[-1]] >= span / _MOST_TICKS:
            kept.append(index)
    values = list(along.places)
    labels = [textwrap.fill(_short(values[index], 60), 22) for index in kept]
    lengths = np.array([len(label) for label in labels])
    letters_apart = 26 * along.room * np.diff(spots[kept]) / np.ptp(limits)
    is_crowded = bool(((lengths[1:] + lengths[:-1]) / 2 > letters_apart).any())
    axes.set(xscale=along.scale or "linear", xlim=np.exp(limits) if along.scale == "log" else limits)
    axes.set_xticks(places[kept], labels, rotation=40 * is_crowded, ha="right" if is_crowded else "center")
    axes.xaxis.set_minor_locator(NullLocator())


def _misses(result: SweptArm) -> Interval | None:
    return _in_percent(result.misses)


def _hpa_misses(result: SweptArm) -> Interval | None:
    return _in_percent(result.at_cost.misses) if result.at_cost else None


def _saving(result: SweptArm) -> Interval | None:
    return _in_percent(result.saving)


def _in_percent(ratio: Interval | None) -> Interval | None:
    return ratio and Interval(100 * ratio.mean, ratio.low and 100 * ratio.low, ratio.high and 100 * ratio.high)


def _factor(result: SweptArm) -> Interval | None:
    return Interval(result.at_cost.factor.mean, None, None) if result.at_cost else None


def _place(result: SweptArm) -> tuple[str, ...]:
    return result.cell.scenario, *result.cell.values.values()


def _short(text: str, length: int) -> str:
    return one_line(text if len(text) <= length else f"{text[: length // 2]}…{text[-length // 2 + 1 :]}")
