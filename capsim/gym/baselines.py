"""DeepRM's heuristics. All but Random place the best job that fits now, and tick only when none does."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from capsim.errors import InputError
from capsim.gym.arguments import share
from capsim.gym.cluster import ClusterState
from capsim.gym.env import Mask, cluster_env
from capsim.gym.jobs import Ints
from capsim.gym.wrappers import Env

Scores = NDArray[np.floating[Any]]


class Baseline(ABC):
    def act(self, env: Env) -> Any:
        """The next action for `env`, in its own action space and among the jobs that it shows."""
        cluster = cluster_env(env, type(self).__name__).cluster
        choice = self.choose(cluster, env.get_wrapper_attr("shown_jobs"))
        if isinstance(env.action_space, spaces.Discrete):
            return 0 if choice is None else 1 + choice[1] * len(cluster.free) + choice[0]
        return np.array((1, 0, 0) if choice is None else (0, *choice))

    def choose(self, cluster: ClusterState, shown: Ints) -> tuple[int, int] | None:
        """A machine and a position in `shown`, or None to tick."""
        rows, machines = cluster.fits().take(shown, 1).T.nonzero()  # by job and then machine, which settles ties
        best = self.pick(cluster, shown[rows], machines) if len(rows) else None
        return None if best is None else (int(machines[best]), int(rows[best]))

    @abstractmethod
    def pick(self, cluster: ClusterState, jobs: Ints, machines: Ints) -> int | None:
        """Which of the pairs of job and machine to place, or None to tick. Each fits now, and there is at least one."""


class Random(Baseline):
    """Any action that the mask allows, the tick among them, with equal chances."""

    def __init__(self, seed: int | np.random.Generator | None = None) -> None:
        self._rng = np.random.default_rng(seed)

    def pick(self, cluster: ClusterState, jobs: Ints, machines: Ints) -> int | None:
        drawn = int(self._rng.integers(len(jobs) + 1))
        return drawn if drawn < len(jobs) else None


class SJF(Baseline):
    """Shortest job first."""

    def pick(self, cluster: ClusterState, jobs: Ints, machines: Ints) -> int:
        return int(_shortness(cluster, jobs).argmax())


class Packer(Baseline):
    """The largest dot product of a job's demand and a machine's free resources."""

    def pick(self, cluster: ClusterState, jobs: Ints, machines: Ints) -> int:
        return int(_alignment(cluster, jobs, machines).argmax())


class Tetris(Baseline):
    """`packing` × Packer's score + (1 − `packing`) × SJF's, each as a share of its largest among the candidates.

    Unscaled, Packer's scores are thousands of times SJF's, and would decide alone.
    """

    def __init__(self, packing: float = 0.5) -> None:
        self._packing = share("packing", packing)

    def pick(self, cluster: ClusterState, jobs: Ints, machines: Ints) -> int:
        alignment, shortness = _alignment(cluster, jobs, machines), _shortness(cluster, jobs)
        scores = self._packing * alignment / alignment.max() + (1 - self._packing) * shortness / shortness.max()
        return int(scores.argmax())


def allowed_action(mask: Mask, rng: np.random.Generator) -> Any:
    """The tick or a placement that one environment's `info["action_mask"]` allows, all with equal chances.

    `MultiDiscrete.sample` cannot do this: it masks each axis alone, and what fits depends on machine and job together.
    """
    if mask.ndim == 1:
        return rng.choice(np.flatnonzero(mask))
    if mask.ndim != 3:
        raise InputError(f"The mask has the shape {mask.shape}. Give one environment's, and not a vector's.")
    return rng.choice([(1, 0, 0), *((0, *pair) for pair in np.argwhere(mask[0]))])


def _shortness(cluster: ClusterState, jobs: Ints) -> Scores:
    return 1 / cluster.jobs.duration[jobs]


def _alignment(cluster: ClusterState, jobs: Ints, machines: Ints) -> Scores:
    demand = cluster.jobs.demand[jobs].astype(np.float64)  # a product of uint8 would wrap around
    scores: Scores = np.vecdot(demand, cluster.free[machines, :, cluster.now])
    return scores
