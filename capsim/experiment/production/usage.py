"""A service's traffic, CPU and replicas over a period, on one grid of times."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from capsim.errors import InputError
from capsim.experiment.production.deployment import Deployment
from capsim.prometheus_history import History
from capsim.scenario.curve import Floats
from capsim.units import format_duration, parse_duration

_RANGE = re.compile(r"\[\s*((?:\d+(?:ms|[smhdw]))+)\s*(?::[^\]]*)?\]")
_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`""")
_USUAL_WINDOW = 300.0


@dataclass(frozen=True, eq=False)
class Usage:
    """NaN is unknown. `rps` and `cpu` are means over the `window` that ends at each time."""

    times: Floats
    step: float
    window: float
    rps: Floats
    cpu: Floats
    ready_replicas: Floats
    notes: tuple[str, ...]

    @property
    def pods(self) -> Floats:
        """Ready replicas, averaged over the same window as the rates."""
        known = ~np.isnan(self.ready_replicas)
        replicas = np.interp(self.times, self.times[known], self.ready_replicas[known])
        pod_seconds = np.concatenate([[0], np.cumsum((replicas[1:] + replicas[:-1]) / 2 * self.step)])
        earlier = self.times - self.window
        before = np.interp(earlier, self.times, pod_seconds) + np.minimum(earlier - self.times[0], 0) * replicas[0]
        return np.where(known, (pod_seconds - before) / self.window, np.nan)

    def rps_by_bin(self) -> Floats:
        """The rate of the step that begins at each time. A `rate()` describes the middle of its window, not the end."""
        return np.interp(self.times + (self.step + self.window) / 2, self.times, self.rps)


def rate_window(query: str) -> float | None:
    """The longest range in a query.

    >>> rate_window('sum(rate(requests_total{path=~"/v[12]"}[1m30s]))'), rate_window("job:requests:rate5m")
    (90.0, None)
    """
    return max(map(parse_duration, _RANGE.findall(_QUOTED.sub("", query))), default=None) or None


def read_usage(
    history: History,
    deployment: Deployment,
    rate_query: str,
    start: float,
    end: float,
    step: float,
    *,
    cpu_query: str | None = None,
    replicas_query: str | None = None,
) -> Usage:
    times = start + step * np.arange((end - start) // step + 1)
    notes = []
    if (window := rate_window(rate_query)) is None:
        window = _USUAL_WINDOW
        notes.append("--query names no range, so it is taken to be a rate over 5m, as recording rules usually are.")

    def total(query: str) -> Floats:
        """The sum of the answer's series; unknown where none has a value."""
        sums, seen = np.zeros(len(times)), np.zeros(len(times), dtype=np.bool_)
        for series in history.range(query, start, end, step):
            slots, values = np.rint((np.array(series.times) - start) / step).astype(np.intp), np.array(series.values)
            usable = np.isfinite(values) & (slots >= 0) & (slots < len(times))
            sums[slots[usable]] += values[usable]
            seen[slots[usable]] = True
        return np.where(seen, sums, np.nan)

    rps = total(rate_query)
    if np.isnan(rps).all():
        raise InputError("--query has no data in that period. Try it in Prometheus, or change --since.")
    if np.nanmin(rps) < 0:
        raise InputError("--query gives negative values. Give requests a second, like sum(rate(requests_total[1m])).")
    known = rps[~np.isnan(rps)]
    if not _RANGE.search(rate_query) and len(known) > 10 and (np.diff(known) > 0).mean() > 0.9:
        raise InputError("--query only ever rises, like a counter. Give its rate: sum(rate(requests_total[1m])).")

    ready = total(replicas_query or deployment.ready_replicas_query)
    if np.isnan(ready).all():
        raise InputError(
            f"Prometheus has no replica count for {deployment} in that period. Check the name and that "
            "kube-state-metrics is scraped, or give your own PromQL with --replicas-query."
        )

    cpu = total(cpu_query) if cpu_query else _cpu_of_all_pods(total, deployment, window, ready, notes)
    if np.isnan(cpu).all():
        raise InputError(
            f"Prometheus has no CPU use for the pods of {deployment} in that period. Check that the range in --query "
            "spans two scrapes of cAdvisor, or give PromQL for the cores that they use in all with --cpu-query."
        )

    both = np.flatnonzero(~np.isnan(rps + ready))
    if len(both) < 2:
        raise InputError(f"--query and the replicas of {deployment} have no period in common. Check that they match.")
    kept = slice(both[0], both[-1] + 1)
    return Usage(times[kept], step, window, rps[kept], cpu[kept], ready[kept], tuple(notes))


def _cpu_of_all_pods(
    total: Callable[[str], Floats], deployment: Deployment, window: float, ready: Floats, notes: list[str]
) -> Floats:
    """Unknown wherever a pod is missing from the sum, as one with fewer than two scrapes in the window is."""
    for metric, by_pod in deployment.cpu_by_pod_queries(f"{round(window * 1000)}ms").items():
        if np.isnan(cpu := total(f"sum({by_pod})")).all():
            continue
        if metric.startswith("process"):
            notes.append(f"Prometheus has no cAdvisor metrics for {deployment}, so CPU is its {metric}.")
        lacks_pods = total(f"count({by_pod})") < ready
        if lacks_pods.sum() > np.isfinite(cpu).sum() / 2:
            raise InputError(
                f"Most of the time, some pods of {deployment} have no rate of {metric} over {format_duration(window)}. "
                "Give --query a range of four scrape intervals, such as [5m], or use --cpu-query."
            )
        return np.where(lacks_pods, np.nan, cpu)
    return cpu
