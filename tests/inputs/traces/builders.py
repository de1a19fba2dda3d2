"""Text of the files that the tests read."""

import json
from datetime import UTC, datetime

START = 1_710_496_800
"""2024-03-15T10:00:00Z: past the 12th, so that day and month cannot be swapped."""


def spelled(seconds, pattern="%Y-%m-%dT%H:%M:%SZ", zone=UTC):
    return datetime.fromtimestamp(seconds, zone).strftime(pattern)


def minutes(count, step=60):
    return [START + step * row for row in range(count)]


RATES = [10, 30, 20]
TIMES = [spelled(time) for time in minutes(3)]


def table(header, values, step=60):
    """A CSV file with a time column before `header`."""
    rows = zip(minutes(len(values), step), values, strict=True)
    return f"time,{header}\n" + "".join(f"{spelled(time)},{value}\n" for time, value in rows)


def long_table(header, rows, count=30, step=60):
    """As `table`, with all of `rows` at each time."""
    return f"time,{header}\n" + "".join(f"{spelled(time)},{row}\n" for time in minutes(count, step) for row in rows)


def access_line(seconds, path="/"):
    return f'198.18.0.1 - - [{spelled(seconds, "%d/%b/%Y:%H:%M:%S +0000")}] "GET {path} HTTP/1.1" 200 5 "-" "curl"\n'


def matrix(*series, step=60):
    """A range query's answer, from pairs of labels and values. A value of None is left out, as Prometheus does."""
    result = [
        {"metric": labels, "values": [[START + step * at, str(v)] for at, v in enumerate(values) if v is not None]}
        for labels, values in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})
