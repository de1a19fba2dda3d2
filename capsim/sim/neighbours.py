"""Services with a load of their own. Each has a kernel to itself, since all that they share is nodes."""

from collections.abc import Iterator
from dataclasses import replace

from capsim.scenario.arms import Run
from capsim.sim.engine import Streams
from capsim.sim.limits import longest_window
from capsim.sim.placement import Host
from capsim.sim.service import SimulatedService
from capsim.sim.state import Member, State
from capsim.sim.world import World


def simulated_neighbours(run: Run, host: Host | None) -> Iterator[SimulatedService]:
    scenario = run.arm.scenario
    for spec in scenario.neighbours:
        stated, curve = scenario.services[spec.name].load or scenario.load, run.arm.curve.neighbours[spec.name]
        arrivals = stated.arrivals or ("poisson" if stated.trace else scenario.load.arrivals)
        load = stated.changed(warmup=scenario.load.warmup, arrivals=arrivals)
        member = Member(spec, Streams(run.seed, spec.name), longest_window(spec, ()))
        arm = replace(run.arm, scenario=scenario.changed(load=load), curve=curve)
        yield SimulatedService(member, World(spec, State([member], load, curve)), arm, None, host)
