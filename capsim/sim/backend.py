"""The simulator as a backend."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import Literal

from capsim.control.agent import Controls
from capsim.control.policy import decide
from capsim.errors import InputError
from capsim.records.cost import cost_of
from capsim.records.rows import Row
from capsim.records.summary import Outcome, Score
from capsim.scenario.arms import Arm, Run
from capsim.scenario.model import Scenario
from capsim.sim import limits
from capsim.sim.kernel.entry_points import load_kernel
from capsim.sim.simulation import Simulation, placement_for


class SimBackend:
    name: Literal["sim"] = "sim"

    def prepare(self, arms: Sequence[Arm]) -> list[Arm]:
        return [prepare_arm(arm) for arm in arms]

    def start(self, run: Run) -> "SimRun":
        return SimRun(run)


class SimRun:
    """A simulation with its policy at the controls. `unobserved` leaves out all that cannot change the result."""

    def __init__(self, run: Run, *, unobserved: bool = False) -> None:
        if run.seed < 0:
            raise InputError(f"The seed is {run.seed}. Give one that is 0 or more.")
        self._policy = None if unobserved and not run.arm.mode.acts else run.arm.new_policy(run.seed)
        self._simulation = Simulation(run, Controls.of(self._policy) if self._policy else None, one_row=unobserved)

    def rows(self) -> Generator[Row, None, None]:
        # `step` in its two halves, so that a run closed early has accounted for no row that it did not yield.
        yield from self._simulation.play(None)
        while self._policy and (observation := self._simulation.observe()):
            yield from self._simulation.play(decide(self._policy, observation))

    def outcome(self) -> Outcome:
        return self._simulation.outcome()


def score(run: Run) -> Score:
    """Exactly what the run's summary would say."""
    running = SimRun(run, unobserved=True)
    (row,) = running.rows()
    return Score(row.requests, row.slo_misses, cost_of(running.outcome().pods, row.elapsed_s).replica_seconds)


def prepare_arm(arm: Arm) -> Arm:
    """With the simulator's defaults, or refused with an InputError that names the setting."""
    scenario, curve = arm.scenario, arm.curve
    _check_settings(scenario)
    limits.check_size(scenario, curve)
    placement_for(scenario, curve.epoch)  # a scheduler that cannot be made is refused before anything runs
    is_like_k6 = scenario.load.trace is None and not scenario.origin.is_users
    arrivals = curve.spacing(scenario.load, "even" if is_like_k6 else "poisson")
    scenario = scenario.changed(load=scenario.load.changed(arrivals=arrivals))
    load_kernel()
    return replace(arm, scenario=scenario, versions=_versions()).with_notes(*_notes(scenario))


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("numba", "numpy")}


def _check_settings(scenario: Scenario) -> None:
    for service in scenario.services:
        service.new_autoscaler().check()
    if scenario.cluster.network_latency >= scenario.workload.timeout:
        raise InputError(
            "cluster.network_latency is at least workload.timeout, so no request could be answered. "
            "Lower the one or raise the other."
        )


def _notes(scenario: Scenario) -> Iterator[str]:
    for service in scenario.services:
        if service.startup_time > service.workload.startup + 1e-3:
            yield (
                f"Pods take {service.startup_time:.1f} s to be Ready, not {service.workload.startup:g} s: "
                "workload.cpu_limit does not let them spend workload.startup_cpu any sooner."
            )
        if scenario.load.warmup < max((autoscaler := service.new_autoscaler()).windows, default=0):
            yield autoscaler.on_short_warmup
