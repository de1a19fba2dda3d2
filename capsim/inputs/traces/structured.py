"""JSON, JSON Lines and Parquet as tables."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from capsim.errors import InputError
from capsim.inputs.pipes import is_pipe
from capsim.inputs.traces import limits
from capsim.inputs.traces.files import TraceFile
from capsim.inputs.traces.tables import BROKEN, CHUNK_CELLS, Chunk, TextTable, list_of_numbers, unnamed

_POD_PREFIX = r"(?:\[pod/\S+\] )?(?:(\d{4}-\S+Z) (?:std(?:out|err) F )?)?"
"""What `kubectl logs --prefix --timestamps` and a node's own log files put before a line."""
_PREFIXED = re.compile(rf'^(?!\{{){_POD_PREFIX}\{{(?=\s*")', re.MULTILINE)
_RECORD = re.compile(rf'^{_POD_PREFIX} *(?:\{{\s*".*\}}|\[[-\d"].*,.*\]) *$', re.MULTILINE)
_DOCUMENT = re.compile(r'\s*(?:\{|\[\s*(?:[\[\]{"]|null|-?[\d.eE+-]+\s*[,\]]))')
_TOO_DEEP = f"is JSON nested over {limits.JSON_DEPTH} levels deep, the limit. Export flat records."
_UNITS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# Numbers stay as they were written, like the cells of any other table.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False)
_KeyPath = tuple[str, ...]
_Batches = Callable[[], Iterator[tuple[Sequence[int], list[Any]]]]
"""Reads line numbers and their records, a block at a time."""


def as_cell(value: object) -> str:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # JSON allows lone surrogates
    return "" if value is None else f"<{type(value).__name__}>"


def is_document(head: str) -> bool:
    first = head.strip().partition("\n")[0].strip()
    return bool(_DOCUMENT.match(head)) and (first.endswith(("{", "[", ",")) or not is_json_lines(head))


def is_json_lines(head: str) -> bool:
    """A pod's log may begin with any amount of plain text, or in the middle of a line."""
    return bool(_RECORD.search(head.strip().partition("\n")[2]))


def parse_document(text: str) -> Any:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg}). Export it again."
        ) from None


def document_table(document: Any) -> TextTable:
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
    starts, size = range(0, len(document), CHUNK_CELLS // 4), CHUNK_CELLS // 4
    rows = range(1, len(document) + 1)
    return _records(
        "JSON records", lambda: ((rows[at : at + size], document[at : at + size]) for at in starts), "record"
    )


def read_json_lines(file: TraceFile) -> TextTable:
    is_prefixed = bool(_PREFIXED.search(file.head))

    def batches() -> Iterator[tuple[Sequence[int], list[Any]]]:
        first = 1
        for block in file.blocks():
            block = _PREFIXED.sub(r'{"logged": "\1", ', block) if is_prefixed else block
            yield _parse_lines(lines := block[:-1].split("\n"), range(first, first := first + len(lines)))

    return _records("JSON Lines", batches, "line")


def read_parquet(file: TraceFile) -> TextTable:
    import pyarrow.parquet as pq  # here, because it is slow to load

    with _explaining_damage():
        must_be_whole = file.is_gzipped or is_pipe(file.path)  # its index is at the end
        parquet = pq.ParquetFile(pa.BufferReader(file.whole_bytes()) if must_be_whole else file.path)
        fields = [field for field in parquet.schema_arrow if not pa.types.is_nested(field.type)]
    unpacked = sum(parquet.metadata.row_group(group).total_byte_size for group in range(parquet.num_row_groups))
    if parquet.metadata.num_rows > limits.PARQUET_ROWS or unpacked > limits.TEXT_BYTES:
        raise InputError(
            f"is over the limit of {limits.PARQUET_ROWS:,} rows or {limits.TEXT_BYTES >> 30} GB unpacked. "
            "Cut out the days that you need."
        )
    if not fields or not parquet.metadata.num_rows:
        raise InputError("is a Parquet file with no rows of plain values. Export it again.")

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        names, first, size = [fields[at].name for at in positions], 1, max(CHUNK_CELLS // len(positions), 1)
        with _explaining_damage():
            for batch in parquet.iter_batches(size, columns=list(dict.fromkeys(names)), use_threads=False):
                yield Chunk(range(first, first + len(batch)), [_parquet_cells(batch.column(name)) for name in names])
                first += len(batch)

    names = [field.name + ("_s" if pa.types.is_duration(field.type) else "") for field in fields]
    return TextTable("Parquet", names, chunks, row_word="row")


def _decode(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None


def _parse_lines(lines: list[str], numbers: range) -> tuple[Sequence[int], list[Any]]:
    with suppress(json.JSONDecodeError):  # one call for the block is much faster than one a line
        if len(records := _decode(f"[{','.join(lines)}]")) == len(lines):
            return numbers, records
    found = {}
    for number, line in zip(numbers, map(str.strip, lines), strict=True):
        try:
            found[number] = _decode(line)
        except json.JSONDecodeError:
            found |= {number: BROKEN if line[0] == "{" or line[-1] == "}" else None} if line else {}
    return list(found), list(found.values())


def _records(format: str, batches: _Batches, row_word: str) -> TextTable:
    head = next((records for _, records in batches() if any(records)), [])
    if not (paths := list(dict.fromkeys(path for record in head for path in _paths(_as_mapping(record))))):
        raise InputError("holds no JSON records. Write one object a line, with a time in each.")

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        return (Chunk(lines, [_column(records, paths[at]) for at in positions]) for lines, records in batches())

    return TextTable(format, [as_cell(".".join(path)) for path in paths], chunks, row_word=row_word)


def _as_mapping(record: Any) -> dict[str, Any]:
    if isinstance(record, list):
        return {unnamed(position): value for position, value in enumerate(record)}
    return record if isinstance(record, dict) else {}


def _paths(record: dict[str, Any], above: _KeyPath = ()) -> Iterator[_KeyPath]:
    if len(above) >= limits.JSON_DEPTH:
        raise InputError(_TOO_DEEP)
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _paths(value, (*above, key))
        elif not isinstance(value, list):
            yield (*above, key)


def _column(records: list[Any], path: _KeyPath) -> list[str]:
    values = (
        [_as_mapping(each) if type(each) is list else each for each in records] if path[0][:7] == "column " else records
    )
    for key in path:
        values = [value.get(key) if type(value) is dict else value if value is BROKEN else None for value in values]
    return [value if type(value) is str and value.isascii() else as_cell(value) for value in values]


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
