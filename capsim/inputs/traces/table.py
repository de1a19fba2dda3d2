"""Rows and columns of text: what CSV, JSON records, Parquet and access logs have in common."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from capsim.errors import InputError
from capsim.inputs.traces import limits

SAMPLE_ROWS = 2000
SAMPLE_CELLS = 400_000


@dataclass(frozen=True)
class Chunk:
    lines: Sequence[int]
    """Where each row is in the file."""
    columns: list[list[str]]
    broken: Sequence[int] = ()
    """Lines that hold something, but no row."""
    overfull: Sequence[int] = ()
    """Lines of rows that have more cells than the header."""


@dataclass(frozen=True)
class Table:
    format: str
    names: list[str]
    sample: list[list[str]]
    """The first cells of each column."""
    chunks: Callable[[Sequence[int]], Iterator[Chunk]]
    """Reads the columns at these positions, from the first row on, each time it is called."""
    separator: str | None = None
    """None where the format fixes how numbers are written."""
    row_word: str = "line"


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"has {columns:,} columns; the limit is {limits.COLUMNS:,}. Export only the traffic.")


def sample_length(columns: int) -> int:
    return min(SAMPLE_ROWS, SAMPLE_CELLS // max(columns, 1))
