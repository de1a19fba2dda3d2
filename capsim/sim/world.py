"""One service as the kernel has it: its pods' records, and what can be asked of them."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from capsim.autoscalers.contract import Census
from capsim.records.histogram import MIDPOINTS, LatencyHistogram
from capsim.scenario.service import ServiceSpec
from capsim.sim.kernel.entry_points import load_kernel
from capsim.sim.kernel.records import Arrays, Records
from capsim.sim.state import State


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
    failing: int = 0
    imbalance: float = math.nan
    """What the busiest pod takes, over the mean of the Ready ones."""


class Watched(Protocol):
    """What the controllers need of the kernel, or of the screening model."""

    @property
    def now(self) -> float: ...

    def advance(self, until: float) -> None: ...

    def read(self, window: float) -> Scraped: ...


class Ended(NamedTuple):
    """The requests that ended in one row."""

    requests: int
    failures: int
    slow: int
    retries: int
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None

    @property
    def slo_misses(self) -> int:
        return self.failures + self.slow


class CallTimes(NamedTuple):
    """Seconds so far. A call that failed counts as its client's whole patience."""

    waited: float
    """By those that called this service."""
    callers: int
    calling: float
    """Its own requests that have made their calls, and what those took."""


class World:
    def __init__(self, service: ServiceSpec, state: State, index: int = 0) -> None:
        self._kernel, self._state, self._index = load_kernel(), state, index
        self.advance, self.reserve = state.advance, state.reserve
        self._timeout = timeout = service.longest_wait
        self._failures = 0
        self._milliseconds: list[float] = (np.append(MIDPOINTS, math.inf).clip(max=timeout) * 1000).tolist()

    @property
    def now(self) -> float:
        return self._state.now

    @property
    def pods(self) -> Records:
        """A record for each slot. Call `pods_changed` after changing one."""
        return self._arrays.pods

    @property
    def quota(self) -> float:
        return float(self._arrays.rules["quota"][0])

    @property
    def next_arrival(self) -> float:
        """Infinite for a called service, where it is not known."""
        return math.inf if self._index else self._state.next_arrival

    def pods_changed(self, slots_in_use: int) -> None:
        self._state.pods_changed(self._index, slots_in_use)

    def route_through_activator(self, is_in_path: bool) -> None:
        self._arrays.progress["is_activator_in_path"] = is_in_path

    def let_requests_end(self, load_end: float) -> None:
        """Advance until every request has been answered or given up on."""
        self.advance(max(self.now, load_end + self._timeout + 1e-3))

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

    def unfinished(self) -> int:
        return self._kernel.unfinished(self._arrays)

    def restarts(self) -> int:
        return int(self._arrays.tally["restarts"][0])

    def call_times(self) -> CallTimes:
        return CallTimes(*(self._arrays.tally[name].item() for name in ("call_seconds", "callers", "calling_seconds")))

    def replica_seconds(self, start: float, end: float) -> float:
        return self._kernel.replica_seconds(self._arrays, start, end)

    def close_row(self) -> Ended:
        requests, failures, slow, retries, p50, p95, p99 = self._kernel.close_row(self._arrays)
        self._failures += failures
        if not requests:
            return Ended(0, 0, 0, 0, None, None, None)
        milliseconds = self._milliseconds
        return Ended(requests, failures, slow, retries, milliseconds[p50], milliseconds[p95], milliseconds[p99])

    def latencies(self) -> LatencyHistogram:
        """Of all the rows closed so far."""
        return LatencyHistogram(self._timeout, self._arrays.tally["run_latencies"][0].copy(), self._failures)

    @property
    def _arrays(self) -> Arrays:
        return self._state.arrays[self._index]
