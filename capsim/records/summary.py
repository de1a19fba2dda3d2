"""A run in a few numbers, taken over all its requests and never from the rows' percentiles."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel

from capsim.records.cost import NodeTiming, PodTiming, a_month, cost_of
from capsim.records.histogram import LatencyHistogram
from capsim.records.rows import Row
from capsim.scenario.model import Scenario

Cause = Literal[
    "metric",
    "autoscaler",
    "no_node",
    "startup",
    "warmup",
    "imbalance",
    "retries",
    "dependency",
    "probes",
    "ceiling",
    "target",
    "queueing",
    "work",
]
CAUSES: tuple[Cause, ...] = get_args(Cause)


class CalledRun(BaseModel, frozen=True):
    """Of a service that the load reaches through calls, or of a neighbour, as its callers saw it."""

    requests: int
    attempts: int
    error_ratio: float | None
    p95_ms: float | None
    replica_seconds: float
    peak_replicas: int
    pods: list[PodTiming]
    misses_caused: int | None = None
    """Its part of the run's misses whose cause is `dependency`."""
    slo_miss_ratio: float | None = None
    """A neighbour's, by its own SLO."""
    unscheduled_seconds: float | None = None
    evictions: int | None = None
    """These two are None unless the scenario has nodes."""


@dataclass(frozen=True)
class Outcome:
    """What a run knows beyond its rows."""

    latencies: LatencyHistogram
    pods: list[PodTiming]
    cpu_per_request: float | None
    """All CPU seconds that ready pods used, over the requests they completed."""
    measurements: Mapping[str, float] = field(default_factory=dict)
    """Further figures of the machine that `capsim calibrate` reads."""
    problems: tuple[str, ...] = ()
    """Why the run cannot be trusted. Empty for a valid run."""
    pod_nodes: Mapping[str, str] = field(default_factory=dict)
    """Where each pod ran, if the scenario has nodes."""
    called: Mapping[str, CalledRun] = field(default_factory=dict)
    restarts: int | None = None
    nodes: Sequence[NodeTiming] = ()


class Summary(BaseModel, frozen=True):
    """What depends on requests is None when there were none."""

    duration_s: float
    requests: int
    p50_ms: float | None
    p95_ms: float | None
    p99_ms: float | None
    slo_percentile_ms: float | None
    """The latency at the SLO's own percentile."""
    error_ratio: float | None
    slo_misses: int
    slo_miss_ratio: float | None
    replica_seconds: float
    peak_replicas: int
    cost: float = 0
    """In money, for the length of the run."""
    node_seconds: float | None = None
    peak_nodes: int | None = None
    """These two are of the pools' nodes, booting ones too. None without pools."""
    evictions: int | None = None
    """None for a live run, which an eviction makes invalid."""
    pod_starts: int | None = None
    """The pods that were created after time zero."""
    worst_window_miss_ratio: float | None = None
    """The highest `slo_miss_ratio` of any `slo.window`. None if the SLO has none."""
    attempts: int | None = None
    """The requests and their retries."""
    restarts: int | None = None
    """Of containers that failed their liveness probe. None if there is no such probe."""
    called_replica_seconds: float | None = None
    """Of the services that it calls, which `replica_seconds` leaves out."""
    peak_backlog: float | None = None
    """The most requests in flight, or messages not done, that a row shows."""

    unscheduled_seconds: float | None = None
    """The part of `replica_seconds` for which pods had no node. None unless the scenario has nodes."""
    time_out_of_slo_s: float | None = None
    """The length of the rows whose own requests miss the SLO."""
    miss_causes: dict[Cause, int] | None = None
    """They add up to `slo_misses`."""
    jumps: int | None = None
    """From here on everything rests on demand, and is None if no number of pods meets the SLO."""
    jumps_reached: int | None = None
    time_to_capacity_s: float | None = None
    """The mean over the jumps at which capacity was reached. The next four add up to it."""
    noticing_s: float | None = None
    deciding_s: float | None = None
    waiting_for_node_s: float | None = None
    """None also if the scenario has no nodes."""
    starting_s: float | None = None
    accuracy_under: float | None = None
    accuracy_over: float | None = None
    timeshare_under: float | None = None
    timeshare_over: float | None = None
    jitter_per_min: float | None = None

    @property
    def cost_a_month(self) -> float | None:
        return a_month(self.cost, self.duration_s) if self.duration_s else None

    @property
    def score(self) -> "Score":
        worst = self.worst_window_miss_ratio or self.slo_miss_ratio or 0
        return Score(
            self.requests,
            self.slo_misses,
            self.replica_seconds,
            self.pod_starts or 0,
            worst,
            self.cost,
            self.node_seconds,
        )


class Score(NamedTuple):
    """The part of a summary that a search needs."""

    requests: int
    slo_misses: int
    replica_seconds: float
    pod_starts: int
    worst_window_miss_ratio: float
    """That of the whole run, if the SLO has no window."""
    cost: float
    node_seconds: float | None = None

    @property
    def slo_miss_ratio(self) -> float:
        return self.slo_misses / self.requests if self.requests else 0.0


def worst_window(counts: Sequence[Sequence[float]], duration: float, window: float | None) -> float:
    """The highest miss ratio among the requests and misses of each window. A last one under half as long is too short
    to be judged alone, and joins the one before."""
    if window and len(counts) > 1 and duration - (len(counts) - 1) * window < window / 2:
        counts = [*counts[:-2], [sum(pair) for pair in zip(*counts[-2:], strict=True)]]
    return max((misses / requests for requests, misses in counts if requests), default=0.0)


def flat_causes(misses: Mapping[Cause, float] | None) -> dict[str, float | None]:
    """A key for each, such as `miss_causes_metric`, for where values cannot nest."""
    return {f"miss_causes_{cause}": None if misses is None else misses.get(cause, 0) for cause in CAUSES}


def pod_starts(pods: Sequence[PodTiming]) -> int:
    return sum(pod.created >= 0 for pod in pods)


@dataclass
class Totals:
    """Running sums of rows, so that a long run need not keep them."""

    scenario: Scenario
    duration_s: float = 0
    requests: int = 0
    attempts: int = 0
    errors: int = 0
    slo_misses: int = 0
    peak_replicas: int = 0
    peak_nodes: int | None = None
    evictions: int | None = None
    peak_backlog: float | None = None
    windows: list[list[int]] = field(default_factory=list)
    """The requests and the misses of each of the SLO's."""

    @property
    def worst_window_miss_ratio(self) -> float:
        return worst_window(self.windows, self.duration_s, self.scenario.slo.window)

    def add(self, row: Row) -> None:
        while len(self.windows) < max(1, round(row.elapsed_s / (self.scenario.slo.window or math.inf), 9)):
            self.windows.append([0, 0])
        self.windows[-1][0] += row.requests
        self.windows[-1][1] += row.slo_misses
        self.duration_s = row.elapsed_s
        self.requests += row.requests
        self.attempts += row.attempts or row.requests
        self.errors += row.errors
        self.slo_misses += row.slo_misses
        self.peak_replicas = max(self.peak_replicas, row.ready_replicas or 0)
        if row.ready_nodes is not None:
            self.peak_nodes = max(self.peak_nodes or 0, row.ready_nodes + (row.booting_nodes or 0))
        if row.backlog is not None:
            self.peak_backlog = max(self.peak_backlog or 0, row.backlog)
        if row.evictions is not None:
            self.evictions = (self.evictions or 0) + row.evictions

    def summary(self, outcome: Outcome) -> Summary:
        def percentile(share: float) -> float | None:
            milliseconds = outcome.latencies.quantile_ms(share)
            return None if milliseconds is None else round(milliseconds, 3)

        scenario, slo = self.scenario, self.scenario.slo
        called = [one for name, one in outcome.called.items() if not scenario.services[name].load]
        cost = cost_of(scenario, outcome.pods, outcome.nodes, self.duration_s)
        return Summary(
            duration_s=self.duration_s,
            requests=self.requests,
            p50_ms=percentile(0.5),
            p95_ms=percentile(0.95),
            p99_ms=percentile(0.99),
            slo_percentile_ms=percentile(slo.percentile / 100),
            error_ratio=self.errors / self.requests if self.requests else None,
            slo_misses=self.slo_misses,
            slo_miss_ratio=self.slo_misses / self.requests if self.requests else None,
            replica_seconds=cost.replica_seconds,
            peak_replicas=self.peak_replicas,
            cost=cost.money,
            node_seconds=cost.node_seconds,
            peak_nodes=self.peak_nodes,
            evictions=self.evictions,
            pod_starts=pod_starts(outcome.pods),
            worst_window_miss_ratio=self.worst_window_miss_ratio if slo.window and self.requests else None,
            attempts=self.attempts,
            restarts=outcome.restarts,
            peak_backlog=self.peak_backlog and round(self.peak_backlog, 3),
            called_replica_seconds=round(sum(one.replica_seconds for one in called), 3) if called else None,
        )
