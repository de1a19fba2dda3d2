"""What looks at a simulated service and changes nothing: a policy's observations, and the rows."""

import math
from collections.abc import Sequence
from typing import Protocol

from capsim.control.policy import Decision, Observation
from capsim.control.queries import readable_window
from capsim.control.queueing import plain_sum
from capsim.records.rows import ROW_SECONDS, Row, measured_rate_window, offered_rates, row_ends
from capsim.scenario.arms import Arm
from capsim.sim.called import OtherServices
from capsim.sim.engine import Timer, fire_next
from capsim.sim.monitoring import known
from capsim.sim.service import SimulatedService
from capsim.sim.world import Watched


class SimulatedPredictor(Timer):
    """It looks every `interval` seconds, at rates over `rate_windows`."""

    def __init__(
        self, arm: Arm, world: Watched, interval: float, rate_windows: tuple[float, ...], phase: float
    ) -> None:
        self._world, self._epoch, self._startup = world, arm.curve.epoch, arm.scenario.time_to_ready
        scrape = arm.scenario.cluster.scrape_interval
        self._windows = {window: readable_window(window, scrape) for window in sorted(rate_windows)}
        self._longest_window, self._interval, self._looks = max(self._windows.values()), interval, 0
        # A window that is still filling would look like a ramp.
        self.due = self._first_look = self._longest_window - arm.scenario.load.warmup + interval * phase

    def fire(self, now: float) -> None:
        self._world.advance(now)
        self._looks += 1
        self.due = self._first_look + self._looks * self._interval

    def observe(self) -> Observation:
        world = self._world
        scraped = world.read(self._longest_window)
        rates = {
            asked: known((scraped if window == self._longest_window else world.read(window)).arrivals)
            for asked, window in self._windows.items()
        }
        completed = scraped.completed
        return Observation(
            self._epoch + world.now,
            rates,
            scraped.cpu / completed if completed else None,
            scraped.latency / completed if completed else None,
            known(scraped.backlog),
            scraped.ready,
            self._startup,
        )


class WorkMeter(Timer):
    """Counts CPU time, completed requests and restarts from time zero, which leaves the warm-up out."""

    def __init__(self, service: SimulatedService) -> None:
        self._service, self.due = service, 0.0
        self._at_zero: tuple[float, int] | None = None
        self._at_end: tuple[float, int] | None = None
        self._restarts = 0

    def fire(self, now: float) -> None:
        self._service.world.advance(now)
        self._at_zero, self.due = self._service.deployment.work_done(), math.inf

    def stop(self) -> None:
        self._at_end = self._service.deployment.work_done()
        self._restarts = self._service.world.restarts()

    def restarts(self) -> int | None:
        if self._service.spec.probes[1] is None:
            return None
        return self._service.world.restarts() if self._at_end is None else self._restarts

    def cpu_per_request(self, end: float) -> float | None:
        if self._at_zero is None:
            return None
        deployment = self._service.deployment
        (cpu, completed), (cpu_before, completed_before) = self._at_end or deployment.work_done(), self._at_zero
        pods = deployment.timings(end)
        ready_seconds = plain_sum(pod.seconds_alive(max(pod.ready, 0), end) for pod in pods if pod.ready is not None)
        cpu += self._service.spec.workload.idle_cpu * ready_seconds
        return (cpu - cpu_before) / (completed - completed_before) if completed > completed_before else None


class NodeCounts(Protocol):
    @property
    def ready(self) -> int: ...

    @property
    def booting(self) -> int: ...


class RowSampler(Timer):
    """It closes a row every five seconds, or with `few_rows` at the end of each of the SLO's windows.

    The last ends the run.
    """

    row: Row

    def __init__(
        self,
        arm: Arm,
        others: OtherServices,
        controllers: Sequence[Timer],
        nodes: NodeCounts | None,
        meter: WorkMeter,
        few_rows: bool,
    ) -> None:
        service, self._others, self._controllers, self._nodes = others.loaded[0], others, controllers, nodes
        self._service, self._meter, curve, workload = service, meter, arm.curve, service.spec.workload
        length = (arm.scenario.slo.window or curve.duration) if few_rows else ROW_SECONDS
        self._ends, self._offered = row_ends(curve.duration, length), offered_rates(curve, length)
        self._window = measured_rate_window(service.spec.cluster.scrape_interval)
        self._pod_request, self._cpu_target = workload.cpu_requested() or 0, service.spec.autoscaler.cpu_target
        self._sidecar_cpu = plain_sum(sidecar.idle_cpu for sidecar in workload.sidecars)
        self._rows = self._evictions = 0
        self.elapsed, self.due = 0.0, self._ends.item(0)
        self.decision = Decision(None, "")
        """The policy's latest."""

    def fire(self, now: float) -> None:
        world, deployment, loop = self._service.world, self._service.deployment, self._service.loop
        world.advance(now)
        scraped = world.read(self._window)
        replica_seconds = world.replica_seconds(self.elapsed, now)
        offered = self._offered.item(self._rows)
        evicted_before, self._evictions = self._evictions, deployment.evictions
        floor, desired, reason, pending = loop.floor, loop.desired, loop.reason, deployment.pending(now)
        ready_nodes, booting_nodes = (self._nodes.ready, self._nodes.booting) if self._nodes else (None, None)
        self._rows += 1
        self.elapsed = now
        if self._rows < len(self._ends):
            self.due = self._ends.item(self._rows)
        else:
            self.due = math.inf
            self._meter.stop()
            self._let_requests_end(now)
        dependency, dependency_ms = self._others.close_row()
        requests, failures, slow, retries, p50_ms, p95_ms, p99_ms = world.close_row()
        requested = scraped.series * self._pod_request
        self.row = Row(
            elapsed_s=now,
            offered_rps=offered,
            rps=known(scraped.arrivals),
            p50_ms=p50_ms,
            p95_ms=p95_ms,
            p99_ms=p99_ms,
            error_ratio=failures / requests if requests else None,
            cpu_utilization=(scraped.cpu + scraped.series * self._sidecar_cpu) / requested if requested else None,
            predicted_replicas=self.decision.floor,
            floor_replicas=floor,
            desired_replicas=desired,
            ready_replicas=scraped.ready,
            requests=requests,
            errors=failures,
            slo_misses=failures + slow,
            replica_seconds=replica_seconds,
            reason=str(reason),
            policy_reason=self.decision.reason,
            cpu_target_percent=self._cpu_target,
            pending_replicas=pending,
            evictions=self._evictions - evicted_before,
            attempts=requests + retries,
            backlog=known(scraped.backlog),
            imbalance=known(scraped.imbalance),
            failing_replicas=scraped.failing,
            dependency=dependency,
            dependency_ms=dependency_ms,
            ready_nodes=ready_nodes,
            booting_nodes=booting_nodes,
        )

    def _let_requests_end(self, load_end: float) -> None:
        """What is held for pods that do not exist yet needs the autoscalers to go on."""
        loaded = self._others.loaded
        if any(one.spec.queue or one.spec.has_activator for one in self._others.everyone):
            last = load_end + max(one.spec.longest_wait for one in loaded)
            all_arrived = load_end + self._service.spec.cluster.network_latency
            while (due := min(timer.due for timer in self._controllers)) < last:
                for one in loaded:
                    one.world.advance(due)
                if due > all_arrived and not any(one.world.unfinished() for one in loaded):
                    break
                fire_next(self._controllers)
        for one in loaded:
            one.world.let_requests_end(load_end)
