"""Steps a second of the cluster environments beside CartPole-v1: `python -m benchmarks.gym`.

Each is made by `gymnasium.make` with its defaults, and resets count towards the time. Actions are chosen beforehand, so
that only the environment is timed. Most actions are rejected, so each also runs on those that the mask allows.
"""

import sys
import time
from statistics import median

import gymnasium
import numpy as np

from benchmarks.tables import print_table
from capsim.gym import allowed_action

REFERENCE, HELD_TO_TARGET = "CartPole-v1", "capsim/Cluster-discrete-v2, queue_size=1"
TARGET = 0.2
STEPS, ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 10_000, 7


def choose_actions(env: gymnasium.Env, masked: bool) -> list:
    rng, actions = np.random.default_rng(1), []
    env.action_space.seed(1)
    _, info = env.reset(seed=1)
    for _ in range(STEPS):
        actions.append(allowed_action(info["action_mask"], rng) if masked else env.action_space.sample())
        *_, terminated, truncated, info = env.step(actions[-1])
        if terminated or truncated:
            _, info = env.reset()
    return actions


def steps_a_second(env: gymnasium.Env, actions: list) -> float:
    env.reset(seed=1)
    began = time.process_time()
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()
    return len(actions) / (time.process_time() - began)


def main() -> None:
    ids = [name for name in gymnasium.registry if name.startswith("capsim/Cluster")]
    envs = {name: gymnasium.make(name) for name in (REFERENCE, *ids)}
    envs[HELD_TO_TARGET] = gymnasium.make("capsim/Cluster-discrete-v2", queue_size=1)
    ids.append(HELD_TO_TARGET)
    cases = [(REFERENCE, False), *((name, masked) for name in ids for masked in (False, True))]
    actions = {(name, masked): choose_actions(envs[name], masked) for name, masked in cases}
    # The cases take turns, so that a busy moment on the host slows them alike.
    rounds = [{case: steps_a_second(envs[case[0]], actions[case]) for case in cases} for _ in range(ROUNDS)]
    speed = {case: median(one[case] for one in rounds) for case in cases}
    reference = speed[REFERENCE, False]

    rows = [(f"`{REFERENCE}`", f"{reference:,.0f}", "")]
    for name in ids:
        cells = (f"{speed[name, masked]:,.0f} ({speed[name, masked] / reference:.2f})" for masked in (False, True))
        rows.append((f"`{name}`", *cells))
    print_table(("Id", "Any action", "Masked actions"), rows)
    met = min(speed[HELD_TO_TARGET, masked] for masked in (False, True)) >= TARGET * reference
    print(f"\nThe target of {TARGET} for {HELD_TO_TARGET} is {'met' if met else 'missed'}.")


if __name__ == "__main__":
    main()
