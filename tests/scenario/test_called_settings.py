"""Retries, probes, calls and a queue: setting them, their defaults, and the remarks on them."""

import pytest
import yaml

from capsim.errors import InputError
from capsim.experiment.sweep.grid import parse_varied
from capsim.inputs.layers import Layers, load_scenario
from capsim.inputs.loads import load_curve
from capsim.scenario.changes import change_scenario, dotted_settings
from capsim.scenario.defaults import assumed
from capsim.scenario.review import review

CALLS = ["workload.calls=[{service: db}]", "services.db.workload.service_time=2ms"]
STAGES = {"stages": [{"duration": "2m", "rps": 100}], "start_rps": 100}
SETTINGS = {
    "client.retries": 2,
    "client.retry_on": ["timeout"],
    "workload.warmup.factor": 2,
    "workload.readiness.timeoutSeconds": 3,
    "workload.calls.0.count": 4,
    "services.db.hpa.maxReplicas": 7,
    "services.db.hpa.targetCPUUtilizationPercentage": 40,
    "services.db.signals.a.b": "rate",
    "services.db.client.budget": 0.1,
}


@pytest.fixture
def tiers(tmp_path):
    data = {"load": STAGES, "workload": {"calls": [{"service": "db"}]}, "arms": {"own": {"set": SETTINGS}}}
    (path := tmp_path / "tiers.yaml").write_text(yaml.safe_dump(data | {"services": {"db": {}}}))
    return path


@pytest.fixture
def trace(tmp_path):
    (path := tmp_path / "day.csv").write_text("time_s,rps\n0,5\n60,5\n")
    return path


def test_every_way_of_setting_gives_the_same(tiers):
    flags = [f"{key}={value}" for key, value in SETTINGS.items()]
    by_set = load_scenario(tiers, flags)
    db = by_set.services["db"]
    assert (db.hpa.min_replicas, db.hpa.max_replicas, db.hpa.cpu_target) == (by_set.hpa.min_replicas, 7, 40)
    assert (db.signals, by_set.all_services[1].visits, by_set.workload.warmup.time) == ({"a.b": "rate"}, 4, 60)
    others = [
        load_scenario(tiers, settings=SETTINGS),
        change_scenario(load_scenario(tiers), SETTINGS),
        Layers().load(tiers, "own").arms[0].scenario,
        Layers().load(tiers, "reactive", flags).arms[0].scenario,
    ]
    assert all(other.as_compared() == by_set.as_compared() for other in others)
    assert dict(dotted_settings(by_set.as_compared()))["services.db.hpa.maxReplicas"] == 7


def test_the_settings_say_what_they_change_of_a_called_service_and_a_queue(tiers):
    settings = {"services": {"db": {"workload": {"service_time": "2ms"}, "hpa": {"maxReplicas": 3}}}, "queue": {}}
    assert load_scenario(tiers, settings=settings).origin.notes == (
        "The settings change services.db.workload.service_time from 50ms to 2ms; "
        "queue from null to {partitions: null}.",
    )


def test_a_name_may_have_dots_and_a_list_of_words_needs_no_brackets():
    overrides = ["workload.calls=[{service: db.prod}]", "services.db.prod.client.retry_on=error,connect"]
    assert load_scenario("spike", overrides).services["db.prod"].client.retry_on == ("error", "connect")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["workload.calls.0.count=2"], "nothing states a list workload.calls"),
        ([*CALLS, "workload.calls.1.count=2"], "a position in a list of 1"),
        ([*CALLS, "services.db.hpa.maxreplicas=2"], "services.db.hpa.maxreplicas: unknown key. Did you mean"),
        ([*CALLS, "services.db.worklod.startup=2s"], "Did you mean 'workload'"),
        (["client.retry_on=timeouts"], "should be 'timeout', 'error' or 'connect'"),
        (["queue=true"], "queue: expected keys and values"),
    ],
)
def test_a_mistake_is_named(overrides, message):
    with pytest.raises(InputError, match=message):
        load_scenario("spike", overrides)


def test_a_called_services_target_cannot_be_both_fixed_and_varied():
    key = "services.db.hpa.targetCPUUtilizationPercentage"
    with pytest.raises(InputError, match="--set fixes"):
        parse_varied([f"{key}=40,50"], ["services.db.hpa.metrics=[]"])


def test_a_users_called_service_has_threads_for_its_own_calls_after_every_change(trace):
    deeper = ["services.db.workload.calls=[{service: disk}]", "services.disk.workload.service_time=4ms"]
    overrides = [*CALLS, *deeper, "cluster.network_latency=0"]
    scenario = load_scenario(trace, overrides)
    assert scenario.services["db"].workload.concurrency == 1 + 4 * 4 / 2
    slower = change_scenario(scenario, {"services.disk.workload.service_time": "8ms"})
    assert slower.services["db"].workload.concurrency == 1 + 4 * 8 / 2
    assert load_scenario("spike", overrides).services["db"].workload.concurrency == 1


@pytest.mark.parametrize(
    ("overrides", "said", "unsaid"),
    [
        (CALLS, "no waiting but for its calls", "no waiting on other services (workload"),
        (CALLS, "for db, an HPA of", "for db, 2ms of CPU"),
        (["queue={}"], "keeps a message for 1h", "at random"),
        (["client.retries=1"], "(workload.abandoned)", "for db"),
        (["client.retries=1", "client.retry_on=connect"], "at random", "abandoned"),
        (["client.retries=1", "workload.abandoned=serve"], "at random", "abandoned"),
        ([*CALLS, "services.db.client.retries=1"], "(services.db.workload.abandoned)", "(workload.abandoned)"),
    ],
)
def test_only_what_holds_is_said_to_be_assumed(trace, overrides, said, unsaid):
    sentences = " ".join(assumed(load_scenario(trace, overrides)))
    assert said in sentences
    assert unsaid not in sentences


def remarks(*overrides):
    """At a steady 100 req/s of 50 ms each: 5 busy pods, and 9 at the target of 60 %."""
    scenario = load_scenario("spike", [f"load={STAGES}", "cluster.network_latency=0", *overrides])
    return "\n".join(review(scenario, load_curve(scenario)))


@pytest.mark.parametrize(
    ("overrides", "remark"),
    [
        (["services.db={}"], "No request reaches services.db, so it changes nothing. Name it in workload.calls"),
        ([*CALLS, "services.dbb.hpa.maxReplicas=3"], "Did you mean 'db'?"),
        (
            [*CALLS, "workload.calls.0.count=15", "services.db.hpa={minReplicas: 2, maxReplicas: 2}"],
            "db gets 1,500 req/s and needs at least 3 pods",
        ),
        ([*CALLS, "services.db.workload.cpu_request=null"], "--set services.db.workload.cpu_request=500m"),
        ([*CALLS, "services.db.knative={}", "services.db.hpa.maxReplicas=3"], "services.db.hpa changes nothing"),
        ([*CALLS, "workload.calls.0.count=25"], "a pod is full at 500m"),
        ([*CALLS, "workload.calls.0.count=50"], "needs at least 15 pods"),
        ([*CALLS, "services.db.workload.wait_time=200ms"], "p95 is 252ms, of which 202ms is in calls"),
        ([*CALLS, "nodes=[{name: a, count: 2, cpu: 8}]"], "all services at their maximum take"),
        (["queue.partitions=6"], "only 6 pods can read the queue"),
        (["queue.partitions=4"], "needs at least 5 pods, and only 4 can read"),
        (["workload.routing=sticky", "workload.connections=8"], "asks for 9 pods, and each of 8 connections"),
        (["workload.connection_age=1m"], "Set workload.routing=sticky"),
        ([*CALLS, "services.db.workload.connection_age=1m"], "Set services.db.workload.routing=sticky"),
        (["queue={}", "workload.liveness={}"], "never fails workload.liveness"),
        (["queue={}", "workload.routing=sticky"], "workload.routing changes nothing"),
        (["client.budget=0.2"], "nothing follows from client.budget"),
    ],
)
def test_a_remark_names_its_cause(overrides, remark):
    assert remark in remarks(*overrides)


@pytest.mark.parametrize(
    "overrides",
    [
        CALLS,
        [*CALLS, "services.db.workload.cpu_request=null", "services.db.hpa={minReplicas: 1, maxReplicas: 1}"],
        [*CALLS, "workload.concurrency=50", "workload.calls.0.count=0.01", "services.db.workload.service_time=1s"],
        ["queue.partitions=12"],
        ["workload.routing=sticky", "workload.connections=9", "workload.connection_age=1m"],
        ["client={retries: 0, budget: 0.2}"],
    ],
)
def test_what_does_no_harm_draws_none(overrides):
    assert remarks(*overrides) == ""
