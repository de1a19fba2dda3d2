"""Validates the simulator: holds live runs, or a period of production, to their simulations on many seeds."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from capsim import __version__
from capsim.control.policy import Policy
from capsim.control.registry import REACTIVE, mode_named
from capsim.errors import InputError
from capsim.experiment.fidelity import VALIDATION_SEEDS
from capsim.experiment.fidelity.machine import spread_over_calls, trusted_record
from capsim.inputs.history.usage import read_replicas
from capsim.inputs.loads import load_curve
from capsim.inputs.settings_file import overlapping_choices
from capsim.inputs.traces import curve_from_trace
from capsim.records.reading import RunFiles, read_run
from capsim.records.record import Record
from capsim.records.rows import ROW_SECONDS
from capsim.records.stored import StoredCurve, files_named
from capsim.records.summary import Summary, Totals
from capsim.scenario.arms import Arm, Run
from capsim.scenario.changes import dotted_settings, parse_scenario
from capsim.scenario.curve import Floats, LoadCurve
from capsim.scenario.model import Scenario
from capsim.scenario.remarks import Remarks, announce
from capsim.sim.backend import SimRun, prepare_arm

SeedCounter = Callable[[int], AbstractContextManager[Callable[[], None]]]
"""Is told how many simulations there will be, and gives a function to call after each."""

_REPLICA_SECONDS_WITHIN = 0.10
_READY_REPLICAS_WITHIN = 1.0
_MISS_RATIO_WITHIN = 0.05
TARGETS = {
    "replica_seconds": f"replica-seconds within {_REPLICA_SECONDS_WITHIN:.0%}",
    "ready_replicas": f"ready replicas within {_READY_REPLICAS_WITHIN:g} on average",
    "slo_miss_ratio": f"SLO misses within {_MISS_RATIO_WITHIN * 100:g} points, or in the band",
}
_REQUESTS_TO_SPEND = 3e8
_REQUESTS_PER_ROW = 1000
"""A row takes the simulator about as long as this many requests."""


class Band(NamedTuple):
    """The mean over seeds, and the 5th and 95th percentiles."""

    mean: float
    low: float
    high: float

    @classmethod
    def of(cls, values: ArrayLike) -> Self:
        return cls(float(np.mean(np.asarray(values))), *np.percentile(np.asarray(values), (5, 95)).tolist())

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high


class Ensemble(NamedTuple):
    summaries: list[Summary]
    elapsed_s: Floats
    ready_replicas: Floats
    """A row for each seed, like `p95_ms`."""
    p95_ms: Floats

    @property
    def replica_seconds(self) -> Band:
        return Band.of([summary.replica_seconds for summary in self.summaries])

    @property
    def slo_miss_ratio(self) -> Band:
        return Band.of([summary.slo_miss_ratio or 0 for summary in self.summaries])


class Overlay(NamedTuple):
    real_times: Floats
    real: Floats
    simulated_times: Floats
    simulated: Floats
    """A row for each seed."""


class Panel(NamedTuple):
    title: str
    replicas: Overlay
    latency: Overlay | None = None


@dataclass(frozen=True, eq=False)
class RunAgreement:
    """A live run beside its simulations. Errors are live less the simulated mean."""

    saved: RunFiles
    record: Record
    live: Summary
    simulated: Ensemble

    @property
    def title(self) -> str:
        return f"{self.record.scenario.name}, {self.record.mode}"

    @property
    def panel(self) -> Panel:
        times, simulated = self.saved.column("elapsed_s"), self.simulated
        return Panel(
            self.title,
            Overlay(times, self.saved.column("ready_replicas"), simulated.elapsed_s, simulated.ready_replicas),
            Overlay(times, self.saved.column("p95_ms"), simulated.elapsed_s, simulated.p95_ms),
        )

    @property
    def replica_seconds_error(self) -> float:
        return self.live.replica_seconds / self.simulated.replica_seconds.mean - 1

    @property
    def ready_replicas_error(self) -> float:
        """The mean absolute difference, row by row."""
        difference = self.saved.column("ready_replicas") - self.simulated.ready_replicas.mean(axis=0)
        return float(np.nanmean(np.abs(difference)))

    @property
    def slo_miss_ratio_error(self) -> float:
        return (self.live.slo_miss_ratio or 0) - self.simulated.slo_miss_ratio.mean

    @property
    def missed_targets(self) -> list[str]:
        in_band = self.simulated.slo_miss_ratio.holds(self.live.slo_miss_ratio or 0)
        met = {
            "replica_seconds": abs(self.replica_seconds_error) <= _REPLICA_SECONDS_WITHIN,
            "ready_replicas": self.ready_replicas_error <= _READY_REPLICAS_WITHIN,
            "slo_miss_ratio": in_band or abs(self.slo_miss_ratio_error) <= _MISS_RATIO_WITHIN,
        }
        return [name for name, is_met in met.items() if not is_met]


class Contest(NamedTuple):
    """Which of two modes had less of a measure on one scenario."""

    scenario: str
    modes: tuple[str, str]
    measure: str
    live: str | None
    simulated: str | None
    """None where the two simulated bands overlap."""

    @property
    def agrees(self) -> bool:
        return self.simulated in (None, self.live)


class RunsValidation(NamedTuple):
    agreements: list[RunAgreement]
    seeds: int
    left_out: list[str]
    """The paths of runs that no simulation can stand for."""
    warnings: list[str]

    @property
    def contests(self) -> list[Contest]:
        return list(_contests(self.agreements))

    @property
    def meets_targets(self) -> bool:
        return all(one.agrees for one in self.contests) and not any(one.missed_targets for one in self.agreements)


@dataclass(frozen=True, eq=False)
class PeriodAgreement:
    """A stretch of production beside its simulations. Errors are real less simulated.

    Both sides count ready pods, at the times when the real ones were sampled.
    """

    arm: Arm
    elapsed_s: Floats
    ready_replicas: Floats
    simulated: Ensemble

    @cached_property
    def _simulated_replicas(self) -> Floats:
        rows = np.searchsorted(self.simulated.elapsed_s, self.elapsed_s - ROW_SECONDS / 2)
        return self.simulated.ready_replicas[:, np.minimum(rows, len(self.simulated.elapsed_s) - 1)]

    @property
    def real_mean(self) -> float:
        return float(self.ready_replicas.mean())

    @property
    def real_peak(self) -> float:
        return float(self.ready_replicas.max())

    @property
    def panel(self) -> Panel:
        simulated = self.simulated
        replicas = Overlay(self.elapsed_s, self.ready_replicas, simulated.elapsed_s, simulated.ready_replicas)
        return Panel(self.arm.scenario.name, replicas)

    @property
    def simulated_mean(self) -> Band:
        return Band.of(self._simulated_replicas.mean(axis=1))

    @property
    def simulated_peak(self) -> Band:
        return Band.of(self._simulated_replicas.max(axis=1))

    @property
    def replica_seconds_error(self) -> float:
        return self.real_mean / self.simulated_mean.mean - 1

    @property
    def ready_replicas_error(self) -> float:
        return float(np.abs(self.ready_replicas - self._simulated_replicas.mean(axis=0)).mean())


def _unwatched(total: int) -> AbstractContextManager[Callable[[], None]]:
    return nullcontext(lambda: None)


def validate_runs(
    csvs: Sequence[Path], settings: Mapping[str, Any], seeds: int | None = None, progress: SeedCounter = _unwatched
) -> RunsValidation:
    """Simulates each live run's own scenario and load, with a machine's `settings` laid over it."""
    saved_runs, seeds = [read_run(csv) for csv in csvs], seeds or VALIDATION_SEEDS
    left_out = {str(saved.path): cause for saved in saved_runs if (cause := _why_not_repeatable(saved))}
    if not (saved_runs := [saved for saved in saved_runs if str(saved.path) not in left_out]):
        raise InputError("\n".join(left_out.values()))
    warnings = [f"Left out: {cause}" for cause in left_out.values()]
    for saved in saved_runs:
        record = trusted_record(saved)
        for choice in overlapping_choices(record.scenario.workload, settings):
            warnings.append(f"{saved.path} ran with {choice}, which the settings replace. Calibrate on a run like it.")
        if (doubt := _policy_doubt(record)) and doubt not in warnings:
            warnings.append(doubt)
    announce(Remarks(warnings=warnings))
    with progress(seeds * len(saved_runs)) as done_one:
        agreements = [_compare_run(saved, settings, seeds, done_one) for saved in saved_runs]
    return RunsValidation(agreements, seeds, list(left_out), warnings)


def validate_period(
    scenario: Scenario, seeds: int | None = None, progress: SeedCounter = _unwatched
) -> PeriodAgreement:
    """Simulates the HPA alone on the history that a scenario was calibrated on."""
    announce(Remarks(scenario.origin.notes))
    load = scenario.load
    if load.trace is None or not Path(load.trace).is_file():
        raise InputError(
            f"Scenario {scenario.name} has no history file to compare with. Name the scenario that "
            "`capsim calibrate --prometheus` wrote, with its CSV beside it, or the CSV of a live run."
        )
    if load.peak_rps or load.speedup != 1 or load.events:
        raise InputError("The real replicas served the real traffic. Remove load.peak_rps, speedup and events.")
    times, replicas = read_replicas(Path(load.trace), load)
    curve = load_curve(scenario)
    inside = (times >= curve.epoch - 1e-3) & (times <= curve.epoch + curve.duration)
    if inside.sum() < 2:
        raise InputError(
            f"{load.trace} has no ready_replicas in the chosen time range. Change load.start or load.duration."
        )
    opening = scenario.cluster.changed(initial_replicas=max(1, round(replicas[inside][0])))
    arm = prepare_arm(Arm(REACTIVE, scenario.changed(cluster=opening), curve))
    announce(Remarks([*arm.curve.notes, *arm.remarks.notes]))
    seeds = seeds or min(VALIDATION_SEEDS, _affordable_seeds(arm.curve))
    with progress(seeds) as done_one:
        simulated = simulate_ensemble(arm, seeds, done_one)
    return PeriodAgreement(arm, times[inside] - curve.epoch, replicas[inside], simulated)


def simulated_arm(saved: RunFiles, settings: Mapping[str, Any]) -> Arm:
    """A live run's own scenario, load and policy, with a machine's `settings` laid over it."""
    record = trusted_record(saved)
    curve, data = record.load_curve.as_curve(), record.scenario.as_data()
    data["policies"] = {name: own for name, own in data["policies"].items() if name == record.policy}
    # The run began where its own scenario said; calibrated overheads must not move that.
    data["cluster"]["initial_replicas"] = record.scenario.service.initial_replicas(curve.opening_rps)
    changes, source = dict(dotted_settings(settings)), f"The scenario of {saved.path}"
    scenario = parse_scenario(data, source, changes=list(changes.items()))
    if spread := spread_over_calls(record.scenario, scenario, changes):
        scenario = parse_scenario(data, source, changes=list(spread.items()))
    if record.policy and scenario.load.history and type(scenario.policy(record.policy)).learn is not Policy.learn:
        curve = replace(curve, history=_history(record, saved.path))
    return prepare_arm(Arm(mode_named(record.policy or "reactive"), scenario, curve))


def simulate_ensemble(arm: Arm, seeds: int, done_one: Callable[[], None] = lambda: None) -> Ensemble:
    summaries, series = [], []
    for seed in range(1, seeds + 1):
        run, totals, kept = SimRun(Run(arm, seed)), Totals(arm.scenario), []
        for row in run.rows():
            totals.add(row)
            kept.append((row.elapsed_s, row.ready_replicas, row.p95_ms))
        summaries.append(totals.summary(run.outcome()))
        series.append(np.array(kept, dtype=np.float64))
        done_one()
    elapsed, ready, p95 = np.moveaxis(np.array(series), 2, 0)
    return Ensemble(summaries, elapsed[0], ready, p95)


def _history(record: Record, csv: Path) -> LoadCurve | None:
    """What its policy had learnt from. A record lacks that, so the trace is read again."""
    load, sent = record.scenario.load, record.load_curve
    for file in files_named(load.trace or ""):
        with suppress(InputError):
            curve = curve_from_trace(load.changed(trace=str(file)))
            found, requests = StoredCurve.of(curve), sent.history_requests
            is_as_much = requests is None or math.isclose(found.history_requests or 0, requests)
            if is_as_much and found.epoch == sent.epoch and found.has_rates_of(sent):
                return curve.history
    raise InputError(
        f"In {csv}, {record.policy} had learnt from the load.history of {load.trace!r}, which is gone or has changed. "
        "Put the trace as it was there, or in the current folder."
    )


def _why_not_repeatable(saved: RunFiles) -> str | None:
    """Why no simulation can stand for this run: its HPA was not the one that its scenario states."""
    stated = trusted_record(saved).scenario.autoscaler.cpu_target
    targets = np.unique(saved.column("cpu_target_percent"))
    if not (others := [round(target) for target in targets if not np.isnan(target) and target != stated]):
        return None
    return (
        f"{saved.path} ran with the HPA's CPU target changed to {' and '.join(map(str, others))} %, which no policy "
        "of this capsim does, so a simulation would be of another experiment. Run it again."
    )


def _policy_doubt(record: Record) -> str | None:
    """The HPA alone is the same in every version of capsim; a policy need not be."""
    if record.policy is None or (version := record.versions.get("capsim")) == __version__:
        return None
    return (
        f"{record.policy} ran live in capsim {version} and is simulated as it is in {__version__}, so a difference "
        "may be the policy's and not the simulator's. CHANGELOG.md says what changed."
    )


def _compare_run(
    saved: RunFiles, settings: Mapping[str, Any], seeds: int, done_one: Callable[[], None]
) -> RunAgreement:
    record = trusted_record(saved)
    assert record.summary is not None
    simulated = simulate_ensemble(simulated_arm(saved, settings), seeds, done_one)
    if len(simulated.elapsed_s) != len(saved.rows):
        raise InputError(f"{saved.path} has gained or lost rows since it was written. Restore the original.")
    return RunAgreement(saved, record, record.summary, simulated)


def _contests(agreements: Sequence[RunAgreement]) -> Iterator[Contest]:
    for pair in combinations(agreements, 2):
        one, other = (agreement.record for agreement in pair)
        is_alike = one.scenario.name == other.scenario.name and one.load_curve.is_same_load(other.load_curve)
        if one.mode == other.mode or not is_alike:
            continue
        for measure in ("slo_miss_ratio", "replica_seconds"):
            live = [getattr(agreement.live, measure) for agreement in pair]
            first, second = (getattr(agreement.simulated, measure) for agreement in pair)
            yield Contest(
                one.scenario.name,
                (min(one.mode, other.mode), max(one.mode, other.mode)),
                measure,
                live=one.mode if live[0] < live[1] else other.mode if live[1] < live[0] else None,
                simulated=one.mode if first.high < second.low else other.mode if second.high < first.low else None,
            )


def _affordable_seeds(curve: LoadCurve) -> int:
    return max(3, int(_REQUESTS_TO_SPEND / (curve.total_requests + curve.duration / ROW_SECONDS * _REQUESTS_PER_ROW)))
