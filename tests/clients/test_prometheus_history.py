import socket

import pytest
import requests

from capsim.clients import prometheus_history
from capsim.clients.prometheus_history import History
from capsim.errors import CapsimError, InputError
from tests.prometheus_server import running_prometheus, token_gateway

START, STEP, POINTS = 1_710_496_800, 15, 25_000
TIMES = [START + STEP * point for point in range(POINTS)]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with running_prometheus(tmp_path_factory.mktemp("prometheus")) as server:
        server.backfill({"__name__": "position", "pod": "early"}, TIMES, range(POINTS))
        server.backfill({"__name__": "position", "pod": "late"}, TIMES[-3:], [7, 8, 9])
        yield server


def test_chunks_meet_exactly_in_a_range_that_prometheus_refuses_whole(prometheus):
    whole = {"query": "position", "start": START, "end": TIMES[-1], "step": STEP}
    assert "11,000 points" in requests.get(f"{prometheus.url}/api/v1/query_range", whole, timeout=60).text

    early, late = History(prometheus.url).range("position", START, TIMES[-1], STEP)
    assert (early.times, early.values) == (TIMES, list(range(POINTS)))
    assert (late.labels["pod"], late.times, late.values) == ("late", TIMES[-3:], [7, 8, 9])


def test_stored_samples_come_once_each_across_chunks(prometheus):
    # Starting a second after a sample puts one on the border of every chunk.
    [series] = History(prometheus.url).samples('position{pod="early"}', START + 1, TIMES[-1])
    assert series.times[-(POINTS - 1) :] == TIMES[1:]


@pytest.mark.parametrize("pasted", ["/", "/graph?g0.expr=up", "/api/v1/query_range"])
def test_an_address_from_the_browser_will_do(prometheus, pasted):
    assert History(prometheus.url + pasted).range("position", START, START, STEP)[0].values == [0]


def test_a_query_reaches_prometheus_as_typed(prometheus):
    [series] = History(prometheus.url).range('position{pod=~"early|a&b#%20"} + 1', START, START, STEP)
    assert series.values == [1]


def test_a_bad_query_is_bad_input_in_prometheus_own_words(prometheus):
    with pytest.raises(InputError, match="parse error"):
        History(prometheus.url).range("rate(", START, START, STEP)


def test_a_wrong_path_is_told_from_a_bad_query(prometheus):
    with pytest.raises(CapsimError, match=r"did not answer as Prometheus does \(HTTP 404\)"):
        History(prometheus.url + "/grafana").range("position", START, START, STEP)


def test_a_bearer_token_is_sent_and_never_shown(prometheus):
    with token_gateway(prometheus, "right") as url:
        assert History(url, "right").range("position", START, START, STEP)[0].values == [0]
        with pytest.raises(CapsimError, match="CAPSIM_PROMETHEUS_TOKEN"):
            History(url).range("position", START, START, STEP)
        with pytest.raises(CapsimError, match="HTTP 401") as caught:
            History(url, "s3cret").range("position", START, START, STEP)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(("limit", "size"), [("MOST_POINTS", 11), ("MOST_ANSWER_BYTES", 100)])
def test_an_oversized_answer_is_refused(prometheus, monkeypatch, limit, size):
    monkeypatch.setattr(prometheus_history, limit, size)
    with pytest.raises(InputError, match="the limit"):
        History(prometheus.url).range("position", TIMES[-10], TIMES[-1], STEP)


def test_a_closed_port_is_named_without_the_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(CapsimError, match=f"at http://{address} did not answer"):
            History(f"http://user:s3cret@{address}").range("up", START, START, STEP)


@pytest.mark.parametrize("url", ["localhost:9090", "", "http://", "http://host:port"])
def test_what_is_no_http_address_is_refused(url):
    with pytest.raises(InputError, match="not a URL"):
        History(url)
