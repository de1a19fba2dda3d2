"""JSON documents and JSON Lines, and tables of their records."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.delimited import list_of_numbers
from capsim.inputs.traces.files import TraceFile
from capsim.inputs.traces.table import SAMPLE_ROWS, Chunk, Table, check_width, sample_length

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
# Numbers stay as they were written, like the cells of any other table.
_decode = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, strict=False).decode

KeyPath = tuple[str, ...]
Batch = tuple[Sequence[int], list[Any], list[int]]
"""Line numbers, their records, and the lines that hold none."""


def looks_like_json(head: str) -> bool:
    return bool(re.match(r'\s*(?:\{|\[\s*(?:[\[\]{"]|null|-?[\d.eE+-]+\s*[,\]]))', head))


def is_json_lines(head: str) -> bool:
    """Whether most lines are a record each. A log may begin with a banner, or in the middle of a line."""
    lines = [line.strip() for line in head.split("\n", 100)[:100] if line.strip()]
    records = sum(line[0] + line[-1] in ("{}", "[]") for line in lines)
    opens_a_document = bool(lines) and (lines[0] == "{" or lines[0].endswith(("[", ",")))
    return len(lines) > 1 and records >= len(lines) / 2 and not opens_a_document


def parse_document(text: str) -> Any:
    _check_depth(text)
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"is not valid JSON at line {error.lineno}, column {error.colno} ({error.msg}). Export it again."
        ) from None


def read_json_lines(file: TraceFile) -> Table:
    def batches() -> Iterator[Batch]:
        first = 1
        for block in file.text_blocks():
            yield _parse_lines(block, first)
            first += block.count("\n")

    return _records_table("JSON Lines", batches, "line")


def document_table(document: Any) -> Table:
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


def as_cell(value: object) -> str:
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()  # JSON allows lone surrogates
    return "" if value is None else f"<{type(value).__name__}>"


def _check_depth(text: str) -> None:
    outside_strings = _STRING.sub("", text).encode(errors="replace")
    brackets = np.frombuffer(outside_strings.translate(None, _NOT_BRACKETS), dtype=np.uint8)
    opens = ((brackets == ord("[")) | (brackets == ord("{"))).view(np.int8)
    if np.cumsum(2 * opens - 1, dtype=np.int32).max(initial=0) > limits.JSON_DEPTH:
        raise InputError(f"is JSON nested over {limits.JSON_DEPTH} levels deep, the limit. Export flat records.")


def _parse_lines(block: str, first: int) -> Batch:
    lines = block[:-1].split("\n")
    for line in lines:
        if line.count("{") + line.count("[") > limits.JSON_DEPTH:
            _check_depth(line)
    try:  # one call for the block is much faster than one a line
        records = _decode(f"[{','.join(lines)}]")
        if len(records) == len(lines):
            return range(first, first + len(lines)), records, []
    except (json.JSONDecodeError, RecursionError):
        pass
    numbers, records, broken = [], [], []
    for number, line in enumerate(lines, first):
        if line.strip():
            try:
                records.append(_decode(line))
                numbers.append(number)
            except json.JSONDecodeError:
                broken.append(number)
    return numbers, records, broken


def _records_table(format: str, batches: Callable[[], Iterator[Batch]], row_word: str) -> Table:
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
    return Table(format, names, sample, chunks, row_word=row_word)


def _as_mapping(record: Any) -> dict[str, Any]:
    if isinstance(record, list):
        return {f"column {position}": value for position, value in enumerate(record, 1)}
    return record if isinstance(record, dict) else {}


def _paths(record: dict[str, Any], above: KeyPath = ()) -> Iterator[KeyPath]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _paths(value, (*above, key))
        elif not isinstance(value, list):
            yield (*above, key)


def _column(records: list[Any], path: KeyPath) -> list[str]:
    values = [(record if isinstance(record, dict) else _as_mapping(record)).get(path[0]) for record in records]
    for key in path[1:]:
        values = [value.get(key) if isinstance(value, dict) else None for value in values]
    return [as_cell(value) for value in values]
