"""Known events, such as a sale: where each falls in a run, and what it does to the rate."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from capsim.errors import InputError
from capsim.scenario.load import Event, Load
from capsim.scenario.stamps import Floats
from capsim.units import format_duration, parse_duration

_RAMP_POINTS = 33
"""A ramp times a slope is a parabola, and a curve is linear between its points."""


class Calendar(NamedTuple):
    """How a load's times are read and written. Both count seconds from its start, before `speedup`."""

    offsets: Callable[[str], list[float]]
    """Those that a text may mean: a time of day has one for each day in and around the load. It raises ValueError."""
    when: Callable[[float], str]


def _no_dates(text: str) -> list[float]:
    raise ValueError("stages have no calendar. Write a duration from their start, such as 90s")


NO_CALENDAR = Calendar(_no_dates, lambda offset: format_duration(round(offset, 3)))


class Placed(NamedTuple):
    """On the run's clock. It may reach past either end of the run."""

    start: float
    full: float
    """When its ramp ends."""
    end: float
    factor: float
    note: str

    def corners(self) -> Floats:
        return np.append(np.linspace(self.start, self.full, _RAMP_POINTS), self.end)

    def factors(self, times: Floats) -> tuple[Floats, Floats]:
        """Just before each time, and just after."""
        risen = np.interp(times, [self.start, self.full], [1, self.factor]) if self.full > self.start else self.factor
        before, after = (times > self.start) & (times <= self.end), (times >= self.start) & (times < self.end)
        return np.where(before, risen, 1.0), np.where(after, risen, 1.0)


def placed_events(load: Load, duration: float, calendar: Calendar) -> list[Placed]:
    """`duration` is the run's, after `speedup`."""
    placed, length = [], round(duration * load.speedup, 6)
    for index, event in enumerate(load.events):
        at = _offset(event, f"load.events.{index}.at is {event.at!r:.60}", length, calendar)
        start, end = at - event.ramp, at + event.duration
        note = (
            f"An event is added to the load: {event.factor:g}× the traffic from {calendar.when(max(at, 0))} to "
            f"{calendar.when(min(end, length))}{f', after a ramp of {format_duration(event.ramp)}' * bool(event.ramp)}."
            f"{' The rest of it is outside the load.' * (start < 0 or end > length)}"
        )
        placed.append(Placed(start / load.speedup, at / load.speedup, end / load.speedup, event.factor, note))
    return placed


def _offset(event: Event, subject: str, length: float, calendar: Calendar) -> float:
    try:
        offsets = [parse_duration(event.at)]
    except ValueError:
        try:
            offsets = calendar.offsets(event.at)
        except ValueError as error:
            raise InputError(f"{subject}, and {error}.") from None
    inside = [at for at in offsets if 0 <= at < length] or [at for at in offsets if -event.duration < at < 0][-1:]
    stretch = f"the load, which runs from {calendar.when(0)} to {calendar.when(length)}"
    if not inside:
        raise InputError(f"{subject}, outside {stretch}. Choose a time in that, or replay another time range.")
    if len(inside) > 1:
        raise InputError(
            f"{subject}, which is ambiguous: it comes {len(inside)} times in {stretch}. "
            f"Give the date too, as in {calendar.when(inside[0])}."
        )
    return inside[0]
