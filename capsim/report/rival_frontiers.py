"""The frontier of the plain autoscalers that were simulated for saved runs, as a figure or a page shows it."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from capsim.analysis.comparable import ArmRuns
from capsim.analysis.frontier import MeanScore, Point, frontier
from capsim.analysis.rivals import CpuSetting
from capsim.analysis.verdict import Verdict
from capsim.records.cost import a_month
from capsim.records.record import FrontierPoint, Record
from capsim.scenario.model import AUTOSCALER, Scenario

_OF_SCALING = (*Scenario.sections_with(AUTOSCALER), "signals", "policies", "scaler", "headroom")


class Setting(NamedTuple):
    """With its means over the seeds."""

    description: str
    cost_a_month: float
    miss_ratio: float
    """That of the worst window, if the SLO has one."""
    meets_slo: bool
    """As for a mode, an SLO with a window has to hold on every seed."""


class RivalFrontier(NamedTuple):
    arms: list[ArmRuns]
    """They differ only in how they scale, so what was found for one is a rival of all."""
    settings: list[Setting]
    """Cheapest first."""

    @property
    def name(self) -> str:
        if not self.arms[0].has_best_rival:
            return "best CPU-only HPAs"
        has_own = any(arm.has_own_rival for arm in self.arms)
        return f"best plain {'autoscalers' if has_own else 'HPAs'}"

    @property
    def is_whole(self) -> bool:
        """Earlier releases saved only the settings on either side of each mode."""
        return all(_has_frontier(arm) for arm in self.arms)


def rival_frontiers(verdict: Verdict) -> list[RivalFrontier]:
    """One, unless the arms differ in their seeds, workload, nodes or prices. None without a search."""
    groups: dict[str, list[ArmRuns]] = {}
    for arm, _ in verdict.contests or verdict.cpu_hpas:
        service = {name: section for name, section in arm.scenario.as_compared().items() if name not in _OF_SCALING}
        groups.setdefault(repr((arm.seeds, service)), []).append(arm)
    found = (
        RivalFrontier(arms, _best([one for arm in arms for one in _settings(arm, arms[0])])) for arms in groups.values()
    )
    return [one for one in found if one.settings]


def _best(settings: Sequence[Setting]) -> list[Setting]:
    scores: dict[Point, MeanScore] = {
        (at,): MeanScore(one.cost_a_month, one.miss_ratio) for at, one in enumerate(settings)
    }
    return [settings[at] for (at,) in frontier(scores)]


def _has_frontier(arm: ArmRuns) -> bool:
    """Of one search, for all its seeds."""
    saved = {tuple(point.description for point in record.rival_frontier) for record in arm.records}
    return len(saved) == 1 and () not in saved


def _settings(arm: ArmRuns, first: ArmRuns) -> Iterator[Setting]:
    """A description leaves out what a rival inherits, such as maxReplicas, so it names an arm that differs in that."""
    slo, is_whole = arm.scenario.slo, _has_frontier(arm)
    measure, judged = ("worst_window_miss_ratio", max) if slo.window else ("slo_miss_ratio", fmean)
    whose = f", otherwise as {arm.name}" * (arm.scenario.autoscaler != first.scenario.autoscaler)
    saved = (record.rival_frontier if is_whole else _next_to_the_mode(record) for record in arm.records)
    for seeds in zip(*saved, strict=False):
        misses = [getattr(point, measure) for point in seeds]
        if None not in misses and len({point.description for point in seeds}) == 1:
            cost = a_month(fmean(point.cost for point in seeds), arm.summaries[0].duration_s)
            yield Setting(seeds[0].description + whose, cost, fmean(misses), judged(misses) <= slo.allowed_misses)


def _next_to_the_mode(record: Record) -> Iterator[FrontierPoint]:
    for rival in filter(None, (record.best_rival, *record.rivals.values())):
        for point in (*rival.between, *rival.saving_between):
            yield FrontierPoint.model_validate(point, from_attributes=True)
    for hpa in record.equal_cost_hpa.between if record.equal_cost_hpa else ():
        yield FrontierPoint(description=CpuSetting(hpa.target, hpa.min_replicas).description, **dict(hpa))
