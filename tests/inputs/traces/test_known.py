"""Logs that real programs wrote, whose requests a server counted. samples/README.md says how."""

import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from capsim.inputs.traces import read_trace
from tests.inputs.traces.builders import START, long_table, spelled
from tests.inputs.traces.forms import LOGS, line

SAMPLES = Path(__file__).parent / "samples"
ARRIVALS = [START + second for second in range(180) for _ in range((1, 3, 2)[second // 60])]


@pytest.mark.parametrize("name", LOGS)
def test_requests_are_counted_into_clock_minutes_with_no_flag(read, name):
    header, lines = LOGS[name]
    trace = read(header + "".join(map(lines, ARRIVALS)))
    assert trace.bins.rates.tolist() == [1, 3, 2]
    assert (trace.unit, trace.rows, trace.bins.start, trace.duration) == ("request", 360, START, 180)


@pytest.mark.parametrize(
    ("name", "requests"), [("jmeter.jtl", 30), ("caddy.log", 11), ("istio.log", 9), ("istio-json.log", 9)]
)
@pytest.mark.parametrize("options", [{}, {"unit": "request"}])
def test_only_a_row_that_is_a_request_counts(read, name, requests, options):
    assert read((SAMPLES / name).read_bytes(), **options).rows == requests


@pytest.mark.parametrize("name", ["istio.log", "istio-json.log"])
def test_a_gateway_has_only_outbound_requests_and_they_count(read, name):
    assert read((SAMPLES / name).read_text().replace("inbound|", "outbound|")).rows == 11


def test_jmeter_with_no_header_or_with_a_label_that_only_looks_like_a_childs(read):
    header, *rows = (SAMPLES / "jmeter.jtl").read_text().splitlines(keepends=True)
    assert read("".join(rows)).rows == 30
    assert read(header + "".join(rows).replace(",b,", ",a-0,")).rows == 30


def test_locust_gives_its_rate_once_with_or_without_each_paths_rows(read):
    text = (SAMPLES / "locust_stats_history.csv").read_text()
    full = "".join(
        row.replace(",,Aggregated,", ",GET,/,") * (",Aggregated," in row) + row for row in text.splitlines(True)
    )
    for trace in (read(text), read(full)):
        assert trace.peak_rps == 14
        assert trace.mean_rps * trace.duration == pytest.approx(266, rel=0.05)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("k6"), reason="k6 is not on the PATH")
def test_what_k6_writes_has_the_requests_that_the_server_got(tmp_path):
    got = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            got.append(self.path)
            self.send_response(302 if self.path == "/old" else 200)
            self.send_header("Location", "/new")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/old"
        (tmp_path / "a.js").write_text(f'import http from "k6/http"; export default () => http.get("{url}");')
        outputs = ("-o", "csv=a.csv", "-o", "json=a.json.gz")
        subprocess.run(
            ["k6", "run", "-q", "--no-usage-report", "--address=", "-i7", *outputs, "a.js"], cwd=tmp_path, check=True
        )
        server.shutdown()
    assert [read_trace(tmp_path / name).rows for name in ("a.csv", "a.json.gz")] == [len(got)] * 2 == [14, 14]


def test_a_connection_is_a_request_only_if_the_user_says_so(read, asked):
    text = "".join(
        f"tls 2.0 {spelled(START + 99)[:-1]} net/a/1 2 10.0.0.1:1 - {spelled(START + at)[:-1]}\n" for at in (0, 7)
    )
    assert list(asked(text)[0]) == ["--unit request"]
    assert read(text, unit="request").bins.start == START


def test_an_applications_log_with_no_status_is_asked_about(asked):
    assert list(asked("".join(line(time=START + at, level="info", msg="tick") for at in (0, 7)))[0]) == [
        "--unit request"
    ]


@pytest.mark.parametrize(
    "prefix", ["[pod/web-1/proxy] ", "2024-03-15T10:00:00.123456789Z ", "[pod/a/b] 2024-03-15T10:00:00Z "]
)
@pytest.mark.parametrize(("name", "requests"), [("caddy.log", 11), ("istio.log", 9), ("istio-json.log", 9)])
def test_kubectls_prefixes_change_nothing(read, prefix, name, requests):
    assert read("".join(prefix + row for row in (SAMPLES / name).read_text().splitlines(True))).rows == requests


@pytest.mark.parametrize("name", ["istio.log", "istio-json.log"])
def test_a_sidecar_is_known_by_an_inbound_request_however_late(read, name):
    text = (SAMPLES / name).read_text()
    assert read(next(row for row in text.splitlines(True) if "outbound|" in row) * 2500 + text).rows == 9


@pytest.mark.parametrize(
    "other",
    [
        'I0315 09:59:51.000000 7 store.go:440] "Found valid IngressClass"',
        '2024/03/15 10:00:00 [warn] 31#31: *1 a response is buffered, request: "GET /a HTTP/1.1"',
        "lb[9]: 10.0.0.1:33 [15/Mar/2024:10:00:00.000] db db/a 0/0/5007 212 -- 0/0/0/0/3 0/0",
    ],
)
def test_a_proxys_other_lines_are_left_out_of_its_access_log(read, other):
    trace = read(f"{other}\n" * 400 + "".join(map(LOGS["combined"][1], ARRIVALS)))
    assert (trace.rows, trace.notes) == (360, ("Left out 400 lines of other kinds.",))


@pytest.mark.parametrize(
    "samplers", [["http://a/1,200,true,http://a/1", "http://a/2,200,true,http://a/2"], ["grpc,200,true,null"] * 2]
)
def test_jmeters_samplers_may_be_named_by_their_url_or_have_none(read, samplers):
    rows = "".join(f"{START + at}000,5,{sampler}\n" for at in range(1, 4) for sampler in samplers)
    assert (
        read(f"timeStamp,elapsed,label,responseCode,success,URL\n{START}000,5,login,200,true,http://a/\n{rows}").rows
        == 7
    )


def test_an_applications_requests_are_those_with_its_own_status(read):
    rows = (line(timestamp=START + at * at, event="request", upstream_status="-", status=200) for at in range(5))
    assert read(line(timestamp=START, event="started") + "".join(rows)).rows == 5


@pytest.mark.parametrize("header", ["method,response_code,total", "status,message,n", "elapsed,label,success,rps"])
def test_a_series_with_a_logs_fields_is_not_counted_by_its_rows(read, header):
    text = long_table(header, ["GET,200,60" if header[0] != "e" else "5,a,true,60"]).replace(
        "time", "timestamp" if header[0] == "e" else "start_time", 1
    )
    assert read(text, unit="count", column=header.rpartition(",")[2]).mean_rps == 1


def test_times_that_a_spreadsheet_rounded_are_refused(refusal):
    assert "were rounded" in refusal("timeStamp,elapsed,label,success\n" + "1.70963E+12,5,a,true\n" * 9)


def test_a_summary_with_a_logs_fields_is_still_a_series(read):
    text = long_table("method,response_code,count", ["GET,200,5400", "GET,500,600"]).replace("time", "start_time")
    assert read(text).mean_rps == 100


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("Type,Name,Request Count,Median Response Time\nGET,/,9,1\n,Aggregated,9,1\n", {}, "_stats_history.csv"),
        ('<?xml version="1.0"?>\n<testResults version="1.2">\n', {}, "output_format=csv"),
        (f"timeStamp,elapsed,label,SampleCount\n{START}000,9,a,100\n", {}, "mode=Statistical"),
        (f"{LOGS['k6 csv'][0]}vus,{START},1.000000,,\n", {}, "holds no HTTP request, read as k6 CSV"),
        (LOGS["jmeter"][0] + LOGS["jmeter"][1](START), {"column": "elapsed"}, "--column elapsed cannot apply"),
        (LOGS["k6 json"][1](START) * 5 + '{"metric":"http_reqs","ty\n' * 5, {}, "the limit is 10%"),
    ],
)
def test_what_cannot_give_its_requests_is_refused(refusal, text, options, message):
    assert message in refusal(text, **options)
