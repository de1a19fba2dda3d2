import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.gym.clusters import place, with_jobs

CHECKOUT = Path(__file__).parents[2]
SCRIPT = CHECKOUT / "examples/gym/train_scheduler.py"


@pytest.mark.slow
def test_a_few_small_and_bold_iterations_of_the_example_beat_random_and_packer(monkeypatch, capsys, tmp_path):
    example = runpy.run_path(str(SCRIPT))
    example["main"].__globals__.update(JOB_SETS=2, ROLLOUTS=4, LEARNING_RATE=0.06)
    figure = tmp_path / "curve.svg"
    monkeypatch.setattr("sys.argv", ["train", "--iterations", "10", "--test-sets", "10", "--figure", str(figure)])
    example["main"]()
    upper_ends = dict(re.findall(r"(\w+): .* to (\S+)\)", capsys.readouterr().out))
    assert float(upper_ends["Random"]) < 0
    assert float(upper_ends["Packer"]) < 0
    assert "<svg" in figure.read_text()


def test_the_example_s_gradient_is_that_of_the_log_probability():
    def log_probability(weights):
        scores = (
            np.tanh(features @ weights[: agent.first.size].reshape(agent.first.shape)) @ weights[agent.first.size :]
        )
        return scores[1] - np.log(np.exp(scores).sum())

    example, rng = SimpleNamespace(**runpy.run_path(str(SCRIPT))), np.random.default_rng(1)
    env = example.gymnasium.make("capsim/Cluster-discrete-v2", queue_size=10, **example.deeprm_setting(1.845))
    observation, info = env.reset(seed=1)
    features, agent = example.describe(observation, info, np.array([0, 1])), example.Agent(rng)
    agent.weights[:] = rng.normal(0, 0.3, len(agent.weights))
    gradient = next(slope for action, slope in iter(lambda: agent.act(observation, info), None) if action == 1)
    nudges = 1e-6 * np.eye(len(agent.weights))
    expected = [(log_probability(agent.weights + one) - log_probability(agent.weights - one)) / 2e-6 for one in nudges]
    assert gradient == pytest.approx(expected, abs=1e-6)


def test_the_manual_s_snippets_print_minus_the_total_slowdown_and_define_a_baseline(capsys):
    _, section = (CHECKOUT / "docs/reference/gym.md").read_text().split("\n## Job scheduling\n")
    snippets, names = re.findall(r"```python\n(.*?)```", section, re.DOTALL), {}
    exec("".join(snippets), names)
    total, mean_slowdown = map(float, capsys.readouterr().out.split())
    assert total == pytest.approx(-50 * mean_slowdown)
    env = with_jobs((0, 2, [9]), (0, 5, [9]), (1, 9, [9]))
    env.reset()
    assert tuple(names["LongestFirst"]().act(env)) == place(1)
