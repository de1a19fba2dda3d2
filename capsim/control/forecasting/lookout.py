"""From readings as they come, with gaps and a clock that may be wrong, to the two forecasts that `adaptive` needs."""

import math
from typing import NamedTuple

from capsim.control.forecasting.peaks import PeakForecast, Stretch, slots_a_reading
from capsim.control.forecasting.record import DAY, HOUR, KEPT, SLOT, WEEK, Record, as_scraped
from capsim.control.pod_queues import Demand
from capsim.control.policy import Service, Traffic

_REHEARSED = 3 * DAY
"""Slots of history on which the forecasts are tried out. What came before only shows the cycles."""
_REVIEW = 6 * HOUR
_FIRST = 3
_SETTLED = 16
"""Slots after which a rate counts as one that has been seen."""
_LONGEST_STEP = 300
"""Seconds. A longer one between two readings is a clock that jumped, or the end of an outage."""
_SURPRISE = 10
"""Spreads by which a reading has to fall to be doubted."""
_LONGEST_DIP = 300
"""Seconds, as an HPA's default window."""
_SLACK = 0.05


class Ahead(NamedTuple):
    until_then: Demand
    """The peak from now until a pod that is asked for now takes requests."""
    by_then: Demand
    """The peak at that time."""


class Lookout:
    def __init__(self, service: Service, window: float, interval: float) -> None:
        self._service, self._window, self._span = service, window, window - service.scrape_interval
        self._longest_step = max(_LONGEST_STEP, 2 * interval)
        self._history: Traffic = ()
        self._time, self._spread = -math.inf, math.inf
        self._rate = self._rate_before = self._missing = 0.0
        self._dipped = -math.inf
        self._origin: float | None = None  # the time of slot 0
        self._slot_seconds, self._step = SLOT / service.speedup, slots_a_reading(service.speedup)
        self._record, self._forecasts = Record(), list[PeakForecast]()

    @property
    def has_record(self) -> bool:
        return len(self._record) >= HOUR // 2 * self._step

    def learn(self, history: Traffic) -> None:
        """It is read at the second reading, so that the slots fall on the readings."""
        self._history = history

    def see(self, time: float, rate: float, lead: float) -> Ahead:
        """`lead` is the seconds until a pod that is asked for takes requests."""
        # A reading shows the traffic of half its window ago.
        near, far = ((seconds + self._window / 2) / self._slot_seconds for seconds in (0, lead))
        last = min(math.ceil(far), DAY // 2)
        stretches = Stretch(min(round(near), last), last), Stretch(max(last - self._step, 0), last)
        if not self._forecasts:
            self._forecasts = [PeakForecast(self._record, one, self._service.speedup, self._span) for one in stretches]
        for forecast, stretch in zip(self._forecasts, stretches, strict=True):
            forecast.stretch = stretch
        if 0 < time - self._time <= self._longest_step:
            self._take(time, rate)
        # One low reading is often a late scrape or a pod that has just gone, so a steep fall must show twice.
        is_steep = rate < min(self._rate, self._rate_before) - _SURPRISE * self._spread
        believed = min(self._rate, self._rate_before) if is_steep else rate
        self._time, self._rate, self._rate_before = time, rate, self._rate
        slots = len(self._record)
        slot = 0 if self._origin is None else min(max(round(self._position(time)), slots - 1), slots)
        until_then, by_then = (forecast.at(slot, believed) for forecast in self._forecasts)
        self._spread = math.inf if is_steep else until_then.spread
        # Traffic that goes when nothing foretold it, as in an outage upstream, is likely to be back.
        if not time - _LONGEST_DIP < self._dipped <= time:
            self._missing = self._forecasts[1].missing(believed)
            self._dipped = time if self._missing else -math.inf
        return Ahead(until_then._replace(rate=max(until_then.rate, self._missing)), by_then)

    def _position(self, time: float) -> float:
        assert self._origin is not None
        return (time - self._origin) / self._slot_seconds

    def _take(self, time: float, rate: float) -> None:
        record = self._record
        if self._origin is None:
            self._origin = time - self._rehearse(time) * self._slot_seconds
        previous, position = self._position(self._time), self._position(time)
        gap = math.floor(previous) - len(record) + 1
        if abs(gap) > KEPT or (previous < 0 and len(record)):  # too far to mend, so the record goes on from here
            self._origin = self._time - len(record) * self._slot_seconds
            previous, position = self._position(self._time), self._position(time)
        elif gap > 1 or -gap * self._slot_seconds > self._longest_step:
            self._mend(len(record) + gap)
        while (slot := len(record)) <= position + _SLACK:
            part = min(max((slot - previous) / (position - previous), 0), 1)
            self._append(self._rate + part * (rate - self._rate))

    def _mend(self, slots: int) -> None:
        """After an outage, or a clock that was set. The cycles are told that a gap was like the week or day before."""
        record = self._record
        record.cut(slots)
        for slot in range(len(record), slots):
            earlier = (record.between(slot - back, slot - back + 1) for back in (WEEK, DAY))
            record.append(*next(filter(None, earlier), [self._rate]))
        for forecast in self._forecasts:
            forecast.forget_awaited()

    def _rehearse(self, now: float) -> int:
        """Returns how many slots lie between the first of the history and `now`."""
        history, self._history, step = self._history, (), self._slot_seconds
        if not history or not 0 <= now - history[-1][0] <= KEPT * step:
            return 0
        slots, unknown = (min(int((now - history[end][0]) / step), KEPT) for end in (0, -1))
        times = [now - step * back for back in range(slots, unknown, -1)]
        for left, rate in enumerate(as_scraped(history, times, self._window, self._span), -len(times)):
            if left < -_REHEARSED:
                self._record.append(rate)
            else:
                self._append(rate, is_due=left == -_REHEARSED)
        return slots

    def _append(self, rate: float, *, is_due: bool = False) -> None:
        record, (first, _) = self._record, self._forecasts
        record.append(rate)
        slots, highest, period, settling = len(record), first.highest, first.period, _SETTLED * self._step
        if is_due or slots % settling == 0 or slots <= _FIRST:
            highest = record.highest(slots - settling - DAY, max(slots - settling, _FIRST))
        if is_due or slots % (_REVIEW if slots > DAY else HOUR) == 0:
            period = record.period(longer_than=first.stretch.last)
        for forecast in self._forecasts:
            forecast.highest, forecast.period = highest, period
            forecast.learn(rate)
