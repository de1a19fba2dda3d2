"""Pods starting and leaving, told as timelines."""

import pytest

from capsim.sim.kernel.records import FIRST_POD
from tests.sim.runs import open_service, pinned, prepare, simulate, steady, steps


def scale_at(time, replicas, world, deployment):
    world.advance(time)
    deployment.scale(replicas, time)


def second_pod_deleted_at_10(load, cluster=None, **workload):
    """The timing of the pod that went, and the requests that failed."""
    plan = prepare(load, workload={"routing": "round-robin", **workload}, cluster=cluster or {})
    world, deployment = open_service(plan, pods=2)
    scale_at(10, 1, world, deployment)
    world.advance(1000)
    (pod,) = [pod for pod in deployment.timings(1000) if pod.deleted is not None]
    return pod, world.close_row().failures


def test_a_new_pod_gets_requests_once_it_is_ready_and_an_endpoint():
    plan = prepare(steady(100, 60), workload={"service_time": "1ms", "startup": "12s", "routing": "round-robin"})
    world, deployment = open_service(plan, pods=1)
    scale_at(10, 2, world, deployment)
    world.advance(22.5)
    assert world.pods["arrivals"][FIRST_POD + 1] == 0
    world.advance(23.495)
    assert world.pods["arrivals"][FIRST_POD + 1] == 50
    assert deployment.timings(30)[1][1:6] == (10, 11, 22, None, None)
    assert world.replica_seconds(0, 20) == 30


def test_a_limit_that_slows_start_up_cpu_delays_ready_and_says_so():
    workload = {"startup": "10s", "startup_cpu": "5s", "cpu_request": "250m", "cpu_limit": "250m"}
    plan = prepare(steady(1, 60), workload=workload)
    world, deployment = open_service(plan, pods=1)
    scale_at(10, 2, world, deployment)
    assert deployment.timings(60)[1].ready == 10 + 1 + 5 / 0.25
    assert "21.0 s to be Ready" in plan.remarks.notes[0]


def test_an_idle_pod_is_gone_after_its_shutdown_and_fails_nothing():
    pod, failures = second_pod_deleted_at_10(steady(10, 60), shutdown="3s")
    assert (pod.deleted, pod.gone, failures) == (10, 13, 0)


def test_a_busy_pod_stays_to_finish_its_requests():
    # Each pod gets four requests of 5 s, the first after 0.1 or 0.2 s.
    load = steps((10, 0.85), (0, 60), warmup="0s")
    pod, failures = second_pod_deleted_at_10(load, service_time="5s", timeout="60s")
    assert pod.gone == pytest.approx(20.15, abs=0.051)
    assert failures == 0


def test_what_outlasts_the_grace_period_is_killed():
    # Each pod gets four requests of 15 s, and has finished two by the 40th second.
    load = steps((10, 0.85), (0, 60), warmup="0s")
    pod, failures = second_pod_deleted_at_10(load, service_time="15s", timeout="100s")
    assert (pod.gone, failures) == (40, 2)


@pytest.mark.parametrize(("grace_period", "gone"), [("3m", 130), ("5s", 15), ("0s", 10)])
def test_a_long_shutdown_lasts_as_far_as_the_grace_period_allows(grace_period, gone):
    pod, _ = second_pod_deleted_at_10(steady(1, 200), shutdown="2m", grace_period=grace_period)
    assert pod.gone == gone


def test_a_pod_that_stops_before_its_endpoint_goes_refuses_its_share():
    cluster = {"endpoint_delay": "3s"}
    _, failures = second_pod_deleted_at_10(steady(100, 60), cluster, service_time="1ms", shutdown="1s")
    assert failures == pytest.approx(2 * 100 / 2, abs=1)


def test_scale_down_takes_pending_then_unready_then_young_pods():
    world, deployment = open_service(prepare(steady(1, 600), workload={"startup": "20s"}), pods=1)
    for time, replicas in [(200, 2), (290, 3), (300, 4), (300.5, 3), (301, 2), (302, 1)]:
        scale_at(time, replicas, world, deployment)
    world.advance(400)
    pods = deployment.timings(400)
    assert [(pod.deleted, pod.gone) for pod in pods] == [(None, None), (302, 304), (301, 303), (300.5, 300.5)]
    assert [pod.ready for pod in pods[1:]] == [220, None, None]


def test_kept_alive_connections_leave_new_pods_idle():
    world, deployment = open_service(prepare(steady(10, 100), workload={"routing": "sticky"}), pods=1)
    scale_at(10, 2, world, deployment)
    world.advance(100)
    assert world.pods["arrivals"][FIRST_POD + 1] == 0


def test_kept_alive_connections_move_when_their_pod_leaves():
    _, failures = second_pod_deleted_at_10(steady(10, 100), routing="sticky")
    assert failures == 0


def test_the_first_pods_serve_from_the_first_request():
    run = simulate(prepare(steady(10, 10, warmup="0s"), workload={"startup": "5m"}, hpa=pinned(2)))
    assert (run.total("errors"), run.total("replica_seconds"), run.rows[0].ready_replicas) == (0, 20, 2)
