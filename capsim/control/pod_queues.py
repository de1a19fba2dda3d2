"""Sizing for pods that each have a queue of their own, as behind a Service. docs/method/forecasting.md derives it.

Each pod is an M/G/1 queue with gamma-distributed work. Time is counted in turns, the time that a saturated pod spends
on a request, and load in pods kept busy.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Annotated, NamedTuple

from pydantic import Field

from capsim.control.policy import Service
from capsim.control.queueing import plain_sum
from capsim.settings import Number

MissPenalty = Annotated[Number, Field(ge=1, le=1e9)]
"""What an SLO miss is worth, as the pod time of this many requests. Higher buys fewer misses with more pods."""
MISS_PENALTIES = (1, 2, 3, 5, 10, 20, 40, 80, 160, 400, 1000, 4000)
"""Those worth searching."""
_BUDGET_PENALTY = 4
MOST_UTILIZATION = 0.9
"""However lax the SLO, a queue needs some spare capacity to empty."""
_LEAST_UTILIZATION = 0.02
_LEAST_DEADLINE = 2
"""An SLO with no room for one request ahead is met by no number of pods, and is treated as having that room."""
_STEPS = 200
CHANCES = (0.3, 0.3, 0.2, 0.1, 0.05, 0.025, 0.015, 0.006, 0.003, 0.001)
"""Of the errors of a forecast, from the lowest. The rare ones decide the pods."""
_SPREAD_STEP, _PODS_STEP = 1.05, 1.015
_EVEN_WAITS = 2
"""A balancer that evens the load out at least halves the waits."""


class Demand(NamedTuple):
    """A rate that turns out higher by `spread` times one of `shape`, each as likely as the `CHANCES` say."""

    rate: float
    spread: float = 0
    shape: tuple[float, ...] = (0,) * len(CHANCES)

    @property
    def high(self) -> float:
        """What it passes about once in a hundred times."""
        return self.rate + self.spread * max(0, (self.shape[-4] + self.shape[-3]) / 2)


def penalty_for(slo_quantile: float) -> float:
    """The default. Steady traffic then spends a tenth of the error budget, which leaves the rest for bursts.

    >>> penalty_for(0.95), penalty_for(0.999)
    (80, 4000)
    """
    return round(_BUDGET_PENALTY / (1 - slo_quantile))


class PodQueues:
    """The number of pods at which one more costs as much as the misses that it would prevent."""

    def __init__(self, service: Service, cpu_per_request: float, miss_penalty: float | None) -> None:
        miss_penalty = miss_penalty or penalty_for(service.slo_quantile)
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
        waits = (service.slo_latency - unqueued) / self.turn * (_EVEN_WAITS if service.is_balanced else 1)
        deadline = max(_LEAST_DEADLINE, 1 + waits)
        self._penalty, self._tolerance = miss_penalty, service.tolerance
        self._rough_curve = float(f"{deadline:.2g}"), round(variation, 2)
        self._misses = miss_curve(float(f"{deadline:.3g}"), round(variation, 2))
        self._busiest = MOST_UTILIZATION / (1 + service.tolerance)
        self.utilization = min(_break_even(self._misses, miss_penalty), self._busiest)
        """What a large service is sized for."""

    def pods(self, demand: Demand) -> int:
        load, spread = demand.rate * self.turn, demand.spread * self.turn
        if spread <= load / 400:
            return self._pods_for(load)
        if not load and self.cost(1, demand) > self._penalty * max(demand.high, 0) * self.turn:
            return 0
        # The best number is in proportion to the load, so it is worked out once for each ratio of spread to load.
        steps = round(math.log(spread / (load + spread), _SPREAD_STEP))
        exact = (load + spread) * _cheapest(*self._rough_curve, self._penalty, demand.shape, steps)
        fewest = math.ceil(round(load / self._busiest, 9))
        below = max(math.floor(exact), fewest, 1)
        return below + (exact > below and self.cost(below + 1, demand) < self.cost(below, demand))

    def cost(self, pods: int, demand: Demand) -> float:
        """Of the pods and of the misses to be expected with them, in pods."""
        loads = [(demand.rate + score * demand.spread) * self.turn for score in demand.shape]
        return _cost(pods, loads, self._misses, self._penalty)

    def next_count(self, current: int, keep: Demand, add: Demand) -> int:
        """Pods are added for what they will find when they are Ready, and kept for what may come before that."""
        fewest = self.pods(add)
        wanted = fewest if fewest >= current else max(fewest, min(current, self.pods(keep)))
        least, most = current * (1 - self._tolerance), current * (1 + self._tolerance)
        if wanted == current or not least <= wanted <= most:
            return wanted
        # The HPA would ignore so small a change. What is left is the smallest that it takes, or none.
        fewer, more = (current, math.floor(most) + 1) if wanted > current else (math.ceil(least) - 1, current)
        demands = (add,) if wanted > current else (keep, add)
        if max(one.rate for one in demands) * self.turn > fewer * MOST_UTILIZATION:
            return more
        return min(fewer, more, key=lambda pods: max(self.cost(pods, one) for one in demands))

    def _pods_for(self, load: float) -> int:
        if load <= 0:
            return 0
        pods = math.ceil(round(load / self.utilization, 9))
        if pods > 1 and load <= self._busiest * (pods - 1):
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


def _cost(pods: float, loads: Sequence[float], misses: MissCurve, penalty: float) -> float:
    pairs = zip(loads, CHANCES, strict=True)
    return pods + penalty * plain_sum(chance * load * misses.at(load / pods) for load, chance in pairs if load > 0)


@lru_cache(maxsize=4096)
def _cheapest(deadline: float, variation: float, penalty: float, shape: tuple[float, ...], steps: int) -> float:
    """The pods for a load and a spread that add up to 1. A rare, large error may not be worth meeting at all."""
    spread, misses = _SPREAD_STEP**steps, miss_curve(deadline, variation)
    loads = [1 - spread + score * spread for score in shape]
    cost = partial(_cost, loads=loads, misses=misses, penalty=penalty)
    best = pods = max(1 - spread, 0.05) / MOST_UTILIZATION
    least = cost(best)
    while (pods := pods * _PODS_STEP**8) < least:  # more pods than that cost more on their own
        least, best = min((least, best), (cost(pods), pods))
    return min((best * _PODS_STEP**step for step in range(-6, 7)), key=cost)


@lru_cache(maxsize=512)
def _break_even(misses: MissCurve, penalty: float) -> float:
    """Pods cost 1/ρ a unit of load, and misses penalty × P(ρ): the ρ at which their sum stops falling."""
    costs = {
        utilization: 1 / utilization + penalty * share
        for utilization, share in zip(*misses, strict=True)
        if _LEAST_UTILIZATION <= utilization <= MOST_UTILIZATION
    }
    return min(costs, key=costs.__getitem__, default=_LEAST_UTILIZATION)
