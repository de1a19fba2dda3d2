"""Metric delivery: a policy may run fewer pods than the rule, and whatever fails, the service is no worse off."""

import math
from statistics import fmean

import pytest

from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.control.policy import Decision
from capsim.control.registry import mode_named
from capsim.errors import InputError
from capsim.sim.backend import score
from capsim.sim.delivery import MetricDelivery
from capsim.sim.screening.run import screen
from tests.experiment.arms import run_of
from tests.sim import test_failures as floor
from tests.sim.runs import prepare, simulate, steps

METRIC = {"delivery": "metric"}
RATE_TRIGGER = {"type": "prometheus", "metadata": {"query": "sum(rate(requests_total[1m]))", "threshold": "5"}}


def fixed_at(replicas, load=((60, 600),), **sections):
    return prepare(steps(*load), scaler=METRIC, policies={"static": {"replicas": replicas}}, **sections)


def last_replicas(plan, mode):
    return simulate(plan, mode).rows[-1].ready_replicas


@pytest.mark.parametrize(
    "own",
    [
        {"hpa": {"minReplicas": 2, "maxReplicas": 20, "metrics": [cpu_metric(25)]}},
        {"keda": {"minReplicaCount": 2, "triggers": [RATE_TRIGGER]}, "signals": {"s0-prometheus": "rate"}},
    ],
    ids=["hpa", "keda"],
)
def test_a_policy_may_run_fewer_pods_than_the_rule_and_reactive_stays_the_rule_alone(own):
    plan = fixed_at(5, **own)
    assert last_replicas(plan, "static") == 5
    assert last_replicas(plan, "reactive") == 12  # three busy pods at 25 %, or 60 req/s at 5 a pod


def test_beside_a_trigger_that_wakes_the_service_it_only_adds_pods():
    own = {"keda": {"minReplicaCount": 0, "triggers": [RATE_TRIGGER]}, "signals": {"s0-prometheus": "rate"}}
    assert last_replicas(fixed_at(5, **own), "static") == 12
    assert last_replicas(fixed_at(20, **own), "static") == 20


def test_saturated_pods_add_replicas_whatever_the_policy_says():
    rows = simulate(fixed_at(1, load=((10, 120), (120, 3600))), "static").rows
    assert {row.ready_replicas for row in rows[60:140]} <= {10, 11}  # six busy pods at the rule's 60 %
    assert floor.misses(rows, since=300) < 0.05


@pytest.mark.parametrize("failure", [floor.scaler_is_killed, floor.predictor_is_killed], ids=["stale", "absent"])
def test_without_the_predictor_it_settles_where_the_rule_would_and_keeps_the_rules_window(failure):
    plan = fixed_at(12, load=((110, 300), (50, 600)))
    ready = {row.elapsed_s: row.ready_replicas for row in floor.with_failure(plan, "static", failure, 100, seed=1)}
    assert (ready[100], ready[300], ready[550], ready[900]) == (12, 10, 10, 5)  # 5.5 and 2.5 busy pods at 60 %


def test_crane_with_no_forecast_leaves_the_service_to_the_rule_and_says_so(cli):
    run = cli("run", "steady", "--mode", "crane", "--set", "scaler.delivery=metric", "--backend", "sim", "--no-plot")
    assert "so it ran as the CPU trigger and the fallback rule alone" in " ".join(run.stdout.split())


def test_an_autoscaler_that_takes_no_metric_is_refused():
    with pytest.raises(InputError, match="delivery=floor"):
        simulate(fixed_at(3, knative={"metric": "concurrency", "target": 10}), "static")


def test_the_screening_model_follows_the_same_metric():
    run = run_of(fixed_at(7, load=((60, 3600),)), mode_named("static"), 1)
    assert screen(run).replica_seconds == pytest.approx(score(run).replica_seconds, rel=0.005)


@pytest.fixture
def prometheus_is_down(monkeypatch):
    since, start, evaluate = [math.inf], MetricDelivery.__init__, MetricDelivery._evaluate

    def afresh(*arguments):
        since[0] = math.inf
        start(*arguments)

    def fail(policy, observation):
        since[0] = min(since[0], observation.time)
        return Decision(None, "Prometheus is down")

    monkeypatch.setattr(MetricDelivery, "__init__", afresh)
    monkeypatch.setattr(MetricDelivery, "_evaluate", lambda self, now: evaluate(self, now) if now < since[0] else None)
    return fail


def asks_for_one_pod(policy, observation):
    return Decision(1, "wrong")


FAILURES = {
    "hangs": floor.scaler_is_killed,
    "is_killed": floor.predictor_is_killed,
    "reads_zero": floor.rate_reads_zero,
    "is_wrong": asks_for_one_pod,
    "prometheus_is_down": None,
}


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize(("scrape", "startup"), [("5s", "10s"), ("15s", "10s"), ("30s", "60s")])
@pytest.mark.parametrize("wait", [0, 60, 300])
@pytest.mark.slow
def test_no_moment_of_failure_costs_two_points_in_a_twelvefold_spike(
    failure, scrape, startup, wait, prometheus_is_down
):
    cluster = {"scrape_interval": scrape, "kubelet_sample_min": "1s", "kubelet_sample_max": "1s"}
    sections = {"scaler": METRIC, "cluster": cluster, "workload": {"startup": startup}}
    extra = floor.extra_misses("adaptive", FAILURES[failure] or prometheus_is_down, wait, **sections)
    assert max(extra) <= 0.02


@pytest.mark.parametrize("failure", ["hangs", "is_killed", "prometheus_is_down"])
@pytest.mark.parametrize(("scrape", "startup"), [("15s", "10s"), ("30s", "60s")])
@pytest.mark.parametrize("wait", [0, 300])
@pytest.mark.slow
def test_nor_on_average_in_a_spike_that_the_hpas_spare_pod_nearly_carries(
    failure, scrape, startup, wait, prometheus_is_down, monkeypatch
):
    monkeypatch.setattr(floor, "SPIKE", 5 * floor.QUIET)
    cluster = {"scrape_interval": scrape, "kubelet_sample_min": "1s", "kubelet_sample_max": "1s"}
    sections = {"scaler": METRIC, "cluster": cluster, "workload": {"startup": startup}}
    assert fmean(floor.extra_misses("adaptive", FAILURES[failure] or prometheus_is_down, wait, **sections)) <= 0.02


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.slow
def test_nor_on_average_where_prometheus_is_slower_than_the_pods(failure, prometheus_is_down):
    sections = {"scaler": METRIC, "cluster": {"scrape_interval": "30s"}, "workload": {"startup": "10s"}}
    assert fmean(floor.extra_misses("adaptive", FAILURES[failure] or prometheus_is_down, 60, 3, **sections)) <= 0.02
