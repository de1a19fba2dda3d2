"""Numbers and times as people write them in a cell: `1.234,5`, `1.2K req/s`, `5 Mar 2024 10:00 pm`."""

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
from capsim.inputs.traces.reading import TraceReading, quote, quote_all
from capsim.scenario.curve import Floats, Mask
from capsim.scenario.load import DateOrder, DecimalMark

_MISSING = frozenset(
    {"", "-", "--", "–", "—", "?", "nan", "-nan", "na", "n/a", "<na>", "null", "none", "nil", "undefined", "no data"}
    | {"\\n", "#n/a", "#div/0!", "#value!", "#num!", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"}
)
_LONGEST_NUMBER = 64
_SPACERS = " '\u2019\u00a0\u202f\u2009_"
_NUMBER = re.compile(
    rf"(?P<sign>[-+−]?)(?P<digits>[.,]?\d(?:[\d.,]|[{_SPACERS}](?=\d))*)(?P<power>[eE][-+]?\d{{1,3}})?"
    r"\s*(?P<suffix>(?:[^\W\d]|[%/])(?:[^\W\d]|[/ ])*)?",
    re.ASCII,
)
_SHAPES: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[,{_SPACERS}]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d*)?"),
    "comma": re.compile(rf"(?:\d*|[1-9]\d{{0,2}}(?:[.{_SPACERS}]\d{{3}})+)(?:,\d*)?"),
}
_TO_PLAIN = {"point": str.maketrans("", "", "," + _SPACERS), "comma": str.maketrans(",", ".", "." + _SPACERS)}
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "Mil": 1e6, "G": 1e9, "B": 1e9, "Bil": 1e9, "T": 1e12, "Tri": 1e12}
_PREFIXES = {"m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30}
_PREFIXED = re.compile(rf"({'|'.join(_PREFIXES)})((?:[bBp]|req|ops)(?:/s|ps)?|rps)")

ANY_ORDER: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
_YEARS = range(1900, 2200)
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


@dataclass(frozen=True)
class ParsedNumbers:
    values: Floats
    """NaN where a cell is empty or says that the value is unknown."""
    unit: str
    """What the cells were followed by, less any multiple: `req/s` for `1.2K req/s`."""


class NotANumberError(ValueError):
    def __init__(self, position: int) -> None:
        self.position = position


@dataclass(frozen=True)
class ParsedTimes:
    seconds: Floats
    """Since 1970, or NaN for a cell that is no time."""
    zoneless: Mask
    """Where `seconds` is only what a wall clock showed."""


def as_cell(value: object) -> str:
    """A value of a JSON document whose numbers were left as text."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # JSON allows lone surrogates
    return "" if value is None else f"<{type(value).__name__}>"


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    parts = _split_number(cell)
    return parts is not None and any(shape.fullmatch(parts["digits"]) for shape in _SHAPES.values())


def unit_of(cell: str) -> str:
    parts = _split_number(cell)
    return _scale_and_unit(parts["suffix"] or "")[1] if parts else ""


def decimal_mark(cells: Sequence[str], separator: str | None, counts: bool, reading: TraceReading) -> DecimalMark:
    """The mark that these cells use. `1,234` alone does not tell, but any `1,5` or `1,234.5` beside it does."""
    if reading.options.decimal:
        return reading.options.decimal
    undecided = ""
    for cell in cells:
        if ("." in cell or "," in cell) and (parts := _split_number(cell)):
            fitting = [mark for mark, shape in _SHAPES.items() if shape.fullmatch(parts["digits"])]
            if len(fitting) == 1:
                return fitting[0]
            if fitting and parts["power"]:  # no one groups thousands before an exponent
                return "comma" if "," in cell else "point"
            if fitting:
                undecided = cell
    if not undecided:
        return "point"
    has_comma = "," in undecided
    # Where the point groups thousands, commas do not separate cells, and no large number goes without its point.
    suits_point = separator == "," or (separator != ";" and any(map(_is_ungrouped_thousands, cells)))
    if not has_comma and (separator is None or (suits_point and (not counts or unit_of(undecided)))):
        return "point"
    if (has_comma and (counts or separator == ",")) or (counts and separator == ";"):
        other = reading.flag("decimal", "comma" if has_comma else "point")
        reading.note(f"The mark in {quote(undecided)} was read as a thousands mark. If it is decimal, add {other}.")
        return "point" if has_comma else "comma"
    raise InputError(
        f"the mark in {quote(undecided)} may be a decimal or a thousands mark, and no other value tells. "
        f"Name the decimal mark: {reading.flag('decimal', 'point')} or {reading.flag('decimal', 'comma')}."
    )


def parse_numbers(cells: Sequence[str], mark: DecimalMark, *, strict: bool = True) -> ParsedNumbers:
    """A cell that is no number raises NotANumberError, or unless `strict` is NaN."""
    if mark == "point":
        try:
            plain = np.array([cell or "nan" for cell in cells], dtype=np.float64)
            return ParsedNumbers(np.where(np.isfinite(plain), plain, np.nan), "")
        except ValueError:
            pass
    values: dict[str, float] = {}
    units = set()
    for cell in dict.fromkeys(cells):
        values[cell] = math.nan
        if (parts := _split_number(cell)) and _SHAPES[mark].fullmatch(parts["digits"]):
            scale, unit = _scale_and_unit(parts["suffix"] or "")
            number = float(parts["digits"].translate(_TO_PLAIN[mark]) + (parts["power"] or "")) * scale
            values[cell] = -number if parts["sign"] in ("-", "−") else number
            units.add(unit)
        elif strict and not is_missing(cell):
            raise NotANumberError(cells.index(cell))
    if strict and len(units := units - {""}) > 1:
        raise InputError(f"one column mixes the units {quote_all(sorted(units))}. Export it unformatted.")
    return ParsedNumbers(np.array([values[cell] for cell in cells]), max(units, default=""))


def _is_ungrouped_thousands(cell: str) -> bool:
    parts = _split_number(cell)
    return parts is not None and parts["digits"].isdecimal() and int(parts["digits"]) >= 1000


def _split_number(cell: str) -> re.Match[str] | None:
    # A spreadsheet marks a number that it keeps as text with ' or ="...".
    return _NUMBER.fullmatch(" ".join(cell.split()).strip("'=\"")) if len(cell) <= _LONGEST_NUMBER else None


def _scale_and_unit(suffix: str) -> tuple[float, str]:
    multiple, _, unit = suffix.replace("/", " /", 1).partition(" ") if suffix[1:2] == "/" else suffix.partition(" ")
    if multiple in _MULTIPLES and not (multiple == "B" and unit[:1] in ("", "/")):  # B alone is bytes
        return _MULTIPLES[multiple], unit
    if prefixed := _PREFIXED.fullmatch(suffix):
        return _PREFIXES[prefixed[1]], prefixed[2]
    return 1, suffix


def parse_times(cells: Sequence[str], orders: Sequence[DateOrder], *, any_reading: bool = False) -> ParsedTimes:
    """A date that `orders` read in different ways is no time, unless `any_reading` will do."""
    distinct = _distinct(cells)
    stamps = _parse_iso(distinct.dictionary) or _parse_spelled(distinct.dictionary, orders, any_reading)
    positions = distinct.indices.to_numpy()
    return ParsedTimes(stamps.seconds[positions], stamps.zoneless[positions])


def settle_date_order(chunks: Iterable[Sequence[str]], reading: TraceReading) -> tuple[DateOrder, ...]:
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


def _parse_iso(texts: Any) -> ParsedTimes | None:
    """The fast path, for when every text is ISO 8601."""
    for zone in (None, "UTC"):
        try:
            texts[:1].cast(pa.timestamp("ns", zone))  # a cast that fails is slow, so try one first
            nanoseconds = texts.cast(pa.timestamp("ns", zone)).cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            continue
        return ParsedTimes(nanoseconds // 10**9 + nanoseconds % 10**9 / 1e9, np.full(len(texts), zone is None))
    return None


def _split_at_clock(texts: Any) -> dict[str, Any]:
    parts = pc.extract_regex(pc.replace_substring_regex(texts, r"\pZ", " "), _AROUND_THE_CLOCK)
    fields = {field.name: pc.struct_field(parts, field.name).fill_null("") for field in parts.type}
    return fields | {"before": pc.if_else(parts.is_null(), texts, fields["before"])}


def _parse_spelled(texts: Any, orders: Sequence[DateOrder], any_reading: bool) -> ParsedTimes:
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
    return ParsedTimes(np.where(valid & ~is_blank, seconds, np.nan), np.isnan(offset))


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
        return (date(full_year, int(month), int(day)) - date(1970, 1, 1)).days if full_year in _YEARS else None
    except (ValueError, OverflowError):
        return None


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
