"""Queue consumers in the simulator. A pod works off 20 messages a second."""

import pytest

from tests.autoscalers.keda.triggers import broker, prometheus
from tests.sim.runs import prepare, simulate, steady, steps


def on_lag(each, kind="External", **spec):
    metric = {"metric": {"name": "lag"}, "target": {"type": "AverageValue", "averageValue": each}}
    hpa = {"maxReplicas": 12, "metrics": [{"type": kind, kind.lower(): metric}], **spec}
    return {"hpa": hpa, "signals": {"lag": "backlog"}}


def on_trigger(trigger, **spec):
    signals = {"s0-prometheus": "backlog"} if trigger["type"] == "prometheus" else {}
    return {"keda": {"maxReplicaCount": 12, "triggers": [trigger], **spec}, "signals": signals}


def consume(load, scaling, partitions=None, **more):
    return simulate(prepare(load, queue={"partitions": partitions}, slo={"p95": "1m"}, **scaling, **more))


@pytest.mark.parametrize(
    "scaling",
    [
        on_lag(2000),
        on_lag(2000, "Pods"),
        on_trigger(prometheus("sum(lag)", 2000)),
        on_trigger(broker("aws-sqs-queue", queueLength=2000)),
    ],
    ids=["external", "pods", "prometheus", "sqs"],
)
def test_the_backlog_grows_until_it_asks_for_the_pods_that_keep_up(scaling):
    """100 a second take 5 pods, which 4 thresholds and a little ask for. By Little's law a message then waits 80 s."""
    last = consume(steady(100, 1500), scaling, cluster={"initial_replicas": 1, "hpa_tolerance": 0}).at(1500)
    assert last.ready_replicas == 5
    assert 8000 < last.backlog < 9000
    assert last.p50_ms / 1000 == pytest.approx(last.backlog / 100, rel=0.05)


def test_pods_past_the_partitions_gain_nothing_and_kafka_asks_for_none():
    """4 partitions are worked off at 80 a second, so of 120 a second 40 pile up."""
    scalings = [on_trigger(broker("kafka")), on_trigger(broker("kafka", allowIdleConsumers=True)), on_lag(10)]
    ends = [consume(steady(120, 300), one, 4, cluster={"initial_replicas": 4}).at(300) for one in scalings]
    assert [end.ready_replicas for end in ends] == [4, 12, 12]
    for end in ends:
        assert end.backlog == pytest.approx(40 * (300 + prepare(steady(1, 1)).scenario.load.warmup), rel=0.05)


@pytest.mark.parametrize("trigger", [broker("kafka"), prometheus("sum(lag)")], ids=["kafka", "prometheus"])
def test_it_goes_to_zero_and_back_and_loses_no_message(trigger):
    load = steps((0, 60), (30, 100), (0, 300), (30, 100), (0, 200))
    run = consume(load, on_trigger(trigger, cooldownPeriod=60), 6)
    assert [run.at(now).desired_replicas > 0 for now in (55, 120, 400, 520, 760)] == [False, True, False, True, False]
    assert (run.total("requests"), run.total("errors")) == (pytest.approx(6000, abs=2), 0)
    # The first message waits for a pod's 10 s, and for at most a scrape, a poll and the delay of the endpoints.
    assert 10 < max(row.p99_ms or 0 for row in run.rows) / 1000 < 10 + 5 + 30 + 15
