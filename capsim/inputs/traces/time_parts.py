"""A time that is spread over several columns, such as `date,hour,minute` or `year,month,day,time`."""

from collections.abc import Sequence
from itertools import takewhile

from capsim.inputs.traces.meaning import words_of

_DATE = ("year", "month", "day")
_CLOCK = ("hour", "minute", "second")
_SHORT = {"yr": "year", "hr": "hour", "min": "minute", "sec": "second"}


def date_parts(names: Sequence[str]) -> list[int]:
    """The positions of the year, the month and the day. Empty unless all three are there."""
    positions = _positions(names)
    return [positions[part] for part in _DATE] if positions.keys() >= set(_DATE) else []


def clock_parts(names: Sequence[str], probes: Sequence[Sequence[str]]) -> list[int]:
    """The positions of the hour, the minute and the second, as far as they go."""
    positions = {part: at for part, at in _positions(names).items() if all(map(str.isdecimal, probes[at]))}
    return [positions[part] for part in takewhile(positions.__contains__, _CLOCK)]


def joined(names: Sequence[str], columns: Sequence[list[str]]) -> list[str]:
    """One cell a row, from the columns of a date and then those of a time of day."""
    if len(columns) == 1:
        return columns[0]
    width = len(date_parts(names)) or 1
    return [f"{_date(row[:width])} {_clock(row[width:])}".strip() for row in zip(*columns, strict=True)]


def _positions(names: Sequence[str]) -> dict[str, int]:
    phrases = [" ".join(words_of(name)) for name in names]
    short = {} if "max" in phrases else _SHORT  # beside `max`, `min` is no minute
    return {short.get(phrase, phrase): position for position, phrase in enumerate(phrases)}


def _date(cells: Sequence[str]) -> str:
    if len(cells) == 1:
        return cells[0]
    year, month, day = (cell.strip() for cell in cells)
    return f"{year}-{month:0>2}-{day:0>2}" if month.isdecimal() else f"{day} {month} {year}"


def _clock(cells: Sequence[str]) -> str:
    if not cells or not cells[0].isdecimal():
        return " ".join(cells)
    return ":".join(cell.strip().zfill(2) if cell.strip() else "?" for cell in (*cells, "0", "0")[:3])
