"""From what a wall clock showed to UTC, across the hour that it skips in spring and repeats in autumn."""

from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capsim.errors import InputError, suggest
from capsim.inputs.traces.dates import Stamps
from capsim.inputs.traces.reading import Reading, iso_time, quote
from capsim.scenario.curve import Floats, Mask

# Between them, these change their clocks on the days and hours that most others do.
_TYPICAL_ZONES = ("Europe/Berlin", "America/New_York", "Europe/London", "Europe/Helsinki", "Australia/Sydney")
_CLOCK_JUMP = 1800
"""A log that steps back this far has had its clock changed; a slow request is logged late by much less."""


def chosen_zone(reading: Reading) -> ZoneInfo | None:
    if (name := reading.options.timezone) is None:
        return None
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        known = {zone.lower(): zone for zone in available_timezones()}
        if name.lower() in known:
            return ZoneInfo(known[name.lower()])
        hint = suggest(name, known.values())
        hint = hint if len(hint) < 80 else f"Name one as in {reading.flag('timezone', 'Europe/Berlin')}."
        raise InputError(f"{quote(name)} is not a time zone. {hint}") from None


def to_utc(wall: Floats, zone: ZoneInfo, second_pass: Mask | bool = False) -> Floats:
    """NaN for a time that the clock skipped. `second_pass` says which of a repeated hour is meant."""
    whole = np.floor(wall).astype(np.int64)
    first_pass = ~np.broadcast_to(second_pass, wall.shape)
    placed = pd.DatetimeIndex(whole.astype("datetime64[s]")).tz_localize(zone, ambiguous=first_pass, nonexistent="NaT")
    return np.where(
        placed.isna(), np.nan, placed.tz_convert(None).to_numpy("datetime64[s]").astype(np.int64) + wall % 1
    )


def series_times(stamps: Stamps, groups: NDArray[np.intp], reading: Reading) -> Floats:
    """The rows' times in UTC. Within a group, the later row with a repeated time is the hour's second pass."""
    times, zone = stamps.seconds.copy(), chosen_zone(reading)
    if not stamps.zoneless.any():
        return times
    wall = times[stamps.zoneless]
    rows = pd.DataFrame({"time": wall, "group": groups[stamps.zoneless]})
    repeated = rows.duplicated(keep="first" if wall[0] <= wall[-1] else "last").to_numpy()
    if zone:
        times[stamps.zoneless] = _existing(to_utc(wall, zone, repeated), wall, zone)
    else:
        _note_assumed_utc(reading)
        times[stamps.zoneless] = _without_clock_changes(wall, repeated, reading)
    return times


class LogClock:
    """Gives a log's times in UTC, a chunk at a time. The order of the lines tells a repeated hour's two passes."""

    def __init__(self, reading: Reading, newest_first: bool) -> None:
        self._reading, self._zone = reading, chosen_zone(reading)
        self._direction = -1 if newest_first else 1
        self._last = np.nan
        self._days_changed: set[float] = set()

    def times(self, stamps: Stamps) -> Floats:
        times, local = stamps.seconds.copy(), stamps.zoneless & ~np.isnan(stamps.seconds)
        if not local.any():
            return times
        wall = times[local]
        moves = np.diff(wall, prepend=self._last) * self._direction
        jumped, self._last = (moves < -_CLOCK_JUMP) & (moves >= -3600), wall[-1]
        if self._zone:
            times[local] = _existing(
                to_utc(wall, self._zone, self._second_pass(wall, jumped, self._zone)), wall, self._zone
            )
            return times
        _note_assumed_utc(self._reading)
        for name in _TYPICAL_ZONES if jumped.any() else ():
            if (changed := wall[jumped][_is_repeated(wall[jumped], ZoneInfo(name))]).size:
                raise InputError(
                    f"the clock goes back at {_shown(changed[0])}, which would count an hour's requests twice. "
                    f"Name the zone, as in {self._reading.flag('timezone', name)}."
                )
        return times

    def _second_pass(self, wall: Floats, jumped: Mask, zone: ZoneInfo) -> Mask:
        repeated, days = _is_repeated(wall, zone), wall // 86400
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
            if jumps[-1]:
                self._days_changed.add(day)
        return after_jump if self._direction > 0 else ~after_jump


def _without_clock_changes(wall: Floats, repeated: Mask, reading: Reading) -> Floats:
    """If some zone's clock changes explain a missing or repeated hour exactly, the times as if they had not been."""
    if not (faults := _irregularities(wall)):
        return wall
    first = wall.argmin()
    for name in _TYPICAL_ZONES:
        placed = to_utc(wall, ZoneInfo(name), repeated)
        shifts = placed - wall
        if not np.isnan(placed).any() and _irregularities(placed) < faults and np.ptp(shifts) > 1:
            changed = wall[np.abs(shifts - shifts[first]) > 1].min()
            reading.note(
                f"An hour is skipped or repeated at {_shown(changed)}, just when clocks changed in {name}, and was "
                f"read as that change. To take the times as written, add {reading.flag('timezone', 'UTC')}."
            )
            return np.asarray(placed - shifts[first])
    return wall


def _irregularities(times: Floats) -> int:
    distinct = np.unique(times)
    spacings = np.diff(distinct)
    uneven = int((np.abs(spacings / np.median(spacings) - 1) > 0.5).sum()) if spacings.size else 0
    return uneven + len(times) - len(distinct)


def _is_repeated(wall: Floats, zone: ZoneInfo) -> Mask:
    return to_utc(wall, zone, True) > to_utc(wall, zone, False)


def _existing(times: Floats, wall: Floats, zone: ZoneInfo) -> Floats:
    if (skipped := wall[np.isnan(times)]).size:
        raise InputError(
            f"clocks in {zone.key} skipped {_shown(skipped[0])}, so the file is in another zone. Name that."
        )
    return times


def _note_assumed_utc(reading: Reading) -> None:
    reading.note(f"Times with no zone were read as UTC. For another, add {reading.flag('timezone', 'Europe/Berlin')}.")


def _shown(wall: float) -> str:
    return iso_time(wall).replace("T", " ").removesuffix("Z")
