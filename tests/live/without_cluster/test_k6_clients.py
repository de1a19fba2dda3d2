"""Retries and kept connections: the real k6 against the real echo, on loopback."""

import itertools
import shutil
import socket
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from capsim.kube.client import Client
from capsim.live.k6 import Connections, Delivery, K6Load
from capsim.live.k6_runners import HostK6
from capsim.live.waiting import wait_until
from capsim.scenario.curve import LoadCurve
from tests.services.echo.running import running_echo

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("k6"), reason="k6 is not on the PATH")]
either_way = pytest.mark.parametrize("kept", [None, Connections(2)], ids=["new connections", "kept connections"])


def sending(port, rps, seconds, kept, per_attempt=10, **client):
    curve = LoadCurve(np.array([0.0, seconds]), np.full(2, float(rps)))
    request = {"url": f"http://127.0.0.1:{port}/work", "work": {"ms": 1}}
    return HostK6().send(K6Load(curve, request, per_attempt, 1, Client.model_validate(client), kept))


def samples_of(k6):
    k6.wait_for_end()
    samples, delivery = sorted(k6.take_samples()), k6.delivery()
    assert k6.has_summary
    assert delivery == Delivery(len(samples), dropped=0, lost=0, late=0)
    return samples


def sent(*arguments, **client):
    with sending(*arguments, **client) as k6:
        return samples_of(k6)


@contextmanager
def service(ports):
    """Gives each connection to the next of `ports`. Yields its own port, and the connections so far."""
    connections = []

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(4096):
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            for port in ports:
                connections.append(pair := (server.accept()[0], socket.create_connection(("127.0.0.1", port))))
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=accept, daemon=True).start()
        yield server.getsockname()[1], connections
        with suppress(OSError):
            server.shutdown(socket.SHUT_RDWR)
    for end in itertools.chain(*connections):
        end.close()


@either_way
@pytest.mark.parametrize(
    ("client", "attempts", "seconds"),
    [
        ({"retries": 2}, 3, 0.9),
        ({"retries": 2, "retry_on": ["error", "connect"]}, 1, 0.3),
        ({"retries": 9, "timeout": "500ms"}, 2, 0.5),
    ],
)
def test_a_timeout_is_retried_and_latency_covers_every_attempt(kept, client, attempts, seconds):
    with running_echo(wait_time=600) as echo:
        samples = sent(echo.port, 35, 0.1, kept, 0.3, **client)
        assert echo.metric("echo_requests_arrived_total") == 3 * attempts
    assert [(sample.attempts, sample.status) for sample in samples] == [(attempts, 0)] * 3
    assert all(seconds - 0.01 < sample.latency < seconds + 0.25 for sample in samples)


@either_way
def test_the_waits_are_uniform_and_double(kept):
    with running_echo(wait_time=600, queue_limit=0) as echo, echo.send("/work?ms=1"):
        echo.wait_for("echo_backlog", 1)
        samples = sent(echo.port, 100.5, 1, kept, retries=2, backoff="200ms", retry_on=["error"])
    assert {(sample.attempts, sample.status) for sample in samples} == {(3, 503)}
    latencies = [sample.latency for sample in samples]
    assert np.mean(latencies) == pytest.approx(0.1 + 0.2, abs=0.06)
    assert np.std(latencies) == pytest.approx(((0.2**2 + 0.4**2) / 12) ** 0.5, rel=0.3)


@either_way
def test_no_pod_is_a_failure_to_connect(kept):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        samples = sent(closed.getsockname()[1], 35, 0.1, kept, retries=2, retry_on=["connect"])
    assert [(sample.attempts, sample.status) for sample in samples] == [(3, 0)] * 3


@either_way
def test_a_retry_is_routed_afresh(kept):
    with (
        running_echo(wait_time=600) as stuck,
        running_echo() as sound,
        service(itertools.cycle([stuck.port, sound.port])) as (port, _),
    ):
        samples = sent(port, 1, 2.5, kept, 0.3, retries=1)
    assert all(sample.succeeded for sample in samples)
    assert samples[1].attempts == 2
    assert samples[1].latency > 0.3


def test_one_connection_carries_many_requests_at_once_and_on_time():
    with running_echo(wait_time=1, concurrency=50) as echo, service(itertools.repeat(echo.port)) as (port, opened):
        with sending(port, 40.5, 1, Connections(1)) as k6:
            samples = samples_of(k6)
        assert len(opened) == 1
    assert [sample.status for sample in samples] == [200] * 40
    assert all(1 <= sample.latency < 1.5 for sample in samples)
    lateness = np.array([sample.began for sample in samples]) - k6.started - np.arange(1, 41) / 40.5
    assert -0.003 < lateness.min() <= np.median(lateness) < 0.1


def test_a_new_pod_gets_its_share_as_connections_come_of_age():
    """Of four with an age of 2 s, one moves each half second. So the old pod has (4 + 3 + 2 + 1) / 16 of the load."""
    with (
        running_echo() as old,
        running_echo() as new,
        service(itertools.chain([old.port] * 4, itertools.repeat(new.port))) as (port, _),
    ):
        samples = sent(port, 80, 2, Connections(4, age=2))
        assert old.metric("echo_requests_arrived_total") == pytest.approx(160 * 10 / 16, abs=12)
    assert all(sample.succeeded for sample in samples)


@pytest.mark.parametrize(("end", "loses_requests"), [("terminate", False), ("kill", True)])
def test_a_connection_leaves_a_pod_that_goes(end, loses_requests):
    with (
        running_echo(wait_time=0.3, concurrency=20, shutdown=600) as old,
        running_echo() as new,
        service(itertools.chain([old.port], itertools.repeat(new.port))) as (port, _),
        sending(port, 20, 3, Connections(1)) as k6,
    ):
        wait_until(lambda: old.metric("echo_backlog") >= 2, 60, "no request came", interval=0.01)
        getattr(old.process, end)()
        samples = samples_of(k6)
        assert new.metric("echo_requests_completed_total") >= 20
    assert any(not sample.succeeded for sample in samples) == loses_requests


@pytest.mark.parametrize(("serves_abandoned", "completed"), [(False, 1), (True, 3)])
def test_a_request_that_is_given_up_on_a_kept_connection(serves_abandoned, completed):
    with running_echo(wait_time=0.6, serves_abandoned=serves_abandoned) as echo:
        sent(echo.port, 35, 0.1, Connections(1), 0.2)
        echo.wait_for("echo_backlog", 0)
        assert echo.metric("echo_requests_completed_total") == completed
