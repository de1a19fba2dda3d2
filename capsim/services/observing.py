"""Builds a policy's observation from Prometheus."""

from pydantic import BaseModel

from capsim.control.policy import Observation
from capsim.prometheus import Prometheus


class Queries(BaseModel, frozen=True):
    """PromQL that gives one number each. `$window` stands for a range."""

    rate: str
    cpu_per_request: str
    latency: str
    backlog: str
    ready_replicas: str


def over_window(query: str, seconds: float) -> str:
    return query.replace("$window", f"{round(seconds * 1000)}ms")


def observe(
    prometheus: Prometheus, queries: Queries, windows: tuple[float, ...], time: float, startup: float | None
) -> Observation:
    def read(query: str, window: float = max(windows)) -> float | None:
        return prometheus.value(over_window(query, window), time)

    ready = read(queries.ready_replicas)
    return Observation(
        time=time,
        rates={window: read(queries.rate, window) for window in windows},
        cpu_per_request=read(queries.cpu_per_request),
        latency=read(queries.latency),
        backlog=read(queries.backlog),
        ready_replicas=None if ready is None else round(ready),
        startup=startup,
    )
