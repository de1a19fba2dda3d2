"""A file as text, whatever its compression and encoding: in blocks of lines, or as the cells of a table."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from capsim.errors import InputError
from capsim.inputs.traces import limits

_BLOCK_BYTES = limits.MEGABYTE
_GZIP = b"\x1f\x8b"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_OTHER_FORMATS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "is a spreadsheet or a zip archive. Save or unpack it as CSV.",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "is compressed with something other than gzip. Unpack it first.",
    (_GZIP,): "is gzipped twice. Unpack it first.",
}
SAMPLE_ROWS = 2000
_SAMPLE_CELLS = 400_000


class TraceFile:
    def __init__(self, path: Path) -> None:
        if path.is_dir():
            raise InputError("is a folder. Name a file in it.")
        if not path.exists():
            raise InputError("there is no such file. Check the path.")
        if not path.is_file():
            raise InputError("is a pipe or a device, and a trace is read more than once. Save it to a file first.")
        self.path = path
        with path.open("rb") as file:
            self.gzipped = file.read(len(_GZIP)) == _GZIP
        self._head = next(self._byte_blocks(), b"")
        for signatures, complaint in _OTHER_FORMATS.items():
            if self._head.startswith(signatures):
                raise InputError(complaint)

    @property
    def is_parquet(self) -> bool:
        return self._head.startswith(b"PAR1")

    def head(self) -> str:
        """The text of the first block, whose last line may be cut."""
        return next(self._decoded(iter([self._head])))

    def whole_bytes(self) -> bytes:
        return b"".join(self._document_blocks())

    def whole_text(self) -> str:
        return "".join(self._decoded(self._document_blocks()))

    def text_blocks(self) -> Iterator[str]:
        """Whole lines, a block at a time, each ending in a line feed."""
        unfinished = ""
        for text in self._decoded(self._byte_blocks()):
            first_end = text.find("\n")
            if len(unfinished) + (len(text) if first_end < 0 else first_end) > limits.LINE_CHARACTERS:
                raise InputError(
                    f"has a line of over {limits.LINE_CHARACTERS:,} characters, the limit. Write one row a line."
                )
            lines, end, unfinished = (unfinished + text).rpartition("\n")
            if end:
                yield lines + end
        if unfinished:
            yield unfinished + "\n"

    def _decoded(self, blocks: Iterator[bytes]) -> Iterator[str]:
        characters = codecs.getincrementaldecoder(_encoding(self._head))(errors="replace")
        decoder = io.IncrementalNewlineDecoder(characters, translate=True)
        for block in blocks:
            yield decoder.decode(block)
        yield decoder.decode(b"", final=True)

    def _document_blocks(self) -> Iterator[bytes]:
        size = 0
        for block in self._byte_blocks():
            size += len(block)
            if size > limits.DOCUMENT_BYTES:
                raise InputError(
                    f"is over {limits.DOCUMENT_BYTES // limits.MEGABYTE} MB, the limit for a file that must be read "
                    "whole. Export less, or save it as CSV, JSON Lines or plain Parquet, which are streamed."
                )
            yield block

    def _byte_blocks(self) -> Iterator[bytes]:
        size, stored = 0, self.path.stat().st_size
        with self.path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if self.gzipped else file
            try:
                while block := stream.read(_BLOCK_BYTES):
                    size += len(block)
                    _check_size(max(size, stored), size, file.tell())
                    yield block
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError(f"is a damaged or incomplete gzip file ({error}). Copy it again.") from None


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
class TextTable:
    format: str
    names: list[str]
    sample: list[list[str]]
    """The first cells of each column."""
    chunks: Callable[[Sequence[int]], Iterator[Chunk]]
    """Reads the columns at these positions, from the first row on, each time it is called."""
    separator: str | None = None
    """None where the format fixes how numbers are written."""
    row_word: str = "line"


def _check_size(total: int, unpacked: int, packed: int) -> None:
    if total > limits.TEXT_BYTES:
        raise InputError(f"is over {limits.TEXT_BYTES >> 30} GB, the limit. Cut out the days that you need.")
    if unpacked > max(limits.GZIP_RATIO_FROM_BYTES, limits.GZIP_RATIO * packed):
        raise InputError(
            f"unpacks to over {limits.GZIP_RATIO} times its size, the limit. If you trust it, unpack it first."
        )


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    start = head[:4096]
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 > 4 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    if even or odd:
        raise InputError("is not text. A trace is CSV, JSON, Parquet or an access log, gzipped or not.")
    try:
        codecs.getincrementaldecoder("utf-8")().decode(head)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def check_width(columns: int) -> None:
    if columns > limits.COLUMNS:
        raise InputError(f"has {columns:,} columns; the limit is {limits.COLUMNS:,}. Export only the traffic.")


def sample_length(columns: int) -> int:
    return min(SAMPLE_ROWS, _SAMPLE_CELLS // max(columns, 1))


def list_of_numbers(format: str, cells: list[str], separator: str | None = None) -> TextTable:
    chunk = Chunk(range(1, len(cells) + 1), [cells])
    return TextTable(format, ["column 1"], [cells[: sample_length(1)]], lambda _: iter([chunk]), separator, "value")
