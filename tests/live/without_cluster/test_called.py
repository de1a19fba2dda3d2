"""Echo's objects for probes and called services, and what a real Prometheus makes of their counters."""

import re
import time

import numpy as np
import pytest

from capsim.clients.prometheus import Prometheus
from capsim.control.queries import over_window
from capsim.inputs.layers import load_scenario
from capsim.live.called import called_run, time_lost_in_calls
from capsim.live.echo import echo_config, echo_objects, scaled_callees
from capsim.live.target import Target
from capsim.records.cost import PodTiming
from tests.prometheus_server import running_prometheus

TIERS = [
    "workload.calls=[{service: api}]",
    "services.api={workload: {service_time: 10ms, calls: [{service: db, count: 2}]}}",
    "services.db={workload: {service_time: 5ms}, hpa: {minReplicas: 3, maxReplicas: 3}}",
]


def container(*settings):
    service = load_scenario("spike", ["workload.startup=7s", *settings]).service
    deployment, _ = echo_objects(Target("", ""), "image", echo_config(service, 1, {}), service.workload, 1)
    return deployment["spec"]["template"]["spec"]["containers"][0]


def probes(container):
    return {
        name: (one["httpGet"]["path"], one["initialDelaySeconds"]) for name, one in container.items() if "Probe" in name
    }


def test_probes_go_through_the_queue_and_the_start_up_keeps_its_length():
    assert probes(container()) == {"readinessProbe": ("/readyz", 7)}
    probed = container("workload.readiness={initialDelaySeconds: 30}", "workload.liveness={periodSeconds: 4}")
    assert probes(probed) == {
        "startupProbe": ("/readyz", 7),
        "readinessProbe": ("/probe", 0),
        "livenessProbe": ("/probe", 0),
    }
    assert (probed["livenessProbe"]["periodSeconds"], probed["livenessProbe"]["terminationGracePeriodSeconds"]) == (
        4,
        2,
    )


def test_any_name_of_a_service_gives_objects_of_its_own():
    names = ["db", "DB", "d b", 'db"}', "数据", "x" * 200, "x" * 199, "-", "echo"]
    made = {Target("", "", is_own=False).calling(name).name for name in names}
    assert len(made) == len(names)
    assert all(re.fullmatch(r"capsim-called-[a-z0-9-]{0,36}[a-z0-9]", name) for name in made)


def test_a_service_of_a_fixed_size_has_no_hpa():
    assert [its.hpa.name for its, _ in scaled_callees(Target("", ""), load_scenario("spike", TIERS))] == ["called-api"]


@pytest.mark.slow
def test_the_time_in_calls_is_put_down_to_the_service_that_queues(tmp_path):
    """At 10 req/s, each call to db queues for 100 ms, and so api's calls take longest."""
    scenario, target, now = load_scenario("spike", TIERS), Target("", ""), int(time.time()) - 10
    rates = [
        ("echo_requests_completed_total", "echo", {}, 10),
        ("echo_requests_arrived_total", "echo", {}, 10),
        ("echo_requests_arrived_total", "called-db", {}, 20),
        ("echo_call_duration_seconds_count", "echo", {"service": "called-api"}, 10),
        ("echo_call_seconds_total", "echo", {"service": "called-api"}, 10 * (0.010 + 2 * 0.105)),
        *(
            (f"echo_{name}", "called-api", {"service": "called-db"} | labels, rate)
            for name, labels, rate in [
                ("call_duration_seconds_count", {}, 20),
                ("call_seconds_total", {}, 20 * 0.105),
                ("call_attempts_total", {}, 30),
                ("calls_failed_total", {}, 1),
                ("call_duration_seconds_bucket", {"le": "0.1"}, 0),
                ("call_duration_seconds_bucket", {"le": "0.11"}, 20),
                ("call_duration_seconds_bucket", {"le": "+Inf"}, 20),
            ]
        ),
    ]
    pods = [
        PodTiming("a", -9, ready=-5, deleted=50, gone=52),
        PodTiming("b", 10, ready=20),
        PodTiming("c", 55, ready=58),
    ]
    with running_prometheus(tmp_path) as server:
        for name, app, labels, rate in rates:
            seconds = np.arange(0, 121, 5)
            server.backfill({"__name__": name, "app": app} | labels, now - 120 + seconds, rate * seconds)
        vars(target)["prometheus"] = Prometheus(server.url)
        assert target.prometheus.value(over_window(target.queries.rate, 15), now) == pytest.approx(10)
        assert time_lost_in_calls(target, scenario, 15, now) == ("db", pytest.approx(0.2))
        run = called_run(target, scenario.all_services[2], pods, 60, now - 60, now)
    assert (run.requests, run.attempts, run.error_ratio, run.p95_ms) == (1200, 1800, 0.05, 109.5)
    assert (run.replica_seconds, run.peak_replicas) == (52 + 50 + 5, 2)
