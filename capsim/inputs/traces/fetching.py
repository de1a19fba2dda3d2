"""A trace from a live Prometheus, and the CSV file that it is saved as."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from capsim.clients import prometheus_history
from capsim.errors import InputError
from capsim.inputs.traces.answers import RANGE_QUERY, prometheus_series
from capsim.inputs.traces.combining import trace_of
from capsim.inputs.traces.formats import check_step, with_notes
from capsim.inputs.traces.meaning import Meaning, meaning_of
from capsim.inputs.traces.reading import Reading, iso_time, spoken_duration
from capsim.inputs.traces.series import Series
from capsim.inputs.traces.trace import Trace, clock_edges
from capsim.scenario.curve import Floats, Mask
from capsim.scenario.load import TraceOptions

_SELECTOR = re.compile(r"""\s*([\w:]+)\s*(?:\{(?:[^{}"'`]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)*\})?\s*""")
_LONGEST_SCRAPE = 300


def fetch_trace(
    history: prometheus_history.History, query: str, start: float, end: float, step: float, options: TraceOptions
) -> Trace:
    """The rate in each step from `start` to `end`, which are multiples of `step`, exactly as `csv_lines` saves it."""
    reading = Reading(options.changed(step=step))
    check_step(reading)
    edges = clock_edges(start, end, step, reading)
    selector = _SELECTOR.fullmatch(query)
    if selector and (reading.options.unit == "counter" or meaning_of(selector[1] + "{}") == Meaning("counter")):
        # A range query repeats a counter's last reading until the next, which would pass for a lull and a burst.
        answer = history.samples(query, start - _LONGEST_SCRAPE, end + _LONGEST_SCRAPE)
    else:
        answer = history.range(query, start, end, step)
    result = [{"metric": part.labels, "values": _points(part)} for part in answer]
    try:
        answered = trace_of(prometheus_series(result, reading, query), RANGE_QUERY, reading)
        saved = _on_grid(answered, edges, reading)
    except InputError as error:
        raise InputError(f"The answer from {history.url}: {error}") from None
    if answered.unit == "counter" and not selector:
        reading.note("A sum of counters hides their resets. Query the counter alone, or sum(rate(...)).")
    return with_notes(replace(saved, unit=answered.unit, columns=answered.columns, rows=answered.rows), reading)


def csv_lines(trace: Trace) -> Iterator[str]:
    """A gap is written as empty cells, so that whoever reads the file knows of it."""
    yield "time,rps\n"
    unknown = _in_gaps(trace.bins.edges, trace)
    for time, rate, is_unknown in zip(trace.bins.edges.tolist(), trace.bins.rates.tolist(), unknown, strict=False):
        yield f"{iso_time(time)},{'' if is_unknown else f'{rate:.10g}'}\n"


def _points(series: prometheus_history.Series) -> list[list[str]]:
    return [[repr(time), repr(value)] for time, value in zip(series.times, series.values, strict=True)]


def _on_grid(trace: Trace, edges: Floats, reading: Reading) -> Trace:
    bins = trace.bins.resampled(edges)
    rates = np.where(_in_gaps(edges, trace), np.nan, bins.rates)
    series = Series(trace.columns[0], edges[:-1], rates, np.arange(1, len(edges)), "point", Meaning("rate"))
    saved = trace_of([series], RANGE_QUERY, Reading(reading.options.changed(unit=None)))
    if saved.duration < edges[-1] - edges[0] - 2 * saved.step:
        reading.note(
            f"Prometheus has data for only {spoken_duration(saved.duration)} of the "
            f"{spoken_duration(edges[-1] - edges[0])} asked for, from {saved.when(saved.bins.start)}."
        )
    return saved


def _in_gaps(edges: Floats, trace: Trace) -> Mask:
    """Which of the bins between `edges` lie mostly in gaps."""
    if not len(trace.gaps):
        return np.zeros(len(edges) - 1, dtype=bool)
    missing_by_gap = np.concatenate([[0], np.cumsum(np.diff(trace.gaps))])
    missing = np.interp(edges, trace.gaps.ravel(), np.repeat(missing_by_gap, 2)[1:-1])
    return np.asarray(np.diff(missing) > np.diff(edges) / 2)
