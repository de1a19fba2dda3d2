"""How closely the simulated HPA follows the replicas that a service really had."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from capsim.control.registry import REACTIVE
from capsim.errors import InputError
from capsim.experiment.fidelity.ensemble import Band, Ensemble, Overlay, Panel, simulate_ensemble
from capsim.experiment.production.history_file import read_replicas
from capsim.inputs.layers import load_curve
from capsim.records.rows import ROW_SECONDS
from capsim.scenario.arms import Arm
from capsim.scenario.curve import Floats
from capsim.scenario.model import Scenario
from capsim.sim.backend import prepare_arm

_REQUESTS_TO_SPEND = 3e8
_REQUESTS_PER_ROW = 1000
"""A row takes the simulator about as long as this many requests."""


@dataclass(frozen=True, eq=False)
class Period:
    """A stretch of production, ready to simulate."""

    arm: Arm
    elapsed_s: Floats
    ready_replicas: Floats

    @property
    def affordable_seeds(self) -> int:
        curve = self.arm.curve
        return max(
            3, int(_REQUESTS_TO_SPEND / (curve.total_requests + curve.duration / ROW_SECONDS * _REQUESTS_PER_ROW))
        )


@dataclass(frozen=True, eq=False)
class PeriodAgreement:
    """Both sides count ready pods, at the times when the real ones were sampled. Errors are real less simulated."""

    period: Period
    simulated: Ensemble

    @cached_property
    def _simulated_replicas(self) -> Floats:
        rows = np.searchsorted(self.simulated.elapsed_s, self.period.elapsed_s - ROW_SECONDS / 2)
        return self.simulated.ready_replicas[:, np.minimum(rows, len(self.simulated.elapsed_s) - 1)]

    @property
    def real_mean(self) -> float:
        return float(self.period.ready_replicas.mean())

    @property
    def real_peak(self) -> float:
        return float(self.period.ready_replicas.max())

    @property
    def panel(self) -> Panel:
        period, simulated = self.period, self.simulated
        replicas = Overlay(period.elapsed_s, period.ready_replicas, simulated.elapsed_s, simulated.ready_replicas)
        return Panel(period.arm.scenario.name, replicas)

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
        return float(np.abs(self.period.ready_replicas - self._simulated_replicas.mean(axis=0)).mean())


def load_period(scenario: Scenario) -> Period:
    load = scenario.load
    if load.trace is None or not Path(load.trace).is_file():
        raise InputError(
            f"Scenario {scenario.name} has no history file to compare with. Name the scenario that "
            "`capsim calibrate --prometheus` wrote, with its CSV beside it, or the CSV of a live run."
        )
    if load.peak_rps or load.speedup != 1:
        raise InputError("The real replicas served the real traffic. Remove load.peak_rps and load.speedup.")
    times, replicas = read_replicas(Path(load.trace), load)
    curve = load_curve(scenario)
    inside = (times >= curve.epoch - 1e-3) & (times <= curve.epoch + curve.duration)
    if inside.sum() < 2:
        raise InputError(
            f"{load.trace} has no ready_replicas in the stretch chosen. Change load.start or load.duration."
        )
    opening = scenario.cluster.changed(initial_replicas=max(1, round(replicas[inside][0])))
    arm = prepare_arm(Arm(REACTIVE, scenario.changed(cluster=opening), curve))
    return Period(arm, times[inside] - curve.epoch, replicas[inside])


def compare_period(period: Period, seeds: int, done_one: Callable[[], None] = lambda: None) -> PeriodAgreement:
    return PeriodAgreement(period, simulate_ensemble(period.arm, seeds, done_one))
