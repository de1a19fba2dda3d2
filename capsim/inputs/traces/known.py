"""Recognises the logs in known.toml, and leaves only the rows of theirs that count."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from capsim.errors import InputError
from capsim.inputs.traces.files import TraceFile
from capsim.inputs.traces.meaning import speaks_of_requests
from capsim.inputs.traces.questions import Question, TraceReading, answers
from capsim.inputs.traces.tables import BROKEN, Chunk, TextTable, unnamed

_JMETER_HEADER = (
    "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,failureMessage,bytes,sentBytes,"
    "grpThreads,allThreads,URL,Latency,IdleTime,Connect"
)


@dataclass(frozen=True)
class Known:
    """Names of fields and their values are regular expressions."""

    name: str
    fields: Sequence[str] = ()  # a table has all of these; the first is the time, or empty for any
    when: Mapping[str, str] = field(default_factory=dict)  # and an early row has such values
    rows: Mapping[str, str] = field(default_factory=dict)  # the rows that count, as far as it has the fields
    has_children: bool = False  # a row for a whole page is followed by one for each of its requests
    rate: str = ""  # the column with the traffic, where a row is not a request
    request: str = ""  # in a log of lines, a request to the end of its line; the group is the time
    marker: str = ""  # what tells the log, if a request does not
    has_other_lines: bool = False  # otherwise a line with no request counts as unreadable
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


_KNOWN = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_TABLES, _LINES = ([Known(**entry) for entry in _KNOWN[kind]] for kind in ("table", "lines"))


def known_lines(file: TraceFile) -> tuple[Known, TextTable] | None:
    """A log that has no columns, as the table of its requests' times."""
    lines = [line[:4096] for line in file.head.split("\n") if line.strip()[:1] not in "{"]
    for known in _LINES:
        probed = lines[: 2000 if known.has_other_lines else 100]
        found = sum(map(bool, map(re.compile(known.marker or known.request).search, probed)))
        if found > (0 if known.has_other_lines else len(probed) / 10):
            return known, TextTable(known.name, ["time"], partial(_request_times, file, known))
    return None


def known_table(table: TextTable, reading: TraceReading) -> tuple[TextTable, TraceReading]:
    """The rows that count and how to read them, if a known program wrote the table. Otherwise both as they are."""
    names = _JMETER_HEADER.split(",")
    if table.names == list(map(unnamed, range(len(names)))) and set(table.sample[7]) <= {"true", "false"}:
        table = replace(table, names=names)
    for known in _TABLES:
        when = {_position(table, name): re.compile(value).fullmatch for name, value in known.when.items()}
        if any(_position(table, name) is None for name in known.fields if name):
            continue
        if any(at is None or not any(map(fits, table.sample[at])) for at, fits in when.items()):
            continue
        has_traffic = any(map(speaks_of_requests, table.names)) or (reading.options.column and not known.fields[0])
        if has_traffic and not (known.rate or known.refusal or known.has_children):  # it sums up such a log
            continue
        rows = replace(table, format=known.name, chunks=partial(_counting_rows, table, known))
        time = _position(table, known.fields[0])
        return rows, known.reading(reading, None if time is None else table.names[time])
    return table, reading


def _position(table: TextTable, name: str) -> int | None:
    return next((at for at, own in enumerate(table.names) if re.fullmatch(name, own, re.IGNORECASE)), None)


def _counting_rows(table: TextTable, known: Known, positions: Sequence[int]) -> Iterator[Chunk]:
    tests = {at: value for name, value in known.rows.items() if (at := _position(table, name)) is not None}
    family = [_position(table, name) or 0 for name in ("timeStamp", "label", "URL") if known.has_children]
    width, last = len(positions), ("", "", "")
    for chunk in table.chunks([*positions, *family, *tests]):
        kept = [True] * len(chunk.lines)
        for value, cells in zip(tests.values(), chunk.columns[width + len(family) :], strict=True):
            fitting = {BROKEN, *(cell for cell in set(cells) if re.fullmatch(value, cell.strip(), re.DOTALL))}
            kept = [keeps and cell in fitting for keeps, cell in zip(kept, cells, strict=True)]
        # The first child is the parent's own request again. It is named after the parent, or by its URL.
        for at, (time, label, url) in enumerate(zip(*chunk.columns[width : width + len(family)], strict=True)):
            if kept[at]:
                kept[at] = not (time == last[0] and (label == f"{last[1]}-0" or url == label != last[1]))
                last = time, label, url
        yield chunk.keeping(kept, width)


def _request_times(file: TraceFile, known: Known, _: Sequence[int]) -> Iterator[Chunk]:
    first, request = 1, re.compile(known.request, re.MULTILINE)
    for block in file.blocks():
        times, lines = request.findall(block), range(first, first := first + block.count("\n"))
        if len(times) == len(lines):
            yield Chunk(lines, [times])
            continue
        texts = block[:-1].split("\n")
        times = [match[1] if (match := request.search(text)) else "" for text in texts]
        counts = times if known.has_other_lines else [text.strip()[:1] not in "#" for text in texts]
        yield Chunk(lines, [times]).keeping(counts, 1)
