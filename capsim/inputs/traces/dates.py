"""Calendar times. dateutil reads each distinct day, and the clock is added to it, which is fast enough for a log."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from capsim.inputs.traces.numbers import is_number, parse_numbers
from capsim.inputs.traces.questions import Question, TraceReading, answers
from capsim.inputs.traces.wording import quote
from capsim.scenario.curve import Floats, Mask

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
EPOCH_SECONDS = (5e8, 5e9)
"""From 1985 to 2128. The same years in ms, µs and ns do not overlap these."""
COMPACT = re.compile(r"(199\d|20\d\d)(0\d|1[0-2])([0-3]\d)(?:T?([0-2]\d)([0-5]\d)?([0-5]\d)?)?(Z?)")

_CLOCK = r"^(?P<until_hour>[^:]*):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?(?P<rest>[^\d.,:].*)?$"
_SMALL_NUMBER = re.compile(r"\d{0,7}(?:\.\d+)?")
_HOUR = re.compile(r"(?:(.*?)[Tt\s_])?(\d\d?)\n(.*)", re.DOTALL)
_APACHE = re.compile(r"[^:]*/\d{4}:")
_NUMBERED_DAY = re.compile(r"(?<![\d:])(\d\d?)([-./]) ?(\d\d?)\2 ?(\d+)")
# dateutil stumbles on a zone's name beside its offset, and takes GMT+1 for an hour west.
_ASIDES = re.compile(r"(?:GMT|UTC)(?=[-+]\d)|(?<= [-+]\d{4}) [A-Z]{3,5}$|\(.*\)|\[[A-Z].*\]|[@\[\]'\"=]")
# IST, CST and BST each name several zones, so they are refused.
_ZONE_HOURS = {"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10, "AEDT": 11}
_ZONE_HOURS |= {"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_FILLERS = datetime(1970, 1, 1), datetime(1972, 3, 3)
"""What dateutil puts in for the parts that a text lacks. With both, a text shows whether it lacks any."""


class Times(NamedTuple):
    seconds: Floats
    """Since 1970, or NaN for a cell that is no time."""
    zoneless: Mask
    """Where `seconds` is only what a wall clock showed."""


def parse_times(cells: Sequence[str], orders: Iterable[str] = ORDERS) -> Times:
    """A date that `orders` read in different ways is no time."""
    if cells and cells[0].endswith("Z"):
        with suppress(pa.ArrowInvalid):  # most logs are in ISO 8601 throughout, which Arrow reads ten times as fast
            ns = pa.array(cells, pa.string()).cast(pa.timestamp("ns", "UTC")).cast(pa.int64()).to_numpy()
            return Times(ns // 10**9 + ns % 10**9 / 1e9, np.zeros(len(cells), dtype=bool))
    days, day_of, seconds = _days_and_clocks(cells)
    readings = ({found[order] for order in orders if order in found} for found in map(_readings, days))
    known = np.array([each.pop() if len(each) == 1 else (np.nan, False) for each in readings]).reshape(-1, 2)
    return Times(known[day_of, 0] + seconds, known[day_of, 1] > 0)


def date_orders(chunks: Iterable[Sequence[str]], reading: TraceReading) -> list[str]:
    """The orders that fit every date. The file is read only until some date settles the matter."""
    orders, days = [order for order in ORDERS if reading.options.date_order in (None, order)], {}
    for cells in filter(None, chunks):
        for day in filter(_NUMBERED_DAY.search, _days_and_clocks(cells)[0]):
            if fitting := [order for order in orders if order in _readings(day)]:
                orders, days[day.partition(":")[0].rpartition(" ")[0] or day] = fitting, _readings(day)
        if len(orders) == 1 or not days:
            return orders
    for day in (day for day, found in days.items() if len({found[order] for order in orders}) > 1):
        choices = answers("date_order", **{order: ORDERS[order] for order in orders})
        raise Question(f"No date tells which number of {quote(day)} is the day.", choices)
    return orders


def are_times(cells: Sequence[str]) -> Mask:
    """Which cells are a date, a time of day or an epoch number."""
    if all(map(_SMALL_NUMBER.fullmatch, cells)):  # as in most of a table's thousands of columns
        return np.zeros(len(cells), dtype=bool)
    days, day_of, seconds = _days_and_clocks(cells)
    numbers = np.fmax(parse_numbers(cells).values, parse_numbers(cells, "comma").values)
    is_spelled = np.array([bool(_readings(day)) for day in days])[day_of] & ~np.isnan(seconds)
    return np.asarray(is_spelled | (epoch_scale(numbers) > 0))


def epoch_scale(numbers: Floats) -> Floats:
    """The seconds in one unit of each epoch number, or NaN for a number of another size."""
    scales = (1, 1e-3, 1e-6, 1e-9)
    fits = [(numbers * scale >= EPOCH_SECONDS[0]) & (numbers * scale < EPOCH_SECONDS[1]) for scale in scales]
    return np.select(fits, scales, np.nan)


def _days_and_clocks(cells: Sequence[str]) -> tuple[list[str], Any, Floats]:
    """Texts that differ only in their clock become one: those, which of them each cell is, and its seconds since."""
    texts, rows = pa.array(cells, pa.string()), np.arange(len(cells))
    if len(set(probe := cells[:100])) < 50:  # as in a busy log with whole seconds
        texts, rows = (distinct := texts.dictionary_encode()).dictionary, distinct.indices.to_numpy()
    if any(map(_APACHE.match, probe)):
        texts = pc.replace_substring(texts, ":", " ", max_replacements=1)
    elif any(COMPACT.fullmatch(cell.strip()) for cell in probe):
        texts = pa.array(map(_spelled_out, texts.to_pylist()), pa.string())
    until_hour, *clock, rest = pc.extract_regex(texts, _CLOCK).flatten()
    minute, second = (
        pc.utf8_lpad(pc.replace_substring(each.fill_null(""), ",", "."), 1, "0").cast(pa.float64()).to_numpy()
        for each in clock
    )
    hours = pc.coalesce(pc.binary_join_element_wise(until_hour, rest, "\n"), texts).dictionary_encode()
    days, hour_of = list(map(_at_a_round_hour, hours.dictionary.to_pylist())), hours.indices.to_numpy()
    seconds = np.array([since for _, since in days])[hour_of] + minute * 60 + second
    seconds[(minute > 59) | (second >= 61)] = np.nan
    return [day for day, _ in days], hour_of[rows], seconds[rows]


def _spelled_out(text: str) -> str:
    return "{}-{}-{} {}:{}:{}{}".format(*match.groups("00")) if (match := COMPACT.fullmatch(text.strip())) else text


def _at_a_round_hour(text: str) -> tuple[str, float]:
    """One of the three that am and pm tell apart, and the seconds since."""
    if not (match := _HOUR.fullmatch(text)) or (hour := int(match[2])) > 24:
        return "" if "\n" in text or ":" in text else text, 0
    rounded = 1 if hour < 12 else min(hour, 13)
    return f"{match[1] or ''} {rounded}:00 {match[3]}", (hour - rounded) * 3600


@lru_cache(1 << 14)
def _readings(text: str) -> dict[str, tuple[float, bool]]:
    """Seconds since 1970 and whether they lack a zone, under each order that makes a time of `text`."""
    if len(text) > 80 or not re.search(r"\d\D+\d", text) or is_number(text):
        return {}
    text, found = _ASIDES.sub(" ", " ".join(text.upper().split())), {}
    numbered = _NUMBERED_DAY.search(text)
    for order in ORDERS:
        moment = _parse(text, order if numbered else "mdy")
        if moment and numbered:  # dateutil swaps day and month where that makes a date
            first, mark, second, third = numbered.groups()
            day, month = {"dmy": (first, second), "mdy": (second, first), "ymd": (third, second)}[order]
            fits = (moment.day, moment.month) == (int(day), int(month)) and len(third) > 1
            moment = moment if fits and (order != "ymd" or mark == "-") else None
        if moment:
            found[order] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), moment.tzinfo is None
    return found


@lru_cache(4)
def _parse(text: str, order: str) -> datetime | None:
    """None unless `text` has a whole date, or a clock and no date."""
    how: dict[str, Any] = {"dayfirst": order == "dmy", "yearfirst": order == "ymd"}
    how["tzinfos"] = lambda name, offset: _ZONE_HOURS[name] * 3600 if name and offset is None else offset
    try:
        one, other = (parser.parse(text, default=filler, **how) for filler in _FILLERS)
        is_clock = ":" in text and (one.date(), other.date()) == tuple(filler.date() for filler in _FILLERS)
        return one if abs(one.timestamp()) < EPOCH_SECONDS[1] and (is_clock or one == other) else None
    except (ValueError, ArithmeticError, KeyError):
        return None
