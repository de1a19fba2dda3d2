"""Learns to schedule by policy gradient, in NumPy: python examples/gym/train_scheduler.py

One small network scores each action that the mask allows, and a softmax over the scores is the policy. As in DeepRM,
an action is judged against what other rollouts on the same job set earned from the same tick on.
"""

import argparse
from pathlib import Path

import gymnasium
import numpy as np
from matplotlib.figure import Figure

from capsim.analysis.statistics import mean_interval, paired_interval
from capsim.gym import SJF, Packer, Random, SlowdownReward, Tetris, deeprm_setting
from capsim.report.figures import COLOURS, COLUMN_WIDTH, DASHES, paper_style, save_figure

LOAD, QUEUE_SIZE = 1.1, 10
JOB_SETS, ROLLOUTS = 8, 6  # in each iteration
FEATURES, HIDDEN, LEARNING_RATE = 10, 16, 0.02
FIRST_TRAINING_SEED = 1_000_000  # the job sets below it are kept for testing


def describe(observation, info, actions):
    """A row of features for each action. The first is the tick, which has no job of its own."""
    jobs = observation["jobs"][observation["status"] == 1, :, :65]  # the Pending ones; all are due to end by tick 65
    duration, demand = (jobs[:, 0] > 0).sum(axis=1), jobs.max(axis=2) / 255
    free, rows = observation["machines"][0, :, info["n_ticks"]] / 255, actions[1:] - 1
    features = np.zeros((len(actions), FEATURES))
    features[0, 0] = 1
    features[1:, 1], features[1:, 2] = duration[rows] / 15, 1 / duration[rows]
    features[1:, 3], features[1:, 4] = demand[rows].max(axis=1), demand[rows] @ free
    features[:, 5:] = free.min(), len(jobs) / QUEUE_SIZE, (1 / duration).max(), min(info["n_ticks"] / 50, 1), 1
    return features


class Agent:
    def __init__(self, rng):
        self.rng = rng
        self.weights = np.r_[rng.normal(0, 0.5, FEATURES * HIDDEN), np.zeros(HIDDEN)]  # all scores equal, as Random's
        self.first, self.second = self.weights[:-HIDDEN].reshape(FEATURES, HIDDEN), self.weights[-HIDDEN:]  # views

    def act(self, observation, info):
        """An action, and the gradient of its log-probability if there was a choice."""
        actions = np.flatnonzero(info["action_mask"])
        if len(actions) == 1:
            return 0, None
        features = describe(observation, info, actions)
        hidden = np.tanh(features @ self.first)
        scores = hidden @ self.second
        chosen = (scores + self.rng.gumbel(size=len(scores))).argmax()  # a draw from the softmax
        odds = np.exp(scores - scores.max())
        slope = -odds / odds.sum()
        slope[chosen] += 1
        first = features.T @ (slope[:, None] * self.second * (1 - hidden**2))
        return actions[chosen], np.concatenate((first.ravel(), slope @ hidden))


def play(env, act, seed):
    """The mean slowdown, the reward of each tick, and the tick and gradient of each choice."""
    observation, info = env.reset(seed=seed)
    rewards, choices, over = np.zeros(env.unwrapped.cluster.n_ticks), [], False
    while not over:
        tick, (action, gradient) = info["n_ticks"], act(observation, info)
        observation, reward, terminated, truncated, info = env.step(action)
        rewards[tick] += reward
        over = terminated or truncated
        if gradient is not None:
            choices.append((tick, gradient))
    # From the return and not from `info`, so that a job which is never placed counts too.
    return -rewards.sum() / (env.unwrapped.n_jobs - info["n_not_created"]), rewards, choices


def policy_gradient(env, agent, seed):
    _, rewards, rollouts = zip(*(play(env, agent.act, seed) for _ in range(ROLLOUTS)), strict=True)
    returns = np.cumsum(np.array(rewards)[:, ::-1], axis=1)[:, ::-1]
    advantages = returns - returns.mean(axis=0)
    return sum(advantages[n, tick] * gradient for n, choices in enumerate(rollouts) for tick, gradient in choices)


def train(env, agent, iterations):
    """Adam, yielding the number of each iteration after its update."""
    mean = square = 0
    for step in range(1, iterations + 1):
        seeds = FIRST_TRAINING_SEED + step * JOB_SETS + np.arange(JOB_SETS)
        gradient = sum(policy_gradient(env, agent, int(seed)) for seed in seeds)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.9 * square + 0.1 * gradient**2
        correction = 1 - 0.9**step
        agent.weights += LEARNING_RATE * mean / correction / (np.sqrt(square / correction) + 1e-8)
        yield step


def slowdowns(env, act, job_sets):
    return [play(env, act, seed)[0] for seed in range(job_sets)]


def plot(curve, baselines, path):
    with paper_style():
        figure = Figure(figsize=(COLUMN_WIDTH, 2.6))
        axes = figure.subplots()
        for (name, values), colour, dashes in zip(baselines.items(), COLOURS, DASHES, strict=False):
            axes.axhline(np.mean(values), color=colour, linestyle=dashes, linewidth=0.8, label=name)
        means, lows, highs = zip(*map(mean_interval, curve.values()), strict=True)
        axes.plot(list(curve), means, color="black", label="Agent")
        axes.fill_between(list(curve), lows, highs, color="black", alpha=0.15, linewidth=0)
        title = f"{len(curve[0])} unseen job sets at {100 * LOAD:.0f} % load (simulated)"
        axes.set(xlabel="Iteration", ylabel="Mean slowdown", ylim=(0, None), title=title)
        axes.legend(loc="center right", ncols=2)
    save_figure(figure, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=150)
    parser.add_argument("--test-sets", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1, help="of the first weights and the agent's choices")
    parser.add_argument("--figure", type=Path, default=Path("reports/learning-curve.png"))
    flags = parser.parse_args()
    if flags.iterations < 1 or not 2 <= flags.test_sets <= FIRST_TRAINING_SEED or flags.seed < 0:
        parser.error("give at least 1 iteration, from 2 to a million test sets, and a seed of 0 or more")
    if flags.figure.suffix not in (".png", ".svg", ".pdf"):
        parser.error("end the figure's name in .png, .svg or .pdf")

    env = SlowdownReward(gymnasium.make("capsim/Cluster-discrete-v2", queue_size=QUEUE_SIZE, **deeprm_setting(LOAD)))
    agent = Agent(np.random.default_rng(flags.seed))
    curve = {0: slowdowns(env, agent.act, flags.test_sets)}
    for step in train(env, agent, flags.iterations):
        if step % 10 == 0 or step == flags.iterations:
            curve[step] = slowdowns(env, agent.act, flags.test_sets)
            print(f"iteration {step}: {np.mean(curve[step]):.2f}", flush=True)

    learned, baselines = curve[flags.iterations], {}
    print(f"\nMean slowdown on {flags.test_sets} unseen job sets\nAgent: {np.mean(learned):.2f}")
    for baseline in (Random(flags.seed), SJF(), Packer(), Tetris()):
        name = type(baseline).__name__
        baselines[name] = slowdowns(env, lambda *_, baseline=baseline: (baseline.act(env), None), flags.test_sets)
        gap, low, high = paired_interval(learned, baselines[name])
        print(f"{name}: {np.mean(baselines[name]):.2f}, agent {gap:+.2f} (95 % interval {low:+.2f} to {high:+.2f})")
    plot(curve, baselines, flags.figure)
    print(f"Wrote {flags.figure}")


if __name__ == "__main__":
    main()
