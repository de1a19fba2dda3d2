"""The simulator as a backend: a run is the timers of its services and observers, fired in order."""

import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Literal, NamedTuple

from capsim.control.agent import Controls
from capsim.control.policy import Decision, Observation, decide
from capsim.errors import InputError
from capsim.plugins import seed_shared_generators
from capsim.questions import within
from capsim.records.cost import cost_of
from capsim.records.rows import Row
from capsim.records.summary import Outcome, Score, Totals, pod_starts
from capsim.scenario.arms import Arm, Run
from capsim.scenario.model import Scenario
from capsim.sim import limits
from capsim.sim.called import OtherServices
from capsim.sim.engine import Streams, Timer, fire_next
from capsim.sim.kernel.entry_points import load_kernel
from capsim.sim.neighbours import simulated_neighbours
from capsim.sim.observers import RowSampler, SimulatedPredictor, WorkMeter
from capsim.sim.service import SimulatedService
from capsim.sim.state import Member, State
from capsim.sim.world import World

if TYPE_CHECKING:
    from capsim.sim.nodes import Nodes


class Step(NamedTuple):
    observation: Observation | None
    """None once the run is over."""
    rows: list[Row]


class ScalingSimulation:
    """Whoever calls `step` is the policy, and looks as its `controls` say. With none, one step is the whole run.

    Unless the arm's mode acts, decisions are only recorded, and the floor stays at base.
    """

    def __init__(self, run: Run, controls: Controls | None, *, few_rows: bool = False) -> None:
        arm, scenario = run.arm, run.arm.scenario
        windows = controls.rate_windows if controls else ()
        members = [
            Member(spec, Streams(run.seed, spec.name), limits.longest_window(spec, () if spec.name else windows))
            for spec in scenario.all_services
        ]
        state = State(members, scenario.load, arm.curve)
        self._nodes = nodes = nodes_of(scenario, arm.curve.epoch, run.seed)
        services = [
            SimulatedService(one, World(one.spec, state, index), arm, None if index else controls, nodes)
            for index, one in enumerate(members)
        ]
        neighbours = list(simulated_neighbours(run, nodes))
        controllers: list[Timer] = [timer for one in (*services, *neighbours) for timer in one.timers]
        if nodes:
            nodes.open()
            controllers.append(nodes)
        self._front, self._acts = services[0], arm.mode.acts
        self._meter = WorkMeter(self._front)
        self._others = OtherServices(services, neighbours, scenario.has_nodes)
        self._sampler = RowSampler(
            arm, self._others, controllers, nodes.fleet if nodes else None, self._meter, few_rows
        )
        self._timers: list[Timer] = [self._meter, *controllers, self._sampler]
        self._predictor = None
        if controls:
            self._predictor = SimulatedPredictor(
                arm, self._front.world, controls.interval, windows, members[0].streams.control_timers.random()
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
        end, (world, deployment) = self._sampler.elapsed, (self._front.world, self._front.deployment)
        return Outcome(
            world.latencies(),
            deployment.timings(end),
            self._meter.cpu_per_request(end),
            pod_nodes=deployment.nodes(end),
            called=self._others.runs(end),
            restarts=self._meter.restarts(),
            nodes=self._nodes.timings(end) if self._nodes else (),
        )


def nodes_of(scenario: Scenario, epoch: float, seed: int = 0) -> "Nodes | None":
    if not scenario.has_nodes:
        return None
    from capsim.sim.nodes import Nodes  # here, so that a run without nodes does not load the cluster simulator

    return Nodes(scenario, epoch, seed)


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
        if not run.arm.scenario.is_on_hpa:
            seed_shared_generators(run.seed)
        self._policy = None if unobserved and not run.arm.mode.acts else run.arm.new_policy(run.seed)
        self._simulation = ScalingSimulation(
            run, Controls.of(self._policy) if self._policy else None, few_rows=unobserved
        )

    def rows(self) -> Generator[Row, None, None]:
        # `step` in its two halves, so that a run closed early has accounted for no row that it did not yield.
        yield from self._simulation.play(None)
        while self._policy and (observation := self._simulation.observe()):
            yield from self._simulation.play(decide(self._policy, observation))

    def outcome(self) -> Outcome:
        return self._simulation.outcome()


def score(run: Run) -> Score:
    """Exactly what the run's summary would say."""
    running, totals = SimRun(run, unobserved=True), Totals(run.arm.scenario)
    for row in running.rows():
        totals.add(row)
    outcome = running.outcome()
    replica_seconds, node_seconds, money = cost_of(run.arm.scenario, outcome.pods, outcome.nodes, totals.duration_s)
    starts, worst = pod_starts(outcome.pods), totals.worst_window_miss_ratio
    return Score(totals.requests, totals.slo_misses, replica_seconds, starts, worst, money, node_seconds)


def prepare_arm(arm: Arm) -> Arm:
    """With the simulator's defaults, or refused with an InputError that names the setting."""
    scenario, curve = arm.scenario, arm.curve
    _check_settings(scenario)
    if arm.is_followed:
        arm.following()
    limits.check_size(scenario, curve)
    nodes_of(scenario, curve.epoch)  # a scheduler that cannot be made is refused before anything runs
    is_like_k6 = scenario.load.trace is None and not scenario.origin.is_users
    arrivals = curve.spacing(scenario.load, "even" if is_like_k6 else "poisson")
    scenario = scenario.changed(load=scenario.load.changed(arrivals=arrivals))
    load_kernel()
    return replace(arm, scenario=scenario, versions=_versions()).with_notes(*_notes(scenario))


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("numba", "numpy")}


def _check_settings(scenario: Scenario) -> None:
    for service in (*scenario.all_services, *scenario.neighbours):
        with within(service.key("")):
            service.new_autoscaler().check()
        if scenario.cluster.network_latency >= min(service.workload.timeout, service.longest_wait):
            timeout = "workload.timeout" if service.workload.timeout <= service.longest_wait else "client.timeout"
            raise InputError(
                f"cluster.network_latency is at least {service.key(timeout)}, so no request could be answered. "
                "Lower the one or raise the other."
            )


def _notes(scenario: Scenario) -> Iterator[str]:
    for service in (*scenario.all_services, *scenario.neighbours):
        if service.startup_time > service.workload.startup + 1e-3:
            yield (
                f"Pods take {service.startup_time:.1f} s to be Ready, not {service.workload.startup:g} s: "
                f"{service.key('workload.cpu_limit')} does not let them spend workload.startup_cpu any sooner."
            )
        if scenario.load.warmup < max((autoscaler := service.new_autoscaler()).windows, default=0):
            yield autoscaler.on_short_warmup
