"""What a set of runs shows, and what it does not. docs/verdict.md gives the rules."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean
from typing import Any, NamedTuple

from capsim.analysis.comparable import (
    ArmRuns,
    baseline_first,
    check_comparable,
    differences,
    group_arms,
    have_pods_of_one_size,
    have_the_same_work,
)
from capsim.analysis.statistics import (
    LEAST_MISS_RATIO,
    Interval,
    interval_data,
    mean_interval,
    miss_factor_interval,
    paired_interval,
)
from capsim.records.record import EqualCostHpa, FrontierPlace, Record
from capsim.records.rows import BackendName
from capsim.scenario.remarks import Remarks, merged
from capsim.scenario.service import Slo

_SEEDS_FOR_A_SIGN_TEST = 6
"""Differences that are all the same have no spread to make an interval from. Six of one sign have p = 0.03."""
PLAIN_HPA = "equal_cost_hpa"
"""As a `winner`."""
_DISTURBING_STEAL = 0.25


class Doubt(StrEnum):
    INVALID = "a run is invalid"
    OTHER_WORK = "their requests differ in work or timeout"
    OTHER_PODS = "their pods request different CPU, so their replica-seconds are not of one price"
    UNPAIRED = "they were not run on the same seeds"
    NO_REQUESTS = "a run had no requests"
    BOUND = "a clairvoyant mode cannot be deployed"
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


@dataclass(frozen=True)
class Comparison:
    """Each difference is the arm's value less the baseline's."""

    arm: ArmRuns
    misses: Interval | None
    replica_seconds: Interval | None
    time_to_capacity: Interval | None
    """None unless both reached capacity after every jump."""
    winner: str | None
    doubt: Doubt | None


class AtEqualCost(NamedTuple):
    arm: ArmRuns
    rival: Rival


@dataclass(frozen=True)
class Verdict:
    scenario: str
    backend: BackendName
    slo: Slo
    price: float | None
    arms: list[ArmRuns]
    """The first is the baseline."""
    comparisons: list[Comparison]
    equal_cost: list[AtEqualCost]
    outside_frontier: dict[str, FrontierPlace]
    caveats: list[str]

    @property
    def is_paired(self) -> bool:
        return all(arm.seeds == self.arms[0].seeds for arm in self.arms)

    @property
    def remarks(self) -> Remarks:
        return merged({arm.name: arm.remarks for arm in self.arms})

    def as_judged(self, record: Record) -> Record:
        """Without a saved equal-cost HPA that is for other seeds."""
        is_matched = any(record is run for arm, _ in self.equal_cost for run in arm.records)
        if is_matched or record.equal_cost_hpa is None:
            return record
        return record.model_copy(update={"equal_cost_hpa": None, "frontier": None})


def judge(records: Sequence[Record], price: float | None = None) -> Verdict:
    """`price` is that of a replica-hour. Raises InputError for runs that cannot be compared."""
    check_comparable(records)
    arms = [ArmRuns(name, runs) for name, runs in group_arms(records).items()]
    arms = [arms[place] for place in baseline_first([(arm.records[0].mode, arm.is_bound) for arm in arms])]
    baseline, *others = arms
    return Verdict(
        scenario=", ".join(dict.fromkeys(record.scenario.name for record in records)),
        backend=records[0].backend,
        slo=records[0].scenario.slo,
        price=price,
        arms=arms,
        comparisons=[_compare(arm, baseline) for arm in others],
        equal_cost=[_at_equal_cost(arm) for arm in arms if arm.has_equal_cost_hpa],
        outside_frontier={
            arm.name: record.frontier for arm in arms for record in arm.records if record.frontier in ("below", "above")
        },
        caveats=list(dict.fromkeys(_caveats(arms))),
    )


def _compare(arm: ArmRuns, baseline: ArmRuns) -> Comparison:
    both = (arm, baseline)

    def difference(measure: str) -> Interval | None:
        own, others = arm.values(measure), baseline.values(measure)
        is_paired = arm.seeds == baseline.seeds and len(own) == len(others) == len(arm.seeds)
        return paired_interval(own, others) if is_paired and arm.valid and baseline.valid else None

    misses, cost = difference("slo_miss_ratio"), difference("replica_seconds")
    always_reached = all(summary.jumps_reached == summary.jumps for each in both for summary in each.summaries)
    winner, doubt = None, None
    if not (arm.valid and baseline.valid):
        doubt = Doubt.INVALID
    elif not have_the_same_work(arm.records[0], baseline.records[0]):
        doubt = Doubt.OTHER_WORK
    elif misses is None or cost is None:
        doubt = Doubt.UNPAIRED if arm.seeds != baseline.seeds else Doubt.NO_REQUESTS
    elif arm.is_bound or baseline.is_bound:
        doubt = Doubt.BOUND
    elif not have_pods_of_one_size(arm.records[0], baseline.records[0]):
        doubt = Doubt.OTHER_PODS
    elif not (doubt := doubt_on(misses, len(arm.seeds), max(each.mean("slo_miss_ratio") or 0 for each in both))):
        ahead, sign = (arm, 1) if misses.mean < 0 else (baseline, -1)
        least_extra, most_extra = sorted((sign * (cost.low or 0), sign * (cost.high or 0)))
        if most_extra <= 0:
            winner = ahead.name
        else:
            doubt = Doubt.COSTS_MORE if least_extra > 0 else Doubt.MAY_COST_MORE
    return Comparison(arm, misses, cost, difference("time_to_capacity_s") if always_reached else None, winner, doubt)


def _at_equal_cost(arm: ArmRuns) -> AtEqualCost:
    first, hpas = arm.records[0], [record.equal_cost_hpa for record in arm.records if record.equal_cost_hpa]
    own, doubt = [summary.slo_miss_ratio or 0 for summary in arm.summaries], None
    if not arm.valid:
        doubt = Doubt.INVALID
    elif first.backend != "sim":
        doubt = Doubt.SIMULATED_RIVAL
    elif arm.is_bound:
        doubt = Doubt.BOUND
    return AtEqualCost(arm, rival_of(arm.name, own, hpas, first.scenario.autoscaler.min_replicas, doubt))


def _caveats(arms: Sequence[ArmRuns]) -> Iterator[str]:
    first_of_mode: dict[str, ArmRuns] = {}
    for arm in arms:
        if (first := first_of_mode.setdefault(arm.records[0].mode, arm)) is not arm:
            yield f"{arm.name} differs from {first.name} in {differences(arm.records[0], first.records[0])}."
        elif changed := differences(arm.records[0], arms[0].records[0], of_policy=False):
            yield f"{arm.name} differs from {arms[0].name} in {changed}."
        if not arm.has_equal_cost_hpa and any(record.equal_cost_hpa for record in arm.records):
            yield f"The equal-cost HPA saved with {arm.name} is for other seeds. --equal-cost searches anew."
        for record in arm.records:
            yield from record.caveats
            run = f"{arm.name}, seed {record.seed}"
            if not record.valid:
                yield f"{run}, is invalid: {'; '.join(record.problems) or 'no cause is given'}."
            if (stolen := record.measurements.get("host_steal_peak", 0)) > _DISTURBING_STEAL:
                yield (
                    f"During {run}, the hypervisor withheld up to {stolen:.0%} of the machine's CPU, "
                    "which adds latency that no mode caused. Run it again."
                )
    if len(versions := {record.versions.get("capsim", "unknown") for arm in arms for record in arm.records}) > 1:
        yield f"The runs come from different versions of capsim: {', '.join(sorted(versions))}."
