"""`capsim/Autoscale-v1`: the simulator of `capsim run`, with an agent in the policy's place."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from numbers import Real
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from capsim.control.agent import HIGHEST_FEATURE, UNKNOWN, Agent, Controls, Translator
from capsim.control.policy import Decision, Observation, Policy, check_timing, checked
from capsim.control.queries import readable_window
from capsim.control.registry import Mode
from capsim.errors import InputError, blaming
from capsim.experiment.recording import Account
from capsim.experiment.running import reviewed
from capsim.gym.arguments import no_options
from capsim.inputs.layers import Layers
from capsim.inputs.loads import load_curve
from capsim.records.rows import Row
from capsim.records.summary import Summary
from capsim.scenario.arms import Arm, Run
from capsim.sim import limits
from capsim.sim.backend import ScalingSimulation, prepare_arm
from capsim.units import format_duration

Features = NDArray[np.float32]
_SEEDS = 2**32
"""As many as `capsim run --seed` takes, so that it can repeat any episode."""
_AGENT = Mode("agent", policy="static", acts=True)
"""`static` stands in for an agent, as a policy of which the review has nothing to say."""


class AutoscaleEnv(gymnasium.Env[Features, Any]):
    """Scale a simulated service by setting its HPA's floor. docs/reference/gym.md is the manual.

    Observation: what the predictor reads, in the order of `feature_names`. -1 is unknown.
    Action: the floor, from 0 to `maxReplicas`. `step` also takes a policy's whole `Decision`. With
    `scaler.delivery=metric` it is the count that the autoscaler follows, downwards too.
    Reward: -(replica-seconds + `miss_cost` × SLO misses), over the rows that closed during the step.
    Start: the policy's first decision. `reset(seed=N)` is `capsim run --seed N`.
    End: truncated when the load ends, which the agent cannot see coming. It never terminates.
    Arguments: `scenario`, `overrides`, `settings`, `manifests` and `target` are those of `capsim run`. `policy` is
    whose place the caller takes: an `Agent` class, or a name as for `--mode`. `miss_cost` is in replica-seconds.

    Version history:
    - v1: The HPA keeps its CPU target. A user's trace or manifest is scraped every 30 s, and a rate window is widened
      to span 2.4 scrapes. No window changes the routing. `startup` is the time to Ready, and the calendar follows
      `load.speedup`. A manifest's probes and retries count.
    - v0: The first version.
    """

    def __init__(
        self,
        scenario: str | Path = "spike",
        *,
        overrides: Sequence[str] = (),
        settings: Mapping[str, Any] | None = None,
        manifests: Sequence[str] = (),
        target: str | None = None,
        policy: str | type[Agent] = Agent,
        miss_cost: float = 4.0,  # adaptive's default, the pod time of 80 requests, at the built-in scenarios' 50 ms
        render_mode: str | None = None,
    ) -> None:
        _check_arguments(overrides, settings, manifests, miss_cost, render_mode)
        layers = Layers([str(path) for path in manifests], target, settings, overrides)
        self._arm, self._controls = _prepare(layers, scenario, policy)
        self._miss_cost = float(miss_cost)
        self._episode: _Episode | None = None
        for remark in self._arm.remarks.warnings:
            warnings.warn(remark, stacklevel=2)

        self.notes = tuple(self._arm.remarks.notes)
        """What was assumed in reading the manifests and the trace."""
        self.service = self._arm.scenario.known_to_policy
        self.feature_names = self._controls.feature_names
        self.observation_space = spaces.Box(UNKNOWN, HIGHEST_FEATURE, (len(self.feature_names),), np.float32)
        self.action_space = spaces.Discrete(self.service.max_replicas + 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Features, dict[str, Any]]:
        no_options(options)
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(_SEEDS))
        self._episode = episode = _Episode(self._arm, self._controls, seed)
        return np.array(episode.features(), np.float32), {"seed": seed, "observation": episode.observation}

    def step(self, action: Any) -> tuple[Features, float, bool, bool, dict[str, Any]]:
        if (episode := self._episode) is None or episode.finished:
            raise gymnasium.error.ResetNeeded("No episode is under way. Call reset first.")
        rows = episode.step(action)
        misses = sum(row.slo_misses for row in rows)
        replica_seconds = math.fsum(round(row.replica_seconds, 3) for row in rows)  # rounded as the summary's are
        info = {
            "observation": None if episode.finished else episode.observation,
            "rows": rows,
            "requests": sum(row.requests for row in rows),
            "slo_misses": misses,
            "replica_seconds": replica_seconds,
        }
        reward = 0.0 - (replica_seconds + self._miss_cost * misses)  # a bare minus would give -0.0
        return np.array(episode.features(), np.float32), reward, False, episode.finished, info

    def new_policy(self) -> "EpisodePolicy":
        """The policy that `policy` names, briefed as `capsim run` briefs it. It serves for one episode."""
        if self._arm.mode is _AGENT:
            raise InputError("This environment names no policy. Make it with one, such as policy='adaptive'.")

        def create() -> Policy:
            if self._episode is None:
                raise gymnasium.error.ResetNeeded("No episode is under way. Call reset first.")
            return self._arm.new_policy(self._episode.seed)

        return EpisodePolicy(create)

    def summary(self) -> Summary:
        """Of the episode that has just ended, as `capsim run` records it."""
        if self._episode is None or not self._episode.finished:
            raise InputError("No episode has just ended. Step until one is truncated, and ask before the next reset.")
        return self._episode.summary()


class EpisodePolicy:
    """A policy that is made at its first decision, since a later `reset` may choose its seed."""

    def __init__(self, create: Callable[[], Policy]) -> None:
        self._policy = cache(create)

    def decide(self, observation: Observation) -> Decision:
        return self._policy().decide(observation)


class _Episode:
    """One seed, stepped from one decision to the next."""

    def __init__(self, arm: Arm, controls: Controls, seed: int) -> None:
        self.seed = seed
        self._scales_directly = controls.scales_directly
        service = arm.scenario.known_to_policy._replace(epoch=arm.curve.epoch, speedup=arm.scenario.load.speedup)
        self._translator = Translator(service, controls)
        self._account = Account(arm)
        self._simulation = ScalingSimulation(Run(arm, seed), controls)
        # Rows can close while the first rate window fills. A reset pays nothing, so the first step pays for them.
        observation, self._unpaid = self._simulation.step()
        assert observation is not None, "_prepare refuses a load that may end this soon"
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
            decision = checked(action, "The environment's policy", self._scales_directly)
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


def _prepare(layers: Layers, source: str | Path, policy: str | type[Agent]) -> tuple[Arm, Controls]:
    """What every episode shares, resolved and checked as `capsim run` would."""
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
    latest_start = window - arm.scenario.load.warmup + controls.interval
    if latest_start >= duration:
        raise InputError(
            f"The load lasts {format_duration(duration)}, and the first observation may take "
            f"{format_duration(latest_start)}. Lengthen the load or load.warmup, or shorten the rate windows."
        )
    return arm, controls


def _declared_controls(agent: object) -> Controls:
    """The class is never instantiated: before training it may have no weights to load."""
    if not (isinstance(agent, type) and issubclass(agent, Agent)):
        raise InputError(
            f"policy is {agent!r:.60}. Give a class derived from capsim.control.agent.Agent, or a name as for --mode."
        )
    with blaming(f"The agent {agent.__name__}"):
        controls = Controls.of(agent)
        check_timing(agent.__name__, controls.interval, controls.rate_windows)
    return controls


def _check_arguments(
    overrides: object, settings: object, manifests: object, miss_cost: object, render_mode: object
) -> None:
    if not (isinstance(overrides, list | tuple) and all(isinstance(override, str) for override in overrides)):
        raise InputError(
            f"overrides is {overrides!r:.60}. Give a list such as ['hpa.maxReplicas=20'], or a mapping as settings."
        )
    if not (settings is None or isinstance(settings, Mapping)):
        raise InputError(f"settings is {settings!r:.60}. Give a mapping such as {{'hpa.maxReplicas': 20}}.")
    if not isinstance(manifests, list | tuple):
        raise InputError(f"manifests is {manifests!r:.60}. Give a list of paths, such as ['app.yaml'].")
    if isinstance(miss_cost, bool) or not (isinstance(miss_cost, Real) and 0 <= float(miss_cost) < math.inf):
        raise InputError(f"miss_cost is {miss_cost!r:.60}. Give the replica-seconds that a miss is worth: 0 or more.")
    if render_mode is not None:
        raise InputError("This environment does not render. Drop render_mode; `capsim run` plots a trained agent.")
