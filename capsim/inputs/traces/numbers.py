"""Numbers as spreadsheets and Grafana write them: `1.234,5`, `1.2K req/s`."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from capsim.inputs.traces.questions import Question, TraceReading, answers
from capsim.inputs.traces.wording import quote
from capsim.scenario.curve import Floats
from capsim.scenario.load import DecimalMark

_MISSING = frozenset(
    {"", "-", "--", "–", "—", "?", "nan", "-nan", "na", "n/a", "<na>", "null", "none", "nil", "undefined", "no data"}
    | {"\\n", "#n/a", "#div/0!", "#value!", "#num!", "inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"}
)
_LONGEST_NUMBER = 64
_SPACERS = " '\u2019_"
_NUMBER = re.compile(
    rf"(?P<sign>[-+−]?)(?P<digits>[.,]?\d(?:[\d.]|[,{_SPACERS}](?=\d))*)(?P<power>[eE][-+]?\d{{1,3}})?"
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


class Numbers(NamedTuple):
    values: Floats
    """NaN where a cell is empty, says that the value is unknown, or is no number."""
    unit: str = ""
    """What the cells were followed by, less any multiple: `req/s` for `1.2K req/s`."""
    first_bad: int | None = None
    """The position of the first cell that is no number."""


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    return (cell.isascii() and cell.isdecimal()) or bool(_marks_of(cell))


def unit_of(cells: Sequence[str]) -> str:
    return next((_scale_and_unit(parts["suffix"] or "")[1] for parts in map(_split, cells) if parts), "")


def decimal_mark(cells: Sequence[str], separator: str | None, are_whole: bool, reading: TraceReading) -> DecimalMark:
    """`1,234` alone does not tell, but any `1,5` or `1,234.5` beside it does."""
    undecided = ""
    for cell in cells:
        if "." in cell or "," in cell:
            if len(marks := _marks_of(cell)) == 1:
                return marks[0]
            undecided = cell if marks else undecided
    if undecided and reading.options.decimal:
        return reading.options.decimal
    has_point, are_whole = "." in undecided, are_whole and not unit_of([undecided]) and undecided[-1:].isdigit()
    if not undecided or (has_point and (separator is None or (separator == "," and not are_whole))):
        return "point"
    if are_whole and not has_point:
        return "point"
    as_thousands, as_fraction = "the mark groups thousands", "the mark is decimal"
    point, comma = (as_fraction, as_thousands) if has_point else (as_thousands, as_fraction)
    raise Question(f"No number tells how to read {quote(undecided)}.", answers("decimal", point=point, comma=comma))


def parse_numbers(cells: Sequence[str], mark: DecimalMark = "point") -> Numbers:
    if mark == "point":
        try:
            plain = np.array([cell or "nan" for cell in cells], dtype=np.float64)
            return Numbers(np.where(np.isfinite(plain), plain, np.nan))
        except ValueError:
            pass
    values, units = dict.fromkeys(cells, math.nan), set()
    for cell in values:
        if (parts := _split(cell)) and _SHAPES[mark].fullmatch(parts["digits"]):
            scale, unit = _scale_and_unit(parts["suffix"] or "")
            number = float(parts["digits"].translate(_TO_PLAIN[mark]) + (parts["power"] or "")) * scale
            values[cell] = -number if parts["sign"] in ("-", "−") else number
            units.add(unit)
    bad = next((cells.index(cell) for cell in values if math.isnan(values[cell]) and not is_missing(cell)), None)
    return Numbers(np.array([values[cell] for cell in cells]), ", ".join(sorted(units - {""})), bad)


def _split(cell: str) -> re.Match[str] | None:
    # A spreadsheet marks a number that it keeps as text with ' or ="...".
    return _NUMBER.fullmatch(" ".join(cell.split()).strip("'=\"")) if len(cell) <= _LONGEST_NUMBER else None


def _marks_of(cell: str) -> list[DecimalMark]:
    """Those with which `cell` is a number."""
    if not (parts := _split(cell)):
        return []
    marks = [mark for mark, shape in _SHAPES.items() if shape.fullmatch(parts["digits"])]
    return ["comma" if "," in cell else "point"] if parts["power"] and len(marks) > 1 else marks


def _scale_and_unit(suffix: str) -> tuple[float, str]:
    multiple, _, unit = suffix.replace("/", " /", 1).partition(" ") if suffix[1:2] == "/" else suffix.partition(" ")
    if multiple in _MULTIPLES and not (multiple == "B" and unit[:1] in ("", "/")):  # B alone is bytes
        return _MULTIPLES[multiple], unit
    if prefixed := _PREFIXED.fullmatch(suffix):
        return _PREFIXES[prefixed[1]], prefixed[2]
    return 1, suffix
