"""All that calibration reads from Prometheus."""

from collections.abc import Callable
from statistics import median
from typing import NamedTuple

from capsim.clients.prometheus_history import History, check_points
from capsim.experiment.production.deployment import Deployment
from capsim.experiment.production.looks import Looks
from capsim.experiment.production.promql import selectors
from capsim.experiment.production.recorded_hpa import RecordedHpa, recorded_hpa
from capsim.experiment.production.recorded_pod import Container, recorded_containers
from capsim.experiment.production.store import Store
from capsim.experiment.production.usage import Usage, UserQueries, read_usage, window_of


class Recording(NamedTuple):
    deployment: Deployment
    queries: UserQueries
    usage: Usage
    containers: list[Container]
    hpa: RecordedHpa
    scrape_interval: float | None


def read_recording(
    history: History,
    deployment: Deployment,
    queries: UserQueries,
    start: float,
    end: float,
    step: float,
    note: Callable[[str], None],
) -> Recording:
    check_points((end - start) // step + 1)
    window = window_of(queries.rate)
    store = Store(Looks(history, start, end), deployment, window).of_one_cluster(queries.rate, note)
    queries = UserQueries(
        store.narrowed(queries.rate, "--query", note),
        queries.cpu and store.narrowed(queries.cpu, "--cpu-query", note),
        queries.replicas and store.narrowed(queries.replicas, "--replicas-query", note),
    )
    usage = read_usage(history, store.deployment, queries, start, end, step, note)
    looks = Looks(history, usage.times[0], usage.times[-1])
    containers = recorded_containers(looks, store.deployment, window, note)
    hpa = recorded_hpa(looks, store.deployment, containers, note)
    return Recording(store.deployment, queries, usage, containers, hpa, _scrape_interval(looks, queries.rate))


def _scrape_interval(looks: Looks, query: str) -> float | None:
    """Of the request counters. A recording rule does not show it."""
    if "histogram_count" in query:  # idelta() of a native histogram's counter is answered with a warning
        return None
    counters = [f"{selector.text}[5m]" for selector in selectors(query) if selector.has_range]
    # A short step, since a store may answer a long one from downsampled data.
    recent = Looks(looks.history, max(looks.start, looks.end - 600), looks.end)
    # The last increase over its rate is the time between the last two scrapes.
    answers = (recent(f"quantile(0.5, idelta({counter}) / irate({counter}) > 0)", 20) for counter in counters)
    gaps = [median(series.values) for answer in answers for series in answer]
    return max(1, round(max(gaps))) if gaps else None
