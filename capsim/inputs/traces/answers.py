"""The traffic in what Prometheus and CloudWatch answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from capsim.errors import InputError
from capsim.inputs.traces import limits
from capsim.inputs.traces.choosing import choose, without_totals
from capsim.inputs.traces.dates import EPOCH_SECONDS, epoch_scale, parse_times
from capsim.inputs.traces.meaning import Meaning, meaning_of, rate_in, speaks_of_requests
from capsim.inputs.traces.numbers import is_number, parse_numbers
from capsim.inputs.traces.questions import Question, TraceReading, answers
from capsim.inputs.traces.series import TrafficSeries
from capsim.inputs.traces.structured import as_cell
from capsim.inputs.traces.wording import quote

RANGE_QUERY = "Prometheus range query"
_VIEWS = ("reporter", "prometheus_replica", "__replica__")
"""Labels that say who saw a request: Istio's two proxies, or one of a pair of Prometheus servers."""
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
    return RANGE_QUERY, prometheus_series(_list(data["result"], "result"), reading)


def prometheus_series(result: Sequence[Any], reading: TraceReading, query: str | None = None) -> list[TrafficSeries]:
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
        if metric and meaning:  # a stored sample is never a count for the query's step
            meaning = None if meaning.kind == "count" else replace(meaning, is_certain=True)
        series = _series(name, [str(time) for time, _ in points], [value for _, value in points], meaning)
        found.append(replace(series, labels={as_cell(key): as_cell(value) for key, value in labels.items()}))
        families.add((metric, as_cell(labels.get("le")), as_cell(labels.get("quantile"))))
    are_parts = len(families) == 1 and reading.options.column is None
    for key in _VIEWS if are_parts else ():
        if len(views := sorted({series.labels.get(key, "") for series in found} - {""})) > 1:
            choices = answers(
                "column", **{f'*{key}="{view}"*': "that alone" for view in views[:6]}, **{"*": "their sum"}
            )
            raise Question(f"Series that differ by {key} may count the same requests.", choices, "column")
    return without_totals(found, reading) if are_parts else _chosen(found, reading)


def _statistics(document: dict[str, Any], reading: TraceReading) -> list[TrafficSeries]:
    points = [_fields(point) for point in _list(document["datapoints"], "Datapoints")]
    _check_count(len(points[:1]))
    label, unit = as_cell(document.get("label")), as_cell(points[0].get("unit")).strip()
    times, found = [point.get("timestamp") for point in points], []
    for statistic in (name for name in _STATISTICS if name.lower() in points[0]):
        meaning = None
        if statistic == "Sum" and unit.lower() in ("count", "none", ""):
            is_traffic = meaning_of(label) == Meaning("count") or (speaks_of_requests(label) and not meaning_of(label))
            meaning = Meaning("count", is_certain=True) if is_traffic else None
        elif statistic == "Average" and unit.lower() == "count/second":
            meaning = rate_in(unit)
        series = _series(statistic, times, [point.get(statistic.lower()) for point in points], meaning)
        found.append(replace(series, unit=unit))
    if not found:
        raise InputError("holds none of CloudWatch's plain statistics. Ask for --statistics Sum.")
    sums = [series for series in found if series.meaning]
    wanted = sums if sums and reading.options.column is None else _chosen(found, reading)
    if wanted[0].meaning is None and wanted[0].name != "Sum" and reading.options.unit is None:
        raise InputError(
            f"holds the {wanted[0].name} of {quote(label)} in {quote(unit)}, which is not traffic. Ask CloudWatch for "
            f"--statistics Sum of a request count; or to use these values anyway, add {reading.flag('unit', 'rate')} "
            f"or {reading.flag('unit', 'count')}."
        )
    return _with_gap_note(wanted, reading)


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
        found.append(replace(_series(name, times, values, meaning_of(label or identifier)), labels={"": name}))
        if (status := as_cell(own[-1].get("statuscode"))).lower() not in ("complete", ""):
            unfinished[name] = status
    wanted = _chosen(found, reading)
    for name in (series.name for series in wanted if series.name in unfinished):
        raise InputError(
            f"has {quote(name)} marked as {quote(unfinished[name])} by CloudWatch, so traffic is missing. "
            "Ask again, for every page of the answer or for a shorter time."
        )
    if reading.options.unit is None and wanted[0].meaning == Meaning("count"):
        reading.note("The answer does not name its statistic. It was read as Sum; no other counts requests.")
    return _with_gap_note(wanted, reading)


def _with_gap_note(found: list[TrafficSeries], reading: TraceReading) -> list[TrafficSeries]:
    if reading.options.gaps is None and any(len(np.unique(np.diff(np.sort(each.times)))) > 1 for each in found):
        reading.note(
            "A load balancer reports nothing to CloudWatch while it has no requests. If the gaps are idle time, add "
            f"{reading.flag('gaps', 'zero')}."
        )
    return found


def _chosen(found: list[TrafficSeries], reading: TraceReading) -> list[TrafficSeries]:
    wanted = choose([series.name for series in found], reading.options.column, reading)
    return without_totals([found[at] for at in wanted], reading)


def _series(name: str, times: Sequence[object], values: Sequence[object], meaning: Meaning | None) -> TrafficSeries:
    written, cells = [as_cell(time) for time in times], [as_cell(value) for value in values]
    if written and is_number(written[0]):
        seconds = (numbers := parse_numbers(written).values) * np.where(
            numbers < EPOCH_SECONDS[0], 1, epoch_scale(numbers)
        )
    else:
        seconds = parse_times(written, ("ymd",)).seconds
    if (unread := np.flatnonzero(np.isnan(seconds))).size:
        raise InputError(f"point {unread[0] + 1} of {quote(name)}: {quote(written[unread[0]])} is not a time.")
    numbers, _, bad = parse_numbers(cells)
    if bad is not None:
        raise InputError(f"point {bad + 1} of {quote(name)}: {quote(cells[bad])} is not a number.")
    return TrafficSeries(name, seconds, numbers, np.arange(1, len(cells) + 1), "point", meaning)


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
