"""One echo calling another on loopback, with the settings that a scenario gives them."""

import socket
from contextlib import ExitStack, contextmanager

import pytest

from capsim.inputs.layers import load_scenario
from capsim.live.echo import call_config, echo_config
from tests.services.echo.running import ITERATIONS_PER_MS, running_echo

pytestmark = pytest.mark.slow


def start(stack, service, callees):
    settings = echo_config(service, ITERATIONS_PER_MS, callees)._asdict()
    del settings["port"]
    return stack.enter_context(running_echo(**settings))


@contextmanager
def tiers(db, count=1, port=None):
    settings = [f"workload.calls=[{{service: db, count: {count}}}]", "workload.concurrency=1", f"services.db={db}"]
    front, called = load_scenario("spike", [*settings, "services.db.workload.service_time=1ms"]).all_services
    with ExitStack() as stack:
        back = start(stack, called, {})
        yield start(stack, front, {"db": call_config(called, "db", "127.0.0.1", port or back.port)}), back


def calls(front):
    names = ("echo_call_duration_seconds_count", "echo_call_attempts_total", "echo_calls_failed_total")
    return tuple(front.metric(name, service="db") for name in names)


def test_a_request_makes_its_calls_in_turn_and_holds_its_worker():
    with tiers("{workload: {wait_time: 100ms, concurrency: 8}}", count=2) as (front, back):
        with front.send("/work?ms=1"):
            front.wait_for("echo_requests_arrived_total", 1)
            assert front.get("/work?ms=1").ok
        assert back.metric("echo_requests_completed_total") == 4
        assert calls(front) == (4, 4, 0)
        assert front.metric("echo_call_seconds_total", service="db") >= 0.4
        assert front.metric("echo_request_duration_seconds_sum") >= 0.45


def test_a_fraction_of_a_call_is_a_chance():
    with tiers("{}", count=1.5) as (front, back):
        for _ in range(100):
            assert front.get("/work?ms=0").ok
        assert back.metric("echo_requests_completed_total") == pytest.approx(150, abs=25)  # five deviations


@pytest.mark.parametrize(
    ("client", "attempts"),
    [
        ("{}", 1),
        ("{retries: 2}", 3),
        ("{retries: 2, retry_on: [error, connect]}", 1),
        ("{retries: 9, timeout: 450ms, backoff: 0}", 2),
    ],
)
def test_a_call_that_times_out_is_retried_and_then_fails_the_request(client, attempts):
    with tiers(f"{{workload: {{wait_time: 10m, timeout: 300ms}}, client: {client}}}", count=2) as (front, back):
        assert front.get("/work?ms=1").status_code == 502
        assert calls(front) == (1, attempts, 1)
        back.wait_for("echo_requests_arrived_total", attempts)


def test_a_service_with_no_pod_is_a_failure_to_connect():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with tiers("{client: {retries: 2, retry_on: [connect]}}", port=closed.getsockname()[1]) as (front, _):
            assert front.get("/work?ms=1").status_code == 502
            assert calls(front) == (1, 3, 1)
