"""What every episode shares, resolved and checked as `capsim run` would, and one seed of it."""

from pathlib import Path
from typing import NamedTuple

from capsim.control.agent import Agent, Controls, Translator
from capsim.control.policy import Decision, check_timing, checked
from capsim.control.queries import readable_window
from capsim.control.registry import Mode
from capsim.errors import InputError, blaming
from capsim.experiment.planning import reviewed
from capsim.experiment.summarising import Account
from capsim.inputs.layers import Layers, load_curve
from capsim.records.rows import Row
from capsim.records.summary import Summary
from capsim.scenario.arms import Arm, Run
from capsim.sim import limits
from capsim.sim.backend import prepare_arm
from capsim.sim.simulation import Simulation
from capsim.units import format_duration

_AGENT = Mode("agent", policy="static", acts=True)
"""`static` stands in for an agent, as a policy of which the review has nothing to say."""


class Task(NamedTuple):
    arm: Arm
    controls: Controls

    @property
    def names_policy(self) -> bool:
        """False for an agent's class, which is never instantiated: before training it may have no weights to load."""
        return self.arm.mode is not _AGENT


def prepare_task(layers: Layers, source: str | Path, policy: str | type[Agent]) -> Task:
    if isinstance(policy, str):
        arm, *others = layers.load(source, policy).arms
        if others:
            raise InputError(f"policy='{policy}' names {len(others) + 1} modes. Make an environment for each.")
        controls = Controls.of(arm.scenario.policy(arm.mode.policy))
    else:
        scenario, controls = layers.scenario(source), _declared_controls(policy)
        arm = Arm(_AGENT, scenario, load_curve(scenario))
    arm = prepare_arm(*reviewed([arm]))
    service, duration = arm.scenario.service, arm.curve.duration
    window = readable_window(max(controls.rate_windows), service.cluster.scrape_interval)
    limits.scrapes_kept(service, limits.longest_window(service, (window,)))
    latest_first_look = window - arm.scenario.load.warmup + controls.interval
    if latest_first_look >= duration:
        raise InputError(
            f"The load lasts {format_duration(duration)}, and the first observation may take "
            f"{format_duration(latest_first_look)}. Lengthen the load or load.warmup, or shorten the rate windows."
        )
    return Task(arm, controls)


def _declared_controls(agent: object) -> Controls:
    if not (isinstance(agent, type) and issubclass(agent, Agent)):
        raise InputError(
            f"policy is {agent!r:.60}. Give a class derived from capsim.control.agent.Agent, or a name as for --mode."
        )
    with blaming(f"The agent {agent.__name__}"):
        controls = Controls.of(agent)
        check_timing(agent.__name__, controls.interval, controls.rate_windows)
    return controls


class Episode:
    def __init__(self, task: Task, seed: int) -> None:
        self._task, (arm, controls) = task, task
        self.seed = seed
        service = arm.scenario.known_to_policy._replace(epoch=arm.curve.epoch, speedup=arm.scenario.load.speedup)
        self._translator = Translator(service, controls)
        self._account = Account(arm)
        self._simulation = Simulation(Run(arm, seed), controls)
        # Rows can close while the first rate window fills. A reset pays nothing, so the first step pays for them.
        observation, self._unpaid = self._simulation.step()
        assert observation is not None, "prepare_task refuses a load that may end this soon"
        self.observation = observation
        """The latest. There is none at the end of the load, so the one before it stands."""

    @property
    def finished(self) -> bool:
        return self._simulation.finished

    def features(self) -> list[float]:
        return self._translator.features(self.observation)

    def step(self, action: object) -> tuple[Row, ...]:
        """Run to the next observation, and give the rows that no step has given yet."""
        if isinstance(action, Decision):
            decision = checked(action, "The environment's policy", self._task.controls.scales_directly)
            self._translator.remember(decision)
        else:
            decision = self._translator.decision(action)
        observation, closed = self._simulation.step(decision)
        self.observation = observation or self.observation
        rows, self._unpaid = (*self._unpaid, *closed), []
        for row in rows:
            self._account.add(row)
        return rows

    def summary(self) -> Summary:
        return self._account.summary(self._simulation.outcome())
