from copy import deepcopy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.scenario.review import review
from tests.inputs.manifests.builders import container, container_metric, deployment, hpa
from tests.scenario.seeded import SEEDED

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


def slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


FULL = [
    deployment(
        container(readinessProbe={"initialDelaySeconds": 5}, lifecycle={"preStop": {"exec": {"command": ["sleep"]}}}),
        container("logs"),
        annotations={"kubectl.kubernetes.io/default-container": "app", "sidecar.istio.io/proxyMemory": "1Gi"},
        initContainers=[container("wait", command=["sleep", 5])],
        resources={"limits": {"cpu": 2}},
    ),
    hpa(metrics=[container_metric("app")], behavior={"scaleUp": {"tolerance": "50m"}}),
    {"kind": "PodMonitor", "spec": {"selector": {"matchLabels": {}}, "podMetricsEndpoints": [{"interval": "15s"}]}},
    {"kind": "ScaledObject", "spec": {"scaleTargetRef": {"name": "db"}}},
]
JUNK = st.sampled_from([None, True, -1, 0, 1e300, 10**30, "", "x", "1Ei", [], [[]], [None], {}, {"a": {}}])


@pytest.mark.slow
@settings(SEEDED, max_examples=120)
@given(place=st.integers(0, len(list(slots(FULL))) - 1), junk=JUNK)
def test_any_damaged_value_gives_a_scenario_or_an_input_error(load, place, junk):
    objects = deepcopy(FULL)
    node, key = list(slots(objects))[place]
    node[key] = junk
    try:
        scenario, _ = load(*objects)
    except InputError:
        return
    assert scenario.parse(scenario.as_data(), "round trip") == scenario
    assert all(remark.endswith(".") for remark in review(scenario, load_curve(scenario)))
