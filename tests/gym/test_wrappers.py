import copy
from itertools import permutations

import numpy as np
import pytest
from gymnasium import make, spaces

from capsim.errors import InputError
from capsim.gym import (
    AverageSlowDownReward,
    ClusterEnv,
    CombineMachineJobWrapper,
    CombineMachinJobWrapper,
    DiscreteActionWrapper,
    QueueWrapper,
    ScheduleFromSelectedTimeWrapper,
    SlowdownReward,
    allowed_action,
)
from tests.gym.clusters import TICK, place, play, rewards, with_jobs


def test_combining_stacks_jobs_on_machines():
    env = CombineMachinJobWrapper(with_jobs((0, 1, [200]), (1, 1, [9]), n_ticks=2))
    assert env.observation_space == spaces.Box(0, 255, (3, 1, 2), np.uint8)
    assert env.reset()[0].tolist() == [[[200, 0]], [[0, 0]], [[255, 255]]]


def test_discrete_actions_count_through_the_machines_first():
    env = DiscreteActionWrapper(ClusterEnv(n_machines=2, n_jobs=2))
    assert env.action_space == spaces.Discrete(5)
    assert [env.action(action) for action in range(5)] == [(1, 0, 0), (0, 0, 0), (0, 1, 0), (0, 0, 1), (0, 1, 1)]


def test_a_trainer_can_ask_a_made_environment_for_its_mask():
    env = SlowdownReward(make("capsim/Cluster-discrete-v2"))
    assert env.reset(seed=1)[1]["action_mask"].tolist() == env.get_wrapper_attr("action_masks")().tolist()


@pytest.mark.parametrize("action", [-1, 251, 1.0, TICK])
def test_a_discrete_action_outside_the_space_is_an_error(action):
    with pytest.raises(InputError, match="from 0 to 250"):
        rewards(DiscreteActionWrapper(ClusterEnv()), action)


def test_a_queue_keeps_the_order_of_arrival_and_actions_follow_the_rows_last_shown():
    env = QueueWrapper(with_jobs(*((0, 1, [n + 1]) for n in range(40))), 3)
    assert env.action_space == spaces.MultiDiscrete([2, 1, 3])
    env.reset()
    shown = [env.step(place(row))[0]["jobs"][:, 0, 0].tolist() for row in (1, 1, 0)]
    assert shown == [[1, 3, 4], [1, 4, 5], [4, 5, 6]]
    env.reset()
    assert env.step(place(0))[0]["jobs"][:, 0, 0].tolist() == [2, 3, 4]


def test_a_queue_sorts_by_status_code():
    env = QueueWrapper(with_jobs((0, 1, [9]), (0, 5, [9]), (0, 1, [9]), (5, 1, [9])), 4)
    rewards(env, place(0), place(0))
    assert env.step(TICK)[0]["status"].tolist() == [1, 2, 3, 4]
    assert env.shown_jobs.tolist() == [2, 1, 0, 3]


def test_a_reservation_takes_the_earliest_gap_that_is_long_enough():
    jobs = (0, 2, [150]), (0, 2, [255]), (0, 3, [100]), (0, 2, [100]), (0, 4, [255]), (0, 3, [255])
    env = ScheduleFromSelectedTimeWrapper(with_jobs(*jobs, n_ticks=10))
    assert rewards(env, *map(place, range(4))) == [0, 0, 0, 0]
    assert copy.deepcopy(env).step(place(4))[1] == -1  # it would end at 11
    observation, *_ = env.step(place(5))
    assert env.unwrapped.cluster.start[[0, 1, 2, 3, 5]].tolist() == [0, 2, 4, 0, 7]
    assert observation["machines"][0, 0].tolist() == [5, 5, 0, 0, 155, 155, 155, 0, 0, 0]
    assert observation["status"][1] == 2
    assert [env.step(TICK)[0]["status"][1] for _ in range(4)] == [2, 2, 2, 3]


def test_the_inner_environment_neither_reserves_nor_runs_into_a_reservation():
    inner = with_jobs((0, 2, [150]), (0, 2, [255]), (0, 3, [100]), (0, 2, [100]))
    rewards(ScheduleFromSelectedTimeWrapper(inner), place(0), place(1))
    assert [copy.deepcopy(inner).step(place(job))[1] for job in (2, 3)] == [-1, 0]


def test_wrappers_stack_in_any_order_over_a_queue_and_leave_the_inner_spaces_alone():
    def outcome(order):
        env = inner = ClusterEnv(n_machines=2, n_jobs=8)
        for wrap in (lambda env: QueueWrapper(env, 3), *order):
            env = wrap(env)
        assert env.observation_space.shape == (5, 3, 200)
        assert (inner.action_space.nvec.tolist(), inner.observation_space["jobs"].shape) == ([2, 2, 8], (8, 3, 200))
        rng = np.random.default_rng(1)
        return play(env, lambda info: allowed_action(info["action_mask"], rng), 1)[0]

    wrappers = (CombineMachineJobWrapper, DiscreteActionWrapper, ScheduleFromSelectedTimeWrapper, SlowdownReward)
    assert len({outcome(order) for order in permutations(wrappers)}) == 1


@pytest.mark.parametrize("reserve", [False, True])
@pytest.mark.parametrize("seed", range(2))
def test_the_mask_allows_exactly_the_placements_that_fit_by_definition(reserve, seed, monkeypatch):
    def fits(machine, job):
        duration, now = jobs.duration[job], info["n_ticks"]
        starts = [start for start in (range(now, 18) if reserve else [now]) if start + duration <= 18]
        windows = (observation["machines"][machine, :, start : start + duration] for start in starts)
        return observation["status"][job] == 1 and any((jobs.demand[job] <= free.T).all() for free in windows)

    if seed:
        monkeypatch.setattr("capsim.gym.cluster._COMPARISONS_AT_ONCE", 1)
    inner, rng, over = ClusterEnv(2, 24, 2, 18, 0.4), np.random.default_rng(seed), False
    env = ScheduleFromSelectedTimeWrapper(inner) if reserve else inner
    observation, info = env.reset(seed=seed)
    jobs = inner.cluster.jobs
    while not over:
        assert info["action_mask"][1].all()
        expected = [[fits(machine, job) for job in range(24)] for machine in range(2)]
        assert info["action_mask"][0].tolist() == expected
        action = allowed_action(info["action_mask"], rng)
        observation, reward, terminated, truncated, info = env.step(action)
        assert (reward < 0) == action[0]
        over = terminated or truncated


def test_through_a_queue_and_discrete_actions_the_mask_marks_the_tick_and_the_placements():
    env, rng = DiscreteActionWrapper(QueueWrapper(ClusterEnv(2, 12, 2, 30), 3)), np.random.default_rng(1)
    _, info = env.reset(seed=1)
    for _ in range(12):
        assert info["action_mask"].tolist() == [1, *(copy.deepcopy(env).step(n)[1] == 0 for n in range(1, 7))]
        *_, info = env.step(allowed_action(info["action_mask"], rng))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: QueueWrapper(ClusterEnv(), 51), "queue_size is 51, and there are 50 jobs"),
        (lambda: QueueWrapper(ClusterEnv(), 0), "queue_size is 0"),
        (lambda: QueueWrapper(DiscreteActionWrapper(ClusterEnv())), "after any QueueWrapper"),
        (lambda: QueueWrapper(CombineMachineJobWrapper(ClusterEnv())), "before CombineMachineJobWrapper"),
        (lambda: SlowdownReward(make("CartPole-v1")), "Give it one ClusterEnv"),
    ],
)
def test_a_stack_that_cannot_work_says_why(build, message):
    with pytest.raises(InputError, match=message):
        build()


@pytest.mark.parametrize(
    ("pending_only", "expected"),
    [(False, [-2, 0, -1 - 1 / 2, -1 - 1 / 3 - 1]), (True, [-2, 0, -1 / 2, -1 / 3 - 1])],
)
def test_the_average_slow_down_reward_follows_its_formula_in_each_episode(pending_only, expected):
    env = AverageSlowDownReward(with_jobs((0, 9, [9]), (0, 1, [9]), (3, 1, [9])), pending_only)
    for _ in range(2):
        assert rewards(env, TICK, place(0), TICK, TICK) == pytest.approx(expected)


def test_a_tick_costs_the_waiting_and_running_jobs_and_the_last_step_what_is_owed():
    env = SlowdownReward(with_jobs((0, 4, [9]), (1, 2, [9])))
    expected = [0, -1 / 4, -1 / 4 - 1 / 2, -2 / 4 - 2 / 2, 0]
    assert rewards(env, place(0), TICK, TICK, place(1), TICK) == pytest.approx(expected)


def test_a_job_that_is_never_placed_owes_as_if_it_started_at_the_horizon():
    env = SlowdownReward(with_jobs((0, 2, [9]), (1, 2, [9]), n_ticks=4))
    assert sum(rewards(env, place(0), *[TICK] * 5)) == pytest.approx(-1 - (3 + 2) / 2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["Cluster-discrete-v2", "Cluster-scheduled-v2"])
def test_the_return_is_minus_the_total_slowdown(name, seed):
    env, rng = SlowdownReward(make(f"capsim/{name}", n_jobs=20, n_machines=2)), np.random.default_rng(seed)
    total, info = play(env, lambda info: allowed_action(info["action_mask"], rng), seed)
    cluster = env.unwrapped.cluster
    slowdowns = (cluster.start + cluster.jobs.duration - cluster.jobs.arrival) / cluster.jobs.duration
    assert info["n_never_placed"] == 0
    assert slowdowns.min() >= 1
    assert total == pytest.approx(-slowdowns.sum())
    assert info["mean_slowdown"] == pytest.approx(slowdowns.mean())
