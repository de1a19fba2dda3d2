"""A file or a pipe as text, gzipped or not, within the limits."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO

import charset_normalizer

from capsim.errors import InputError
from capsim.inputs.pipes import is_pipe, open_bytes
from capsim.inputs.traces import limits

_BLOCK = limits.MEGABYTE
_PROBED_BYTES = 1 << 16
_GZIP = b"\x1f\x8b"
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_NOT_ASCII = bytes(range(128, 256))
_OTHER_FORMATS = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "is a spreadsheet or a zip archive. Save or unpack it as CSV.",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "is compressed with something other than gzip. Unpack it first.",
    (_GZIP,): "is gzipped twice. Unpack it first.",
}


class TraceFile:
    """A pipe is opened several times, so use one within `keeping_pipes`."""

    def __init__(self, path: str | Path) -> None:
        if not is_pipe(path):
            if not Path(path).is_file():
                is_folder = Path(path).is_dir()
                raise InputError("is a folder. Name a file in it." if is_folder else "no such file. Check the path.")
            _check_size(Path(path).stat().st_size)
        self.path, self._held = path, {"": True}
        with open_bytes(path) as file:
            self.is_gzipped = file.read(len(_GZIP)) == _GZIP
        with self._unpacked() as (stream, _):
            self._start = stream.read(_PROBED_BYTES)
        for signatures, complaint in _OTHER_FORMATS.items():
            if self._start.startswith(signatures):
                raise InputError(complaint)
        self.is_parquet = self._start.startswith(b"PAR1")

    @cached_property
    def head(self) -> str:
        """The first block, whose last line may be cut."""
        text = next(self._texts(), "")
        if not text.strip():
            raise InputError("is empty, or starts with nothing but blank space. Export it again.")
        if "\0" in text[:4096]:
            raise InputError("is not text. A trace is CSV, JSON, Parquet or an access log, gzipped or not.")
        return text

    def holds(self, pattern: str) -> bool:
        if pattern not in self._held:
            self._held[pattern] = not self.is_parquet and any(map(re.compile(pattern).search, self._texts()))
        return self._held[pattern]

    def whole_bytes(self) -> bytes:
        with self._unpacked() as (stream, _):
            content = stream.read(limits.DOCUMENT_BYTES + 1)
        _check_document(len(content))
        return content

    def whole_text(self) -> str:
        whole = io.StringIO()
        for text in self._texts():
            whole.write(text)
            _check_document(whole.tell())
        return whole.getvalue()

    def blocks(self) -> Iterator[str]:
        """Whole lines, a block at a time, each ending in a line feed."""
        unfinished = ""
        for text in self._texts():
            if len(unfinished) + (text.index("\n") if "\n" in text else len(text)) > limits.LINE_CHARACTERS:
                raise InputError(
                    f"has a line of over {limits.LINE_CHARACTERS:,} characters, the limit. Write one row a line."
                )
            lines, end, unfinished = (unfinished + text).rpartition("\n")
            if end:
                yield lines + end
        if unfinished:
            yield unfinished + "\n"

    @cached_property
    def _encoding(self) -> str:
        start = self._start.rstrip(_NOT_ASCII) if len(self._start) == _PROBED_BYTES else self._start  # no half letter
        found = charset_normalizer.from_bytes(start, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
        return found[0].encoding

    def _texts(self) -> Iterator[str]:
        size = 0
        with self._unpacked() as (stream, file), io.TextIOWrapper(stream, self._encoding, "replace") as text:
            while block := text.read(_BLOCK):
                _check_size(size := size + len(block))
                if self.is_gzipped and size > max(limits.GZIP_RATIO_FROM_BYTES, limits.GZIP_RATIO * file.tell()):
                    raise InputError(
                        f"unpacks to over {limits.GZIP_RATIO} times its size, the limit. If you trust it, unpack it."
                    )
                yield block.replace("\ufeff", "")  # files joined with `cat` keep their byte-order marks

    @contextmanager
    def _unpacked(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with open_bytes(self.path) as file:
            try:
                yield (gzip.GzipFile(fileobj=file) if self.is_gzipped else file), file  # type: ignore[misc]
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError(f"is a damaged or incomplete gzip file ({error}). Copy it again.") from None


def _check_size(size: int) -> None:
    if size > limits.TEXT_BYTES:
        raise InputError(f"is over {limits.TEXT_BYTES >> 30} GB, the limit. Cut out the days that you need.")


def _check_document(size: int) -> None:
    if size > limits.DOCUMENT_BYTES:
        raise InputError(
            f"is over {limits.DOCUMENT_BYTES // limits.MEGABYTE} MB, the limit for a file that must be read whole. "
            "Export less, or save it as a CSV, JSON Lines or Parquet file, which are streamed."
        )
