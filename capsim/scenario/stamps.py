"""The time of every request in a log, in order. A long log's are kept on disk, so that memory does not grow with it."""

import hashlib
import os
import tempfile
import weakref
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from capsim.errors import CapsimError

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
BLOCK = 1 << 16
"""Times that are handled at once. A log with no more than these needs no file."""
_RUN = 1 << 20
"""Times that are sorted in memory."""


class _Spool:
    """A temporary file of floats. A worker process's copy reads the same file, and leaves it to its maker to delete."""

    def __init__(self) -> None:
        descriptor, name = tempfile.mkstemp(prefix="capsim-", suffix=".times")
        os.close(descriptor)
        self._path, self._length = Path(name), 0
        weakref.finalize(self, self._path.unlink, missing_ok=True)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, part: slice) -> Floats:
        start, stop, _ = part.indices(self._length)
        return np.fromfile(self._path, np.float64, stop - start, offset=8 * start)

    def append(self, times: Floats) -> None:
        try:
            with self._path.open("ab") as file:
                file.write(times.data)
        except OSError as error:
            raise CapsimError(
                f"Cannot keep the log's times in {self._path.parent}: {error.strerror}. They take 16 bytes a request. "
                "Make room, or name another folder in TMPDIR."
            ) from None
        self._length += len(times)


@dataclass(frozen=True, eq=False)
class Stamps:
    times: Floats | _Spool
    resolution: float
    """A request came within this many seconds after its stamp. Zero where the stamps have fractions of a second."""
    sha256: str

    def between(self, start: float, end: float) -> Iterator[Floats]:
        """Those from `start` up to `end`, a block at a time."""
        times = self.times
        first, last = (bisect_left(range(len(times)), at, key=lambda n: times[n : n + 1][0]) for at in (start, end))
        return _blocks(times, first, last, BLOCK)


in_use: weakref.WeakValueDictionary[str, Stamps] = weakref.WeakValueDictionary()
"""By checksum. A sweep's cells share one file, and a command need not read again a log that may have grown since."""


class StampSorter:
    """Takes times in any order: an external merge sort."""

    def __init__(self) -> None:
        self._waiting: list[Floats] = []
        self._count = 0
        self._spool: _Spool | None = None
        self._runs: list[tuple[int, int]] = []

    def add(self, times: Floats) -> None:
        self._waiting.append(times)
        self._count += len(times)
        if self._count >= _RUN:
            self._write_run()

    def finish(self, resolution: float) -> Stamps:
        if self._spool is None and self._count <= BLOCK:
            times = self._take()
            return _shared(Stamps(times, resolution, hashlib.sha256(times.data).hexdigest()))
        runs, whole, digest = self._write_run(), _Spool(), hashlib.sha256()
        size = max(1, _RUN // 4 // len(self._runs))
        for block in merged(_blocks(runs, start, stop, size) for start, stop in self._runs):
            whole.append(block)
            digest.update(block.data)
        return _shared(Stamps(whole, resolution, digest.hexdigest()))

    def _take(self) -> Floats:
        times = np.concatenate([np.empty(0), *self._waiting])
        self._waiting, self._count = [], 0
        times.sort()
        return times

    def _write_run(self) -> _Spool:
        spool = self._spool = self._spool or _Spool()
        self._runs.append((len(spool), len(spool) + self._count))
        spool.append(self._take())
        return spool


def merged(streams: Iterable[Iterator[Floats]]) -> Iterator[Floats]:
    """One rising stream of blocks from several."""
    heads = {filter(len, stream): np.empty(0) for stream in streams}
    while True:
        refilled = ((stream, head if len(head) else next(stream, head)) for stream, head in heads.items())
        if not (heads := {stream: head for stream, head in refilled if len(head)}):
            return
        known_until, parts = min(head[-1] for head in heads.values()), []
        for stream, head in heads.items():
            if head[0] <= known_until:
                count = head.searchsorted(known_until, side="right")
                parts.append(head[:count])
                heads[stream] = head[count:]
        yield np.sort(np.concatenate(parts), kind="stable")


def _shared(stamps: Stamps) -> Stamps:
    return in_use.setdefault(stamps.sha256, stamps)


def _blocks(times: Floats | _Spool, start: int, stop: int, size: int) -> Iterator[Floats]:
    return (times[at : min(at + size, stop)] for at in range(start, stop, size))
