"""Names beside the points of a figure, each where it covers least."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.transforms import Bbox

from capsim.scenario.curve import Floats

_DISTANCES = (7, 14, 24, 36, 50)
"""In points. Past the first, a line leads from the name to its mark."""
_DIRECTIONS = ((1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1), (0, 1), (0, -1))


class PointLabel(NamedTuple):
    text: str
    point: tuple[float, float]
    colour: str
    weight: str = "normal"


def label_points(axes: Axes, labels: Sequence[PointLabel]) -> None:
    """It comes last, once the layout is final. The first label has the first choice."""
    axes.figure.canvas.figure.draw_without_rendering()
    pixels, room = axes.figure.dpi / 72, axes.bbox.padded(-1)
    marks = axes.transData.transform(np.reshape([label.point for label in labels], (-1, 2)))
    taken = [Bbox([mark, mark]).padded(4 * pixels) for mark in marks]
    taken += [text.get_window_extent() for text in axes.texts]
    ink = _along(_drawn_lines(axes))
    for label, mark in zip(labels, marks, strict=True):
        text = axes.annotate(
            label.text,
            label.point,
            xytext=(0, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            color=label.colour,
            fontsize=7,
            fontweight=label.weight,
            bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.7, "pad": 0.3},
            zorder=6,
            in_layout=False,
        )
        half, choices = np.divide(text.get_window_extent().size, 2), []
        others = marks[np.hypot(*(marks - mark).T) > pixels]
        for distance, direction in product(_DISTANCES, np.array(_DIRECTIONS)):
            edge = mark + distance * pixels * direction / np.hypot(*direction)
            centre = edge + half * direction
            box, leader = Bbox([centre - half, centre + half]), _along([np.array([mark, edge])])[8:]
            is_outside = not (room.contains(*box.min) and room.contains(*box.max))
            crossed = sum(other.count_contains(leader) for other in taken if not other.contains(*mark))
            is_ambiguous = distance == _DISTANCES[0] and box.padded(8 * pixels).count_contains(others) > 0
            cost = 2000 * is_outside + 500 * box.count_overlaps(taken) + 25 * is_ambiguous + 3 * crossed
            choices.append((cost + box.count_contains(ink) + distance, distance, centre, edge, box, leader))
        _, distance, centre, edge, box, leader = min(choices, key=lambda choice: choice[0])
        text.xyann = tuple((centre - mark) / pixels)
        taken.append(box.padded(pixels))
        if distance > _DISTANCES[0]:
            ends = axes.transData.inverted().transform([mark, edge])
            axes.plot(*ends.T, color=label.colour, linewidth=0.4, zorder=3, scalex=False, scaley=False)
            ink = np.r_[ink, leader]


def _drawn_lines(axes: Axes) -> list[Floats]:
    """The corners of each line and error bar, in pixels."""
    lines = [line.get_transform().transform(line.get_xydata()) for line in axes.lines if line.get_linestyle() != "None"]
    bars = [bar for one in axes.collections if isinstance(one, LineCollection) for bar in one.get_segments()]
    return [*lines, *(axes.transData.transform(bar) for bar in bars if len(bar))]


def _along(lines: Sequence[Floats]) -> Floats:
    """A point for each pixel of their length."""
    pieces = [
        np.linspace(start, end, 2 + int(min(np.hypot(*(end - start)), 2000)))
        for line in lines
        for start, end in pairwise(line)
    ]
    return np.concatenate([np.empty((0, 2)), *pieces])
