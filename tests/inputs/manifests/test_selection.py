import pytest

from capsim.errors import InputError
from tests.inputs.manifests.builders import container, container_metric, deployment, figures, hpa

CHART = [
    deployment(container(request="100m"), name="web"),
    hpa("web", maxReplicas=5),
    deployment(container(request="200m"), name="api", namespace="shop"),
    hpa("api-scaler", scales="api", maxReplicas=6),
    deployment(container(request="300m"), name="cache"),
]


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
        ([deployment(kind="deployment"), hpa()], "no kind deployment. Did you mean 'Deployment'"),
        ([deployment(), hpa()] * 150, "limit of 20,000 pairs"),
        ([{"kind": "Service"}], "only Service"),
        ([{"replicaCount": 1}], "holds no Kubernetes object"),
    ],
)
def test_what_cannot_be_chosen_is_refused(load, objects, message):
    with pytest.raises(InputError, match=message):
        load(*objects)


def test_a_rollouts_deployment_is_no_service_of_its_own(load):
    spec = {"workloadRef": {"kind": "Deployment", "name": "web"}}
    rollout = {"kind": "Rollout", "metadata": {"name": "web", "namespace": "shop"}, "spec": spec}
    elsewhere = deployment(container(request=1), namespace="other")
    scenario, notes = load(deployment(namespace="shop"), rollout, hpa(kind="Rollout"), target="web")
    assert figures(scenario) == (0.5, 20)
    assert "Left out" not in notes
    with pytest.raises(InputError, match=r"Rollout web in .* takes its pod from Deployment web. Add that"):
        load(elsewhere, rollout, hpa(kind="Rollout"))
