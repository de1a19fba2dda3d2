"""What every format becomes: named columns of text, read a chunk at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from capsim.errors import InputError
from capsim.inputs.traces import limits

BROKEN = "<broken JSON>"
"""In every cell of a line that should hold a record."""
CHUNK_CELLS = 100_000
_SAMPLE_ROWS = 2000


class Chunk(NamedTuple):
    lines: Sequence[int]
    """Where each row is in the file."""
    columns: list[list[str]]
    overfull: Sequence[int] = ()
    """Lines that have more cells than the header."""

    def keeping(self, rows: Sequence[bool], width: int) -> "Chunk":
        columns = [list(compress(column, rows)) for column in self.columns[:width]]
        return Chunk(list(compress(self.lines, rows)), columns, self.overfull)


@dataclass(frozen=True)
class TextTable:
    format: str
    names: list[str]
    chunks: Callable[[Sequence[int]], Iterator[Chunk]]
    """Reads the columns at these positions, from the first row on, each time it is called."""
    separator: str | None = None
    """None where the format fixes how numbers are written."""
    row_word: str = "line"

    def __post_init__(self) -> None:
        if (width := len(self.names)) > limits.COLUMNS:
            raise InputError(f"has {width:,} columns; the limit is {limits.COLUMNS:,}. Export only the traffic.")

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first cells of each column."""
        columns: list[list[str]] = [[] for _ in self.names]
        for chunk in self.chunks(range(len(columns))):
            for column, cells in zip(columns, chunk.columns, strict=True):
                column += cells[: _SAMPLE_ROWS - len(column)]
            if len(columns[0]) >= min(_SAMPLE_ROWS, 4 * CHUNK_CELLS / len(columns)):
                break
        return columns


def unnamed(position: int) -> str:
    return f"column {position + 1}"


def list_of_numbers(format: str, cells: list[str], separator: str | None = None) -> TextTable:
    chunk = Chunk(range(1, len(cells) + 1), [cells])
    return TextTable(format, [unnamed(0)], lambda _: iter([chunk]), separator, "value")
