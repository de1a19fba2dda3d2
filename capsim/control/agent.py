"""A learnt policy: a vector of numbers in, a floor out.

`capsim/Autoscale-v1` and `Agent` both go through `Translator`, so training and running cannot drift apart. It is plain
Python, because the predictor's pod has neither NumPy nor Gymnasium.
"""

import operator
from abc import abstractmethod
from array import array
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple, Self, SupportsIndex

from capsim.control.policy import Decision, Observation, Policy, Service, check_only_adds_pods
from capsim.errors import InputError

UNKNOWN = -1.0
"""Stands for a reading that monitoring lacks. No real one is negative."""
HIGHEST_FEATURE = 1e9
_DAY = 86_400
_EPOCH_WEEKDAY = 3  # 1970-01-01 was a Thursday


class Agent(Policy):
    """Derive from this and define `act`. The class's attributes say what it sees and controls, also in training."""

    rate_windows: tuple[float, ...] = (15, 30)
    sees_calendar: bool = False
    """Off by default, because an agent that trains on one load with a clock learns that load by heart."""

    def __init_subclass__(cls, **arguments: Any) -> None:
        super().__init_subclass__(**arguments)
        check_only_adds_pods(cls.__name__, getattr(cls, "cpu_target", None))

    @abstractmethod
    def act(self, features: list[float]) -> SupportsIndex:
        """The floor, from 0 to `maxReplicas`, for an observation of `capsim/Autoscale-v1`."""

    def decide(self, observation: Observation) -> Decision:
        return self._translator.decision(self.act(self._translator.features(observation)))

    @cached_property
    def _translator(self) -> "Translator":
        own, declared = Controls.of(self), Controls.of(type(self))
        if changed := [name for name in Controls._fields if getattr(own, name) != getattr(declared, name)]:
            raise InputError(
                f"The agent {type(self).__name__} sets {changed[0]} on its instance, where training does not see it. "
                "Set it on the class."
            )
        return Translator(self.service, own)


class Controls(NamedTuple):
    """What a policy declares about when it looks, what it sees and what it may do."""

    interval: float
    rate_windows: tuple[float, ...]
    holds_floor: bool
    scales_directly: bool
    sees_calendar: bool

    @classmethod
    def of(cls, policy: Policy | type[Policy]) -> Self:
        is_agent = issubclass(policy if isinstance(policy, type) else type(policy), Agent)
        extras: Any = policy if is_agent else Agent
        return cls(
            policy.interval,
            tuple(policy.rate_windows),
            policy.holds_floor,
            policy.scales_directly,
            extras.sees_calendar,
        )

    @property
    def feature_names(self) -> tuple[str, ...]:
        return (
            *(f"rate_{window:g}s" for window in self.rate_windows),
            *("cpu_per_request", "latency", "backlog", "ready_replicas", "startup", "last_floor"),
            *(("hour", "weekday") if self.sees_calendar else ()),
        )


class Translator:
    """For one run: observations to vectors, and actions to decisions."""

    def __init__(self, service: Service, controls: Controls) -> None:
        self._service, self._most, self._controls = service, service.max_replicas, controls
        self._last_floor: int | None = None

    def features(self, observation: Observation) -> list[float]:
        """In the order of `Controls.feature_names`, and rounded to float32 as Gymnasium holds them."""
        readings = [observation.rates[window] for window in self._controls.rate_windows]
        readings += (observation.cpu_per_request, observation.latency, observation.backlog)
        readings += (observation.ready_replicas, observation.startup, self._last_floor)
        if self._controls.sees_calendar:
            days, seconds = divmod(self._service.calendar_time(observation.time), _DAY)
            readings += (seconds / 3600, (days + _EPOCH_WEEKDAY) % 7)
        return array("f", map(_bounded, readings)).tolist()

    def decision(self, action: Any) -> Decision:
        floor = -1
        if not isinstance(action, bool):
            with suppress(TypeError):
                floor = operator.index(action)
        if not 0 <= floor <= self._most:
            raise InputError(
                f"The agent's action is {action!r:.60}. Give the floor as an int from 0 to maxReplicas, {self._most}."
            )
        controls, self._last_floor = self._controls, floor
        return Decision(floor, "the agent's choice", floor if controls.scales_directly else None)

    def remember(self, decision: Decision) -> None:
        """Take note of a decision that was made without an action."""
        if decision.floor is not None:
            self._last_floor = min(decision.floor, self._most)


def _bounded(reading: float | None) -> float:
    # NaN fails the comparison too.
    return min(reading, HIGHEST_FEATURE) if reading is not None and reading >= 0 else UNKNOWN
