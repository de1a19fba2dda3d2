import json
import re

import pytest

from capsim.autoscalers import Signal
from capsim.autoscalers.keda.spec import KedaSpec
from capsim.cli.command_line import run_command
from capsim.errors import InputError, Unanswered
from capsim.scenario.changes import change_scenario
from tests.autoscalers.keda.test_controller import changes, ticks
from tests.autoscalers.keda.test_spec import WEB, keda_of
from tests.autoscalers.keda.triggers import broker, consumer, prometheus, scenario_on, usage

LENGTH = {"mode": "QueueLength", "value": 10}


@pytest.mark.parametrize(
    ("trigger", "messages", "pods"),
    [
        (broker("kafka"), 45, 5),
        (broker("kafka"), 1000, 12),
        (broker("kafka"), 129, 13),
        (broker("kafka", allowIdleConsumers=True), 1000, 100),
        (broker("kafka", lagThreshold=200), 1000, 5),
        (broker("kafka", ensureEvenDistributionOfPartitions=True), 45, 6),
        (broker("kafka", ensureEvenDistributionOfPartitions=True), 61, 12),
        (broker("aws-sqs-queue"), 1000, 200),
        (broker("rabbitmq", protocol="http"), 1000, 50),
        (broker("rabbitmq", protocol="http", queueLength=25), 1000, 40),
        (broker("rabbitmq", host="https://user:hunter2@mq.example", **LENGTH), 100, 10),
        (prometheus("sum(lag)"), 1000, 100),
    ],
)
def test_each_trigger_asks_for_its_backlog_over_its_threshold(trigger, messages, pods):
    scenario = consumer(trigger, maxReplicaCount=300, cluster={"hpa_tolerance": 0})
    assert ticks(scenario, 1, lambda _: messages, 200)[195].replicas == pods


@pytest.mark.parametrize(
    ("trigger", "is_active"),
    [
        (broker("kafka"), True),
        (broker("aws-sqs-queue"), True),
        (broker("aws-sqs-queue", scaleOnInFlight=False), False),
        (broker("rabbitmq", host="http://mq.example"), True),
        (broker("rabbitmq", host="http://mq.example", excludeUnacknowledged=True), False),
        (broker("rabbitmq", host="amqps://mq.example"), False),
        (broker("rabbitmq", hostFromEnv="MQ"), False),
    ],
)
def test_messages_that_a_pod_has_taken_keep_it_only_if_the_trigger_counts_them(trigger, is_active):
    scenario = consumer(trigger, cooldownPeriod=10, workload={"concurrency": 4})
    for one in (scenario, scenario.changed(keda=KedaSpec.parse(scenario.keda.as_reported().as_stated(), "A record"))):
        assert ticks(one, 1, lambda _: 4, 30)[30].replicas == is_active


@pytest.mark.parametrize(
    ("kind", "key"),
    [("kafka", "activationLagThreshold"), ("rabbitmq", "activationValue"), ("aws-sqs-queue", "activationQueueLength")],
)
def test_it_wakes_only_above_the_activation_threshold(kind, key):
    seen = ticks(consumer(broker(kind, **{key: 5})), 0, lambda now: 5 if now < 50 else 6, 60)
    assert changes(seen) == {0: 0, 60: 1}
    assert seen[60].reason == f"activated (s0-{kind.removesuffix('-queue')})"


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        (broker("kafka", lagThreshold=0), "lagThreshold: should be greater than or equal to 1"),
        (broker("kafka", lagThreshold=2.5), "lagThreshold: should be a valid integer"),
        (broker("kafka", allowIdleConsumers=True, limitToPartitionsWithLag=True), "keep one"),
        (broker("kafka", partitionLimitation="1-3"), "has a partitionLimitation"),
        (broker("rabbitmq", value=5), "mode and value together"),
        (broker("rabbitmq", queueLength=5, **LENGTH), "mode and value together"),
        (
            broker("rabbitmq", mode="MessageRate", value=5),
            "has the mode MessageRate.* --set signals.s0-rabbitmq=ignore",
        ),
        (broker("rabbitmq", useRegex=True, operation="max"), "other than sum"),
    ],
)
def test_what_keda_refuses_or_capsim_cannot_simulate_is_named(trigger, message):
    with pytest.raises(InputError, match=message):
        keda_of(consumer(trigger)).check()


@pytest.mark.parametrize(("kind", "answers"), [("kafka", 2), ("aws-sqs-queue", 3)])
def test_with_no_queue_each_offered_answer_settles_it(kind, answers):
    scenario = scenario_on(broker(kind), usage(), signals={}, minReplicaCount=1)
    with pytest.raises(Unanswered, match=r"queue: \{partitions: N\}") as asked:
        keda_of(scenario).check()
    (question,) = asked.value.questions
    assert len(question.answers) == answers
    for answer in question.answers:
        keda_of(change_scenario(scenario, {k: {} if v == "{}" else v for k, v in answer.settings.items()})).check()


@pytest.mark.parametrize(("rps", "pods"), [(0, 0), (1, 1), (90, 6), (130, 12), (1000, 12)])
def test_it_opens_with_pods_that_keep_up_with_their_partitions(rps, pods):
    """A pod works off 20 a second. At 90, one of 5 pods would have 3 of the 12 partitions, which is 22.5."""
    assert keda_of(consumer(broker("kafka", lagThreshold=100))).opening_replicas(rps) == pods


@pytest.mark.parametrize(
    ("trigger", "more", "remark"),
    [
        (broker("kafka"), {}, None),
        (broker("kafka", lagThreshold=2400), {}, "is 2m of work, and the SLO is 1m.* under 1200"),
        (broker("kafka", activationLagThreshold=50), {}, "may wait for ever"),
        (broker("kafka"), {"pollingInterval": 55}, "waits up to 65s"),
    ],
)
def test_the_review_is_of_a_queue(trigger, more, remark):
    remarks = list(keda_of(consumer(trigger, **more)).review())
    assert len(remarks) == bool(remark)
    assert all(re.search(remark, one) for one in remarks)


@pytest.mark.parametrize(
    ("trigger", "key"),
    [
        (broker("kafka"), "lagThreshold"),
        (broker("rabbitmq"), "queueLength"),
        (broker("rabbitmq", **LENGTH), "value"),
        (broker("aws-sqs-queue"), "queueLength"),
    ],
)
def test_thresholds_are_searched_up_to_what_a_pod_works_off_within_the_slo(trigger, key):
    scenario = consumer(trigger)
    target, floor, ceiling, *_ = keda_of(scenario).search_family(100)
    assert (target.key, target.values[-1]) == (f"triggers.0.metadata.{key}", 20 * 60)
    assert (floor.values[0], floor.values[-1], ceiling.values[-2:]) == (0, 12, [12, 100])
    for value in target.values:
        made = keda_of(change_scenario(scenario, {f"keda.{target.key}": value})).manifest(WEB)["spec"]["triggers"]
        assert made[0]["metadata"][key] == f"{value:g}"


def test_a_consumer_switches_between_cpu_rate_and_backlog():
    on_lag, on_cpu = consumer(broker("kafka")), consumer(usage(), minReplicaCount=1)
    assert keda_of(on_lag).needs() == ["KEDA"]
    for scenario, signals in ((on_lag, [Signal.CPU, Signal.RATE]), (on_cpu, [Signal.RATE, Signal.BACKLOG])):
        switches = list(keda_of(scenario).switches(None))
        assert [switch.signal for switch in switches] == signals
        for switch in switches:
            keda = keda_of(change_scenario(scenario, switch.settings))
            keda.check()
            assert len(keda.spec.triggers) == 1


@pytest.mark.parametrize("section", ["keda", "services.db.keda"])
def test_a_brokers_password_is_in_no_command(section):
    spec = {"triggers": [broker("rabbitmq", host="amqp://user:hunter2@mq.example", **LENGTH)]}
    command = run_command("spike", {"--set": [f"{section}={json.dumps(spec)}"]})
    assert "QueueLength" in command
    assert "hunter2" not in command
