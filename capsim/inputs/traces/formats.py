"""Tells a file's format from its content, and hands it to the reader for that format."""

from dataclasses import replace
from pathlib import Path

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.access_log import is_access_log, read_access_log
from capsim.inputs.traces.answers import read_answer
from capsim.inputs.traces.columns import is_request_log, sort_columns
from capsim.inputs.traces.combining import trace_of
from capsim.inputs.traces.delimited import read_delimited
from capsim.inputs.traces.excerpts import locate
from capsim.inputs.traces.files import TraceFile
from capsim.inputs.traces.json_files import (
    document_table,
    is_json_lines,
    looks_like_json,
    parse_document,
    read_json_lines,
)
from capsim.inputs.traces.parquet import read_parquet
from capsim.inputs.traces.reading import Reading, counted, spoken_duration
from capsim.inputs.traces.request_log import read_request_log
from capsim.inputs.traces.table import Table
from capsim.inputs.traces.table_series import series_in
from capsim.inputs.traces.time_columns import find_time_columns
from capsim.inputs.traces.time_reader import TimeReader
from capsim.inputs.traces.trace import Trace
from capsim.inputs.traces.zones import chosen_zone
from capsim.scenario.load import TraceOptions


def read_trace(
    path: str | Path, options: TraceOptions | None = None, *, in_scenario: bool = False, keeps_stamps: bool = False
) -> Trace:
    """The traffic in a file. An error asks for `--set load.KEY=...` if `in_scenario`, and otherwise for `--KEY`."""
    reading = Reading(options or TraceOptions(), in_scenario, keeps_stamps=keeps_stamps)
    chosen_zone(reading)
    check_step(reading)
    try:
        return with_notes(_read(TraceFile(locate(str(path))), reading), reading)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def check_step(reading: Reading) -> None:
    if reading.options.step is not None and not limits.SHORTEST_STEP <= reading.options.step <= limits.LONGEST_STEP:
        raise InputError(f"A step is from 1ms to 366d. Choose one such as {reading.flag('step', '1m')}.")


def with_notes(trace: Trace, reading: Reading) -> Trace:
    if len(trace.gaps):
        start, end = max(trace.gaps.tolist(), key=lambda gap: gap[1] - gap[0])
        reading.note(
            f"Bridged {counted(len(trace.gaps), 'gap')}, {spoken_duration(trace.missing)} in all "
            f"({100 * trace.missing / trace.duration:.3g} % of the trace). The longest is "
            f"{spoken_duration(end - start)}, from {trace.when(start)}."
        )
    return replace(trace, notes=tuple(reading.notes))


def _read(file: TraceFile, reading: Reading) -> Trace:
    if file.is_parquet:
        return _from_table(read_parquet(file), reading)
    head = file.head()
    if not head.strip():
        raise InputError("is empty, or starts with nothing but blank space. Export it again.")
    if is_json_lines(head):
        return _from_table(read_json_lines(file), reading)
    if looks_like_json(head):
        document = parse_document(file.whole_text())
        if answer := read_answer(document, reading):
            return trace_of(answer[1], answer[0], reading)
        return _from_table(document_table(document), reading)
    return _from_table(read_access_log(file) if is_access_log(head) else read_delimited(file, reading), reading)


def _from_table(table: Table, reading: Reading) -> Trace:
    positions = find_time_columns(table, reading)
    time = TimeReader(table, positions, reading) if positions else None
    columns = sort_columns(table, positions)
    if time and is_request_log(table, columns, time, reading):
        _check_fits_a_log(reading)
        if columns.values and reading.options.unit != "request":
            reading.note(
                "Each row was counted as one request. If a column holds the traffic, "
                f"add {reading.flag('column', 'NAME')}."
            )
        return read_request_log(table, time, reading)
    chosen = series_in(table, columns, time, reading)
    return trace_of(chosen, table.format, reading, is_calendar=time is not None and time.is_calendar)


def _check_fits_a_log(reading: Reading) -> None:
    if (column := reading.options.column) is not None:
        raise InputError(f"is read as one row a request, which takes no {reading.flag('column', column)}. Remove it.")
    if (unit := reading.options.unit) in ("rate", "counter"):
        raise InputError(
            f"has one row a request and no values, so {reading.flag('unit', unit)} cannot apply. Remove it."
        )
