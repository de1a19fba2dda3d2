"""The row that both backends yield, one every five seconds. docs/reference/output.md describes the columns."""

import csv
import math
from functools import lru_cache
from pathlib import Path
from types import TracebackType
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from capsim.scenario.curve import Floats, LoadCurve
from capsim.text import spreadsheet_text

BackendName = Literal["sim", "cluster"]
ROW_SECONDS = 5.0
ROW_PERCENTILES = (50, 95, 99)
MEASURED_RATE_WINDOW = 15.0


class Row(NamedTuple):
    """The interval that ends at `elapsed_s`. None is unknown. The last row also takes the requests still in flight."""

    elapsed_s: float
    offered_rps: float
    rps: float | None
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    error_ratio: float | None
    cpu_utilization: float | None
    predicted_replicas: int | None
    floor_replicas: int | None
    desired_replicas: int | None
    ready_replicas: int | None
    requests: int
    errors: int
    slo_misses: int
    replica_seconds: float
    reason: str
    policy_reason: str = ""
    cpu_target_percent: int | None = None
    pending_replicas: int | None = None
    evictions: int | None = None
    attempts: int | None = None
    backlog: float | None = None
    imbalance: float | None = None
    failing_replicas: int | None = None
    dependency: str = ""
    dependency_ms: float | None = None
    ready_nodes: int | None = None
    booting_nodes: int | None = None


def measured_rate_window(scrape_interval: float) -> float:
    """The window of `rps` and `cpu_utilization`: three scrapes, the fewest that survive one arriving late."""
    return max(MEASURED_RATE_WINDOW, 3 * scrape_interval)


def row_ends(duration: float, length: float = ROW_SECONDS) -> Floats:
    """Each row's `elapsed_s`. The last row is shorter if the load ends inside it."""
    count = max(1, math.ceil(round(duration / length, 9)))
    return np.asarray(np.minimum(np.arange(1, count + 1) * length, duration))


def offered_rates(curve: LoadCurve, length: float = ROW_SECONDS) -> Floats:
    """Each row's `offered_rps`: the curve's mean over the row."""
    edges = np.concatenate([[0], row_ends(curve.duration, length)])
    return np.asarray(np.diff(curve.requests_until(edges)) / np.diff(edges))


COLUMNS = (*Row._fields, "mode", "backend")
_USERS_TEXT = [COLUMNS.index(name) for name in ("reason", "policy_reason", "dependency")]
"""A user's own autoscaler, policy or scenario may have written them."""
_DECIMALS = [
    (column, 6 if name == "error_ratio" else 3)
    for column, (name, kind) in enumerate(Row.__annotations__.items())
    if kind in (float, float | None)
]


class RowWriter:
    def __init__(self, path: Path, mode: str, backend: BackendName) -> None:
        # Live rows take five seconds each to come by, so each goes to the disk at once.
        buffering = 1 if backend == "cluster" else -1
        self._file = path.open("w", buffering, encoding="utf-8", errors="backslashreplace", newline="")
        self._writer = csv.writer(self._file, lineterminator="\n")
        self._writer.writerow(COLUMNS)
        self._labels = [spreadsheet_text(mode), backend]

    def write(self, row: Row) -> None:
        cells: list[Any] = [*row, *self._labels]
        for column, digits in _DECIMALS:
            if cells[column]:
                cells[column] = _number_cell(cells[column], digits)
        for column in _USERS_TEXT:
            if text := cells[column]:
                cells[column] = _text_cell(text)
        self._writer.writerow(cells)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._file.close()


# Most cells repeat from row to row, and formatting them is a tenth of a long run's time.
@lru_cache(maxsize=4096, typed=True)
def _number_cell(value: float, digits: int) -> str:
    return str(round(value, digits))


@lru_cache(maxsize=256)
def _text_cell(text: str) -> str:
    # Before Python 3.13 a lone carriage return is written unquoted, and would end the row.
    return spreadsheet_text(text.replace("\r", "\n").replace("\0", " "))
