"""The environment's contract, and that it is the simulator of `capsim run`."""

import re
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import capsim.gym  # noqa: F401 - registers the ids
from capsim import plugins
from capsim.control.agent import Agent
from capsim.control.policy import Decision, Policy
from capsim.control.registry import POLICIES, REACTIVE
from capsim.errors import CapsimError, InputError
from capsim.records.rows import RowWriter
from capsim.records.summary import Summary
from capsim.sim.backend import score
from tests.experiment.arms import arm_of, run_of

ID = "capsim/Autoscale-v1"
SHORT = ["load.duration=4m"]
WINDOW = 'policies.scheduled.windows=[{start: "2 0 * * *", end: "3 0 * * *", replicas: 9}]'
DRAINED = ["load.duration=6m", "maintenance=[{node: worker-1, start: 3m, duration: 1m, notice: 3m}]"]
ROOT = Path(__file__).parents[2]
APP = str(ROOT / "examples/tutorial/app.yaml")


class WithCalendar(Agent):
    sees_calendar = True


class Seeded(Policy):
    def decide(self, observation):
        return Decision(self.service.seed, "the seed")


def make(scenario="spike", overrides=SHORT, **arguments):
    return gymnasium.make(ID, scenario=scenario, overrides=overrides, **arguments)


def rollout(env, seed, choose):
    """The vectors, the rewards and the rows of an episode."""
    features, info = env.reset(seed=seed)
    seen, rewards, rows, truncated = [features.tolist()], [], [], False
    while not truncated:
        features, reward, terminated, truncated, info = env.step(choose(info["observation"]))
        assert features in env.observation_space
        assert not terminated
        seen.append(features.tolist())
        rewards.append(reward)
        rows += info["rows"]
    return seen, rewards, rows


def assert_same_as_capsim_run(cli, scenario, mode, overrides, manifests=()):
    flags = [word for override in overrides for word in ("--set", override)]
    flags += [word for manifest in manifests for word in ("--manifest", manifest)]
    quick = ("--backend", "sim", "--repeats", 1, "--no-plot", "--json")
    (run,) = cli("run", scenario, "--mode", mode, "--seed", 7, *flags, *quick).json["runs"]
    env = make(scenario, overrides, policy=mode, manifests=manifests, miss_cost=2.5)
    _, rewards, rows = rollout(env, 7, env.unwrapped.new_policy().decide)
    with RowWriter(Path("gym.csv"), mode, "sim") as writer:
        for row in rows:
            writer.write(row)
    assert Path("gym.csv").read_bytes() == Path(run["csv"]).read_bytes()
    assert sum(rewards) == pytest.approx(-(run["replica_seconds"] + 2.5 * run["slo_misses"]), abs=1e-6)
    assert env.unwrapped.summary() == Summary.model_validate(run)
    return rows


@pytest.mark.parametrize("mode", ["reactive", *POLICIES.names()])
@pytest.mark.filterwarnings("ignore:.*history")
@pytest.mark.slow
def test_a_built_in_policy_gives_the_rows_and_the_summary_of_capsim_run(cli, mode):
    rows = assert_same_as_capsim_run(cli, "spike", mode, [*SHORT, WINDOW])
    is_idle = mode in ("reactive", "autopilot", "crane")  # the last two look back over minutes and days
    assert (max(row.floor_replicas for row in rows) > 2) != is_idle


@pytest.mark.parametrize("mode", ["adaptive", "maint"])
@pytest.mark.slow
def test_so_does_a_policy_or_an_arm_on_nodes_that_are_drained(cli, mode):
    rows = assert_same_as_capsim_run(cli, "maintenance", mode, DRAINED)
    assert sum(row.evictions for row in rows) > 0


@pytest.mark.slow
def test_so_does_a_trace_with_history(cli):
    days = np.arange(0, 86_400 + 900, 300)
    Path("day.csv").write_text("time,rps\n" + "".join(f"{1_700_006_400 + t},{20 + t % 900 / 20}\n" for t in days))
    overrides = ["load.start=2023-11-16T00:02:00Z", "load.history=1d", "load.duration=3m"]
    rows = assert_same_as_capsim_run(cli, "day.csv", "adaptive", overrides)
    assert "by trend alone" not in rows[-1].policy_reason


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.slow
def test_so_does_a_workload_from_a_manifest(cli):
    assert_same_as_capsim_run(cli, "steady", "predictive", ["load.duration=1m", "load.peak_rps=10"], [APP])


def test_the_first_step_pays_for_the_rows_before_the_first_observation(cli):
    overrides = [*SHORT, "policies.rate.rate_window=90s", "policies.rate.interval=2s"]
    with pytest.warns(UserWarning, match="silent for the first"):
        rows = assert_same_as_capsim_run(cli, "spike", "rate", overrides)
    assert rows[0].elapsed_s == 5


@pytest.mark.filterwarnings("error")
def test_it_passes_gymnasium_s_checker_with_no_warning():
    env = gymnasium.make(ID).unwrapped
    check_env(env)
    assert env.action_space == gymnasium.spaces.Discrete(13)


def test_equal_seeds_give_equal_rollouts_and_an_unseeded_reset_names_its_seed():
    env, other = make(), make()
    first = rollout(env, 3, lambda _: 5)
    assert first == rollout(other, 3, lambda _: np.int64(5)) == rollout(env, 3, lambda _: np.array(5))
    features, info = env.reset()
    assert info["seed"] == other.reset()[1]["seed"] != 3
    drawn = rollout(other, info["seed"], lambda _: 5)
    assert drawn[0][0] == features.tolist()
    assert drawn != first


def test_the_observation_is_what_monitoring_shows():
    env = make("steady", ["load.duration=1m", "load.peak_rps=40"])
    seen, _, rows = rollout(env, 1, lambda _: 6)
    first, last = (dict(zip(env.unwrapped.feature_names, seen[step], strict=True)) for step in (0, -1))
    assert first["last_floor"] == -1
    assert (last["last_floor"], last["ready_replicas"], last["startup"], rows[-1].floor_replicas) == (6, 6, 10, 6)
    assert (first["rate_15s"], first["rate_30s"], first["cpu_per_request"]) == pytest.approx((40, 40, 0.05), rel=0.2)


def test_no_observation_shows_load_that_has_yet_to_come():
    quiet, spiking = (
        rollout(make(overrides=[*SHORT, *changes], policy=WithCalendar), 1, lambda _: 3)[0]
        for changes in (["load.stages.1.rps=10", "load.stages.2.rps=10"], [])
    )
    before = sum(hour > 23 or hour * 3600 < 180 for *_, hour, _ in spiking)
    assert before >= 36
    assert quiet[:before] == spiking[:before]
    assert quiet[before + 2] != spiking[before + 2]


@pytest.mark.parametrize("vectorization", ["sync", pytest.param("async", marks=pytest.mark.slow)])
def test_each_of_a_vector_of_environments_runs_as_it_would_alone(vectorization):
    overrides = ["load.duration=1m"]
    alone = [rollout(make(overrides=overrides), seed, lambda _, floor=seed: floor) for seed in (4, 5)]
    envs = gymnasium.make_vec(ID, 2, vectorization, overrides=overrides)
    try:
        envs.reset(seed=4)
        steps = [envs.step(np.array([4, 5])) for _ in range(max(len(rewards) for _, rewards, _ in alone) + 2)]
    finally:
        envs.close()
    for index, (seen, rewards, _) in enumerate(alone):
        assert [step[0][index].tolist() for step in steps[: len(rewards)]] == seen[1:]
        assert [step[1][index] for step in steps[: len(rewards)]] == rewards
        assert steps[len(rewards) - 1][3][index]
        assert steps[len(rewards)][4]["_seed"][index]  # it has reset itself


class Hasty(Agent):
    interval = 0.1


class Slow(Agent):
    rate_windows = (600,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scenario": "spoke"}, "Did you mean 'spike'"),
        ({"overrides": "hpa.maxReplicas=3"}, "Give a list"),
        ({"overrides": {"hpa.maxReplicas": 3}}, "or a mapping as settings"),
        ({"settings": {"hpa.maxReplica": 3}}, "Did you mean 'maxReplicas'"),
        ({"settings": "agent.yaml"}, "Give a mapping"),
        ({"manifests": "app.yaml"}, "Give a list of paths"),
        ({"policy": "adaptiv"}, "Did you mean 'adaptive'"),
        ({"policy": "both"}, "names 2 modes"),
        ({"policy": int}, "derived from capsim.control.agent.Agent"),
        ({"policy": Hasty}, "interval of 1 s or more"),
        ({"policy": Slow}, "Lengthen the load"),
        ({"miss_cost": -1}, "0 or more"),
        ({"miss_cost": float("nan")}, "0 or more"),
    ],
)
def test_a_bad_argument_is_refused_with_its_fix(arguments, message):
    with pytest.raises(CapsimError, match=message):
        make(**arguments)


@pytest.mark.parametrize("action", [-1, 13, 2.0, True, None, "3", np.array([3, 4]), Decision(3, "", replicas=3)])
def test_a_bad_action_is_refused_and_leaves_the_episode_as_it_was(action):
    env, twin = make().unwrapped, make().unwrapped
    env.reset(seed=1)
    twin.reset(seed=1)
    with pytest.raises(CapsimError, match=r"from 0 to maxReplicas, 12|Declare scales_directly"):
        env.step(action)
    assert env.step(4)[4] == twin.step(4)[4]


def test_calls_out_of_turn_are_refused():
    env = make(overrides=["load.duration=30s"])
    with pytest.raises(InputError, match="takes no options"):
        env.unwrapped.reset(options={"scenario": "ramp"})
    env.reset(seed=1)
    with pytest.raises(InputError, match="No episode has just ended"):
        env.unwrapped.summary()
    with pytest.raises(InputError, match="names no policy"):
        env.unwrapped.new_policy()
    rollout(env, 1, lambda _: 0)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_an_agent_is_not_blind_at_a_30_s_scrape():
    env = make("steady", ["load.duration=3m", "load.peak_rps=40", "cluster.scrape_interval=30s"])
    seen, _, _ = rollout(env, 1, lambda _: 0)
    assert np.array(seen)[:, :2] == pytest.approx(40, rel=0.2)


def test_the_calendar_follows_the_speed_up():
    env = make(overrides=["load.speedup=3"], policy=WithCalendar)
    hours = [hour for *_, hour, _ in rollout(env, 1, lambda _: 0)[0] if hour < 23]
    assert (hours[1] - hours[0]) * 3600 == pytest.approx(3 * WithCalendar.interval, abs=0.01)


@pytest.mark.slow
def test_a_policy_made_before_the_reset_gets_the_episode_s_seed(cli, monkeypatch):
    monkeypatch.setattr(plugins, "loaded", set())
    monkeypatch.setattr(POLICIES, "_found", dict(POLICIES._found))
    rows = assert_same_as_capsim_run(cli, "steady", f"{__name__}:Seeded", ["load.duration=1m"])
    assert rows[-1].floor_replicas == 7


def test_the_earlier_version_is_refused_and_names_this_one():
    with pytest.warns(DeprecationWarning, match="out of date"), pytest.raises(gymnasium.error.DeprecatedEnv, match=ID):
        gymnasium.make("capsim/Autoscale-v0")


def test_the_manual_s_snippets_run():
    section, _ = (ROOT / "docs/reference/gym.md").read_text().split("\n## Job scheduling\n")
    snippets = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
    names = {}
    exec("".join(snippets), names)
    assert names["summary"].duration_s == names["info"]["rows"][-1].elapsed_s == 540


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["jvm", "grpc", "retry-storm", "three-tiers", "queue-consumer"])
def test_an_agent_that_asks_for_nothing_gets_the_autoscalers_run_with_every_effect(scenario):
    env = gymnasium.make(ID, scenario=scenario).unwrapped
    env.reset(seed=3)
    truncated = False
    while not truncated:
        features, _, _, truncated, _ = env.step(0)
        assert features in env.observation_space
    assert env.summary().score == score(run_of(arm_of(scenario), REACTIVE, 3))


@pytest.mark.slow
def test_as_a_metric_it_is_still_capsim_run_and_an_agent_can_hold_fewer_pods_than_the_hpa(cli):
    assert_same_as_capsim_run(cli, "spike", "adaptive", [*SHORT, "scaler.delivery=metric"])
    # These 20 req/s keep one pod busy, so the HPA wants five.
    load = ["load={start_rps: 20, stages: [{duration: 4m, rps: 20}]}", "hpa.targetCPUUtilizationPercentage=22"]
    envs = (make(overrides=[*load, f"scaler.delivery={how}"]) for how in ("floor", "metric"))
    assert [rollout(env, 1, lambda _: 3)[2][-1].ready_replicas for env in envs] == [5, 3]
