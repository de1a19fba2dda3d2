"""The kernel's arrays and the calls on them: everything that happens between two control events."""

import math
from typing import NamedTuple

import numpy as np

from capsim.autoscalers.contract import Census
from capsim.records.histogram import MIDPOINTS, LatencyHistogram
from capsim.scenario.curve import LoadCurve
from capsim.scenario.load import Load
from capsim.scenario.service import ServiceSpec
from capsim.sim import limits
from capsim.sim.engine import Periodic, Streams
from capsim.sim.kernel import records
from capsim.sim.kernel.entry_points import load_kernel
from capsim.sim.kernel.records import BALANCER, FIRST_POD, NONE, SLACK, Arrays, Records, Traffic
from capsim.sim.requests import Requests

_ROUTINGS = {
    "random": records.RANDOM,
    "round-robin": records.ROUND_ROBIN,
    "least-request": records.LEAST_REQUEST,
    "shared-queue": records.SHARED_QUEUE,
    "sticky": records.STICKY,
}
_BLOCK = 1 << 14
"""Requests made at a time: few enough to stay in the processor's cache, and to let Ctrl-C in between."""
_BLOCK_PER_POD = 32
"""Every block visits every pod, so a large service gets larger blocks."""


def kernel_rules(service: ServiceSpec, metrics_phase: float) -> Records:
    workload, cluster = service.workload, service.cluster
    threads = workload.concurrency + (workload.intake_cpu > 0)
    cores = service.spare_cores if workload.cpu_limit else workload.cpu_ceiling - workload.idle_cpu
    throttles = threads > cores
    values = {
        "routing": _ROUTINGS[workload.routing],
        "serial": workload.concurrency == 1 and not throttles and workload.routing != "shared-queue",
        "concurrency": workload.concurrency,
        "queue_limit": workload.queue_limit,
        "overhead": workload.intake_cpu,
        "wait_time": workload.wait_time,
        "cfs_period": cluster.cfs_period,
        "quota": cores * cluster.cfs_period if throttles else math.inf,
        "idle_cpu": workload.idle_cpu,
        "startup_cpu": workload.startup_cpu,
        "boot_time": service.boot_time,
        "network_latency": cluster.network_latency,
        "patience": workload.timeout - cluster.network_latency + SLACK,
        "slo_latency": service.slo.latency + SLACK,
        "counted_from": cluster.network_latency - SLACK,
        "scrape_interval": cluster.scrape_interval,
        "sample_gap_min": cluster.kubelet_sample_min,
        "sample_gap_max": cluster.kubelet_sample_max,
        "metrics_resolution": cluster.metrics_resolution,
        "metrics_phase": metrics_phase,
        "cpu_initialization_period": cluster.hpa_cpu_initialization_period,
        "initial_readiness_delay": cluster.hpa_initial_readiness_delay,
    }
    return np.array([tuple(values[name] for name in records.RULES.names or ())], records.RULES)


class Scraped(NamedTuple):
    """What Prometheus and the API server answer. Rates are `sum(rate(...))` over one window; NaN is no result."""

    arrivals: float
    cpu: float
    completed: float
    latency: float
    series: int
    """The pods that have a rate."""
    backlog: float
    ready: int
    leaving: int
    """Deleted pods that are still Ready."""


class Ended(NamedTuple):
    """The requests that ended in one row."""

    requests: int
    failures: int
    slow: int
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None

    @property
    def slo_misses(self) -> int:
        return self.failures + self.slow


class World:
    def __init__(
        self, service: ServiceSpec, load: Load, curve: LoadCurve, streams: Streams, longest_window: float
    ) -> None:
        workload, cluster = service.workload, service.cluster
        self._kernel = load_kernel()
        self._requests = Requests(service, load, curve, streams)
        self._timeout = workload.timeout
        self._failures = 0
        self._milliseconds: list[float] = (np.append(MIDPOINTS, math.inf).clip(max=workload.timeout) * 1000).tolist()
        self.now = -load.warmup

        metrics_server = Periodic.with_random_phase(cluster.metrics_resolution, streams.cluster_timers)
        kept = limits.scrapes_kept(service, longest_window)
        self._arrays = Arrays(
            rules=kernel_rules(service, metrics_server.phase),
            progress=np.zeros(1, records.PROGRESS),
            tally=np.zeros(1, records.TALLY),
            pods=records.empty_slots(FIRST_POD),
            scrapes=np.zeros((FIRST_POD, kept), records.SCRAPE),
            ingress=np.zeros(kept),
            pool=np.zeros(1, records.REQUEST),
        )
        self._arrays.progress["now"] = self._arrays.tally["opened"] = self.now
        block = max(_BLOCK, _BLOCK_PER_POD * service.autoscaler.max_replicas)
        self._traffic = Traffic(
            arrived=np.empty(block),
            work=np.empty(block),
            draws=np.empty(block, np.uint32),
            endpoints=np.zeros(FIRST_POD, np.uint32),
            connections=np.zeros(workload.connections, records.CONNECTION),
            routes=np.empty(block, np.uint32),
            inbox=np.empty(block, records.ARRIVAL),
            inbox_ends=np.zeros(FIRST_POD, np.uint32),
        )
        balancer_scrapes = Periodic.with_random_phase(cluster.scrape_interval, streams.cluster_timers)
        self._arrays.progress["first_scrape"] = balancer_scrapes.next_from(self.now)
        if workload.routing == "shared-queue":
            balancer = self.pods[BALANCER]
            balancer["first_scrape"] = balancer["next_scrape"] = balancer_scrapes.next_from(self.now)
        self._room = 0
        self.pods_changed(FIRST_POD)
        self._next_block()

    @property
    def pods(self) -> Records:
        """A record for each slot. Call `pods_changed` after changing one."""
        return self._arrays.pods

    @property
    def quota(self) -> float:
        return float(self._arrays.rules["quota"][0])

    def reserve(self, slots: int) -> None:
        """Make `pods` at least this long."""
        if slots <= len(self.pods):
            return
        extra = max(slots - len(self.pods), len(self.pods) // 2, 16)
        pods = records.empty_slots(len(self.pods) + extra)
        scrapes = np.zeros((len(pods), self._arrays.scrapes.shape[1]), records.SCRAPE)
        pods[: len(self.pods)], scrapes[: len(self.pods)] = self.pods, self._arrays.scrapes
        self._arrays = self._arrays._replace(pods=pods, scrapes=scrapes)
        self._traffic = self._traffic._replace(
            endpoints=np.zeros(len(pods), np.uint32), inbox_ends=np.zeros(len(pods), np.uint32)
        )

    def pods_changed(self, slots_in_use: int) -> None:
        self._arrays = self._arrays._replace(by_age=self.pods["number"][:slots_in_use].argsort(kind="stable"))
        self._arrays.progress["slots"] = slots_in_use
        self._arrays.progress["endpoints_expire"] = -math.inf

    def advance(self, until: float) -> None:
        while not self._kernel.advance(self._arrays, self._traffic, until):
            self._next_block()
        self.now = until

    def let_requests_end(self, load_end: float) -> None:
        """Advance until every request has been answered or given up on."""
        self.advance(load_end + self._timeout + 1e-3)

    def read(self, window: float) -> Scraped:
        return Scraped._make(self._kernel.query(self._arrays, window))

    def cpu_census(self) -> Census:
        return Census._make(self._kernel.cpu_census(self._arrays))

    def rate_census(self, window: float) -> Census:
        return Census._make(self._kernel.rate_census(self._arrays, window))

    def gauge_census(self, window: float, only_waiting: bool) -> Census:
        return Census._make(self._kernel.gauge_census(self._arrays, window, only_waiting))

    def gauge_total(self, window: float, only_waiting: bool) -> float:
        return self._kernel.gauge_total(self._arrays, window, only_waiting)

    def ingress_rate(self, window: float) -> float:
        return self._kernel.ingress_rate(self._arrays, window)

    def arrivals(self) -> int:
        """So far, whether or not a pod took them."""
        return int(self._arrays.progress["arrivals"][0])

    def seconds_in_flight(self) -> float:
        return self._kernel.seconds_in_flight(self._arrays)

    def replica_seconds(self, start: float, end: float) -> float:
        return self._kernel.replica_seconds(self._arrays, start, end)

    def close_row(self) -> Ended:
        requests, failures, slow, p50, p95, p99 = self._kernel.close_row(self._arrays)
        self._failures += failures
        if not requests:
            return Ended(0, 0, 0, None, None, None)
        milliseconds = self._milliseconds
        return Ended(requests, failures, slow, milliseconds[p50], milliseconds[p95], milliseconds[p99])

    def latencies(self) -> LatencyHistogram:
        """Of all the rows closed so far."""
        return LatencyHistogram(self._timeout, self._arrays.tally["run_latencies"][0].copy(), self._failures)

    def _next_block(self) -> None:
        traffic = self._traffic
        self._requests.fill(traffic.arrived, traffic.work, traffic.draws)
        self._arrays.progress["next_request"] = 0
        self._ensure_room(len(traffic.arrived))

    def _ensure_room(self, block: int) -> None:
        """The kernel cannot allocate, so the pool must be able to take a whole block."""
        if self._room < block:  # it has assumed the worst since the last count
            held = sum(int(self.pods[name]["length"].sum()) for name in ("waiting", "working", "sleeping"))
            self._room = len(self._arrays.pool) - 1 - held
            if self._room < 4 * block:
                limits.check_backlog(held)
                # A little at a time: a search makes thousands of runs that never need a second block.
                self._grow_pool(max(block, len(self._arrays.pool) // 2))
        self._room -= block

    def _grow_pool(self, extra: int) -> None:
        old = self._arrays.pool
        pool = np.zeros(len(old) + extra, records.REQUEST)
        pool[: len(old)].view(np.uint8)[:] = old.view(np.uint8)  # as records, NumPy copies a field at a time
        pool["next"][len(old) :] = np.arange(len(old) + 1, len(pool) + 1)
        pool["next"][-1], pool["next"][NONE] = old["next"][NONE], len(old)
        self._arrays = self._arrays._replace(pool=pool)
        self._room += extra
