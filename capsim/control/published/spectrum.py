"""Crane's forecast: find the period of a series of minutes, and repeat the last one with its noise filtered out."""

import cmath
import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from statistics import fmean, linear_regression
from typing import NamedTuple

MINUTES_A_DAY, MINUTES_A_WEEK = 1440, 10_080
_FILTERS = ((3, 1.0), (50, 0.05))
"""The fewest terms to keep, and the amplitude in req/s that any more must have."""
_MOST_TERMS = 100
_MARGINS = (0.01, 0.10, 0.15, 0.20)
_LOWEST_RATE = 0.01
_BY_CHANCE = 0.02
"""How often a shuffle beats the second highest of 100 others."""
_AROUND_A_PEAK = 240


class Cycle(NamedTuple):
    rates: list[float]
    """For each minute of the period that follows the series, with the margin."""
    margin: float


def next_cycle(series: Sequence[float]) -> Cycle | None:
    """From two days or more. None unless their period is exactly a day or a week."""
    whole = MINUTES_A_WEEK if len(series) >= 2 * MINUTES_A_WEEK else MINUTES_A_DAY
    series = _without_outliers(series[len(series) % whole :])
    terms = fft(series)
    if (period := _period(series, terms)) not in (MINUTES_A_DAY, MINUTES_A_WEEK):
        return None
    earlier, held_out = fft(series[:-period]), series[-period:]
    trials = {kind: _filtered(earlier, *kind)[-period:] for kind in _FILTERS}
    kind, margin = min(product(_FILTERS, _MARGINS), key=lambda pair: _error(held_out, trials[pair[0]], pair[1]))
    return Cycle([rate * (1 + margin) for rate in _filtered(terms, *kind)[-period:]], margin)


def fft(values: Sequence[complex]) -> list[complex]:
    """Of any length, and quick if its prime factors are small. The pods have no NumPy."""
    if (size := len(values)) == 1:
        return list(values)
    turns = _turns(size)
    parts = len(turns) + 1
    terms = fft(values[::parts]) * parts
    for part, own in enumerate(turns, start=1):
        others = fft(values[part::parts]) * parts
        terms = [term + other * turn for term, other, turn in zip(terms, others, own, strict=True)]
    return terms


@lru_cache(64)
def _turns(size: int) -> list[list[complex]]:
    parts = next(factor for factor in range(2, size + 1) if size % factor == 0)
    return [[cmath.rect(1, -math.tau * part * k / size) for k in range(size)] for part in range(1, parts)]


def _inverse(terms: Sequence[complex]) -> list[float]:
    return [value.real / len(terms) for value in fft([term.conjugate() for term in terms])]


def _without_outliers(series: Sequence[float]) -> list[float]:
    ordered, cut = sorted(series), len(series) // 1000
    low, high = ordered[cut], ordered[-1 - cut]
    kept = [min(max(series[0], low), high)]
    for value in series[1:]:
        kept.append(value if low <= value <= high else kept[-1])
    return kept


def _period(series: Sequence[float], terms: Sequence[complex]) -> int:
    """Of the terms that are too strong for chance, the one at the highest peak of the autocorrelation, or 0."""
    if math.isclose(min(series), max(series)):
        return 0
    size, powers = len(series), [0.0, *(abs(term) ** 2 for term in terms[1:])]
    # The powers of a shuffled series are exponential about the same mean, so the highest needs no shuffling to find.
    threshold = fmean(powers) * math.log(size / 2 / _BY_CHANCE)
    lags = {size // k for k in range(2, size // 2) if powers[k] > threshold}
    correlation = _inverse(powers)

    def slope(first: int, last: int) -> float:
        return linear_regression(range(first, last + 1), correlation[first : last + 1]).slope

    for lag in sorted(lags, key=correlation.__getitem__, reverse=True):
        reach = min(_AROUND_A_PEAK, lag // 2)
        if correlation[lag] > 0 and slope(lag - reach, lag) > 0 > slope(lag, lag + reach):
            return lag
    return 0


def _filtered(terms: Sequence[complex], fewest: int, low: float) -> list[float]:
    """Without the weak terms that repeat more than once an hour."""
    size = len(terms)
    strongest = sorted(map(abs, terms[1 : size // 2]), reverse=True)
    least = min(strongest[fewest - 1], max(strongest[_MOST_TERMS - 1], low * size))
    least *= 1 - 1e-9  # a term and its mirror image differ by rounding
    kept = [term if min(k, size - k) <= size / 60 or abs(term) >= least else 0 for k, term in enumerate(terms)]
    return [max(rate, _LOWEST_RATE) for rate in _inverse(kept)]


def _error(actual: Sequence[float], forecast: Sequence[float], margin: float) -> float:
    """Relative, and a shortfall of a fifth weighs as much as twice too many."""
    ratios = (guess * (1 + margin) / rate for rate, guess in zip(actual, forecast, strict=True) if rate > _LOWEST_RATE)
    return sum(ratio - 1 if ratio >= 1 else -math.log(ratio, 1.25) for ratio in ratios)
