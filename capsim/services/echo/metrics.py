"""What echo tells Prometheus. Every series exists, at 0, from the start: `rate()` misses a series' first increments."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class _ProcessCpu(Collector):
    """The stock collector counts in ticks of 10 ms, which is several requests of a small pod."""

    def collect(self) -> Iterator[CounterMetricFamily]:
        yield CounterMetricFamily("process_cpu_seconds", "CPU time of the whole process.", time.process_time())


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = registry = CollectorRegistry()
        registry.register(_ProcessCpu())
        self.arrived = Counter("echo_requests_arrived", "Requests, counted when they arrive.", registry=registry)
        self.completed = Counter("echo_requests_completed", "Requests whose work was done.", registry=registry)
        dropped = Counter("echo_requests_dropped", "Requests whose work was not done.", ["reason"], registry=registry)
        self.client_gone = dropped.labels("client_gone")
        self.queue_full = dropped.labels("queue_full")
        self.work_cpu = Counter("echo_work_cpu_seconds", "CPU time of the work, less overhead.", registry=registry)
        self.backlog = Gauge("echo_backlog", "Requests waiting or in progress.", registry=registry)
        self.latency = Histogram(
            "echo_request_duration_seconds", "From arrival to completion.", buckets=_BUCKETS, registry=registry
        )
