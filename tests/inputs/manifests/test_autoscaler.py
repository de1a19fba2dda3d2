import json

import pytest

from capsim.autoscalers.contract import Signal
from capsim.errors import InputError
from tests.inputs.manifests.builders import deployment, hpa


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
