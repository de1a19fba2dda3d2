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
