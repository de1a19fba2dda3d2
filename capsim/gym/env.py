"""`ClusterEnv`: a cluster behind Gymnasium's interface, which is that of dev0Guy/ClusterSchedulingEnv."""

from operator import index
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from capsim.errors import InputError
from capsim.gym.arguments import count, no_options
from capsim.gym.cluster import NOT_CREATED, PENDING, ClusterState
from capsim.gym.jobs import CAPACITY, Ints, JobGenerator, Units

Observation = dict[str, Units]
Info = dict[str, Any]
Mask = NDArray[np.int8]

_MAX_OBSERVATION = 100_000_000
"""Bytes. A space keeps several arrays of this size, and every step copies one."""
_MAX_PLACEMENTS = 10_000_000
"""Pairs of a machine and a job, each of which has an entry in the action mask."""


class ClusterEnv(gymnasium.Env[Any, Any]):
    """Place J jobs on M machines that have R resources, within T ticks.

    Observation: `machines` (M, R, T) is free capacity, `jobs` (J, R, T) is the demand of each Pending job from its
    arrival, and `status` (J,) is Pending 1, Running 2, Completed 3 or NotCreated 4. The time axis does not scroll.

    Action: (tick, machine, job). With tick 1, time advances. With tick 0 the job starts now if it is Pending and fits;
    otherwise time advances too, as in DeepRM. `info["action_mask"][tick, machine, job]` is 0 for such a rejected one.

    Reward: −1 for each tick, and at T −1 for each job that still waits. `SlowdownReward` is DeepRM's.

    End: terminated once every job that arrives before T is placed, and truncated at T.

    Arguments: with `arrivals="cumulative"` each job comes a tick after the one before with probability `arrival_rate`,
    and else with it. With `"per-tick"` a job comes in each tick with that probability. None comes at or after
    `arrival_ticks`.

    Version history:
    - v2: Nothing shows a job before it arrives. A rejected action is a tick, a placement is free, and a job left
      waiting at T is charged for. Every id takes `queue_size`, and none has a step limit.
    - v1: v0 behind a queue.
    - v0: The first version.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012 (Gymnasium declares it so)

    def __init__(
        self,
        n_machines: int = 5,
        n_jobs: int = 50,
        n_resources: int = 3,
        n_ticks: int = 200,
        arrival_rate: float = 0.5,
        arrivals: str = "cumulative",
        arrival_ticks: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode is {render_mode!r}. Give 'rgb_array', or None for no rendering.")
        self.render_mode = render_mode
        self.n_machines = count("n_machines", n_machines)
        self.generator = JobGenerator(n_jobs, n_resources, n_ticks, arrival_rate, arrivals, arrival_ticks)
        self.n_jobs = self.generator.n_jobs
        _check_size(self.n_machines, self.n_jobs, self.generator.n_resources, self.generator.n_ticks)
        self.action_space = spaces.MultiDiscrete([2, n_machines, n_jobs])
        self.observation_space = spaces.Dict(
            machines=spaces.Box(0, CAPACITY, (n_machines, n_resources, n_ticks), np.uint8),
            jobs=spaces.Box(0, CAPACITY, (n_jobs, n_resources, n_ticks), np.uint8),
            status=spaces.Box(PENDING, NOT_CREATED, (n_jobs,), np.uint8),
        )
        self.reserving = False
        """Whether a job that does not fit now takes a later start. `ScheduleFromSelectedTimeWrapper` sets it."""
        self._cluster: ClusterState | None = None

    @property
    def cluster(self) -> ClusterState:
        if self._cluster is None:
            raise gymnasium.error.ResetNeeded("The environment has no jobs yet. Call reset() first.")
        return self._cluster

    @property
    def shown_jobs(self) -> Ints:
        """The job in each row of the observation. A `QueueWrapper` has its own."""
        return np.arange(self.n_jobs)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Observation, Info]:
        no_options(options)
        super().reset(seed=seed)
        jobs = self.generator.draw(self.np_random)
        self._cluster = cluster = ClusterState(jobs, self.n_machines, self.generator.n_ticks)
        self._demand_over_time = np.zeros((*jobs.demand.shape, cluster.n_ticks), dtype=np.uint8)
        self._show_newcomers(cluster)
        self._masks: dict[bool, Mask] = {}
        return self._observation(cluster), self._info(cluster)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        cluster = self.cluster
        tick, machine, job = read_action(action, self.n_machines, self.n_jobs)
        reward = 0.0
        if not tick and self._mask(cluster)[0, machine, job] and cluster.place(machine, job, reserve=self.reserving):
            self._demand_over_time[job] = 0
        elif cluster.now < cluster.n_ticks:
            cluster.tick()
            self._show_newcomers(cluster)
            reward = -1.0 - (cluster.n_pending if cluster.now == cluster.n_ticks else 0)
        self._masks.clear()
        terminated, truncated = cluster.n_unplaced == 0, cluster.now >= cluster.n_ticks
        return self._observation(cluster), reward, terminated, truncated, self._info(cluster)

    def render(self) -> Any:
        if self.render_mode is None:
            gymnasium.logger.warn("Nothing is rendered. Make the environment with render_mode='rgb_array'.")
            return None
        from capsim.gym.rendering import draw_frame  # here, because training need not wait for matplotlib

        return draw_frame(self.cluster)

    def _show_newcomers(self, cluster: ClusterState) -> None:
        jobs, now = cluster.jobs, cluster.now
        for job in cluster.newcomers:
            self._demand_over_time[job, :, now : now + jobs.duration[job]] = jobs.demand[job, :, None]

    def _observation(self, cluster: ClusterState) -> Observation:
        return {"jobs": self._demand_over_time.copy(), "machines": cluster.free.copy(), "status": cluster.status.copy()}

    def _info(self, cluster: ClusterState) -> Info:
        return {
            "n_not_created": self.n_jobs - cluster.n_pending - cluster.n_running - cluster.n_completed,
            "n_pending": cluster.n_pending,
            "n_running": cluster.n_running,
            "n_completed": cluster.n_completed,
            "n_ticks": cluster.now,
            "n_never_placed": cluster.n_pending,
            "mean_slowdown": cluster.mean_slowdown,
            "action_mask": self._mask(cluster).copy(),
        }

    def _mask(self, cluster: ClusterState) -> Mask:
        if (mask := self._masks.get(self.reserving)) is None:
            mask = self._masks[self.reserving] = np.empty((2, self.n_machines, self.n_jobs), dtype=np.int8)
            mask[0], mask[1] = cluster.fits(reserve=self.reserving), 1
        return mask


def read_action(action: Any, n_machines: int, n_jobs: int) -> tuple[int, int, int]:
    """(tick, machine, job) as plain integers. A tick ignores the other two."""
    try:
        tick, machine, job = map(index, action)
        if tick == 1 or (tick == 0 and 0 <= machine < n_machines and 0 <= job < n_jobs):
            return tick, machine, job
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"The action is {action!r}. Give three whole numbers: tick 0 or 1, a machine from 0 to {n_machines - 1} "
        f"and a job from 0 to {n_jobs - 1}."
    )


def cluster_env(env: gymnasium.Env[Any, Any], user: str) -> ClusterEnv:
    """The `ClusterEnv` inside `env`, which `user` needs."""
    if not isinstance(inner := getattr(env, "unwrapped", env), ClusterEnv):
        raise InputError(f"{user} was given {env}. Give it one ClusterEnv, such as capsim/Cluster-v2, wrapped or not.")
    return inner


def _check_size(n_machines: int, n_jobs: int, n_resources: int, n_ticks: int) -> None:
    if (size := (n_machines + n_jobs) * n_resources * n_ticks) > _MAX_OBSERVATION:
        raise InputError(
            f"An observation would take {size:,} bytes, and the most is {_MAX_OBSERVATION:,}. "
            "Lower (n_machines + n_jobs) × n_resources × n_ticks."
        )
    if (pairs := n_machines * n_jobs) > _MAX_PLACEMENTS:
        raise InputError(
            f"There would be {pairs:,} placements to choose from, and the most is {_MAX_PLACEMENTS:,}. "
            "Lower n_machines × n_jobs."
        )
