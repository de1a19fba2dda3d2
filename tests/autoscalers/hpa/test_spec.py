import pytest

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import Metric
from tests.inputs.manifests.builders import custom_metric


@pytest.mark.parametrize(
    "name",
    [
        "requests-per-second",
        "nginx_ingress_controller_requests_per_second",
        "http_rps",
        "httpRequestsPerSecond",
        "QPS",
    ],
)
def test_names_of_request_rates(name):
    assert Metric.model_validate(custom_metric(name)).signal is Signal.RATE


@pytest.mark.parametrize(
    "name",
    [
        "http_request_duration_seconds",
        "http_requests_in_progress",
        "vllm:num_requests_running",
        "requests_per_minute",
        "RequestCountPerTarget",
        "http_requests_5xx",
        "request_p95",
        "cpu_requests",
        "packets-per-second",
        "http_requests",
        "nginx_http_requests_total",
        "request_rate",
        "s0-kafka-payment-requests",
        "s0-rabbitmq-rps",
        "failed_requests_per_second",
        "db_qps",
        "错误_rps",
    ],
)
def test_names_of_other_things(name):
    assert Metric.model_validate(custom_metric(name)).signal is None


@pytest.mark.parametrize("labels", [{"tenant": "acme"}, {"status_code": "500"}])
def test_a_selector_may_pick_a_part_of_the_requests(labels):
    metric = custom_metric("requests_per_second")
    metric["pods"]["metric"]["selector"] = {"matchLabels": labels}
    assert Metric.model_validate(metric).signal is None


@pytest.mark.parametrize(("name", "signal"), [("qps", None), ("http_requests_per_second", Signal.RATE)])
def test_an_external_metric_must_say_that_it_counts_requests(name, signal):
    source = {"metric": {"name": name}, "target": {"type": "AverageValue", "averageValue": 9}}
    assert Metric.model_validate({"type": "External", "external": source}).signal is signal
