"""Distributions of work and of the gaps between arrivals at one pod, as masses on a grid.

Time is in mean service times. Each law lists weighted points below a limit; whatever weight is missing lies beyond.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from capsim.control.queueing import Work
from capsim.scenario.curve import Floats

_POINTS = 2**16
_RARE = 1e-5
"""Below this share, a geometric gap is exponential to five digits."""


class Law(Protocol):
    def points(self, limit: float) -> tuple[Floats, Floats]:
        """Values, none above `limit`, and their probabilities."""


@dataclass(frozen=True)
class Constant:
    value: float

    def points(self, limit: float) -> tuple[Floats, Floats]:
        return np.array([min(self.value, limit)]), np.ones(1)


@dataclass(frozen=True)
class Erlang:
    """The sum of `stages` exponential times."""

    mean: float
    stages: int = 1

    def points(self, limit: float) -> tuple[Floats, Floats]:
        stages, rate = self.stages, self.stages / self.mean
        low = max(0, stages - 9 * math.sqrt(stages)) / rate
        high = (stages + 9 * math.sqrt(stages) + 20) / rate
        if limit <= low:
            return Constant(limit).points(limit)
        values, width = _midpoints(low, min(high, limit))
        log_density = (stages - 1) * np.log(rate * values) - rate * values - math.lgamma(stages) + math.log(rate)
        weights = np.exp(log_density) * width
        return values, weights / weights.sum() if high <= limit else weights


@dataclass(frozen=True)
class Geometric:
    """Ticks `tick` apart, each of which is an arrival with probability `share`."""

    tick: float
    share: float

    def points(self, limit: float) -> tuple[Floats, Floats]:
        if self.share < _RARE:
            return Erlang(self.tick / self.share).points(limit)
        ticks = np.arange(1, min(limit / self.tick, 30 / self.share) // 1 + 1, dtype=np.float64)
        return ticks * self.tick, self.share * (1 - self.share) ** (ticks - 1)


@dataclass(frozen=True)
class Lognormal:
    mu: float
    sigma: float

    def points(self, limit: float) -> tuple[Floats, Floats]:
        scores, width = _midpoints(-8, min(8 + self.sigma, (math.log(limit) - self.mu) / self.sigma))
        return np.exp(self.mu + self.sigma * scores), np.exp(-(scores**2) / 2) * width / math.sqrt(2 * math.pi)


def work_law(work: Work) -> Law:
    if work.distribution == "lognormal" and work.variation > 1e-6:
        return Lognormal(work.logarithm.mean, work.logarithm.stdev)
    return Erlang(1) if work.distribution == "exponential" else Constant(1)


def on_grid(law: Law, limit: float, cells: int) -> Floats:
    """The masses of min(X, limit) at the `cells + 1` grid points. Each value is split between two, keeping the mean."""
    values, weights = law.points(limit)
    position = values * (cells / limit)
    below = np.minimum(position.astype(np.intp), cells - 1)
    upper_part = weights * (position - below)
    masses = np.zeros(cells + 1)
    masses += np.bincount(below, weights - upper_part, cells + 1) + np.bincount(below + 1, upper_part, cells + 1)
    masses[-1] += max(0, 1 - masses.sum())
    return masses / float(masses.sum())


def _midpoints(low: float, high: float) -> tuple[Floats, float]:
    width = (high - low) / _POINTS
    return low + (np.arange(_POINTS, dtype=np.float64) + 0.5) * width, width
