"""Runs over time: their order, how far each can be trusted, and which seeds are pooled into one line."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from capsim.analysis.comparable import baseline_first, group_arms
from capsim.control.registry import REACTIVE
from capsim.records.reading import RunFiles
from capsim.records.rows import ROW_PERCENTILES, ROW_SECONDS
from capsim.scenario.curve import Floats
from capsim.scenario.service import Slo
from capsim.text import one_line

_Files = TypeVar("_Files", bound=RunFiles)


def by_arm(saved_runs: Sequence[RunFiles]) -> dict[str, list[RunFiles]]:
    """Under the verdict's names and in its order, each by seed. A run that it cannot judge goes by its mode."""
    groups = group_arms([saved.record for saved in saved_runs if saved.record and saved.record.summary])
    names = {id(record): name for name, records in groups.items() for record in records}
    arms: dict[str, list[RunFiles]] = {name: [] for name in groups}
    for saved in saved_runs:
        arms.setdefault(names.get(id(saved.record), saved.mode), []).append(saved)
    listed = [(name, sorted(runs, key=seed_order)) for name, runs in arms.items()]
    return dict(listed[place] for place in baseline_first([(runs[0].mode, _is_bound(runs[0])) for _, runs in listed]))


def seed_order(saved: RunFiles) -> tuple[int, int, bool]:
    """Runs with no record come last, and an unfinished run after its repeat."""
    return (0, saved.record.seed, saved.record.summary is None) if saved.record else (1, 0, False)


def _is_bound(saved: RunFiles) -> bool:
    return saved.record.is_bound if saved.record else saved.mode == "oracle"


def one_for_each_load(saved_runs: Iterable[_Files]) -> list[_Files]:
    """The longest run of each distinct load, longest first."""
    kept: list[_Files] = []
    for saved in sorted(saved_runs, key=lambda saved: -len(saved.rows)):
        offered = saved.column("offered_rps")
        if not any(np.allclose(other.column("offered_rps")[: len(offered)], offered, equal_nan=True) for other in kept):
            kept.append(saved)
    return kept


def distinct_slos(saved_runs: Iterable[RunFiles]) -> list[Slo]:
    return list(dict.fromkeys(saved.record.scenario.slo for saved in saved_runs if saved.record))


def drawn_percentile(slos: Sequence[Slo]) -> str:
    """Of those that the rows hold, the nearest to the SLO's. Without one SLO, p95."""
    wanted = slos[0].percentile if len(slos) == 1 else 95
    return f"p{min(ROW_PERCENTILES, key=lambda known: abs(known - wanted))}"


@dataclass(frozen=True, eq=False)
class ArmTimeline:
    """One run, or seeds of one arm that have the same rows."""

    name: str
    """The arm, and whatever else it takes to tell the experiments apart or to distrust its runs."""
    runs: list[RunFiles]
    label: str = ""
    """The name, and its seeds unless the figure can say them once for all."""

    @property
    def is_pooled(self) -> bool:
        return len(self.runs) > 1

    @property
    def times(self) -> Floats:
        return self.runs[0].column("elapsed_s")

    def median(self, column: str) -> Floats:
        """Row by row, of the seeds in which the value is known."""
        return self.median_of(lambda run: run.column(column))

    def median_of(self, values: Callable[[RunFiles], Floats]) -> Floats:
        if not self.is_pooled:
            return values(self.runs[0])
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a row that no seed knows
            return np.asarray(np.nanmedian([values(run) for run in self.runs], axis=0))

    def least(self, column: str) -> Floats:
        return np.asarray(np.fmin.reduce(self._seeds(column)))

    def most(self, column: str) -> Floats:
        return np.asarray(np.fmax.reduce(self._seeds(column)))

    def _seeds(self, column: str) -> Floats:
        return np.array([run.column(column) for run in self.runs])


def timelines_by_arm(saved_runs: Sequence[RunFiles]) -> list[list[ArmTimeline]]:
    """In the verdict's order. An arm's first timeline is its soundest; any more are runs that could not join it."""
    mixed = len({saved.origin for saved in saved_runs}) > 1
    several_scenarios = len({saved.record.scenario.name for saved in saved_runs if saved.record}) > 1
    arms: dict[tuple[str, ...], list[ArmTimeline]] = {}
    for arm, runs in by_arm(saved_runs).items():
        for run in runs:
            scenario = run.record.scenario.name if run.record and several_scenarios else ""
            mode = one_line(run.mode)[:40] + arm.removeprefix(run.mode) + " (clairvoyant)" * _is_bound(run)
            name = ", ".join(filter(None, [scenario[:30], mode, run.origin * mixed, _flaw(run)]))
            own = arms.setdefault((arm, scenario, run.origin), [])
            if pool := next((timeline for timeline in own if timeline.name == name and _may_join(run, timeline)), None):
                pool.runs.append(run)
            else:
                own.append(ArmTimeline(name, [run]))
    for own in arms.values():
        own.sort(key=lambda timeline: (bool(_flaw(timeline.runs[0])), -len(timeline.runs)))
    return _labelled(list(arms.values()))


def _flaw(run: RunFiles) -> str:
    if run.record is None or run.record.valid:
        return ""
    return "invalid" if run.record.status == "complete" else "partial"


def _may_join(run: RunFiles, timeline: ArmTimeline) -> bool:
    """A run with no record or no summary is not known to be of the arm, and a seed must not count twice."""
    first = timeline.runs[0]
    if not (run.record and run.record.summary and first.record and first.record.summary):
        return False
    own, theirs = run.record.scenario, first.record.scenario
    return (
        all(other.record and other.record.seed != run.record.seed for other in timeline.runs)
        and (own.slo, own.load.arrivals or "even") == (theirs.slo, theirs.load.arrivals or "even")
        and np.array_equal(run.column("elapsed_s"), timeline.times)
        and np.allclose(run.column("offered_rps"), first.column("offered_rps"), equal_nan=True)
    )


def _labelled(arms: Sequence[Sequence[ArmTimeline]]) -> list[list[ArmTimeline]]:
    everything = [timeline for arm in arms for timeline in arm]
    are_alike = len({_seeds_of(timeline) for timeline in everything if timeline.runs[0].record}) <= 1
    names = Counter(timeline.name for timeline in everything)
    with_seeds = Counter((timeline.name, _seeds_of(timeline)) for timeline in everything)

    def label(timeline: ArmTimeline) -> str:
        if names[timeline.name] == 1 and (are_alike or not timeline.runs[0].record):
            return timeline.name
        is_enough = with_seeds[timeline.name, _seeds_of(timeline)] == 1
        return f"{timeline.name}, {_seeds_of(timeline) if is_enough else _file_of(timeline)}"

    return [[replace(timeline, label=label(timeline)) for timeline in arm] for arm in arms]


def _seeds_of(timeline: ArmTimeline) -> str:
    if timeline.is_pooled:
        return f"{len(timeline.runs)} seeds"
    return f"seed {record.seed}" if (record := timeline.runs[0].record) else _file_of(timeline)


def _file_of(timeline: ArmTimeline) -> str:
    others = f" and {len(timeline.runs) - 1} more" if timeline.is_pooled else ""
    stem = one_line(timeline.runs[0].path.stem)
    return (stem if len(stem) <= 24 else f"…{stem[-22:]}") + others


@dataclass(frozen=True, eq=False)
class NamedRun(RunFiles):
    arm: str

    @property
    def status(self) -> str:
        if self.record is None:
            return "no record"
        if self.record.status != "complete":
            return "partial"
        return "valid" if self.record.valid else "invalid"

    @property
    def is_judged(self) -> bool:
        return bool(self.record and self.record.summary)

    @property
    def has_policy(self) -> bool:
        """The HPA alone has a policy's advice recorded beside it, which must not pass for a decision."""
        return self.record.policy is not None if self.record else self.mode != REACTIVE.name

    @property
    def flags(self) -> list[str]:
        """What must stand beside its name wherever it is drawn."""
        if self.record is None:
            return ["no record, seed unknown"]
        return ["clairvoyant"] * self.record.is_bound + [self.status] * (self.status != "valid")

    @property
    def problems(self) -> list[str]:
        if self.record is None:
            return ["there is no .json beside the CSV, so its seed, SLO and validity are unknown"]
        found = list(self.record.problems)
        if self.record.summary and len(self.rows) < (rows := self.record.summary.duration_s // ROW_SECONDS):
            found.append(f"the CSV has {len(self.rows):,} of the run's {rows:,.0f} rows, so the charts lack the rest")
        return found


def name_arms(saved_runs: Sequence[RunFiles]) -> list[NamedRun]:
    """By arm, in the verdict's order, then by seed."""
    return [
        NamedRun(each.path, each.rows, each.record, arm) for arm, runs in by_arm(saved_runs).items() for each in runs
    ]
