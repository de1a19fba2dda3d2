"""Recognises the logs in known.toml, and leaves only the rows of theirs that count."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from capsim.errors import InputError
from capsim.inputs.traces.files import TraceFile
from capsim.inputs.traces.meaning import speaks_of_requests
from capsim.inputs.traces.questions import Question, TraceReading, answers
from capsim.inputs.traces.tables import BROKEN, Chunk, TextTable, unnamed
from capsim.inputs.traces.wording import counted

_RECORD = re.compile(r'\s*(?:$|\{(?!"log":))')
"""Docker wraps each line of text in a record, which changes nothing."""
_SUMS_UP = re.compile(r"total|sum|n|num|value", re.IGNORECASE)


@dataclass(frozen=True)
class Known:
    """Names of fields and their values are regular expressions."""

    name: str
    fields: Sequence[str] = ()  # a table has all of these; the first is the time, or empty for any
    header: str = ""  # of a table that was saved without it
    when: Mapping[str, str] = field(default_factory=dict)  # an early row has such values
    anywhere: str = ""  # the file has a match of this, however late
    rows: Mapping[str, str] = field(default_factory=dict)  # the rows that count, as far as it has the fields
    least: float = 0  # they are at least this share of the early rows
    has_children: bool = False  # a row for a whole page is followed by one for each of its requests
    rate: str = ""  # the column with the traffic, where a row is not a request
    request: str = ""  # in a log of lines, a request to the end of its line; the group is the time
    marker: str = ""  # what tells the log, if a request does not
    other: str = r'^(?!\{(?!"log":)).*\d:\d\d:\d\d|^\s*(?:#|$)'  # lines that are no request, nor unreadable
    names_a_count: bool = False  # otherwise a field such as RequestCount marks a summary of such a log
    stamps_the_end: bool = False
    note: str = ""
    doubt: str = ""  # why the user must say that each row is a request
    refusal: str = ""

    def reading(self, reading: TraceReading, time: str | None) -> TraceReading:
        options = reading.options
        if self.refusal:
            raise InputError(self.refusal)
        if self.doubt and options.unit is None:
            raise Question(self.doubt, answers("unit", request="each is one request"))
        if self.note or self.stamps_the_end:
            reading.note(self.note or "Each request is stamped when it ended, so later than it came by its latency.")
        reading = reading.given(time_column=options.time_column or time)
        if self.rate:
            return reading.given(column=options.column or self.rate)
        return reading if options.unit in ("rate", "counter") else reading.given(unit="request")


class _Sample(NamedTuple):
    """A row of JMeter's."""

    time: str
    thread: str
    label: str
    url: str

    def is_first_child_of(self, parent: "_Sample") -> bool:
        """That is the parent's own request again. It is named after the parent, or unlike it by its URL."""
        is_named_so = self.label == f"{parent.label}-0" or (self.label == self.url and parent.label != parent.url)
        has_same_url = self.url == parent.url != self.time  # a file with no URLs has the time in their place
        return is_named_so and self.thread == parent.thread and (self.time == parent.time or has_same_url)


_KNOWN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
TABLES, OWN_LOGS, _LINES = ([Known(**entry) for entry in _KNOWN[kind]] for kind in ("table", "own_log", "lines"))


def known_lines(file: TraceFile, reading: TraceReading) -> tuple[Known, TextTable] | None:
    """A log that has no columns, as the table of its requests' times."""
    lines = [line[:4096] for line in file.head.split("\n", 2000)[:2000] if not _RECORD.match(line)]
    for known in _LINES:
        found = sum(map(bool, map(re.compile(known.marker or known.request).search, lines)))
        if (
            found
            and 10 * found > sum(not re.search(known.other, line) for line in lines)
            and file.holds(known.anywhere)
        ):
            return known, TextTable(known.name, ["time"], partial(_request_times, file, known, reading))
    return None


def known_table(
    table: TextTable, among: Sequence[Known], file: TraceFile, reading: TraceReading
) -> tuple[TextTable, TraceReading] | None:
    """The rows that count and how to read them, if a known program wrote the table."""
    sums_up = (_SUMS_UP.fullmatch(name) or speaks_of_requests(name) for name in table.names)
    is_summary = among is TABLES and (reading.options.unit == "count" or any(sums_up))
    for known in among:
        names, own = known.header.split(","), table
        if table.names == list(map(unnamed, range(len(names)))) and known.header:
            own = replace(table, names=names)
        if any(_position(own, name) is None for name in (*filter(None, known.fields), *known.when)):
            continue
        columns = ((own.sample[_position(own, name) or 0], value) for name, value in known.when.items())
        if not all(any(map(re.compile(value).fullmatch, cells)) for cells, value in columns):
            continue
        if is_summary and not (known.rate or known.refusal or known.names_a_count):
            continue
        if not file.holds(known.anywhere):
            continue
        rows = replace(own, format=known.name, chunks=partial(_counting_rows, own, known, reading))
        if known.least and len(next(rows.chunks([0])).lines) < known.least * len(next(own.chunks([0])).lines):
            continue
        time = _position(own, known.fields[0])
        return rows, known.reading(reading, None if time is None else own.names[time])
    return None


def _position(table: TextTable, name: str) -> int | None:
    """Of several that fit, as `status` and `upstream_status` may, the plainest."""
    fitting = (at for at, own in enumerate(table.names) if re.fullmatch(name, own, re.IGNORECASE))
    return min(fitting, key=lambda at: len(table.names[at]), default=None)


def _counting_rows(table: TextTable, known: Known, reading: TraceReading, positions: Sequence[int]) -> Iterator[Chunk]:
    tests = {at: value for name, value in known.rows.items() if (at := _position(table, name)) is not None}
    family = [_position(table, name) or 0 for name in ("timeStamp", "threadName", "label", "URL") if known.has_children]
    width, last, left_out = len(positions), _Sample("", "", "", ""), 0
    for chunk in table.chunks([*positions, *family, *tests]):
        kept = [True] * len(chunk.lines)
        for value, column in zip(tests.values(), chunk.columns[width + len(family) :], strict=True):
            fitting = {BROKEN, *(cell for cell in set(column) if re.fullmatch(value, cell.strip(), re.DOTALL))}
            kept = [keeps and cell in fitting for keeps, cell in zip(kept, column, strict=True)]
        for at, cells in enumerate(zip(*chunk.columns[width : width + len(family)], strict=True)):
            if kept[at]:
                sample = _Sample(*cells)
                kept[at], last = not sample.is_first_child_of(last), sample
        left_out += kept.count(False)
        yield chunk.keeping(kept, width)
    _note_left_out(left_out, table.row_word, reading)


def _request_times(file: TraceFile, known: Known, reading: TraceReading, _: Sequence[int]) -> Iterator[Chunk]:
    first, request, other, left_out = 1, re.compile(known.request, re.MULTILINE), re.compile(known.other), 0
    for block in file.blocks():
        times, lines = request.findall(block), range(first, first := first + block.count("\n"))
        if len(times) == len(lines):
            yield Chunk(lines, [times])
            continue
        texts = block[:-1].split("\n")
        times = [match[1] if (match := request.search(text)) else "" for text in texts]
        kept = [bool(time) or not other.search(text) for time, text in zip(times, texts, strict=True)]
        left_out += kept.count(False)
        yield Chunk(lines, [times]).keeping(kept, 1)
    _note_left_out(left_out, "line", reading)


def _note_left_out(count: int, row_word: str, reading: TraceReading) -> None:
    if count:
        reading.note(f"Left out {counted(count, row_word)} of other kinds.")
