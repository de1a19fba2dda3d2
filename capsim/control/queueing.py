"""The work of a request, and the M/M/c queue: Poisson arrivals, exponential service, one queue.

See docs/method/forecasting.md.
"""

import math
from collections.abc import Iterable
from statistics import NormalDist
from typing import NamedTuple


def plain_sum(numbers: Iterable[float]) -> float:
    """Left to right. The built-in `sum` did so too until Python 3.12, which began to make up for rounding.

    >>> plain_sum([0.1] * 10)
    0.9999999999999999
    """
    total = 0.0
    for number in numbers:
        total += number
    return total


class Work(NamedTuple):
    distribution: str
    """fixed, exponential or lognormal."""
    variation: float = 1
    """Standard deviation over mean, for lognormal."""

    @property
    def relative_deviation(self) -> float:
        return {"fixed": 0, "exponential": 1}.get(self.distribution, self.variation)

    @property
    def logarithm(self) -> NormalDist:
        """The distribution of the logarithm of lognormal work."""
        variance = math.log1p(self.variation**2)
        return NormalDist(-variance / 2, math.sqrt(variance))

    def quantile(self, share: float) -> float:
        """The work that `share` of requests stay within: the latency that no number of pods can beat.

        >>> [round(Work(name).quantile(0.95), 3) for name in ("fixed", "exponential", "lognormal")]
        [1.0, 2.996, 2.781]
        """
        if self.distribution == "fixed":
            return 1.0
        if self.distribution == "exponential":
            return -math.log1p(-share)
        return math.exp(self.logarithm.mean + self.logarithm.stdev * NormalDist().inv_cdf(share))


def wait_probability(servers: int, erlangs: float) -> float:
    """Erlang C: the chance that an arrival finds every server busy.

    >>> round(wait_probability(2, 1.0), 6)
    0.333333
    """
    if servers <= erlangs:
        return 1.0
    if erlangs <= 0:
        return 0.0
    # 1/B = Σ c!/((c-k)! a^k). Summing from k = 0 needs no factorial, and the terms die out after about √a steps.
    inverse_blocking = term = 1.0
    for remaining in range(servers, 0, -1):
        term *= remaining / erlangs
        inverse_blocking += term
        if term <= inverse_blocking * 1e-17:
            break
    utilization = erlangs / servers
    return 1 / (utilization + (1 - utilization) * inverse_blocking)


def latency_quantile(servers: int, rate: float, service_time: float, tail: float) -> float:
    """The wait that a share `tail` of requests exceed, plus the mean service time.

    >>> round(latency_quantile(8, rate=120, service_time=0.05, tail=0.05), 3)
    0.099
    """
    spare_rate = servers / service_time - rate
    if spare_rate <= 0:
        return math.inf
    waiting = wait_probability(servers, rate * service_time)
    return service_time + (math.log(waiting / tail) / spare_rate if waiting > tail else 0.0)


def fewest_under_ceiling(erlangs: float, max_utilization: float) -> int:
    # Rounded so that 120 × 0.05 / 0.75 is 8, whatever the last bit says.
    return max(1, math.ceil(round(erlangs / max_utilization, 9)))


class Size(NamedTuple):
    servers: int
    meets_slo: bool


def size(rate: float, service_time: float, slo: float, tail: float, max_utilization: float) -> Size:
    """The fewest servers that keep both the SLO and the utilisation ceiling; the ceiling alone if no count can.

    >>> size(rate=120, service_time=0.05, slo=0.25, tail=0.05, max_utilization=0.75)
    Size(servers=8, meets_slo=True)
    """
    servers = fewest_under_ceiling(rate * service_time, max_utilization)
    if service_time > slo:
        return Size(servers, meets_slo=False)
    spare_rate = servers / service_time - rate
    if spare_rate > 0 and service_time + math.log(1 / tail) / spare_rate <= slo:
        return Size(servers, meets_slo=True)  # even if every request had to wait, which spares a large service the sum
    while latency_quantile(servers, rate, service_time, tail) > slo:
        servers += 1
    return Size(servers, meets_slo=True)
