"""How much a trace may hold. Past these, a mistake is likelier than traffic. docs/reference/scenarios.md lists them."""

from capsim.errors import InputError

MEGABYTE = 1 << 20

LINE_CHARACTERS = MEGABYTE
TEXT_BYTES = 32 * 1024 * MEGABYTE
DOCUMENT_BYTES = 64 * MEGABYTE
"""For what must be read whole: a JSON document, or gzipped Parquet."""
JSON_DEPTH = 32
GZIP_RATIO = 400
GZIP_RATIO_FROM_BYTES = 16 * MEGABYTE
"""Logs compress some 20 times, one log line repeated some 300 times, and a bomb up to 1,032 times."""
PARQUET_ROWS = 500_000_000

COLUMNS = 10_000
SERIES = 10_000
VALUES = 5_000_000
BINS = 5_000_000
SPAN_YEARS = 10
SHORTEST_STEP = 0.001
LONGEST_STEP = 366 * 86400
HIGHEST_RATE = 1e12
SKIPPED_SHARE = 0.1
"""Of a request log's lines. With more unread, what is left is not the traffic."""


def check_step(step: float | None) -> None:
    if step is not None and not SHORTEST_STEP <= step <= LONGEST_STEP:
        raise InputError("A step is from 1ms to 366d. Choose one such as 1m.")
