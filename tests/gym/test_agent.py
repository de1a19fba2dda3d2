"""An agent that was trained in the environment, as a policy."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium
import pytest
import yaml

import capsim.gym  # noqa: F401 - registers the ids
from capsim import plugins
from capsim.control.agent import Agent, Controls, Translator
from capsim.control.policy import Observation, decide
from capsim.control.registry import POLICIES
from capsim.errors import InputError
from capsim.inputs.layers import load_scenario
from capsim.live.image import pod_code
from capsim.live.target import echo_queries
from capsim.services.predictor_config import PredictorConfig

ROOT = Path(__file__).parents[2]
QUICK = ("--backend", "sim", "--no-plot", "--json")
SERVICE = load_scenario("spike").known_to_policy
BUSY = Observation(0, {15: 120, 30: 100}, 0.05, 0.08, 9, 7, 10)
RECORDER = """
from capsim.control.agent import Agent

seen = []

def choose(features):
    return int(sum(features) * 1e6) % 13  # the last digit of any feature changes it

class Recorder(Agent):
    {declarations}

    def act(self, features):
        seen.append(features)
        return choose(features)
"""
IN_THE_POD = """
import json, sys
sys.modules.update(dict.fromkeys(["numpy", "gymnasium", "numba", "pandas"]))
from capsim.control.policy import Observation
from capsim.services import predictor

predictor.Observer.at = lambda *_: Observation(0, {15: 120, 30: 100}, 0.05, 0.08, 9, 7, 10)
pod = predictor.Predictor(predictor.PredictorConfig.model_validate_json(sys.argv[1]))
pod.predict(0)
print(json.dumps([predictor.__file__, pod.latest.replicas, pod.latest.scale_to]))
"""


@pytest.fixture(autouse=True)
def forgetting(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setattr(plugins, "loaded", set())
    monkeypatch.setattr(POLICIES, "_found", dict(POLICIES._found))
    yield
    for name in ("recorder", "scale_agent", "mine"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    "declarations",
    [
        "pass",
        "interval, rate_windows = 7, (45, 12); scales_directly = holds_floor = sees_calendar = True",
    ],
    ids=["as it comes", "with every control"],
)
def test_as_a_policy_it_sees_the_vectors_and_pays_the_price_of_its_training(cli, declarations):
    Path("recorder.py").write_text(RECORDER.format(declarations=declarations))
    (run,) = cli("run", "diurnal", "--mode", "recorder:Recorder", "--seed", 3, "--repeats", 1, *QUICK).json["runs"]
    recorder = sys.modules["recorder"]

    env = gymnasium.make("capsim/Autoscale-v1", scenario="diurnal", policy=recorder.Recorder)
    features, _ = env.reset(seed=3)
    seen, total, truncated = [], 0, False
    while not truncated:
        seen.append(features.tolist())
        features, reward, _, truncated, _ = env.step(recorder.choose(seen[-1]))
        total += reward
    assert len(seen) > 60
    assert seen == recorder.seen
    assert total == pytest.approx(-(run["replica_seconds"] + 4 * run["slo_misses"]), abs=1e-6)


def test_what_is_unknown_is_minus_one_and_the_calendar_is_in_utc():
    controls = Controls.of(Agent)._replace(sees_calendar=True)
    monday_at_half_past_six = 1_700_461_800
    observation = Observation(monday_at_half_past_six, {15: None, 30: 1e300}, float("nan"), None, 0, 2, 10)
    assert Translator(SERVICE, controls).features(observation) == [-1, 1e9, -1, -1, 0, 2, 10, -1, 6.5, 0]


def test_an_agent_is_held_to_the_action_space_and_to_its_class():
    class Greedy(Agent):
        def act(self, features):
            return 13

    with pytest.raises(InputError, match="from 0 to maxReplicas, 12"):
        decide(Greedy(SERVICE, None), BUSY)
    changed = Greedy(SERVICE, None)
    changed.interval = 10
    with pytest.raises(InputError, match="sets interval on its instance"):
        decide(changed, BUSY)


@pytest.mark.slow
def test_the_example_trains_an_agent_that_gets_an_equal_cost_verdict(cli, monkeypatch):
    shutil.copy(ROOT / "examples/gym/scale_agent.py", ".")
    monkeypatch.setattr(sys, "argv", ["scale.py", "--generations", "2"])
    with monkeypatch.context() as patch:  # it trains on the first minutes of each load, and is judged on a whole one
        patch.setattr(gymnasium, "make", partial(gymnasium.make, overrides=["load.duration=4m"]))
        example = runpy.run_path(str(ROOT / "examples/gym/scale.py"), run_name="__main__")
    settings = yaml.safe_load(Path("agent.yaml").read_text())["arms"]["agent"]["set"]
    weights = settings["policies"]["scale_agent:Linear"]["weights"]
    unseen = [
        gymnasium.make("capsim/Autoscale-v1", scenario="flash-crowd", settings=settings, policy=example["Linear"])
    ]
    assert example["cost"](unseen, weights, seed=1) < example["cost"](unseen, [0, 0, 0, 0], seed=1) / 2

    flags = ("--settings", "agent.yaml", "--equal-cost", "--repeats", 2, "--jobs", 1, "--backend", "sim", "--no-plot")
    answer = cli("run", "diurnal", "--set", "load.duration=3m", "--mode", "agent", "--details", *flags)
    assert re.search(r"At the same SLO misses, agent has a saving of", answer.stdout)


@pytest.mark.parametrize("flag", ["--generations=0", "--seed=-1"])
def test_the_example_refuses_a_bad_flag_and_writes_no_weights(flag, monkeypatch):
    shutil.copy(ROOT / "examples/gym/scale_agent.py", ".")
    monkeypatch.setattr(sys, "argv", ["scale.py", flag])
    with pytest.raises(SystemExit, match="2"):
        runpy.run_path(str(ROOT / "examples/gym/scale.py"), run_name="__main__")
    assert not Path("agent.yaml").exists()


@pytest.mark.slow
def test_the_example_s_agent_decides_with_only_the_files_of_the_pod_image():
    shutil.copy(ROOT / "examples/gym/scale_agent.py", ".")
    POLICIES.find("scale_agent:Linear")
    for name, content in pod_code().items():
        Path("app", name).parent.mkdir(parents=True, exist_ok=True)
        Path("app", name).write_bytes(content)
    config = PredictorConfig(
        policy="scale_agent:Linear",
        settings={"weights": [1.5, 1, 1, 0]},
        service=SERVICE,
        startup=10,
        prometheus="http://127.0.0.1",  # never asked
        queries=echo_queries("echo"),
    )
    command = [sys.executable, "-c", IN_THE_POD, config.model_dump_json()]
    answer = subprocess.run(command, cwd="app", env=os.environ | {"PYTHONPATH": ""}, capture_output=True, text=True)
    assert answer.returncode == 0, answer.stderr
    # 1.5 pods, 6 for the busy cores and 1 for their rise, rounded up
    assert json.loads(answer.stdout) == [str(Path("app/capsim/services/predictor.py").resolve()), 9, 9]
