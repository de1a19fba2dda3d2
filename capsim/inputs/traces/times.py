"""A table's times: finds their columns, reads them, and places a wall clock's in UTC."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from capsim.errors import InputError, suggest
from capsim.inputs.traces.cells import (
    CLOCK_ONLY,
    COMPACT_TIME,
    EPOCH_SECONDS,
    TIME_UNITS,
    ParsedTimes,
    decimal_mark,
    epoch_scale,
    expanded,
    first_filled,
    is_calendar_time,
    is_number,
    parse_numbers,
    parse_times,
    settle_date_order,
)
from capsim.inputs.traces.files import TextTable
from capsim.inputs.traces.meaning import words_of
from capsim.inputs.traces.reading import TraceReading, iso_time, quote
from capsim.scenario.curve import Floats, Mask
from capsim.scenario.load import DecimalMark
from capsim.units import format_duration

_TIME_WORDS = {"time", "timestamp", "ts", "t", "date", "datetime", "epoch", "unix", "unixtime", "period", "elapsed"}
_QUALIFIERS = {"in", "since", "start", "arrival", "offset", "stamp", "utc", "relative"}
_SPREADSHEET_DAYS = (32_874, 73_051)
"""From 1990 to 2100, counted from the end of 1899."""
_SPREADSHEET_DAYS_TO_1970 = 25_569
_NAMES_OF_ROW_NUMBERS = {"column 1", "period"}
_NAMES_OF_ANY_CLOCK = {"time", "t"}
_DATE_PARTS = ("year", "month", "day")
_CLOCK_PARTS = ("hour", "minute", "second")
_SHORT_PARTS = {"yr": "year", "hr": "hour", "min": "minute", "sec": "second"}
# Between them, these change their clocks on the days and hours that most others do.
_TYPICAL_ZONES = ("Europe/Berlin", "America/New_York", "Europe/London", "Europe/Helsinki", "Australia/Sydney")
_CLOCK_JUMP = 1800
"""A log that steps back this far has had its clock changed; a slow request is logged late by much less."""


@dataclass(frozen=True)
class _Count:
    """Times that are numbers: `seconds` for each one, counted from `origin`."""

    mark: DecimalMark
    seconds: float | None
    """None for epoch numbers, whose size tells."""
    origin: float = 0


class TimeReader:
    def __init__(self, table: TextTable, positions: Sequence[int], reading: TraceReading) -> None:
        self.positions = list(positions)
        self._names = [table.names[position] for position in positions]
        self.name = " and ".join(self._names)
        sample = _joined(self._names, [table.sample[position] for position in positions])
        probe = first_filled(sample)
        self._compact = bool(probe) and all(COMPACT_TIME.fullmatch(cell.split()[0]) for cell in probe[-5:])
        self._count = None
        if not self._compact and sum(map(is_number, probe)) > len(probe) / 2:
            self._count = _count_of(self.name, sample, table.separator, reading)
        else:
            chunks = (self._texts(chunk.columns) for chunk in table.chunks(positions))
            self._orders = settle_date_order(chunks, reading)
        self._is_time_of_day = bool(probe) and bool(CLOCK_ONLY.fullmatch(probe[0]))
        if self._is_time_of_day and probe[0].count(":") == 1:
            reading.note(f"{quote(probe[-1])} was read as hours and minutes. Write minutes and seconds like 0:05:30.")
        self.is_calendar = not self._is_time_of_day and (
            self._count is None or self._count.seconds is None or self._count.origin != 0
        )

    def read(self, columns: Sequence[list[str]]) -> ParsedTimes:
        """The times in `columns`, which start with those at `positions`."""
        cells = self._texts(columns)
        if self._count is None:
            stamps = parse_times(cells, self._orders)
            if self._is_time_of_day and (np.diff(stamps.seconds) < -43_200).any():
                raise InputError(f"the times in {quote(self.name)} pass midnight but have no date. Add the dates.")
            return stamps if self.is_calendar else ParsedTimes(stamps.seconds, np.zeros(len(cells), dtype=bool))
        numbers = parse_numbers(cells, self._count.mark, strict=False).values
        seconds = numbers * (self._count.seconds or epoch_scale(numbers)) + self._count.origin
        seconds[~(np.abs(seconds) < EPOCH_SECONDS[1])] = np.nan
        is_wall_clock = self._count.origin != 0
        return ParsedTimes(seconds.round(0 if is_wall_clock else 6), np.full(len(cells), is_wall_clock))

    def in_sample(self, table: TextTable) -> Floats:
        """The times of the table's first rows, NaN where there is none."""
        return self.read([table.sample[position] for position in self.positions]).seconds

    def _texts(self, columns: Sequence[list[str]]) -> list[str]:
        cells = _joined(self._names, columns[: len(self.positions)])
        return [expanded(cell) for cell in cells] if self._compact else cells


class LogClock:
    """Gives a log's times in UTC, a chunk at a time. The order of the lines tells a repeated hour's two passes."""

    def __init__(self, reading: TraceReading, newest_first: bool) -> None:
        self._reading, self._zone = reading, chosen_zone(reading)
        self._direction = -1 if newest_first else 1
        self._last = np.nan
        self._days_changed: set[float] = set()

    def times(self, stamps: ParsedTimes) -> Floats:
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


def find_time_columns(table: TextTable, reading: TraceReading) -> list[int]:
    """The position of the time column, or those of its parts where they are apart. Empty if none."""
    probes = [first_filled(cells) for cells in table.sample]
    dated = [position for position, cells in enumerate(probes) if cells and is_calendar_time(cells).mean() > 0.5]
    if (asked := reading.options.time_column) is not None:
        found = [position for position, name in enumerate(table.names) if name.casefold() == asked.strip().casefold()]
        if not found:
            raise InputError(f"has no column {quote(asked)} to take the time from. {suggest(asked, table.names[:20])}")
    else:
        named = [position for position in dated if (_TIME_WORDS | {"msec"}) & set(words_of(table.names[position]))]
        spelled = [position for position in dated if not is_number(probes[position][0])]
        labelled = [position for position, name in enumerate(table.names) if is_named_for_time(name)]
        found = named or spelled or dated or labelled[:1] or _unlabelled_clock(table)
    if not found:
        return []
    clocks = [position for position in dated if CLOCK_ONLY.fullmatch(probes[position][0])]
    date, clock = _date_parts(table.names), clocks[:1] or _clock_parts(table.names, probes)
    if date and found[0] in date + clock and not set(date) & set(dated):
        return date + clock
    days = [position for position in dated if ":" not in probes[position][0] and len(probes[position][0]) < 30]
    days = [position for position in days if not is_number(probes[position][0]) or len(probes[position][0]) == 8]
    if clocks and days and found[0] in (clocks[0], days[0]):
        return [days[0], clocks[0]]
    if clock and found == days[:1]:
        return found + clock
    if found[0] in days:  # a full time is better than the date beside it
        found = [position for position in found if position not in days] + found[:1]
    if len(found) > 1:
        other = reading.flag("time_column", table.names[found[1]])
        reading.note(f"The time was taken from {quote(table.names[found[0]])}. For another column, add {other}.")
    return found[:1]


def is_named_for_time(name: str) -> bool:
    words = set(words_of(name)) - _QUALIFIERS
    return bool(words) and words <= _TIME_WORDS | set(TIME_UNITS)


def _unlabelled_clock(table: TextTable) -> list[int]:
    """The first of several columns with no header, if it climbs evenly."""
    if len(table.names) < 2 or table.names[0] != "column 1":
        return []
    steps = np.diff(parse_numbers(table.sample[0], "point", strict=False).values)
    return [0] if len(steps) > 1 and (steps > 0).all() and np.median(steps) == steps.min() else []


def _count_of(name: str, sample: list[str], separator: str | None, reading: TraceReading) -> _Count:
    cells = [cell for cell in sample if is_number(cell)]
    mark = decimal_mark(cells, separator, False, reading)
    numbers = parse_numbers(cells, mark, strict=False)
    if np.isnan(epoch_scale(numbers.values)).mean() < 0.5:
        return _Count(mark, None)
    units = [TIME_UNITS[word] for word in words_of(f"{numbers.unit} {name}") if word in TIME_UNITS]
    if units:
        return _Count(mark, units[0])
    values = numbers.values
    if ((values > _SPREADSHEET_DAYS[0]) & (values < _SPREADSHEET_DAYS[1])).all() and (values % 1).any():
        reading.note(
            f"The numbers in {quote(name)} were read as a spreadsheet's dates. "
            "If they are seconds, name the column time_s."
        )
        return _Count(mark, 86400, -_SPREADSHEET_DAYS_TO_1970 * 86400)
    if (step := _step_of_row_numbers(name, values, reading)) is not None:
        return _Count(mark, step)
    reading.note(
        f"The numbers in {quote(name)} were read as seconds. For another unit, name the column time_ms or minute."
    )
    return _Count(mark, 1)


def _step_of_row_numbers(name: str, values: Floats, reading: TraceReading) -> float | None:
    """The time from one row to the next, if `values` number the rows and are not seconds."""
    options, phrase = reading.options, " ".join(words_of(name))
    counts_by_one = not (values % 1).any() and (np.diff(np.unique(values)) == 1).any()
    if not counts_by_one or options.time_column is not None or options.unit == "request" or options.step == 1:
        return None
    as_seconds = f"If they are seconds, add {reading.flag('time_column', name)}."
    if phrase in _NAMES_OF_ROW_NUMBERS:
        if options.step is None:
            raise InputError(
                f"the numbers in {quote(name)} seem to count the rows. Say how far apart the rows are, as in "
                f"{reading.flag('step', '1m')}. {as_seconds}"
            )
        reading.note(
            f"The numbers in {quote(name)} were read as steps of {format_duration(options.step)}. {as_seconds}"
        )
        return options.step
    if phrase in _NAMES_OF_ANY_CLOCK and options.step is not None and len(np.unique(values)) == len(values):
        raise InputError(
            f"the numbers in {quote(name)} may be seconds or steps of {format_duration(options.step)}. {as_seconds} "
            "If they are steps, name the column period."
        )
    return None


def _date_parts(names: Sequence[str]) -> list[int]:
    """The positions of the year, the month and the day. Empty unless all three are there."""
    positions = _part_positions(names)
    return [positions[part] for part in _DATE_PARTS] if positions.keys() >= set(_DATE_PARTS) else []


def _clock_parts(names: Sequence[str], probes: Sequence[Sequence[str]]) -> list[int]:
    """The positions of the hour, the minute and the second, as far as they go."""
    positions = {part: at for part, at in _part_positions(names).items() if all(map(str.isdecimal, probes[at]))}
    return [positions[part] for part in takewhile(positions.__contains__, _CLOCK_PARTS)]


def _joined(names: Sequence[str], columns: Sequence[list[str]]) -> list[str]:
    """One cell a row, from the columns of a date and then those of a time of day."""
    if len(columns) == 1:
        return columns[0]
    width = len(_date_parts(names)) or 1
    return [f"{_joined_date(row[:width])} {_joined_clock(row[width:])}".strip() for row in zip(*columns, strict=True)]


def _part_positions(names: Sequence[str]) -> dict[str, int]:
    phrases = [" ".join(words_of(name)) for name in names]
    short = {} if "max" in phrases else _SHORT_PARTS  # beside `max`, `min` is no minute
    return {short.get(phrase, phrase): position for position, phrase in enumerate(phrases)}


def _joined_date(cells: Sequence[str]) -> str:
    if len(cells) == 1:
        return cells[0]
    year, month, day = (cell.strip() for cell in cells)
    return f"{year}-{month:0>2}-{day:0>2}" if month.isdecimal() else f"{day} {month} {year}"


def _joined_clock(cells: Sequence[str]) -> str:
    if not cells or not cells[0].isdecimal():
        return " ".join(cells)
    return ":".join(cell.strip().zfill(2) if cell.strip() else "?" for cell in (*cells, "0", "0")[:3])


def chosen_zone(reading: TraceReading) -> ZoneInfo | None:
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


def series_times(stamps: ParsedTimes, groups: NDArray[np.intp], reading: TraceReading) -> Floats:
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


def _without_clock_changes(wall: Floats, repeated: Mask, reading: TraceReading) -> Floats:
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


def _note_assumed_utc(reading: TraceReading) -> None:
    reading.note(f"Times with no zone were read as UTC. For another, add {reading.flag('timezone', 'Europe/Berlin')}.")


def _shown(wall: float) -> str:
    return iso_time(wall).replace("T", " ").removesuffix("Z")
