"""A mode against the plain autoscalers that were searched for it, over its seeds. A rival is always simulated."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from capsim.analysis.doubts import Doubt, doubt_on_misses, doubt_on_saving
from capsim.analysis.frontier import SAME_COST
from capsim.analysis.money import frees_no_node
from capsim.analysis.statistics import (
    LEAST_MISS_RATIO,
    Interval,
    interval_data,
    mean_interval,
    miss_factor_interval,
    paired_interval,
)
from capsim.autoscalers.hpa.spec import HpaSpec
from capsim.autoscalers.keda.spec import KedaSpec
from capsim.autoscalers.knative.spec import KnativeSpec
from capsim.errors import shell_join
from capsim.records.cost import a_month
from capsim.records.record import BestRival, EqualCostHpa, Family, RivalPoint
from capsim.records.summary import Summary
from capsim.scenario.changes import dotted_settings, inline_yaml
from capsim.scenario.model import Scenario

BEST_RIVAL, CPU_HPA = "best_rival", "equal_cost_hpa"
"""As a `winner`."""
_FLOOR_KEYS = tuple(f".{spec.floor_key}" for spec in (HpaSpec, KedaSpec, KnativeSpec))


class Contender(NamedTuple):
    name: str
    summaries: Sequence[Summary]
    scenario: Scenario
    barred: Doubt | None
    """Why it has no winner, whatever the numbers."""

    @property
    def misses(self) -> list[float]:
        return [summary.slo_miss_ratio or 0 for summary in self.summaries]

    @property
    def duration(self) -> float:
        return self.summaries[0].duration_s

    def is_raised(self, floor: int) -> bool:
        """An HPA cannot go to zero, so a floor of one takes no hindsight."""
        return floor > max(1, self.scenario.autoscaler.min_replicas)


class AtEqualCost(NamedTuple):
    cost: float
    cost_a_month: float
    replica_seconds: float
    node_seconds: float | None
    misses: Interval
    """The rival's."""
    difference: Interval
    """The mode's miss ratio less the rival's."""
    factor: Interval
    is_factor_clamped: bool
    """One of its two miss ratios is under the least that counts."""
    doubt: Doubt | None


class Rival(NamedTuple):
    """The best of one family, or of all. It is named after the setting that is nearest to the mode's cost."""

    family: Family
    settings: dict[str, Any]
    description: str
    saving: Interval | None
    """None if no setting misses as little as the mode."""
    saving_a_month: Interval | None
    frees_no_node: bool
    """Whether the mode runs fewer pods than the settings behind the saving, and saves nothing by it."""
    saving_between: list[str]
    at_misses: RivalPoint | None
    """The nearer of the settings behind the saving."""
    at_cost: AtEqualCost | None
    """None if no setting is as cheap as the mode, or as dear."""
    between: list[str]
    """The two settings whose results are interpolated, or the one that gave them."""

    @property
    def flags(self) -> str:
        return _flags(self.settings)

    @property
    def saving_flags(self) -> str | None:
        return _flags(self.at_misses.settings) if self.at_misses else None

    def as_data(self, is_valid: bool) -> dict[str, Any]:
        return {
            "family": self.family,
            **interval_data("saving", self.saving if is_valid else None),
            **interval_data("saving_a_month", self.saving_a_month if is_valid else None),
            **{f"saving_{key}": getattr(self.at_misses, key, None) for key in ("family", "description", "settings")},
            "saving_flags": self.saving_flags,
            "saving_between": self.saving_between,
            "description": self.description,
            "settings": self.settings,
            "flags": self.flags,
            **_data_at_cost(self.at_cost, is_valid),
            "between": self.between,
        }


class Contest(NamedTuple):
    """A mode against its best rival."""

    best: Rival
    families: list[Rival]
    is_saving_hindsight_floor: bool
    is_hindsight_floor: bool
    """Of the setting behind the saving, and of that at the mode's cost."""
    is_clear: bool
    """Whether the numbers tell the two apart, as they may for a mode that is barred from winning."""
    saves_by_failing: bool
    """It misses more than any rival, and fails the SLO. So its saving is not at the same misses."""
    winner: str | None
    doubt: Doubt | None

    @property
    def has_hindsight(self) -> bool:
        return self.is_saving_hindsight_floor or self.is_hindsight_floor

    def as_data(self) -> dict[str, Any]:
        is_valid = self.doubt is not Doubt.INVALID
        return {
            "backend": "sim",
            **self.best.as_data(is_valid),
            "is_saving_hindsight_floor": self.is_saving_hindsight_floor,
            "is_hindsight_floor": self.is_hindsight_floor,
            "winner": self.winner,
            "why_no_winner": self.doubt,
            "rivals": {rival.family: rival.as_data(is_valid) for rival in self.families},
        }


class CpuSetting(NamedTuple):
    target: int
    min_replicas: int

    def __str__(self) -> str:
        return f"{self.target} %, min {self.min_replicas}"

    @property
    def description(self) -> str:
        return f"CPU {self.target} %, minReplicas {self.min_replicas}"


class CpuHpa(NamedTuple):
    """The best HPA on CPU with the mode's own `behavior`: a weak rival, which it proves nothing to beat."""

    nearest: CpuSetting
    between: tuple[CpuSetting, ...]
    at_cost: AtEqualCost
    is_hindsight_floor: bool
    winner: str | None
    doubt: Doubt | None

    def as_data(self) -> dict[str, Any]:
        return {
            "backend": "sim",
            **self.nearest._asdict(),
            "between": [setting._asdict() for setting in self.between],
            "is_hindsight_floor": self.is_hindsight_floor,
            **_data_at_cost(self.at_cost, self.doubt is not Doubt.INVALID),
            "winner": self.winner,
            "why_no_winner": self.doubt,
        }


def contest_of(mode: Contender, best: Sequence[BestRival], families: Sequence[Mapping[Family, BestRival]]) -> Contest:
    """`best` and `families` have an entry for each seed."""
    rival = _rival(mode, best)
    unclear = _doubt_on(rival, len(best))
    is_hollow = rival.at_cost is None and _is_behind(rival) and _saves_by_failing(mode, best)
    doubt = mode.barred or unclear or (Doubt.CHEAP_FAILURE if is_hollow else None)
    return Contest(
        rival,
        families=[_rival(mode, [seed[family] for seed in families]) for family in _in_all(families)],
        is_saving_hindsight_floor=rival.at_misses is not None and _raises_floor(mode, rival.at_misses.settings),
        is_hindsight_floor=_raises_floor(mode, rival.settings),
        is_clear=unclear is None,
        saves_by_failing=is_hollow,
        winner=None if doubt else mode.name if _is_behind(rival) else BEST_RIVAL,
        doubt=doubt,
    )


def cpu_hpa_of(mode: Contender, hpas: Sequence[EqualCostHpa], contest: Contest | None) -> CpuHpa:
    """A winner stands only if the contest with the best rival has the same. With no contest only the HPA can win."""
    at_cost, nearest = _at_equal_cost(mode, hpas), CpuSetting(hpas[0].target, hpas[0].min_replicas)
    is_ahead = at_cost.difference.mean < 0
    stands = contest.winner == (mode.name if is_ahead else BEST_RIVAL) if contest else not is_ahead
    doubt = mode.barred or at_cost.doubt or (None if stands else Doubt.WEAK_RIVAL)
    return CpuHpa(
        nearest,
        between=tuple(dict.fromkeys(CpuSetting(one.target, one.min_replicas) for one in hpas[0].between)),
        at_cost=at_cost,
        is_hindsight_floor=mode.is_raised(nearest.min_replicas),
        winner=None if doubt else mode.name if is_ahead else CPU_HPA,
        doubt=doubt,
    )


def _raises_floor(mode: Contender, settings: Mapping[str, Any]) -> bool:
    return any(mode.is_raised(value or 0) for key, value in dotted_settings(settings) if key.endswith(_FLOOR_KEYS))


def _in_all(families: Sequence[Mapping[Family, BestRival]]) -> list[Family]:
    return [family for family in families[0] if all(family in seed for seed in families)]


def _rival(mode: Contender, seeds: Sequence[BestRival]) -> Rival:
    first, savings = seeds[0], [one.saving for one in seeds if one.saving is not None]
    saving = mean_interval(savings) if len(savings) == len(seeds) else None
    ends = list(zip(*(one.saving_between for one in seeds), strict=True)) if saving else []
    return Rival(
        first.family,
        first.settings,
        first.description,
        saving=saving,
        saving_a_month=saving and _in_money(saving, mode, seeds),
        frees_no_node=bool(saving and saving.mean <= SAME_COST)
        and any(frees_no_node(mode.summaries, end) for end in ends),
        saving_between=_described(first.saving_between),
        at_misses=next(iter(first.saving_between), None),
        at_cost=_at_equal_cost(mode, seeds) if all(one.slo_miss_ratio is not None for one in seeds) else None,
        between=_described(first.between),
    )


def _in_money(saving: Interval, mode: Contender, seeds: Sequence[BestRival]) -> Interval | None:
    """A saving is a share of the rival's cost. None if either of the two costs nothing."""
    if saving.mean >= 1 or not any(point.cost for one in seeds for point in one.saving_between):
        return None
    return saving.scaled(a_month(fmean(run.cost for run in mode.summaries), mode.duration) / (1 - saving.mean))


def _at_equal_cost(mode: Contender, seeds: Sequence[BestRival] | Sequence[EqualCostHpa]) -> AtEqualCost:
    own, theirs = mode.misses, [one.slo_miss_ratio or 0 for one in seeds]
    difference = paired_interval(own, theirs)
    cost = fmean(one.cost or 0 for one in seeds)
    return AtEqualCost(
        cost=cost,
        cost_a_month=a_month(cost, mode.duration),
        replica_seconds=fmean(one.replica_seconds or 0 for one in seeds),
        node_seconds=fmean(one.node_seconds or 0 for one in seeds) if mode.scenario.node_pools else None,
        misses=mean_interval(theirs),
        difference=difference,
        factor=miss_factor_interval(theirs, own),
        is_factor_clamped=min(fmean(own), fmean(theirs)) < LEAST_MISS_RATIO,
        doubt=doubt_on_misses(difference, len(own), max(fmean(own), fmean(theirs))),
    )


def _doubt_on(rival: Rival, seeds: int) -> Doubt | None:
    """The misses at equal cost decide, and the saving must agree. Where only one is known, that one decides."""
    at_cost, saving = rival.at_cost, rival.saving
    if at_cost is None:
        return doubt_on_saving(saving, seeds) if saving else Doubt.NO_RIVAL
    if at_cost.doubt or saving is None:
        return at_cost.doubt
    if saving == (0, 0, 0) and not _is_behind(rival):  # on the very same nodes, as is common, the rival misses less
        return None
    if not (saving.is_above_zero or saving.is_below_zero):
        return Doubt.SAVING_SPANS_ZERO
    return None if saving.is_above_zero == _is_behind(rival) else Doubt.SAVING_DISAGREES


def _saves_by_failing(mode: Contender, seeds: Sequence[BestRival]) -> bool:
    """Where no rival misses as much, the saving is not at the same misses."""
    theirs = max(map(_worst_misses, zip(*(one.saving_between for one in seeds), strict=True)))
    return _worst_misses(mode.summaries) > max(theirs, mode.scenario.slo.allowed_misses)


def _worst_misses(runs: Sequence[Summary] | Sequence[RivalPoint]) -> float:
    return fmean(run.worst_window_miss_ratio or run.slo_miss_ratio or 0 for run in runs)


def _is_behind(rival: Rival) -> bool:
    return rival.at_cost.difference.mean < 0 if rival.at_cost else bool(rival.saving and rival.saving.mean > 0)


def _described(points: Sequence[RivalPoint]) -> list[str]:
    return list(dict.fromkeys(point.description for point in points))


def _data_at_cost(at_cost: AtEqualCost | None, is_valid: bool) -> dict[str, float | None]:
    return {
        **{key: getattr(at_cost, key, None) for key in ("cost", "cost_a_month", "replica_seconds", "node_seconds")},
        **interval_data("slo_miss_ratio", at_cost.misses if at_cost else None),
        **interval_data("slo_miss_ratio_change", at_cost.difference if at_cost and is_valid else None),
        **interval_data("miss_factor", at_cost.factor if at_cost and is_valid else None),
    }


def _flags(settings: Mapping[str, Any]) -> str:
    """As a shell would take them."""
    return shell_join([word for key, value in settings.items() for word in ("--set", f"{key}={inline_yaml(value)}")])
