"""Wrappers that change what a `ClusterEnv` shows, how it is driven and what it pays, and the stacks that ids name.

Each keeps the action mask true. The rewards count every job, also those that a queue hides.
"""

from operator import index
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import RecordConstructorArgs

from capsim.errors import InputError
from capsim.gym.arguments import count
from capsim.gym.cluster import PENDING, UNPLACED
from capsim.gym.env import ClusterEnv, Info, Mask, Observation, cluster_env, read_action
from capsim.gym.jobs import CAPACITY, Ints, Units

Env = gymnasium.Env[Any, Any]
Wrapper = gymnasium.Wrapper[Any, Any, Any, Any]
Transition = tuple[Any, SupportsFloat, bool, bool, Info]


def make_cluster(queue_size: int | None = None, **arguments: Any) -> Env:
    """The entry points are functions so that `gymnasium.make` can pass `queue_size`."""
    env = ClusterEnv(**arguments)
    return env if queue_size is None else QueueWrapper(env, queue_size)


def make_discrete(**arguments: Any) -> Env:
    return DiscreteActionWrapper(make_cluster(**arguments))


def make_scheduled(**arguments: Any) -> Env:
    return ScheduleFromSelectedTimeWrapper(make_cluster(**arguments))


# `gymnasium.make` reads the render modes off the entry point, to offer "human" and "rgb_array_list" as well.
for _entry_point in (make_cluster, make_discrete, make_scheduled):
    vars(_entry_point)["metadata"] = ClusterEnv.metadata


class CombineMachineJobWrapper(gymnasium.ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
    """One Box of shape (J + M, R, T): the jobs, then the machines. Status is dropped."""

    def __init__(self, env: Env) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        parts = _observed_shapes(env, type(self).__name__)
        n_jobs, *rest = parts["jobs"]
        self.observation_space = spaces.Box(0, CAPACITY, (n_jobs + parts["machines"][0], *rest), np.uint8)

    def observation(self, observation: Observation) -> Units:
        return np.concatenate((observation["jobs"], observation["machines"]))


CombineMachinJobWrapper = CombineMachineJobWrapper
"""As ClusterSchedulingEnv spells it."""


class DiscreteActionWrapper(Wrapper, RecordConstructorArgs):
    """`Discrete(J·M + 1)`: 0 is a tick, and a ≥ 1 places job (a − 1) div M on machine (a − 1) mod M."""

    def __init__(self, env: Env) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._n_machines, n_jobs = _action_sizes(env, type(self).__name__)
        self._n_actions = n_jobs * self._n_machines + 1
        self.action_space = spaces.Discrete(self._n_actions)
        # Where each action sits in the inner mask, once that is flattened.
        placements = np.arange(self._n_actions - 1)
        self._places = np.append(len(placements), placements.reshape(self._n_machines, n_jobs).T)
        self._inner_mask: Mask | None = None

    def action(self, action: Any) -> tuple[int, int, int]:
        try:
            number = index(action)
        except TypeError:
            number = -1
        if not 0 <= number < self._n_actions:
            raise InputError(f"The action is {action!r}. Give a whole number from 0 to {self._n_actions - 1}.")
        job, machine = divmod(number - 1, self._n_machines)
        return (0, machine, job) if number else (1, 0, 0)

    def action_masks(self) -> Mask:
        """The latest `info["action_mask"]`, for trainers that ask the environment for it."""
        if self._inner_mask is None:
            raise gymnasium.error.ResetNeeded("There is no action mask yet. Call reset() first.")
        mask: Mask = self._inner_mask.take(self._places)
        return mask

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return observation, self._with_flat_mask(info)

    def step(self, action: Any) -> Transition:
        observation, reward, terminated, truncated, info = self.env.step(self.action(action))
        return observation, reward, terminated, truncated, self._with_flat_mask(info)

    def _with_flat_mask(self, info: Info) -> Info:
        self._inner_mask = info["action_mask"]
        info["action_mask"] = self.action_masks()
        return info


class QueueWrapper(Wrapper, RecordConstructorArgs):
    """Shows the first `queue_size` jobs by status code, so the oldest Pending lead. Actions name a row last shown."""

    def __init__(self, env: Env, queue_size: int = 1) -> None:
        RecordConstructorArgs.__init__(self, queue_size=queue_size)
        super().__init__(env)
        parts = _observed_shapes(env, type(self).__name__)
        self._n_machines, n_jobs = _action_sizes(env, type(self).__name__)
        self.queue_size = count("queue_size", queue_size)
        if queue_size > n_jobs:
            raise InputError(f"queue_size is {queue_size}, and there are {n_jobs} jobs. Give at most that.")
        inner: Any = env.observation_space
        self.action_space = spaces.MultiDiscrete([2, self._n_machines, queue_size])
        self.observation_space = spaces.Dict(
            {
                name: spaces.Box(inner[name].low[:rows], inner[name].high[:rows], dtype=np.uint8)
                for name, rows in (("jobs", queue_size), ("machines", parts["machines"][0]), ("status", queue_size))
            }
        )
        self._rows: Ints = np.arange(queue_size)

    @property
    def shown_jobs(self) -> Ints:
        """The job in each row of the last observation."""
        inner: Ints = self.env.get_wrapper_attr("shown_jobs")
        return inner[self._rows]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._show(observation, info), info

    def step(self, action: Any) -> Transition:
        tick, machine, row = read_action(action, self._n_machines, self.queue_size)
        inner = (1, 0, 0) if tick else (0, machine, self._rows[row])
        observation, reward, terminated, truncated, info = self.env.step(inner)
        return self._show(observation, info), reward, terminated, truncated, info

    def _show(self, observation: Observation, info: Info) -> Observation:
        status = observation["status"]
        self._rows = rows = status.argsort(kind="stable")[: self.queue_size]
        info["action_mask"] = info["action_mask"].take(rows, 2)
        return {"jobs": observation["jobs"].take(rows, 0), "machines": observation["machines"], "status": status[rows]}


class ScheduleFromSelectedTimeWrapper(Wrapper, RecordConstructorArgs):
    """A placement reserves the earliest start at which the job fits on that machine and ends by T.

    The job shows Running from its reservation, and completes its duration after its start.
    """

    def __init__(self, env: Env) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._inner = cluster_env(env, type(self).__name__)

    # The rule changes inside the ClusterEnv, so that wrappers in between see the right mask and reward. It holds only
    # during the call, so that the inner environment is left as it was.
    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        before, self._inner.reserving = self._inner.reserving, True
        try:
            return self.env.reset(seed=seed, options=options)
        finally:
            self._inner.reserving = before

    def step(self, action: Any) -> Transition:
        before, self._inner.reserving = self._inner.reserving, True
        try:
            return self.env.step(action)
        finally:
            self._inner.reserving = before


class SlowdownReward(Wrapper, RecordConstructorArgs):
    """DeepRM's reward: a tick costs Σ 1/duration over the jobs that wait or run during it, and other steps nothing.

    The last step also pays what the jobs still owe, so the return is minus the total slowdown. If the episode is
    truncated, a job that still waits owes as if it started then.
    """

    def __init__(self, env: Env) -> None:
        RecordConstructorArgs.__init__(self)
        super().__init__(env)
        self._inner = cluster_env(env, type(self).__name__)
        self._is_settled = False

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        self._is_settled = False
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Transition:
        cluster = self._inner.cluster
        before = cluster.now
        observation, _, terminated, truncated, info = self.env.step(action)
        jobs, reward = cluster.jobs, 0.0
        if cluster.now > before and not self._is_settled:
            reward -= float(((jobs.arrival <= before) & (before < cluster.finish)) @ (1 / jobs.duration))
        if (terminated or truncated) and not self._is_settled:
            self._is_settled = True
            owing = (cluster.now < cluster.finish) & (cluster.finish != UNPLACED)
            reward -= float(((cluster.finish[owing] - cluster.now) / jobs.duration[owing]).sum()) + cluster.n_pending
        return observation, reward, terminated, truncated, info


class AverageSlowDownReward(Wrapper, RecordConstructorArgs):
    """ClusterSchedulingEnv's reward: a tick costs Σ 1/S over the Pending jobs, where S counts a job's ticks as Pending.

    Despite its name this is not slowdown: for that, use `SlowdownReward`. It follows that project's README. Without
    `pending_only` it follows its code, where a job stays in the sum once placed, so that placing none scores best.
    """

    def __init__(self, env: Env, pending_only: bool = True) -> None:
        RecordConstructorArgs.__init__(self, pending_only=pending_only)
        super().__init__(env)
        self._inner = cluster_env(env, type(self).__name__)
        self._pending_only = pending_only
        self._waited = np.zeros(self._inner.n_jobs, dtype=np.int64)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Info]:
        self._waited[:] = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Transition:
        cluster = self._inner.cluster
        before = cluster.now
        observation, _, terminated, truncated, info = self.env.step(action)
        reward = 0.0
        if cluster.now > before:
            pending = cluster.status == PENDING
            self._waited += pending
            reward -= float((1 / self._waited[pending if self._pending_only else self._waited > 0]).sum())
        return observation, reward, terminated, truncated, info


def _observed_shapes(env: Env, wrapper: str) -> dict[str, tuple[int, ...]]:
    cluster_env(env, wrapper)
    if not isinstance(space := env.observation_space, spaces.Dict):
        raise InputError(
            f"{wrapper} needs the Dict of machines, jobs and status, and was given a {type(space).__name__}. "
            "Apply it before CombineMachineJobWrapper, or whatever else changed the observation."
        )
    return {name: part.shape or () for name, part in space.items()}


def _action_sizes(env: Env, wrapper: str) -> tuple[int, int]:
    """How many machines and jobs an action chooses among."""
    cluster_env(env, wrapper)
    if not isinstance(space := env.action_space, spaces.MultiDiscrete):
        raise InputError(
            f"{wrapper} needs (tick, machine, job) actions, and was given {space}. "
            "Start from an id without 'discrete', and apply DiscreteActionWrapper once, after any QueueWrapper."
        )
    return int(space.nvec[1]), int(space.nvec[2])
