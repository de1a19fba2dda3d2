"""Kept-alive connections: each picks a pod at random once, and the client uses them in turn, as k6 does.

A pod's arrivals then repeat with each round of the connections, so its gaps are not independent and Lindley's equation
has no solution on a grid. Its recursion is run on sampled requests instead. One run of the simulator shows only one
placement of the connections; weighting pods by how likely their number of connections is covers all placements.
"""

import math

import numpy as np

from capsim.experiment.sizing.demand import Demand
from capsim.experiment.sizing.lindley import Latencies
from capsim.scenario.curve import Floats

_MOST_CLASSES = 32
_REQUESTS = 2**19
_REQUESTS_A_PLACEMENT = 2**10
_THINNING = 2**6


def pod_classes(connections: int, pods: int) -> list[tuple[float, int]]:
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


def overloaded_share(demand: Demand, pods: int) -> float:
    """The share of requests, over all placements, that go to a pod which cannot keep up."""
    return math.fsum(share for share, held in pod_classes(demand.connections, pods) if _overloads(demand, held))


def sample_pod(demand: Demand, held: int) -> Latencies | None:
    """Latencies, in mean service times, on a pod that holds `held` connections. None if it cannot keep up."""
    if _overloads(demand, held):
        return None
    random = np.random.default_rng(held)
    turns = _turns_between_requests(demand.connections, held, random)
    if not _is_periodic(demand):
        turns = turns.reshape(1, -1)  # one long run, so that the queue has time to reach its steady state
    gaps = (random.standard_gamma(turns) if demand.arrivals == "poisson" else turns) / demand.erlangs
    work = _work(demand, random, gaps.shape)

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
    for _ in range(max(1, _REQUESTS // (rounds * held))):
        places = np.sort(random.choice(connections, held, replace=False))
        rows.append(np.tile(np.diff(places, append=places[0] + connections), rounds))
    return np.array(rows, dtype=np.float64)


def _work(demand: Demand, random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    if demand.distribution == "lognormal":
        return random.lognormal(demand.work.logarithm.mean, demand.work.logarithm.stdev, shape)
    return random.standard_exponential(shape) if demand.distribution == "exponential" else np.ones(shape)
