import json

import pytest
import yaml

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from tests.inputs.manifests.builders import container, deployment, hpa, memory_metric

OTHER = {"kind": "HTTPScaledObject", "metadata": {"name": "web"}, "spec": {"scaleTargetRef": {"name": "web"}}}


def descriptions(scenario):
    return [metric.description for metric in scenario.hpa.metrics]


@pytest.mark.parametrize("version", ["v1", "v2beta1", "v2beta2", "v2"])
def test_the_apis_defaults_replace_the_scenarios_hpa(load, version):
    scenario, notes = load(deployment(), hpa(version=version))
    assert (scenario.hpa.min_replicas, scenario.hpa.max_replicas, scenario.hpa.behavior) == (1, 20, None)
    assert descriptions(scenario) == ["cpu at 80 %"]
    assert "names no metric" in notes


def test_v1_annotations_carry_metrics_and_behavior(load):
    metrics = [
        {"type": "Pods", "pods": {"metricName": "http_requests_per_second", "targetAverageValue": "1500m"}},
        {"type": "External", "external": {"metricName": "lb_rps", "metricSelector": {}, "targetValue": "1k"}},
        {"type": "Object", "object": {"metricName": "hits", "target": {}, "targetValue": "0", "averageValue": "7"}},
        {
            "type": "ContainerResource",
            "containerResource": {"name": "cpu", "container": "app", "targetAverageValue": 1},
        },
    ]
    rules = {"StabilizationWindowSeconds": None, "Policies": [{"Type": "Pods", "Value": 2, "PeriodSeconds": 60}]}
    annotations = {
        "autoscaling.alpha.kubernetes.io/metrics": json.dumps(metrics),
        "autoscaling.alpha.kubernetes.io/behavior": json.dumps({"ScaleUp": None, "ScaleDown": rules}),
    }
    scenario, _ = load(hpa(version="v1", annotations=annotations, targetCPUUtilizationPercentage=50))
    assert descriptions(scenario) == [
        "http_requests_per_second at 1.5 a pod",
        "lb_rps at 1000 in all",
        "hits at 7 a pod",
        "cpu of container app at 1 a pod",
        "cpu at 50 %",
    ]
    assert scenario.hpa_metrics.signal(scenario.hpa.metrics[0]) is Signal.RATE
    assert scenario.hpa.as_manifest()["behavior"] == {
        "scaleDown": {"policies": [{"type": "Pods", "value": 2, "periodSeconds": 60}]}
    }


def test_v2beta1_metrics_are_converted(load):
    metric = {"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": 45}}
    assert descriptions(load(hpa(version="v2beta1", metrics=[metric]))[0]) == ["cpu at 45 %"]


def test_an_empty_behavior_differs_from_none(load):
    assert load(hpa(behavior={}))[0].hpa.behavior is not None
    assert load(hpa(behavior=None, minReplicas=None, metrics=None))[0].hpa.behavior is None


def test_set_comes_after_the_manifest(load):
    overrides = ["hpa.maxReplicas=7", "hpa.metrics.0.resource.target.averageUtilization=30", "workload.cpu_limit=2"]
    scenario, _ = load(deployment(), hpa(), overrides=overrides)
    assert (scenario.hpa.max_replicas, descriptions(scenario), scenario.workload.cpu_limit) == (7, ["cpu at 30 %"], 2)


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (hpa(version="v3"), "apiVersion autoscaling/v3"),
        (hpa(targetCPUUtilizationPercentage=50), "only autoscaling/v1 has"),
        (hpa(version="v1", metrics=[]), "Use apiVersion autoscaling/v2"),
        (hpa(minReplicas=30), r"minReplicas \(30\) is above maxReplicas"),
        (hpa(minReplica=3), "(?s)HPA web in .*app.yaml.*spec.minReplica: unknown key. Did you mean 'minReplicas'"),
        (hpa(version="v1", annotations={"autoscaling.alpha.kubernetes.io/metrics": "[{"}), "The annotation"),
        (hpa() | {"spec": None}, "has no spec"),
    ],
)
def test_a_broken_hpa_is_refused_by_name(load, broken, message):
    with pytest.raises(InputError, match=message):
        load(broken)


def vpa(name="web", mode=None, **policy):
    spec = {"targetRef": {"kind": "Deployment", "name": name}, "updatePolicy": {"updateMode": mode}}
    spec["resourcePolicy"] = {"containerPolicies": [{"containerName": "*", **policy}]}
    return {"kind": "VerticalPodAutoscaler", "metadata": {"name": name}, "spec": spec}


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ([deployment()], "no HPA for Deployment web"),
        ([deployment(), OTHER], "HTTPScaledObject web in .* decides the replicas"),
    ],
)
def test_a_workload_with_no_hpa_runs_only_on_one_that_the_user_states(load, tmp_path, objects, message):
    with pytest.raises(InputError, match=message):
        load(*objects, as_is=True)
    assert load(*objects, overrides=["hpa.maxReplicas=7"], as_is=True)[0].hpa.max_replicas == 7
    (own := tmp_path / "own.yaml").write_text("load: {stages: [{duration: 1m, rps: 1}]}\nhpa: {maxReplicas: 8}")
    scenario, notes = load(*objects, source=own, as_is=True)
    assert (scenario.hpa.max_replicas, scenario.workload.cpu_request) == (8, 0.5)
    assert "that you state applies" in notes


def test_another_workloads_hpa_does_not_count(load):
    with pytest.raises(InputError, match="no HPA for Deployment db"):
        load(deployment(), hpa(), deployment(name="db"), target="db", as_is=True)


def test_an_hpa_beside_an_autoscaler_of_another_kind_is_refused(load):
    with pytest.raises(InputError, match="scales the same workload as HPA web"):
        load(deployment(), OTHER, hpa())
    assert "ScaledObject" not in load(deployment(name="db"), hpa("db"), OTHER)[1]


@pytest.mark.parametrize("harmless", [vpa("db"), vpa(mode="Off"), vpa(mode=False), vpa(controlledResources=["memory"])])
def test_a_vpa_that_leaves_the_measured_requests_alone_is_passed_over(load, harmless):
    assert load(deployment(), hpa(), harmless)[0].workload.cpu_request == 0.5


def test_a_vpa_that_sets_requests_has_them_asked_for(load):
    objects = deployment(), hpa(metrics=[cpu_metric(60), memory_metric()]), vpa()
    with pytest.raises(InputError, match=r"(?s)--set workload.cpu_request=500m .*--set workload.memory_request="):
        load(*objects)
    scenario, _ = load(*objects, overrides=["workload.cpu_request=700m", "workload.memory_request=1Gi"])
    assert (scenario.workload.cpu_request, scenario.workload.cpu_limit) == (0.7, 1.4)


def test_a_vpa_on_requests_only_leaves_the_limit(load):
    scenario, _ = load(deployment(), hpa(), vpa(controlledValues="RequestsOnly"), overrides=["workload.cpu_request=1"])
    assert scenario.workload.cpu_limit == 1


def test_a_vpa_has_a_sidecars_request_asked_for_too(load):
    pod = deployment(initContainers=[container("logs", restartPolicy="Always")])
    with pytest.raises(InputError, match=r"(?s)container logs request.*--set workload.sidecars.0.cpu_request="):
        load(pod, hpa(), vpa(containerName="logs"))


@pytest.mark.parametrize(
    ("spec", "message"),
    [({"targetref": {"name": "web"}}, "Did you mean 'targetRef'"), ({}, "has no spec.targetRef.name")],
)
def test_a_vpa_whose_target_cannot_be_read_is_refused(load, spec, message):
    with pytest.raises(InputError, match=message):
        load(deployment(), hpa(), vpa() | {"spec": spec})


@pytest.mark.parametrize(
    ("kustomization", "message"),
    [
        ({"resources": ["./app.yaml", "hpa.yaml"], "images": [{"name": "web"}]}, None),
        ({"resources": ["app.yaml", "hpa.yaml"], "patches": [{"patch": "..."}]}, "has patches"),
        ({"kind": "Kustomization", "resources": ["app.yaml"]}, "does not list .*hpa.yaml"),
        ({"resources": ["app.yaml", "hpa.yaml", "../base"]}, "base, which was not read"),
    ],
)
def test_a_folder_that_kustomize_would_change_is_refused(tmp_path, kustomization, message):
    for name, data in {"app": deployment(), "hpa": hpa(), "kustomization": kustomization}.items():
        (tmp_path / f"{name}.yaml").write_text(yaml.safe_dump(data))
    if message is None:
        assert load_scenario("spike", manifests=[str(tmp_path)]).hpa.max_replicas == 20
    else:
        with pytest.raises(InputError, match=f"{message}.* kubectl kustomize"):
            load_scenario("spike", manifests=[str(tmp_path)])
