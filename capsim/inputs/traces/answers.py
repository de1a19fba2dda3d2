"""The traffic in what Prometheus and CloudWatch answer, saved in a file or fetched."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.cells import NotANumberError, as_cell, epoch_seconds, is_number, parse_numbers, parse_times
from capsim.inputs.traces.combining import trace_of
from capsim.inputs.traces.meaning import Meaning, choose, meaning_of, rate_in
from capsim.inputs.traces.reading import (
    Trace,
    TraceReading,
    check_step,
    clock_edges,
    iso_time,
    quote,
    spoken_duration,
    with_notes,
)
from capsim.inputs.traces.series import TrafficSeries
from capsim.scenario.curve import Floats, Mask
from capsim.scenario.load import TraceOptions

if TYPE_CHECKING:
    from capsim.clients.prometheus import Prometheus, TimeSeries

_SELECTOR = re.compile(r"""\s*([\w:]+)\s*(?:\{(?:[^{}"'`]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)*\})?\s*""")
_LONGEST_SCRAPE = 300
_RANGE_QUERY = "Prometheus range query"
_STATISTICS = ("Sum", "Average", "Maximum", "Minimum", "SampleCount")


def read_answer(document: Any, reading: TraceReading) -> tuple[str, list[TrafficSeries]] | None:
    """The name of the format and the series to sum, or None if `document` is no such answer."""
    if isinstance(document, list) and document and isinstance(document[0], dict) and "metric" in document[0]:
        document = {"result": document} if "values" in document[0] else document
    if not isinstance(document, dict):
        return None
    keys = {key.lower() for key in document}
    if "datapoints" in keys:
        return "CloudWatch get-metric-statistics", _statistics(_fields(document), reading)
    if "metricdataresults" in keys:
        return "CloudWatch get-metric-data", _metric_data(_fields(document), reading)
    if document.get("status") == "error":
        raise InputError(f"is an error from Prometheus: {quote(as_cell(document.get('error')))}. Query again.")
    data = document.get("data", document)
    if not isinstance(data, dict) or "result" not in data:
        return None
    if (kind := data.get("resultType", "matrix")) != "matrix":
        raise InputError(f"is a Prometheus {quote(as_cell(kind))}, of one instant. Ask /api/v1/query_range instead.")
    from capsim.clients.prometheus import why_partial  # here, because it loads requests

    if cause := why_partial(document):
        raise InputError(
            f"is a partial answer ({quote(as_cell(cause))}), so traffic is missing. "
            "Query again when all the stores answer."
        )
    return _RANGE_QUERY, _prometheus_series(_list(data["result"], "result"), reading)


def fetch_trace(
    prometheus: "Prometheus", query: str, start: float, end: float, step: float, options: TraceOptions
) -> Trace:
    """The rate in each step from `start` to `end`, which are multiples of `step`, exactly as `csv_lines` saves it."""
    reading = TraceReading(options.changed(step=step))
    check_step(reading)
    edges = clock_edges(start, end, step, reading)
    selector = _SELECTOR.fullmatch(query)
    if selector and (reading.options.unit == "counter" or meaning_of(selector[1] + "{}") == Meaning("counter")):
        # A range query repeats a counter's last reading until the next, which would pass for a lull and a burst.
        answer = prometheus.samples(query, start - _LONGEST_SCRAPE, end + _LONGEST_SCRAPE)
    else:
        answer = prometheus.range(query, start, end, step)
    result = [{"metric": part.labels, "values": _points(part)} for part in answer]
    try:
        answered = trace_of(_prometheus_series(result, reading, query), _RANGE_QUERY, reading)
        saved = _on_grid(answered, edges, reading)
    except InputError as error:
        raise InputError(f"The answer from {prometheus.url}: {error}") from None
    if answered.unit == "counter" and not selector:
        reading.note("A sum of counters hides their resets. Query the counter alone, or sum(rate(...)).")
    return with_notes(replace(saved, unit=answered.unit, columns=answered.columns, rows=answered.rows), reading)


def save_csv(trace: Trace, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(csv_lines(trace)), encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place for the trace.") from None


def csv_lines(trace: Trace) -> Iterator[str]:
    """A gap is written as empty cells, so that whoever reads the file knows of it."""
    yield "time,rps\n"
    unknown = _in_gaps(trace.bins.edges, trace)
    for time, rate, is_unknown in zip(trace.bins.edges.tolist(), trace.bins.rates.tolist(), unknown, strict=False):
        yield f"{iso_time(time)},{'' if is_unknown else f'{rate:.10g}'}\n"


def _points(series: "TimeSeries") -> list[list[str]]:
    return [[repr(time), repr(value)] for time, value in zip(series.times, series.values, strict=True)]


def _on_grid(trace: Trace, edges: Floats, reading: TraceReading) -> Trace:
    bins = trace.bins.resampled(edges)
    rates = np.where(_in_gaps(edges, trace), np.nan, bins.rates)
    series = TrafficSeries(trace.columns[0], edges[:-1], rates, np.arange(1, len(edges)), "point", Meaning("rate"))
    saved = trace_of([series], _RANGE_QUERY, TraceReading(reading.options.changed(unit=None)))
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


def _prometheus_series(result: Sequence[Any], reading: TraceReading, query: str | None = None) -> list[TrafficSeries]:
    """Series of one metric are its parts, and are summed. An answer does not hold its query, but a caller may."""
    _check_count(len(result))
    found, families = [], set()
    for entry in result:
        labels = entry.get("metric", {}) if isinstance(entry, dict) else None
        if not isinstance(labels, dict):
            raise _malformed("result")
        points = _list(entry.get("values"), "values")
        if not all(isinstance(point, list) and len(point) == 2 for point in points):
            raise _malformed("values")
        metric = as_cell(labels.get("__name__"))
        pairs = ",".join(as_cell(f'{key}="{value}"') for key, value in sorted(labels.items()) if key != "__name__")
        name = f"{metric}{{{pairs}}}" if pairs else metric or query or "value"
        meaning = meaning_of(f"{metric}{{}}" if metric else query or "")
        if metric and meaning and meaning.kind == "count":  # a stored sample is never a count for the query's step
            meaning = None
        found.append(_series(name, [str(time) for time, _ in points], [value for _, value in points], meaning))
        families.add((metric, as_cell(labels.get("le")), as_cell(labels.get("quantile"))))
    return found if len(families) == 1 and reading.options.column is None else _chosen(found, reading)


def _statistics(document: dict[str, Any], reading: TraceReading) -> list[TrafficSeries]:
    points = [_fields(point) for point in _list(document["datapoints"], "Datapoints")]
    _check_count(len(points[:1]))
    label, unit = as_cell(document.get("label")), as_cell(points[0].get("unit")).strip()
    times, found = [point.get("timestamp") for point in points], []
    for statistic in (name for name in _STATISTICS if name.lower() in points[0]):
        meaning = None
        if statistic == "Sum" and unit.lower() in ("count", "none", ""):
            is_traffic = meaning_of(f"{label} count") == Meaning("count")
            meaning = Meaning("count", is_certain=True) if is_traffic else None
        elif statistic == "Average" and unit.lower() == "count/second":
            meaning = rate_in(unit)
        series = _series(statistic, times, [point.get(statistic.lower()) for point in points], meaning)
        found.append(replace(series, unit=unit))
    if not found:
        raise InputError("holds none of CloudWatch's plain statistics. Ask for --statistics Sum.")
    chosen = _chosen(found, reading, foreign=[series.meaning is None for series in found])
    if chosen[0].meaning is None and chosen[0].name != "Sum" and reading.options.unit is None:
        raise InputError(
            f"holds the {chosen[0].name} of {quote(label)} in {quote(unit)}, which is not traffic. Ask CloudWatch for "
            f"--statistics Sum of a request count; or to use these values anyway, add {reading.flag('unit', 'rate')} "
            f"or {reading.flag('unit', 'count')}."
        )
    return _with_gap_note(chosen, reading)


def _metric_data(document: dict[str, Any], reading: TraceReading) -> list[TrafficSeries]:
    results = [_fields(result) for result in _list(document["metricdataresults"], "MetricDataResults")]
    _check_count(len(results))
    pages: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for result in results:
        pages.setdefault((as_cell(result.get("id")), as_cell(result.get("label"))), []).append(result)
    labels, found, unfinished = [label for _, label in pages], [], {}
    for (identifier, label), own in pages.items():
        times = [time for page in own for time in _list(page.get("timestamps"), "Timestamps")]
        values = [value for page in own for value in _list(page.get("values"), "Values")]
        if len(times) != len(values):
            raise _malformed("Values")
        name = label if label and labels.count(label) == 1 else f"{identifier} {label}".strip()
        found.append(_series(name, times, values, meaning_of(label or identifier)))
        if (status := as_cell(own[-1].get("statuscode"))).lower() not in ("complete", ""):
            unfinished[name] = status
    chosen = _chosen(found, reading)
    for name in (series.name for series in chosen if series.name in unfinished):
        raise InputError(
            f"has {quote(name)} marked as {quote(unfinished[name])} by CloudWatch, so traffic is missing. "
            "Ask again, for every page of the answer or for a shorter time."
        )
    if reading.options.unit is None and chosen[0].meaning == Meaning("count"):
        reading.note("The answer does not name its statistic. It was read as Sum; no other counts requests.")
    return _with_gap_note(chosen, reading)


def _with_gap_note(chosen: list[TrafficSeries], reading: TraceReading) -> list[TrafficSeries]:
    if any(len(np.unique(np.diff(np.sort(series.times)))) > 1 for series in chosen):
        reading.note(
            "A load balancer reports nothing to CloudWatch while it has no requests, so gaps may be idle time."
        )
    return chosen


def _chosen(found: list[TrafficSeries], reading: TraceReading, foreign: Sequence[bool] = ()) -> list[TrafficSeries]:
    telling = [series.meaning is not None for series in found]
    return [found[at] for at in choose([series.name for series in found], telling, "series", reading, foreign)]


def _series(name: str, times: Sequence[object], values: Sequence[object], meaning: Meaning | None) -> TrafficSeries:
    written, cells, where = [as_cell(time) for time in times], [as_cell(value) for value in values], "point"
    if written and is_number(written[0]):
        seconds = epoch_seconds(parse_numbers(written, "point", strict=False).values)
    else:
        seconds = parse_times(written, ("ymd",)).seconds
    if (unread := np.flatnonzero(np.isnan(seconds))).size:
        raise InputError(f"{where} {unread[0] + 1} of {quote(name)}: {quote(written[unread[0]])} is not a time.")
    try:
        numbers = parse_numbers(cells, "point")
    except NotANumberError as error:
        cell = quote(cells[error.position])
        raise InputError(f"{where} {error.position + 1} of {quote(name)}: {cell} is not a number.") from None
    return TrafficSeries(name, seconds, numbers.values, np.arange(1, len(cells) + 1), where, meaning)


def _check_count(series: int) -> None:
    if not series:
        raise InputError("the answer is empty. Check the metric's name, its labels and the time asked for.")
    if series > limits.SERIES:
        raise InputError(f"the answer has {series:,} series; the limit is {limits.SERIES:,}. Sum them in the query.")


def _fields(value: Any) -> dict[str, Any]:
    """The AWS SDKs differ in the letter case of keys."""
    if not isinstance(value, dict):
        raise _malformed("results")
    return {key.lower(): field for key, field in value.items()}


def _list(value: Any, key: str) -> list[Any]:
    if not isinstance(value, list):
        raise _malformed(key)
    return value


def _malformed(key: str) -> InputError:
    return InputError(f"the answer's '{key}' are missing or not in their usual form. Save the answer unchanged.")
