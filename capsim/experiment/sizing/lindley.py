"""The steady state of one first-come-first-served server, for any independent gaps and work.

The wait obeys Lindley's equation, W = max(0, W + S − A). On a grid, where the step S − A has the generating function
φ(z), Spitzer's identity solves it: E[z^W] = exp Σ cₙ(zⁿ − 1) over n > 0, with cₙ the coefficients of −ln(1 − φ(z)).
That is a handful of Fourier transforms, however close the server is to saturation.

Time is in mean service times.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.fft import irfft, rfft

from capsim.scenario.curve import Floats

_TILT = 4
"""The transforms run on a circle where zⁿ grows by e⁴ over the grid, clear of the logarithm's pole at z = 1."""
_COARSEST_STEP = 2**-5
_FEWEST_CELLS = 2**14
_MOST_CELLS = 2**18
_LONGEST = 2**18
_POINTS = 2**16
_RARE = 1e-5
"""Below this share, a geometric gap is exponential to five digits."""


class Law(Protocol):
    """The distribution of work, or of the gaps between arrivals."""

    def points(self, limit: float) -> tuple[Floats, Floats]:
        """Values, none above `limit`, and their probabilities. Whatever is missing lies beyond."""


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


class Latencies(NamedTuple):
    """The distribution of wait plus work: `shares[k]` of requests take at most `times[k]`."""

    times: Floats
    shares: Floats


def solve(gap: Law, work: Law) -> Latencies | None:
    """Latencies in mean service times. None if the server cannot keep up, or so barely that waits outgrow the grid."""
    limit = _grid_length(gap, work)
    if limit is None:
        return None
    cells = int(min(max(limit / _COARSEST_STEP, _FEWEST_CELLS), _MOST_CELLS))
    work_masses, gap_masses = _on_grid(work, limit, cells), _on_grid(gap, limit, cells)
    size = 4 * cells  # what wraps around is damped by e⁻¹⁶
    growth = np.exp(_TILT * np.arange(size) / cells)
    tilted_work = rfft(work_masses * growth[: cells + 1], size)
    step = tilted_work * rfft(gap_masses / growth[: cells + 1], size).conj()

    coefficients = irfft(-np.log(1 - step), size)
    coefficients[0] = coefficients[size // 2 :] = 0
    wait = np.exp(rfft(coefficients) - (coefficients / growth).sum())
    masses = (irfft(wait * tilted_work, size) / growth)[: cells + 1]
    # A grid point holds the mass of the half cell on either side of it, but fixed work lies exactly on one.
    offset = 0 if isinstance(work, Constant) else 0.5
    return Latencies((np.arange(cells + 1, dtype=np.float64) + offset) * (limit / cells), np.cumsum(masses))


def _grid_length(gap: Law, work: Law) -> float | None:
    """A power of two, so that fixed work lies on the grid, long enough that cutting off both laws there is harmless."""
    limit = 4.0
    while limit <= _LONGEST:
        (works, work_weights), (gaps, gap_weights) = _cut_off(work, limit), _cut_off(gap, limit)
        rate = 2 * _TILT / limit
        # Lundberg's bound: if E[exp(r(S − A))] < 1 then P(W > limit) < exp(−r·limit), here e⁻⁸.
        short_waits = (work_weights * np.exp(rate * works)).sum() * (gap_weights * np.exp(-rate * gaps)).sum() < 1
        mean_work, mean_gap = (work_weights * works).sum(), (gap_weights * gaps).sum()
        if short_waits and 1 - mean_work < 2e-4 * (mean_gap - mean_work):
            return limit
        limit *= 2
    return None


def _cut_off(law: Law, limit: float) -> tuple[Floats, Floats]:
    values, weights = law.points(limit)
    return np.append(values, limit), np.append(weights, max(0, 1 - weights.sum()))


def _on_grid(law: Law, limit: float, cells: int) -> Floats:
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
