"""Calls to another echo, each attempt on a new connection. Only echo's settings say where to, never a request."""

import math
import random
import socket
import time

from prometheus_client import CollectorRegistry, Counter, Histogram

from capsim.services.echo import MAX_WORK_MS, CallConfig

_BUCKETS = tuple(round(0.002 * 2 ** (step / 2), 4) for step in range(31))


class CallMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, meaning: str) -> Counter:
            return Counter(name, meaning, ["service"], registry=registry)

        self.attempts = counter("echo_call_attempts", "Attempts of the calls that have ended.")
        self.failed = counter("echo_calls_failed", "Calls whose last attempt failed.")
        self.seconds = counter("echo_call_seconds", "Time for which calls held a worker.")
        meaning = "Over all attempts. A failure counts as the longest wait."
        self.latency = Histogram(
            "echo_call_duration_seconds", meaning, ["service"], buckets=_BUCKETS, registry=registry
        )


class Callee:
    def __init__(self, config: CallConfig, metrics: CallMetrics) -> None:
        self._config = config
        self._attempts, self._failed, self._seconds = (
            counter.labels(config.service) for counter in (metrics.attempts, metrics.failed, metrics.seconds)
        )
        self._latency = metrics.latency.labels(config.service)

    def call_for_a_request(self) -> bool:
        """Whether all its calls succeeded. The first to fail ends them."""
        whole, chance = divmod(self._config.times, 1)
        return all(self._call() for _ in range(int(whole) + (random.random() < chance)))

    def _call(self) -> bool:
        config, began = self._config, time.monotonic()
        request = b"GET /work?ms=%.4f HTTP/1.1\r\nHost: echo\r\n\r\n" % min(self._work_ms(), MAX_WORK_MS)
        deadline, waits, attempts = began + config.longest_wait, iter(config.backoffs), 1
        failure = self._attempt(request, min(config.timeout, config.longest_wait))
        while failure in config.retry_on and (longest := next(waits, None)) is not None:
            time.sleep(max(0, min(random.uniform(0, longest), deadline - time.monotonic())))
            if (left := deadline - time.monotonic()) <= 0:
                break
            attempts += 1
            failure = self._attempt(request, min(config.timeout, left))
        took = time.monotonic() - began
        self._attempts.inc(attempts)
        self._seconds.inc(took)
        self._latency.observe(config.longest_wait if failure else took)
        if failure:
            self._failed.inc()
        return not failure

    def _work_ms(self) -> float:
        config = self._config
        mean = config.service_time * 1000
        if config.distribution == "exponential":
            return random.expovariate(1 / mean)
        if config.distribution == "lognormal":
            sigma = math.sqrt(math.log(1 + config.variation**2))
            return mean * random.lognormvariate(-(sigma**2) / 2, sigma)
        return mean

    def _attempt(self, request: bytes, timeout: float) -> str | None:
        """How it failed, in the words of `retry_on`."""
        deadline = time.monotonic() + timeout
        try:
            with socket.socket() as connection:
                connection.settimeout(timeout)
                connection.connect((self._config.host, self._config.port))
                connection.sendall(request)
                connection.settimeout(max(1e-6, deadline - time.monotonic()))
                answer = connection.recv(1024)  # echo writes a whole answer at once
        except TimeoutError:
            return "timeout"
        except OSError:
            return "connect"
        return None if answer.startswith(b"HTTP/1.1 200") else "error" if answer else "connect"
