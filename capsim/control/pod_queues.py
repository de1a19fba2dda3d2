"""Sizing for pods that each have a queue of their own, as behind a Service. docs/policies.md derives it.

Each pod is an M/G/1 queue with gamma-distributed work. Time is counted in turns, the time that a saturated pod spends
on a request, and load in pods kept busy.
"""

import math
from bisect import bisect_right
from functools import lru_cache
from typing import Annotated, NamedTuple

from pydantic import Field

from capsim.control.policy import Service
from capsim.control.queueing import plain_sum
from capsim.settings import Number

MissPenalty = Annotated[Number, Field(default=80, ge=1, le=1e9)]
"""What an SLO miss is worth, as the pod time of this many requests. Higher buys fewer misses with more pods."""
MISS_PENALTIES = (1, 2, 3, 5, 10, 20, 40, 80, 160, 400, 1000, 4000)
"""Those worth searching."""
MOST_UTILIZATION = 0.9
"""However lax the SLO, a queue needs some spare capacity to empty."""
_LEAST_UTILIZATION = 0.02
_LEAST_DEADLINE = 2
"""An SLO with no room for one request ahead is met by no number of pods, and is treated as having that room."""
_STEPS = 200
_ERRORS = ((0, 0.691), (1, 0.242), (2, 0.061), (3, 0.006))
"""A normal error in whole deviations, each with its chance. An over-forecast counts as none."""
_MOST_CANDIDATES = 16


class PodQueues:
    """The number of pods at which one more costs as much as the misses that it would prevent."""

    def __init__(self, service: Service, cpu_per_request: float, miss_penalty: float) -> None:
        # With no limit, threads beyond the request compete with the node's other pods.
        unlimited = max(1, service.cpu_request or 1)
        cores = min(service.concurrency, service.cpu_limit - service.idle_cpu if service.cpu_limit else unlimited)
        running = cpu_per_request / min(1, cores)
        unqueued = running + service.wait_time
        by_cpu, by_slots = cpu_per_request / cores, unqueued / service.concurrency
        self.cpu_per_request = cpu_per_request
        self.turn = max(by_cpu, by_slots)
        """Seconds."""
        variation = service.work.relative_deviation * (1 if by_cpu >= by_slots else running / unqueued)
        deadline = max(_LEAST_DEADLINE, 1 + (service.slo_latency - unqueued) / self.turn)
        self._penalty = miss_penalty
        self._misses = miss_curve(float(f"{deadline:.3g}"), round(variation, 2))
        self.utilization = _break_even(self._misses, miss_penalty)
        """What a large service is sized for."""

    def pods(self, rate: float, spread: float = 0) -> int:
        """For a rate that may turn out higher, by a normal error whose deviation is `spread`."""
        fewest = self._pods_for(rate * self.turn)
        if not spread or (most := self._pods_for((rate + _ERRORS[-1][0] * spread) * self.turn)) == fewest:
            return fewest
        loads = [((rate + score * spread) * self.turn, chance) for score, chance in _ERRORS]

        def expected_cost(pods: int) -> float:
            misses = plain_sum(chance * load * self._misses.at(load / pods) for load, chance in loads)
            return pods + self._penalty * misses

        return min(range(max(fewest, 1), most + 1, 1 + (most - fewest) // _MOST_CANDIDATES), key=expected_cost)

    def _pods_for(self, load: float) -> int:
        if load <= 0:
            return 0
        pods = math.ceil(round(load / self.utilization, 9))
        if pods > 1 and load <= MOST_UTILIZATION * (pods - 1):
            prevented = load * (self._misses.at(load / (pods - 1)) - self._misses.at(load / pods))
            pods -= prevented * self._penalty < 1
        return pods


class MissCurve(NamedTuple):
    """The share of requests that end past the deadline, at rising utilisations."""

    utilizations: tuple[float, ...]
    shares: tuple[float, ...]

    def at(self, utilization: float) -> float:
        above = min(max(bisect_right(self.utilizations, utilization), 1), len(self.shares) - 1)
        low, high = self.utilizations[above - 1 : above + 1]
        part = min(max((utilization - low) / (high - low), 0), 1)
        return self.shares[above - 1] + part * (self.shares[above] - self.shares[above - 1])


@lru_cache(maxsize=512)
def miss_curve(deadline: float, variation: float) -> MissCurve:
    """The Cramér–Lundberg tail of the latency, P(T > t) ≈ (1 − ρ) M(θ) exp(−θt) / (ρ M'(θ) − 1).

    M is the work's moment generating function, and θ solves ρ (M(θ) − 1) = θ. It is exact for exponential work:

    >>> round(miss_curve(deadline=5, variation=1).at(0.5), 4), round(math.exp(-5 * (1 - 0.5)), 4)
    (0.0821, 0.0821)
    """
    utilizations, shares = _decays(variation)
    return MissCurve(utilizations, tuple(min(1, scale * math.exp(-decay * deadline)) for decay, scale in shares))


@lru_cache(maxsize=64)
def _decays(variation: float) -> tuple[tuple[float, ...], tuple[tuple[float, float], ...]]:
    """θ and the factor before the exponential, at each utilisation. Stepping through ln M leaves no root to find."""
    spread = variation**2
    points = []
    for step in range(_STEPS, 0, -1):
        log_moment = 6 * (step / _STEPS) ** 2
        decay = -math.expm1(-spread * log_moment) / spread if spread else log_moment
        moment, utilization = math.exp(log_moment), decay / math.expm1(log_moment)
        slope = moment * math.exp(spread * log_moment)
        points.append((utilization, (decay, (1 - utilization) * moment / (utilization * slope - 1))))
    return tuple(point[0] for point in points), tuple(point[1] for point in points)


@lru_cache(maxsize=512)
def _break_even(misses: MissCurve, penalty: float) -> float:
    """Pods cost 1/ρ a unit of load, and misses penalty × P(ρ): the ρ at which their sum stops falling."""
    costs = {
        utilization: 1 / utilization + penalty * share
        for utilization, share in zip(*misses, strict=True)
        if _LEAST_UTILIZATION <= utilization <= MOST_UTILIZATION
    }
    return min(costs, key=costs.__getitem__, default=_LEAST_UTILIZATION)
