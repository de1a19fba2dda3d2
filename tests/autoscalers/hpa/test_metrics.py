import json
import re
import shlex

import pytest

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.metrics import check_signals
from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.errors import InputError, Unanswered
from capsim.inputs.layers import load_scenario
from tests.inputs.manifests.builders import container_metric, custom_metric, memory_metric

SIZED = ["workload.memory=300Mi", "workload.memory_request=1Gi"]
GPU = {"type": "Resource", "resource": cpu_metric(50)["resource"] | {"name": "nvidia.com/gpu"}}


def scenario_on(metric, *overrides):
    return load_scenario("spike", [f"hpa.metrics={json.dumps([cpu_metric(60), metric])}", *overrides])


@pytest.mark.parametrize(
    ("metric", "overrides", "message"),
    [
        (custom_metric("lag"), ["signals.lag=backlog"], "queue: {partitions: N}"),
        (custom_metric("lag"), ["signals.lag=ignore", "signals.cpu=ignore"], "nothing is left to scale on"),
        (memory_metric(), ["signals.memory=rate"], "it is a resource of the pod"),
        (memory_metric(), SIZED[1:], "--set workload.memory="),
        (memory_metric(), SIZED[:1], "--set workload.memory_request="),
        (memory_metric(), [*SIZED, "workload.sidecars=[{name: a}]"], "--set workload.sidecars.0.memory_request="),
        (memory_metric("a", averageValue="1Gi"), [*SIZED, "workload.sidecars=[{name: a}]"], "sidecars.0.memory="),
        (
            container_metric("a"),
            ["workload.sidecars=[{name: a, cpu_request: 1}]"],
            "--set workload.sidecars.0.idle_cpu=",
        ),
        (GPU, [], "signals.nvidia.com/gpu=ignore"),
    ],
)
def test_a_metric_that_is_not_simulated_loads_and_is_refused(metric, overrides, message):
    scenario = scenario_on(metric, *overrides)
    assert scenario.parse(scenario.as_data(), "A stored run").as_data() == scenario.as_data()
    with pytest.raises(InputError, match=message):
        check_signals(scenario.hpa_metrics)


@pytest.mark.parametrize("name", ["s0-prometheus", "loadbalancing.googleapis.com|https|request_count", "a=b", "7"])
def test_each_flag_that_the_refusal_offers_settles_it(name):
    metric = custom_metric(name, "External")
    with pytest.raises(InputError) as refusal:
        check_signals(scenario_on(metric).hpa_metrics)
    flags = re.findall(r"--set ('.*?(?:rate|ignore)}?'|\S+(?:rate|ignore))", str(refusal.value))
    scenarios = [scenario_on(metric, *shlex.split(flag)) for flag in flags]
    for scenario in scenarios:
        check_signals(scenario.hpa_metrics)
    assert [one.hpa_metrics.signal(one.hpa.metrics[1]) for one in scenarios] == [Signal.RATE, None]


def test_the_offered_flags_work_together():
    names = ["plain", "lag=a", "lag=b", ".a...b.", "a ", ""]
    metrics = f"hpa.metrics={json.dumps([custom_metric(name, 'External') for name in names])}"
    with pytest.raises(Unanswered) as refusal:
        check_signals(load_scenario("spike", [metrics]).hpa_metrics)
    flags = [question.answers[-(index % 2)].words[1] for index, question in enumerate(refusal.value.questions)]
    assert flags[1] == "signals.lag%3Da=ignore"
    check_signals(hpa := load_scenario("spike", [metrics, *flags]).hpa_metrics)
    assert [hpa.signal(metric) for metric in hpa.spec.metrics] == [Signal.RATE, None] * 3


@pytest.mark.parametrize("amount", ["780", "780m"])
def test_memory_without_its_unit_is_refused(amount):
    with pytest.raises(InputError, match=r"workload.memory: .* write it like 300Mi"):
        load_scenario("spike", [f"workload.memory={amount}"])
