"""Dates and times written as text, in any common spelling."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from capsim.errors import InputError
from capsim.inputs.traces.reading import Reading, quote
from capsim.scenario.curve import Floats, Mask
from capsim.scenario.load import DateOrder

ANY_ORDER: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
YEARS = range(1900, 2200)

_LONGEST_TIME = 80
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_FILLER = re.compile(r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|at|of|st|nd|rd|th")
# IST, CST and BST each name several zones, so they are left for the user to settle.
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONE_HOURS |= {"edt": -4, "est": -5, "cdt": -5, "mdt": -6, "mst": -7, "pdt": -7, "pst": -8, "aest": 10, "aedt": 11}
_AROUND_THE_CLOCK = (
    r"^(?:(?P<before>.*?)[Tt\s:_])??(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?(?P<after>.*)$"
)
_AFTER_THE_CLOCK = re.compile(
    rf"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?P<zone>{'|'.join(_ZONE_HOURS)})?\s*"
    r"(?:(?P<sign>[-+])(?P<hours>[01]?\d):?(?P<minutes>[0-5]\d)?(?:\s*(?:[a-z]{3,5}|\(.*\)|\[.*\]))?)?"
    r"(?P<date>(?:[\s,]*\b\d.*)?)"
)
_NUMERIC_DATE = re.compile(r"(\d{1,4})([-./]) ?(\d{1,2})\2 ?(\d{1,4})\.?")


@dataclass(frozen=True)
class Stamps:
    seconds: Floats
    """Since 1970, or NaN for a cell that is no time."""
    zoneless: Mask
    """Where `seconds` is only what a wall clock showed."""


def parse_times(cells: Sequence[str], orders: Sequence[DateOrder], *, any_reading: bool = False) -> Stamps:
    """A date that `orders` read in different ways is no time, unless `any_reading` will do."""
    distinct = _distinct(cells)
    stamps = _parse_iso(distinct.dictionary) or _parse_spelled(distinct.dictionary, orders, any_reading)
    positions = distinct.indices.to_numpy()
    return Stamps(stamps.seconds[positions], stamps.zoneless[positions])


def settle_date_order(chunks: Iterable[Sequence[str]], reading: Reading) -> tuple[DateOrder, ...]:
    """The orders that fit the whole file. It is read only until some date settles the matter."""
    if reading.options.date_order:
        return (reading.options.date_order,)
    orders, open_dates = ANY_ORDER, set()
    for cells in chunks:
        before = _split_at_clock(_distinct(cells).dictionary)["before"]
        for text in pc.unique(before).to_pylist():
            days = _days_by_order(text)
            if len(set(days.values())) > 1 or 0 < len(days) < len(ANY_ORDER):
                open_dates.add(text)
                orders = tuple(order for order in orders if order in days)
                if not orders:
                    raise InputError(f"{quote(text)} has day and month the other way round from the dates before it.")
        if len(orders) == 1 or not open_dates:
            return orders
    for text in sorted(open_dates):
        if len({_days_by_order(text)[order] for order in orders}) > 1:
            flags = " or ".join(reading.flag("date_order", order) for order in orders)
            raise InputError(
                f"no date tells which number of {quote(text)} is the day and which the month. Add {flags}."
            )
    return orders


def _distinct(cells: Sequence[str]) -> Any:
    texts = pc.utf8_trim(pc.utf8_trim_whitespace(pa.array(cells, pa.string())), "'\"[]=")
    return pc.if_else(pc.greater(pc.binary_length(texts), _LONGEST_TIME), "", texts).dictionary_encode()


def _parse_iso(texts: Any) -> Stamps | None:
    """The fast path, for when every text is ISO 8601."""
    for zone in (None, "UTC"):
        try:
            texts[:1].cast(pa.timestamp("ns", zone))  # a cast that fails is slow, so try one first
            nanoseconds = texts.cast(pa.timestamp("ns", zone)).cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            continue
        return Stamps(nanoseconds // 10**9 + nanoseconds % 10**9 / 1e9, np.full(len(texts), zone is None))
    return None


def _split_at_clock(texts: Any) -> dict[str, Any]:
    parts = pc.extract_regex(pc.replace_substring_regex(texts, r"\pZ", " "), _AROUND_THE_CLOCK)
    fields = {field.name: pc.struct_field(parts, field.name).fill_null("") for field in parts.type}
    return fields | {"before": pc.if_else(parts.is_null(), texts, fields["before"])}


def _parse_spelled(texts: Any, orders: Sequence[DateOrder], any_reading: bool) -> Stamps:
    # Few texts differ in what surrounds the clock, so Python reads each surrounding once and Arrow does the rest.
    parts = _split_at_clock(texts)
    surroundings = pc.binary_join_element_wise(parts["before"], parts["after"], "\n").dictionary_encode()
    read = [_read_surrounding(text, orders, any_reading) for text in surroundings.dictionary.to_pylist()]
    midnight, offset, half_day = np.array(read).reshape(-1, 3)[surroundings.indices.to_numpy()].T
    hour, minute, second = (
        pc.utf8_lpad(pc.replace_substring(parts[name], ",", "."), 1, "0").cast(pa.float64()).to_numpy()
        for name in ("hour", "minute", "second")
    )
    has_half = ~np.isnan(half_day)
    valid = (hour <= np.where(has_half, 12, 24)) & (minute < 60) & (second < 61)
    hour = np.where(has_half, hour % 12 + half_day, hour)
    seconds = midnight + hour * 3600 + minute * 60 + second - np.nan_to_num(offset)
    is_blank = pc.equal(texts, "").to_numpy(zero_copy_only=False)
    return Stamps(np.where(valid & ~is_blank, seconds, np.nan), np.isnan(offset))


def _read_surrounding(text: str, orders: Sequence[DateOrder], any_reading: bool) -> tuple[float, float, float]:
    """The date's midnight, the zone's offset and the hours that am or pm adds; NaN for each that is not there."""
    before, _, after = text.lower().partition("\n")
    tail = _AFTER_THE_CLOCK.fullmatch(after)
    if not tail:
        return math.nan, math.nan, math.nan
    offset = _ZONE_HOURS.get(tail["zone"], math.nan) * 3600
    if tail["sign"]:
        offset = int(f"{tail['sign']}1") * (int(tail["hours"]) * 3600 + int(tail["minutes"] or 0) * 60)
    written = f"{before} {tail['date']}".strip()
    days = {day for order, day in _days_by_order(written).items() if order in orders} if written else {0}
    midnight = min(days) * 86400 if len(days) == 1 or (days and any_reading) else math.nan
    return midnight, offset, {"a": 0, "p": 12}.get(tail["half"], math.nan)


def _days_by_order(text: str) -> dict[DateOrder, int]:
    """Days since 1970, under each order that makes a date of `text`."""
    text = text.lower().strip(" ,@-")
    if compact := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text):
        text = "-".join(compact.groups())
    readings: dict[DateOrder, tuple[str, str, str] | None]
    if numeric := _NUMERIC_DATE.fullmatch(text):
        first, mark, second, third = numeric.groups()
        if len(first) == 4:
            readings = dict.fromkeys(ANY_ORDER, (first, second, third))
        else:
            year_first = (first, second, third) if mark == "-" and len(third) <= 2 else None
            readings = {"dmy": (third, second, first), "mdy": (third, first, second), "ymd": year_first}
    else:
        readings = dict.fromkeys(ANY_ORDER, _with_month_name(text))
    return {order: day for order, parts in readings.items() if parts and (day := _day_number(*parts)) is not None}


def _with_month_name(text: str) -> tuple[str, str, str] | None:
    numbers = re.findall(r"[0-9]+", text)
    words = [word for word in re.findall(r"[^\W\d]+", text) if not _FILLER.fullmatch(word)]
    if len(numbers) != 2 or len(words) != 1 or len(words[0]) < 3:
        return None
    day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
    return next(((year, str(month), day) for month, name in enumerate(_MONTHS, 1) if name.startswith(words[0])), None)


def _day_number(year: str, month: str, day: str) -> int | None:
    full_year = int(year) + (0 if len(year) != 2 else 2000 if int(year) < 69 else 1900)
    try:
        return (date(full_year, int(month), int(day)) - date(1970, 1, 1)).days if full_year in YEARS else None
    except (ValueError, OverflowError):
        return None
