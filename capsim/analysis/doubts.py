"""Why a comparison names no winner."""

from enum import StrEnum

from capsim.analysis.statistics import LEAST_MISS_RATIO, Interval

_SEEDS_FOR_A_SIGN_TEST = 6
"""Differences that are all the same have no spread to make an interval from. Six of one sign have p = 0.03."""


class Doubt(StrEnum):
    INVALID = "a run is invalid"
    OTHER_WORK = "their requests differ in work or timeout"
    OTHER_PRICES = "they are not priced alike"
    OTHER_PODS = "their pods request different CPU, and a price a replica-hour counts every pod alike"
    UNPAIRED = "they were not run on the same seeds"
    NO_REQUESTS = "a run had no requests"
    CLAIRVOYANT = "a clairvoyant mode cannot be deployed"
    SIMULATED_RIVAL = "one number is live and the other simulated"
    WEAK_RIVAL = "only the best rival decides"
    NO_RIVAL = "no rival has its cost or its misses"
    CHEAP_FAILURE = "it saves by missing more, and fails the SLO"
    ONE_RUN = "one run gives no interval"
    FEW_MISSES = "both miss under 0.1 %"
    SPANS_ZERO = "the interval of the misses includes zero"
    SAVING_SPANS_ZERO = "the interval of the saving includes zero"
    SAVING_DISAGREES = "the saving and the misses disagree"
    NO_SPREAD = f"every seed gave the same difference, which takes {_SEEDS_FOR_A_SIGN_TEST} seeds to count"
    COSTS_MORE = "the fewer misses cost more"
    MAY_COST_MORE = "the fewer misses may cost more"
    CALLED_COST_MORE = "the fewer misses cost more, once the called services are counted"
    NEIGHBOUR_PAYS = "the fewer misses come with more for a neighbour"


def doubt_on_misses(difference: Interval, seeds: int, higher_ratio: float) -> Doubt | None:
    """Why a paired difference in misses shows nothing, if it does not."""
    if higher_ratio < LEAST_MISS_RATIO:  # first, since more seeds would not settle it
        return Doubt.FEW_MISSES
    return _doubt_on_sign(difference, seeds, Doubt.SPANS_ZERO)


def doubt_on_saving(saving: Interval, seeds: int) -> Doubt | None:
    return _doubt_on_sign(saving, seeds, Doubt.SAVING_SPANS_ZERO)


def _doubt_on_sign(interval: Interval, seeds: int, if_it_spans_zero: Doubt) -> Doubt | None:
    if interval.low is None or interval.high is None:
        return Doubt.ONE_RUN
    if not (interval.is_below_zero or interval.is_above_zero):
        return if_it_spans_zero
    has_spread = interval.high - interval.low > 1e-12  # more than rounding
    return None if has_spread or seeds >= _SEEDS_FOR_A_SIGN_TEST else Doubt.NO_SPREAD
