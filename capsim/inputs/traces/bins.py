"""Rates over consecutive stretches of time: the one shape that every format is reduced to."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from capsim.scenario.curve import Floats, LoadCurve, Mask

RESOLUTION = 1e-6
"""A float holds a calendar time to about this many seconds, so closer times are the same time."""


@dataclass(frozen=True, eq=False)
class Bins:
    """`rates[i]` requests a second from `edges[i]` to `edges[i + 1]`. NaN is unknown."""

    edges: Floats
    rates: Floats
    estimated: Mask | None = None
    """The bins that have a rate although something in them was not observed."""

    @property
    def start(self) -> float:
        return float(self.edges[0])

    @property
    def end(self) -> float:
        return float(self.edges[-1])

    @property
    def widths(self) -> Floats:
        return np.diff(self.edges)

    @property
    def centres(self) -> Floats:
        return self.edges[:-1] + self.widths / 2

    def between(self, start: float, end: float) -> Self:
        """The stretch from `start` to `end`. A bin that is cut keeps its rate."""
        inner = self.edges[(self.edges > start + RESOLUTION) & (self.edges < end - RESOLUTION)]
        first = min(int(np.searchsorted(self.edges, start + RESOLUTION, side="right")), len(self.rates)) - 1
        return type(self)(np.concatenate([[start], inner, [end]]), self.rates[first : first + len(inner) + 1])

    @property
    def unobserved(self) -> Mask:
        unknown = np.isnan(self.rates)
        return unknown if self.estimated is None else unknown | self.estimated

    def stretches(self, chosen: Mask) -> Floats:
        """The start and the end of each run of chosen bins, one a row."""
        return self.edges[np.flatnonzero(np.diff(chosen, prepend=False, append=False))].reshape(-1, 2)

    def trimmed(self) -> Self:
        """Without the unknown bins at either end."""
        known = np.flatnonzero(~np.isnan(self.rates))
        first, end = known[0], known[-1] + 1
        return type(self)(self.edges[first : end + 1], self.rates[first:end], self.unobserved[first:end])

    def bridged(self) -> Self:
        """With each unknown bin on the straight line between its known neighbours."""
        known, centres = ~np.isnan(self.rates), self.centres
        return type(self)(self.edges, np.interp(centres, centres[known], self.rates[known]))

    def resampled(self, edges: Floats) -> Self:
        """The mean of what is known within each new bin."""
        cuts = np.union1d(edges, self.edges)
        middles, widths = (cuts[:-1] + cuts[1:]) / 2, np.diff(cuts)
        inside = (middles > max(self.start, edges[0])) & (middles < min(self.end, edges[-1]))
        inside &= widths > 2 * RESOLUTION
        middles, widths = middles[inside], widths[inside]
        rates = self.rates[np.searchsorted(self.edges, middles) - 1]
        known = ~np.isnan(rates)
        target, size = np.searchsorted(edges, middles[known]) - 1, len(edges) - 1
        seconds = np.bincount(target, widths[known], size)
        requests = np.bincount(target, (rates * widths)[known], size)
        return type(self)(edges, requests / np.where(seconds > 0, seconds, np.nan))

    def as_curve(self) -> LoadCurve:
        """Linear between bin centres, and flat in the outer half bins."""
        times = np.concatenate([[self.start], self.centres, [self.end]]) - self.start
        return LoadCurve(times, np.concatenate([self.rates[:1], self.rates, self.rates[-1:]]), epoch=self.start)
