"""What the published methods share: they size for a CPU target, and some remember days of traffic."""

import math
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator
from statistics import median_low
from typing import Annotated, ClassVar

from pydantic import Field

from capsim.control import outlook
from capsim.control.estimates import CpuPerRequest
from capsim.control.policy import Decision, Observation, Policy, Service, Traffic
from capsim.control.published.averages import Averages
from capsim.settings import Count, Settings

TARGETS = (30, 40, 50, 60, 70, 80)
_KUBERNETES_TARGET = 80
_TICK = 15
_LONGEST_STEP = 300
"""Seconds. A longer one between two readings is a clock that jumped, or the end of an outage."""


class MethodSettings(Settings):
    # No method publishes one.
    target: Annotated[Count, Field(ge=1, le=100_000)] | None = None
    """CPU use in percent of the request. By default the autoscaler's, or else 80."""


class Method(Policy):
    source: ClassVar[str]
    """What it is an implementation of."""
    differs: ClassVar[str]
    """The chief difference, after that it only raises a floor."""
    interval, rate_windows = _TICK, (_TICK,)

    def __init__(self, service: Service, settings: MethodSettings, past: Averages | None = None) -> None:
        super().__init__(service, settings)
        self._target = settings.target or service.cpu_target or _KUBERNETES_TARGET
        cores = self._target / 100 * (service.cpu_request or service.cpu_limit or 1)
        self._cores_for_requests = max(cores - service.idle_cpu, cores / 100)
        self._cpu, self._recorded = CpuPerRequest(service.idle_cpu), past
        self._readings: deque[float] = deque(maxlen=3)
        self._time, self._ticks = -math.inf, 0

    def learn(self, history: Traffic) -> None:
        if self._recorded and history:
            # History stops at the warm-up, and three days less a minute would count as two.
            for time, rate in (*history, (max(history[-1][0], self.service.epoch), history[-1][1])):
                self._recorded.add(self.service.calendar_time(time), rate)

    def warnings(self) -> Iterator[str]:
        """What it lacks at time zero, once it has learnt the history."""
        yield from ()

    def decide(self, observation: Observation) -> Decision:
        self._ticks += 1
        if (rate := outlook.count(observation.rates[_TICK])) is None:
            return Decision(None, "no arrival rate")
        time, ready = observation.time, int(outlook.count(observation.ready_replicas) or 0)
        step, self._time = time - self._time, time
        self._readings.append(rate)
        confirmed = median_low(self._readings)  # one wrong reading would otherwise be remembered for days
        if self._recorded and len(self._readings) == 3 and 0 < step <= _LONGEST_STEP:
            self._recorded.add(self.service.calendar_time(time), confirmed)
        if (cpu := outlook.request_time(observation.cpu_per_request)) and confirmed:
            self._cpu.add(self._ticks * _TICK, cpu, confirmed, ready)
        if self._cpu.seconds is None:
            return Decision(None, "no request has completed yet") if rate else Decision(0, "no traffic")
        return self._size(rate, ready, self._cpu.seconds / self._cores_for_requests)

    @abstractmethod
    def _size(self, rate: float, ready: int, pods_per_rps: float) -> Decision:
        """`pods_per_rps` keeps each pod at the target."""


def rounded_up(pods: float) -> int:
    return max(0, math.ceil(round(pods, 6)))
