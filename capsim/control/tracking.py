"""The arrival rate and its slope, from short and noisy readings."""

import math
from copy import copy
from statistics import median
from typing import NamedTuple

_CROWD = 100
"""Requests a second. Above this a rate wanders in proportion to itself, and no longer as its square root."""
_BURST_RISE = 30
"""Seconds over which a surprising rise may have built up, and so may go on."""
_DRIFTS = (1e-9, 1e-7, 3e-6, 1e-4)
"""From traffic that turns within hours to traffic that turns within a minute."""
_FIT_MEMORY = 100
_NOISE_MEMORY = 120
"""Both in readings."""
_SURPRISE = 4
"""Standard deviations from the expected reading at which the past stops being a guide."""
_MOST_DISCREDIT = 30
"""The furthest that a filter's log-likelihood falls behind the best, so that it can catch up when traffic changes."""
_LONGEST_BLIP = 3
"""In spans. One wrong sample stays in a rate's window for under two."""


class Trend:
    """`drift` is the variance that the slope gains a second, for each request a second. Lower is calmer and later."""

    __slots__ = ("_covariance", "_drift", "_slope_variance", "level", "slope", "variance")

    def __init__(self, drift: float, rate: float, noise: float) -> None:
        self._drift = drift
        self.level, self.slope = rate, 0.0
        self.variance, self._covariance, self._slope_variance = noise, 0.0, 0.0

    def advance(self, step: float) -> None:
        self.level = max(0.0, self.level + self.slope * step)
        scale = max(self.level, 1)
        drift = self._drift * scale * (1 + scale / _CROWD) * step
        self.variance += step * (2 * self._covariance + step * (self._slope_variance + drift / 3))
        self._covariance += step * (self._slope_variance + drift / 2)
        self._slope_variance += drift

    def doubt(self, rate: float) -> None:
        """Open up to a reading that is too far off to be noise. A rise may go on; a fall is taken as a step."""
        error = rate - self.level
        self.variance += error**2
        if error > 0:
            self._covariance += error**2 / _BURST_RISE / 2
            self._slope_variance += (error / _BURST_RISE) ** 2

    def correct(self, rate: float, noise: float) -> float:
        """Take in a reading, and return the logarithm of its likelihood, less a constant."""
        error, total = rate - self.level, self.variance + noise
        level_gain, slope_gain = self.variance / total, self._covariance / total
        self.level = max(0.0, self.level + level_gain * error)
        self.slope += slope_gain * error
        self._slope_variance -= slope_gain * self._covariance
        self.variance *= 1 - level_gain
        self._covariance *= 1 - level_gain
        return -(error**2 / total + math.log(total)) / 2


class _Memory(NamedTuple):
    """The filters as they were when a surprising `reading` came."""

    time: float
    trends: list[Trend]
    fits: list[float]
    believed: Trend
    reading: float


class RateTracker:
    """Runs calm and nervous trend filters side by side, and believes each as far as it has fitted recent readings.

    A count over `span` seconds has a variance of at least rate/span, as Poisson arrivals do. Traffic that comes in
    clumps has more, and the tracker learns how much.
    """

    def __init__(self, span: float) -> None:
        self._span = span
        self._time = 0.0
        self._trends: list[Trend] = []
        self._fits = [0.0] * len(_DRIFTS)
        self._clumping = 1.0
        self._was_low = False
        self._first_readings: list[float] = []
        self._before_jump: _Memory | None = None
        self.level = self.slope = 0.0
        self.in_burst = False
        """Whether the last reading was a surprising rise."""

    @property
    def has_started(self) -> bool:
        """The filters start from the median of three readings, since any one may be wrong."""
        return bool(self._trends)

    def add(self, time: float, rate: float) -> None:
        if not self._trends:
            self._start(time, rate)
            return
        self._take_back_a_blip(time, rate)
        step, self._time = time - self._time, time
        for trend in self._trends:
            trend.advance(step)
        believed, nervous = self._trends[self._fits.index(max(self._fits))], self._trends[-1]
        if self._before_jump is None and self._squared_score(believed, rate) > _SURPRISE**2:
            trends = [copy(trend) for trend in self._trends]
            self._before_jump = _Memory(time, trends, list(self._fits), copy(believed), rate)
        error, noise = rate - nervous.level, self._noise(max(rate, nervous.level))
        squared_score = error**2 / (nervous.variance + noise)
        # Capped, so that a burst teaches it little about noise.
        self._clumping = max(1, self._clumping * (1 + (min(squared_score, 9) - 1) / _NOISE_MEMORY))

        surprising = squared_score > _SURPRISE**2
        self.in_burst = surprising and error > 0
        # One low reading is often a late scrape or a pod that has just gone, so a fall must show twice.
        doubtful, self._was_low = surprising and error < 0 and not self._was_low, surprising and error < 0
        if doubtful:
            return
        for index, trend in enumerate(self._trends):
            if surprising:
                trend.doubt(rate)
            self._fits[index] += trend.correct(rate, noise) - self._fits[index] / _FIT_MEMORY
        self._blend()

    def _start(self, time: float, rate: float) -> None:
        self._first_readings.append(rate)
        self._time, self.level = time, rate
        if len(self._first_readings) == 3:
            first = median(self._first_readings)
            self._trends = [Trend(drift, first, self._noise(first)) for drift in _DRIFTS]
            self.add(time, rate)

    def _take_back_a_blip(self, time: float, rate: float) -> None:
        """A jump that is over at once is no guide, and a calm filter would lean on it for hours."""
        if (before := self._before_jump) is None:
            return
        is_past = (rate < before.believed.level) != (before.reading < before.believed.level)
        if time - before.time > _LONGEST_BLIP * self._span:
            self._before_jump = None
        elif is_past or self._squared_score(before.believed, rate) < (_SURPRISE / 2) ** 2:
            self._time, self._trends, self._fits, self._before_jump = before.time, before.trends, before.fits, None

    def _squared_score(self, trend: Trend, rate: float) -> float:
        return (rate - trend.level) ** 2 / (trend.variance + self._noise(max(rate, trend.level)))

    def _noise(self, rate: float) -> float:
        return self._clumping * max(rate, 1 / self._span) / self._span

    def _blend(self) -> None:
        best = max(self._fits)
        self._fits = [max(fit - best, -_MOST_DISCREDIT) for fit in self._fits]
        total = level = slope = 0.0
        for fit, trend in zip(self._fits, self._trends, strict=True):
            weight = math.exp(fit)
            total += weight
            level += weight * trend.level
            slope += weight * trend.slope
        self.level, self.slope = level / total, slope / total
