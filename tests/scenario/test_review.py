import json

import pytest

from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.inputs.layers import load_scenario
from capsim.inputs.loads import load_curve
from capsim.scenario.load import builtin_scenarios
from capsim.scenario.review import review
from tests.inputs.manifests.builders import container_metric, custom_metric, memory_metric


def remarks(*overrides, source="spike"):
    scenario = load_scenario(source, overrides)
    return "\n".join(review(scenario, load_curve(scenario)))


def metrics(*items):
    return f"hpa.metrics={json.dumps(items)}"


def memory(used):
    return [metrics(cpu_metric(60), memory_metric()), "workload.memory_request=1000Mi", f"workload.memory={used}"]


@pytest.mark.parametrize("name", builtin_scenarios())
def test_the_builtins_draw_no_remark(name):
    assert remarks(source=name) == ""


@pytest.mark.parametrize(
    ("overrides", "remark"),
    [
        (["workload.cpu_request=null"], "Container echo has no CPU request, which disables the HPA"),
        (["workload.sidecars=[{name: logs}]"], "--set workload.sidecars.0.cpu_request"),
        (
            [metrics(cpu_metric(60), container_metric("mesh"))],
            "no container mesh, which stops the HPA from ever scaling down",
        ),
        ([metrics(container_metric("logs")), "workload.sidecars=[{name: logs, cpu_request: 1}]"], "constant CPU"),
        ([metrics(cpu_metric(95))], "above 1045m a pod, and its CPU limit holds a pod to 1000m"),
        (["workload.cpu_request=2", "workload.cpu_limit=2"], "a concurrency of 1 holds a pod to 1000m"),
        (["workload.wait_time=50ms"], "a concurrency of 1 holds a pod to 500m"),
        (["workload.sidecars=[{name: logs, cpu_request: 1}]"], "can never scale up"),
        (["workload.idle_cpu=700m"], "An idle pod already uses 700m"),
        (["workload.cpu_request=100m"], "is 60m, only 6 % of the 1000m that a pod can use. The HPA scales far sooner"),
        (["workload.cpu_request=100m", "workload.cpu_limit=null"], "comes with no limit"),
        ([metrics(custom_metric("lag")), "signals.lag=ignore"], "ignores the HPA's metric lag at 12 a pod"),
        ([metrics(custom_metric("rps"))], "rps is taken, by its name, to be requests a second"),
        ([metrics(custom_metric("http_rps", "External", {"type": "Value", "value": 9}))], "More pods do not lower"),
        (memory("900Mi"), "112.5 % of the target of memory at 80 %, and more pods do not lower it, so the HPA climbs"),
        (memory("780Mi"), "97.5 % of the target of memory at 80 %, and more pods do not lower it, so the HPA never"),
        (memory("700Mi"), "never scales down from 7 pods"),  # 7 × 0.875 rounds up to 7, and 8 × 0.875 is 7
        (["workload.cpu_request=250m", "workload.cpu_limit=null"], "may use 1000m here, and only its request of 250m"),
        (["hpa.maxReplicas=5"], "needs at least 6 pods"),
        (["hpa.maxReplicas=9"], "asks for 10 pods"),
        (["slo.p95=40ms"], "the p95 is 50ms"),
        (["slo.p99=200ms", "workload.distribution=exponential"], "the p99 is 230.3ms"),
        (["workload.cpu_request=400m", "workload.cpu_limit=400m"], "allows 40ms of CPU every 100ms"),
    ],
)
def test_a_fault_is_named(overrides, remark):
    assert remark in remarks(*overrides)


def test_the_highest_target_that_can_be_passed_follows_the_tolerance():
    assert remarks(metrics(cpu_metric(90))) == ""  # 100 / 90 is above 1.1
    assert "never scale up" in remarks(metrics(cpu_metric(91)))
    narrower = remarks(metrics(cpu_metric(95)), "hpa.behavior.scaleUp.tolerance=0.02")
    assert "never scale up" not in narrower
    assert "as from Kubernetes 1.35" in narrower


@pytest.mark.parametrize(
    ("overrides", "policy", "remark"),
    [
        (["nodes.0.cpu=2.5"], "predictive", "room for 8 of the 12 pods"),
        (["load.duration=10m"], "predictive", "The load ends at 10m, before any maintenance starts"),
        ([], "oracle", "foresees the load and not the maintenance"),
    ],
)
def test_nodes_and_maintenance_that_would_mislead_are_named(overrides, policy, remark):
    scenario = load_scenario("maintenance", overrides)
    (only,) = review(scenario, load_curve(scenario), policy)
    assert remark in only


def test_a_method_that_lacks_its_history_is_warned_of():
    scenario = load_scenario("spike")
    assert "needs two days of history and has 0 hours" in review(scenario, load_curve(scenario), "crane")[0]
