"""Fetches traffic from a Prometheus, and saves it as CSV."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from capsim.clients.prometheus import Prometheus, TimeSeries
from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.answers import RANGE_QUERY, prometheus_series
from capsim.inputs.traces.combining import trace_of
from capsim.inputs.traces.meaning import Meaning, meaning_of
from capsim.inputs.traces.questions import TraceReading, settled
from capsim.inputs.traces.series import TrafficSeries
from capsim.inputs.traces.stretch import note_gaps
from capsim.inputs.traces.trace import Trace, clock_edges
from capsim.inputs.traces.wording import iso_time, spoken_duration
from capsim.scenario.curve import Floats
from capsim.scenario.load import TraceOptions

_SELECTOR = re.compile(r"""\s*([\w:]+)\s*(?:\{(?:[^{}"'`]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)*\})?\s*""")
_LONGEST_SCRAPE = 300


def fetch_trace(
    prometheus: Prometheus, query: str, start: float, end: float, step: float, options: TraceOptions
) -> Trace:
    """The rate in each step from `start` to `end`, which are multiples of `step`, exactly as `csv_lines` saves it."""
    reading = TraceReading(options.changed(step=step))
    limits.check_step(step)
    edges = clock_edges(start, end, step)
    selector = _SELECTOR.fullmatch(query)
    if selector and (reading.options.unit == "counter" or meaning_of(selector[1] + "{}") == Meaning("counter")):
        # A range query repeats a counter's last reading until the next, which would pass for a lull and a burst.
        answer = prometheus.samples(query, start - _LONGEST_SCRAPE, end + _LONGEST_SCRAPE)
    else:
        answer = prometheus.range(query, start, end, step)
    result = [{"metric": part.labels, "values": _points(part)} for part in answer]

    def read(own: TraceReading) -> Trace:
        answered = trace_of(prometheus_series(result, own, query), RANGE_QUERY, own)
        saved = _on_grid(answered, edges, own)
        if answered.unit == "counter" and not selector:
            own.note("A sum of counters hides their resets. Query the counter alone, or sum(rate(...)).")
        note_gaps(saved, own)
        return replace(saved, unit=answered.unit, columns=answered.columns, rows=answered.rows)

    return settled(read, reading, f"The answer from {prometheus.url}")


def save_csv(trace: Trace, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(csv_lines(trace)), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place for the trace.") from None


def csv_lines(trace: Trace) -> Iterator[str]:
    """A gap is written as empty cells, so that whoever reads the file knows of it."""
    yield "time,rps\n"
    unknown = ~trace.is_observed
    for time, rate, is_unknown in zip(trace.bins.edges.tolist(), trace.bins.rates.tolist(), unknown, strict=False):
        yield f"{iso_time(time)},{'' if is_unknown else f'{rate:.10g}'}\n"


def _points(series: TimeSeries) -> list[list[str]]:
    return [[repr(time), repr(value)] for time, value in zip(series.times, series.values, strict=True)]


def _on_grid(trace: Trace, edges: Floats, reading: TraceReading) -> Trace:
    bins = trace.bins.resampled(edges)
    rates = np.where(trace.missing_in(edges) > np.diff(edges) / 2, np.nan, bins.rates)
    series = TrafficSeries(trace.columns[0], edges[:-1], rates, np.arange(1, len(edges)), "point", Meaning("rate"))
    saved = trace_of([series], RANGE_QUERY, TraceReading(reading.options.changed(unit=None)))
    if saved.duration < edges[-1] - edges[0] - 2 * saved.step:
        reading.note(
            f"Prometheus has data for only {spoken_duration(saved.duration)} of the "
            f"{spoken_duration(edges[-1] - edges[0])} asked for, from {saved.when(saved.bins.start)}."
        )
    return saved
