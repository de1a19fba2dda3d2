"""Tells the forms that a time takes in a cell: a date, a time of day, an epoch number or a run of digits."""

import re
from collections.abc import Sequence

import numpy as np

from capsim.inputs.traces.dates import ANY_ORDER, parse_times
from capsim.inputs.traces.numbers import is_missing, parse_numbers
from capsim.scenario.curve import Floats, Mask

TIME_UNITS = {
    **dict.fromkeys(("ms", "millis", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "micros", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), 1e-9),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
    **dict.fromkeys(("day", "days"), 86400.0),
}
EPOCH_SECONDS = (5e8, 5e9)
"""From 1985 to 2128. The same years in ms, µs and ns do not overlap these."""
COMPACT_TIME = re.compile(r"((?:19|20)\d\d)(0\d|1[0-2])([0-3]\d)(?:T?([0-2]\d)([0-5]\d)([0-5]\d)?(Z?))?")
CLOCK_ONLY = re.compile(r"\s*\d{1,2}:\d\d(?![\d]).{0,20}")
_SMALL_NUMBER = re.compile(r"[0-9]{1,7}(?:\.[0-9]+)?")
"""No date, and too small for an epoch number even if its point groups thousands."""
_PROBED_CELLS = 50


def is_calendar_time(cells: Sequence[str]) -> Mask:
    """Which cells are a date, a time of day or an epoch number."""
    if all(map(_SMALL_NUMBER.fullmatch, cells)):  # as in most columns, of which a table may have thousands
        return np.zeros(len(cells), dtype=bool)
    spelled = parse_times([expanded(cell) for cell in cells], ANY_ORDER, any_reading=True).seconds
    numbers = np.fmax(*(parse_numbers(cells, mark, strict=False).values for mark in ("point", "comma")))
    return ~np.isnan(spelled) | ~np.isnan(epoch_scale(numbers))


def epoch_seconds(numbers: Floats) -> Floats:
    """Seconds from epoch numbers in any unit. A small number is seconds already; one of no such size is NaN."""
    return numbers * np.where(np.abs(numbers) < EPOCH_SECONDS[0], 1, epoch_scale(numbers))


def epoch_scale(numbers: Floats) -> Floats:
    """The seconds in one unit of each epoch number, or NaN for a number of another size."""
    scales = (1, 1e-3, 1e-6, 1e-9)
    fits = [(numbers * scale >= EPOCH_SECONDS[0]) & (numbers * scale < EPOCH_SECONDS[1]) for scale in scales]
    return np.select(fits, scales, np.nan)


def expanded(cell: str) -> str:
    """`20240305T1030` as `2024-03-05 10:30:00`."""
    if not (match := COMPACT_TIME.fullmatch(cell.strip())):
        return cell
    year, month, day, hour, minute, second, zone = match.groups("00")
    return f"{year}-{month}-{day} {hour}:{minute}:{second}{'Z' if zone == 'Z' else ''}"


def first_filled(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if not is_missing(cell)][:_PROBED_CELLS]
