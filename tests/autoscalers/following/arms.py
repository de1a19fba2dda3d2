"""A service whose pods have one core, and serve 20 req/s each when flat out."""

from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.control.registry import mode_named
from capsim.inputs.loads import load_curve
from capsim.scenario.arms import Arm
from capsim.scenario.changes import parse_scenario

POD = {"service_time": "50ms", "cpu_request": 1, "cpu_limit": 1, "concurrency": 1}
CRON = {"type": "cron", "metadata": {"timezone": "UTC", "start": "0 8 * * *", "end": "0 9 * * *", "desiredReplicas": 7}}


def followed(**sections):
    """Its peak is 120 req/s."""
    load = {"start_rps": 10, "stages": [{"duration": "60s", "rps": 120}]}
    data = {"name": "test", "load": load, "workload": POD, **sections}
    data["scaler"] = {"delivery": "metric"} | sections.get("scaler", {})
    scenario = parse_scenario(data, "The test")
    return Arm(mode_named("static"), scenario, load_curve(scenario))


def hpa(*metrics, **more):
    return {"minReplicas": 2, "maxReplicas": 40, "metrics": list(metrics) or [cpu_metric(60)], **more}


def keda(*triggers, **more):
    return {"minReplicaCount": 2, "maxReplicaCount": 40, "triggers": list(triggers), **more}


def container_metric(name):
    return {"type": "ContainerResource", "containerResource": cpu_metric(60)["resource"] | {"container": name}}


def pods_metric(name, value):
    return {
        "type": "Pods",
        "pods": {"metric": {"name": name}, "target": {"type": "AverageValue", "averageValue": value}},
    }


def prometheus(query="sum(rate(requests_total[1m]))", threshold=10, **metadata):
    return {"type": "prometheus", "metadata": {"query": query, "threshold": threshold, **metadata}}
