"""Tracks the rate, looks as far ahead as pods take to start, and buys the pods that are worth their price."""

import math
from typing import ClassVar

from capsim.control import outlook
from capsim.control.adaptive.estimates import CpuPerRequest, LeadTime, Shortfall
from capsim.control.adaptive.tracking import RateTracker
from capsim.control.floor import FloorRule
from capsim.control.forecasting import ForecasterName
from capsim.control.outlook import Outlook
from capsim.control.pod_queues import MISS_PENALTIES, MissPenalty, PodQueues
from capsim.control.policy import Decision, Observation, Policy, Service, Traffic
from capsim.control.queries import readable_window
from capsim.settings import Duration, Settings

_DRAIN_TIME = 20
"""Seconds in which a backlog is to be worked off."""
_HALF_A_TICK = 7.5
"""The mean wait for the HPA to act on a floor."""
_LONGEST_TREND = 90
"""Seconds. A slope read off the last few scrapes says nothing further ahead."""


class AdaptiveSettings(Settings):
    miss_penalty: MissPenalty
    direct: bool = True
    """Scale the Deployment up at once. If false it only raises the floor, and the HPA follows at its next tick."""
    hold: Duration = 20
    """How long a pod is kept after it was last wanted, in place of `scaler.down_delay`."""
    forecaster: ForecasterName = "seasonal"
    """What looks beyond the current trend. The higher of the two forecasts is taken."""


class Adaptive(Policy):
    settings_model = AdaptiveSettings
    search_space: ClassVar = {"miss_penalty": MISS_PENALTIES, "hold": ("0s", "20s", "1m", "2m", "5m")}
    holds_floor = True

    def __init__(self, service: Service, settings: AdaptiveSettings) -> None:
        super().__init__(service, settings)
        self._window = readable_window(0, service.scrape_interval)
        self.interval, self.rate_windows = service.scrape_interval, (self._window,)
        self.scales_directly = settings.direct
        self._outlook = Outlook(settings.forecaster, service, self.interval)
        self._queues: PodQueues | None = None
        self._time = -math.inf
        self._start_afresh()

    def learn(self, history: Traffic) -> None:
        self._outlook.learn(history)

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
        self._time, tracker = time, self._tracker
        tracker.add(time, rate)
        waiting = self.interval + (0 if self.scales_directly else _HALF_A_TICK)
        lead = self._lead.seconds(stated=waiting + outlook.startup(observation))
        # Starting pods use CPU and complete nothing, so each one asked for would be a reason to ask for more.
        is_telling = self._cpu.seconds is None or not self._lead.are_starting(time, lead)
        if (cpu := outlook.request_time(observation.cpu_per_request)) and rate and is_telling:
            self._cpu.add(time, cpu, rate, ready or 0)
        forecast = self._forecast(time, rate, lead)
        if self._cpu.seconds is None:
            return Decision(None, "no request has completed yet") if rate else Decision(0, "no traffic")

        queues, spread = self._queues_for(self._cpu.seconds), self._shortfall.deviation
        wanted = queues.pods(forecast + backlog / _DRAIN_TIME, spread)
        floor = self._hold.update(time, wanted, base=0, ceiling=max(service.max_replicas, wanted))
        self._lead.add(time, min(max(floor, service.min_replicas), service.max_replicas), ready)
        reason = (
            f"{'burst: ' if tracker.in_burst else ''}{tracker.level:.1f} req/s now, {forecast:.1f} ± {spread:.1f} "
            f"in {lead:.0f} s, {self._cpu.seconds * 1000:.1f} ms a request"
            f"{f', {backlog:.0f} queued' if backlog >= 1 else ''}{', holding' if floor > wanted else ''}"
            f"{', by trend alone' if self._outlook.has_fallen_back else ''}"
        )
        return Decision(floor, reason, floor if self.scales_directly else None)

    def _start_afresh(self) -> None:
        self._tracker = RateTracker(span=self._window - self.interval)
        self._cpu, self._lead = CpuPerRequest(self.service.idle_cpu), LeadTime()
        self._shortfall, self._hold = Shortfall(self.interval), FloorRule(self.settings.hold)

    def _forecast(self, time: float, rate: float, horizon: float) -> float:
        """The highest rate expected until pods asked for now are Ready."""
        level = self._tracker.level
        confirmed = self._outlook.see(time, rate, level)
        by_trend = level + max(0.0, self._tracker.slope) * min(horizon, _LONGEST_TREND)
        forecast = min(max(by_trend, self._outlook.forecast(horizon)), outlook.HIGHEST_RATE)
        if self._tracker.has_started:
            self._shortfall.see(time, min(level, confirmed))
            self._shortfall.expect(time + horizon, forecast)
        return forecast

    def _queues_for(self, cpu: float) -> PodQueues:
        cpu = float(f"{cpu:.3g}")  # so that the queues are seldom worked out again
        if self._queues is None or cpu != self._queues.cpu_per_request:
            self._queues = PodQueues(self.service, cpu, self.settings.miss_penalty)
        return self._queues
