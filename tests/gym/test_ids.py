import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Discrete, MultiDiscrete
from gymnasium.utils.env_checker import check_env, data_equivalence

from capsim.gym import AverageSlowDownReward, CombineMachineJobWrapper, SlowdownReward, allowed_action

ACTIONS = {
    "capsim/Cluster-v2": MultiDiscrete([2, 5, 50]),
    "capsim/Cluster-discrete-v2": Discrete(251),
    "capsim/Cluster-scheduled-v2": MultiDiscrete([2, 5, 50]),
}
every_id = pytest.mark.parametrize("name", ACTIONS)
# The checker reports lesser faults as warnings. It also warns of any wrapper, and the wrappers are under test here.
pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:.*different from the unwrapped version")


@every_id
def test_every_id_passes_gymnasium_s_checker(name):
    env = gymnasium.make(name)
    assert env.action_space == ACTIONS[name]
    check_env(env)
    check_env(gymnasium.make(name, queue_size=3), skip_render_check=True)


def test_it_passes_with_sizes_from_a_numpy_array_too():
    sizes = dict(zip(("n_machines", "n_jobs", "n_ticks", "queue_size"), np.array([2, 9, 30, 3]), strict=True))
    check_env(gymnasium.make("capsim/Cluster-discrete-v2", **sizes), skip_render_check=True)


@pytest.mark.parametrize("wrap", [AverageSlowDownReward, CombineMachineJobWrapper, SlowdownReward])
def test_the_wrappers_that_no_id_has_pass_it_too(wrap):
    check_env(wrap(gymnasium.make("capsim/Cluster-v2", queue_size=4)), skip_render_check=True)


@every_id
def test_equal_seeds_give_equal_rollouts(name):
    def rollout(seed):
        rng, steps = np.random.default_rng(0), [env.reset(seed=seed)]
        for _ in range(30):
            steps.append(env.step(allowed_action(steps[-1][-1]["action_mask"], rng)))
        return steps

    env = gymnasium.make(name)
    assert data_equivalence(rollout(1), rollout(1), exact=True)
    assert not data_equivalence(rollout(1), rollout(2), exact=True)


@every_id
def test_every_id_takes_a_queue(name):
    assert gymnasium.make(name, queue_size=4).reset(seed=1)[0]["status"].shape == (4,)


@pytest.mark.filterwarnings("ignore:.*is out of date")
@pytest.mark.parametrize("name", ["-v0", "-discrete-v0", "-scheduled-v0", "-v1", "-discrete-v1"])
def test_an_earlier_version_is_refused_and_names_its_successor(name):
    with pytest.raises(gymnasium.error.DeprecatedEnv, match=f"use `capsim/Cluster{name[:-1]}2`"):
        gymnasium.make(f"capsim/Cluster{name}")


@every_id
def test_an_id_without_a_version_is_the_latest(name):
    with pytest.warns(UserWarning, match="Using the latest"):
        assert gymnasium.make(name.removesuffix("-v2")).spec.id == name


@pytest.mark.filterwarnings("ignore:.*use of fork")
@pytest.mark.parametrize(
    ("name", "mode"),
    [*((name, "sync") for name in ACTIONS), pytest.param("capsim/Cluster-v2", "async", marks=pytest.mark.slow)],
)
def test_a_vector_of_environments_steps_as_each_does_alone_across_episodes(name, mode):
    vector, alone = gymnasium.make_vec(name, 2, mode, n_jobs=4), gymnasium.make(name, n_jobs=4)
    rng, over, episodes = np.random.default_rng(1), False, 0
    _, infos = vector.reset(seed=7)
    alone.reset(seed=8)
    while episodes < 2:
        actions = np.array([allowed_action(mask, rng) for mask in infos["action_mask"]])
        observations, _, terminated, _, infos = vector.step(actions)
        observation, *_, info = alone.reset() if over else alone.step(actions[1])
        assert all((observations[part][1] == observation[part]).all() for part in observation)
        assert (infos["action_mask"][1] == info["action_mask"]).all()
        over = terminated[1]
        episodes += over
    vector.close()


def test_a_wrapped_id_collects_frames_as_any_environment_does():
    env = gymnasium.make("capsim/Cluster-discrete-v2", render_mode="rgb_array_list")
    env.reset(seed=1)
    assert [frame.shape for frame in env.render()] == [(480, 800, 3)]


@pytest.mark.parametrize(
    ("code", "status", "start"),
    [("import capsim.gym", 1, "Traceback"), ("from capsim.cli.app import main; main()", 2, "error: ")],
)
@pytest.mark.slow
def test_without_gymnasium_the_error_says_what_to_install(code, status, start):
    command = [sys.executable, "-c", f"import sys; sys.modules['gymnasium'] = None; {code}", "gym", "bench"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status
    assert result.stderr.startswith(start)
    assert "pip install 'capsim[gym]'" in result.stderr
