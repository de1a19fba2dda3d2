"""Mistakes of typing, each made in one file that holds every kind that capsim reads a setting from."""

import re
from pathlib import Path

import pytest
import yaml

from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.inputs.manifests import KubeObject, keys
from capsim.inputs.spelling import misspelled
from tests.inputs.manifests.builders import container, deployment, hpa, limit_range
from tests.inputs.manifests.test_autoscaler import vpa
from tests.inputs.manifests.test_questions import quota

SHOP = Path(__file__).parent / "cases/shop.yaml"
CPU_TARGET = "{type: Utilization, averageUtilization: 55}"
BOTH_TARGETS = {"metricName": "a", "targetAverageValue": 1, "targetValue": 2}


def test_the_clean_file_gives_all_that_it_states():
    scenario = load_scenario("spike", manifests=[str(SHOP)])
    workload = scenario.workload
    assert [one.cpu_request for one in workload.containers()] == [0.5, 0.3, 0.05]
    assert (workload.cpu_limit, workload.startup, workload.shutdown, workload.grace_period) == (2, 43, 20, 45)
    assert (workload.routing, workload.ordered_start, scenario.cluster.scrape_interval) == ("sticky", False, 10)
    assert (scenario.hpa.min_replicas, scenario.hpa.max_replicas, scenario.hpa.cpu_target) == (3, 9, 55)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("kind: LimitRange", "kind: Limitrange", "Did you mean 'LimitRange'"),
        ("kind: HorizontalPodAutoscaler", "kind: HorizontalPodAutoScaler", "Did you mean 'HorizontalPodAutoscaler'"),
        ("maxReplicas", "maxreplicas", "Did you mean 'maxReplicas'"),
        ("scaleTargetRef", "scaletargetref", "Did you mean 'scaleTargetRef'"),
        ("        resources:", "        resource:", "containers.0.resource: unknown key. Did you mean 'resources'"),
        ("initialDelaySeconds", "initialDelay", "Did you mean 'initialDelaySeconds'"),
        ("preStop", "prestop", "Did you mean 'preStop'"),
        ("interval", "intervall", "Did you mean 'interval'"),
        ("cpu: 2", "CPU: 2", "limits.CPU: unknown key. Did you mean 'cpu'"),
        ("{cpu: 500m}", "{cup: 500m}", "requests.cup: unknown key. Did you mean 'cpu'"),
        ("spec:\n  ports", "sepc:\n  ports", "Did you mean 'spec'"),
        ("name: http", "naem: http", "Did you mean 'name'"),
        ("Parallel", "parallel", "should be OrderedReady or Parallel"),
        ("Always", "always", "should be Always or"),
        ("ClientIP", "clientIP", "should be ClientIP or None"),
        ("type: Container", "type: container", "should be Container or"),
        ("  behavior", "behavior", "behavior: this key does not belong"),
        ("  minReplicas", "    minReplicas", "scaleTargetRef.minReplicas: this key does not belong"),
        ("  termination", "    termination", "securityContext.terminationGracePeriodSeconds: this key does not belong"),
        ("        resources:", "          resources:", "ports.0.resources: this key does not belong"),
        ("  initialDelay", "    initialDelay", "tcpSocket.initialDelaySeconds: this key does not belong"),
        ("  limits:\n            cpu", "limits:\n            cpu", "containers.0.limits: this key does not belong"),
        ("  annotations", "    annotations", "labels.annotations: this key does not belong"),
        ("  sessionAffinity", "    sessionAffinity", "selector.sessionAffinity: this key does not belong"),
        ("        app: web", "        ap: web", "does not match the labels of its pod template"),
        ("cpu: 2", "cpu: 0,5", "'0,5' is not a Kubernetes quantity"),
        ("{cpu: 500m}", "{cpu: 0,5}", "a comma has split a number"),
        ("{cpu: 500m}", "{cpu:500m}", "requests.cpu:500m: unknown key. Put a space"),
        ("500m", "500M", "with a small m"),
        ("55", "'55%'", "averageUtilization: should be a valid integer"),
        (CPU_TARGET, "{type: AverageValue, averageValue: 1,5}", "target.5: unknown key"),
        (CPU_TARGET, "{type: AverageValue, averageValue: 500M}", "with a small m"),
        (f"cpu\n      target: {CPU_TARGET}", "memory\n      target: {type: AverageValue, averageValue: 512m}", "500Mi"),
        ("Seconds: 60", "Seconds:60", "stabilizationWindowSeconds:60: unknown key"),
        ("  behavior", "    pods: {metric: {name: a}, target: {type: Value, value: 1}}\n  behavior", "the key pods"),
    ],
)
def test_a_mistake_is_named(tmp_path, right, wrong, message):
    assert SHOP.read_text().count(right) == 1
    (path := tmp_path / "app.yaml").write_text(SHOP.read_text().replace(right, wrong))
    with pytest.raises(InputError, match=message):
        load_scenario("spike", manifests=[str(path)])


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"behavior": {"scaleDown": {"selectPolicy": "Disabled"}}}, "behavior, which autoscaling/v2beta1 lacks"),
        ({"metrics": [{"type": "Pods", "pods": {"metricName": "a", "targetAverageValue": 1, "selecter": {}}}]}, "cter"),
        (
            {"metrics": [{"type": "External", "external": BOTH_TARGETS}]},
            "both a value and an averageValue",
        ),
    ],
)
def test_v2beta1_drops_no_key(load, spec, message):
    with pytest.raises(InputError, match=message):
        load(hpa(version="v2beta1", **spec))


def test_one_slip_anywhere_in_a_key_is_seen():
    for key in {key for kind in keys.SPECS for key in keys._shape(kind)[1]}:
        for start, end in ((key[:at], key[at:]) for at in range(len(key))):
            for slip in (end[1:], "z" + end, "z" + end[1:], end[1::-1] + end[2:]):
                assert misspelled(start + slip, (key,)) == key


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (vpa(controledValues="RequestsOnly"), "Did you mean 'controlledValues'"),
        (vpa(controlledValues="RequestOnly"), "controlledValues: should be"),
        (vpa(controlledResources=["CPU", "memory"]), "controlledResources.0: should be 'cpu'"),
        (vpa(controlledResources="memory"), "controlledResources: "),
        (vpa(mode="off"), "updateMode: should be"),
        (quota() | {"spec": {"scopes": ["Besteffort"]}}, "scopes.0: should be 'BestEffort'"),
        (quota(**{"requests.cup": 1}), "Did you mean 'requests.cpu'"),
    ],
)
def test_a_mistake_in_what_bounds_the_pods_is_named(load, other, message):
    with pytest.raises(InputError, match=message):
        load(deployment(), hpa(), other)


def test_the_other_keys_of_a_vpa_and_a_quota_pass(load):
    sized = {key: {"cpu": 1} for key in ("minAllowed", "maxAllowed", "startupBoost")}
    names = "services secrets count/jobs.batch count/podtemplates requests.storage requests.nvidia.com/gpu"
    others = vpa(controlledResources=["memory"], oomBumpUpRatio=2, **sized), quota(**dict.fromkeys(names.split(), 0))
    assert load(deployment(), hpa(), *others)[0].workload.cpu_request == 0.5


def test_only_what_bears_on_the_run_is_checked(load):
    elsewhere = limit_range(namespace="other", defualt=1)
    assert (
        load(deployment(), hpa(namespace="shop"), deployment(name="db", hostnetwork=1), elsewhere)[0].hpa.max_replicas
        == 20
    )


def test_keys_that_capsim_cannot_know_are_let_through(load):
    kruise = deployment(kind="StatefulSet") | {"apiVersion": "apps.kruise.io/v1beta1"}
    kruise["spec"] |= {"reserveOrdinals": [1], "lifecycle": {"preDelete": {}}}
    assert load(kruise, hpa(kind="StatefulSet"))[0].workload.cpu_request == 0.5
    newer = container(restartPolicyLimit=3, warmup={"pool": {"resources": {}}})
    newer["resources"]["limits"]["swap"] = "1Gi"
    pod = deployment(newer, nodeSelector={"containers": "large"}, resourcePools=["a"])
    pod["spec"]["template"]["metadata"]["labels"] = {"name": "web", "namespace": "shop"}
    assert load(pod, hpa())[0].workload.cpu_request == 0.5


def test_the_hpas_namespace_is_its_workloads(load):
    pod, elsewhere = deployment(container(limit=None)), limit_range(namespace="other", default=2)
    assert load(pod, hpa(namespace="shop"), elsewhere)[0].workload.cpu_limit is None
    with pytest.raises(InputError, match="names no namespace, and the manifests set up several: other, shop"):
        load(pod, hpa(), elsewhere, limit_range(namespace="shop", default=1))


def test_two_versions_of_a_namespace_are_refused(load):
    plain = {"kind": "Namespace", "metadata": {"name": "shop"}}
    meshed = plain | {"metadata": {"name": "shop", "labels": {"istio-injection": "enabled"}}}
    with pytest.raises(InputError, match="Namespace shop is defined twice"):
        load(deployment(), hpa(), plain, meshed)


def test_a_list_without_items_is_refused(load):
    with pytest.raises(InputError, match="has no `items`"):
        load(deployment(), yaml.safe_load("{kind: List, item: [{kind: LimitRange}]}"))


def filled(type_name):
    """A value of the Kubernetes client's type, with every key that it can have at every depth."""
    from kubernetes import client

    if listed := re.fullmatch(r"(?i)list\[(.*)\]", type_name):
        return [filled(listed[1])]
    if (model := getattr(client.models, type_name, None)) is None:
        return None
    return {model.attribute_map[name]: filled(inner) for name, inner in model.openapi_types.items()}


def with_one_unread_key(node, shape):
    """A block is searched only for keys that are absent beside it, so each is also tried alone."""
    if isinstance(node, list):
        yield from ([one] for one in with_one_unread_key(node[0], shape))
    for key, value in node.items() if isinstance(node, dict) else ():
        inner = shape.get(key)
        yield from ({key: one} for one in (with_one_unread_key(value, inner) if isinstance(inner, dict) else [value]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        *("V1Deployment", "V1StatefulSet", "V1ReplicaSet", "V1ReplicationController", "V1DaemonSet", "V1Job", "V1Pod"),
        *("V1Service", "V1Namespace", "V1LimitRange", "V1ResourceQuota"),
        *("V1HorizontalPodAutoscaler", "V2HorizontalPodAutoscaler"),
    ],
)
def test_no_key_of_the_kubernetes_client_is_refused(model):
    whole, kind = filled(model), model[2:]
    assert len(whole["metadata"]) > 10
    for data in (whole, *with_one_unread_key(whole, keys._shape(kind if kind in keys.SPECS else None)[0])):
        keys.check_keys([KubeObject(kind, data, "the client")])


@pytest.mark.slow
def test_no_kind_of_the_kubernetes_client_is_refused():
    from kubernetes import client

    names = [name for name in dir(client.models) if re.match(r"\w*V\d", name)]
    objects = [name for name in names if "metadata" in getattr(client.models, name).attribute_map]
    kinds = {re.sub(r"^.*V\d((alpha|beta)\d)?", "", name) for name in objects}
    assert "ServiceAccount" in kinds
    keys.check_kinds([KubeObject(kind, {}, "the client") for kind in kinds if not kind.endswith("List")])
