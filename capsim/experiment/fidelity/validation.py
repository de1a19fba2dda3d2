"""How closely the simulator reproduces live runs. docs/fidelity.md explains the targets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from capsim import __version__
from capsim.control.registry import mode_named
from capsim.errors import InputError
from capsim.experiment.fidelity.ensemble import Ensemble, Overlay, Panel, simulate_ensemble
from capsim.experiment.fidelity.live_runs import trusted_record
from capsim.records.reading import RunFiles
from capsim.records.record import Record
from capsim.records.summary import Summary
from capsim.scenario.arms import Arm
from capsim.scenario.changes import apply_settings, parse_scenario
from capsim.sim.backend import prepare_arm

REPLICA_SECONDS_WITHIN = 0.10
READY_REPLICAS_WITHIN = 1.0
MISS_RATIO_WITHIN = 0.05
TARGETS = {
    "replica_seconds": f"replica-seconds within {REPLICA_SECONDS_WITHIN:.0%}",
    "ready_replicas": f"ready replicas within {READY_REPLICAS_WITHIN:g} on average",
    "slo_miss_ratio": f"SLO misses within {MISS_RATIO_WITHIN * 100:g} points, or in the band",
}


@dataclass(frozen=True, eq=False)
class Agreement:
    """A live run beside its simulations. Errors are live less the simulated mean."""

    report: RunFiles
    record: Record
    live: Summary
    simulated: Ensemble

    @property
    def title(self) -> str:
        return f"{self.record.scenario.name}, {self.record.mode}"

    @property
    def panel(self) -> Panel:
        times, simulated = self.report.column("elapsed_s"), self.simulated
        return Panel(
            self.title,
            Overlay(times, self.report.column("ready_replicas"), simulated.elapsed_s, simulated.ready_replicas),
            Overlay(times, self.report.column("p95_ms"), simulated.elapsed_s, simulated.p95_ms),
        )

    @property
    def replica_seconds_error(self) -> float:
        return self.live.replica_seconds / self.simulated.replica_seconds.mean - 1

    @property
    def ready_replicas_error(self) -> float:
        """The mean absolute difference, row by row."""
        difference = self.report.column("ready_replicas") - self.simulated.ready_replicas.mean(axis=0)
        return float(np.nanmean(np.abs(difference)))

    @property
    def slo_miss_ratio_error(self) -> float:
        return (self.live.slo_miss_ratio or 0) - self.simulated.slo_miss_ratio.mean

    @property
    def missed_targets(self) -> list[str]:
        in_band = self.simulated.slo_miss_ratio.holds(self.live.slo_miss_ratio or 0)
        met = {
            "replica_seconds": abs(self.replica_seconds_error) <= REPLICA_SECONDS_WITHIN,
            "ready_replicas": self.ready_replicas_error <= READY_REPLICAS_WITHIN,
            "slo_miss_ratio": in_band or abs(self.slo_miss_ratio_error) <= MISS_RATIO_WITHIN,
        }
        return [name for name, is_met in met.items() if not is_met]


class Contest(NamedTuple):
    """Which of two modes had less of a measure on one scenario."""

    scenario: str
    measure: str
    live: str | None
    simulated: str | None
    """None where the two simulated bands overlap."""

    @property
    def agrees(self) -> bool:
        return self.simulated in (None, self.live)


def why_not_repeatable(report: RunFiles) -> str | None:
    """Why no simulation can stand for this run: its HPA was not the one that its scenario states."""
    stated = trusted_record(report).scenario.autoscaler.cpu_target
    targets = np.unique(report.column("cpu_target_percent"))
    if not (others := [round(target) for target in targets if not np.isnan(target) and target != stated]):
        return None
    return (
        f"{report.path} ran with the HPA's CPU target changed to {' and '.join(map(str, others))} %, which no policy "
        "of this capsim does, so a simulation would be of another experiment. Run it again."
    )


def policy_doubt(record: Record) -> str | None:
    """The HPA alone is the same in every version of capsim; a policy need not be."""
    if record.policy is None or (version := record.versions.get("capsim")) == __version__:
        return None
    return (
        f"{record.policy} ran live in capsim {version} and is simulated as it is in {__version__}, so a difference "
        "may be the policy's and not the simulator's. CHANGELOG.md says what changed."
    )


def compare_with_simulation(
    report: RunFiles,
    settings: Mapping[str, Any],
    seeds: int,
    done_one: Callable[[], None] = lambda: None,
) -> Agreement:
    """Simulate a live run's own scenario and load, with a machine's `settings` laid over it."""
    record = trusted_record(report)
    assert record.summary is not None
    if cause := why_not_repeatable(report):
        raise InputError(cause)
    curve, data = record.load_curve.as_curve(), record.scenario.as_data()
    # The run began where its own scenario said; calibrated overheads must not move that.
    data["cluster"]["initial_replicas"] = record.scenario.service.initial_replicas(curve.opening_rps)
    apply_settings(data, settings)
    scenario = parse_scenario(data, f"The scenario of {report.path}")
    simulated = simulate_ensemble(
        prepare_arm(Arm(mode_named(record.policy or "reactive"), scenario, curve)), seeds, done_one
    )
    if len(simulated.elapsed_s) != len(report.rows):
        raise InputError(f"{report.path} has gained or lost rows since it was written. Restore the original.")
    return Agreement(report, record, record.summary, simulated)


def contests(agreements: Sequence[Agreement]) -> Iterator[Contest]:
    for pair in combinations(agreements, 2):
        one, other = (agreement.record for agreement in pair)
        if one.mode == other.mode or one.load_curve != other.load_curve or one.scenario.name != other.scenario.name:
            continue
        for measure in ("slo_miss_ratio", "replica_seconds"):
            live = [getattr(agreement.live, measure) for agreement in pair]
            first, second = (getattr(agreement.simulated, measure) for agreement in pair)
            yield Contest(
                one.scenario.name,
                measure,
                live=one.mode if live[0] < live[1] else other.mode if live[1] < live[0] else None,
                simulated=one.mode if first.high < second.low else other.mode if second.high < first.low else None,
            )
