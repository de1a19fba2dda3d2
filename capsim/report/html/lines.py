"""A run's columns as the points of a chart. An unknown value, or a missing row, is a gap."""

from typing import TypedDict

import numpy as np

from capsim.records.reading import RunFiles
from capsim.records.rows import ROW_SECONDS
from capsim.report.figures import thin
from capsim.scenario.curve import Floats

STRETCHES = 10_000
"""`thin` leaves twice this many points alone, and a day has 17,280."""


class Line(TypedDict):
    times: list[float]
    values: list[float | None]
    stretch: float
    """The most seconds that one lowest and one highest point stand for. 0 if the line is not thinned."""


def measured_line(report: RunFiles, column: str) -> Line:
    """A column that changes with every row. A long one keeps the lowest and highest value of each stretch."""
    times, values = _with_gaps(report, column)
    kept_times, kept_values = thin(times, values, STRETCHES)
    if len(kept_times) == len(times):
        return _line(times, values, stretch=0)
    edges = np.r_[times[:: -(-len(times) // STRETCHES)], times[-1]]
    return _line(kept_times, kept_values, stretch=float(np.diff(edges).max()))


def held_line(report: RunFiles, column: str) -> Line:
    """A column that holds its value, as a count of pods does. Its changes say it all, so it is never thinned."""
    times, values = _with_gaps(report, column)
    same = (values[1:] == values[:-1]) | (np.isnan(values[1:]) & np.isnan(values[:-1]))
    keep = np.r_[True, ~same]
    keep[-1] = True
    return _line(times[keep], values[keep], stretch=0)


def event_line(report: RunFiles, column: str) -> Line:
    """A column that counts rare events: only the rows that have any."""
    counts = report.column(column)
    return _line(report.column("elapsed_s")[counts > 0], counts[counts > 0], stretch=0)


def _with_gaps(report: RunFiles, column: str) -> tuple[Floats, Floats]:
    times = report.column("elapsed_s")
    after = np.flatnonzero(np.diff(times) > 1.5 * ROW_SECONDS) + 1
    gap_ends = times[after] - ROW_SECONDS
    # Both ends of a gap are marked, so that neither neighbour's value is read into it.
    places, edges = np.repeat(after, 2), np.c_[np.minimum(times[after - 1] + ROW_SECONDS, gap_ends), gap_ends].ravel()
    return np.insert(times, places, edges), np.insert(report.column(column), places, np.nan)


def _line(times: Floats, values: Floats, stretch: float) -> Line:
    known = [value if value == value else None for value in values.tolist()]
    return Line(times=times.tolist(), values=known, stretch=stretch)
