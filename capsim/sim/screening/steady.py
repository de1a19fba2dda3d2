"""One pod at every load, measured with the request-level kernel, so that the model knows no queueing formula."""

import math
from functools import lru_cache

import numpy as np

from capsim.records.histogram import MIDPOINTS, LatencyHistogram
from capsim.scenario.curve import Floats
from capsim.scenario.service import ServiceSpec
from capsim.sim.kernel.cohorts import STATE
from capsim.sim.kernel.records import Records
from capsim.sim.steady import pod_throughput, steady_world

_LOADS = np.array([0.02, 0.15, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.87, 0.92, 0.95])
"""Shares of what a pod can serve. A higher one would take too long to settle."""
_BETWEEN = np.linspace(0, _LOADS[-1], 96)
_OVERLOADS = 48
_POD_COUNTS = (1, 2, 4, 16, 64)
"""With a routing that heeds the other pods, or even arrivals, their number matters. More count as the last."""
_REQUESTS, _REQUESTS_FOR_EACH_COUNT = 400_000, 120_000
_NO_MISSES = 1e-9


@lru_cache(maxsize=16)
def pod_states(service: ServiceSpec, is_even: bool) -> Records:
    """For each number of pods from 1, the states of one of them, from idle to a full queue."""
    is_alone = service.workload.routing == "random" and not is_even
    counts, requests = ((1,), _REQUESTS) if is_alone else (_POD_COUNTS, _REQUESTS_FOR_EACH_COUNT)
    measured = np.array([_states(service, is_even, pods, requests) for pods in counts])
    places = np.interp(np.log(np.arange(1, counts[-1] + 1)), np.log(counts), np.arange(len(counts)))
    below, part = places.astype(int), (places % 1)[:, None, None]
    states = measured[below] * (1 - part) + measured[np.minimum(below + 1, len(counts) - 1)] * part
    return np.ascontiguousarray(states).view(STATE)[..., 0]


def _states(service: ServiceSpec, is_even: bool, pods: int, requests: int) -> Floats:
    """A row for each state, with the fields of `STATE`."""
    workload, most = service.workload, pod_throughput(service)
    results = []
    for load in _LOADS:
        world = steady_world(service, "even" if is_even else "poisson", pods, load * most * pods, requests)
        ended, latencies = world.close_row(), world.latencies()
        answered = ended.requests - ended.failures
        stay = latencies.counts @ MIDPOINTS / answered - service.cluster.network_latency if answered else 0
        results.append((stay, ended.failures / ended.requests, ended.slo_misses / ended.requests))
    stays, failures, misses = np.maximum.accumulate(np.array(results)).T

    # Queues grow about as 1 / (1 - load), and misses exponentially, so those are what is interpolated.
    rates = _BETWEEN * most
    served = rates * (1 - np.interp(_BETWEEN, _LOADS, failures))
    held = served * np.interp(1 / (1 - _BETWEEN), 1 / (1 - _LOADS), stays)
    missed = np.exp(np.interp(np.log(_BETWEEN.clip(_LOADS[0])), np.log(_LOADS), np.log(misses + _NO_MISSES)))
    queued = (held - served * workload.unqueued_time).clip(0)
    variance = held + (queued / _BETWEEN.clip(_LOADS[0])) ** 2  # exact for M/M/1 and M/M/∞

    # Past that, each request more in the queue delays those behind it by its turn.
    top = max(held[-1], 1e-6)
    fullest = min(workload.concurrency + workload.queue_limit, workload.concurrency + most * workload.timeout)
    longer = np.geomspace(top, max(fullest, 1.01 * top), _OVERLOADS + 1)[1:]
    leaving = most * (1 - (1 - _LOADS[-1]) * top / longer)
    late = np.maximum(missed[-1], _late(latencies, service.slo.latency - (longer - top) / most))
    return np.column_stack(
        [
            np.r_[held, longer],
            np.r_[held + rates, longer + leaving],
            np.r_[served, leaving * served[-1] / rates[-1]],
            np.r_[missed, late] - _NO_MISSES,
            np.r_[variance, np.full(_OVERLOADS, variance[-1])],
        ]
    ).clip(0, math.inf)


def _late(latencies: LatencyHistogram, deadlines: Floats) -> Floats:
    in_time = np.r_[0, np.cumsum(latencies.counts)][np.searchsorted(MIDPOINTS, deadlines, side="right")]
    return np.asarray(1 - in_time / latencies.total)
