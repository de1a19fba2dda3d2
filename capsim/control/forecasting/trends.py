"""Forecasters that follow the latest samples: a straight line, and a trend that dies away."""

from collections import deque
from math import exp

from capsim.control.forecasting.forecaster import ONE_SAMPLE, Forecaster

_LEVEL_MEMORY = 5
"""Seconds. About one live sample, since a rate is an average over its window already."""
_TREND_MEMORY = 30
_TREND_LIFE = 60
"""Seconds' worth of the present trend that the forecast gains in all, however far it looks."""


class LineFit(Forecaster):
    """A least-squares line through the samples of the last `window` seconds.

    >>> line = LineFit(window=120)
    >>> for second in (0, 5, 10):
    ...     line.add(second, rate=10 + 2 * second)
    >>> line.forecast(horizon=30)
    90.0
    """

    _fewest_samples = 1

    def __init__(self, window: float = 120) -> None:
        self._window = window
        self._samples: deque[tuple[float, float]] = deque()

    def add(self, time: float, rate: float) -> None:
        while self._samples and self._samples[-1][0] > time:  # dated by a clock that was wrong
            self._samples.pop()
        self._samples.append((time, rate))
        while self._samples[0][0] < time - self._window and len(self._samples) > self._fewest_samples:
            self._samples.popleft()

    def forecast(self, horizon: float) -> float:
        """The rate `horizon` seconds after the latest sample; never negative."""
        latest_time, latest_rate = self._samples[-1]
        sum_t = sum_r = sum_tt = sum_tr = 0.0
        for time, rate in self._samples:
            age = time - latest_time  # squares of epoch seconds would lose the precision that the slope needs
            sum_t += age
            sum_r += rate
            sum_tt += age * age
            sum_tr += age * rate
        count = len(self._samples)
        spread = count * sum_tt - sum_t * sum_t
        if spread <= 0:
            return latest_rate
        slope = (count * sum_tr - sum_t * sum_r) / spread
        return max(0.0, (sum_r - slope * sum_t) / count + slope * horizon)

    @property
    def fallback(self) -> str | None:
        return ONE_SAMPLE if len(self._samples) < 2 else None


class StretchingLineFit(LineFit):
    """Reaches back past its window for four samples, so that it has a slope however far apart they are."""

    _fewest_samples = 4


class DampedTrend(Forecaster):
    """level + trend × life × (1 − exp(−horizon / life)).

    Samples far apart can show only slow trends, so the trend's memory and life are each at least one spacing.
    """

    def __init__(self) -> None:
        self._time: float | None = None
        self._level = self._trend = 0.0
        self._life: float = _TREND_LIFE
        self._has_trend = False

    def add(self, time: float, rate: float) -> None:
        if self._time is None:
            self._time, self._level = time, rate
            return
        spacing, self._time = time - self._time, time
        self._life = max(_TREND_LIFE, spacing)
        expected = self._level + self._change(spacing)
        level = rate + (expected - rate) * exp(-spacing / _LEVEL_MEMORY)
        kept = exp(-spacing / max(_TREND_MEMORY, spacing))
        self._trend = kept * self._trend * exp(-spacing / self._life) + (1 - kept) * (level - self._level) / spacing
        self._level = level
        self._has_trend = True

    def forecast(self, horizon: float) -> float:
        return max(self._level + self._change(horizon), 0.0)

    @property
    def fallback(self) -> str | None:
        return None if self._has_trend else ONE_SAMPLE

    def _change(self, seconds: float) -> float:
        return self._trend * self._life * (1 - exp(-seconds / self._life))
