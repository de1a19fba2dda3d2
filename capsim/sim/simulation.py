"""One simulated run: the timers of its services and observers, fired in order."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from capsim.control.agent import Controls
from capsim.control.policy import Decision, Observation
from capsim.records.rows import Row
from capsim.records.summary import Outcome
from capsim.scenario.arms import Run
from capsim.scenario.model import Scenario
from capsim.sim.engine import Streams, Timer, fire_next
from capsim.sim.observers import RowSampler, SimulatedPredictor, WorkMeter
from capsim.sim.placement import AmpleRoom, Placement
from capsim.sim.service import SimulatedService


class Step(NamedTuple):
    observation: Observation | None
    """None once the run is over."""
    rows: list[Row]


class Simulation:
    """Whoever calls `step` is the policy, and looks as its `controls` say. With none, one step is the whole run.

    Unless the arm's mode acts, decisions are only recorded, and the floor stays at base.
    """

    def __init__(self, run: Run, controls: Controls | None, *, one_row: bool = False) -> None:
        arm, scenario, streams = run.arm, run.arm.scenario, Streams(run.seed)
        scaler = scenario.scaler.changed(down_delay=0) if controls and controls.holds_floor else scenario.scaler
        windows, placement = controls.rate_windows if controls else (), placement_for(scenario, arm.curve.epoch)
        self._services = [SimulatedService(one, arm, scaler, windows, streams, placement) for one in scenario.services]
        self._front, self._acts = self._services[0], arm.mode.acts
        self._meter = WorkMeter(self._front)
        self._sampler = RowSampler(arm, self._front, self._meter, one_row)
        self._timers: list[Timer] = [
            self._meter,
            *(one for each in self._services for one in each.timers),
            self._sampler,
        ]
        self._predictor = None
        if controls:
            self._predictor = SimulatedPredictor(
                arm, self._front, controls.interval, windows, streams.control_timers.random()
            )
            self._timers.append(self._predictor)

    @property
    def finished(self) -> bool:
        return self._sampler.due == math.inf

    def step(self, decision: Decision | None = None) -> Step:
        """Answer the last observation, or leave things as they are with None, and run up to the next one."""
        rows = list(self.play(decision))
        return Step(self.observe(), rows)

    def play(self, decision: Decision | None) -> Iterator[Row]:
        """The first half of `step`, for a caller that wants each row as soon as it closes."""
        sampler = self._sampler
        if decision is not None:
            sampler.decision = decision
            if self._acts:
                self._front.scaler.offer(self._front.world.now, decision)
        while sampler.due < math.inf and (fired := fire_next(self._timers)) is not self._predictor:
            if fired is sampler:
                yield sampler.row

    def observe(self) -> Observation | None:
        """The second half of `step`: what monitoring shows now."""
        return None if self.finished or self._predictor is None else self._predictor.observe()

    def outcome(self) -> Outcome:
        """The account of the rows so far."""
        end, deployments = self._sampler.elapsed, [service.deployment for service in self._services]
        pods = [pod for deployment in deployments for pod in deployment.timings(end) if pod.created <= end]
        nodes = {pod: node for deployment in deployments for pod, node in deployment.nodes(end).items()}
        return Outcome(self._front.world.latencies(), pods, self._meter.cpu_per_request(end), pod_nodes=nodes)


def placement_for(scenario: Scenario, epoch: float) -> Placement:
    if not scenario.nodes:
        return AmpleRoom()
    from capsim.sim.nodes import Nodes  # here, so that a run without nodes does not load the cluster simulator

    return Nodes(scenario, epoch)
