"""Metric delivery: Prometheus scrapes the predictor, and answers the query of `autoscalers/following/query.py`."""

import math
from collections import deque
from collections.abc import Iterator

from capsim.autoscalers.contract import Monitoring, Signal
from capsim.autoscalers.following.plan import MOST_HIDDEN, Plan
from capsim.control.policy import Decision
from capsim.control.publishing import Publisher
from capsim.sim.engine import Periodic, Timer
from capsim.sim.world import Scraped, Watched


class MetricDelivery(Timer):
    """It is never due: the autoscaler asks it."""

    def __init__(
        self,
        plan: Plan,
        publisher: Publisher,
        scrapes: Periodic,
        stale_after: float,
        world: Watched,
        monitoring: Monitoring,
    ) -> None:
        self._plan, self._publisher, self._scrapes = plan, publisher, scrapes
        self._stale_after = plan.oldest(stale_after)
        self._world, self._monitoring = world, monitoring
        workload = plan.target.workload
        self._sidecar_cpu = workload.cpu_when_idle(plan.container) - workload.idle_cpu
        self._published: deque[tuple[float, float, int | None]] = deque()  # (when scraped, when made, the count)
        self._proposals: deque[tuple[float, float]] = deque()  # of the user's rule, highest first
        self._answered: tuple[float, float | None] = (-math.inf, None)

    def offer(self, time: float, decision: Decision) -> None:
        self._published.append((self._scrapes.next_from(time), time, self._publisher.update(time, decision.floor)))

    def fire(self, now: float) -> None:
        raise NotImplementedError

    def answer(self, now: float) -> float | None:
        if now != self._answered[0]:  # KEDA's poll and its HPA ask at the same moment
            self._answered = now, self._evaluate(now)
        return self._answered[1]

    def _evaluate(self, now: float) -> float | None:
        plan, wanted = self._plan, self._wanted(now)
        if not plan.rules:
            return wanted or 0
        scraped = self._world.read(plan.rate_window)
        cpu = scraped.cpu + scraped.series * self._sidecar_cpu
        rule = max(self._rules(scraped, cpu), default=None)
        held = self._hold(now, rule)
        if wanted is None:
            return held
        return max(wanted, rule or 0) if cpu > plan.saturated * scraped.series else wanted

    def _wanted(self, now: float) -> int | None:
        published = self._published
        while len(published) > 1 and published[1][0] <= now:
            published.popleft()
        if not published or published[0][0] > now or now - published[0][1] > self._stale_after:
            return None
        return published[0][2]

    def _rules(self, scraped: Scraped, cpu: float) -> Iterator[float]:
        for rule in self._plan.rules:
            if rule.signal is Signal.CPU:
                if scraped.series:
                    yield cpu / rule.per_pod
                if (rate := self._plan.rate_at(rule)) and scraped.series and not math.isnan(scraped.arrivals):
                    yield min(scraped.arrivals / rate, MOST_HIDDEN * cpu / rule.per_pod)
                continue
            monitoring, window = self._monitoring, rule.window
            total = monitoring.at_ingress(window) if rule.is_at_ingress else monitoring.total(rule.signal, window)
            if total is not None or (rule.is_zero_if_absent and scraped.series):
                yield (total or 0) / rule.per_pod

    def _hold(self, now: float, rule: float | None) -> float | None:
        proposals = self._proposals
        if rule is not None:
            while proposals and proposals[-1][1] <= rule:
                proposals.pop()
            proposals.append((now, rule))
        while proposals and proposals[0][0] < now - self._plan.down_window:
            proposals.popleft()
        return proposals[0][1] if proposals else None
