"""Places a wall clock's times in UTC, across the hours that it skips and repeats."""

from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capsim.errors import InputError, suggest
from capsim.inputs.traces.dates import Times
from capsim.inputs.traces.questions import Question, TraceReading
from capsim.inputs.traces.wording import iso_time, quote
from capsim.scenario.curve import Floats, Mask

# Between them, these change their clocks on the days and hours that most others do.
_TYPICAL_ZONES = ("Europe/Berlin", "America/New_York", "Europe/London", "Europe/Helsinki", "Australia/Sydney")
_HOUR = 3600


def chosen_zone(reading: TraceReading) -> ZoneInfo | None:
    if (name := reading.options.timezone) is None:
        return None
    if name.lower() not in (known := _zones()):
        hint = suggest(name, known.values())
        hint = hint if len(hint) < 80 else f"Name one as in {reading.flag('timezone', 'Europe/Berlin')}."
        raise InputError(f"{quote(name)} is not a time zone. {hint}")
    return ZoneInfo(known[name.lower()])


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


def to_utc(wall: Floats, zone: ZoneInfo, second_pass: Mask | bool = False) -> Floats:
    """NaN for a time that the clock skipped. `second_pass` says which of a repeated hour is meant."""
    whole, first_pass = np.floor(wall).astype(np.int64), ~np.broadcast_to(second_pass, wall.shape)
    placed = pd.DatetimeIndex(whole.astype("datetime64[s]")).tz_localize(zone, ambiguous=first_pass, nonexistent="NaT")
    seconds = placed.tz_convert(None).to_numpy("datetime64[s]").astype(np.int64)
    return np.where(placed.isna(), np.nan, seconds + wall % 1)


def series_times(stamps: Times, groups: NDArray[np.intp], reading: TraceReading) -> Floats:
    """Within a group, the later row with a repeated time is the hour's second pass."""
    times, wall = stamps.seconds.copy(), stamps.seconds[stamps.zoneless]
    if wall.size:
        rows = pd.DataFrame({"time": wall, "group": groups[stamps.zoneless]})
        repeated = rows.duplicated(keep="first" if wall[0] <= wall[-1] else "last").to_numpy()
        if zone := chosen_zone(reading):
            times[stamps.zoneless] = _placed(wall, zone, repeated)
        else:
            _take_as_utc(np.unique(wall), wall[repeated], reading)
    return times


class LogClock:
    """Gives a log's times a chunk at a time. The order of the lines tells a repeated hour's two passes."""

    def __init__(self, reading: TraceReading, newest_first: bool) -> None:
        self._reading, self._zone = reading, chosen_zone(reading)
        self._direction = -1 if newest_first else 1
        self._last = np.nan
        self._days_changed: set[float] = set()

    def times(self, stamps: Times) -> Floats:
        times, wall = stamps.seconds.copy(), stamps.seconds[local := stamps.zoneless & ~np.isnan(stamps.seconds)]
        if wall.size:
            moves = np.diff(since_last := np.append(self._last, wall)) * self._direction
            # A slow request is logged late too, but by much less.
            jumped, self._last = (moves < -_HOUR / 2) & (moves >= -_HOUR), wall[-1]
            if self._zone:
                times[local] = _placed(wall, self._zone, self._second_pass(wall, jumped, self._zone))
            else:
                _take_as_utc(np.sort(since_last[~np.isnan(since_last)]), wall[jumped], self._reading)
        return times

    def _second_pass(self, wall: Floats, jumped: Mask, zone: ZoneInfo) -> Mask:
        repeated, days = to_utc(wall, zone, True) > to_utc(wall, zone), wall // 86400
        after_jump = np.zeros(len(wall), dtype=bool)
        for day in np.unique(days[repeated]):
            rows = repeated & (days == day)
            jumps = np.cumsum(jumped[rows]) + (day in self._days_changed)
            if jumps[-1] > 1:
                raise InputError(
                    f"the lines around {_shown(wall[rows][0])} are out of order in an hour that the clock repeats, "
                    "so they cannot be placed. Export the times with their offsets."
                )
            after_jump[rows] = jumps > 0
            self._days_changed |= {day} if jumps[-1] else set()
        return after_jump if self._direction > 0 else ~after_jump


def _placed(wall: Floats, zone: ZoneInfo, second_pass: Mask) -> Floats:
    if (skipped := wall[np.isnan(times := to_utc(wall, zone, second_pass))]).size:
        raise InputError(f"clocks in {zone} skipped {_shown(skipped[0])}, so the file is in another zone. Name that.")
    return times


def _take_as_utc(rising: Floats, repeats: Floats, reading: TraceReading) -> None:
    """The zone only shifts the curve, unless the times repeat or skip an hour just when some clocks do."""
    moves = np.diff(rising)
    after_skips = rising[1:][(moves > _HOUR) & (moves <= 2 * _HOUR)] if (moves <= _HOUR).any() else rising[:0]
    suspects = np.concatenate([repeats, after_skips // _HOUR * _HOUR - _HOUR / 2])
    for zone in map(ZoneInfo, _TYPICAL_ZONES if suspects.size else ()):
        if (changed := suspects[to_utc(suspects, zone, True) != to_utc(suspects, zone)]).size:
            raise Question(
                f"Its times have no zone, and skip or repeat {_shown(changed[0])}, as clocks did in {zone}.",
                [({"timezone": zone.key}, "the clock changed"), ({"timezone": "UTC"}, "it did not")],
                "timezone",
            )
    reading.note(f"Times with no zone were read as UTC. For another, add {reading.flag('timezone', 'Europe/Berlin')}.")


def _shown(wall: float) -> str:
    return iso_time(wall).replace("T", " ").removesuffix("Z")
