"""When a difference in misses counts, and a mode against the best plain HPA at its cost. See docs/verdict.md."""

from collections import Counter
from collections.abc import Sequence
from enum import StrEnum
from statistics import fmean
from typing import Any, NamedTuple

from capsim.analysis.statistics import (
    LEAST_MISS_RATIO,
    Interval,
    interval_data,
    mean_interval,
    miss_factor_interval,
    paired_interval,
)
from capsim.records.record import EqualCostHpa

_SEEDS_FOR_A_SIGN_TEST = 6
"""Differences that are all the same have no spread to make an interval from. Six of one sign have p = 0.03."""
PLAIN_HPA = "equal_cost_hpa"
"""As a `winner`."""


class Doubt(StrEnum):
    INVALID = "a run is invalid"
    OTHER_WORK = "their requests differ in work or timeout"
    OTHER_PODS = "their pods request different CPU, so their replica-seconds are not of one price"
    UNPAIRED = "they were not run on the same seeds"
    NO_REQUESTS = "a run had no requests"
    BOUND = "a bound is not a contender"
    SIMULATED_RIVAL = "one number is live and the other simulated"
    ONE_RUN = "one run gives no interval"
    FEW_MISSES = "both miss under 0.1 %"
    SPANS_ZERO = "the interval of the misses includes zero"
    NO_SPREAD = f"every seed gave the same difference, which takes {_SEEDS_FOR_A_SIGN_TEST} seeds to count"
    COSTS_MORE = "the fewer misses cost more"
    MAY_COST_MORE = "the fewer misses may cost more"


def doubt_on(misses: Interval, seeds: int, higher_ratio: float) -> Doubt | None:
    """Why a paired difference in misses shows nothing, if it does not."""
    if higher_ratio < LEAST_MISS_RATIO:  # first, since more seeds would not settle it
        return Doubt.FEW_MISSES
    if misses.low is None or misses.high is None:
        return Doubt.ONE_RUN
    if not (misses.is_below_zero or misses.is_above_zero):
        return Doubt.SPANS_ZERO
    has_spread = misses.high - misses.low > 1e-12  # more than rounding
    return None if has_spread or seeds >= _SEEDS_FOR_A_SIGN_TEST else Doubt.NO_SPREAD


class RivalSetting(NamedTuple):
    target: int
    min_replicas: int

    def __str__(self) -> str:
        return f"{self.target} %, min {self.min_replicas}"


class Rival(NamedTuple):
    """It is always simulated."""

    nearest: RivalSetting
    between: tuple[RivalSetting, ...]
    """The two HPAs whose results are interpolated, the cheaper first; or the one that gave them."""
    ends: tuple[tuple[float, float], ...]
    """The mean replica-seconds and miss ratio of the cheaper and of the dearer, which may be the same."""
    replica_seconds: float
    misses: Interval
    difference: Interval
    """The mode's miss ratio less the HPA's."""
    factor: Interval
    is_factor_clamped: bool
    """One of its two miss ratios is under the least that counts."""
    is_hindsight_floor: bool
    winner: str | None
    doubt: Doubt | None

    @property
    def miss_factor(self) -> float:
        return self.factor.mean

    def as_data(self) -> dict[str, Any]:
        is_known = self.doubt is not Doubt.INVALID
        return {
            "backend": "sim",
            **self.nearest._asdict(),
            "between": [setting._asdict() for setting in self.between],
            "is_hindsight_floor": self.is_hindsight_floor,
            "replica_seconds": self.replica_seconds,
            **interval_data("slo_miss_ratio", self.misses),
            **interval_data("slo_miss_ratio_change", self.difference if is_known else None),
            **interval_data("miss_factor", self.factor if is_known else None),
            "winner": self.winner,
            "why_no_winner": self.doubt,
        }


def rival_of(
    mode: str, own: Sequence[float], hpas: Sequence[EqualCostHpa], own_floor: int, doubt: Doubt | None = None
) -> Rival:
    """`own` has the mode's miss ratio on each seed. `doubt` is one that the numbers cannot show."""
    theirs = [hpa.slo_miss_ratio for hpa in hpas]
    nearest = Counter(RivalSetting(hpa.target, hpa.min_replicas) for hpa in hpas).most_common(1)[0][0]
    difference = paired_interval(own, theirs)
    doubt = doubt or doubt_on(difference, len(own), max(fmean(own), fmean(theirs)))
    return Rival(
        nearest,
        between=tuple(dict.fromkeys(RivalSetting(one.target, one.min_replicas) for one in hpas[0].between)),
        ends=tuple(
            (fmean(one.replica_seconds for one in end), fmean(one.slo_miss_ratio for one in end))
            for end in zip(*(hpa.between for hpa in hpas), strict=True)
        ),
        replica_seconds=fmean(hpa.replica_seconds for hpa in hpas),
        misses=mean_interval(theirs),
        difference=difference,
        factor=miss_factor_interval(theirs, own),
        is_factor_clamped=min(fmean(own), fmean(theirs)) < LEAST_MISS_RATIO,
        is_hindsight_floor=nearest.min_replicas > own_floor,
        winner=None if doubt else mode if difference.mean < 0 else PLAIN_HPA,
        doubt=doubt,
    )
