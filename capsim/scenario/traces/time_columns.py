"""Finds the column that holds the time, and reads it: as dates, epoch numbers or time since the start."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capsim.errors import InputError, suggest
from capsim.scenario.curve import Floats
from capsim.scenario.load import DecimalMark
from capsim.scenario.traces.dates import ANY_ORDER, Mask, Stamps, parse_times, settle_date_order
from capsim.scenario.traces.meaning import words_of
from capsim.scenario.traces.numbers import decimal_mark, is_missing, is_number, parse_numbers
from capsim.scenario.traces.reading import Reading, quote
from capsim.scenario.traces.table import Table
from capsim.scenario.traces.time_parts import clock_parts, date_parts, joined
from capsim.units import format_duration

_TIME_WORDS = {"time", "timestamp", "ts", "t", "date", "datetime", "epoch", "unix", "unixtime", "period", "elapsed"}
_TIME_UNITS = {
    **dict.fromkeys(("ms", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
    **dict.fromkeys(("day", "days"), 86400.0),
}
_QUALIFIERS = {"in", "since", "start", "arrival", "offset", "stamp", "utc", "relative"}
_EPOCH_SECONDS = (5e8, 5e9)
"""From 1985 to 2128. The same years in ms, µs and ns do not overlap these."""
_SPREADSHEET_DAYS = (32_874, 73_051)
"""From 1990 to 2100, counted from the end of 1899."""
_SPREADSHEET_DAYS_TO_1970 = 25_569
_COMPACT = re.compile(r"((?:19|20)\d\d)(0\d|1[0-2])([0-3]\d)(?:T?([0-2]\d)([0-5]\d)([0-5]\d)?(Z?))?")
_CLOCK_ONLY = re.compile(r"\s*\d{1,2}:\d\d(?![\d]).{0,20}")
_PROBED_CELLS = 50
_NAMES_OF_ROW_NUMBERS = {"column 1", "period"}
_NAMES_OF_ANY_CLOCK = {"time", "t"}


def is_calendar_time(cells: Sequence[str]) -> Mask:
    """Which cells are a date, a time of day or an epoch number."""
    spelled = parse_times([_expanded(cell) for cell in cells], ANY_ORDER, any_reading=True).seconds
    numbers = np.fmax(*(parse_numbers(cells, mark, strict=False).values for mark in ("point", "comma")))
    return ~np.isnan(spelled) | ~np.isnan(_epoch_scale(numbers))


def epoch_seconds(numbers: Floats) -> Floats:
    """Seconds from epoch numbers in any unit. A small number is seconds already; one of no such size is NaN."""
    return numbers * np.where(np.abs(numbers) < _EPOCH_SECONDS[0], 1, _epoch_scale(numbers))


def is_named_for_time(name: str) -> bool:
    words = set(words_of(name)) - _QUALIFIERS
    return bool(words) and words <= _TIME_WORDS | set(_TIME_UNITS)


def find_time_columns(table: Table, reading: Reading) -> list[int]:
    """The position of the time column, or those of its parts where they are apart. Empty if none."""
    probes = [_probe(cells) for cells in table.sample]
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
    clocks = [position for position in dated if _CLOCK_ONLY.fullmatch(probes[position][0])]
    date, clock = date_parts(table.names), clocks[:1] or clock_parts(table.names, probes)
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


@dataclass(frozen=True)
class _Count:
    """Times that are numbers: `seconds` for each one, counted from `origin`."""

    mark: DecimalMark
    seconds: float | None
    """None for epoch numbers, whose size tells."""
    origin: float = 0


class TimeReader:
    def __init__(self, table: Table, positions: Sequence[int], reading: Reading) -> None:
        self.positions = list(positions)
        self._names = [table.names[position] for position in positions]
        self.name = " and ".join(self._names)
        sample = joined(self._names, [table.sample[position] for position in positions])
        probe = _probe(sample)
        self._compact = bool(probe) and all(_COMPACT.fullmatch(cell.split()[0]) for cell in probe[-5:])
        self._count = None
        if not self._compact and sum(map(is_number, probe)) > len(probe) / 2:
            self._count = _count_of(self.name, sample, table.separator, reading)
        else:
            chunks = (self._texts(chunk.columns) for chunk in table.chunks(positions))
            self._orders = settle_date_order(chunks, reading)
        self.is_time_of_day = bool(probe) and bool(_CLOCK_ONLY.fullmatch(probe[0]))
        if self.is_time_of_day and probe[0].count(":") == 1:
            reading.note(f"{quote(probe[-1])} was read as hours and minutes. Write minutes and seconds like 0:05:30.")
        self.is_calendar = not self.is_time_of_day and (
            self._count is None or self._count.seconds is None or self._count.origin != 0
        )

    def read(self, columns: Sequence[list[str]]) -> Stamps:
        """The times in `columns`, which start with those at `positions`."""
        cells = self._texts(columns)
        if self._count is None:
            stamps = parse_times(cells, self._orders)
            if self.is_time_of_day and (np.diff(stamps.seconds) < -43_200).any():
                raise InputError(f"the times in {quote(self.name)} pass midnight but have no date. Add the dates.")
            return stamps if self.is_calendar else Stamps(stamps.seconds, np.zeros(len(cells), dtype=bool))
        numbers = parse_numbers(cells, self._count.mark, strict=False).values
        seconds = numbers * (self._count.seconds or _epoch_scale(numbers)) + self._count.origin
        seconds[~(np.abs(seconds) < _EPOCH_SECONDS[1])] = np.nan
        is_wall_clock = self._count.origin != 0
        return Stamps(seconds.round(0 if is_wall_clock else 6), np.full(len(cells), is_wall_clock))

    def _texts(self, columns: Sequence[list[str]]) -> list[str]:
        cells = joined(self._names, columns[: len(self.positions)])
        return [_expanded(cell) for cell in cells] if self._compact else cells


def _count_of(name: str, sample: list[str], separator: str | None, reading: Reading) -> _Count:
    cells = [cell for cell in sample if is_number(cell)]
    mark = decimal_mark(cells, separator, False, reading)
    numbers = parse_numbers(cells, mark, strict=False)
    if np.isnan(_epoch_scale(numbers.values)).mean() < 0.5:
        return _Count(mark, None)
    units = [_TIME_UNITS[word] for word in words_of(f"{numbers.unit} {name}") if word in _TIME_UNITS]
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


def _step_of_row_numbers(name: str, values: Floats, reading: Reading) -> float | None:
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


def _epoch_scale(numbers: Floats) -> Floats:
    """The seconds in one unit of each epoch number, or NaN for a number of another size."""
    scales = (1, 1e-3, 1e-6, 1e-9)
    fits = [(numbers * scale >= _EPOCH_SECONDS[0]) & (numbers * scale < _EPOCH_SECONDS[1]) for scale in scales]
    return np.select(fits, scales, np.nan)


def _unlabelled_clock(table: Table) -> list[int]:
    """The first of several columns with no header, if it climbs evenly."""
    if len(table.names) < 2 or table.names[0] != "column 1":
        return []
    steps = np.diff(parse_numbers(table.sample[0], "point", strict=False).values)
    return [0] if len(steps) > 1 and (steps > 0).all() and np.median(steps) == steps.min() else []


def _probe(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if not is_missing(cell)][:_PROBED_CELLS]


def _expanded(cell: str) -> str:
    """`20240305T1030` as `2024-03-05 10:30:00`."""
    if not (match := _COMPACT.fullmatch(cell.strip())):
        return cell
    year, month, day, hour, minute, second, zone = match.groups("00")
    return f"{year}-{month}-{day} {hour}:{minute}:{second}{'Z' if zone == 'Z' else ''}"
