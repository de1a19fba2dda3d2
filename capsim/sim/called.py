"""What looks at called services and neighbours: their own accounts, and which one holds the load's requests up."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from capsim.records.cost import PodTiming, replica_seconds_of, unscheduled_seconds
from capsim.records.summary import CalledRun
from capsim.sim.service import SimulatedService
from capsim.sim.world import CallTimes, Ended


class _Delays(NamedTuple):
    """Of one row. The first two are mean seconds, beyond what they would be with no queue anywhere."""

    for_callers: float
    in_calls: float
    failures: int


class OtherServices:
    def __init__(
        self, services: Sequence[SimulatedService], neighbours: Sequence[SimulatedService], has_nodes: bool
    ) -> None:
        """The first of `services` takes the load, and calls the rest."""
        self.everyone, self.loaded, self._has_nodes = [*services, *neighbours], [services[0], *neighbours], has_nodes
        self._services = {service.spec.name: service for service in services}
        self._before = dict.fromkeys(self._services, CallTimes(0, 0, 0))
        self._counts = {one.spec.name: Counter[str]() for one in self.everyone[1:]}

    def close_row(self) -> tuple[str, float | None]:
        """The service that is most to blame, and the milliseconds that the load's requests lost in their calls."""
        if len(self._services) == 1:
            return "", None
        delays = {name: self._close_row(name) for name in self._services}
        culprit, lost_ms = self._worst_callee("", delays), round(1000 * delays[""].in_calls, 3)
        while self._only_passes_on(culprit, delays):
            culprit = self._worst_callee(culprit, delays)
        return culprit if lost_ms else "", lost_ms

    def runs(self, end: float) -> dict[str, CalledRun]:
        for neighbour in self.loaded[1:]:
            self._count(neighbour)
        return {one.spec.name: self._run(one, end) for one in self.everyone[1:]}

    def _count(self, service: SimulatedService) -> Ended:
        ended = service.world.close_row()
        self._counts[service.spec.name].update(
            requests=ended.requests, retries=ended.retries, failures=ended.failures, misses=ended.slo_misses
        )
        return ended

    def _close_row(self, name: str) -> _Delays:
        spec, world, requests, failures = self._services[name].spec, self._services[name].world, 0, 0
        if name:
            requests, failures, *_ = self._count(self._services[name])
        before, self._before[name] = self._before[name], world.call_times()
        waited, callers, calling = (new - old for new, old in zip(self._before[name], before, strict=True))
        return _Delays(
            waited / requests - spec.alone.unqueued_time - spec.cluster.network_latency if requests else 0,
            max(0, calling / callers - spec.calls_time) if callers else 0,
            failures,
        )

    def _only_passes_on(self, name: str, delays: dict[str, _Delays]) -> bool:
        """Whether its calls hold its workers twice as long as usual, or make most of its failures."""
        spec, own = self._services[name].spec, delays[name]
        failed_calls = sum(delays[call.service].failures for call in spec.workload.calls)
        return own.in_calls > spec.alone.unqueued_time or failed_calls > own.failures / 2 > 0

    def _worst_callee(self, name: str, delays: dict[str, _Delays]) -> str:
        calls = self._services[name].spec.workload.calls
        worst = max(calls, key=lambda one: (delays[one.service].failures, one.count * delays[one.service].for_callers))
        return worst.service

    def _run(self, service: SimulatedService, end: float) -> CalledRun:
        counts = self._counts[service.spec.name]
        has_slo = counts["requests"] and service in self.loaded
        pods, p95_ms = service.deployment.timings(end), service.world.latencies().quantile_ms(0.95)
        return CalledRun(
            requests=counts["requests"],
            attempts=counts["requests"] + counts["retries"],
            error_ratio=counts["failures"] / counts["requests"] if counts["requests"] else None,
            p95_ms=p95_ms and round(p95_ms, 3),
            replica_seconds=replica_seconds_of(pods, end),
            peak_replicas=_peak(pods),
            pods=pods,
            slo_miss_ratio=counts["misses"] / counts["requests"] if has_slo else None,
            unscheduled_seconds=unscheduled_seconds(pods, end) if self._has_nodes else None,
            evictions=sum(pod.evicted is not None for pod in pods) if self._has_nodes else None,
        )


def _peak(pods: Sequence[PodTiming]) -> int:
    served = [pod for pod in pods if pod.served]
    changes = [(pod.ready, 1) for pod in served] + [(pod.left, -1) for pod in served if pod.left is not None]
    return max(accumulate(change for _, change in sorted(changes)), default=0)
