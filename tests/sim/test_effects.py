"""What warm-up, long connections, probes, calls and queues must show, against theory where there is some."""

import math
from itertools import pairwise
from statistics import fmean

import numpy as np
import pytest

from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.experiment.recording import summarise
from capsim.sim import limits
from capsim.sim.kernel.records import FIRST_POD
from tests.experiment.arms import arm_of, run_of
from tests.sim.runs import open_service, pinned, prepare, simulate, steady, steps, with_floor

ONE_TO_MANY = {"minReplicas": 1, "maxReplicas": 40}


def built_in(name, *overrides, seed=1):
    return simulate(arm_of(name, *overrides), seed=seed)


def test_a_new_pods_work_decays_to_that_of_an_old_one():
    plan = prepare(steady(4, 300), workload={"warmup": {"factor": 3, "time": "60s"}, "routing": "round-robin"})
    world, deployment = open_service(plan, pods=1)
    world.advance(0)
    deployment.scale(2, 0)
    for age in (5, 60, 180):
        used = []
        for time in (age + 10 - 2, age + 10 + 2):
            world.advance(time)
            used.append(world.pods["request_cpu"][FIRST_POD : FIRST_POD + 2].copy())
        old, new = used[1] - used[0]
        assert (old, new) == pytest.approx((0.4, 0.4 * (1 + 2 * math.exp(-age / 60))), rel=0.02)


def test_with_warm_up_a_scale_up_first_makes_latency_worse():
    workload = {"warmup": {"factor": 4, "time": "30s"}, "cpu_limit": 100, "cpu_request": 100}
    plan = prepare(steady(40, 400), workload=workload, hpa={"minReplicas": 4, "maxReplicas": 6})
    run = with_floor(plan, lambda time: 6 if time > 60 else 4)
    before, after, warm = (fmean(row.p95_ms for row in run.rows[at : at + 6]) for at in (4, 16, 70))
    assert warm < before < after / 3


def test_the_cpu_of_cold_pods_breeds_more_pods():
    peaks = [
        [max(row.ready_replicas for row in built_in("jvm", *off, seed=seed).rows) for seed in range(5)]
        for off in ([], ["workload.warmup=null"])
    ]
    assert min(peaks[0]) > max(peaks[1])


@pytest.mark.parametrize("age", [None, 100])
def test_a_new_pod_gets_its_share_only_as_clients_reconnect(age):
    workload = {
        "service_time": "0.1ms",
        "routing": "sticky",
        "connections": 4000,
        "connection_age": age and f"{age}s",
        "startup": 0,
    }
    world, deployment = open_service(prepare(steady(4000, 200), workload=workload), pods=1)
    world.advance(0)
    deployment.scale(2, 0)
    for time in (25, 50, 150):
        counts = []
        for edge in (time - 1, time + 1):
            world.advance(edge)
            counts.append(int(world.pods["arrivals"][FIRST_POD + 1]))
        assert (counts[1] - counts[0]) / 4000 == pytest.approx(min(1, time / age) if age else 0, abs=0.05)


def failing_from(world, until):
    """When each pod first fails, in order."""
    times = {}
    while world.now < until:
        world.advance(world.now + 0.1)
        for slot in np.flatnonzero(world.pods["is_failing"]):
            times.setdefault(slot, world.now)
    return sorted(times.values())


def test_a_wait_above_the_probes_timeout_trips_them_21_to_31_seconds_later():
    load = steps((1, 10), (400, 1), (19, 60))  # the wait passes 1 s within a tenth of a second, and stays above it
    plan = prepare(load, workload={"readiness": {}, "timeout": "60s"})
    times = [failing_from(open_service(plan, 1, seed)[0], 45)[0] - 10 for seed in range(20)]
    assert 21 <= min(times) < 23 < 29 < max(times) <= 31.2


def test_losing_one_pod_spreads_to_those_that_were_coping():
    """Four pods at 85 %: three would be at 113 %."""

    def after_one_is_slow(**probes):
        plan = prepare(steady(68, 300), workload={"routing": "round-robin", "timeout": "60s", **probes})
        world, _ = open_service(plan, pods=4)
        world.advance(0)
        world.pods["busy_until"][FIRST_POD] = 45  # as in a long pause for garbage collection
        return failing_from(world, 150), world

    times, _ = after_one_is_slow(readiness={})
    assert len(times) == 4
    assert times[1] > times[0] + 21
    _, world = after_one_is_slow()
    assert world.pods["waiting"]["length"][FIRST_POD + 1 : FIRST_POD + 4].max() <= 1


def test_an_unready_pod_drains_and_returns_so_readiness_oscillates():
    run = simulate(prepare(steady(30, 600), workload={"readiness": {}}, hpa=pinned(1)))
    ready = [row.ready_replicas for row in run.rows]
    assert sum(before < after for before, after in pairwise(ready)) >= 10
    assert all(row.ready_replicas + row.failing_replicas == 1 for row in run.rows)


def test_restarts_back_off_from_ten_seconds_to_five_minutes():
    workload = {"liveness": {"periodSeconds": 1}, "startup": "5s", "shutdown": "0s"}
    world, _ = open_service(prepare(steady(200, 1500), workload=workload), pods=1)
    downs = {}
    while world.now < 1400:
        world.advance(world.now + 1)
        if (pod := world.pods[FIRST_POD])["is_failing"]:
            downs[float(pod["ready_changed"])] = round(pod["revives"] - pod["ready_changed"] - 5, 6)
    assert list(downs.values())[:8] == [0, 10, 20, 40, 80, 160, 300, 300]


@pytest.mark.parametrize("workload", [{}, {"concurrency": 4, "overhead": "1ms"}], ids=["serial", "threads"])
def test_probes_that_always_pass_change_nothing(workload):
    def rows(**probes):
        load = steps((20, 60), (30, 200), arrivals="poisson")
        return simulate(prepare(load, workload=workload | probes)).rows

    assert rows(readiness={"periodSeconds": 1}, liveness={}) == rows()


def test_scaling_reaches_each_tier_later_than_the_one_before():
    """A saturated tier passes on no more than it can serve, so the next sees the load only once it has grown."""

    def tier(work, *calls):
        workload = {"service_time": work, "concurrency": 50, "calls": [{"service": one} for one in calls]}
        return {"workload": workload | {"distribution": "exponential"}, "hpa": ONE_TO_MANY}

    services = {"b": tier("10ms", "c"), "c": tier("3ms")}
    plan = prepare(steps((10, 60), (400, 600)), **tier("50ms", "b"), services=services)
    for seed in range(5):
        outcome = simulate(plan, seed=seed).outcome
        first, second, third = (
            pods[1].created for pods in (outcome.pods, *(one.pods for one in outcome.called.values()))
        )
        assert 60 < first < second - 25 < third - 50


def test_more_pods_cannot_help_a_database():
    db = {"workload": {"service_time": "5ms", "concurrency": 20, "queue_limit": 10}, "hpa": pinned(1)}
    workload = {"service_time": "5ms", "concurrency": 20, "calls": [{"service": "db"}]}
    for pods in (4, 40):
        run = simulate(prepare(steady(300, 120), workload=workload, hpa=pinned(pods), services={"db": db}))
        assert (run.total("requests") - run.total("errors")) / 120 == pytest.approx(200, rel=0.01)
        assert {row.dependency for row in run.rows} == {"db"}


def test_the_blame_goes_past_a_tier_that_only_waits():
    run = built_in("three-tiers", "services.db.workload.service_time=4ms")
    assert {row.dependency for row in run.rows[-20:]} == {"db"}


def test_calls_that_never_queue_are_a_fixed_wait():
    db = {"workload": {"service_time": "7ms", "concurrency": 500, "cpu_limit": None}, "hpa": pinned(1)}
    load, workload = steady(30, 200, arrivals="poisson"), {"concurrency": 2, "distribution": "exponential"}
    calling = simulate(
        prepare(load, workload=workload | {"calls": [{"service": "db", "count": 3}]}, services={"db": db})
    )
    waiting = simulate(prepare(load, workload=workload | {"wait_time": "21ms"}))
    np.testing.assert_array_equal(calling.outcome.latencies.counts, waiting.outcome.latencies.counts)
    assert calling.outcome.called["db"].requests == pytest.approx(3 * calling.total("requests"), abs=20)
    assert {row.dependency_ms for row in calling.rows} == {0}


def test_a_fraction_of_a_call_is_a_chance_and_every_mode_gets_the_same():
    sections = {"workload": {"concurrency": 9, "calls": [{"service": "db", "count": 0.3}]}, "services": {"db": {}}}
    runs = [simulate(prepare(steady(20, 500, warmup="0s"), hpa=pinned(pods), **sections)) for pods in (2, 9)]
    assert (
        runs[0].outcome.called["db"].requests == runs[1].outcome.called["db"].requests == pytest.approx(3000, rel=0.05)
    )


def test_a_queue_loses_nothing_and_its_latency_runs_from_arrival_to_done():
    """One pod does 20 a second, so the last of 1,200 that came in 10 s is done 50 s later."""
    run = simulate(prepare(steps((120, 10), (0, 5), warmup="0s"), queue={}, hpa=pinned(1), slo={"p95": "25s"}))
    assert (run.total("requests"), run.total("errors")) == pytest.approx((1200, 0), abs=1)
    assert run.outcome.latencies.quantile(1) == pytest.approx(50, rel=0.01)
    assert run.total("slo_misses") == pytest.approx(600, abs=2)


@pytest.mark.parametrize(("pods", "busy"), [(3, 3), (4, 4), (12, 4)])
def test_no_more_pods_work_than_there_are_partitions(pods, busy):
    world, _ = open_service(prepare(steady(200, 100, warmup="0s"), queue={"partitions": 4}), pods)
    world.advance(100)
    assert world.pods["completed"].sum() == pytest.approx(busy * 20 * 100, rel=0.005)
    assert world.unfinished() == pytest.approx((200 - busy * 20) * 100, rel=0.005)


@pytest.mark.parametrize("queue", [{}, {"partitions": 2}], ids=["shared", "partitioned"])
def test_a_queue_that_grows_past_the_limit_is_refused_by_name(queue, monkeypatch):
    monkeypatch.setattr(limits.check_backlog, "__defaults__", (50_000,))
    monkeypatch.setattr(limits, "MAX_ORDERED_BACKLOG", 50_000)
    with pytest.raises(InputError, match="The queue has grown past 50,000 messages"):
        simulate(prepare(steady(2000, 300), queue=queue))


def test_a_call_that_fails_at_once_is_blamed_on_the_service_that_failed():
    run = built_in("three-tiers", "services.db.workload.timeout=1ms", "services.api.hpa.minReplicas=12")
    assert {row.dependency for row in run.rows} == {"db"}


def test_cpu_a_request_is_known_after_slots_have_been_cleared():
    assert built_in("queue-consumer").outcome.cpu_per_request == pytest.approx(0.2, rel=0.01)


def test_connections_that_were_idle_until_a_scale_up_are_with_the_old_pods():
    world, deployment = open_service(prepare(steady(10, 600), workload={"routing": "sticky", "connections": 10_000}), 1)
    deployment.scale(2, world.now)
    world.advance(600)
    assert world.pods["arrivals"][FIRST_POD + 1] == 0


@pytest.mark.parametrize(("are_new", "counted"), [(False, 1), (True, 0)])
def test_the_hpa_averages_in_an_unready_pod_unless_it_is_young(are_new, counted):
    workload, cluster = {"readiness": {}, "timeout": "100s"}, {"opens_with_new_pods": are_new}
    world, _ = open_service(prepare(steps((1, 1), (60, 100)), workload=workload, cluster=cluster), 1)
    world.advance(50)
    assert world.pods["is_failing"][FIRST_POD]
    assert world.cpu_census().ready == counted


def test_probes_do_not_wait_behind_what_the_activator_holds():
    knative = {"min-scale": 1, "max-scale": 1, "container-concurrency": 1, "target-burst-capacity": -1}
    workload = {"timeout": "120s", "liveness": {}}
    run = simulate(prepare(steps((10, 30), (60, 10), (15, 200)), knative=knative, workload=workload))
    assert (run.outcome.restarts, run.total("errors")) == (0, 0)


def test_how_long_a_request_is_held_does_not_change_its_calls():
    def calls(startup):
        workload = {"startup": startup, "timeout": "60s", "concurrency": 9, "calls": [{"service": "db", "count": 0.5}]}
        plan = prepare(steps((0, 10), (20, 60)), knative={"max-scale": 9}, workload=workload, services={"db": {}})
        return simulate(plan).outcome.called["db"].requests

    assert calls("5s") == calls("20s")


def test_messages_on_their_way_when_the_load_ends_still_wake_a_consumer():
    load = (
        "load={start_rps: 0, stages: [{duration: 1m, rps: 0}, {duration: 0s, rps: 100}, {duration: 100ms, rps: 100}]}"
    )
    run = built_in("queue-consumer", load, "cluster.network_latency=200ms")
    assert (run.total("requests"), run.total("errors")) == (9, 0)


def summary_of(*arguments):
    return summarise(run_of(arm_of(*arguments), REACTIVE, 1))[0]


def test_pods_that_fail_their_probes_are_no_supply():
    overloaded = "steady", "hpa={minReplicas: 1, maxReplicas: 1}", "workload.service_time=50ms"
    with_probes = summary_of(*overloaded, "workload.liveness={}")
    assert with_probes.accuracy_under > summary_of(*overloaded).accuracy_under + 0.3


def test_no_load_demands_no_pod():
    assert summary_of("queue-consumer").timeshare_under < 0.2


def test_a_lax_target_on_the_backlog_is_named_as_the_cause():
    summary = summary_of("queue-consumer", "keda.triggers.0.metadata.lagThreshold=250")
    assert summary.miss_causes["target"] == summary.slo_misses > 0


def test_the_built_in_storm_outlasts_its_burst_unless_retries_have_a_budget():
    assert (storm := summary_of("retry-storm")).miss_causes["retries"] > 0.8 * storm.slo_misses > 0.5 * storm.requests
    assert summary_of("retry-storm", "client.budget=0.2").slo_miss_ratio < storm.slo_miss_ratio / 4
