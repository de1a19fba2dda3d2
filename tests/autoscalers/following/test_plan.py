"""What becomes of each kind of autoscaler."""

import pytest

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.errors import InputError
from tests.autoscalers.following.arms import CRON, POD, container_metric, followed, hpa, keda, pods_metric, prometheus

RATE = {"s0-prometheus": "rate"}
CPU = {"type": "cpu", "metricType": "Utilization", "metadata": {"value": "60"}}
GUARD = CPU
MEMORY = {"type": "memory", "metricType": "AverageValue", "metadata": {"value": "2147483648"}}
KAFKA = {"type": "kafka", "metadata": {"bootstrapServers": "k:9092", "consumerGroup": "g", "topic": "t"}}
ASKED = {"query": "QUERY", "threshold": "1", "ignoreNullValues": "false"}
POLICY = {"type": "prometheus", "name": "capsim", "metadata": {"serverAddress": "SERVER", **ASKED}}
MEMORY_METRIC = {
    "type": "Resource",
    "resource": {"name": "memory", "target": {"type": "AverageValue", "averageValue": "2Gi"}},
}


def stated(**sections):
    return followed(**sections).following().spec("QUERY", "SERVER").as_stated()


def behavior(**sections):
    return stated(**sections)["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]


def test_an_hpa_on_cpu_becomes_a_guard_the_query_and_a_fallback_at_its_peak():
    spec = stated(hpa=hpa())
    assert (spec["minReplicaCount"], spec["maxReplicaCount"], spec["triggers"]) == (2, 40, [GUARD, POLICY])
    # 120 req/s keep six pods busy.
    assert spec["fallback"] == {"failureThreshold": 2, "replicas": 10, "behavior": "currentReplicasIfHigher"}
    assert behavior(hpa=hpa()) == {
        "scaleUp": {"policies": [{"type": "Pods", "value": 40, "periodSeconds": 15}]},
        "scaleDown": {"stabilizationWindowSeconds": 0},
    }


@pytest.mark.parametrize(
    ("sections", "replicas"),
    [
        ({"hpa": hpa(maxReplicas=8)}, 8),
        ({"hpa": hpa(), "scaler": {"fallback_replicas": 5}}, 5),
        ({"hpa": hpa(), "scaler": {"fallback_replicas": 50}}, 40),
        ({"keda": keda(prometheus(), fallback={"failureThreshold": 9, "replicas": 30}), "signals": RATE}, 30),
        ({"keda": keda(prometheus(), fallback={"failureThreshold": 9, "replicas": 3}), "signals": RATE}, 12),
    ],
)
def test_the_fallback_is_never_below_the_users_own_or_above_the_maximum(sections, replicas):
    assert stated(**sections)["fallback"]["replicas"] == replicas


def test_rate_limits_and_the_up_window_stay_and_the_down_window_moves_into_the_query():
    limit = {"policies": [{"type": "Percent", "value": 10, "periodSeconds": 60}], "selectPolicy": "Min"}
    own = hpa(behavior={way: limit | {"stabilizationWindowSeconds": 90} for way in ("scaleUp", "scaleDown")})
    assert list(behavior(hpa=own).values()) == [limit | {"stabilizationWindowSeconds": seconds} for seconds in (90, 0)]
    assert [followed(hpa=one).following().down_window for one in (own, hpa())] == [90, 300]


@pytest.mark.parametrize("signals", [{}, {"memory": "ignore"}])
def test_memory_stays_a_trigger(signals):
    assert stated(hpa=hpa(cpu_metric(60), MEMORY_METRIC), signals=signals)["triggers"] == [MEMORY, GUARD, POLICY]
    assert stated(keda=keda(CPU, MEMORY), signals=signals)["triggers"] == [MEMORY, GUARD, POLICY]


@pytest.mark.parametrize(
    ("sidecar", "metric", "cores", "rate", "guard"),
    [
        ({"cpu_request": 0.5, "idle_cpu": 0.1}, cpu_metric(60), 0.9, 16, {"value": "60"}),  # of 1.5 cores
        (
            {"cpu_request": 0.5, "idle_cpu": 0.1},
            container_metric("app"),
            0.6,
            12,
            {"value": "60", "containerName": "app"},
        ),
        ({}, container_metric("app"), 0.6, 12, {"value": "60", "containerName": "app"}),
    ],
)
def test_a_sidecar_counts_where_the_users_rule_counts_it(sidecar, metric, cores, rate, guard):
    workload = POD | {"container": "app", "sidecars": [{"name": "proxy", **sidecar}]}
    plan = followed(hpa=hpa(metric), workload=workload).following()
    (rule,) = plan.rules
    assert (rule.signal, rule.per_pod, plan.rate_at(rule)) == (Signal.CPU, pytest.approx(cores), pytest.approx(rate))
    assert plan.spec("QUERY", "SERVER").triggers[0].metadata == guard


@pytest.mark.parametrize(
    ("sections", "percent"),
    [
        ({"hpa": hpa(cpu_metric(75))}, "75"),
        ({"hpa": hpa(cpu_metric(30))}, "60"),
        ({"hpa": hpa(pods_metric("requests_per_second", 5))}, "60"),
        ({"hpa": hpa(cpu_metric(75)), "scaler": {"max_utilization": 0.4}}, "40"),
        ({"hpa": hpa(), "workload": POD | {"cpu_request": 0.25}}, "240"),  # 60 % of its limit
        ({"hpa": hpa(cpu_metric(95))}, "88"),  # or a saturated pod would be within the tolerance
        ({"hpa": hpa(cpu_metric(80), behavior={"scaleUp": {"tolerance": 0.3}})}, "75"),
    ],
)
def test_the_guard_is_the_users_cpu_target_where_that_leaves_room_to_save_and_to_scale(sections, percent):
    assert stated(**sections)["triggers"][0]["metadata"] == {"value": percent}


def test_a_cron_stays_and_the_query_connects_as_the_users_trigger_did():
    connection = {"serverAddress": "https://mimir", "authModes": "bearer", "customHeaders": "X-Scope-OrgID=shop"}
    login = {"authenticationRef": {"name": "mimir"}}
    own = keda(prometheus(activationThreshold=5, **connection) | login, CRON, cooldownPeriod=60)
    spec = stated(keda=own, signals=RATE)
    assert [one["type"] for one in spec["triggers"]] == ["cron", "cpu", "prometheus"]
    assert (spec["triggers"][-1], spec["cooldownPeriod"]) == (POLICY | login | {"metadata": connection | ASKED}, 60)


@pytest.mark.parametrize(
    "sections",
    [
        {"keda": keda(prometheus(), minReplicaCount=0), "signals": RATE},
        {"keda": keda(prometheus(), idleReplicaCount=0), "signals": RATE},
        {"keda": keda(prometheus(), CPU), "signals": {"s0-prometheus": "ignore"}},
        {"keda": keda(prometheus() | {"metricType": "Value"}), "signals": RATE},
        {"keda": keda(KAFKA, CPU), "queue": {"partitions": 12}},
        {"keda": keda({"type": "redis", "metadata": {"listName": "jobs"}}, CPU), "signals": {"s0-redis": "ignore"}},
        {"keda": keda(CRON)},
        {
            "keda": keda(prometheus(serverAddress="http://a"), prometheus(serverAddress="http://b")),
            "signals": RATE | {"s1-prometheus": "rate"},
        },
    ],
    ids=["zero", "idle", "ignored", "value", "broker", "unknown", "only a cron", "two servers"],
)
def test_a_scaled_object_that_cannot_move_stays_whole(sections):
    own = followed(**sections).scenario.keda.as_stated()
    assert stated(**sections) == own | {"triggers": [*own["triggers"], POLICY]}


@pytest.mark.parametrize("metrics", [[MEMORY_METRIC], [cpu_metric(60), container_metric("proxy")]])
def test_so_does_an_hpa(metrics):
    workload = POD | {"sidecars": [{"name": "proxy", "cpu_request": 0.5}]}
    spec = stated(hpa=hpa(*metrics), workload=workload)
    assert (spec.keys() & {"fallback", "advanced"}, len(spec["triggers"])) == (set(), len(metrics) + 1)


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"knative": {"metric": "concurrency", "target": 10}}, "this is neither"),
        ({"hpa": hpa(pods_metric("temperature", 5)), "signals": {"temperature": "ignore"}}, "cannot carry the metric"),
        ({"keda": keda(CPU, advanced={"scalingModifiers": {"formula": "a"}})}, "scalingModifiers"),
        ({"keda": keda(GUARD, POLICY)}, "as it was without capsim"),
        ({"keda": keda(CPU, *[CRON] * 31)}, "over 32 triggers"),
        ({"hpa": hpa(), "workload": POD | {"idle_cpu": 0.9}}, "An idle pod"),
    ],
)
def test_what_cannot_follow_is_refused(sections, words):
    with pytest.raises(InputError, match=words):
        followed(**sections).following()
