"""Reads a table's times: as dates, epoch numbers or time since the start."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces.dates import Stamps, parse_times, settle_date_order
from capsim.inputs.traces.meaning import words_of
from capsim.inputs.traces.numbers import decimal_mark, is_number, parse_numbers
from capsim.inputs.traces.reading import Reading, quote
from capsim.inputs.traces.table import Table
from capsim.inputs.traces.time_cells import (
    CLOCK_ONLY,
    COMPACT_TIME,
    EPOCH_SECONDS,
    TIME_UNITS,
    epoch_scale,
    expanded,
    first_filled,
)
from capsim.inputs.traces.time_parts import joined
from capsim.scenario.curve import Floats
from capsim.scenario.load import DecimalMark
from capsim.units import format_duration

_SPREADSHEET_DAYS = (32_874, 73_051)
"""From 1990 to 2100, counted from the end of 1899."""
_SPREADSHEET_DAYS_TO_1970 = 25_569
_NAMES_OF_ROW_NUMBERS = {"column 1", "period"}
_NAMES_OF_ANY_CLOCK = {"time", "t"}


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

    def read(self, columns: Sequence[list[str]]) -> Stamps:
        """The times in `columns`, which start with those at `positions`."""
        cells = self._texts(columns)
        if self._count is None:
            stamps = parse_times(cells, self._orders)
            if self._is_time_of_day and (np.diff(stamps.seconds) < -43_200).any():
                raise InputError(f"the times in {quote(self.name)} pass midnight but have no date. Add the dates.")
            return stamps if self.is_calendar else Stamps(stamps.seconds, np.zeros(len(cells), dtype=bool))
        numbers = parse_numbers(cells, self._count.mark, strict=False).values
        seconds = numbers * (self._count.seconds or epoch_scale(numbers)) + self._count.origin
        seconds[~(np.abs(seconds) < EPOCH_SECONDS[1])] = np.nan
        is_wall_clock = self._count.origin != 0
        return Stamps(seconds.round(0 if is_wall_clock else 6), np.full(len(cells), is_wall_clock))

    def in_sample(self, table: Table) -> Floats:
        """The times of the table's first rows, NaN where there is none."""
        return self.read([table.sample[position] for position in self.positions]).seconds

    def _texts(self, columns: Sequence[list[str]]) -> list[str]:
        cells = joined(self._names, columns[: len(self.positions)])
        return [expanded(cell) for cell in cells] if self._compact else cells


def _count_of(name: str, sample: list[str], separator: str | None, reading: Reading) -> _Count:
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
