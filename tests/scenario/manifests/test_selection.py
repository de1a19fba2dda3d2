import io
import json
from copy import deepcopy

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from capsim.errors import InputError
from capsim.scenario.loading import load_curve, load_scenario
from capsim.scenario.review import review
from tests.scenario.manifests.builders import container, container_metric, deployment, hpa

CHART = [
    deployment(container(request="100m"), name="web"),
    hpa("web", maxReplicas=5),
    deployment(container(request="200m"), name="api", namespace="shop"),
    hpa("api-scaler", scales="api", maxReplicas=6),
    deployment(container(request="300m"), name="cache"),
]


def figures(scenario):
    return scenario.workload.cpu_request, scenario.hpa.max_replicas


def test_several_services_need_a_target(load):
    with pytest.raises(InputError, match=r"Deployment web with HPA web, Deployment api with .* --target NAME"):
        load(*CHART)
    with pytest.raises(InputError, match="--target db names nothing"):
        load(*CHART, target="db")


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("web", (0.1, 5)),
        ("api", (0.2, 6)),
        ("hpa/api-scaler", (0.2, 6)),
        ("deployment/api", (0.2, 6)),
        ("shop/api", (0.2, 6)),
        ("cache", (0.3, 12)),
    ],
)
def test_target_chooses(load, target, expected):
    assert figures(load(*CHART, target=target)[0]) == expected


def test_the_only_hpa_chooses_its_workload_and_names_the_rest(load):
    scenario, notes = load(CHART[4], *CHART[:2])
    assert figures(scenario) == (0.1, 5)
    assert "Left out: Deployment cache" in notes


def test_namespaces_keep_equal_names_apart(load):
    objects = [deployment(container(request=1), namespace="a"), deployment(namespace="b"), hpa(namespace="b")]
    assert figures(load(*objects)[0]) == (0.5, 20)


def test_either_object_may_come_alone(load):
    scenario, notes = load(hpa(metrics=[container_metric("app")]))
    assert (*figures(scenario), scenario.workload.container) == (1, 20, "app")
    assert "Deployment web is not in the manifests" in notes

    replica_set = deployment(kind="ReplicaSet")
    replica_set["metadata"]["ownerReferences"] = [{"kind": "Deployment"}]
    scenario, notes = load(deployment(), replica_set, deployment(kind="DaemonSet"))
    assert figures(scenario) == (0.5, 12)
    assert "hold no HPA" in notes


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([deployment(name="wbe"), hpa()], "scales Deployment web, but the manifests hold only Deployment wbe"),
        ([deployment(), deployment(container(request=1)), hpa()], "Deployment web is defined twice"),
        ([deployment(), hpa(), hpa("second", scales="web")], "several services"),
        ([deployment(kind="deployment"), hpa()], "hold only deployment web"),
        ([deployment(), hpa()] * 150, "limit of 20,000 pairs"),
        ([{"kind": "Service"}], "only Service"),
        ([{"replicaCount": 1}], "holds no Kubernetes object"),
    ],
)
def test_what_cannot_be_chosen_is_refused(load, objects, message):
    with pytest.raises(InputError, match=message):
        load(*objects)


def test_lists_json_folders_and_standard_input_read_alike(tmp_path, monkeypatch):
    (tmp_path / "a.json").write_text(json.dumps({"kind": "List", "items": [deployment()]}, indent="\t"))
    item = {key: hpa()[key] for key in ("metadata", "spec")}
    api_list = {"kind": "HorizontalPodAutoscalerList", "apiVersion": "autoscaling/v2", "items": [item]}
    (tmp_path / "b.yml").write_text(yaml.safe_dump(api_list))
    piped = "---\n# Source: empty.yaml\n---\n" + yaml.safe_dump_all([hpa(), deployment()])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped.encode("utf-16"))))

    for manifests in ([tmp_path], [tmp_path / "b.yml", tmp_path / "a.json"], ["-"], [tmp_path, tmp_path / "a.json"]):
        assert figures(load_scenario("spike", manifests=list(map(str, manifests)))) == (0.5, 20)
    with pytest.raises(InputError, match="Standard input holds no"):
        load_scenario("spike", manifests=["-"])
    with pytest.raises(InputError, match=r"Cannot read absent\.yaml"):
        load_scenario("spike", manifests=["absent.yaml"])


def slots(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from slots(node[key])


FULL = [
    deployment(
        container(readinessProbe={"initialDelaySeconds": 5}, lifecycle={"preStop": {"exec": {"command": ["sleep"]}}}),
        container("logs"),
        annotations={"kubectl.kubernetes.io/default-container": "app"},
        resources={"limits": {"cpu": 2}},
    ),
    hpa(metrics=[container_metric("app")], behavior={"scaleUp": {"tolerance": "50m"}}),
]
JUNK = st.sampled_from([None, True, -1, 0, 1e300, 10**30, "", "x", "1Ei", [], [[]], [None], {}, {"a": {}}])


@settings(
    derandomize=True, deadline=None, max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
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
