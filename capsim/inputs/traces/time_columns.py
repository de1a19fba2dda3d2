"""Finds the column that holds the time, or the columns that hold its parts."""

import numpy as np

from capsim.errors import InputError, suggest
from capsim.inputs.traces.meaning import words_of
from capsim.inputs.traces.numbers import is_number, parse_numbers
from capsim.inputs.traces.reading import Reading, quote
from capsim.inputs.traces.table import Table
from capsim.inputs.traces.time_cells import CLOCK_ONLY, TIME_UNITS, first_filled, is_calendar_time
from capsim.inputs.traces.time_parts import clock_parts, date_parts

_TIME_WORDS = {"time", "timestamp", "ts", "t", "date", "datetime", "epoch", "unix", "unixtime", "period", "elapsed"}
_QUALIFIERS = {"in", "since", "start", "arrival", "offset", "stamp", "utc", "relative"}


def is_named_for_time(name: str) -> bool:
    words = set(words_of(name)) - _QUALIFIERS
    return bool(words) and words <= _TIME_WORDS | set(TIME_UNITS)


def find_time_columns(table: Table, reading: Reading) -> list[int]:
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


def _unlabelled_clock(table: Table) -> list[int]:
    """The first of several columns with no header, if it climbs evenly."""
    if len(table.names) < 2 or table.names[0] != "column 1":
        return []
    steps = np.diff(parse_numbers(table.sample[0], "point", strict=False).values)
    return [0] if len(steps) > 1 and (steps > 0).all() and np.median(steps) == steps.min() else []
