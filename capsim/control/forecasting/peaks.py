"""The peak rate over a stretch ahead, and how far off that may be, both learnt from the forecast's own record."""

import math
from bisect import bisect_left
from collections import deque
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from capsim.control.forecasting.record import DAY, HOUR, SLOT, WEEK, Record, steady_mean
from capsim.control.forecasting.regression import Regression
from capsim.control.pod_queues import CHANCES, Demand

_MEMORY = DAY
_REFIT = HOUR // 2
_RESHAPE = 2 * HOUR
_RECENT, _LATELY, _ERRORS = 4, 16, 8
"""All in slots. The short ones are windows and not fading means, so that a wrong reading leaves them for good."""
_PRIOR_WEIGHT = 10
"""In slots' worth of evidence."""
_OUTLIER = 4
"""Spreads beyond which an error counts by its size, and no longer by its square."""
_LARGEST_ERROR = 10
_UNHEARD_OF = 4
"""A rate of this many times the day's highest teaches nothing: it may be wrong, and would outweigh all else."""
_CLEAR_RISE = 10
"""In usual errors."""
_CHANCE_RISE = 1.5
"""In standard deviations of a Poisson count."""
_NEW_HIGH = 1.5
_MOST_SURGE = 4
"""Times the present rate, so that a surge that is over, or was a wrong reading, holds few pods."""
_LONGEST_TREND = 90
"""Seconds. One rise between two readings says nothing further ahead."""
_TOO_HIGH = 0.25
"""What a forecast that was too high counts for, beside one that was too low. A fall is little reason for pods."""
_NORMAL = (-2.3, -0.3, 1.1, 2.1, 2.9, 3.6, 4.2, 4.9, 5.7, 6.7)
"""The shape of errors until there is a record of them: a normal one's, in mean errors so counted."""


def slots_a_reading(speedup: float) -> int:
    """In half a minute of real time. Under `load.speedup` the slots between two readings tell nothing new."""
    return min(max(1, round(speedup)), HOUR)


class Stretch(NamedTuple):
    """In slots ahead."""

    first: int
    last: int


class _Hints(NamedTuple):
    """What the peak is a weighted sum of. The defaults are the weights before there is any evidence."""

    rate: float = 1
    rise: float = 0
    """Since the reading before, beyond what chance explains."""
    before: float = 0
    recently: float = 0
    lately: float = 0
    by_period: float = 0
    by_hour: float = 0
    by_day: float = 0
    """These three are the usual peak there."""
    usual_now: float = 0
    usual_rise: float = 1
    """One that comes once a day or a week is too rare to be learnt among all other slots, so it starts out believed."""


class _Doubts(NamedTuple):
    """The same for the spread."""

    recent_error: float = 1
    usual_error: float = 0
    by_size: float = 0
    change: float = 0
    dip: float = 0


class _Made(NamedTuple):
    slot: int
    stretch: Stretch
    hints: _Hints
    doubts: _Doubts
    demand: Demand
    lowest: float
    """Of the last minutes' readings."""


class PeakForecast:
    """Two weighted sums: one of what hints at the peak, and one of what hints at the size of its error."""

    def __init__(self, record: Record, stretch: Stretch, speedup: float, span: float) -> None:
        """A reading counts the requests of `span` seconds."""
        self.stretch, self._span = stretch, span
        self._record, self._step = record, slots_a_reading(speedup)
        self._trend = min(stretch.last * SLOT / speedup, _LONGEST_TREND) / SLOT
        self._peak = Regression(_Hints(rise=self._trend), _MEMORY)
        self._error = Regression(_Doubts(), _MEMORY)
        self._awaited: deque[_Made] = deque()
        self._surges: deque[tuple[int, float]] = deque()  # (until which slot, the peak expected)
        self._recent: deque[float] = deque(maxlen=_ERRORS)
        self._scores: deque[tuple[float, float]] = deque(maxlen=DAY)  # (the error in spreads, the spread)
        self._shape: tuple[float, ...] = _NORMAL
        self._learnt = 0
        self._usual_error = self._usual_rate = self._recent_error = 0.0
        self.period = DAY
        self.highest = 0.0
        """The highest rate of the last day but the last few minutes."""

    def at(self, slot: int, rate: float) -> Demand:
        """From a reading that is newer than all slots before `slot`."""
        made = self._make(slot, rate)
        # Weights that were learnt on noise would wait for a flash crowd to pass. So a rate that has lasted is taken to
        # stay, and one well above all that the day has seen to go on rising, until the forecast has come due.
        surges, is_new = self._surges, rate > _NEW_HIGH * self.highest
        if is_new and made.hints.rise:
            surges.append((slot + self.stretch.last, rate + self._trend * made.hints.rise))
        while surges and not slot <= surges[0][0] <= slot + self.stretch.last:
            surges.popleft()
        least = rate if is_new else min(rate, made.lowest)
        risen = max((min(peak, _MOST_SURGE * rate) for _, peak in surges), default=0)
        return made.demand._replace(rate=max(made.demand.rate, least, risen))

    def learn(self, rate: float) -> None:
        """Called with the reading of each slot, once it is in the record."""
        slot, awaited = len(self._record) - 1, self._awaited
        while awaited and awaited[0].slot + awaited[0].stretch.last <= slot:
            self._score(awaited.popleft())
        awaited.append(self._make(slot, rate))

    def missing(self, rate: float) -> float:
        """The rate that had lasted and was expected to go on, if this reading is far below it. Otherwise 0."""
        due = list(islice(self._awaited, 0, 3 * self._step, self._step))
        expected = min((min(made.demand.rate, made.hints.lately) for made in due), default=0)
        return expected if due and rate < expected - max(expected / 2, _OUTLIER * due[0].demand.spread) else 0

    def forget_awaited(self) -> None:
        self._awaited.clear()

    def _make(self, slot: int, rate: float) -> _Made:
        record, error, (first, last) = self._record, self._usual_error, self.stretch
        first, last, step = slot + first, slot + last, self._step
        past = record.between(slot - _LATELY * step, slot - step + 1)[::-step] or [rate]
        before, lately = past[0], steady_mean(past)
        day, day_now = record.usual(first, last, DAY, 7), record.usual(slot, slot, DAY, 7)
        week, week_now = record.usual(first, last, WEEK, 3), record.usual(slot, slot, WEEK, 3)
        rises = (later - now for later, now in ((day, day_now), (week, week_now)) if later and now is not None)
        cycles = (record.usual(first, last, self.period, 5), record.usual(first, last, HOUR, 7), day, day_now)
        rise = max(0.0, rate - before - _CHANCE_RISE * math.sqrt((rate + before) / self._span))
        usual = [lately if one is None else one for one in cycles]
        usual.append(max(0.0, max(rises, default=0) - _CLEAR_RISE * error))
        hints = _Hints(rate, rise, before, steady_mean(past[:_RECENT]), lately, *usual)
        peak = max(0.0, self._peak.predict(hints))
        by_size = error * math.sqrt(peak / self._usual_rate) if self._usual_rate else 0
        doubts = _Doubts(self._recent_error, error, by_size, abs(rate - before), max(0.0, lately - rate))
        spread = max(self._error.predict(doubts), error / 10, peak / 500, 1e-6)
        return _Made(slot, self.stretch, hints, doubts, Demand(peak, spread, self._shape), min(past))

    def _score(self, made: _Made) -> None:
        slot, (first, last), hints, doubts, (forecast, spread, _), _ = made
        peak = max(self._record.between(slot + first, slot + last + 1), default=0)
        is_idle = not (peak or hints.rate or hints.lately)  # which any forecast gets right
        if is_idle or max(peak, *hints) > _UNHEARD_OF * self.highest:
            return
        error = peak - forecast
        if not (self._record.is_lone(slot) or self._record.is_lone(slot - self._step)):
            self._peak.add(hints, peak, 1 / max(spread, abs(error) / _OUTLIER))
        self._scores.append((error / spread, spread))
        error = max(error, -_TOO_HIGH * error)
        error = min(error, _LARGEST_ERROR * max(spread, self._usual_error)) if self._usual_error else error
        self._error.add(doubts, error, 1 / spread)
        if slot % self._step == 0:
            self._recent.append(error)
            self._recent_error = steady_mean(self._recent)
        self._learnt += 1
        self._usual_error += (error - self._usual_error) / min(self._learnt, _MEMORY)
        self._usual_rate += (peak - self._usual_rate) / min(self._learnt, _MEMORY)
        if self._learnt % (_REFIT * self._step) == 0 and (prior := _PRIOR_WEIGHT * self._step * self._usual_error):
            self._peak.fit(prior)
            self._error.fit(prior, never_negative=True)
        if self._learnt % min(_RESHAPE * self._step, DAY) == 0:
            self._shape = _shape_of(self._scores)


def _shape_of(scores: deque[tuple[float, float]]) -> tuple[float, ...]:
    """The mean score within each of the `CHANCES`. Each weighs as its spread, which is what it costs in pods."""
    ordered = sorted(scores)
    weights = [0.0, *accumulate(spread for _, spread in ordered)]
    sums = [0.0, *accumulate(score * spread for score, spread in ordered)]

    def sum_until(share: float) -> float:
        place = min(max(bisect_left(weights, share * weights[-1]), 1), len(ordered))
        return sums[place] - (weights[place] - share * weights[-1]) * ordered[place - 1][0]

    edges = pairwise(map(sum_until, (0.0, *accumulate(CHANCES))))
    return tuple((high - low) / weights[-1] / chance for (low, high), chance in zip(edges, CHANCES, strict=True))
