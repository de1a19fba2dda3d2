"""Time and peak memory of `capsim trace show` on long request logs: `python -m benchmarks.logs [LINES]`."""

import gzip
import sys
import tempfile
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchmarks.command import run_capsim
from benchmarks.tables import print_table

LINES = 10_000_000
BUDGET_MB = 500
RATE = 100
"""Requests in each second of the log, so that the right answer is known."""
START = datetime(2024, 3, 4, tzinfo=UTC).timestamp()


def access_lines(second: datetime) -> Iterator[str]:
    stamp = f"{second:%d/%b/%Y:%H:%M:%S} +0000"
    for n in range(RATE):
        yield f'198.18.0.{n} - - [{stamp}] "GET /item/{second.second * n} HTTP/1.1" 200 {900 + n} "-" "Mozilla/5.0"\n'


def csv_lines(second: datetime) -> Iterator[str]:
    stamp = f"{second:%Y-%m-%dT%H:%M:%S}"
    for n in range(RATE):
        yield f"{stamp}.{n:02}Z,/item/{second.second * n},200,{10 + n}\n"


def json_lines(second: datetime) -> Iterator[str]:
    stamp = f"{second:%Y-%m-%dT%H:%M:%S}"
    for n in range(RATE):
        yield f'{{"time":"{stamp}.{n:02}Z","path":"/item/{second.second * n}","status":200,"latency_ms":{10 + n}}}\n'


FILES: dict[str, tuple[str, Callable[[datetime], Iterator[str]]]] = {
    "access.log": ("", access_lines),
    "access.log.gz": ("", access_lines),
    "requests.csv": ("time,path,status,latency_ms\n", csv_lines),
    "requests.jsonl": ("", json_lines),
}


def write_log(path: Path, seconds: int) -> None:
    header, lines = FILES[path.name]
    with gzip.open(path, "wt", compresslevel=1) if path.suffix == ".gz" else path.open("w") as file:
        file.write(header)
        for second in range(seconds):
            file.write("".join(lines(datetime.fromtimestamp(START + second, UTC))))


def main(lines: int) -> None:
    seconds, peaks, rows = lines // RATE, [], []
    for name in FILES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            write_log(path, seconds)
            shown, elapsed, _, peak = run_capsim("trace", "show", path)
            if shown["rows"] != seconds * RATE or abs(shown["peak_rps"] / RATE - 1) > 0.001:
                sys.exit(f"{name} was misread: {shown}")
            rows.append((f"`{name}`", f"{elapsed:.0f}", f"{peak:.0f}"))
            peaks.append(peak)
    print_table(("Log", "Seconds", "Peak MB"), rows)
    if max(peaks) > BUDGET_MB:
        sys.exit(f"Over the budget of {BUDGET_MB} MB.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else LINES)
