"""Numbers as spreadsheets and dashboards write them: `1.234,5`, `1'200`, `1.2K req/s`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces.reading import Reading, quote, quote_all
from capsim.scenario.curve import Floats
from capsim.scenario.load import DecimalMark

_MISSING = frozenset(
    {"", "-", "--", "–", "—", "?", "nan", "-nan", "na", "n/a", "<na>", "null", "none", "nil", "undefined", "no data"}
    | {"\\n", "#n/a", "#div/0!", "#value!", "#num!", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"}
)
_LONGEST_CELL = 64
_SPACERS = " '\u2019\u00a0\u202f\u2009_"
_CELL = re.compile(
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


@dataclass(frozen=True)
class Numbers:
    values: Floats
    """NaN where a cell is empty or says that the value is unknown."""
    unit: str
    """What the cells were followed by, less any multiple: `req/s` for `1.2K req/s`."""


class NotANumberError(ValueError):
    def __init__(self, position: int) -> None:
        self.position = position


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    parts = _split(cell)
    return parts is not None and any(shape.fullmatch(parts["digits"]) for shape in _SHAPES.values())


def unit_of(cell: str) -> str:
    parts = _split(cell)
    return _scale_and_unit(parts["suffix"] or "")[1] if parts else ""


def decimal_mark(cells: Sequence[str], separator: str | None, counts: bool, reading: Reading) -> DecimalMark:
    """The mark that these cells use. `1,234` alone does not tell, but any `1,5` or `1,234.5` beside it does."""
    if reading.options.decimal:
        return reading.options.decimal
    undecided = ""
    for cell in cells:
        if ("." in cell or "," in cell) and (parts := _split(cell)):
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


def parse_numbers(cells: Sequence[str], mark: DecimalMark, *, strict: bool = True) -> Numbers:
    """A cell that is no number raises NotANumberError, or unless `strict` is NaN."""
    if mark == "point":
        try:
            plain = np.array([cell or "nan" for cell in cells], dtype=np.float64)
            return Numbers(np.where(np.isfinite(plain), plain, np.nan), "")
        except ValueError:
            pass
    values: dict[str, float] = {}
    units = set()
    for cell in dict.fromkeys(cells):
        values[cell] = math.nan
        if (parts := _split(cell)) and _SHAPES[mark].fullmatch(parts["digits"]):
            scale, unit = _scale_and_unit(parts["suffix"] or "")
            number = float(parts["digits"].translate(_TO_PLAIN[mark]) + (parts["power"] or "")) * scale
            values[cell] = -number if parts["sign"] in ("-", "−") else number
            units.add(unit)
        elif strict and not is_missing(cell):
            raise NotANumberError(cells.index(cell))
    if strict and len(units := units - {""}) > 1:
        raise InputError(f"one column mixes the units {quote_all(sorted(units))}. Export it unformatted.")
    return Numbers(np.array([values[cell] for cell in cells]), max(units, default=""))


def _is_ungrouped_thousands(cell: str) -> bool:
    parts = _split(cell)
    return parts is not None and parts["digits"].isdecimal() and int(parts["digits"]) >= 1000


def _split(cell: str) -> re.Match[str] | None:
    # A spreadsheet marks a number that it keeps as text with ' or ="...".
    return _CELL.fullmatch(" ".join(cell.split()).strip("'=\"")) if len(cell) <= _LONGEST_CELL else None


def _scale_and_unit(suffix: str) -> tuple[float, str]:
    multiple, _, unit = suffix.replace("/", " /", 1).partition(" ") if suffix[1:2] == "/" else suffix.partition(" ")
    if multiple in _MULTIPLES and not (multiple == "B" and unit[:1] in ("", "/")):  # B alone is bytes
        return _MULTIPLES[multiple], unit
    if prefixed := _PREFIXED.fullmatch(suffix):
        return _PREFIXES[prefixed[1]], prefixed[2]
    return 1, suffix
