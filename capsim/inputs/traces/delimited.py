"""CSV and its relatives, with whatever stands above the header, and bare lists of numbers."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING

from capsim.errors import InputError
from capsim.inputs.traces.dates import are_times
from capsim.inputs.traces.files import TraceFile
from capsim.inputs.traces.meaning import is_named_for_time
from capsim.inputs.traces.numbers import is_missing, is_number
from capsim.inputs.traces.questions import Question, TraceReading, answers
from capsim.inputs.traces.tables import CHUNK_CELLS, Chunk, TextTable, list_of_numbers, unnamed
from capsim.inputs.traces.wording import quote

if TYPE_CHECKING:
    import _csv

_SEPARATORS = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
_ONE_COLUMN = "\x1f"
"""A separator that no file uses."""
_DECORATION = re.compile(r'(?!-$|""$)[\s",;|=+:-]*|"?sep=.*|```.*', re.IGNORECASE)
_PROBED_LINES = 200
_PROBED_COLUMNS = 64


def read_delimited(file: TraceFile, reading: TraceReading) -> TextTable:
    lines = enumerate(islice(_lines(file), 10 * _PROBED_LINES), 1)
    probed = {number: line.strip(" \n") for number, line in lines if not _DECORATION.fullmatch(line.strip())}
    probed = dict(islice(probed.items(), _PROBED_LINES))
    if len(probed) == 1 and (listed := _numbers_on_one_line(*probed.values())):
        return listed
    separator = _separator(list(probed.values()), reading)
    try:
        rows = [next(_reader([line], separator)) for line in probed.values()]
    except csv.Error as error:
        raise InputError(f"cannot be split into fields ({error}). Write one row a line.") from None
    first, header = _first_row_and_header(rows)
    width = len(header) or max(map(len, rows[first:]))
    names = [" ".join(name.lstrip("#").split()) or unnamed(at) for at, name in enumerate(header or [""] * width)]
    kind = f"{_SEPARATORS[separator]}-separated table" if separator in _SEPARATORS else "one column of text"
    return TextTable(kind, names, partial(_chunks, file, separator, width, list(probed)[first]), separator)


def _lines(file: TraceFile) -> Iterator[str]:
    return chain.from_iterable(map(io.StringIO, file.blocks()))


def _numbers_on_one_line(line: str) -> TextTable | None:
    separator = next((mark for mark in ";\t," if mark in line), " ")
    cells = [cell.strip() for cell in line.rstrip(",;").split(separator if separator != " " else None)]
    is_list = len(cells) > 2 and all(is_number(cell) or is_missing(cell) for cell in cells)
    return list_of_numbers("list of numbers", cells, separator) if is_list and not are_times(cells[:1])[0] else None


def _separator(lines: list[str], reading: TraceReading) -> str:
    """The one that sets a time apart, or else is on most lines. csv.Sniffer fails on ragged rows and titles."""
    filled = [line for line in lines if re.search(r"\d", line) and not line.startswith("#")]
    rows = filled[len(filled) // 2 :][:10] or [""]  # from the middle, which is neither title nor footer
    counts = {mark: sum(mark in line for line in lines) for mark in _SEPARATORS if any(mark in row for row in rows)}
    usual = [mark for mark in counts if mark != " " and 4 * counts[mark] >= len(lines)] or counts.keys() & {" "}
    cells = {mark: max(rows, key=len).split(mark)[:_PROBED_COLUMNS] for mark in usual}
    separator = max(usual, key=lambda mark: (any(are_times(cells[mark])), counts[mark]), default=_ONE_COLUMN)
    # A single value may hold a separator too: `5 Mar 2024 10:00`, `12 req/s`, `12,5`.
    if separator not in ", " or not all(are_times(rows) | list(map(is_number, rows))):
        return separator
    above = [line for line in lines[: lines.index(rows[0])] if not (is_number(line) or is_missing(line))]
    if not is_number(rows[0]) or rows[0][-1].isalpha() or (above and separator not in above[-1]):
        return _ONE_COLUMN if separator == " " or is_number(rows[0]) else separator
    if above or separator == " " or are_times(cells[separator])[0]:
        return separator
    if reading.options.decimal is None:
        raise Question(
            f"{quote(rows[0])} may be one number or two.", answers("decimal", comma="one number", point="two columns")
        )
    return _ONE_COLUMN if reading.options.decimal == "comma" else separator


def _first_row_and_header(rows: list[list[str]]) -> tuple[int, list[str]]:
    """The data begin with the first row that has a time, or else a number, in the column where later rows have one."""
    width = max(map(len, rows[len(rows) // 2 :]), default=0)
    columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(min(width, _PROBED_COLUMNS))]
    by_time = (are_times(column).tolist() for column in columns)
    by_number = ([is_number(cell) or (width == 1 and is_missing(cell)) for cell in column] for column in columns)
    fits = next((each for each in chain(by_time, by_number) if 4 * sum(each[len(each) // 2 :]) >= len(each)), None)
    if fits is None:
        raise InputError("holds no rows of times or numbers. docs/reference/traffic.md lists the formats.")
    first = fits.index(True)
    named = [rows.index(row) for row in rows[: first + 10] if _names_a_time(row) and len(row) >= width - 1]
    if not (named := [at for at in named if not fits[at] and any(fits[at:])]):
        while first and len(rows[first - 1]) == width > 1 and all(cell[:1].isdigit() for cell in rows[first - 1][:2]):
            first -= 1  # a mistyped row is no header
        header = rows[first - 1] if first else []
        return first, [] if width > 1 and header and header[0] and not any(header[1:]) else header
    header, below = rows[(first := max(named) + 1) - 1], rows[first]
    if fits[first] or len(below) != len(header) or any(map(is_number, below)) or below[0][:1].isdigit():
        return first, header
    return first + 1, [f"{name} {unit}".strip(" -") for name, unit in zip(header, below, strict=True)]  # a row of units


def _names_a_time(row: list[str]) -> bool:
    return any(map(is_named_for_time, row[:_PROBED_COLUMNS])) and not any(are_times(row[:_PROBED_COLUMNS]))


def _chunks(file: TraceFile, separator: str, width: int, first: int, positions: Sequence[int]) -> Iterator[Chunk]:
    reader, line = _reader(islice(_lines(file), first - 1, None), separator), first - 1
    while True:
        numbers, overfull, start = [], [], line
        kept: list[str] = []  # the cells of all the rows: a list for each would keep the garbage collector busy
        try:
            for cells in islice(reader, max(CHUNK_CELLS // width, 1)):
                if (line := line + 1) != reader.line_num + first - 1:
                    _check_quotes(cells, line, line := reader.line_num + first - 1)
                if len(cells) != width:
                    overfull += [line] if "".join(cells[width:]).strip() else []
                    cells = (cells + [""] * width)[:width]
                if cells[0][:1] not in " \t#`" or _holds_data(cells):
                    numbers.append(line)
                    kept += cells
        except csv.Error as error:
            raise InputError(f"line {line + 1} cannot be split into fields ({error}). Check its quotes.") from None
        if line == start:
            return
        yield Chunk(numbers, [kept[at::width] for at in positions], overfull)


def _holds_data(cells: list[str]) -> bool:
    is_comment = cells[0].lstrip().startswith(("#", "```")) and not is_missing(cells[0])
    return not is_comment and bool("".join(cells).strip())


def _check_quotes(cells: list[str], first: int, last: int) -> None:
    """A cell may span lines, but one that holds further rows comes of a quote that was never closed."""
    inner = [line for cell in cells for line in cell.split("\n")[1:]]
    if any(are_times([piece for line in inner[:5] for piece in re.split(r"[,;\t|]", line)])):
        raise InputError(f"a quote opens on line {first} and swallows the rows up to line {last}. Close or remove it.")


def _reader(lines: Iterable[str], separator: str) -> "_csv.Reader":
    if separator == _ONE_COLUMN:  # pandas quotes a lone empty cell, to tell it from an empty row
        lines = ("NaN\n" if line.strip() == '""' else line for line in lines)
    spaced = (line.strip() for line in lines) if separator == " " else lines
    return csv.reader(spaced, delimiter=separator, skipinitialspace=True)
