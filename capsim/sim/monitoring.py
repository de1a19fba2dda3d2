"""The signals as the simulated cluster serves them: metrics-server for CPU and memory, and Prometheus for the rest."""

import math

from capsim.autoscalers.contract import Census, Signal
from capsim.errors import CapsimError
from capsim.scenario.service import ServiceSpec
from capsim.sim.kernel.records import FIRST_POD
from capsim.sim.world import World
from capsim.units import millicores


class SimulatedMonitoring:
    def __init__(self, service: ServiceSpec, world: World, longest_window: float) -> None:
        self._workload, self._world, self._longest_window = service.workload, world, longest_window
        self._has_queue = service.queue is not None

    def by_pod(self, signal: Signal, window: float = 0, container: str | None = None) -> Census | None:
        if signal is Signal.CPU:
            return self._cpu(container)
        if signal is Signal.MEMORY:
            return self._memory(container)
        if signal is Signal.RATE:
            return self._world.rate_census(window)
        return self._world.gauge_census(window, signal is Signal.BACKLOG)

    def total(self, signal: Signal, window: float = 0) -> float | None:
        if signal in (Signal.CPU, Signal.MEMORY):
            census = self.by_pod(signal)
            return census.usage / 1000 if census and census.ready else None
        if signal is Signal.RATE:
            return known(self._world.read(window).arrivals)
        return known(self._world.gauge_total(window, signal is Signal.BACKLOG and not self._has_queue))

    def at_ingress(self, window: float) -> float | None:
        return known(self._world.ingress_rate(window))

    def counted(self, signal: Signal) -> float:
        if signal is Signal.RATE:
            return self._world.arrivals()
        if signal is Signal.IN_FLIGHT:
            return self._world.seconds_in_flight()
        if signal is Signal.BACKLOG and self._has_queue:
            return self._world.unfinished()
        raise CapsimError(
            f"The autoscaler asked for a count of {signal.name}. Only RATE and IN_FLIGHT have one, and BACKLOG if the "
            "scenario has a queue."
        )

    def ready_pods(self) -> int:
        scraped = self._world.read(self._longest_window)
        return scraped.ready + scraped.leaving

    def _cpu(self, container: str | None) -> Census | None:
        workload = self._workload
        serves = container in (None, workload.container)
        sidecars = [sidecar for sidecar in workload.sidecars if container in (None, sidecar.name)]
        if not serves and not sidecars:
            return None
        ready, unready, missing, usage = self._world.cpu_census()
        usage = (usage if serves else 0) + ready * sum(millicores(sidecar.idle_cpu) for sidecar in sidecars)
        return Census(ready, unready, missing, usage)

    def _memory(self, container: str | None) -> Census | None:
        if (used := self._workload.memory_used(container)) is None:
            return None
        # metrics-server serves a pod's memory with its CPU. Start-up inflates only a CPU sample, so here just the
        # Pending pods are unready.
        trusted, unready, missing, _ = self._world.cpu_census()
        ready = trusted + unready - (pending := self._pending())
        return Census(ready, pending, missing, ready * round(used * 1000))

    def _pending(self) -> int:
        pods, now = self._world.pods[FIRST_POD:], self._world.now
        return int(((pods["created"] <= now) & (now < pods["deleted"]) & (now < pods["started"])).sum())


def known(value: float) -> float | None:
    return None if math.isnan(value) else value
