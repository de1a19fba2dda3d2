from datetime import datetime
from itertools import pairwise

import pytest

from capsim.autoscalers.hpa.spec import cpu_metric
from capsim.autoscalers.registry import create_autoscaler
from tests.autoscalers.keda.triggers import OF_THE_PODS, RATE, Showing, cron, prometheus, scenario_on, usage
from tests.sim.runs import prepare, simulate, steady, steps, with_floor

AT_ONCE = {"horizontalPodAutoscalerConfig": {"behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}}}}


def ticks(scenario, replicas, value_at, until, start="2026-01-05T00:00Z", speedup=1, floor=None):
    """The replicas and the reason after each tick, by its time."""
    target = scenario.service.scale_target._replace(epoch=datetime.fromisoformat(start).timestamp(), speedup=speedup)
    keda, seen = create_autoscaler(scenario.keda, target), {}
    for now in range(0, until + 1, keda.period):
        seen[now] = keda.reconcile(now, replicas, floor or scenario.keda.min_replicas, Showing(value_at(now), replicas))
        replicas = seen[now].replicas
    return seen


def changes(seen):
    counts = [(now, scaling.replicas) for now, scaling in seen.items()]
    return dict([counts[0], *(new for old, new in pairwise(counts) if new[1] != old[1])])


def test_a_poll_wakes_it_and_the_hpa_takes_over_within_its_limit():
    seen = ticks(scenario_on(prometheus()), 0, lambda now: 100 if now > 35 else 0, 120)
    assert changes(seen) == {0: 0, 60: 1, 75: 4, 90: 8, 105: 10}
    assert seen[45].reason == "at zero: no trigger is active"
    assert seen[60].reason == "activated (s0-prometheus)"
    assert seen[105].reason == "scaled up: above target (s0-prometheus)"


@pytest.mark.parametrize(("value", "replicas"), [(5, 0), (5.1, 1)])
def test_it_is_active_only_above_the_activation_threshold(value, replicas):
    assert ticks(scenario_on(prometheus(activationThreshold=5)), 0, lambda _: value, 60)[60].replicas == replicas


def test_after_the_cooldown_it_goes_to_zero_in_one_step_whatever_the_hpas_window_holds():
    seen = ticks(scenario_on(prometheus(), cooldownPeriod=60), 10, lambda now: 100 if now <= 30 else 0, 200)
    assert changes(seen) == {0: 10, 120: 0}  # the first poll later than 30 + 60


def test_an_idle_count_skips_what_lies_below_the_minimum():
    scenario = scenario_on(prometheus(), minReplicaCount=3, idleReplicaCount=0, cooldownPeriod=30)
    assert changes(ticks(scenario, 3, lambda now: float(now >= 100), 200)) == {0: 3, 60: 0, 120: 3}


def test_a_minimum_is_kept_with_no_trigger_active():
    assert changes(ticks(scenario_on(prometheus(), minReplicaCount=2), 2, lambda _: 0, 900)) == {0: 2}


@pytest.mark.parametrize(("is_cached", "first"), [(False, 15), (True, 105)])
def test_the_hpa_reads_afresh_between_polls_unless_metrics_are_cached(is_cached, first):
    scenario = scenario_on(prometheus() | {"useCachedMetrics": is_cached}, minReplicaCount=1, pollingInterval=100)
    assert changes(ticks(scenario, 1, lambda now: 30 if now else 10, 130)) == {0: 1, first: 3}


def test_a_value_target_multiplies_the_ready_pods():
    scenario = scenario_on(prometheus() | {"metricType": "Value"}, minReplicaCount=1)
    assert ticks(scenario, 4, lambda _: 15, 0)[0].replicas == 6


@pytest.mark.parametrize(
    ("behavior", "replicas"),
    [("static", 2), ("currentReplicas", 4), ("currentReplicasIfHigher", 4), ("currentReplicasIfLower", 2)],
)
def test_the_fallback_follows_once_failures_of_polls_and_reads_exceed_the_threshold(behavior, replicas):
    fallback = {"failureThreshold": 3, "replicas": 2, "behavior": behavior}
    scenario = scenario_on(prometheus(ignoreNullValues=False), fallback=fallback, advanced=AT_ONCE, cooldownPeriod=0)
    seen = ticks(scenario, 4, lambda _: None, 120)
    assert seen[15] == (4, "no metrics yet (s0-prometheus)")  # the third failure
    assert seen[30].replicas == seen[120].replicas == replicas
    assert "on its fallback" in seen[30].reason


def test_an_empty_result_is_zero_unless_it_is_an_error():
    def last(**metadata):
        return ticks(scenario_on(prometheus(**metadata)), 4, lambda _: None, 600)[600].replicas

    assert (last(), last(ignoreNullValues="false")) == (0, 4)


def test_a_cron_follows_its_zone_and_the_speedup():
    scenario = scenario_on(cron("0 8 * * *", "0 9 * * *", 4, "Europe/Berlin"), cooldownPeriod=45)
    seen = ticks(scenario, 0, lambda _: None, 900, start="2026-01-05T06:30Z", speedup=10)
    assert changes(seen) == {0: 0, 180: 1, 195: 4, 570: 0}  # it is last active at the poll of 510


def test_a_cron_is_a_proposal_that_the_tolerance_can_swallow():
    scenario = scenario_on(cron(replicas=11), minReplicaCount=1)
    assert ticks(scenario, 10, lambda _: None, 60, start="2026-01-05T12:00Z")[60].replicas == 10


def test_a_cron_is_inside_whenever_its_end_comes_before_its_next_start():
    scenario = scenario_on(cron("0 8 * * 1-5", "0 18 * * *", 3))
    assert ticks(scenario, 0, lambda _: None, 60, start="2026-01-03T12:00Z")[60].replicas == 3  # a Saturday


def test_a_raised_floor_keeps_it_from_idling():
    scenario = scenario_on(prometheus(), minReplicaCount=1, idleReplicaCount=0)
    assert changes(ticks(scenario, 0, lambda _: 0, 900, floor=3)) == {0: 3}


def test_a_cpu_trigger_is_the_same_hpa():
    load = steps((10, 60), (60, 180))
    on_keda = prepare(load, keda={"minReplicaCount": 2, "maxReplicaCount": 12, "triggers": [usage()]})
    on_hpa = prepare(load, hpa={"minReplicas": 2, "maxReplicas": 12, "metrics": [cpu_metric(60)]})
    own, plain = ([(row.desired_replicas, row.slo_misses) for row in simulate(one).rows] for one in (on_keda, on_hpa))
    assert own == plain
    assert own[-1][0] > 2


def after_a_quiet_time(query, **keda):
    keda = {"cooldownPeriod": 30, "triggers": [prometheus(query)], **keda}
    return prepare(steps((5, 30), (0, 270), (5, 300)), keda=keda, signals=RATE, workload={"startup": "20s"})


def test_at_zero_requests_fail_until_a_pod_is_ready():
    run = simulate(after_a_quiet_time("sum(rate(requests[1m]))"))
    assert (run.at(295).ready_replicas, run.at(295).replica_seconds, run.at(600).ready_replicas) == (0, 0, 1)
    woken = run.outcome.pods[-1]
    assert 300 < woken.created <= 300 + 5 + 30  # a scrape and a poll
    assert run.total("errors") == pytest.approx(5 * (woken.ready + 0.5 - 300), abs=1)


def test_the_pods_own_metric_never_wakes_it_and_the_review_says_so():
    plan = after_a_quiet_time(OF_THE_PODS)
    assert simulate(plan).total("errors") == pytest.approx(5 * 300, abs=1)
    assert "can never bring a pod back" in " ".join(plan.scenario.service.new_autoscaler().review())


def test_a_policys_floor_holds_pods_that_no_trigger_asks_for():
    run = with_floor(after_a_quiet_time(OF_THE_PODS), lambda _: 2)
    assert (run.at(295).ready_replicas, run.total("errors")) == (2, 0)


@pytest.mark.parametrize(("rps", "minimum", "opening"), [(0, 0, 0), (0, 2, 2), (35, 0, 4)])
def test_a_run_opens_where_it_would_settle(rps, minimum, opening):
    load = steps((rps, 30), (35, 5))
    plan = prepare(load, keda={"minReplicaCount": minimum, "triggers": [prometheus()]}, signals=RATE)
    assert simulate(plan).at(5).ready_replicas == opening


def test_a_run_opens_with_the_pods_of_an_open_window():
    plan = prepare(steady(1, 10), keda={"triggers": [cron("0 0 29 2 *", "* * * * *", 7)]})
    assert simulate(plan).at(5).ready_replicas == 7


def test_requests_in_flight_settle_by_littles_law():
    """20 req/s that each stay 0.5 s are 10 in flight, which is 5 pods at 2.2 each."""
    trigger = prometheus("sum(avg_over_time(in_flight[1m]))", 2.2)
    plan = prepare(
        steady(20, 600),
        keda={"minReplicaCount": 1, "triggers": [trigger]},
        signals={"s0-prometheus": "in_flight"},
        workload={"service_time": "1ms", "wait_time": "499ms", "concurrency": 50},
        cluster={"initial_replicas": 1, "scrape_interval": "1s"},
    )
    assert simulate(plan).at(600).ready_replicas == 5
