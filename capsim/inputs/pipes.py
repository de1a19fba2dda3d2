"""Opens a file, a pipe or `-`. What a pipe has given is kept on disk, so that it can be read again like a file."""

import io
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import IO, Any, BinaryIO, NamedTuple

from capsim.errors import CapsimError, InputError

STDIN = "-"


class _Pipe(NamedTuple):
    source: IO[bytes]
    copy: IO[bytes]


_Kept = tuple[dict[str, _Pipe], ExitStack]
_kept: ContextVar[_Kept | None] = ContextVar("pipes", default=None)


@contextmanager
def keeping_pipes() -> Iterator[_Kept]:
    """Within the outermost of these, a pipe gives the same bytes each time that it is opened."""
    with ExitStack() as files:
        files.callback(_kept.reset, _kept.set(kept := _kept.get() or ({}, files)))
        yield kept


def source_name(path: str | Path) -> str:
    return "standard input" if str(path) == STDIN else str(path)


def is_pipe(path: str | Path) -> bool:
    return str(path) == STDIN or Path(path).is_fifo() or Path(path).is_char_device()


@contextmanager
def open_bytes(path: str | Path) -> Iterator[BinaryIO]:
    if not is_pipe(path):
        with Path(path).open("rb") as file:
            yield file
        return
    with keeping_pipes() as (pipes, files):
        if str(path) not in pipes:
            pipes[str(path)] = files.enter_context(_opened(str(path)))
        yield io.BufferedReader(_FromTheStart(pipes[str(path)]))


@contextmanager
def _opened(path: str) -> Iterator[_Pipe]:
    if path == STDIN and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("`-` reads standard input, and nothing is piped in. Pipe it in, or name a file.")
    with (
        nullcontext(sys.stdin.buffer) if path == STDIN else Path(path).open("rb") as source,
        tempfile.TemporaryFile(buffering=0) as copy,
    ):
        yield _Pipe(source, copy)


class _FromTheStart(io.RawIOBase):
    """Takes no more from the pipe than is asked for, so that endless input is refused as soon as it is wrong."""

    def __init__(self, pipe: _Pipe) -> None:
        self._pipe, self._position = pipe, 0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def readinto(self, buffer: Any) -> int:
        source, copy = self._pipe
        copy.seek(self._position)
        if not (data := copy.read(len(buffer))):
            data = unwritten = source.read(len(buffer))
            try:
                while unwritten:
                    unwritten = unwritten[copy.write(unwritten) :]
            except OSError as error:
                raise CapsimError(
                    f"Cannot keep a pipe's content in {tempfile.gettempdir()}: {error.strerror}. Make room, or name "
                    "another folder in TMPDIR."
                ) from None
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
