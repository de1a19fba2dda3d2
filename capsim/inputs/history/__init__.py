"""Reads a Deployment's history out of Prometheus: its traffic, CPU and replicas, its containers and its HPA."""

from statistics import median
from typing import NamedTuple

from capsim.clients.prometheus import Prometheus, check_points
from capsim.inputs.history.kube_state import RecordedContainer, RecordedHpa, recorded_containers, recorded_hpa
from capsim.inputs.history.promql import DeploymentRef, selectors
from capsim.inputs.history.store import SampledPeriod, Store
from capsim.inputs.history.usage import Usage, UserQueries, read_usage, window_of

_FLAGS = {"rate": "--query", "cpu": "--cpu-query", "replicas": "--replicas-query"}


class ServiceHistory(NamedTuple):
    deployment: DeploymentRef
    queries: UserQueries
    usage: Usage
    containers: list[RecordedContainer]
    hpa: RecordedHpa
    scrape_interval: float | None
    notes: list[str]


def read_history(
    prometheus: Prometheus, deployment: DeploymentRef, queries: UserQueries, start: float, end: float, step: float
) -> ServiceHistory:
    check_points((end - start) // step + 1)
    asked, window = SampledPeriod(prometheus, start, end), window_of(queries.rate)
    store, notes = Store(asked, deployment, window).of_one_cluster(queries.rate)
    narrowed = {}
    for name, query in queries._asdict().items():
        if query:
            narrowed[name], on_copies = store.narrowed(query, _FLAGS[name])
            notes += on_copies
    deployment, queries = store.deployment, UserQueries(**narrowed)

    usage, on_cpu = read_usage(asked, step, deployment, queries)
    period = SampledPeriod(prometheus, usage.times[0], usage.times[-1])
    containers, on_containers = recorded_containers(period, deployment, window)
    hpa, on_hpa = recorded_hpa(period, deployment, containers)
    notes += [*on_cpu, *on_containers, *on_hpa]
    return ServiceHistory(deployment, queries, usage, containers, hpa, _scrape_interval(period, queries.rate), notes)


def _scrape_interval(period: SampledPeriod, query: str) -> float | None:
    """Of the request counters. A recording rule does not show it."""
    if "histogram_count" in query:  # idelta() of a native histogram's counter is answered with a warning
        return None
    counters = [f"{selector.text}[5m]" for selector in selectors(query) if selector.has_range]
    # A short step, since a store may answer a long one from downsampled data.
    recent = SampledPeriod(period.prometheus, max(period.start, period.end - 600), period.end)
    # The last increase over its rate is the time between the last two scrapes.
    answers = (recent.query(f"quantile(0.5, idelta({counter}) / irate({counter}) > 0)", 20) for counter in counters)
    gaps = [median(series.values) for answer in answers for series in answer]
    return max(1, round(max(gaps))) if gaps else None
