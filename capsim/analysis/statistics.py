"""What repeated runs show: 95 % Student t intervals, and how many times fewer misses one arm has than another."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import covariance, fmean, stdev, variance
from typing import NamedTuple

LEAST_MISS_RATIO = 0.001
"""In a ratio of misses anything lower counts as this, or a handful of requests would decide it."""
_UPPER_END = 0.975


class Interval(NamedTuple):
    """A mean and its 95 % confidence interval. One value has no interval."""

    mean: float
    low: float | None
    high: float | None

    @property
    def is_below_zero(self) -> bool:
        return self.high is not None and self.high < 0

    @property
    def is_above_zero(self) -> bool:
        return self.low is not None and self.low > 0

    def scaled(self, factor: float) -> "Interval":
        """In another unit. `factor` is positive."""
        return Interval(self.mean * factor, self.low and self.low * factor, self.high and self.high * factor)


def mean_interval(values: Sequence[float]) -> Interval:
    mean = fmean(values)
    if len(values) == 1:
        return Interval(mean, None, None)
    reach = t_quantile(_UPPER_END, len(values) - 1) * stdev(values) / math.sqrt(len(values))
    return Interval(mean, mean - reach, mean + reach)


def paired_interval(a: Sequence[float], b: Sequence[float]) -> Interval:
    """Of `a` minus `b`, which hold a value for each seed in the same order."""
    return mean_interval([one - other for one, other in zip(a, b, strict=True)])


def least_miss_ratio(allowed: float) -> float:
    """The fewest misses at which a saving is measured: a strict SLO needs fewer than the least of a ratio."""
    return min(LEAST_MISS_RATIO, allowed / 10)


def miss_factor(hpa_ratio: float, policy_ratio: float) -> float:
    """How many times fewer SLO misses the policy has. Below 1 it has more."""
    return max(hpa_ratio, LEAST_MISS_RATIO) / max(policy_ratio, LEAST_MISS_RATIO)


def miss_factor_interval(hpa_ratios: Sequence[float], policy_ratios: Sequence[float]) -> Interval:
    """Fieller's, for a ratio of paired means: each r for which the interval of `hpa - r × policy` holds zero.

    There is none if a mean is under the least that counts, or the policy's cannot be told from zero.
    """
    hpa, policy, count = fmean(hpa_ratios), fmean(policy_ratios), len(hpa_ratios)
    factor = miss_factor(hpa, policy)
    if count == 1 or min(hpa, policy) < LEAST_MISS_RATIO:
        return Interval(factor, None, None)
    weight = t_quantile(_UPPER_END, count - 1) ** 2 / count
    if (a := policy**2 - weight * variance(policy_ratios)) <= 0:
        return Interval(factor, None, None)
    b, c = hpa * policy - weight * covariance(hpa_ratios, policy_ratios), hpa**2 - weight * variance(hpa_ratios)
    reach = math.sqrt(max(b * b - a * c, 0))
    return Interval(factor, max((b - reach) / a, 0), (b + reach) / a)


def interval_data(name: str, interval: Sequence[float | None] | None) -> dict[str, float | None]:
    """As JSON and tables hold it: `name` is always the number, with `name_low` and `name_high` beside it."""
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval or (None, None, None), strict=True))


def signed(value: float, digits: int) -> str:
    """With more digits if it takes them to show on which side of zero `value` is."""
    while value and not round(value, digits) and digits < 6:
        digits += 1
    return f"{value + 0.0:+,.{digits}f}"


def span(interval: Interval | None, scale: float, digits: int) -> str | None:
    if interval is None or interval.low is None or interval.high is None:
        return None
    return f"{signed(interval.low * scale, digits)} to {signed(interval.high * scale, digits)}"


@cache
def t_quantile(probability: float, degrees: int) -> float:
    """Of Student's t distribution, for a probability of at least a half and whole degrees of freedom."""
    # With t = √degrees × tan(angle), the density is a power of cos(angle). Its integral is concave, so Newton's
    # method climbs from zero to the root and never passes it.
    peak = 2 * math.exp(math.lgamma((degrees + 1) / 2) - math.lgamma(degrees / 2)) / math.sqrt(math.pi)
    angle, step = 0.0, math.inf
    while step > 1e-14 * angle:
        step = (2 * probability - 1 - _central_mass(angle, degrees)) / (peak * math.cos(angle) ** (degrees - 1))
        angle += step
    return math.sqrt(degrees) * math.tan(angle)


def _central_mass(angle: float, degrees: int) -> float:
    """The probability that |t| is under √degrees × tan(angle). For whole degrees it is a finite sum."""
    is_odd, sine, cosine = degrees % 2, math.sin(angle), math.cos(angle)
    terms, term = [], sine * cosine if is_odd else sine
    for power in range(is_odd + 2, degrees + 1, 2):
        terms.append(term)
        term -= term * sine**2  # times cos², which on its own would lose digits to rounding near 1
        term *= (power - 1) / power
    return (angle + math.fsum(terms)) * 2 / math.pi if is_odd else math.fsum(terms)
