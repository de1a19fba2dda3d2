"""What a predictor asks Prometheus: the present, the past that a restart would lose, and the size of the pods."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from pydantic import BaseModel

from capsim.clients.prometheus import Prometheus, QueryError
from capsim.control.forecasting.record import SLOT
from capsim.control.policy import Observation, Readings
from capsim.control.queries import Queries, over_window, pod_pattern, readable_window

_KUBE_STATE = "kube_pod_container_"
_REQUESTS, _LIMITS = f"{_KUBE_STATE}resource_requests", f"{_KUBE_STATE}resource_limits"


class Observer(NamedTuple):
    prometheus: Prometheus
    queries: Queries
    windows: tuple[float, ...]
    scrape_interval: float
    startup: float | None

    def at(self, time: float) -> Observation:
        return self._observation(time, lambda query: self.prometheus.value(query, time))

    def since(self, start: float, end: float, step: float) -> Iterator[Observation]:
        """What `at` gave at each step, in one request for each query."""
        answers: dict[str, dict[int, float]] = {}

        def recorded(query: str) -> float | None:
            if query not in answers:
                answers[query] = {round((at - start) / step): one for at, one in self._range(query, start, end, step)}
            return answers[query].get(count)

        for count in range(round((end - start) / step) + 1):
            yield self._observation(start + count * step, recorded)

    def rates(self, start: float, end: float) -> Readings:
        """As often as a forecast keeps them, up to `end` exactly."""
        query = self._over(self.queries.rate, min(self.windows))
        first = end - (end - start) // SLOT * SLOT
        return Readings(point for point in self._range(query, first, end, SLOT) if point[1] >= 0)

    def _range(self, query: str, start: float, end: float, step: float) -> Iterator[tuple[float, float]]:
        """A query that gives one series at a time may give another after its labels have changed."""
        found = self.prometheus.range(query, start, end, step)
        points = sorted(point for one in found for point in zip(one.times, one.values, strict=True))
        if len(dict(points)) < len(points):
            raise QueryError(f"The query {query:.200} has given several series at once. Make it one, as with sum().")
        return (point for point in points if math.isfinite(point[1]))

    def _over(self, query: str, window: float) -> str:
        return over_window(query, readable_window(window, self.scrape_interval))

    def _observation(self, time: float, ask: Callable[[str], float | None]) -> Observation:
        queries = self.queries

        def read(query: str | None, window: float = max(self.windows)) -> float | None:
            value = ask(self._over(query, window)) if query else None
            return None if value is None or value < 0 else value

        ready = read(queries.ready_replicas)
        return Observation(
            time=time,
            rates={window: read(queries.rate, window) for window in self.windows},
            cpu_per_request=read(queries.service_time),
            latency=read(queries.latency),
            backlog=read(queries.backlog),
            ready_replicas=None if ready is None else round(ready),
            startup=self.startup,
        )


class PodCpu(NamedTuple):
    request: float | None
    limit: float | None

    @property
    def threads(self) -> int:
        """Enough to use it, if no request waits."""
        return math.ceil(self.limit or self.request or 1)


class Pods(BaseModel, frozen=True):
    """A Deployment's, as kube-state-metrics shows them: with whatever a LimitRange or a VPA has made of them."""

    scope: str
    """The matchers of their namespace."""
    deployment: str
    container: str | None = None
    """The one that serves. A pod with only one needs none."""

    def cpu(self, prometheus: Prometheus, time: float, known: PodCpu) -> PodCpu | None:
        """Of the smallest that is Ready, since in a rollout that one is the first to fall behind."""
        pods = f'{self.scope},pod=~"{pod_pattern(self.deployment)}"'
        own = f'{{__name__=~"{_KUBE_STATE}info|{_REQUESTS}|{_LIMITS}",resource=~"cpu|",{pods}}}'
        query = (
            f'min by (__name__, container) ({own} and on (pod) kube_pod_status_ready{{{pods},condition="true"}} == 1)'
            f' or count by (__name__) ({{__name__=~"{_REQUESTS}|{_LIMITS}",{self.scope}}})'
        )
        found = {
            (one["metric"].get("__name__"), one["metric"].get("container")): float(one["value"][1])
            for one in prometheus.series(query, time)
        }
        containers = {name for _, name in found if name and self.container in (None, name)}
        if len(containers) != 1:
            return None
        (container,) = containers
        # A store that drops one of these series must not pass for a pod without a limit.
        return PodCpu(
            *(
                found.get((name, container)) or (None if (name, None) in found else before)
                for name, before in ((_REQUESTS, known.request), (_LIMITS, known.limit))
            )
        )
