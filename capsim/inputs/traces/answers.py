"""The series in what Prometheus and CloudWatch answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from capsim.clients.prometheus_answers import why_partial
from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.choosing import choose
from capsim.inputs.traces.dates import parse_times
from capsim.inputs.traces.json_files import as_cell
from capsim.inputs.traces.meaning import Meaning, meaning_of, rate_in
from capsim.inputs.traces.numbers import NotANumberError, is_number, parse_numbers
from capsim.inputs.traces.reading import Reading, quote
from capsim.inputs.traces.series import Series
from capsim.inputs.traces.time_cells import epoch_seconds

RANGE_QUERY = "Prometheus range query"
_STATISTICS = ("Sum", "Average", "Maximum", "Minimum", "SampleCount")


def read_answer(document: Any, reading: Reading) -> tuple[str, list[Series]] | None:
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
    if cause := why_partial(document):
        raise InputError(
            f"is a partial answer ({quote(as_cell(cause))}), so traffic is missing. "
            "Query again when all the stores answer."
        )
    return RANGE_QUERY, prometheus_series(_list(data["result"], "result"), reading)


def prometheus_series(result: Sequence[Any], reading: Reading, query: str | None = None) -> list[Series]:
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


def _statistics(document: dict[str, Any], reading: Reading) -> list[Series]:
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


def _metric_data(document: dict[str, Any], reading: Reading) -> list[Series]:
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


def _with_gap_note(chosen: list[Series], reading: Reading) -> list[Series]:
    if any(len(np.unique(np.diff(np.sort(series.times)))) > 1 for series in chosen):
        reading.note(
            "A load balancer reports nothing to CloudWatch while it has no requests, so gaps may be idle time."
        )
    return chosen


def _chosen(found: list[Series], reading: Reading, foreign: Sequence[bool] = ()) -> list[Series]:
    telling = [series.meaning is not None for series in found]
    return [found[at] for at in choose([series.name for series in found], telling, "series", reading, foreign)]


def _series(name: str, times: Sequence[object], values: Sequence[object], meaning: Meaning | None) -> Series:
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
    return Series(name, seconds, numbers.values, np.arange(1, len(cells) + 1), where, meaning)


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
