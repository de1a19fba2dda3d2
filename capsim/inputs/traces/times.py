"""A table's time: which columns hold it, and what its numbers count."""

import re
from collections.abc import Sequence
from itertools import islice, takewhile

import numpy as np

from capsim.errors import InputError, suggest
from capsim.inputs.traces import dates
from capsim.inputs.traces.meaning import TIME_WORDS, is_named_for_time, phrase_of
from capsim.inputs.traces.numbers import decimal_mark, is_missing, is_number, parse_numbers
from capsim.inputs.traces.questions import Question, TraceReading, answers
from capsim.inputs.traces.tables import TextTable, unnamed
from capsim.inputs.traces.wording import quote, quote_all
from capsim.scenario.curve import Floats
from capsim.scenario.load import SPREADSHEET, TIME_UNITS, seconds_in

ROW_NUMBERS = re.compile(r"column 1|unnamed 0|index|row|no|id|period|")
"""The name of a column that may only number the rows."""
_SPREADSHEET_ORIGIN = -25_569 * 86400
_CLOCK_ONLY = re.compile(r"\d{1,2}:\d\d(?!\d)[^/]{0,20}")
_ROUNDED = re.compile(r"\d[.,]?\d{0,6}[Ee]\+?\d+")
_SHORT_PARTS = {"yr": "year", "hr": "hour", "min": "minute", "sec": "second"}
_UNITS = {"ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds", "m": "minutes"}


class TimeReader:
    def __init__(self, table: TextTable, positions: Sequence[int], reading: TraceReading) -> None:
        self.positions, names = list(positions), [table.names[at] for at in positions]
        self.name, self._date_width = " and ".join(names), 3 if _parts(names, "year", "month", "day")[2:] else 1
        probe = first_filled(sample := self._texts([table.sample[at] for at in positions])) or [""]
        is_compact = all(dates.COMPACT.fullmatch(cell) or not cell[:1].isdigit() for cell in probe)
        self._are_numbers = sum(map(is_number, probe)) > len(probe) / 2 and not is_compact
        self._is_clock = bool(_CLOCK_ONLY.fullmatch(probe[0]))
        if self._are_numbers:
            self._mark = decimal_mark(sample, table.separator, False, reading)
            values, suffix, _ = parse_numbers(sample, self._mark)
            self._unit = _unit(
                self.name, values[~np.isnan(values)], suffix, all(map(_ROUNDED.fullmatch, probe)), reading
            )
            self._origin = _SPREADSHEET_ORIGIN if reading.options.time_unit == SPREADSHEET else 0
        else:
            self._orders = dates.date_orders((self._texts(each.columns) for each in table.chunks(positions)), reading)
        self.is_calendar = bool((self.in_sample(table) >= dates.EPOCH_SECONDS[0]).any())
        self.is_calendar |= not (self._are_numbers or self._is_clock)
        if self._is_clock and probe[0].count(":") == 1:
            reading.note(f"{quote(probe[-1])} was read as hours and minutes. Write minutes and seconds like 0:05:30.")

    def read(self, columns: Sequence[list[str]]) -> dates.Times:
        """The times in `columns`, which start with those at `positions`."""
        cells = self._texts(columns)
        if self._are_numbers:
            numbers = parse_numbers(cells, self._mark).values
            seconds = numbers * (self._unit or dates.epoch_scale(numbers)) + self._origin
            seconds[~(np.abs(seconds) < dates.EPOCH_SECONDS[1])] = np.nan
            return dates.Times(seconds.round(0 if self._origin else 6), np.full(len(cells), self._origin != 0))
        seconds, zoneless = dates.parse_times(cells, self._orders)
        if self._is_clock and (np.diff(seconds) < -43_200).any():
            raise InputError(f"the times in {quote(self.name)} pass midnight but have no date. Add the dates.")
        return dates.Times(seconds, zoneless & (not self._is_clock))

    def in_sample(self, table: TextTable) -> Floats:
        """The times of the table's first rows, NaN where there is none."""
        return self.read([table.sample[position] for position in self.positions]).seconds

    def _texts(self, columns: Sequence[list[str]]) -> list[str]:
        if len(self.positions) == 1:
            return columns[0]
        rows = zip(*(map(str.strip, column) for column in columns[: len(self.positions)]), strict=True)
        return [_joined(row[: self._date_width], row[self._date_width :]) for row in rows]


def first_filled(cells: Sequence[str]) -> list[str]:
    return list(islice((cell.strip() for cell in cells if not is_missing(cell)), 30))


def holds_times(cells: Sequence[str]) -> bool:
    return bool(probe := first_filled(cells)) and dates.are_times(probe).mean() > 0.5


def step_of_rows(question: str, reading: TraceReading) -> float:
    if reading.options.step is None:
        raise Question(question, answers("step", **dict.fromkeys(("1m", "1s", "15s", "5m", "1h"), "")), "step")
    return reading.options.step


def time_reader(table: TextTable, reading: TraceReading) -> TimeReader | None:
    names, asked = table.names, reading.options.time_column
    dated = {at: first_filled(cells)[-1] for at, cells in enumerate(table.sample) if holds_times(cells)}
    found = _candidates(table, dated)
    if asked is not None and not (found := [at for at, n in enumerate(names) if n.lower() == asked.lower()][:1]):
        raise InputError(f"has no column {quote(asked)} to take the time from. {suggest(asked, names[:20])}")
    days = [at for at, cell in dated.items() if ":" not in cell and (len(cell) == 8 or not is_number(cell))]
    day = date if len(date := _parts(names, "year", "month", "day")) == 3 and not dated.keys() & date else days[:1]
    clock = [at for at, cell in dated.items() if _CLOCK_ONLY.fullmatch(cell)][:1]
    clock = clock or [at for at in _parts(names, "hour", "minute", "second") if table.sample[at][0].strip().isdecimal()]
    if day and len(day + clock) > 1 and set(found[:1]) & {*day, *clock}:
        return TimeReader(table, day + clock, reading)
    found = [at for at in found if at not in days] or found  # a full time says more than the date beside it
    if found[1:] and not all(at in dated and is_named_for_time(names[at]) for at in found):
        choices = answers("time_column", **{names[at]: "" for at in found[:6]})
        raise Question(f"The time may be in {quote_all([names[at] for at in found])}.", choices, "time_column")
    if found[1:]:
        other = reading.flag("time_column", names[found[1]])
        reading.note(f"The time was taken from {quote(names[found[0]])}. For another column, add {other}.")
    return TimeReader(table, found[:1], reading) if found else None


def _candidates(table: TextTable, dated: dict[int, str]) -> list[int]:
    named = [at for at, name in enumerate(table.names) if is_named_for_time(name)]
    worded = [at for at, name in enumerate(table.names) if TIME_WORDS & set(phrase_of(name).split())]
    steps = np.diff(parse_numbers(table.sample[0]).values) if table.names[0] == unnamed(0) else np.zeros(0)
    climbs = len(table.names) > 1 and len(steps) > 1 and 0 < steps.min() == np.median(steps)
    return (
        [at for at in dated if at in named]
        or [at for at in dated if at in worded or not is_number(dated[at])]
        or [*dated, *([at for at in named if at in worded] or named)]
        or [0] * bool(climbs)
    )


def _unit(name: str, numbers: Floats, suffix: str, is_rounded: bool, reading: TraceReading) -> float | None:
    """The seconds that one stands for, or None for epoch numbers, whose size tells."""
    if asked := reading.options.time_unit:
        return seconds_in("d" if asked == SPREADSHEET else asked)
    stated = next((TIME_UNITS[word] for word in phrase_of(f"{suffix} {name}").split() if word in TIME_UNITS), None)
    early, late = ends = np.quantile(numbers, [0.1, 0.9], method="nearest")
    is_epoch = (by_size := dates.epoch_scale(ends)[0]) > 0 and late < 1.5 * early
    if is_epoch and is_rounded:
        raise InputError(
            f"the times in {quote(name)} were rounded to {early:.5E}, as by a spreadsheet. Export them again."
        )
    if (stated in (None, by_size) or (stated or 0) > 1) if is_epoch else stated:  # `per minute` names a bin
        return None if is_epoch else stated
    if ROW_NUMBERS.fullmatch(phrase_of(name)) and not any(numbers % 1) and 1 in np.diff(np.unique(numbers)):
        return step_of_rows(f"{quote(name)} numbers the rows, and does not say how far apart they are.", reading)
    are_days = 32_874 < numbers.min() <= numbers.max() < 73_051  # from 1990 to 2100
    units = {SPREADSHEET: "a spreadsheet's dates"} if are_days else {}
    choices = answers("time_unit", **units, s="seconds", **_UNITS)
    raise Question(f"{quote(name)} does not say what unit of time its numbers count.", choices, "time_unit")


def _parts(names: Sequence[str], *wanted: str) -> list[int]:
    """The positions of the columns with these names, as far as they go. Beside `max`, `min` is no minute."""
    phrases = list(map(phrase_of, names))
    phrases = phrases if "max" in phrases else [_SHORT_PARTS.get(phrase, phrase) for phrase in phrases]
    return [phrases.index(part) for part in takewhile(phrases.__contains__, wanted)]


def _joined(day: Sequence[str], clock: Sequence[str]) -> str:
    if not all((*day, *clock)):
        return "?".join(filter(None, (*day, *clock))) + "?"
    digits = clock and clock[0].isdecimal()
    time = ":".join(cell.zfill(2) for cell in (*clock, "0", "0")[:3]) if digits else " ".join(clock)
    return f"{'-'.join(cell.zfill(2) for cell in day)} {time}"
