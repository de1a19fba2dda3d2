"""CSV and its relatives as people save them, and bare lists of numbers."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING

from capsim.errors import InputError
from capsim.inputs.traces.cells import is_calendar_time, is_missing, is_number
from capsim.inputs.traces.files import Chunk, TextTable, TraceFile, check_width, list_of_numbers, sample_length
from capsim.inputs.traces.reading import TraceReading
from capsim.inputs.traces.times import find_time_columns, is_named_for_time

if TYPE_CHECKING:
    import _csv

_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_ONE_COLUMN = "\x1f"
"""A separator that no file uses."""
_PROBED_LINES = 200
_CHUNK_CELLS = 100_000
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class _Layout:
    separator: str
    names: list[str]
    first_line: int
    has_header: bool


def read_delimited(file: TraceFile, reading: TraceReading) -> TextTable:
    lines = [line for block in islice(file.text_blocks(), 2) for line in block.split("\n")]
    if numbers := _numbers_on_one_line(lines):
        separator = next((mark for mark in ";\t," if any(mark in line for line in lines)), " ")
        return list_of_numbers("list of numbers", numbers, separator)
    untimed = []
    for layout in _layouts(lines):
        if _has_a_time(table := _table(file, lines, layout, reading), reading):
            return table
        untimed.append(table)
    if not untimed:
        raise InputError("holds no rows of times or numbers. docs/traces.md shows the formats that can be read.")
    return untimed[0]


def _has_a_time(table: TextTable, reading: TraceReading) -> bool:
    return bool(find_time_columns(table, TraceReading(reading.options.changed(time_column=None))))


def _numbers_on_one_line(lines: list[str]) -> list[str]:
    filled = [line.strip() for line in lines if line.strip()]
    if len(filled) != 1:
        return []
    cells = re.split(r"\s*[;\t]\s*" if re.search(r"[;\t]", filled[0]) else r"\s*,\s*|\s+", filled[0].rstrip(",;"))
    is_list = len(cells) > 2 and all(is_number(cell) or is_missing(cell) for cell in cells)
    return cells if is_list and not is_calendar_time(cells[:1])[0] else []


def _layouts(lines: list[str]) -> Iterator[_Layout]:
    """Each way of splitting the lines that gives a table, likeliest first."""
    probed = list(islice(((number, line) for number, line in enumerate(lines, 1) if line.strip()), _PROBED_LINES))
    for separator in (*"\t;|,", _ONE_COLUMN, " "):
        if separator != _ONE_COLUMN and sum(separator in line.strip(" ") for _, line in probed) < len(probed) / 4:
            continue
        try:
            rows = [(number, next(_reader([line], separator))) for number, line in probed]
        except csv.Error:
            continue
        if layout := _find_layout([row for row in rows if "".join(row[1]).strip()], separator):
            yield layout


def _find_layout(rows: list[Row], separator: str) -> _Layout | None:
    """The data starts at the first run of rows with a time or a number where the last rows have one."""
    widths = Counter(len(cells) for _, cells in rows[len(rows) // 2 :])
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    check_width(width)
    columns = [[cells[at] if at < len(cells) else "" for _, cells in rows] for at in range(min(width, 64))]
    by_time = ([bool(fits) for fits in is_calendar_time(cells)] for cells in columns)
    by_number = ([is_number(cell) or (width == 1 and is_missing(cell)) for cell in cells] for cells in columns)
    fitting = next((fits for fits in chain(by_time, by_number) if _is_data_column(fits)), None)
    if fitting is None or (width == 1) != (separator == _ONE_COLUMN):
        return None
    first = _first_data_row(rows, fitting)
    above = [cells for _, cells in rows[:first] if not _is_decoration(cells)]
    header = _header_among(above, width)
    if separator == "," and width == 2 and _has_decimal_commas(header, above, rows[first:]):
        return None
    names = [" ".join(name.lstrip("#").split()) for name in header] + [""] * (width - len(header))
    while header and len(names) > 1 and not names[-1] and len(names) > len(header):
        names.pop()
    check_width(len(names))
    return _Layout(
        separator, [name or f"column {at}" for at, name in enumerate(names, 1)], rows[first][0], bool(header)
    )


def _is_data_column(fits: list[bool]) -> bool:
    later = fits[len(fits) // 2 :]
    return sum(later) >= len(later) / 2


def _first_data_row(rows: list[Row], fits: list[bool]) -> int:
    """A title may hold a date too, but a header then stands between it and the data."""
    first = fits.index(True)
    for at in range(first + 1, min(first + 10, len(rows) - 1)):
        is_header = not fits[at] and not any(map(is_number, rows[at][1])) and not _is_decoration(rows[at][1])
        has_time_name = any(map(is_named_for_time, rows[at][1]))
        repeats_header = first > 0 and rows[at][1] == rows[first - 1][1]
        if is_header and has_time_name and not repeats_header:
            return next((later for later in range(at, len(rows)) if fits[later]), first)
    return first


def _is_decoration(cells: list[str]) -> bool:
    return not "".join(cells).strip(" -=+:") or cells[0].strip().lower().startswith("sep=")


def _header_among(above: list[list[str]], width: int) -> list[str]:
    """The nearest row that names a time, or else the nearest. A row of units below it joins the names."""
    named = [at for at, cells in enumerate(above) if any(is_named_for_time(cell.lstrip("#")) for cell in cells)]
    if len(above) > 1 and len(above) - 2 in named and len(above[-2]) == len(above[-1]) > 1:
        pairs = list(zip(above[-2], above[-1], strict=True))
        if all(name.strip() or not unit.strip() for name, unit in pairs) and not any(map(is_number, above[-1])):
            return [name if is_number(name) else f"{name} {unit}" for name, unit in pairs]
    if not above or (width > 1 and sum(bool(cell.strip()) for cell in above[-1]) < 2 and above[-1][0]):
        return above[-1] if above and len(above) - 1 in named else []
    return above[-1]


def _has_decimal_commas(header: list[str], above: list[list[str]], data: list[Row]) -> bool:
    """Whether lines such as `12,5` are one number each: nothing names two columns, and the first is no clock."""
    if len(header) > 1 or not all(cell.isdecimal() and len(cell) < 9 for _, cells in data for cell in cells):
        return False
    firsts = [int(cells[0]) for _, cells in data]
    steps = {later - earlier for earlier, later in pairwise(firsts)}
    return bool(above) or len(data) < 3 or firsts[0] > 1 or min(steps) <= 0 or len(steps) > 2


def _table(file: TraceFile, lines: list[str], layout: _Layout, reading: TraceReading) -> TextTable:
    width = len(layout.names)
    head = islice(lines, layout.first_line - 1, layout.first_line - 1 + sample_length(width))
    sample = next(_chunks((line + "\n" for line in head), layout, range(width), sample_length(width), None), None)
    kind = f"{_SEPARATORS[layout.separator]}-separated table" if width > 1 else "one column of text"
    columns = sample.columns if sample else [[] for _ in range(width)]
    return TextTable(kind, layout.names, columns, partial(_file_chunks, file, layout, reading), layout.separator)


def _file_chunks(file: TraceFile, layout: _Layout, reading: TraceReading, positions: Sequence[int]) -> Iterator[Chunk]:
    lines = islice(chain.from_iterable(map(io.StringIO, file.text_blocks())), layout.first_line - 1, None)
    return _chunks(lines, layout, positions, max(_CHUNK_CELLS // len(layout.names), 1), reading)


def _chunks(
    lines: Iterable[str], layout: _Layout, positions: Sequence[int], size: int, reading: TraceReading | None
) -> Iterator[Chunk]:
    reader, width, skipped = _reader(lines, layout.separator), len(layout.names), layout.first_line - 1
    numbers: list[int] = []
    rows: list[list[str]] = []
    overfull: list[int] = []
    line = skipped
    try:
        for cells in reader:
            line += 1
            if line != (end := reader.line_num + skipped) and reading:
                _check_quotes(cells, line, end)
            line = end
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    overfull.append(line)
                cells = (cells + [""] * width)[:width]
            if cells[0].strip()[:1] not in ("", "#") or _holds_data(cells):
                numbers.append(line)
                rows.append(cells)
            if len(rows) == size:
                yield Chunk(numbers, [[row[at] for row in rows] for at in positions], overfull=overfull)
                numbers, rows, overfull = [], [], []
    except csv.Error as error:
        raise InputError(f"line {line + 1} cannot be split into cells ({error}). Check its quotes.") from None
    if rows:
        yield Chunk(numbers, [[row[at] for row in rows] for at in positions], overfull=overfull)


def _holds_data(cells: list[str]) -> bool:
    is_comment = cells[0].lstrip().startswith("#") and not is_missing(cells[0])
    return not is_comment and bool("".join(cells).strip())


def _check_quotes(cells: list[str], first: int, last: int) -> None:
    """A cell may span lines, but one that holds further rows comes of a quote that was never closed."""
    inner = [line for cell in cells for line in cell.split("\n")[1:]]
    pieces = [piece for line in inner[:5] for piece in re.split(r"[,;\t|]", line)]
    if pieces and is_calendar_time(pieces).any():
        raise InputError(f"a quote opens on line {first} and swallows the rows up to line {last}. Close or remove it.")


def _reader(lines: Iterable[str], separator: str) -> "_csv.Reader":
    if separator == _ONE_COLUMN:  # pandas quotes a lone empty cell, to tell it from an empty row
        lines = ("NaN\n" if line.strip() == '""' else line for line in lines)
    spaced = (line.strip() for line in lines) if separator == " " else lines
    return csv.reader(spaced, delimiter=separator, skipinitialspace=True)
