"""Writes a known curve in each form that capsim reads, with the true answer to any question about it."""

import csv
import gzip
import io
import json
from datetime import timedelta, timezone
from itertools import accumulate

import pandas as pd

from capsim.units import format_duration
from tests.inputs.traces.builders import START, access_line, spelled

INDIA = timezone(timedelta(hours=5, minutes=30))


def dated(pattern, order=None, **zone):
    return ["time"], lambda time: [spelled(time, pattern, **zone)], {"date_order": order}


def counted(name, origin, unit, **truth):
    return [name], lambda time: [f"{(time - origin) / unit:.15g}"], truth


TIMES = {
    "iso": dated("%Y-%m-%dT%H:%M:%SZ"),
    "no zone": dated("%Y-%m-%d %H:%M:%S.000"),
    "offset": dated("%Y-%m-%d %H:%M:%S%z", zone=INDIA),
    "german": dated("%d.%m.%Y %H:%M:%S", "dmy"),
    "short year": dated("%d/%m/%y %H:%M:%S", "dmy"),
    "american": dated("%m/%d/%Y %I:%M:%S %p", "mdy"),
    "named month": dated("%a, %d %b %Y %H:%M:%S GMT"),
    "kibana": dated("%b %d, %Y @ %H:%M:%S.000"),
    "javascript": dated("%a %b %d %Y %H:%M:%S GMT+0530 (India Standard Time)", zone=INDIA),
    "compact": dated("%Y%m%d%H%M%S"),
    "date and time": (["Date", "Time"], lambda time: spelled(time, "%Y-%m-%d %H:%M:%S").split(), {}),
    "parts": (
        ["year", "month", "day", "hour", "minute", "second"],
        lambda time: [str(int(part)) for part in spelled(time, "%Y %m %d %H %M %S").split()],
        {},
    ),
    "epoch": counted("timestamp", 0, 1),
    "epoch ms": counted("Time", 0, 1e-3),
    "epoch ns": (["ts"], lambda time: [str(time * 10**9)], {}),
    "spreadsheet": counted("time", -25_569 * 86400, 86400, time_unit="spreadsheet"),
    "elapsed ms, stated": counted("time_ms", START, 1e-3),
    "elapsed s": counted("time", START, 1, time_unit="s"),
    "elapsed ms": counted("timestamp", START, 1e-3, time_unit="ms"),
    "elapsed us": counted("t", START, 1e-6, time_unit="us"),
}
HEADERS = {
    "rate": ["rps", "Requests/s", "sum(rate(http_requests_total[1m]))", "Requests", "value", "checkout", "count"],
    "count": ["count", "RequestCount", "request_count", "requests", "Value", "hits"],
    "counter": ["http_requests_total", "request_count", "requests", "value"],
}
NUMBERS = {
    "plain": ("{:.15g}".format, "point"),
    "exponent": ("{:.10E}".format, "point"),
    "grouped": ("{:,.15g}".format, "point"),
    "comma": (lambda value: f"{value:.15g}".replace(".", ","), "comma"),
    "grouped by points": (lambda value: f"{value:,.15g}".translate(str.maketrans(",.", ".,")), "comma"),
    "grouped by spaces": (lambda value: f"{value:,.15g}".translate(str.maketrans(",.", "\u00a0,")), "comma"),
}


def as_values(rates, step, unit):
    counts = [rate * step for rate in rates]
    return {"rate": rates, "count": counts, "counter": list(accumulate(counts, initial=5000))}[unit]


def packed(one_of, text):
    text = text.replace("\n", one_of(["\n", "\r\n", "\r"]))
    encoding = one_of(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
    return one_of([bytes, gzip.compress])(text.encode(encoding))


def as_csv(one_of, header, rows):
    title = one_of([[], [["Bericht für März"], []], [["Exported", "2024-03-20"], ["Rows", len(rows)], []]])
    rows, case = [*rows], one_of([str, str.upper]) if "_" not in "".join(header) and "(" not in header[-1] else str
    rows.insert(one_of(range(len(rows) + 1)), one_of([[], [""] * len(header)]))
    text, quoting = io.StringIO(), one_of([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=one_of(",;\t|"), lineterminator="\n", quoting=quoting)
    writer.writerows([*title, list(map(case, header)), *rows])
    return packed(one_of, text.getvalue())


def as_json(one_of, header, rows):
    records = [dict(zip(header, row, strict=True)) for row in rows]
    forms = ["\n".join(map(json.dumps, records)), json.dumps(records), json.dumps({"data": records}, indent=2)]
    return packed(one_of, one_of(forms))


def as_parquet(_, header, rows):
    pd.DataFrame(rows, columns=header).to_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def series(one_of, rates, step):
    """A table. With labels, the curve is split between two, and their total may stand beside them."""
    save, unit = one_of([as_csv, as_csv, as_csv, as_json, as_parquet]), one_of(list(HEADERS))
    (names, as_time, truth), name = TIMES[one_of(list(TIMES))], one_of(HEADERS[unit])
    as_number, mark = NUMBERS[one_of(list(NUMBERS)) if save is as_csv else "plain"]
    if name == "count" and unit == "rate" and not any(rate % 1 for rate in rates):
        name = "Requests"  # the file would state what is not so
    if name == "request_count" and unit == "counter" and len(rates) < 4:
        name = "requests"
    values, layout = as_values(rates, step, unit), one_of(["one column", "beside others", "columns", "labels"])
    small = as_values(
        [at % 3 / 4 if name != "count" or unit == "rate" else at % 3 for at in range(len(rates))], step, unit
    )
    small = [value // 1 if unit != "rate" else value for value in small]
    small = [value - 4000 for value in small] if unit == "counter" else small
    parts = {"café": small, "shop": [whole - part for whole, part in zip(values, small, strict=True)]}
    parts |= one_of([{}, {"Total": values}, {"Gesamt": values}, {"": values}]) if layout == "labels" else {}
    stamps = [as_time(START + step * at) for at in range(len(values))]
    if layout == "labels":
        header = [*names, one_of(["service", "pod", "route"]), name]
        rows = [[*stamp, label, as_number(own[at])] for at, stamp in enumerate(stamps) for label, own in parts.items()]
    elif layout == "columns":
        parts |= one_of([{}, {"Summe": values}])
        header = [*names, *parts]
        rows = [[*stamp, *(as_number(own[at]) for own in parts.values())] for at, stamp in enumerate(stamps)]
    else:
        others = {"latency_ms": "12", "errors": "0"} if layout == "beside others" else {}
        header = [*names, *others, name]
        rows = [[*stamp, *others.values(), as_number(value)] for stamp, value in zip(stamps, values, strict=True)]
    total = [label or "(empty)" for label in list(parts)[2:]] if layout in ("labels", "columns") else []
    truth = {
        **truth,
        "unit": unit,
        "decimal": mark,
        "step": format_duration(step),
        "column": [*total, "*", "café + *", "shop + *", name],
    }
    return save(one_of, header, one_of([rows, rows[::-1]])), truth


def answer(one_of, rates, step):
    """What Prometheus or CloudWatch answers."""
    times, counts = [START + step * at for at in range(len(rates) + 1)], as_values(rates, step, "count")

    def matrix(labels, values):
        result = [
            {"metric": labels, "values": [[time, str(value)] for time, value in zip(times, values, strict=False)]}
        ]
        return {"status": "success", "data": {"resultType": "matrix", "result": result}}

    points = [
        {"Timestamp": spelled(time), "Sum": count, "Unit": "Count"} for time, count in zip(times, counts, strict=False)
    ]
    result = {"Label": "RequestCount", "Timestamps": list(map(spelled, times[:-1])), "Values": counts}
    document, unit = one_of(
        [
            (matrix({}, rates), "rate"),
            (matrix({"__name__": "http_requests_total"}, as_values(rates, step, "counter")), "counter"),
            ({"Label": "RequestCount", "Datapoints": points[::-1]}, "count"),
            ({"MetricDataResults": [result]}, "count"),
        ]
    )
    return packed(one_of, json.dumps(document, indent=one_of([None, 2]))), {"unit": unit}


def iso(time):
    return spelled(time, "%Y-%m-%dT%H:%M:%S.000000Z")


def line(**fields):
    return json.dumps(fields) + "\n"


LOGS = {
    "combined": ("", access_line),
    "haproxy": (
        "",
        lambda t: f'lb[9]: 10.0.0.1:33 [{spelled(t, "%d/%b/%Y:%H:%M:%S.000")}] in web/a 200 "GET / HTTP/1.1"\n',
    ),
    "w3c": ("#Fields: date time cs-method sc-status\n", lambda t: spelled(t, "%Y-%m-%d %H:%M:%S GET 200\n")),
    "envoy": (
        "[2024-03-15 09:00:00.000][1][info][main] starting\n",
        lambda t: f'[{iso(t)}] "GET / HTTP/2" 204 - 154 0\n[{iso(t)}] "- - -" 0 - 9 9\n',
    ),
    "envoy json": (
        "2024-03-15T09:00:00Z\tinfo\tstarting\n",
        lambda t: "".join(line(start_time=iso(t), method=method, response_code=0) for method in ("GET", None)),
    ),
    "alb": (
        "",
        lambda t: (
            f'h2 {iso(t + 70)} app/a/1 10.0.0.1:1 - 0.0 70.0 0.0 200 200 1 1 "GET http://a/ HTTP/2.0" "curl" - - - '
            f'"Root=1" "a" "-" 0 {iso(t)} "forward" "-"\n'
        ),
    ),
    "classic elb": (
        "",
        lambda t: f'{iso(t)} a 10.0.0.1:1 10.0.0.2:80 0.0 0.0 0.0 200 200 0 7 "GET http://a/ HTTP/1.1"\n',
    ),
    "caddy": (
        line(level="info", ts=START - 900, logger="tls", msg="started"),
        lambda t: "".join(
            line(ts=t, logger=f"http.log.{kind}", msg="", request={"method": "GET"}, status=502)
            for kind in ("error", "access.log0")
        ),
    ),
    "caddy console": ("", lambda t: spelled(t, "%Y/%m/%d %H:%M:%S.000\tINFO\thttp.log.access\thandled request\t{}\n")),
    "k6 csv": (
        "metric_name,timestamp,metric_value,method,status\n",
        lambda t: f"http_reqs,{t},1.000000,GET,200\nhttp_req_duration,{t},8.927000,GET,200\n",
    ),
    "k6 json": (
        line(type="Metric", metric="http_reqs", data={"name": "http_reqs"}),
        lambda t: "".join(
            line(metric=name, type="Point", data={"time": iso(t), "value": 1}) for name in ("http_reqs", "vus")
        ),
    ),
    "jmeter": (
        "timeStamp,elapsed,label,responseCode,responseMessage,success,URL\n",
        lambda t: (
            f"{t}000,46,home,200,OK,true,http://a/\n{t}000,46,all,200,Number of samples in transaction : 1,true,null\n"
        ),
    ),
    "application": (
        line(time=iso(START - 900), level="info", msg="listening"),
        lambda t: (
            line(time=iso(t), level="info", msg="start") + line(time=iso(t), level="info", msg="done", status=200)
        ),
    ),
    "csv": ("TIMESTAMP,ContextTokens\n", lambda t: f"{spelled(t)},{t % 97}\n"),
    "json lines": ("", lambda t: line(ts=t, request={"uri": "/"}, status=200)),
    "epochs": ("", lambda t: f"{t}\n"),
}
