"""A constant load, and its p95 on a given number of pods by the most exact method that its routing allows."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from capsim.control import queueing
from capsim.control.predictive import PredictiveSettings
from capsim.control.queueing import Work
from capsim.control.registry import REACTIVE
from capsim.experiment.sizing.lindley import Constant, Erlang, Geometric, Latencies, Law, Lognormal, solve
from capsim.kube.workload import Distribution, Routing
from capsim.records.histogram import LatencyHistogram
from capsim.scenario.arms import Arm, Run
from capsim.scenario.curve import Floats, curve_from_stages
from capsim.scenario.model import Scenario
from capsim.settings import Count, Number, Settings
from capsim.units import format_duration

QUANTILE = 0.95

Method = Literal["formula", "numerical", "sampling", "simulation"]

# Sampling a sticky pod
_MOST_CLASSES = 32
_SAMPLED_REQUESTS = 2**19
_REQUESTS_A_PLACEMENT = 2**10
_THINNING = 2**6

# Simulating
_REQUESTS_A_RUN = 500_000
_FEWEST_RUNS = 4
_MOST_RUNS = 60
_WANTED_ERROR = 0.007
_LEAST_ERLANGS = 1e-4
"""A lighter load is simulated as this one, which as good as never queues but still fills a run with requests."""
_HISTOGRAM_ERROR = 2**-8
_TIMEOUT = 1000
"""Seconds: far beyond any latency of these runs."""


class Demand(Settings):
    """A constant load on pods that each have a full core and serve one request at a time. Times are seconds."""

    rps: Annotated[Number, Field(ge=1e-6, le=1e9)]
    service_time: Annotated[Number, Field(ge=1e-6, le=86400)]
    slo: Annotated[Number, Field(gt=0)]
    routing: Routing = "random"
    distribution: Distribution = "fixed"
    variation: Annotated[Number, Field(gt=0, le=10)] = 1
    arrivals: Literal["even", "poisson"] = "poisson"
    connections: Annotated[Count, Field(ge=1, le=1_000_000)] = 100
    max_utilization: Annotated[Number, Field(ge=0.01, le=0.9)] = PredictiveSettings().max_utilization
    """An HPA scales up only 10 % past its target, so where request is limit it cannot hold one above 90 %."""

    @property
    def erlangs(self) -> float:
        """Cores kept busy."""
        return self.rps * self.service_time

    @property
    def work(self) -> Work:
        return Work(self.distribution, self.variation)


class LatencyModel(NamedTuple):
    method: Method
    p95: Callable[[int], float]
    """Seconds, for more pods than erlangs. Infinite if over 5 % of requests never finish."""
    standard_error: Callable[[int], float] | None = None
    """Of a simulated p95, as a share of it."""


def model_for(demand: Demand) -> LatencyModel:
    model = _in_service_times(demand)
    unqueued = demand.work.quantile(QUANTILE)
    return model._replace(p95=cache(lambda pods: demand.service_time * max(unqueued, model.p95(pods))))


def best_p95(demand: Demand) -> float:
    """The limit for ever more pods: no wait, except behind requests of the same kept-alive connection."""
    best = demand.work.quantile(QUANTILE)
    if demand.routing == "sticky":
        best = max(best, _quantile([(1, _sample_pod(demand, held=1))]))
    return demand.service_time * best


def overloaded_share(demand: Demand, pods: int) -> float:
    """The share of requests, over all placements, that go to a pod which cannot keep up."""
    return math.fsum(share for share, held in _pod_classes(demand.connections, pods) if _overloads(demand, held))


def _in_service_times(demand: Demand) -> LatencyModel:
    if demand.routing == "random":
        return LatencyModel("numerical", partial(_random, demand))
    if demand.routing == "sticky":
        return LatencyModel("sampling", partial(_sticky, demand, cache(partial(_sample_pod, demand))))
    # Equal jobs leave a shared queue in the order they came, so its servers take them in turn.
    if demand.routing == "round-robin" or (demand.routing, demand.distribution) == ("shared-queue", "fixed"):
        return LatencyModel("numerical", partial(_round_robin, demand))
    if (demand.routing, demand.distribution, demand.arrivals) == ("shared-queue", "exponential", "poisson"):
        return LatencyModel("formula", partial(_shared_exponential, demand.erlangs))
    simulated = cache(partial(_simulate, demand))
    return LatencyModel("simulation", lambda pods: simulated(pods).p95, lambda pods: simulated(pods).standard_error)


def _random(demand: Demand, pods: int) -> float:
    """Split at random, Poisson arrivals stay Poisson, but even ones come a geometric number of gaps apart."""
    tick = 1 / demand.erlangs
    gap: Law = Erlang(tick * pods) if demand.arrivals == "poisson" else Geometric(tick, 1 / pods)
    return _quantile([(1, solve(gap, _work_law(demand.work)))])


def _round_robin(demand: Demand, pods: int) -> float:
    mean = pods / demand.erlangs
    gap: Law = Erlang(mean, stages=pods) if demand.arrivals == "poisson" else Constant(mean)
    return _quantile([(1, solve(gap, _work_law(demand.work)))])


def _work_law(work: Work) -> Law:
    if work.distribution == "lognormal" and work.variation > 1e-6:
        return Lognormal(work.logarithm.mean, work.logarithm.stdev)
    return Erlang(1) if work.distribution == "exponential" else Constant(1)


def _shared_exponential(erlangs: float, pods: int) -> float:
    """M/M/c: exponential work, after an exponential wait for the share of requests that Erlang C gives."""
    waiting, spare = queueing.wait_probability(pods, erlangs), pods - erlangs

    def share_within(time: float) -> float:
        slower, difference = min(spare, 1), abs(spare - 1)
        overlap = -math.expm1(-difference * time) / difference if difference else time
        return 1 - math.exp(-time) - waiting * math.exp(-slower * time) * overlap

    return _invert(share_within)


def _quantile(classes: Sequence[tuple[float, Latencies | None]]) -> float:
    """The p95 over classes of pods, each with its share of the requests. A class with no steady state never answers."""
    solved = [(weight, latencies) for weight, latencies in classes if latencies is not None]
    if sum(weight * latencies.shares[-1] for weight, latencies in solved) <= QUANTILE:
        return math.inf
    return _invert(
        lambda time: sum(weight * float(np.interp(time, times, shares, left=0)) for weight, (times, shares) in solved)
    )


def _invert(share_within: Callable[[float], float]) -> float:
    low, high = 0.0, 1.0
    while share_within(high) < QUANTILE:
        low, high = high, 2 * high
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if share_within(middle) < QUANTILE else (low, middle)
    return low


def _sticky(demand: Demand, pod_holding: Callable[[int], Latencies | None], pods: int) -> float:
    """Each kept-alive connection picks a pod at random once, and the client uses them in turn, as k6 does.

    One run of the simulator shows only one placement of the connections. Weighting pods by how likely their number of
    connections is covers all placements.
    """
    return _quantile([(share, pod_holding(held)) for share, held in _pod_classes(demand.connections, pods)])


def _pod_classes(connections: int, pods: int) -> list[tuple[float, int]]:
    """Shares of the requests, and the connections on their pod: their own, and a binomial number of the others."""
    if pods == 1:
        return [(1, connections)]
    others = connections - 1
    mean, reach = others / pods, 6 * math.sqrt(others / pods) + 3
    counts = np.arange(max(0, math.floor(mean - reach)), min(others, math.ceil(mean + reach)) + 1)
    log_weights = np.concatenate([[0], np.cumsum(np.log((others - counts[:-1]) / counts[1:] / (pods - 1)))])
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    return [
        (float(weights[group].sum()), 1 + round(float(np.average(counts[group], weights=weights[group]))))
        for group in np.array_split(np.flatnonzero(weights > 1e-6), _MOST_CLASSES)
        if group.size
    ]


def _sample_pod(demand: Demand, held: int) -> Latencies | None:
    """Latencies, in mean service times, on a pod that holds `held` connections. None if it cannot keep up.

    Its arrivals repeat with each round of the connections, so its gaps are not independent and Lindley's equation has
    no solution on a grid. The recursion is run on sampled requests instead.
    """
    if _overloads(demand, held):
        return None
    random = np.random.default_rng(held)
    turns = _turns_between_requests(demand.connections, held, random)
    if not _is_periodic(demand):
        turns = turns.reshape(1, -1)  # one long run, so that the queue has time to reach its steady state
    gaps = (random.standard_gamma(turns) if demand.arrivals == "poisson" else turns) / demand.erlangs
    work = _sample_work(demand, random, gaps.shape)

    walk = np.cumsum(work - gaps, axis=1)
    waits = (walk - np.minimum.accumulate(walk, axis=1))[:, :-1]
    latencies = np.sort((waits + work[:, 1:]).round(9), axis=None)
    ranks = np.arange(0, latencies.size, _THINNING)
    return Latencies(latencies[ranks], ranks / latencies.size)


def _overloads(demand: Demand, held: int) -> bool:
    load = round(demand.erlangs * held / demand.connections, 9)
    return load > 1 or (load == 1 and not _is_periodic(demand))


def _is_periodic(demand: Demand) -> bool:
    return (demand.arrivals, demand.distribution) == ("even", "fixed")


def _turns_between_requests(connections: int, held: int, random: np.random.Generator) -> Floats:
    """A row for each placement: how many connections take their turn from one of the pod's requests to its next."""
    rounds = max(4, _REQUESTS_A_PLACEMENT // held)
    rows = []
    for _ in range(max(1, _SAMPLED_REQUESTS // (rounds * held))):
        places = np.sort(random.choice(connections, held, replace=False))
        rows.append(np.tile(np.diff(places, append=places[0] + connections), rounds))
    return np.array(rows, dtype=np.float64)


def _sample_work(demand: Demand, random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    if demand.distribution == "lognormal":
        return random.lognormal(demand.work.logarithm.mean, demand.work.logarithm.stdev, shape)
    return random.standard_exponential(shape) if demand.distribution == "exponential" else np.ones(shape)


class _SimulatedP95(NamedTuple):
    p95: float
    """In mean service times."""
    standard_error: float
    """As a share of the p95."""


def _simulate(demand: Demand, pods: int) -> _SimulatedP95:
    """Where queueing theory has no answer: pools seeded runs until their p95s agree, or the budget is spent."""
    from capsim.sim.backend import SimRun, prepare_arm  # here, because it loads Numba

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
    return _SimulatedP95(unqueued if p95 <= unqueued * (1 + _HISTOGRAM_ERROR) else p95, error)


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
