from pathlib import Path

import pytest

from capsim.scenario.loading import load_curve, load_scenario
from capsim.scenario.review import review

SAMPLES = Path(__file__).parent / "samples"


def sample(name):
    return load_scenario("spike", manifests=[str(SAMPLES / f"{name}.yaml")])


@pytest.mark.parametrize(
    ("name", "replicas", "metric", "pod_request", "limit", "startup"),
    [
        ("k8s_docs_php_apache", (1, 10), "cpu at 50 %", 0.2, 0.5, 10),
        ("sock_shop_front_end_v1", (1, 10), "cpu at 50 %", 0.1, 0.3, 1 + 30 + 3 / 2),
        ("podinfo_v2beta2", (2, 4), "cpu at 99 %", 0.1, 2, 1 + 5 + 10 / 2),
        ("bank_of_anthos_userservice_behavior", (5, 50), "cpu at 60 %", 0.5, 0.5, 1 + 10 + 15 / 2),
        ("bank_of_anthos_frontend_external", (5, 25), "request_count at 5 a pod", 0.25, 0.25, 1 + 10 + 15 / 2),
        ("envoy_gateway_multi_metric_sidecar", (5, 10), "cpu at 60 %", 0.11, None, 10),
    ],
)
def test_public_manifests_give_their_figures(name, replicas, metric, pod_request, limit, startup):
    scenario = sample(name)
    assert (scenario.hpa.min_replicas, scenario.hpa.max_replicas) == replicas
    assert scenario.hpa.metrics[0].description.endswith(metric)
    assert scenario.workload.cpu_requested() == pytest.approx(pod_request)
    assert (scenario.workload.cpu_limit, scenario.workload.startup) == (limit, startup)


def test_behavior_is_kept_as_submitted():
    policies = [{"type": "Percent", "value": 100, "periodSeconds": 5}]
    assert sample("bank_of_anthos_userservice_behavior").hpa.as_manifest()["behavior"] == {
        "scaleUp": {"stabilizationWindowSeconds": 0, "selectPolicy": "Max", "policies": policies}
    }


def test_a_memory_metric_is_named():
    scenario = sample("envoy_gateway_multi_metric_sidecar")
    assert "memory at 70 % cannot be simulated" in " ".join(review(scenario, load_curve(scenario)))
