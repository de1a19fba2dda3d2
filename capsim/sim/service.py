"""One simulated service: its pods, and the two controllers that scale them."""

import math
from typing import Protocol

import numpy as np

from capsim.autoscalers.contract import Autoscaler, Monitoring
from capsim.autoscalers.following.controller import Follower
from capsim.autoscalers.registry import create_autoscaler
from capsim.control.agent import Controls
from capsim.control.floor import FloorRule, ScalerSettings
from capsim.control.policy import Decision
from capsim.control.publishing import Publisher, stale_after
from capsim.scenario.arms import Arm
from capsim.scenario.service import ServiceSpec
from capsim.sim.delivery import MetricDelivery
from capsim.sim.deployment import Deployment
from capsim.sim.engine import Periodic, Timer
from capsim.sim.monitoring import SimulatedMonitoring
from capsim.sim.placement import Host
from capsim.sim.state import Member
from capsim.sim.world import Watched, World

_RECONCILE_TIME = 1e-6
"""A controller waits a period after each tick ends, so ticks are just over a period apart. That decides whether a
proposal 20 ticks old is inside a 300 s window: it is not."""


class Scaled(Protocol):
    replicas: int

    def scale(self, replicas: int, now: float) -> None: ...


def autoscaler_in(arm: Arm, spec: ServiceSpec) -> Autoscaler:
    """A new one that knows the calendar of the arm's traffic."""
    target = spec.scale_target._replace(epoch=arm.curve.epoch, speedup=arm.scenario.load.speedup)
    return create_autoscaler(spec.autoscaler, target)


def opening_replicas(arm: Arm, spec: ServiceSpec) -> int:
    rps = arm.curve.opening_rps * spec.visits
    return spec.cluster.initial_replicas or autoscaler_in(arm, spec).opening_replicas(rps)


class AutoscalerLoop(Timer):
    def __init__(
        self, autoscaler: Autoscaler, world: Watched, deployment: Scaled, monitoring: Monitoring, phase: float
    ) -> None:
        self.autoscaler = autoscaler
        self._world, self._deployment, self._monitoring = world, deployment, monitoring
        self.due = autoscaler.period * (1 - phase)
        self.floor = autoscaler.spec.min_replicas
        self.desired, self.reason = deployment.replicas, autoscaler.first_reason
        """A direct scale-up puts the Deployment's replicas ahead of these."""

    def fire(self, now: float) -> None:
        self._reconcile(now)
        self.due += self.autoscaler.period + _RECONCILE_TIME

    def set_floor(self, floor: int, now: float) -> None:
        before, self.floor = self.floor, floor
        if floor != before and self.autoscaler.follows_floor_at_once:
            self._reconcile(now)

    def _reconcile(self, now: float) -> None:
        self._world.advance(now)
        current = self._deployment.replicas
        self.desired, self.reason = self.autoscaler.reconcile(now, current, self.floor, self._monitoring)
        self._deployment.scale(self.desired, now)


class ActivatorLoop(AutoscalerLoop):
    """It says whether the activator is in the path, and a request that finds no replicas is a tick of its own."""

    _world: World

    def __init__(
        self, autoscaler: Autoscaler, world: World, deployment: Scaled, monitoring: Monitoring, phase: float
    ) -> None:
        super().__init__(autoscaler, world, deployment, monitoring, phase)
        self._next_tick = self.due
        self._follow()

    def fire(self, now: float) -> None:
        if now >= self._next_tick:
            self._next_tick += self.autoscaler.period + _RECONCILE_TIME
        elif self._deployment.replicas:  # the scaler came first
            self.due = self._next_tick
            return
        self._reconcile(now)

    def _reconcile(self, now: float) -> None:
        super()._reconcile(now)
        self._follow()

    def _follow(self) -> None:
        is_at_zero = not self._deployment.replicas
        self._world.route_through_activator(is_at_zero or self.autoscaler.is_activator_in_path)
        woken = max(self._world.next_arrival, 0.0) + _RECONCILE_TIME if is_at_zero else math.inf
        self.due = min(self._next_tick, woken)


class ScalerLoop(Timer):
    """From time zero it polls for the latest decision. It is due only at a poll that will find something new."""

    def __init__(
        self, settings: ScalerSettings, polls: Periodic, world: Watched, deployment: Scaled, loop: AutoscalerLoop
    ) -> None:
        self._rule = FloorRule(settings.down_delay, settings.unknown_hold)
        self._polls, self._world, self._deployment, self._loop = polls, world, deployment, loop
        self._made, self._latest = -math.inf, Decision(None, "")

    def offer(self, time: float, decision: Decision) -> None:
        """Publish a decision, in place of any that has not been collected."""
        self._made, self._latest = time, decision
        self.due = self._polls.next_from(max(time, 0.0))

    def fire(self, now: float) -> None:
        bounds, decision = self._loop.autoscaler.spec, self._latest
        self.due = math.inf
        if (replicas := min(decision.replicas or 0, bounds.max_replicas)) > self._deployment.replicas:
            self._world.advance(now)
            self._deployment.scale(replicas, now)
        floor = self._rule.update(self._made, decision.floor, bounds.min_replicas, bounds.max_replicas)
        self._loop.set_floor(floor, now)


def control_loops(
    arm: Arm,
    spec: ServiceSpec,
    controls: Controls | None,
    parts: tuple[Watched, Scaled, Monitoring],
    random: np.random.Generator,
) -> tuple[AutoscalerLoop, ScalerLoop | MetricDelivery]:
    """The autoscaler, and what brings it the decisions of a policy with these `controls`."""
    (world, deployment, monitoring), settings, phase = parts, arm.scenario.scaler, random.random()
    settings = settings.changed(down_delay=0) if controls and controls.holds_floor else settings
    if controls and arm.is_followed:
        publisher = Publisher(settings.down_delay, spec.autoscaler.max_replicas)
        plan, scrapes = arm.following(), Periodic.with_random_phase(settings.scrape_interval, random)
        metric = MetricDelivery(plan, publisher, scrapes, stale_after(controls.interval), world, monitoring)
        return AutoscalerLoop(Follower(plan, metric.answer), *parts, phase), metric
    autoscaler = autoscaler_in(arm, spec)
    if spec.has_activator and isinstance(world, World):
        loop: AutoscalerLoop = ActivatorLoop(autoscaler, world, deployment, monitoring, phase)
    else:
        loop = AutoscalerLoop(autoscaler, *parts, phase)
    polls = Periodic.with_random_phase(settings.poll_interval, random)
    return loop, ScalerLoop(settings, polls, world, deployment, loop)


class SimulatedService:
    def __init__(self, member: Member, world: World, arm: Arm, controls: Controls | None, host: Host | None) -> None:
        """Only the service that takes the load has a policy, and so `controls`."""
        spec, streams, lookback = member
        self.spec, self.world = spec, world
        self.deployment = deployment = Deployment(spec, world, streams, host, lookback)
        deployment.open(opening_replicas(arm, spec))
        parts = world, deployment, SimulatedMonitoring(spec, world, lookback)
        self.loop, self.scaler = control_loops(arm, spec, controls, parts, streams.control_timers)
        self.timers = (deployment, self.scaler, self.loop)
