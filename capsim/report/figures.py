"""What every figure shares: a style fit for one column of a paper, the look of each mode, and saving."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from capsim.analysis.statistics import Interval
from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.scenario.curve import Floats
from capsim.text import one_line

PLAIN_HPA_MARK: dict[str, Any] = {"marker": "D", "markerfacecolor": "white", "markeredgewidth": 0.9}
"""Of the rival at a mode's cost. No mode is a diamond."""
_MARKERS = "os^vPh<"
COLUMN_WIDTH = 3.5
"""Inches. Figures are drawn at the size they are printed, so that 8 pt type stays 8 pt."""
COLOURS = ("#E69F00", "#0072B2", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
"""Okabe and Ito's colour-blind safe palette, in an order whose neighbours differ in grey too."""
DASHES = ((0, (4, 1.2)), "solid", (0, (5, 1, 1, 1)), (0, (2, 1)), (0, (7, 2)), (0, (3, 1, 1, 1, 1, 1)))
INK = "0.25"
WARNING = "#a00000"
SLO_LIMIT: dict[str, Any] = {"color": WARNING, "linestyle": (0, (5, 2)), "linewidth": 0.7}
OWN_MARK: dict[str, Any] = {"marker": "o", "markersize": 10, "markerfacecolor": "none", "color": "black", "zorder": 5}
"""A ring round the autoscaler that the user has today."""
_STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 9,
    "legend.fontsize": 7,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "0.92",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.2,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    "savefig.dpi": 300,
    "pdf.fonttype": 42,  # embedded TrueType: publishers refuse the default Type 3
    "svg.fonttype": "path",
    "text.parse_math": False,  # a user's $ is a dollar sign
}
_FORMATS = (".png", ".svg", ".pdf")
_MOST_NOTICES = 4


class Look(NamedTuple):
    colour: str
    dashes: Any
    """A line style of matplotlib's."""
    marker: str


def looks_of(modes: Iterable[str]) -> list[Look]:
    """The first look is kept for `reactive`, so that no other mode passes for it where it is absent."""
    names, others = list(modes), count(1)
    reactive = names.index(REACTIVE.name) if REACTIVE.name in names else None
    return [_look(0 if place == reactive else next(others)) for place in range(len(names))]


def _look(number: int) -> Look:
    lap, place = divmod(number, len(COLOURS))
    dashes = DASHES[(place + lap) % len(DASHES)]  # a colour that comes round again has other dashes
    return Look(COLOURS[place], dashes, _MARKERS[number % len(_MARKERS)])


@contextmanager
def paper_style() -> Iterator[None]:
    with mpl.rc_context(_STYLE):
        yield


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot tell a figure format from {path}. End the name in .png, .svg or .pdf.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the figure.")


def save_figure(figure: Figure, path: Path) -> None:
    check_figure_path(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with paper_style():
            figure.savefig(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place for the figure.") from error


def heading(title: str, origin: str) -> str:
    """A user's title, wrapped to a column, with where the data came from."""
    title = one_line(title).strip()
    return textwrap.fill(f"{title} ({origin})" if title else origin.capitalize(), 48)


def state_problems(figure: Figure, invalid_runs: Sequence[tuple[str, Sequence[str]]]) -> None:
    """A figure travels without its table, so it says itself why a run is not to be trusted."""
    notices = [one_line(f"{run}: {'; '.join(problems) or 'no cause is given'}") for run, problems in invalid_runs]
    if len(notices) > _MOST_NOTICES:
        notices[_MOST_NOTICES - 1 :] = [f"{len(notices) - _MOST_NOTICES + 1} more runs are invalid"]
    if lines := [line for notice in notices for line in textwrap.wrap(notice, 54, max_lines=6, placeholder=" ...")]:
        figure.axes[0].set_title("\n".join(lines), loc="left", fontsize=7, color=WARNING)
        figure.set_figheight(figure.get_figheight() + 0.12 * len(lines))


def add_legend(figure: Figure, keys: Sequence[tuple[Artist, str]], most_columns: int, **spacing: Any) -> int:
    """Below the panels, in as many columns as fit. Returns the number of its rows."""
    for columns in range(min(most_columns, len(keys)), 0, -1):
        # The labels are set afterwards, since matplotlib may drop one that begins with an underscore.
        legend = figure.legend(
            [key for key, _ in keys], ["label"] * len(keys), loc="outside lower center", ncols=columns, **spacing
        )
        for text, (_, label) in zip(legend.get_texts(), keys, strict=True):
            text.set_text(label)
        if columns == 1 or legend.get_window_extent().width <= figure.bbox.width:
            break
        legend.remove()
    return -(-len(keys) // columns)


def add_footnote(figure: Figure, sentences: Iterable[str]) -> None:
    """Small type below all else, for which the figure grows. It comes last, once the legend and the height are set."""
    text = re.sub(r"(?<=\d) (?=%|ms\b)", "\N{NO-BREAK SPACE}", one_line(" ".join(sentences)))
    if not (lines := textwrap.wrap(text, int(20 * figure.get_figwidth()), max_lines=20, placeholder=" …")):
        return
    inches = 0.04 + 0.103 * len(lines)
    figure.set_figheight(figure.get_figheight() + inches)
    share = inches / figure.get_figheight()
    taken = share
    for legend in figure.legends:  # the layout makes no room for one that has been moved
        legend.set_bbox_to_anchor((0, share, 1, 1 - share))
        taken += (legend.get_window_extent().height / figure.dpi + 0.08) / figure.get_figheight()
    figure.set_layout_engine(ConstrainedLayoutEngine(rect=(0, taken, 1, 1 - taken)))
    figure.text(0.5, share, "\n".join(lines), ha="center", va="top", fontsize=6, color=INK)


def reaches(intervals: Sequence[Interval], most: float = np.inf, least: float = 0) -> Floats:
    """How far error bars go down and up. They stop at `least` and at `most`, which the measure cannot pass."""
    means, lows, highs = np.array(intervals, dtype=np.float64).T
    return np.nan_to_num([means - np.maximum(lows, least), np.minimum(highs, most) - means]).clip(min=0)


def time_axis(duration: float) -> tuple[float, str]:
    """The unit, in seconds, that suits a run this long, and the axis label."""
    for seconds, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if duration > 3 * seconds:
            return seconds, f"Time ({unit})"
    return 1, "Time (s)"


def log_scale(axes: Axes) -> None:
    """A logarithmic y axis in plain numbers, with at least two labelled ticks. An empty one stays linear."""
    if 0 < axes.dataLim.y0 <= axes.dataLim.y1 < np.inf:
        low, high = axes.dataLim.y0 / 1.5, axes.dataLim.y1 * 1.8
        axes.set(yscale="log", ylim=(min(low, high / 20), high))
        if high < 100 * low:
            axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
        axes.yaxis.set_minor_formatter(NullFormatter())


def thin_band(x: Floats, low: Floats, high: Floats, stretches: int = 1000) -> tuple[Floats, Floats, Floats]:
    """Few enough points to fill between: each stretch at its widest."""
    firsts = np.arange(0, len(x), -(-len(x) // stretches))
    return x[firsts], np.fmin.reduceat(low, firsts), np.fmax.reduceat(high, firsts)


def thin(x: ArrayLike, y: ArrayLike, stretches: int = 1000) -> tuple[Floats, Floats]:
    """Few enough points to draw: the two ends, and the lowest and highest of each stretch, so no peak is lost."""
    xs, ys = np.asarray(x, dtype=np.float64), np.asarray(y, dtype=np.float64)
    if len(ys) <= 2 * stretches:
        return xs, ys
    length = -(-len(ys) // stretches)
    padded = np.pad(ys, (0, -len(ys) % length), constant_values=np.nan).reshape(-1, length)
    unknown, firsts = np.isnan(padded), np.arange(len(padded)) * length
    lowest = firsts + np.where(unknown, np.inf, padded).argmin(axis=1)
    highest = firsts + np.where(unknown, -np.inf, padded).argmax(axis=1)
    keep = np.unique(np.concatenate([[0, len(ys) - 1], lowest, highest]))
    return xs[keep], ys[keep]
