"""Echo as a process on loopback. A long `wait_time` holds a request in progress, so nothing here races a clock."""

import os
import signal
import socket
import time
from contextlib import ExitStack

import pytest

from capsim.live.waiting import wait_until
from tests.services.echo.running import running_echo

FOR_EVER = 600


@pytest.fixture
def start_echo():
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(running_echo(**settings))


def status_of(connection):
    with connection, connection.makefile("rb") as answer:
        return int(answer.readline().split()[1])


@pytest.mark.slow
def test_cpu_time_and_latency_are_told_apart(start_echo):
    echo = start_echo(wait_time=0.3)
    assert echo.get("/work?ms=1").status_code == 200
    assert echo.metric("echo_request_duration_seconds_sum") >= 0.3
    assert 0 < echo.metric("echo_work_cpu_seconds_total") < 0.1
    assert echo.metric("echo_requests_completed_total") == 1


def test_bad_requests_are_refused_and_not_counted(start_echo):
    echo = start_echo()
    for query in ("", "?ms=", "?ms=abc", "?ms=-1", "?ms=nan", "?ms=inf", "?ms=1e9", "?ms=10001", "?ms=" + "9" * 400):
        assert echo.get(f"/work{query}").status_code == 400, query
    assert echo.get("/elsewhere").status_code == 404
    garbage = socket.create_connection(("127.0.0.1", echo.port), timeout=60)
    garbage.sendall(b"\x16\x03\x01 not http\r\n\r\n")
    assert status_of(garbage) == 400
    assert echo.metric("echo_requests_arrived_total") == 0


@pytest.mark.slow
def test_under_overload_arrivals_are_counted_probes_answer_and_the_queue_is_bounded(start_echo):
    echo = start_echo(wait_time=FOR_EVER, queue_limit=3)
    with ExitStack() as held:
        for _ in range(4):
            held.enter_context(echo.send("/work?ms=1"))
        echo.wait_for("echo_backlog", 4)
        assert echo.get("/work?ms=1").status_code == 503
        assert echo.get("/readyz").status_code == 200
        assert echo.metric("echo_requests_arrived_total") == 5
        assert echo.metric("echo_requests_completed_total") == 0
        assert echo.metric("echo_requests_dropped_total", reason="queue_full") == 1


@pytest.mark.slow
def test_work_whose_client_has_gone_is_dropped(start_echo):
    echo = start_echo(wait_time=0.1)
    echo.process.send_signal(signal.SIGSTOP)  # the kernel accepts, so the client has left before echo looks
    os.waitpid(echo.process.pid, os.WUNTRACED)
    echo.send("/work?ms=1").close()
    echo.process.send_signal(signal.SIGCONT)
    echo.wait_for("echo_requests_dropped_total", 1, reason="client_gone")
    assert echo.metric("echo_work_cpu_seconds_total") == 0


@pytest.mark.slow
def test_requests_overlap_only_up_to_the_concurrency(start_echo):
    echo = start_echo(wait_time=FOR_EVER, concurrency=2)

    def send(nth):
        """Gives a way to ask whether its work has been done."""
        before = echo.metric("echo_work_cpu_seconds_total")
        held.enter_context(echo.send("/work?ms=1"))
        echo.wait_for("echo_backlog", nth)
        return lambda: echo.metric("echo_work_cpu_seconds_total") > before

    with ExitStack() as held:
        for nth in (1, 2):
            wait_until(send(nth), 60, f"request {nth} was not taken up", interval=0.01)
        third_is_done = send(3)
        time.sleep(0.2)
        assert not third_is_done()


@pytest.mark.slow
def test_sigterm_turns_it_unready_but_it_still_serves(start_echo):
    echo = start_echo(shutdown=FOR_EVER)
    echo.process.terminate()
    wait_until(lambda: echo.get("/readyz").status_code == 503, 60, "still ready", interval=0.01)
    assert echo.get("/work?ms=1").status_code == 200


@pytest.mark.slow
def test_it_finishes_its_queue_before_it_exits(start_echo):
    echo = start_echo(wait_time=0.2, shutdown=0)
    connections = [echo.send("/work?ms=1") for _ in range(3)]
    echo.wait_for("echo_requests_arrived_total", 3)
    echo.process.terminate()
    assert list(map(status_of, connections)) == [200] * 3
    assert echo.process.wait(60) == 0
