import re

import pytest

from capsim.autoscalers.contract import Identity, Signal
from capsim.autoscalers.keda.spec import KedaSpec
from capsim.control.scheduled import Window
from capsim.errors import InputError, Unanswered
from capsim.inputs.layers import parse_override
from capsim.scenario.changes import change_scenario
from capsim.scenario.defaults import assumed
from tests.autoscalers.keda.triggers import RATE, cron, prometheus, scenario_on, usage

KAFKA = {"type": "kafka", "metadata": {"topic": "orders", "password": "hunter2"}}
WEB = Identity({"name": "web"}, {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"})
BEHAVIOR = {"scaleDown": {"stabilizationWindowSeconds": 60, "tolerance": 0.05}}
ADVANCED = {"horizontalPodAutoscalerConfig": {"name": "own", "behavior": BEHAVIOR}}


def keda_of(scenario):
    return scenario.service.new_autoscaler()


@pytest.mark.parametrize(
    ("triggers", "more", "message"),
    [
        ([prometheus(), KAFKA | {"type": "redis"}], {}, "a redis trigger.* --set signals.s1-redis=ignore"),
        ([prometheus()], {"signals": {"s0-prometheus": "backlog"}}, "queue: {partitions: N}"),
        ([prometheus()], {"signals": {"s0-prometheus": "ignore"}}, "nothing is left to scale on"),
        ([cron()], {"signals": {"s0-cron": "rate"}}, "it is a cron trigger"),
        ([prometheus()], {"advanced": {"scalingModifiers": {"formula": "a"}}}, "has scalingModifiers"),
        ([usage()], {}, "--set keda.minReplicaCount=1"),
        ([usage("memory")], {"minReplicaCount": 1}, "--set workload.memory="),
        ([prometheus()], {"idleReplicaCount": 1, "minReplicaCount": 3}, "undoes any idleReplicaCount but 0"),
        ([prometheus()], {"idleReplicaCount": 0}, "must be below minReplicaCount"),
        ([prometheus()], {"minReplicaCount": 101}, r"minReplicaCount \(101\) is above maxReplicaCount \(100\)"),
        ([prometheus(threshold="many")], {}, "metadata.threshold: should be a valid number"),
        ([cron(timezone="Europe/Berlim")], {}, "Did you mean 'Europe/Berlin'"),
        ([cron(start="8:00")], {}, "needs five fields"),
        ([{"type": "cpu", "metadata": {"value": 60}}], {}, "needs a metricType"),
        ([cron() | {"useCachedMetrics": True}], {}, "refuses useCachedMetrics"),
    ],
)
def test_what_keda_refuses_or_capsim_cannot_simulate_is_named(triggers, more, message):
    with pytest.raises(InputError, match=message):
        keda_of(scenario_on(*triggers, **more)).check()


def test_each_offered_answer_settles_what_a_query_measures():
    with pytest.raises(Unanswered, match="What does the trigger s1-prometheus measure") as asked:
        keda_of(scenario := change_scenario(scenario_on(cron(), prometheus()), {"queue": {}})).check()
    answered = [keda_of(change_scenario(scenario, answer.settings)) for answer in asked.value.questions[0].answers]
    assert [(keda.check(), keda.windows) for keda in answered] == [*[(None, (60,))] * 3, (None, ())]


@pytest.mark.parametrize(
    ("query", "window"),
    [
        ('sum(rate(x{path=~"[5m]"}[2m]))', 120),
        ("sum(avg_over_time(x:rate15s[1m30s]))", 90),
        ("sum(irate(x[5m]))", 10),  # two scrapes
        ("sum(increase(x[2m])) / 120", 120),
        ('sum by (job) (rate(http_2xx{path="/max(1)/*2"}[2m]) * on (pod) group_left up) or vector(0) # a / b', 120),
        ("service:requests:rate5m", 60),  # cluster.hpa_rate_window
        ("sum(rate(x[5s]))", 12),  # 2.4 scrapes
    ],
)
def test_the_window_is_the_range_of_the_query(query, window):
    keda = keda_of(scenario_on(prometheus(query)))
    assert (keda.check(), keda.windows) == (None, (window,))


@pytest.mark.parametrize(
    ("query", "said"),
    [("sum(irate(x[5m]))", "the rate between the last two scrapes"), ("sum(rate(x[5s]))", "the mean over 12s")],
)
def test_the_simulated_window_is_said(query, said):
    assert list(assumed(scenario_on(prometheus(query)))) == [
        f"The ScaledObject is simulated with s0-prometheus as {said}."
    ]


@pytest.mark.parametrize(
    ("query", "part", "plain"),
    [
        ("max_over_time(sum(rate(x[1m]))[5m:15s])", "max_over_time()", "sum(rate(x[1m]))"),
        ("avg_over_time(sum(x)[5m:])", "a subquery", "sum(x)"),
        ("quantile_over_time(0.9, x[5m])", "quantile_over_time()", "sum(x)"),
        ('sum(rate(x{a="b"}[2m] offset 1d))', "a shift in time", 'sum(rate(x{a="b"}[2m]))'),
        ("AVG by (job) (rate(x[1m]))", "avg() across pods", "sum(rate(x[1m]))"),
        ("sum(increase(x[2m]))", "an increase() that is not divided", "sum(rate(x[2m]))"),
        ("sum(increase(x[2m])) / 60", "an increase() that is not divided", "sum(rate(x[2m]))"),
        ("sum(rate(x[1m])) * 60", "arithmetic", "sum(rate(x[1m]))"),
        ("sum(rate(x[1m])) / sum(up)", "arithmetic", "sum(rate(x[1m]))"),
        ("sum(rate(x[1m])) + sum(rate(y[5m]))", "more than one window", "sum(rate(x[1m]))"),
    ],
)
def test_a_query_with_another_timing_or_scale_is_refused_with_two_fixes_that_work(query, part, plain):
    scenario = scenario_on(cron(), prometheus(query), signals={"s1-prometheus": "rate"})
    with pytest.raises(InputError, match=re.escape(f"s1-prometheus has {part}")) as refused:
        keda_of(scenario).check()
    fixes = dict(parse_override(one.strip("'")) for one in re.findall(r"--set ('.*?'|\S+)", str(refused.value)))
    assert fixes == {"keda.triggers.1.metadata.query": plain, "signals.s1-prometheus": "ignore"}
    for key, value in fixes.items():
        keda_of(change_scenario(scenario, {key: value})).check()


def test_a_question_mark_in_a_cron_is_a_star():
    assert scenario_on(cron(start="0 6 ? * 1-5")).keda.triggers[0].rule.start == "0 6 * * 1-5"


def test_a_faulty_trigger_is_not_also_called_missing():
    with pytest.raises(InputError, match="needs five fields") as refused:
        scenario_on(cron(start="8:00"))
    assert "at least 1 item" not in str(refused.value)
    with pytest.raises(InputError, match="at least 1 item"):
        scenario_on()


def test_the_plain_hpa_has_its_bounds_and_behavior():
    hpa = scenario_on(prometheus(), maxReplicaCount=30, advanced=ADVANCED).on_hpa().autoscaler
    assert (hpa.min_replicas, hpa.max_replicas, hpa.behavior.scale_down.stabilization_window_seconds) == (1, 30, 60)


def test_the_manifest_keeps_what_is_not_simulated_and_has_text_for_metadata():
    trigger = prometheus(threshold=12.5, unsafeSsl=True) | {"authenticationRef": {"name": "login"}}
    reference = {"name": "web", "envSourceContainerName": "app"}
    scenario = scenario_on(trigger, KAFKA, advanced=ADVANCED, scaleTargetRef=reference)
    spec = keda_of(scenario).manifest(WEB)["spec"]
    metadata = trigger["metadata"] | {"threshold": "12.5", "unsafeSsl": "true"}
    assert spec["triggers"] == [trigger | {"metadata": metadata}, KAFKA]
    assert spec["scaleTargetRef"] == reference | WEB.scale_target
    assert spec["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]["scaleDown"]["tolerance"] == "50m"
    assert KedaSpec.parse(spec, "The manifest").as_compared() == scenario.keda.as_compared()


def test_every_value_of_the_family_is_a_scaled_object():
    scenario = scenario_on(cron(), prometheus(), usage(), signals={"s1-prometheus": "rate"}, maxReplicaCount=8)
    axes = {axis.key: axis for axis in keda_of(scenario).search_family(60)}
    assert [key for key, axis in axes.items() if axis.is_target] == [
        "triggers.1.metadata.threshold",
        "triggers.2.metadata.value",
    ]
    assert {"minReplicaCount", "maxReplicaCount", "triggers.0.metadata.desiredReplicas"} < axes.keys()
    assert "advanced.horizontalPodAutoscalerConfig.behavior.scaleDown.stabilizationWindowSeconds" in axes
    for key, axis in axes.items():
        made = [keda_of(change_scenario(scenario, {f"keda.{key}": value})).manifest(WEB) for value in axis.values]
        assert len(set(map(str, made))) == len(axis.values)


def test_a_switch_replaces_what_follows_the_load_and_keeps_the_rest():
    own = prometheus(serverAddress="http://mine:9090") | {"authenticationRef": {"name": "login"}}
    signals = {"s0-kafka-orders": "ignore", "s1-prometheus": "rate"}
    scenario = scenario_on(KAFKA, own, cron(), signals=signals)
    on_cpu, in_flight = switches = list(keda_of(scenario).switches(None))
    assert (on_cpu.signal, in_flight.signal) == (Signal.CPU, Signal.IN_FLIGHT)
    for switch, kind in zip(switches, ("cpu", "prometheus"), strict=True):
        keda = keda_of(change_scenario(scenario, switch.settings))
        keda.check()
        assert [trigger.type for trigger in keda.spec.triggers] == [kind, "kafka", "cron"]
        assert keda.spec.min_replicas == 1  # neither could wake it
        assert keda.replicas_at(120) == pytest.approx(120 * 0.05 / 0.6, rel=0.02)
    new = keda.spec.triggers[0]
    assert (new.metadata["serverAddress"], new.authentication_ref) == ("http://mine:9090", {"name": "login"})
    (axis,) = in_flight.axes
    tried = (change_scenario(scenario, {**in_flight.settings, axis.key: query}) for query in axis.values)
    assert [keda_of(one).windows for one in tried] == [(), (15,), (30,), (60,), (120,), (300,)]


def test_windows_become_cron_triggers():
    scenario = scenario_on(prometheus(), signals=RATE)
    settings = keda_of(scenario).cron_settings([Window(start="0 20 * * *", end="0 21 * * *", replicas=9)], "Asia/Tokyo")
    triggers = keda_of(change_scenario(scenario, settings)).manifest(WEB)["spec"]["triggers"]
    assert triggers == [prometheus(threshold="10"), cron("0 20 * * *", "0 21 * * *", "9", "Asia/Tokyo")]


def test_it_needs_only_what_its_triggers_read():
    assert keda_of(scenario_on(cron(), usage(), signals={})).needs() == ["KEDA", "metrics-server"]
