"""What a set of runs shows, and what it does not. docs/method/comparison.md gives the rules."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from capsim.analysis.comparable import (
    ArmRuns,
    baseline_first,
    check_comparable,
    differences,
    group_arms,
    have_the_same_work,
)
from capsim.analysis.doubts import Doubt, doubt_on_misses
from capsim.analysis.frontier import rounded
from capsim.analysis.money import are_priced_alike, basis_sentence, hides_pod_size
from capsim.analysis.neighbours import is_harmed
from capsim.analysis.overrides import distinct_caveats
from capsim.analysis.rivals import Contender, Contest, CpuHpa, contest_of, cpu_hpa_of
from capsim.analysis.statistics import Interval, paired_interval
from capsim.records.record import FrontierPlace, Record
from capsim.records.rows import BackendName
from capsim.scenario.remarks import Remarks, merged
from capsim.scenario.service import Slo

_DISTURBING_STEAL = 0.25
_NOTICEABLE_COST = 0.01
"""As a share of the cost of the service that takes the load."""


@dataclass(frozen=True)
class Comparison:
    """Each difference is the arm's value less the other's."""

    arm: ArmRuns
    other: ArmRuns
    misses: Interval | None
    cost_a_month: Interval | None
    """None also if they are not priced alike."""
    replica_seconds: Interval | None
    time_to_capacity: Interval | None
    """None unless both reached capacity after every jump."""
    winner: str | None
    doubt: Doubt | None


@dataclass(frozen=True)
class Verdict:
    scenario: str
    backend: BackendName
    slo: Slo
    arms: list[ArmRuns]
    """The first is the baseline."""
    pairs: list[Comparison]
    """Each arm against each one before it."""
    contests: list[tuple[ArmRuns, Contest]]
    cpu_hpas: list[tuple[ArmRuns, CpuHpa]]
    outside_frontier: dict[str, FrontierPlace]
    caveats: list[str]

    @property
    def comparisons(self) -> list[Comparison]:
        """With the baseline."""
        return [pair for pair in self.pairs if pair.other is self.arms[0]]

    @property
    def with_cpu_hpa_alone(self) -> list[tuple[ArmRuns, CpuHpa]]:
        """The arms that were saved with no best rival."""
        return [(arm, hpa) for arm, hpa in self.cpu_hpas if not arm.has_best_rival]

    @property
    def is_paired(self) -> bool:
        return all(arm.seeds == self.arms[0].seeds for arm in self.arms)

    @property
    def is_of_messages(self) -> bool:
        return all(arm.records[0].scenario.queue for arm in self.arms)

    @property
    def cost_basis(self) -> str:
        """What must be said once wherever money is shown."""
        durations = (arm.records[0].load_curve.times_s[-1] for arm in self.arms)
        return basis_sentence(((arm.name, arm.scenario) for arm in self.arms), durations)

    @property
    def remarks(self) -> Remarks:
        return merged({arm.name: arm.remarks for arm in self.arms})

    def as_judged(self, record: Record) -> Record:
        """Without saved rivals that are for other seeds."""
        arm = next(arm for arm in self.arms if any(record is run for run in arm.records))
        if not arm.has_stale_rival:
            return record
        return record.model_copy(update={"best_rival": None, "rivals": {}, "equal_cost_hpa": None, "frontier": None})


def judge(records: Sequence[Record]) -> Verdict:
    """Raises InputError for runs that cannot be compared."""
    check_comparable(records)
    arms = [ArmRuns(name, runs) for name, runs in group_arms(records).items()]
    arms = [arms[place] for place in baseline_first([(arm.records[0].mode, arm.is_bound) for arm in arms])]
    return Verdict(
        scenario=", ".join(dict.fromkeys(record.scenario.name for record in records)),
        backend=records[0].backend,
        slo=records[0].scenario.slo,
        arms=arms,
        pairs=[_compare(arm, other) for other, arm in combinations(arms, 2)],
        contests=[(arm, _contest(arm)) for arm in arms if arm.has_best_rival],
        cpu_hpas=[(arm, _cpu_hpa(arm)) for arm in arms if arm.has_equal_cost_hpa],
        outside_frontier={
            arm.name: record.frontier for arm in arms for record in arm.records if record.frontier in ("below", "above")
        },
        caveats=distinct_caveats(_caveats(arms)),
    )


def _compare(arm: ArmRuns, other: ArmRuns) -> Comparison:
    both = (arm, other)

    def difference(measure: str, as_compared: Callable[[float], float] = float) -> Interval | None:
        own, theirs = (list(map(as_compared, each.values(measure))) for each in both)
        is_paired = arm.seeds == other.seeds and len(own) == len(theirs) == len(arm.seeds)
        return paired_interval(own, theirs) if is_paired and arm.valid and other.valid else None

    is_alike = are_priced_alike(arm.scenario, other.scenario)
    misses, cost = difference("slo_miss_ratio"), difference("cost_a_month", rounded) if is_alike else None
    always_reached = all(summary.jumps_reached == summary.jumps for each in both for summary in each.summaries)
    winner, doubt = None, None
    if not (arm.valid and other.valid):
        doubt = Doubt.INVALID
    elif not have_the_same_work(arm.records[0], other.records[0]):
        doubt = Doubt.OTHER_WORK
    elif not is_alike:
        doubt = Doubt.OTHER_PRICES
    elif misses is None or cost is None:
        doubt = Doubt.UNPAIRED if arm.seeds != other.seeds else Doubt.NO_REQUESTS
    elif arm.is_bound or other.is_bound:
        doubt = Doubt.CLAIRVOYANT
    elif hides_pod_size(arm.scenario, other.scenario):
        doubt = Doubt.OTHER_PODS
    elif not (doubt := doubt_on_misses(misses, len(arm.seeds), max(each.mean("slo_miss_ratio") or 0 for each in both))):
        ahead, behind, sign = (arm, other, 1) if misses.mean < 0 else (other, arm, -1)
        least_extra, most_extra = sorted((sign * (cost.low or 0), sign * (cost.high or 0)))
        if most_extra > 0:
            doubt = Doubt.COSTS_MORE if least_extra > 0 else Doubt.MAY_COST_MORE
        elif sign * (cost.mean + change_in_called_cost(arm, other)) > 0:
            doubt = Doubt.CALLED_COST_MORE
        elif any(is_harmed(name, ahead, behind) for name in ahead.neighbours):
            doubt = Doubt.NEIGHBOUR_PAYS
        else:
            winner = ahead.name
    time_to_capacity = difference("time_to_capacity_s") if always_reached else None
    return Comparison(arm, other, misses, cost, difference("replica_seconds"), time_to_capacity, winner, doubt)


def change_in_called_cost(arm: ArmRuns, other: ArmRuns) -> float:
    """A month: the arm's less the other's, or 0 if that is too little to notice or they are not priced alike."""
    change = arm.called_cost_a_month - other.called_cost_a_month
    is_noticeable = abs(change) > _NOTICEABLE_COST * (other.mean("cost_a_month") or 0)
    return change if is_noticeable and are_priced_alike(arm.scenario, other.scenario) else 0


def _contender(arm: ArmRuns) -> Contender:
    first, barred = arm.records[0], None
    if not arm.valid:
        barred = Doubt.INVALID
    elif first.backend != "sim":
        barred = Doubt.SIMULATED_RIVAL
    elif arm.is_bound:
        barred = Doubt.CLAIRVOYANT
    return Contender(arm.name, arm.summaries, first.scenario, barred)


def _contest(arm: ArmRuns) -> Contest:
    best = [record.best_rival for record in arm.records if record.best_rival]
    return contest_of(_contender(arm), best, [record.rivals for record in arm.records])


def _cpu_hpa(arm: ArmRuns) -> CpuHpa:
    hpas = [record.equal_cost_hpa for record in arm.records if record.equal_cost_hpa]
    return cpu_hpa_of(_contender(arm), hpas, _contest(arm) if arm.has_best_rival else None)


def _caveats(arms: Sequence[ArmRuns]) -> Iterator[str]:
    first_of_mode: dict[str, ArmRuns] = {}
    for arm in arms:
        if (first := first_of_mode.setdefault(arm.records[0].mode, arm)) is not arm:
            yield f"{arm.name} differs from {first.name} in {differences(arm.records[0], first.records[0])}."
        elif changed := differences(arm.records[0], arms[0].records[0], of_policy=False):
            yield f"{arm.name} differs from {arms[0].name} in {changed}."
        if arm.has_stale_rival:
            yield f"The rival saved with {arm.name} is for other seeds. --equal-cost searches anew."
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
