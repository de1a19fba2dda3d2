"""The recommended policy: it forecasts the peak until a pod could be Ready, and buys the pods that are worth their
price. docs/method/forecasting.md explains each part."""

import math
from typing import ClassVar

from capsim.control import outlook
from capsim.control.estimates import CpuPerRequest, LeadTime
from capsim.control.floor import FloorRule
from capsim.control.forecasting import ForecasterName
from capsim.control.forecasting.lookout import Lookout
from capsim.control.outlook import Outlook
from capsim.control.pod_queues import MISS_PENALTIES, Demand, MissPenalty, PodQueues
from capsim.control.policy import Decision, Observation, Policy, Service, Traffic
from capsim.control.queries import readable_window
from capsim.settings import Duration, Settings

_DRAIN_TIME = 20
"""Seconds in which a backlog is to be worked off."""
_HALF_THE_TICKS = 10
"""Seconds by which the usual delay of a delivery is under its longest."""
_SLOW_START = 600
"""Seconds of start-up at which the reluctance to add or drop a pod is at its most."""


class AdaptiveSettings(Settings):
    miss_penalty: MissPenalty | None = None
    """An SLO miss is worth the pod time of this many requests. Higher buys fewer misses with more pods. By default 4
    over the share of misses allowed: 80 for a p95."""
    direct: bool = True
    """With a floor, scale the Deployment up at once, and not at the HPA's next sync."""
    hold: Duration = 20
    """How long a pod is kept after it was last wanted, in place of `scaler.down_delay`."""
    forecaster: ForecasterName | None = None
    """A forecaster to use besides its own. The higher forecast is taken."""


class Adaptive(Policy):
    settings_model = AdaptiveSettings
    search_space: ClassVar = {"miss_penalty": MISS_PENALTIES, "hold": ("0s", "20s", "1m", "2m", "5m")}
    holds_floor = True

    def __init__(self, service: Service, settings: AdaptiveSettings) -> None:
        super().__init__(service, settings)
        self._window = readable_window(0, service.scrape_interval)
        self.interval, self.rate_windows = service.scrape_interval, (self._window,)
        self.scales_directly = settings.direct and not service.is_followed
        self._lookout = Lookout(service, self._window, self.interval)
        self._other = Outlook(settings.forecaster, service, self.interval) if settings.forecaster else None
        self._queues: PodQueues | None = None
        self._time, self._count = -math.inf, 0
        self._start_afresh()

    def learn(self, history: Traffic) -> None:
        self._lookout.learn(history)
        if self._other:
            self._other.learn(history)

    def decide(self, observation: Observation) -> Decision:
        if (rate := outlook.count(observation.rates[self._window])) is None:
            return Decision(None, "no arrival rate")
        time, service, ready = observation.time, self.service, outlook.count(observation.ready_replicas)
        # Up to two requests a slot, one running and one waiting, are the ordinary state of a queue.
        backlog = max(0.0, (outlook.count(observation.backlog) or 0) - 2 * service.concurrency * (ready or 0))
        if backlog and not rate:
            # The backlog alone would buy too few pods, and the HPA would wait for their metrics before adding more.
            return Decision(None, "the rate reads zero while requests queue")
        if time < self._time:  # the clock was wrong, and all that it dated would outstay its window
            self._start_afresh()
        self._time, lead = time, self._lead_time(observation)
        # Starting pods use CPU and complete nothing, so each one asked for would be a reason to ask for more.
        is_telling = self._cpu.seconds is None or not self._lead.are_starting(time, lead)
        if (cpu := outlook.request_time(observation.cpu_per_request)) and rate and is_telling:
            self._cpu.add(time, cpu, rate, ready or 0)
        keep, add = self._forecast(time, rate, lead, backlog)
        if self._cpu.seconds is None:
            return Decision(None, "no request has completed yet") if rate else Decision(0, "no traffic")

        if (
            self.is_heeded and ready and abs(self._count - ready) <= service.tolerance * ready
        ):  # the HPA has not followed
            self._count = round(ready)
        wanted = self._queues_for(self._cpu.seconds).next_count(self._count, keep, add)
        count = self._hold.update(time, wanted, base=0, ceiling=max(service.max_replicas, wanted))
        self._count = min(max(count, service.min_replicas), service.max_replicas)
        self._lead.add(time, self._count if self.is_heeded else 0, ready)
        reason = (
            f"{rate:.1f} req/s now, {add.rate:.1f} in {lead:.0f} s and at worst {add.high:.1f}, "
            f"{keep.rate:.1f} until then, "
            f"{self._cpu.seconds * 1000:.1f} ms a request"
            f"{f', {backlog:.0f} queued' if backlog >= 1 else ''}{', holding' if count > wanted else ''}"
            f"{'' if self._lookout.has_record else ', by trend alone'}"
        )
        return Decision(count, reason, count if self.scales_directly else None)

    def _start_afresh(self) -> None:
        self._cpu, self._lead = CpuPerRequest(self.service.idle_cpu), LeadTime()
        self._hold = FloorRule(max(0, self.settings.hold - self.interval))

    def _lead_time(self, observation: Observation) -> float:
        """Until the next decision, and from that until its pods take requests."""
        delivery = 0 if self.scales_directly else max(self.service.floor_delay - _HALF_THE_TICKS, 0)
        stated = self.interval + delivery + outlook.startup(observation)
        # Pods that came sooner found a node, which the next may not. And a measure is only as exact as the interval.
        return measured if (measured := self._lead.seconds(stated)) > stated + 1.5 * self.interval else stated

    def _forecast(self, time: float, rate: float, lead: float, backlog: float) -> list[Demand]:
        ahead = self._lookout.see(time, rate, lead)
        least = 0.0
        if self._other:
            self._other.see(time, rate, rate)
            least = self._other.forecast(lead)
        # A pod is paid for while it starts, so the longer that takes, the surer it has to be to add or drop one.
        reluctance, draining = 1 + min(lead / _SLOW_START, 1), backlog / _DRAIN_TIME
        return [
            Demand(min(max(one.rate, least) + draining, outlook.HIGHEST_RATE), one.spread * factor, one.shape)
            for one, factor in zip(ahead, (reluctance, 1 / reluctance), strict=True)
        ]

    def _queues_for(self, cpu: float) -> PodQueues:
        cpu = float(f"{cpu:.3g}")  # so that the queues are seldom worked out again
        if self._queues is None or cpu != self._queues.cpu_per_request:
            self._queues = PodQueues(self.service, cpu, self.settings.miss_penalty)
        return self._queues
