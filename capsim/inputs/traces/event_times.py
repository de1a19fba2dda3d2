"""Reads the time of a known event on a trace's calendar."""

import numpy as np

from capsim.inputs.traces.questions import TraceReading
from capsim.inputs.traces.stretch import typed_time
from capsim.inputs.traces.trace import Trace
from capsim.inputs.traces.zones import chosen_zone, to_utc
from capsim.scenario.events import NO_CALENDAR, Calendar

_DAY = 86_400


def calendar_of(part: Trace, reading: TraceReading) -> Calendar:
    """Of the stretch that is replayed."""
    start, end = part.bins.start, part.bins.end

    def when(offset: float) -> str:
        return part.when(start + offset) if part.is_calendar else NO_CALENDAR.when(offset)

    def offsets(text: str) -> list[float]:
        time, is_zoneless = typed_time(text, reading)
        if np.isnan(time):
            dated = f", {when(0)}" * part.is_calendar
            raise ValueError(f"that is no time. Write it like 20:00{dated} or, from the start of the load, 90m")
        is_time_of_day = time < 2 * _DAY
        times = time + _DAY * (np.arange(start // _DAY - 2, end // _DAY + 2) if is_time_of_day else np.zeros(1))
        if is_zoneless and (zone := chosen_zone(reading)):
            times = to_utc(times, zone)
            if np.isnan(times).all():
                raise ValueError(f"clocks in {zone} skipped that time. Choose one before or after it")
        elif is_zoneless and part.is_calendar and not any("read as UTC" in note for note in reading.notes):
            reading.note(
                f"An event's time was read as UTC. For another zone, add {reading.flag('timezone', 'Europe/Berlin')}."
            )
        return [float(offset) for offset in times - start if not np.isnan(offset)]

    return Calendar(offsets, when)
