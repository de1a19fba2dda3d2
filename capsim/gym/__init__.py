"""Gymnasium environments for learning to schedule and to scale. Importing this package registers their ids."""

try:
    import gymnasium
except ModuleNotFoundError as error:
    if error.name != "gymnasium":
        raise
    raise ModuleNotFoundError(
        "capsim.gym needs Gymnasium, which is not installed. Run: pip install 'capsim[gym]'", name="gymnasium"
    ) from None

from capsim.gym.baselines import SJF, Baseline, Packer, Random, Tetris, allowed_action
from capsim.gym.bench import deeprm_setting
from capsim.gym.env import ClusterEnv
from capsim.gym.wrappers import (
    AverageSlowDownReward,
    CombineMachineJobWrapper,
    CombineMachinJobWrapper,
    DiscreteActionWrapper,
    QueueWrapper,
    ScheduleFromSelectedTimeWrapper,
    SlowdownReward,
)

__all__ = [
    "SJF",
    "AverageSlowDownReward",
    "Baseline",
    "ClusterEnv",
    "CombineMachinJobWrapper",
    "CombineMachineJobWrapper",
    "DiscreteActionWrapper",
    "Packer",
    "QueueWrapper",
    "Random",
    "ScheduleFromSelectedTimeWrapper",
    "SlowdownReward",
    "Tetris",
    "allowed_action",
    "deeprm_setting",
]

# A change to what an environment shows or pays takes a new version, and an entry in its class's version history.
# Gymnasium refuses an earlier version that is not registered, and names the latest.
gymnasium.register("capsim/Cluster-v2", "capsim.gym.wrappers:make_cluster")
gymnasium.register("capsim/Cluster-discrete-v2", "capsim.gym.wrappers:make_discrete")
gymnasium.register("capsim/Cluster-scheduled-v2", "capsim.gym.wrappers:make_scheduled")
gymnasium.register("capsim/Autoscale-v1", "capsim.gym.autoscale:AutoscaleEnv")
