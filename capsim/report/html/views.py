"""Which runs are drawn together, and how: one seed at a time, and each arm always in the same style."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from capsim.report.figures import looks_of
from capsim.report.html.runs import NamedRun
from capsim.report.series import seed_order

LINE_WIDTH = 1.8
"""Pixels. matplotlib's dashes are multiples of it."""


class ArmStyle(NamedTuple):
    name: str
    colour: str
    dashes: list[float]
    """Pixels on and off. Empty for a solid line."""


@dataclass
class View:
    """At most one run of each arm."""

    label: str
    seed: int | None
    runs: dict[str, NamedRun]


def arm_styles(runs: Sequence[NamedRun]) -> dict[str, ArmStyle]:
    styles, modes = {}, {run.arm: run.mode for run in runs}
    for name, (colour, pattern, _) in zip(modes, looks_of(modes.values()), strict=True):
        dashes = [] if isinstance(pattern, str) else [round(length * LINE_WIDTH, 1) for length in pattern[1]]
        styles[name] = ArmStyle(name, colour, dashes)
    return styles


def group_by_seed(runs: Sequence[NamedRun]) -> list[View]:
    """A run without a record has no known seed, and joins the first view that lacks its arm."""
    views: list[View] = []
    counts: Counter[int | None] = Counter()
    for run in sorted(runs, key=seed_order):
        seed = run.record.seed if run.record else None
        view = next((view for view in views if run.arm not in view.runs and seed in (None, view.seed)), None)
        if view is None:
            counts[seed] += 1
            label = "seed unknown" if seed is None else f"seed {seed}"
            views.append(view := View(label + (f", run {counts[seed]}" if counts[seed] > 1 else ""), seed, {}))
        view.runs[run.arm] = run
    return views
