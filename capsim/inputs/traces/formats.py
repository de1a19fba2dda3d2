"""Tells a file's format from its content and reads it. Delimited text and answers have modules of their own."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from capsim.errors import InputError, suggest
from capsim.inputs.traces import limits
from capsim.inputs.traces.answers import read_answer
from capsim.inputs.traces.cells import as_cell
from capsim.inputs.traces.columns import is_request_log, series_in, sort_columns
from capsim.inputs.traces.combining import trace_of
from capsim.inputs.traces.delimited import read_delimited
from capsim.inputs.traces.files import (
    SAMPLE_ROWS,
    Chunk,
    TextTable,
    TraceFile,
    check_width,
    list_of_numbers,
    sample_length,
)
from capsim.inputs.traces.reading import Trace, TraceReading, check_step, with_notes
from capsim.inputs.traces.request_log import read_request_log
from capsim.inputs.traces.times import TimeReader, chosen_zone, find_time_columns
from capsim.scenario.load import BUILTIN_FOLDER, BUILTIN_PREFIX, TraceOptions

_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
# Numbers stay as they were written, like the cells of any other table.
_decode_json = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False).decode
_KeyPath = tuple[str, ...]
_Batch = tuple[Sequence[int], list[Any], list[int]]
"""Line numbers, their records, and the lines that hold none."""

_BATCH_CELLS = 100_000
_UNITS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}

# It takes the rest of the line too, so that a time inside a URL is not counted as another request.
_BRACKETED_TIME = re.compile(r"\[(\d\d?/[A-Za-z]{3}/\d{4}:[^\]\n]{8,32}|\d{4}-\d\d-\d\d[T ][^\]\n]{8,32})\].*")
_HTTP_REQUEST = re.compile(r"\b(?:GET|POST|PUT|HEAD|DELETE|PATCH|OPTIONS|CONNECT) \S|HTTP/\d", re.IGNORECASE)
_PROBED_LOG_LINES = 100


def read_trace(
    path: str | Path, options: TraceOptions | None = None, *, in_scenario: bool = False, keeps_stamps: bool = False
) -> Trace:
    """The traffic in a file. An error asks for `--set load.KEY=...` if `in_scenario`, and otherwise for `--KEY`."""
    reading = TraceReading(options or TraceOptions(), in_scenario, keeps_stamps=keeps_stamps)
    chosen_zone(reading)
    check_step(reading)
    try:
        return with_notes(_read(TraceFile(_locate(str(path))), reading), reading)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def _read(file: TraceFile, reading: TraceReading) -> Trace:
    if file.is_parquet:
        return _from_table(_read_parquet(file), reading)
    head = file.head()
    if not head.strip():
        raise InputError("is empty, or starts with nothing but blank space. Export it again.")
    if _is_json_lines(head):
        return _from_table(_read_json_lines(file), reading)
    if _looks_like_json(head):
        document = _parse_document(file.whole_text())
        if answer := read_answer(document, reading):
            return trace_of(answer[1], answer[0], reading)
        return _from_table(_document_table(document), reading)
    return _from_table(_read_access_log(file) if _is_access_log(head) else read_delimited(file, reading), reading)


def _from_table(table: TextTable, reading: TraceReading) -> Trace:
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


def _check_fits_a_log(reading: TraceReading) -> None:
    if (column := reading.options.column) is not None:
        raise InputError(f"is read as one row a request, which takes no {reading.flag('column', column)}. Remove it.")
    if (unit := reading.options.unit) in ("rate", "counter"):
        raise InputError(
            f"has one row a request and no values, so {reading.flag('unit', unit)} cannot apply. Remove it."
        )


def _locate(trace: str) -> Path:
    """The file for a path, or for a name such as `builtin:azure-conv`."""
    if not trace.startswith(BUILTIN_PREFIX):
        return Path(trace)
    excerpts = {BUILTIN_PREFIX + path.stem: path for path in sorted(BUILTIN_FOLDER.glob("*.csv"))}
    if trace not in excerpts:
        raise InputError(f"no such trace is built in. {suggest(trace, excerpts)}")
    return excerpts[trace]


def _looks_like_json(head: str) -> bool:
    return bool(re.match(r'\s*(?:\{|\[\s*(?:[\[\]{"]|null|-?[\d.eE+-]+\s*[,\]]))', head))


def _is_json_lines(head: str) -> bool:
    """Whether most lines are a record each. A log may begin with a banner, or in the middle of a line."""
    lines = [line.strip() for line in head.split("\n", 100)[:100] if line.strip()]
    records = sum(line[0] + line[-1] in ("{}", "[]") for line in lines)
    opens_a_document = bool(lines) and (lines[0] == "{" or lines[0].endswith(("[", ",")))
    return len(lines) > 1 and records >= len(lines) / 2 and not opens_a_document


def _parse_document(text: str) -> Any:
    _check_depth(text)
    try:
        return _decode_json(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg}). Export it again."
        ) from None


def _read_json_lines(file: TraceFile) -> TextTable:
    def batches() -> Iterator[_Batch]:
        first = 1
        for block in file.text_blocks():
            yield _parse_lines(block, first)
            first += block.count("\n")

    return _records_table("JSON Lines", batches, "line")


def _document_table(document: Any) -> TextTable:
    """A list of numbers, of records or of rows; columns as lists; or one of these under a key."""
    if isinstance(document, dict):
        lists = {key: value for key, value in document.items() if isinstance(value, list) and value}
        nested = [value for value in lists.values() if isinstance(value[0], dict | list)]
        if len(nested) == 1:
            document = nested[0]
        elif lists and not nested and len({len(value) for value in lists.values()}) == 1:
            document = [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
        elif not lists:
            document = [document]
    if not isinstance(document, list) or not document:
        raise InputError("is JSON, but neither a Prometheus or CloudWatch answer nor a list of records or numbers.")
    if not isinstance(document[0], dict | list):
        return list_of_numbers("JSON list of numbers", [as_cell(value) for value in document])
    records = document
    return _records_table("JSON records", lambda: iter([(range(1, len(records) + 1), records, [])]), "record")


def _check_depth(text: str) -> None:
    outside_strings = _JSON_STRING.sub("", text).encode(errors="replace")
    brackets = np.frombuffer(outside_strings.translate(None, _NOT_BRACKETS), dtype=np.uint8)
    opens = ((brackets == ord("[")) | (brackets == ord("{"))).view(np.int8)
    if np.cumsum(2 * opens - 1, dtype=np.int32).max(initial=0) > limits.JSON_DEPTH:
        raise InputError(f"is JSON nested over {limits.JSON_DEPTH} levels deep, the limit. Export flat records.")


def _parse_lines(block: str, first: int) -> _Batch:
    lines = block[:-1].split("\n")
    for line in lines:
        if line.count("{") + line.count("[") > limits.JSON_DEPTH:
            _check_depth(line)
    try:  # one call for the block is much faster than one a line
        records = _decode_json(f"[{','.join(lines)}]")
        if len(records) == len(lines):
            return range(first, first + len(lines)), records, []
    except (json.JSONDecodeError, RecursionError):
        pass
    numbers, records, broken = [], [], []
    for number, line in enumerate(lines, first):
        if line.strip():
            try:
                records.append(_decode_json(line))
                numbers.append(number)
            except json.JSONDecodeError:
                broken.append(number)
    return numbers, records, broken


def _records_table(format: str, batches: Callable[[], Iterator[_Batch]], row_word: str) -> TextTable:
    head = next((records for _, records, _ in batches() if records), [])[:SAMPLE_ROWS]
    paths = list(dict.fromkeys(path for record in head for path in _paths(_as_mapping(record))))
    if not paths:
        raise InputError("holds no JSON records. Write one object a line, with a time in each.")
    check_width(len(paths))

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        for lines, records, broken in batches():
            yield Chunk(lines, [_column(records, paths[position]) for position in positions], broken)

    names = [as_cell(".".join(path)) for path in paths]
    sample = [_column(head[: sample_length(len(paths))], path) for path in paths]
    return TextTable(format, names, sample, chunks, row_word=row_word)


def _as_mapping(record: Any) -> dict[str, Any]:
    if isinstance(record, list):
        return {f"column {position}": value for position, value in enumerate(record, 1)}
    return record if isinstance(record, dict) else {}


def _paths(record: dict[str, Any], above: _KeyPath = ()) -> Iterator[_KeyPath]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _paths(value, (*above, key))
        elif not isinstance(value, list):
            yield (*above, key)


def _column(records: list[Any], path: _KeyPath) -> list[str]:
    values = [(record if isinstance(record, dict) else _as_mapping(record)).get(path[0]) for record in records]
    for key in path[1:]:
        values = [value.get(key) if isinstance(value, dict) else None for value in values]
    return [as_cell(value) for value in values]


def _read_parquet(file: TraceFile) -> TextTable:
    with _explaining_damage():
        parquet = pq.ParquetFile(pa.BufferReader(file.whole_bytes()) if file.gzipped else file.path)
        fields = [field for field in parquet.schema_arrow if not pa.types.is_nested(field.type)]
    check_width(len(fields))
    _check_parquet_size(parquet.metadata)

    def batches(positions: Sequence[int], size: int) -> Iterator[Chunk]:
        names, first = [fields[position].name for position in positions], 1
        with _explaining_damage():
            for batch in parquet.iter_batches(size, columns=list(dict.fromkeys(names)), use_threads=False):
                yield Chunk(range(first, first + len(batch)), [_parquet_cells(batch.column(name)) for name in names])
                first += len(batch)

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        return batches(positions, max(_BATCH_CELLS // len(positions), 1))

    head = next(batches(range(len(fields)), sample_length(len(fields))), None)
    if head is None or not fields:
        raise InputError("is a Parquet file with no rows of plain values. Export it again.")
    names = [field.name + ("_s" if pa.types.is_duration(field.type) else "") for field in fields]
    return TextTable("Parquet", names, head.columns, chunks, row_word="row")


def _check_parquet_size(metadata: Any) -> None:
    unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    if metadata.num_rows > limits.PARQUET_ROWS or unpacked > limits.TEXT_BYTES:
        raise InputError(
            f"is over the limit of {limits.PARQUET_ROWS:,} rows or {limits.TEXT_BYTES >> 30} GB unpacked. "
            "Cut out the days that you need."
        )


def _parquet_cells(column: Any) -> list[str]:
    if pa.types.is_timestamp(column.type) and column.type.tz:
        wall = column.cast(pa.timestamp(column.type.unit)).cast(pa.string())
        column = pc.binary_join_element_wise(wall, "Z", "")  # far faster than formatting with the zone
    elif pa.types.is_duration(column.type):
        column = pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), _UNITS_A_SECOND[column.type.unit])
    try:
        return list(column.cast(pa.string()).fill_null("").to_pylist())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return ["<binary>"] * len(column)


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, UnicodeDecodeError) as error:
        raise InputError(f"is a damaged or incomplete Parquet file ({error!s:.100}). Export it again.") from None


def _is_access_log(head: str) -> bool:
    lines = [line[:4096] for line in head.split("\n", _PROBED_LOG_LINES)[:_PROBED_LOG_LINES] if line.strip()]
    requests = sum(bool(_BRACKETED_TIME.search(line) and _HTTP_REQUEST.search(line)) for line in lines)
    return requests > len(lines) / 10


def _read_access_log(file: TraceFile) -> TextTable:
    def chunks(_: Sequence[int]) -> Iterator[Chunk]:
        first = 1
        for block in file.text_blocks():
            stamps, length = _BRACKETED_TIME.findall(block), block.count("\n")
            yield (
                Chunk(range(first, first + length), [stamps])
                if len(stamps) == length
                else _requests_among_other_lines(block, first)
            )
            first += length

    return TextTable("access log", ["time"], [_BRACKETED_TIME.findall(file.head())[:SAMPLE_ROWS]], chunks)


def _requests_among_other_lines(block: str, first: int) -> Chunk:
    """The slow way, for a block with lines that are not requests."""
    numbers, stamps, broken = [], [], []
    for number, line in enumerate(block.split("\n"), first):
        if match := _BRACKETED_TIME.search(line):
            numbers.append(number)
            stamps.append(match[1])
        elif line.strip() and not line.startswith("#"):
            broken.append(number)
    return Chunk(numbers, [stamps], broken)
