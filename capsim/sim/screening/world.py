"""The model's arrays, as the Deployment that an autoscaler scales and the monitoring that it reads."""

import math
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import numpy as np

from capsim.autoscalers.contract import Census, Signal
from capsim.control.queueing import Work
from capsim.kube.workload import Warmup
from capsim.records.cost import price_of_replicas
from capsim.records.rows import row_ends
from capsim.records.summary import Score, worst_window
from capsim.scenario.arms import Run
from capsim.scenario.curve import Floats, LoadCurve
from capsim.scenario.service import ServiceSpec
from capsim.sim.engine import Periodic, Streams
from capsim.sim.kernel import cohort_signals, cohorts
from capsim.sim.kernel.cohorts import Model
from capsim.sim.kernel.jit import Compiler
from capsim.sim.kernel.records import Records
from capsim.sim.monitoring import known
from capsim.sim.screening.steady import pod_states
from capsim.sim.service import opening_replicas
from capsim.sim.steady import pod_throughput, unwatched
from capsim.sim.world import Scraped
from capsim.units import millicores

_MOST_COHORTS = 128


class ModelKernel:
    def __init__(self) -> None:
        model = Model(
            rules=np.empty(0, cohorts.RULES),
            progress=np.empty(0, cohorts.PROGRESS),
            cohorts=np.empty(0, cohorts.COHORT),
            states=np.empty((0, 0), cohorts.STATE),
            seconds=np.empty(0, cohorts.SECOND),
            counters=np.empty(0, cohorts.COUNTERS),
            windows=np.empty((0, 0)),
        )
        entry_point = Compiler("screening model").entry_point
        self.advance = entry_point(cohorts.advance, model, 0.0)
        self.scale = entry_point(cohorts.scale, model, 0, 0.0, 0.0)
        self.cpu_census = entry_point(cohort_signals.cpu_census, model)
        self.rate_census = entry_point(cohort_signals.rate_census, model, 0.0)
        self.in_flight_census = entry_point(cohort_signals.in_flight_census, model, 0.0)
        self.query = entry_point(cohort_signals.query, model, 0.0)
        self.at_ingress = entry_point(cohort_signals.at_ingress, model, 0.0)
        self.counted = entry_point(cohort_signals.counted, model)


load_model_kernel = cache(ModelKernel)


class ModelWorld:
    def __init__(self, run: Run, streams: Streams, longest_window: float) -> None:
        scenario, curve, service = run.arm.scenario, run.arm.curve, run.arm.scenario.service
        if service.workload.routing == "sticky":  # its steady states would be one draw of the imbalance
            service = service._replace(workload=service.workload.changed(routing="random"))
        self._kernel, self._workload = load_model_kernel(), service.workload
        self._scenario, self._duration, self._window = run.arm.scenario, curve.duration, service.slo.window
        is_even, warmup = scenario.load.arrivals == "even", math.ceil(scenario.load.warmup)
        phase = Periodic.with_random_phase(service.cluster.metrics_resolution, streams.cluster_timers).phase
        rules = _rules(service, -warmup, self._window or curve.duration, phase)
        self._model = Model(
            rules=rules,
            progress=np.zeros(1, cohorts.PROGRESS),
            cohorts=np.zeros(_MOST_COHORTS, cohorts.COHORT),
            states=pod_states(unwatched(service), is_even),
            seconds=_seconds(_Traffic(curve.identity, curve), warmup, is_even, run.seed),
            counters=np.zeros(1 << int(longest_window + rules["settled_after"][0]).bit_length(), cohorts.COUNTERS),
            windows=np.zeros((len(row_ends(curve.duration, self._window or curve.duration)), 2)),
        )
        self._sidecar_millicores = {one.name: millicores(one.idle_cpu) for one in self._workload.sidecars}
        self.now, self.replicas = -float(warmup), 0
        self._scalings, self._startup_time = [(-math.inf, 0)], service.startup_time
        lead = service.startup_time + service.cluster.endpoint_delay + 1e-6
        self.scale(opening_replicas(run.arm, service), self.now - lead)

    def advance(self, until: float) -> None:
        self._kernel.advance(self._model, until)
        self.now = until

    def scale(self, replicas: int, now: float) -> None:
        if replicas != self.replicas:
            self._kernel.scale(self._model, replicas - self.replicas, now, self._duration)
            self.replicas = replicas
            self._scalings.append((now, replicas))

    def ready_at(self, times: Floats) -> Floats:
        """The youngest pods go first, so those that are Ready are the fewest replicas within a start-up time."""
        scaled, replicas = np.array([*self._scalings, (math.inf, 0)]).T
        spans = np.searchsorted(scaled, np.column_stack([times - self._startup_time, times]), "right") - [1, 0]
        return np.asarray(np.minimum.reduceat(replicas, spans.astype(int).ravel())[::2])

    def score(self) -> Score:
        self.advance(self._duration + 1)
        progress, windows = self._model.progress[0], self._model.windows
        requests, misses = windows.sum(axis=0).tolist()
        worst = min(1.0, worst_window(windows.tolist(), self._duration, self._window))
        seconds, starts = round(float(progress["replica_seconds"]), 3), int(progress["pod_starts"])
        cost = price_of_replicas(self._scenario, seconds)
        return Score(round(requests), round(min(misses, requests)), seconds, starts, worst, cost)

    @property
    def longest_overload(self) -> float:
        """The most seconds on end for which a probe might have failed."""
        return float(self._model.progress[0]["longest_overload"])

    def read(self, window: float) -> Scraped:
        return Scraped(*self._kernel.query(self._model, window))

    def by_pod(self, signal: Signal, window: float = 0, container: str | None = None) -> Census | None:
        if signal is Signal.RATE:
            return Census._make(self._kernel.rate_census(self._model, window))
        if signal is Signal.IN_FLIGHT:
            return Census._make(self._kernel.in_flight_census(self._model, window))
        ready, unready, missing, usage = self._kernel.cpu_census(self._model)
        if signal is Signal.MEMORY:
            used, pending = self._workload.memory_used(container), self._kernel.rate_census(self._model, 0.0)[1]
            ready += unready - pending
            return None if used is None else Census(ready, pending, missing, ready * round(used * 1000))
        sidecars = self._sidecar_millicores
        if container is None:
            return Census(ready, unready, missing, usage + ready * sum(sidecars.values()))
        if container == self._workload.container:
            return Census(ready, unready, missing, usage)
        return Census(ready, unready, missing, ready * sidecars[container]) if container in sidecars else None

    def total(self, signal: Signal, window: float = 0) -> float | None:
        if signal is Signal.RATE:
            return known(self._kernel.query(self._model, window)[0])
        census = self.by_pod(signal, window)
        return census.usage / 1000 if census and census.ready else None

    def ready_pods(self) -> int:
        return self._kernel.query(self._model, 0.0)[6]

    def at_ingress(self, window: float) -> float | None:
        return self._kernel.at_ingress(self._model, window)

    def counted(self, signal: Signal) -> float:
        return self._kernel.counted(self._model)[signal is Signal.IN_FLIGHT]


def _rules(service: ServiceSpec, start: float, window: float, metrics_phase: float) -> Records:
    workload, cluster = service.workload, service.cluster
    low, high = cluster.kubelet_sample_min, cluster.kubelet_sample_max
    variation = Work(workload.distribution, workload.variation).relative_deviation
    warmup = workload.warmup or Warmup(factor=1)
    cold = service._replace(workload=workload.changed(service_time=workload.service_time * warmup.factor))
    values: dict[str, Any] = {
        "start": start,
        "window": window,
        "pending_time": service.pending_time,
        "startup_time": service.startup_time,
        "boot_time": service.boot_time,
        "endpoint_delay": cluster.endpoint_delay,
        "shutdown": min(workload.shutdown, workload.grace_period),
        "grace_period": workload.grace_period,
        "settled_after": service.startup_time
        + cluster.endpoint_delay
        + max(2 * cluster.scrape_interval + cluster.discovery_interval, 2 * cluster.metrics_resolution + high),
        "throughput": pod_throughput(service),
        "long_queue": _long_queue(service),
        "service_time": workload.service_time + workload.answer_cpu,
        "overhead": workload.intake_cpu,
        "work_noise": math.hypot(workload.cpu_per_request, workload.service_time * variation),
        "most_cpu": min(workload.cpu_ceiling - workload.idle_cpu, workload.running_threads + (workload.intake_cpu > 0)),
        "idle_cpu": workload.idle_cpu,
        "startup_cpu": workload.startup_cpu,
        "scrape_interval": cluster.scrape_interval,
        "first_scrape": service.pending_time + max(cluster.discovery_interval / 2, service.boot_time),
        "metrics_resolution": cluster.metrics_resolution,
        "metrics_phase": metrics_phase,
        "sample_age": (low**2 + low * high + high**2) / (3 * (low + high)),  # of a renewal process, at a random time
        "cpu_initialization_period": cluster.hpa_cpu_initialization_period,
        "warmup_time": warmup.time,
        "cold_cpu": workload.service_time * (warmup.factor - 1),
        "cold_load": pod_throughput(service) / pod_throughput(cold) - 1,
        "shunning": {"shared-queue": 1, "least-request": 0.5}.get(workload.routing, 0),  # the half is fitted
        "is_pooled": workload.routing in ("least-request", "shared-queue"),
    }
    return np.array([tuple(values[name] for name in cohorts.RULES.names or ())], cohorts.RULES)


def _long_queue(service: ServiceSpec) -> float:
    """A third of one that fails a probe, since the model has only the mean of queues that wander."""
    workload, timeout = service.workload, min((one.timeout_seconds for one in service.probes if one), default=math.inf)
    return (workload.concurrency + min(workload.queue_limit, timeout * pod_throughput(service))) / 3


@dataclass(frozen=True)
class _Traffic:
    """A curve as the key of a cache. A worker gets a new copy of it with every run."""

    identity: str
    curve: LoadCurve = field(compare=False)


@lru_cache(maxsize=4)
def _means(traffic: _Traffic, warmup: int) -> Records:
    curve = traffic.curve
    totals = curve.with_bursts().requests_until(np.arange(math.ceil(curve.duration) + 1))
    return np.asarray(np.r_[np.full(warmup, curve.opening_rps), np.diff(totals).clip(0)])


@lru_cache(maxsize=6)
def _seconds(traffic: _Traffic, warmup: int, is_even: bool, seed: int) -> Records:
    means, random = _means(traffic, warmup), Streams(seed).arrivals
    seconds = np.empty(len(means), cohorts.SECOND)
    seconds["mean"], seconds["deviate"] = means, random.standard_normal(len(means))
    seconds["count"] = means if is_even or traffic.curve.log else random.poisson(means)
    return seconds
