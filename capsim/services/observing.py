"""Builds a policy's observation from Prometheus."""

from capsim.clients.prometheus import Prometheus
from capsim.control.policy import Observation
from capsim.control.queries import Queries, over_window, readable_window


def observe(
    prometheus: Prometheus,
    queries: Queries,
    windows: tuple[float, ...],
    scrape_interval: float,
    time: float,
    startup: float | None,
) -> Observation:
    def read(query: str | None, window: float = max(windows)) -> float | None:
        value = prometheus.value(over_window(query, readable_window(window, scrape_interval)), time) if query else None
        return None if value is None or value < 0 else value

    ready = read(queries.ready_replicas)
    return Observation(
        time=time,
        rates={window: read(queries.rate, window) for window in windows},
        cpu_per_request=read(queries.service_time),
        latency=read(queries.latency),
        backlog=read(queries.backlog),
        ready_replicas=None if ready is None else round(ready),
        startup=startup,
    )
