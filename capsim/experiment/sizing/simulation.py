"""The p95 where queueing theory has no answer: the simulator, at a fixed number of pods."""

import math
import statistics
from collections import deque
from typing import NamedTuple

from capsim.control.registry import REACTIVE
from capsim.experiment.sizing.demand import QUANTILE, Demand
from capsim.records.histogram import LatencyHistogram
from capsim.scenario.arms import Arm, Run
from capsim.scenario.curve import curve_from_stages
from capsim.scenario.model import Scenario
from capsim.sim.backend import SimRun, prepare_arm
from capsim.units import format_duration

_REQUESTS_A_RUN = 500_000
_FEWEST_RUNS = 4
_MOST_RUNS = 60
_WANTED_ERROR = 0.007
_LEAST_ERLANGS = 1e-4
"""A lighter load is simulated as this one, which as good as never queues but still fills a run with requests."""
_HISTOGRAM_ERROR = 2**-8
_TIMEOUT = 1000
"""Seconds: far beyond any latency of these runs."""


class Simulated(NamedTuple):
    p95: float
    """In mean service times."""
    standard_error: float
    """As a share of the p95."""


def simulate(demand: Demand, pods: int) -> Simulated:
    """Pools seeded runs until their p95s agree, or the budget of requests is spent."""
    scenario = _scenario(demand, pods)
    arm = prepare_arm(Arm(REACTIVE, scenario, curve_from_stages(scenario.load)))
    pooled, error = LatencyHistogram(_TIMEOUT), math.inf
    p95s: list[float] = []
    while len(p95s) < _MOST_RUNS and error > _WANTED_ERROR:
        run = SimRun(Run(arm, seed=len(p95s)))
        deque(run.rows(), maxlen=0)
        latencies = run.outcome().latencies
        pooled.counts += latencies.counts
        pooled.failures += latencies.failures
        p95s.append(latencies.quantile(QUANTILE) or 0)
        if len(p95s) >= _FEWEST_RUNS:
            error = statistics.stdev(p95s) / statistics.fmean(p95s) / math.sqrt(len(p95s))
    p95 = (pooled.quantile(QUANTILE) or 0) / scenario.workload.service_time
    # Otherwise the histogram's rounding would keep fixed work from ever meeting an SLO equal to it.
    unqueued = demand.work.quantile(QUANTILE)
    return Simulated(unqueued if p95 <= unqueued * (1 + _HISTOGRAM_ERROR) else p95, error)


def _scenario(demand: Demand, pods: int) -> Scenario:
    """Latency scales with service time, so time is rescaled to make every run last a minute or so of few ticks."""
    service_time = max(0.1, demand.erlangs) / 10_000
    rps = max(demand.erlangs, _LEAST_ERLANGS) / service_time
    duration = min(_REQUESTS_A_RUN / rps, 1000)
    # Queues fill within some tens of service times, and more slowly the more the work varies.
    warmup = max(duration / 10, 50 * (1 + min(demand.work.relative_deviation, 3) ** 2) * service_time)
    return Scenario.parse(
        {
            "name": "size",
            "load": {
                "start_rps": rps,
                "stages": [{"duration": format_duration(duration), "rps": rps}],
                "arrivals": demand.arrivals,
                "warmup": format_duration(warmup),
            },
            "workload": {
                "service_time": format_duration(service_time),
                "distribution": demand.distribution,
                "variation": demand.variation,
                "routing": demand.routing,
                "cpu_limit": None,
                "queue_limit": 1_000_000,
                "timeout": format_duration(_TIMEOUT),
            },
            "hpa": {"minReplicas": pods, "maxReplicas": pods},
        },
        "The simulation for capsim size",
    )
