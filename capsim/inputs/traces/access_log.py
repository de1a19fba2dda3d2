"""Apache, nginx, Envoy and HAProxy access logs: any line format with the time in square brackets."""

import re
from collections.abc import Iterator, Sequence

from capsim.inputs.traces.files import TraceFile
from capsim.inputs.traces.table import SAMPLE_ROWS, Chunk, Table

# It takes the rest of the line too, so that a time inside a URL is not counted as another request.
_STAMPED = re.compile(r"\[(\d\d?/[A-Za-z]{3}/\d{4}:[^\]\n]{8,32}|\d{4}-\d\d-\d\d[T ][^\]\n]{8,32})\].*")
_REQUEST = re.compile(r"\b(?:GET|POST|PUT|HEAD|DELETE|PATCH|OPTIONS|CONNECT) \S|HTTP/\d", re.IGNORECASE)
_PROBED_LINES = 100


def is_access_log(head: str) -> bool:
    lines = [line[:4096] for line in head.split("\n", _PROBED_LINES)[:_PROBED_LINES] if line.strip()]
    requests = sum(bool(_STAMPED.search(line) and _REQUEST.search(line)) for line in lines)
    return requests > len(lines) / 10


def read_access_log(file: TraceFile) -> Table:
    def chunks(_: Sequence[int]) -> Iterator[Chunk]:
        first = 1
        for block in file.text_blocks():
            stamps, length = _STAMPED.findall(block), block.count("\n")
            yield Chunk(range(first, first + length), [stamps]) if len(stamps) == length else _sifted(block, first)
            first += length

    return Table("access log", ["time"], [_STAMPED.findall(file.head())[:SAMPLE_ROWS]], chunks)


def _sifted(block: str, first: int) -> Chunk:
    """The slow way, for a block with lines that are not requests."""
    numbers, stamps, broken = [], [], []
    for number, line in enumerate(block.split("\n"), first):
        if match := _STAMPED.search(line):
            numbers.append(number)
            stamps.append(match[1])
        elif line.strip() and not line.startswith("#"):
            broken.append(number)
    return Chunk(numbers, [stamps], broken)
