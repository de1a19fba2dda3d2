import json
from copy import deepcopy
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity as reference_quantity

from capsim.errors import InputError
from capsim.inputs.layers import load_curve, load_scenario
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


MILLICORES = st.integers(1, 64_000)
SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}
WRITERS = [
    yaml.safe_dump_all,
    lambda objects: yaml.safe_dump_all([None, *objects, None], default_flow_style=True),
    lambda objects: yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": objects}),
    lambda objects: json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent="\t"),
]


def spellings(milli):
    cores = Decimal(milli) / 1000
    texts = [f"{milli}m", f"+{milli}.0m", f"{milli}000u", f"{milli}e-3", f"{milli}E-3", f"{cores / 1000:f}k"]
    return st.sampled_from([*texts, f"{milli * 10**6}n", f"{cores:f}", f"{cores / 1024:f}Ki", float(cores)])


def cpu_target(version, percent):
    if version == "v1":
        return {"targetCPUUtilizationPercentage": percent}
    target = {"target": {"type": "Utilization", "averageUtilization": percent}}
    resource = {"targetAverageUtilization": percent} if version == "v2beta1" else target
    return {"metrics": [{"type": "Resource", "resource": {"name": "cpu", **resource}}]}


@pytest.mark.slow
@SEEDED
@given(
    data=st.data(),
    amounts=st.tuples(MILLICORES, MILLICORES).map(sorted),
    sidecars=st.lists(MILLICORES, max_size=3),
    bounds=st.tuples(st.integers(1, 10_000), st.integers(1, 10_000)).map(sorted),
    percent=st.integers(1, 500),
    version=st.sampled_from(["v1", "v2beta1", "v2beta2", "v2"]),
    write=st.sampled_from(WRITERS),
)
def test_a_service_reads_back_in_any_way_that_kubernetes_accepts(
    tmp_path_factory, data, amounts, sidecars, bounds, percent, version, write
):
    request, limit, *others = (data.draw(spellings(milli)) for milli in (*amounts, *sidecars))
    containers = [container("web", request, limit), *(container(f"c{n}", cpu, None) for n, cpu in enumerate(others))]
    objects = [
        deployment(*data.draw(st.permutations(containers))),
        hpa(version=version, minReplicas=bounds[0], maxReplicas=bounds[1], **cpu_target(version, percent)),
        SERVICE,
    ]
    path = tmp_path_factory.getbasetemp() / "service.yaml"
    encoding = data.draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
    newline = data.draw(st.sampled_from(["\n", "\r\n"]))
    path.write_text(write(data.draw(st.permutations(objects))), encoding, newline=newline)

    scenario = load_scenario("spike", manifests=[str(path)])
    workload = scenario.workload
    assert [scenario.hpa.min_replicas, scenario.hpa.max_replicas] == bounds
    assert [metric.target.average_utilization for metric in scenario.hpa.metrics] == [percent]
    assert [workload.cpu_request, workload.cpu_limit] == [float(reference_quantity(cpu)) for cpu in (request, limit)]
    assert round(workload.cpu_requested() * 1000) == amounts[0] + sum(sidecars)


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
