"""An agent can neither see a job before it arrives, nor gain by stalling."""

from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

from capsim.gym import (
    SJF,
    AverageSlowDownReward,
    ClusterEnv,
    CombineMachineJobWrapper,
    Packer,
    SlowdownReward,
    Tetris,
    allowed_action,
)
from capsim.gym.jobs import Jobs
from tests.gym.clusters import TICK, place, play

IDS = [name for name in gymnasium.registry if name.startswith("capsim/Cluster")]
REWARDS = [gymnasium.Wrapper, SlowdownReward, AverageSlowDownReward]
FORK = 6
"""The tick from which two workloads differ."""


def with_another_future(env, seed):
    """The jobs of `seed` until FORK. Later ones come at other times, all but one never, and are unlike any other."""
    generator = env.unwrapped.generator
    arrival, duration, demand = generator.draw(np.random.default_rng(seed))
    later = arrival >= FORK
    assert 0 < later.sum() < len(later)
    arrival[later], duration[later], demand[later] = generator.n_ticks, 40, 1
    arrival[later.argmax()] = FORK
    env.unwrapped.generator = SimpleNamespace(draw=lambda _: Jobs(arrival, duration, demand), n_ticks=generator.n_ticks)
    return env


def steps_to_the_fork(env, seed):
    """What the environment returns before the fork, and then at it."""
    rng, steps = np.random.default_rng(seed), [env.reset(seed=seed)]
    env.action_space.seed(seed)
    while (info := steps[-1][-1])["n_ticks"] < FORK:
        is_masked = rng.random() < 0.8
        steps.append(env.step(allowed_action(info["action_mask"], rng) if is_masked else env.action_space.sample()))
    return steps[:-1], steps[-1]


@pytest.mark.parametrize("wrap", [*REWARDS, CombineMachineJobWrapper])
@pytest.mark.parametrize("queue_size", [None, 30])
@pytest.mark.parametrize("name", IDS)
def test_jobs_yet_to_come_change_no_observation_reward_or_info(name, queue_size, wrap):
    one, other = (wrap(gymnasium.make(name, n_machines=2, queue_size=queue_size)) for _ in range(2))
    past, future = steps_to_the_fork(one, seed=1)
    same_past, other_future = steps_to_the_fork(with_another_future(other, seed=1), seed=1)
    assert data_equivalence(past, same_past, exact=True)
    assert not data_equivalence(future, other_future, exact=True)


@pytest.mark.slow
def test_nor_a_frame():
    one, other = ClusterEnv(render_mode="rgb_array"), with_another_future(ClusterEnv(render_mode="rgb_array"), seed=1)
    for env in (one, other):
        env.reset(seed=1)
        env.step(TICK)
    assert (one.render() == other.render()).all()


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"n_ticks": 30, "n_machines": 1, "queue_size": 10},
        {"max_episode_steps": 20},
        {"n_jobs": 1, "max_episode_steps": 2},
    ],
    ids=["defaults", "more work than time", "a step limit", "a step limit within a job"],
)
@pytest.mark.parametrize("reward", REWARDS)
@pytest.mark.parametrize("name", IDS)
def test_stalling_and_repeating_a_rejected_action_score_below_the_baselines(name, reward, arguments):
    def rejected(info):
        if (mask := info["action_mask"]).all():
            return tick
        return mask.argmin() if mask.ndim == 1 else np.unravel_index(mask.argmin(), mask.shape)

    env = reward(gymnasium.make(name, **arguments))
    tick, first_job = (0, 1) if "discrete" in name else (TICK, place(0))
    worst_baseline = min(play(env, lambda _, one=one: one.act(env), seed=4)[0] for one in (SJF(), Packer(), Tetris()))
    stalled, info = play(env, lambda _: tick, seed=4)
    assert info["n_ticks"] == arguments.get("max_episode_steps", env.unwrapped.cluster.n_ticks)
    assert play(env, rejected, seed=4)[0] == stalled < worst_baseline
    if not arguments:
        assert play(env, lambda _: first_job, seed=4)[0] < worst_baseline
