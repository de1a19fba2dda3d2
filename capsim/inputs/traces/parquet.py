"""Parquet files, a batch of rows at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.files import TraceFile
from capsim.inputs.traces.table import Chunk, Table, check_width, sample_length

_BATCH_CELLS = 100_000
_UNITS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def read_parquet(file: TraceFile) -> Table:
    with _explained():
        parquet = pq.ParquetFile(pa.BufferReader(file.whole_bytes()) if file.gzipped else file.path)
        fields = [field for field in parquet.schema_arrow if not pa.types.is_nested(field.type)]
    check_width(len(fields))
    _check_size(parquet.metadata)

    def batches(positions: Sequence[int], size: int) -> Iterator[Chunk]:
        names, first = [fields[position].name for position in positions], 1
        with _explained():
            for batch in parquet.iter_batches(size, columns=list(dict.fromkeys(names)), use_threads=False):
                yield Chunk(range(first, first + len(batch)), [_as_cells(batch.column(name)) for name in names])
                first += len(batch)

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        return batches(positions, max(_BATCH_CELLS // len(positions), 1))

    head = next(batches(range(len(fields)), sample_length(len(fields))), None)
    if head is None or not fields:
        raise InputError("is a Parquet file with no rows of plain values. Export it again.")
    names = [field.name + ("_s" if pa.types.is_duration(field.type) else "") for field in fields]
    return Table("Parquet", names, head.columns, chunks, row_word="row")


def _check_size(metadata: Any) -> None:
    unpacked = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    if metadata.num_rows > limits.PARQUET_ROWS or unpacked > limits.TEXT_BYTES:
        raise InputError(
            f"is over the limit of {limits.PARQUET_ROWS:,} rows or {limits.TEXT_BYTES >> 30} GB unpacked. "
            "Cut out the days that you need."
        )


def _as_cells(column: Any) -> list[str]:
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
def _explained() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, KeyError, UnicodeDecodeError) as error:
        raise InputError(f"is a damaged or incomplete Parquet file ({error!s:.100}). Export it again.") from None
