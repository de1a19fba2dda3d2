"""The predictor's PromQL against a real Prometheus."""

import socket

import numpy as np
import pytest

from capsim.live.target import ECHO_QUERIES
from capsim.scenario.loading import load_scenario
from capsim.services.predictor import Predictor, PredictorConfig
from tests.prometheus_server import running_prometheus

NOW = 1_700_000_000


@pytest.fixture(scope="module")
def overloaded(tmp_path_factory):
    """Two pods are offered 120 req/s of 50 ms each, and so complete 40, after two seconds in the queue."""
    rates = {
        "echo_requests_arrived_total": 60,
        "echo_requests_completed_total": 20,
        "process_cpu_seconds_total": 0.99,
        "echo_request_duration_seconds_sum": 40,
    }
    elapsed = np.arange(0, 301, 5)
    with running_prometheus(tmp_path_factory.mktemp("prometheus")) as prometheus:
        for pod in "ab":
            for name, rate in rates.items():
                prometheus.backfill({"__name__": name, "app": "echo", "pod": pod}, NOW - 300 + elapsed, rate * elapsed)
        yield prometheus.url


def predict(url, time=NOW, **settings):
    service = load_scenario("spike").service
    config = PredictorConfig(
        policy="predictive", settings=settings, service=service, startup=10, prometheus=url, queries=ECHO_QUERIES
    )
    predictor = Predictor(config)
    predictor.predict(time)
    return predictor.latest, predictor.registry.get_sample_value("capsim_predicted_replicas")


def test_under_overload_it_sizes_for_arrivals_at_the_cpu_of_a_completion(overloaded):
    prediction, gauge = predict(overloaded)
    assert prediction.replicas == gauge == 8  # 5.94 erlangs at 75 %
    assert prediction.reason == "120.0 req/s now, 120.0 forecast, 49.5 ms a request"


def test_service_time_from_latency_asks_harder(overloaded):
    prediction, _ = predict(overloaded, service_time_from="latency")
    assert prediction.replicas == 320  # 240 erlangs at 75 %
    assert "no number of pods meets the SLO" in prediction.reason


def test_a_proxy_in_the_environment_is_not_used(overloaded, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        assert predict(overloaded)[0].replicas == 8


def test_no_data_is_unknown_and_not_zero(overloaded):
    prediction, gauge = predict(overloaded, time=NOW + 3600)
    assert prediction.replicas is None
    assert np.isnan(gauge)


def test_an_absent_prometheus_is_unknown_and_named():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        prediction, _ = predict(f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert prediction.replicas is None
    assert "did not answer" in prediction.reason
