"""The recommended policy: it tracks the rate, looks as far ahead as pods take to start, and buys the pods that are
worth their price. docs/policies.md explains each part."""

import math
from bisect import insort
from collections import deque
from operator import itemgetter
from statistics import median
from typing import ClassVar

from capsim.control import outlook
from capsim.control.floor import FloorRule
from capsim.control.forecasting import ForecasterName
from capsim.control.outlook import Outlook
from capsim.control.pod_queues import MISS_PENALTIES, MissPenalty, PodQueues
from capsim.control.policy import Decision, Observation, Policy, Service, Traffic
from capsim.control.queries import readable_window
from capsim.control.tracking import RateTracker
from capsim.settings import Duration, Settings

_CPU_WINDOW = 240
_ERROR_WINDOW = 420
_LONGEST_PAUSE = 300
"""For which the CPU estimate waits for starting pods."""
_LONGEST_START = 900
"""Pods that took longer waited for a node or a person, which says nothing of the next ones. All are in seconds."""
_SECOND = itemgetter(1)


class CpuPerRequest:
    """The median over recent requests, so that quiet spells, in which background work looms large, count for little."""

    def __init__(self, idle_cpu: float) -> None:
        self._idle_cpu = idle_cpu
        self._by_age: deque[tuple[float, tuple[float, float]]] = deque()
        self._by_size: list[tuple[float, float]] = []  # (CPU seconds, at what rate)
        self.seconds: float | None = None

    def add(self, time: float, cpu: float, rate: float, ready: float) -> None:
        sample = max(cpu - self._idle_cpu * ready / rate, cpu / 100), rate
        while self._by_age and self._by_age[0][0] <= time - _CPU_WINDOW:
            self._by_size.remove(self._by_age.popleft()[1])
        self._by_age.append((time, sample))
        insort(self._by_size, sample)
        below_half = math.fsum(map(_SECOND, self._by_size)) / 2
        for seconds, weight in self._by_size:
            if (below_half := below_half - weight) <= 0:
                self.seconds = seconds
                return


class LeadTime:
    """From asking for pods until they show as Ready: the median of the last few times, at first the stated one."""

    def __init__(self) -> None:
        self._recent: deque[float | None] = deque([None, None], maxlen=5)  # None is the stated time
        self._asked: deque[tuple[int, float]] = deque()  # (pods, since when), fewest first
        self._waiting_since = 0.0
        self._wanted, self._ready, self._ready_at = 0, 0.0, 0.0

    def seconds(self, stated: float) -> float:
        return median(stated if seconds is None else seconds for seconds in self._recent)

    def are_starting(self, time: float, lead: float) -> bool:
        """Pods that are long overdue are Pending, or were never made."""
        return bool(self._asked) and time - self._waiting_since < min(3 * lead, _LONGEST_PAUSE)

    def add(self, time: float, wanted: int, ready: float | None) -> None:
        if ready is None:
            return
        asked, since = self._asked, None
        while asked and asked[0][0] <= min(ready, self._ready):  # two readings must show them
            _, since = asked.popleft()
        if since is not None and 0 < self._ready_at - since <= _LONGEST_START:
            self._recent.append(self._ready_at - since)
        while asked and asked[-1][0] > wanted:
            asked.pop()
        if wanted > max(ready, self._wanted):
            if not asked:
                self._waiting_since = time
            asked.append((wanted, time))
        self._wanted, self._ready, self._ready_at = wanted, ready, time


class Shortfall:
    """The spread of recent under-forecasts, as the deviation of a normal error that falls short by as much."""

    def __init__(self, interval: float) -> None:
        self._pending: deque[tuple[float, float]] = deque()  # (for when, the forecast)
        self._squares: deque[tuple[float, float]] = deque()  # (when, the square of the shortfall)
        self._last_forecast = math.inf
        self._readings_a_window = max(1, _ERROR_WINDOW / interval)

    @property
    def deviation(self) -> float:
        return math.sqrt(2 * math.fsum(map(_SECOND, self._squares)) / self._readings_a_window)

    def expect(self, time: float, rate: float) -> None:
        pending = self._pending
        while pending and pending[-1][0] > time:  # made with a longer lead, and would hold up the rest
            pending.pop()
        # One low forecast costs nothing, since the pods of the one before are still there.
        pending.append((time, max(rate, self._last_forecast)))
        self._last_forecast = rate

    def see(self, time: float, rate: float) -> None:
        while self._pending and self._pending[0][0] <= time:
            if (short := rate - self._pending.popleft()[1]) > 0:
                self._squares.append((time, short**2))
        while self._squares and self._squares[0][0] <= time - _ERROR_WINDOW:
            self._squares.popleft()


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
