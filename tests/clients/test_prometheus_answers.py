"""Nothing that reads Prometheus takes a partial answer for a whole one."""

from pathlib import Path

import numpy as np
import pytest

from capsim.clients.prometheus import Prometheus, PrometheusError
from capsim.clients.prometheus_answers import why_partial
from tests.prometheus_server import answering_with, running_prometheus
from tests.services.test_predictor import predict

START, END = 1_700_000_040, 1_700_003_640
WHOLE, PARTIAL = "sum(rate(hits_total[1m]))", 'sum(rate(hits_total{store="down"}[1m]))'
NOT_A_COUNTER = 'PromQL info: metric might not be a counter, name does not end in _total/_sum/_count/_bucket: "hits"'


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    times = np.arange(START - 600, END + 600, 15)
    with running_prometheus(tmp_path_factory.mktemp("prometheus")) as server:
        server.backfill({"__name__": "hits_total", "store": "down"}, times, (times - times[0]) * 40.0)
        yield server.url


def fetch(cli, url, query, expect):
    period = ("--since", START, "--until", END)
    return cli("trace", "fetch", "--prometheus", url, "--query", query, *period, "-o", "hits.csv", expect=expect)


@pytest.mark.parametrize("query", [PARTIAL, 'hits_total{store="down"}'])
def test_a_trace_is_not_saved_while_a_store_is_down(cli, url, query):
    said = fetch(cli, url, query, expect=1).stderr
    assert "partial answer" in said
    assert "connection refused" in said
    assert not Path("hits.csv").exists()


def test_the_predictor_knows_nothing_while_a_store_is_down(url):
    known, _ = predict(url, END, queries={"rate": WHOLE, "service_time": "vector(0.05)"})
    unknown, gauge = predict(url, END, queries={"rate": PARTIAL, "service_time": "vector(0.05)"})
    assert known.replicas >= 2
    assert unknown.replicas is None
    assert np.isnan(gauge)
    assert "partial answer" in unknown.reason


@pytest.mark.parametrize("fields", [{"isPartial": True}, {"warnings": [NOT_A_COUNTER, "a store timed out"]}])
def test_other_stores_marks_of_a_partial_answer_count(cli, url, fields):
    with answering_with(url, fields) as proxy:
        assert "partial answer" in fetch(cli, proxy, WHOLE, expect=1).stderr
        with pytest.raises(PrometheusError, match="partial answer"):
            Prometheus(proxy).value(WHOLE, END)


@pytest.mark.parametrize(
    "fields", [{"isPartial": False, "warnings": None}, {"infos": [NOT_A_COUNTER]}, {"warnings": [NOT_A_COUNTER]}]
)
def test_a_remark_on_the_query_leaves_the_answer_whole(cli, url, fields):
    with answering_with(url, fields) as proxy:
        fetch(cli, proxy, WHOLE, expect=0)
        assert Prometheus(proxy).value(WHOLE, END) == pytest.approx(40)


def test_warnings_under_data_count():
    assert why_partial({"data": {"result": [], "warnings": ["a store timed out"]}}) == "a store timed out"
