"""The p95 latency of a demand on a given number of pods, by the most exact method that its routing allows."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np

from capsim.control import queueing
from capsim.experiment.sizing import sticky
from capsim.experiment.sizing.demand import QUANTILE, Demand
from capsim.experiment.sizing.laws import Constant, Erlang, Geometric, Law, work_law
from capsim.experiment.sizing.lindley import Latencies, solve

Method = Literal["formula", "numerical", "sampling", "simulation"]


class Model(NamedTuple):
    method: Method
    p95: Callable[[int], float]
    """Seconds, for more pods than erlangs. Infinite if over 5 % of requests never finish."""
    standard_error: Callable[[int], float] | None = None
    """Of a simulated p95, as a share of it."""


def model_for(demand: Demand) -> Model:
    model = _in_service_times(demand)
    unqueued = demand.work.quantile(QUANTILE)
    return model._replace(p95=cache(lambda pods: demand.service_time * max(unqueued, model.p95(pods))))


def best_p95(demand: Demand) -> float:
    """The limit for ever more pods: no wait, except behind requests of the same kept-alive connection."""
    best = demand.work.quantile(QUANTILE)
    if demand.routing == "sticky":
        best = max(best, _quantile([(1, sticky.sample_pod(demand, held=1))]))
    return demand.service_time * best


def _in_service_times(demand: Demand) -> Model:
    if demand.routing == "random":
        return Model("numerical", partial(_random, demand))
    if demand.routing == "sticky":
        return Model("sampling", partial(_sticky, demand, cache(partial(sticky.sample_pod, demand))))
    # Equal jobs leave a shared queue in the order they came, so its servers take them in turn.
    if demand.routing == "round-robin" or (demand.routing, demand.distribution) == ("shared-queue", "fixed"):
        return Model("numerical", partial(_round_robin, demand))
    if (demand.routing, demand.distribution, demand.arrivals) == ("shared-queue", "exponential", "poisson"):
        return Model("formula", partial(_shared_exponential, demand.erlangs))

    from capsim.experiment.sizing.simulation import simulate  # here, because it loads Numba

    simulated = cache(partial(simulate, demand))
    return Model("simulation", lambda pods: simulated(pods).p95, lambda pods: simulated(pods).standard_error)


def _random(demand: Demand, pods: int) -> float:
    """Split at random, Poisson arrivals stay Poisson, but even ones come a geometric number of gaps apart."""
    tick = 1 / demand.erlangs
    gap: Law = Erlang(tick * pods) if demand.arrivals == "poisson" else Geometric(tick, 1 / pods)
    return _quantile([(1, solve(gap, work_law(demand.work)))])


def _round_robin(demand: Demand, pods: int) -> float:
    mean = pods / demand.erlangs
    gap: Law = Erlang(mean, stages=pods) if demand.arrivals == "poisson" else Constant(mean)
    return _quantile([(1, solve(gap, work_law(demand.work)))])


def _sticky(demand: Demand, pod_holding: Callable[[int], Latencies | None], pods: int) -> float:
    return _quantile([(share, pod_holding(held)) for share, held in sticky.pod_classes(demand.connections, pods)])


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
