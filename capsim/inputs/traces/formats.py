"""Tells a file's format from its content, and reads it as a request log or as series."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from capsim.errors import InputError, suggest
from capsim.inputs.pipes import keeping_pipes, source_name
from capsim.inputs.traces import columns, known, limits, structured
from capsim.inputs.traces.answers import read_answer
from capsim.inputs.traces.combining import trace_of
from capsim.inputs.traces.delimited import read_delimited
from capsim.inputs.traces.files import TraceFile
from capsim.inputs.traces.questions import FIRST_PART, TraceReading, settled
from capsim.inputs.traces.request_log import read_request_log
from capsim.inputs.traces.stretch import stretch_of
from capsim.inputs.traces.tables import CHUNK_CELLS, Chunk, TextTable
from capsim.inputs.traces.times import time_reader
from capsim.inputs.traces.trace import Trace
from capsim.inputs.traces.zones import chosen_zone
from capsim.scenario.load import BUILTIN_FOLDER, BUILTIN_PREFIX, TraceOptions


def read_trace(path: str | Path, options: TraceOptions | None = None, *, in_scenario: bool = False) -> Trace:
    """The traffic in the stretch that `options` choose. Errors name `--set load.KEY` if `in_scenario`, else `--KEY`."""
    return read_with(path, TraceReading(options or TraceOptions(), in_scenario), stretch_of)


def read_whole(path: str | Path, options: TraceOptions, *, keeps_stamps: bool = False) -> Trace:
    """All of a scenario's trace, whatever its gaps."""
    return read_with(path, TraceReading(options, True, keeps_stamps), lambda trace, _: trace)


def read_with(path: str | Path, reading: TraceReading, cut: Callable[[Trace, TraceReading], Trace]) -> Trace:
    chosen_zone(reading)
    limits.check_step(reading.options.step)
    file = cache(lambda: TraceFile(_locate(str(path))))
    document = cache(lambda: structured.parse_document(file().whole_text()))
    try:
        with keeping_pipes():
            return settled(lambda own: cut(_read(file(), document, own), own), reading, source_name(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def _read(file: TraceFile, document: Callable[[], Any], reading: TraceReading) -> Trace:
    if file.is_parquet:
        table = structured.read_parquet(file)
    elif structured.is_document(file.head):
        if answer := read_answer(document(), reading):
            return trace_of(answer[1], answer[0], reading)
        table = structured.document_table(document())
    elif log := known.known_lines(file, reading):
        return _from_table(_for_trial(log[1], reading), log[0].reading(reading, None))
    elif structured.is_json_lines(file.head):
        table = structured.read_json_lines(file)
    else:
        table = read_delimited(file, reading)
    if rows := known.known_table(table := _for_trial(table, reading), known.TABLES, file, reading):
        return _from_table(*rows)
    return _from_table(table, reading, file)


def _from_table(table: TextTable, reading: TraceReading, unknown: TraceFile | None = None) -> Trace:
    """`unknown` is the file, if its program is not known."""
    if not table.sample[0]:
        raise InputError(f"holds no HTTP request, read as {table.format}. Export a time with traffic.")
    time = time_reader(table, reading)
    roles = columns.sort_columns(table, time.positions if time else [], reading)
    if not time or not columns.is_request_log(table, roles, time, reading):
        series = columns.series_in(table, roles, time, reading)
        return trace_of(series, table.format, reading, is_calendar=time is not None and time.is_calendar)
    column, unit = reading.options.column, reading.options.unit
    if column is not None or unit in ("rate", "counter"):
        flag = reading.flag("unit", str(unit)) if column is None else reading.flag("column", column)
        raise InputError(f"has one row a request, so {flag} cannot apply. Remove it.")
    if unknown and (rows := known.known_table(table, known.OWN_LOGS, unknown, reading)):
        table = rows[0]
    elif roles.values and unit != "request":
        flag = reading.flag("column", "NAME")
        reading.note(f"Each row was counted as one request. If a column holds the traffic, add {flag}.")
    return read_request_log(table, time, reading)


def _for_trial(table: TextTable, reading: TraceReading) -> TextTable:
    return replace(table, chunks=partial(_first_part, table, reading)) if reading.is_trial else table


def _first_part(table: TextTable, reading: TraceReading, positions: Sequence[int]) -> Iterator[Chunk]:
    cells = 0
    for chunk in table.chunks(positions):
        if cells >= 3 * CHUNK_CELLS:
            reading.note(FIRST_PART)
            return
        cells += len(chunk.lines) * len(table.names)
        yield chunk


def _locate(trace: str) -> str | Path:
    """The file for a name such as `builtin:azure-conv`."""
    excerpts = {BUILTIN_PREFIX + path.stem: path for path in sorted(BUILTIN_FOLDER.glob("*.csv"))}
    if trace.startswith(BUILTIN_PREFIX) and trace not in excerpts:
        raise InputError(f"no such trace is built in. {suggest(trace, excerpts)}")
    return excerpts.get(trace, trace)
