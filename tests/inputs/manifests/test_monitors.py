import re

import pytest

from capsim.errors import InputError
from tests.inputs.manifests.builders import deployment

POD = deployment(namespace="shop")
POD["spec"]["template"]["metadata"]["labels"] = {"app": "web", "version": 2}


def service(selector, namespace="shop"):
    metadata = {"name": "web", "namespace": namespace, "labels": {"tier": "front"}}
    return {"kind": "Service", "metadata": metadata, "spec": {"selector": selector, "ports": [{"name": "http"}]}}


def monitor(kind, selector, endpoints=({"port": "http", "interval": "10s"},), namespace="shop", **spec):
    spec |= {"selector": selector, "endpoints" if kind == "Service" else "podMetricsEndpoints": list(endpoints)}
    return {"kind": f"{kind}Monitor", "metadata": {"name": "m", "namespace": namespace}, "spec": spec}


def expression(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


OURS, FRONT, WEB = service({"app": "web"}), {"matchLabels": {"tier": "front"}}, {"matchLabels": {"app": "web"}}


@pytest.mark.parametrize(
    ("objects", "seconds"),
    [
        ([OURS, monitor("Service", FRONT)], 10),
        ([OURS, monitor("Service", WEB)], 30),
        ([service({"app": "db"}), monitor("Service", FRONT)], 30),
        ([service(None), monitor("Service", FRONT)], 30),
        ([service({"app": "web"}, "other"), monitor("Service", FRONT, namespaceSelector={"any": True})], 30),
        ([monitor("Service", FRONT)], 30),
        ([OURS, monitor("Service", FRONT, [{"port": "admin", "interval": "10s"}])], 30),
        ([OURS, monitor("Service", FRONT, [{"port": "http"}])], 30),
        ([OURS, monitor("Service", FRONT, namespace="monitoring")], 30),
        ([OURS, monitor("Service", FRONT, namespace="monitoring", namespaceSelector={"matchNames": ["shop"]})], 10),
        ([OURS, monitor("Service", FRONT, namespaceSelector={"matchNames": ["other"]})], 30),
        ([monitor("Pod", {"matchLabels": {"version": "2"}})], 10),
        ([monitor("Pod", FRONT)], 30),
        ([monitor("Pod", {}, namespace="monitoring", namespaceSelector={"any": True})], 10),
        ([monitor("Pod", expression("app", "In", "web", "db"))], 10),
        ([monitor("Pod", expression("app", "NotIn", "web"))], 30),
        ([monitor("Pod", expression("tier", "NotIn", "db"))], 10),
        ([monitor("Pod", expression("tier", "Exists"))], 30),
        ([monitor("Pod", expression("tier", "DoesNotExist"))], 10),
        ([monitor("Pod", WEB, [{"interval": "90s"}, {"interval": "1m30s"}])], 90),
    ],
)
def test_only_a_monitor_of_this_workload_gives_its_scrape_interval(load, objects, seconds):
    cluster = load(POD, *objects)[0].cluster
    assert cluster.scrape_interval == seconds
    assert ("scrape_interval" in cluster.model_fields_set) == (seconds != 30)


@pytest.mark.parametrize(
    ("one", "answers"),
    [
        (monitor("Pod", WEB, [{"interval": "5s"}, {"interval": "1m30s"}]), ["5s", "90s"]),
        (monitor("Pod", WEB, [{"interval": "5s"}, {"interval": ""}]), ["5s", "30s"]),
    ],
)
def test_an_interval_that_the_monitors_leave_open_is_asked_for(load, one, answers):
    with pytest.raises(InputError) as refusal:
        load(POD, one)
    assert re.findall(r"--set cluster.scrape_interval=(\w+)", str(refusal.value)) == answers


def test_set_wins_over_a_monitor(load):
    scenario, notes = load(POD, monitor("Pod", WEB), overrides=["cluster.scrape_interval=1m"])
    assert scenario.cluster.scrape_interval == 60
    assert "a scrape every" not in notes


def test_a_broken_interval_is_refused_only_if_it_is_this_workloads(load):
    with pytest.raises(InputError, match=r"PodMonitor m(.|\n)*podMetricsEndpoints.0.interval: 15 is not a duration"):
        load(POD, monitor("Pod", WEB, [{"interval": 15}]))
    assert load(POD, monitor("Pod", FRONT, [{"interval": 15}]))[0].cluster.scrape_interval == 30
