"""Short ways to set up and run a simulation in a test."""

from typing import NamedTuple

import numpy as np

from capsim.control.agent import Controls
from capsim.control.policy import Decision
from capsim.control.registry import REACTIVE, mode_named
from capsim.inputs.loads import load_curve
from capsim.records.rows import Row
from capsim.records.summary import Outcome
from capsim.scenario.arms import Arm
from capsim.scenario.changes import parse_scenario
from capsim.sim.backend import ScalingSimulation, SimRun, prepare_arm
from capsim.sim.deployment import Deployment
from capsim.sim.engine import Streams
from capsim.sim.requests import Requests
from capsim.sim.state import Member, State
from capsim.sim.world import World
from tests.experiment.arms import run_of


class Run(NamedTuple):
    rows: list[Row]
    outcome: Outcome

    def total(self, column):
        return sum(getattr(row, column) for row in self.rows)

    def at(self, elapsed):
        return next(row for row in self.rows if row.elapsed_s == elapsed)


def steady(rps, seconds, **more):
    return {"start_rps": rps, "stages": [{"duration": f"{seconds}s", "rps": rps}], **more}


def steps(*levels, **more):
    """A load of (rate, seconds) plateaus."""
    stages = [{"duration": f"{length}s", "rps": rps} for rps, seconds in levels for length in (0, seconds)]
    return {"start_rps": levels[0][0], "stages": stages, **more}


def pinned(pods):
    return {"minReplicas": pods, "maxReplicas": pods}


def prepare(load, **sections):
    scenario = parse_scenario({"name": "test", "load": load, **sections}, "The test")
    return prepare_arm(Arm(REACTIVE, scenario, load_curve(scenario)))


def simulate(plan, mode="reactive", seed=1):
    run = SimRun(run_of(plan, mode_named(mode), seed))
    return Run(list(run.rows()), run.outcome())


def looking(interval, rate_windows):
    return Controls(interval, rate_windows, holds_floor=False, scales_directly=True, sees_calendar=False)


def with_floor(plan, floor_at, seed=1):
    """A run whose policy asks, every second, for `floor_at(time)`."""
    simulation = ScalingSimulation(run_of(plan, mode_named("static"), seed), looking(1, (30,)))
    observation, rows = simulation.step()
    while observation:
        observation, more = simulation.step(Decision(floor_at(observation.time), "scripted"))
        rows += more
    return Run(rows, simulation.outcome())


def world_of(plan, streams):
    service = plan.scenario.service
    return World(service, State([Member(service, streams, longest_window=60)], plan.scenario.load, plan.curve))


def open_service(plan, pods, seed=1):
    """The world and its pods with no controller, for a test to scale and advance."""
    streams = Streams(seed)
    world = world_of(plan, streams)
    deployment = Deployment(plan.scenario.service, world, streams, None, longest_window=60)
    deployment.open(pods)
    return world, deployment


def open_services(plan, seed=1):
    """The world of each service, at its minReplicas and with no controller."""
    members = [Member(spec, Streams(seed, spec.name), 60) for spec in plan.scenario.all_services]
    state = State(members, plan.scenario.load, plan.curve)
    worlds = [World(member.spec, state, index) for index, member in enumerate(members)]
    for (spec, streams, window), world in zip(members, worlds, strict=True):
        Deployment(spec, world, streams, None, window).open(spec.autoscaler.min_replicas)
    return worlds


def requests_of(plan, seed=1, block=1000):
    """Every request of a run: arrival times, CPU times, and the numbers that they are routed by."""
    source, blocks = Requests(plan.scenario.service, plan.scenario.load, plan.curve, Streams(seed)), []
    while not blocks or np.isfinite(blocks[-1][0][-1]):
        blocks.append((np.empty(block), np.empty(block), np.empty(block, np.uint32)))
        source.fill(*blocks[-1])
    arrived, work, draws = (np.concatenate(column) for column in zip(*blocks, strict=True))
    sent = np.isfinite(arrived)
    return arrived[sent], work[sent], draws[sent]
