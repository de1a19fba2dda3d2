"""What looks at the called services: their own accounts, and which of them holds the load's requests up."""

from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from capsim.records.cost import PodTiming, replica_seconds_of
from capsim.records.summary import CalledRun
from capsim.sim.service import SimulatedService
from capsim.sim.world import CallTimes


class _Delays(NamedTuple):
    """Of one row. The first two are mean seconds, beyond what they would be with no queue anywhere."""

    for_callers: float
    in_calls: float
    failures: int


class CallMeter:
    def __init__(self, services: Sequence[SimulatedService]) -> None:
        self._services = {service.spec.name: service for service in services}
        self._before = dict.fromkeys(self._services, CallTimes(0, 0, 0))
        self._counts = {name: Counter[str]() for name in self._services if name}

    def close_row(self) -> tuple[str, float]:
        """The service that is most to blame, and the milliseconds that the load's requests lost in their calls."""
        delays = {name: self._close_row(name) for name in self._services}
        culprit, lost_ms = self._worst_callee("", delays), round(1000 * delays[""].in_calls, 3)
        while self._only_passes_on(culprit, delays):
            culprit = self._worst_callee(culprit, delays)
        return culprit if lost_ms else "", lost_ms

    def runs(self, end: float) -> dict[str, CalledRun]:
        return {name: self._run(name, end) for name in self._counts}

    def _close_row(self, name: str) -> _Delays:
        spec, world, requests, failures = self._services[name].spec, self._services[name].world, 0, 0
        if name:
            requests, failures, *_ = ended = world.close_row()
            self._counts[name].update(requests=requests, retries=ended.retries, failures=failures)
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

    def _run(self, name: str, end: float) -> CalledRun:
        service, counts = self._services[name], self._counts[name]
        pods, p95_ms = service.deployment.timings(end), service.world.latencies().quantile_ms(0.95)
        return CalledRun(
            requests=counts["requests"],
            attempts=counts["requests"] + counts["retries"],
            error_ratio=counts["failures"] / counts["requests"] if counts["requests"] else None,
            p95_ms=p95_ms and round(p95_ms, 3),
            replica_seconds=replica_seconds_of(pods, end),
            peak_replicas=_peak(pods),
            pods=pods,
        )


def _peak(pods: Sequence[PodTiming]) -> int:
    served = [pod for pod in pods if pod.served]
    changes = [(pod.ready, 1) for pod in served] + [(pod.left, -1) for pod in served if pod.left is not None]
    return max(accumulate(change for _, change in sorted(changes)), default=0)
