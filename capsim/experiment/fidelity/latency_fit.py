"""Fits what CPU does not show to a latency histogram: the spread of the work, the time off the CPU, and the queues.

Each candidate is simulated at the loads that the pods really had. docs/method/scanning.md gives the method.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from capsim.experiment.fidelity.young_pods import is_settled
from capsim.inputs.history import ServiceHistory
from capsim.inputs.history.latency import Latency
from capsim.records.histogram import MIDPOINTS
from capsim.scenario.changes import change_scenario
from capsim.scenario.curve import Floats
from capsim.scenario.model import Scenario
from capsim.sim.steady import pod_throughput, steady_latencies, unwatched
from capsim.units import format_duration

_LEVELS = 4
_BUSIEST = 0.85
"""Of what a pod can serve. Above it a queue has no steady state within a window."""
_REQUESTS = 12_000
_FEWEST_REQUESTS = 200
_MOST_PODS = 8
_WORK: list[dict[str, Any]] = [
    {"distribution": "exponential"},
    {"distribution": "fixed"},
    *({"distribution": "lognormal", "variation": spread} for spread in (0.25, 0.5, 0.75, 1, 1.5, 2, 3)),
]
_WAIT_SPREADS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2.5)
_POOLS = (1, 2, 4, 8, 16)
_SPARE_CORES = (2, 4)
_GOOD = 0.012
"""A misfit that chance and the buckets explain. About a point of the requests at each bucket."""
_BETTER = 0.7
"""What is less usual or less cautious has to leave only this share of the misfit."""
_DEVIATES = np.linspace(-4, 4, 41)
_CHANCES = np.exp(-(_DEVIATES**2) / 2) / np.exp(-(_DEVIATES**2) / 2).sum()


class LatencyFit(NamedTuple):
    settings: dict[str, Any]
    """Of `workload`."""
    misfit: float
    wait: float

    @property
    def is_close(self) -> bool:
        return self.misfit <= 3 * _GOOD


class _Level(NamedTuple):
    """The times at which pods had about the same load."""

    rps_a_pod: float
    pods: int
    shares: Floats
    mean: float


def fit_latency(history: ServiceHistory, scenario: Scenario, stated: Sequence[str]) -> LatencyFit | None:
    """None without a histogram that has enough requests. The keys of `workload` in `stated` stay as they are."""
    if not history.latency or not (levels := list(_levels(history, history.latency, scenario))):
        return None
    fitter = _Fitter(scenario, levels, history.latency.edges, stated)
    cores = {"parallelism": math.ceil(min(scenario.workload.cpu_ceiling, 1024))}
    best = fitter.best(cores, max(0, levels[0].mean - scenario.workload.cpu_per_request))
    if cores["parallelism"] > 1 and history.usage.fits_one_thread:
        # Under a light load, an event loop looks much like a server that has every core.
        on_one = fitter.best({"parallelism": 1}, best.wait)
        if on_one.misfit <= best.misfit + _GOOD / 3:
            best, cores = on_one, {"parallelism": 1}
    others: list[dict[str, Any]] = [{"parallelism": None}]
    if scenario.workload.cpu_limit is None:
        others += [{"cpu_seen": spare} for spare in _SPARE_CORES if spare > scenario.workload.cpu_ceiling]
    if "routing" not in stated:
        others += [cores | {"routing": routing} for routing in ("round-robin", "least-request")]
    others += [cores | {"concurrency": size} for size in _POOLS if best.wait and size >= cores["parallelism"]]
    if best.misfit > _GOOD:
        rival = min((fitter.best(other, best.wait) for other in others), key=lambda fit: fit.misfit)
        best = rival if rival.misfit < _BETTER * best.misfit else best
    return best


def _levels(history: ServiceHistory, latency: Latency, scenario: Scenario) -> Iterator[_Level]:
    usage = history.usage
    known = ~np.isnan(usage.ready_replicas)
    moments = latency.times[:, None] - np.linspace(0, latency.window, 5)
    pods = np.interp(moments, usage.times[known], usage.ready_replicas[known]).mean(axis=1).clip(1)
    load = latency.rps / pods
    kept = is_settled(history, scenario.workload.warmup, latency.times, latency.window)
    kept &= load * scenario.workload.cpu_per_request < _BUSIEST * (scenario.workload.serving_cores)
    order = np.flatnonzero(kept)[np.argsort(load[kept])]
    for group in np.array_split(order, _LEVELS):
        if (rps := latency.rps[group]).sum() * latency.window >= _FEWEST_REQUESTS:
            shares = latency.slower[group] / rps[:, None]
            means = latency.seconds[group] / rps
            # An incident is no property of a request, so the slowest tenth of the times is left out.
            usual = shares.sum(axis=1) <= np.quantile(shares.sum(axis=1), 0.9)
            mean = np.average(np.column_stack([load[group], pods[group], means, shares])[usual], 0, rps[usual])
            yield _Level(mean[0], round(mean[1]), mean[3:], mean[2])


class _Fitter:
    def __init__(self, scenario: Scenario, levels: Sequence[_Level], edges: Floats, stated: Sequence[str]) -> None:
        self._scenario, self._edges, self._stated = scenario, edges, stated
        # Where the histogram has no sum, the middles of its buckets stand in.
        middles = np.diff(np.r_[0, edges]) / 2
        self._levels = [
            one._replace(mean=one.mean if one.mean > 0 else middles @ (one.shares + np.r_[1, one.shares[:-1]]))
            for one in levels
        ]
        workload, slowest = scenario.workload, max(one.mean for one in self._levels)
        self._waits = np.array([workload.wait_time]) if "wait_time" in stated else np.linspace(0, 1.1 * slowest, 56)
        self._spreads = (workload.wait_variation,) if "wait_variation" in stated else _WAIT_SPREADS

    def best(self, queues: Mapping[str, Any], wait: float) -> LatencyFit:
        """Of every spread of the work. `wait` is a first guess, which matters where a waiting request keeps a slot."""
        works = [{}] if {"distribution", "variation"} & {*self._stated} else _WORK
        usual, *fits = (self._fit({**work, **queues}, wait) for work in works)
        best = min([usual, *fits], key=lambda fit: fit.misfit)
        # Where the histogram cannot tell them apart, exponential work is the safer guess.
        return usual if usual.misfit <= best.misfit + _GOOD / 3 else best

    def _fit(self, settings: dict[str, Any], wait: float) -> LatencyFit:
        settings = {key: value for key, value in settings.items() if key not in self._stated}
        wait = self._waits[0] if len(self._waits) == 1 else wait * (0.8 if "concurrency" in settings else 1)
        for _ in range(1 + 2 * ("concurrency" in settings)):
            if not (at_the_pod := self._simulated(settings, wait)):
                return LatencyFit(settings, math.inf, wait)
            misfit, wait, spread = self._best_wait(at_the_pod)
        found = {"wait_time": format_duration(float(f"{wait:.3g}")), "wait_variation": spread if wait else 0}
        return LatencyFit(settings | {key: one for key, one in found.items() if key not in self._stated}, misfit, wait)

    def _simulated(self, settings: Mapping[str, Any], wait: float) -> list[tuple[Floats, Floats]]:
        """At each level, the latencies less the wait, and the share of requests that is slower than each."""
        changes = {**settings, "wait_time": format_duration(round(wait, 9)), "wait_variation": 0}
        service = unwatched(change_scenario(self._scenario, {"workload": changes}).service)
        if max(one.rps_a_pod for one in self._levels) > 0.95 * pod_throughput(service):
            return []
        found = []
        for level in self._levels:
            pods = 1 if service.workload.routing == "random" else min(level.pods, _MOST_PODS)
            histogram = steady_latencies(service, pods, level.rps_a_pod * pods, _REQUESTS)
            if not len(used := np.flatnonzero(histogram.counts)):  # all timed out
                return []
            found.append((MIDPOINTS[used] - wait, 1 - np.cumsum(histogram.counts[used]) / histogram.total))
        return found

    def _best_wait(self, at_the_pod: Sequence[tuple[Floats, Floats]]) -> tuple[float, float, float]:
        """The misfit, the mean wait and its spread. A wait adds to a request's time, whatever that was."""
        best = (math.inf, 0.0, 0.0)
        for spread in self._spreads:
            sigma = math.sqrt(math.log1p(spread**2))
            factors, chances = (np.exp(sigma * _DEVIATES - sigma**2 / 2), _CHANCES) if spread else (np.ones(1),) * 2
            left = self._edges[None, :, None] - self._waits[:, None, None] * factors
            squares = np.zeros(len(self._waits))
            for level, (seconds, slower) in zip(self._levels, at_the_pod, strict=True):
                shares = np.interp(left, seconds, slower, left=1) @ chances
                mean = self._waits - seconds @ np.diff(np.r_[1, slower])
                # The arcsine gives the tail its due, and the mean tells what wide buckets hide.
                apart = np.arcsin(np.sqrt(shares.clip(0, 1))) - np.arcsin(np.sqrt(level.shares.clip(0, 1)))
                telling = max(3, int(((level.shares > 0.001) & (level.shares < 0.999)).sum()))
                squares += (apart**2).sum(axis=1) / telling + ((mean / level.mean - 1) / 3) ** 2
            misfits = np.sqrt(squares / len(self._levels))
            if (least := float(misfits.min())) < best[0] * (1 if best[2] else _BETTER):
                best = (least, float(self._waits[misfits.argmin()]), spread)
        return best
