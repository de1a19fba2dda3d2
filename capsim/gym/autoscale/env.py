"""The Gymnasium face of an episode: spaces, seeds and the reward."""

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

from capsim.control.agent import HIGHEST_FEATURE, UNKNOWN, Agent
from capsim.control.policy import Decision, Observation, Policy
from capsim.errors import InputError
from capsim.gym.arguments import no_options
from capsim.gym.autoscale.episode import Episode, prepare_task
from capsim.inputs.layers import Layers
from capsim.records.summary import Summary

Features = NDArray[np.float32]
_SEEDS = 2**32
"""As many as `capsim run --seed` takes, so that it can repeat any episode."""


class EpisodePolicy:
    """A policy that is made at its first decision, since a later `reset` may choose its seed."""

    def __init__(self, create: Callable[[], Policy]) -> None:
        self._policy = cache(create)

    def decide(self, observation: Observation) -> Decision:
        return self._policy().decide(observation)


class AutoscaleEnv(gymnasium.Env[Features, Any]):
    """Scale a simulated service by setting its HPA's floor. docs/gym-autoscale.md is the manual.

    Observation: what the predictor reads, in the order of `feature_names`. -1 is unknown.
    Action: the floor, from 0 to `maxReplicas`. `step` also takes a policy's whole `Decision`.
    Reward: -(replica-seconds + `miss_cost` × SLO misses), over the rows that closed during the step.
    Start: the policy's first look. `reset(seed=N)` is `capsim run --seed N`.
    End: truncated when the load ends, which the agent cannot see coming. It never terminates.
    Arguments: `scenario`, `overrides`, `settings`, `manifests` and `target` are those of `capsim run`. `policy` is
    whose place the caller takes: an `Agent` class, or a name as for `--mode`. `miss_cost` is in replica-seconds.

    Version history:
    - v1: The HPA keeps its CPU target. A user's trace or manifest is scraped every 30 s, and a rate window is widened
      to span 2.4 scrapes. No window changes the routing. `startup` is the time to Ready, and the calendar follows
      `load.speedup`.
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
        self._task = task = prepare_task(layers, scenario, policy)
        self._miss_cost = float(miss_cost)
        self._episode: Episode | None = None
        for remark in task.arm.remarks.warnings:
            warnings.warn(remark, stacklevel=2)

        self.notes = tuple(task.arm.remarks.notes)
        """What was assumed in reading the manifests and the trace."""
        self.service = task.arm.scenario.known_to_policy
        self.feature_names = task.controls.feature_names
        self.observation_space = spaces.Box(UNKNOWN, HIGHEST_FEATURE, (len(self.feature_names),), np.float32)
        self.action_space = spaces.Discrete(self.service.max_replicas + 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Features, dict[str, Any]]:
        no_options(options)
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(_SEEDS))
        self._episode = episode = Episode(self._task, seed)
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

    def new_policy(self) -> EpisodePolicy:
        """The policy that `policy` names, briefed as `capsim run` briefs it. It serves for one episode."""
        if not self._task.names_policy:
            raise InputError("This environment names no policy. Make it with one, such as policy='adaptive'.")

        def create() -> Policy:
            if self._episode is None:
                raise gymnasium.error.ResetNeeded("No episode is under way. Call reset first.")
            return self._task.arm.new_policy(self._episode.seed)

        return EpisodePolicy(create)

    def summary(self) -> Summary:
        """Of the episode that has just ended, as `capsim run` records it."""
        if self._episode is None or not self._episode.finished:
            raise InputError("No episode has just ended. Step until one is truncated, and ask before the next reset.")
        return self._episode.summary()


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
