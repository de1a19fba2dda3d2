"""The built-in forecasters: a straight line, a trend that dies away, and what the time of day and week brings."""

from collections import deque
from collections.abc import Iterable
from math import exp
from statistics import median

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


_KEPT = 1 - 1 / 2016
"""Evidence fades over a week of five-minute slots."""
_PRIOR = 0.5
"""The weight of the opening belief, that the cycles hold in full: about an hour of ordinary evidence."""
_SMALL_ERROR = 0.02
"""Of the mean rate. Errors above this count by their size, not their square, so that one burst decides nothing."""
_SLOT = 300
"""Seconds. The counts below are of slots."""
_HOUR, _DAY, _WEEK = 12, 288, 2016
_LONGEST_SPACING = 2 * _HOUR
"""Between samples further apart the rate is unknown, not a straight line."""
_FORGOTTEN_AFTER = 5 * _WEEK
_QUIET = 0.1
"""Of the mean rate. Added to both sides of today's ratio to the usual, which says little when both are near zero."""
_LARGEST_RATIO = 3
"""A burst is not a busier day."""


class Cycle:
    """For each of `period` slots, the median of its last `depth` rounds. Slots are numbered from 1970."""

    def __init__(self, period: int, depth: int) -> None:
        self._period, self._depth = period, depth
        self._rounds: list[tuple[float, ...]] = [()] * period
        self._typical: list[float | None] = [None] * period

    def learn(self, slot: int, rate: float, around: Iterable[float | None]) -> None:
        """`around` is the slots on both sides of this one, and itself."""
        phase = slot % self._period
        rounds = self._rounds[phase] = (*self._rounds[phase], rate)[-self._depth :]
        # It takes three rounds to outvote a burst. Of two the lower stands, and one has only its neighbours to go by.
        if len(rounds) > 2:
            self._typical[phase] = median(rounds)
        elif len(rounds) == 2:
            self._typical[phase] = min(rounds)
        else:
            self._typical[phase] = median(other for other in around if other is not None)

    def in_slot(self, slot: int) -> float | None:
        return self._typical[slot % self._period]

    def at(self, position: float) -> float | None:
        """Linear between the centres of slots. Slot n runs from position n to n + 1."""
        whole, part = divmod(position - 0.5, 1)
        phase = int(whole) % self._period
        before, after = self._typical[phase], self._typical[phase + 1 - self._period]
        if before is None or after is None:
            return before if part < 0.5 else after
        return before + (after - before) * part


class Trust:
    """Fits change = daily × the day's promise + weekly × the week's, by reweighted least squares.

    Neither weight is negative and they sum to at most 1, so traffic without a cycle ends at the last value.
    """

    def __init__(self) -> None:
        self.daily = self.weekly = 0.5
        self._dd = self._dw = self._ww = self._dc = self._wc = 0.0  # sums of products of day, week and change

    def learn(self, day: float, week: float, change: float) -> None:
        """All three are shares of the mean rate."""
        weight = 1 / max(abs(change - self.daily * day - self.weekly * week), _SMALL_ERROR)
        self._dd = self._dd * _KEPT + weight * day * day
        self._dw = self._dw * _KEPT + weight * day * week
        self._ww = self._ww * _KEPT + weight * week * week
        self._dc = self._dc * _KEPT + weight * day * change
        self._wc = self._wc * _KEPT + weight * week * change
        # One round of coordinate descent a slot keeps up with sums that move this slowly.
        daily = max(0.0, (self._dc + _PRIOR / 2 - self._dw * self.weekly) / (self._dd + _PRIOR))
        weekly = max(0.0, (self._wc + _PRIOR / 2 - self._dw * daily) / (self._ww + _PRIOR))
        total = max(1.0, daily + weekly)
        self.daily, self.weekly = daily / total, weekly / total


class Seasonal(Forecaster):
    """Anchored to the latest sample, so that it tends to the last value as the horizon shrinks.

    The usual change is scaled by how busy today is, and weighed by how well each cycle has foretold changes over five
    minutes and over an hour.
    """

    def __init__(self) -> None:
        self._position: float | None = None  # of the latest sample, in slots
        self._rate = self._ahead = 0.0
        self._forget()

    def add(self, time: float, rate: float) -> None:
        position = time / _SLOT
        if self._position is None or position - self._position > _FORGOTTEN_AFTER:
            self._forget()
            self._slot, self._first_position = int(position // 1), position
        else:
            self._advance(self._position, position, rate)
        self._position, self._rate, self._ahead = position, rate, 0.0

    def forecast(self, horizon: float) -> float:
        if self._position is None:
            return 0.0
        ahead = self._ahead = horizon / _SLOT
        promised = self._promised(self._position, self._position + ahead, self._ratios)
        if promised is None:
            return self._rate
        near, far = self._near, self._far
        share = min(max((ahead - 1) / (_HOUR - 1), 0.0), 1.0)
        daily = near.daily + (far.daily - near.daily) * share
        weekly = near.weekly + (far.weekly - near.weekly) * share
        return max(self._rate + daily * promised[0] + weekly * promised[1], 0.0)

    @property
    def fallback(self) -> str | None:
        now = self._position
        if now is not None and self._day.at(now) is not None and self._day.at(now + self._ahead) is not None:
            return None
        if now is None or now - self._first_position < _DAY:
            return "under 1 day of history, so the last value stands"
        return "no earlier day has samples at most 2 hours apart at this time, so the last value stands"

    def _forget(self) -> None:
        self._day, self._week = Cycle(_DAY, depth=7), Cycle(_WEEK, depth=5)
        self._near, self._far = Trust(), Trust()
        self._slot, self._first_position = 0, 0.0
        self._area = self._covered = self._mean = 0.0
        self._slots_known = 0
        self._recent: deque[float | None] = deque([None] * 2 * _HOUR, maxlen=2 * _HOUR + 1)
        self._ratios = (1.0, 1.0)  # of today to the usual day, and to the usual week
        self._recent_ratios = deque([self._ratios] * _HOUR, maxlen=_HOUR)

    def _advance(self, start: float, end: float, end_rate: float) -> None:
        """Share the straight line from the previous sample among the slots that it crosses."""
        rate, is_known = self._rate, end - start <= _LONGEST_SPACING
        for edge in range(self._slot + 1, int(end // 1) + 1):
            if is_known and end > start:
                edge_rate = rate + (end_rate - rate) * (edge - start) / (end - start)
                self._area += (rate + edge_rate) / 2 * (edge - start)
                self._covered += edge - start
                start, rate = edge, edge_rate
            self._close_slot()
        if is_known:
            self._area += (rate + end_rate) / 2 * (end - start)
            self._covered += end - start

    def _close_slot(self) -> None:
        slot, recent = self._slot, self._recent
        rate = self._area / self._covered if self._covered > 0 else None
        self._slot, self._area, self._covered = slot + 1, 0.0, 0.0
        recent.append(rate)
        if rate is not None:
            self._slots_known += 1
            self._mean += (rate - self._mean) / min(self._slots_known, _DAY)
            if _QUIET * self._mean > 0:
                self._check_promise(self._near, slot, 1, rate)
                self._check_promise(self._far, slot, _HOUR, rate)
                self._ratios = (
                    self._next_ratio(self._ratios[0], rate, self._day.in_slot(slot)),
                    self._next_ratio(self._ratios[1], rate, self._week.in_slot(slot)),
                )
        self._recent_ratios.append(self._ratios)
        # The cycles learn an hour late: what they are checked and anchored against must not hold today's own traffic.
        if (hour_ago := recent[_HOUR]) is not None:
            self._day.learn(slot - _HOUR, hour_ago, recent)
            self._week.learn(slot - _HOUR, hour_ago, recent)

    def _check_promise(self, trust: Trust, slot: int, lag: int, rate: float) -> None:
        before = self._recent[-1 - lag]
        promised = self._promised(slot - lag + 0.5, slot + 0.5, self._recent_ratios[-lag])
        if before is not None and promised is not None:
            trust.learn(promised[0] / self._mean, promised[1] / self._mean, (rate - before) / self._mean)

    def _next_ratio(self, ratio: float, rate: float, usual: float | None) -> float:
        if usual is None:
            return ratio
        quiet = _QUIET * self._mean
        return ratio + (min((rate + quiet) / (usual + quiet), _LARGEST_RATIO) - ratio) / 3

    def _promised(self, start: float, end: float, ratios: tuple[float, float]) -> tuple[float, float] | None:
        """The change by the day and by the week. Until there is a week, the day speaks for both."""
        before, after = self._day.at(start), self._day.at(end)
        if before is None or after is None:
            return None
        by_day = (after - before) * ratios[0]
        before, after = self._week.at(start), self._week.at(end)
        return by_day, by_day if before is None or after is None else (after - before) * ratios[1]
