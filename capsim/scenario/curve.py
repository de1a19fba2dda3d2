"""The offered load over time, which k6 and the simulator both follow."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from capsim.errors import InputError
from capsim.scenario.events import NO_CALENDAR, Calendar, Placed, placed_events
from capsim.scenario.load import MAX_RATE, Arrivals, Load
from capsim.scenario.log_replay import LogReplay
from capsim.scenario.stamps import Floats as Floats
from capsim.scenario.stamps import Mask as Mask

MAX_DAYS = 400
_DAY = 86_400


@dataclass(frozen=True, eq=False)
class LoadCurve:
    """Requests a second, linear between points. `times` start at 0 and never fall; a repeated time is a step."""

    times: Floats
    rates: Floats
    epoch: float = 0.0
    """The calendar time of time zero, in seconds since 1970."""
    history: "LoadCurve | None" = None
    """The traffic that ends at time zero, which a policy may learn from."""
    notes: tuple[str, ...] = ()
    """What the user should know about how the curve was made, such as gaps that were bridged."""
    log: LogReplay | None = None
    """The requests themselves, where a log is replayed. The points are then only the means of its bins."""
    events: tuple[tuple[float, float], ...] = ()
    """The start, with its ramp, and the end of each known event that is in the rates, as `times` count."""
    speedup: float = 1
    """How much faster than `times` the calendar runs."""
    neighbours: Mapping[str, "LoadCurve"] = field(default_factory=dict)
    """The loads of other services over the same time, by their names."""

    @property
    def duration(self) -> float:
        return float(self.times[-1])

    @property
    def peak_rps(self) -> float:
        return float(self.rates.max())

    @property
    def burst_rps(self) -> float:
        """The highest rate that is sent. In a log that is a burst's, where `peak_rps` is the busiest bin's."""
        return self.log.burst_rps if self.log else self.peak_rps

    @property
    def opening_rps(self) -> float:
        return self.log.opening_rps if self.log else float(self.rate_at(0.0))

    @property
    def total_requests(self) -> float:
        return self.log.total_requests if self.log else float(self._requests_by_point[-1])

    @cached_property
    def identity(self) -> str:
        """The same for curves that send the same requests after the same history."""
        rest = repr((float(self.epoch), self.history and self.history.identity, self.log and self.log.identity))
        rest += "".join(name + curve.identity for name, curve in self.neighbours.items())
        return sha256(self.times.tobytes() + self.rates.tobytes() + rest.encode()).hexdigest()

    def spacing(self, load: Load, default: Arrivals) -> Arrivals:
        """What `load.arrivals` is, or comes to."""
        return "logged" if self.log else load.arrivals or default

    def with_bursts(self) -> "LoadCurve":
        """A curve whose points follow a log's bursts, not its bins."""
        return LoadCurve(*self.log.rate_steps(self.duration), self.epoch) if self.log else self

    def rate_at(self, times: ArrayLike) -> Floats:
        """The rate at each time; at a step, the rate after it."""
        segment, into, slope = self._locate(times)
        return self.rates[segment] + slope * into

    def requests_until(self, times: ArrayLike) -> Floats:
        """The integral of the rate from zero to each time."""
        if self.log:
            return self.log.requests_until(np.asarray(times, dtype=np.float64))
        segment, into, slope = self._locate(times)
        return self._requests_by_point[segment] + (self.rates[segment] + slope * into / 2) * into

    def between(self, start: float, end: float) -> Self:
        """The stretch from `start` to `end`, moved to begin at zero."""
        inside = (self.times > start) & (self.times < end)
        at_end = np.flatnonzero(self.times == end)
        closing_rate = self.rates[at_end[0]] if at_end.size else self.rate_at(end)
        times = np.concatenate([[start], self.times[inside], [end]]) - start
        rates = np.concatenate([[self.rate_at(start)], self.rates[inside], [closing_rate]])
        log = self.log and self.log.between(start, end)
        cut = ((max(first, start) - start, min(last, end) - start) for first, last in self.events)
        events = tuple((first, last) for first, last in cut if first < last)
        own = replace(self, times=times, rates=rates, epoch=self.epoch + start * self.speedup, log=log, events=events)
        return replace(own, neighbours={name: curve.between(start, end) for name, curve in self.neighbours.items()})

    def before(self, start: float) -> "LoadCurve | None":
        """All that a policy has seen by `start`: the history, and then this curve."""
        if not start:
            return self.history
        seen = self.between(0, start)
        if (past := self.history) is None:
            return LoadCurve(seen.times, seen.rates, self.epoch)
        return LoadCurve(np.r_[past.times, past.duration + seen.times], np.r_[past.rates, seen.rates], past.epoch)

    def scaled(self, rate_factor: float = 1, speedup: float = 1) -> Self:
        history = self.history and self.history.scaled(rate_factor, speedup)
        log = self.log and self.log.scaled(rate_factor, speedup)
        events = tuple((start / speedup, end / speedup) for start, end in self.events)
        faster = replace(self, times=self.times / speedup, events=events, speedup=self.speedup * speedup)
        return replace(faster, rates=self.rates * rate_factor, history=history, log=log)

    def fitted_to(self, load: Load) -> Self:
        """At the peak and the speed that `load` asks for."""
        check_length(load.warmup + self.duration / load.speedup)
        return self.scaled(load.peak_rps / self.peak_rps if load.peak_rps else 1, load.speedup)

    def with_events(self, load: Load, calendar: Calendar = NO_CALENDAR) -> Self:
        """Of a curve that is fitted to `load`. Its history stays as it is."""
        if load.events and self.log:
            raise InputError(
                f"load.events cannot be added to the logged times of {load.trace}. "
                "Add --set load.arrivals=poisson, which replays the log's rate."
            )
        curve = self
        for event in placed_events(load, self.duration, calendar):
            if (curve := curve._multiplied(event)).peak_rps > MAX_RATE:
                raise InputError(f"load.events take the rate past {MAX_RATE:,.0f} req/s. Lower a factor.")
        return curve

    def lasting(self, duration: float) -> "LoadCurve":
        """Its rates alone, cut at `duration`, or held at the last one until then."""
        curve = self.with_bursts()
        times, rates = np.r_[curve.times, max(duration, curve.duration)], np.r_[curve.rates, curve.rates[-1]]
        return LoadCurve(times, rates, self.epoch, speedup=self.speedup).between(0, duration)

    def with_warmup(self, warmup: float) -> Self:
        """The load as it is sent: the opening rate for `warmup` seconds, then this curve."""
        times = np.concatenate([[0], self.times + warmup])
        rates = np.concatenate([[self.opening_rps], self.rates])
        log = self.log and replace(self.log, warmup=warmup, warmup_rps=self.opening_rps)
        events = tuple((start + warmup, end + warmup) for start, end in self.events)
        return replace(self, times=times, rates=rates, epoch=self.epoch - warmup, log=log, events=events)

    def _multiplied(self, event: Placed) -> Self:
        times = np.union1d(self.times, event.corners().clip(0, self.duration))
        before, after = self.rate_at(times), self.rate_at(times)
        own, firsts = np.unique(self.times, return_index=True)
        before[times.searchsorted(own)] = self.rates[firsts]
        sides = np.column_stack([before, after]) * np.column_stack(event.factors(times))
        sides[0, 0], sides[-1, 1] = sides[0, 1], sides[-1, 0]
        kept = np.column_stack([sides[:, 0] != sides[:, 1], np.ones(len(times), bool)])
        events = (*self.events, (max(event.start, 0.0), min(event.end, self.duration)))
        times = np.column_stack([times, times])[kept]
        return replace(self, times=times, rates=sides[kept], events=events, notes=(*self.notes, event.note))

    @cached_property
    def _requests_by_point(self) -> Floats:
        return np.concatenate([[0], np.cumsum(np.diff(self.times) * (self.rates[:-1] + self.rates[1:]) / 2)])

    def _locate(self, times: ArrayLike) -> tuple[NDArray[np.intp], Floats, Floats]:
        clipped = np.clip(np.asarray(times, dtype=np.float64), 0, self.duration)
        segment = np.minimum(np.searchsorted(self.times, clipped, side="right"), len(self.times) - 1) - 1
        length = self.times[segment + 1] - self.times[segment]
        slope = (self.rates[segment + 1] - self.rates[segment]) / np.where(length > 0, length, np.inf)
        return segment, clipped - self.times[segment], slope


def curve_from_stages(load: Load) -> LoadCurve:
    times = np.cumsum([0.0, *(stage.duration for stage in load.stages)])
    curve = LoadCurve(times, np.array([load.start_rps, *(stage.rps for stage in load.stages)], dtype=np.float64))
    if load.duration is not None and load.duration < curve.duration:
        curve = curve.between(0, load.duration)
    if curve.total_requests == 0:
        raise InputError("The load sends no requests. Give load.start_rps or a stage a rate above 0.")
    return curve.fitted_to(load).with_events(load)


def check_length(seconds: float) -> None:
    """A run's rows are held in memory, so this comes before anything is sized by its length."""
    if (days := seconds / _DAY) > MAX_DAYS:
        raise InputError(
            f"The run lasts {days:{',.1f' if days < 1e12 else '.3g'}} days with its warm-up, and capsim takes "
            f"at most {MAX_DAYS}. Keep a part with load.duration, raise load.speedup, or shorten load.warmup."
        )
