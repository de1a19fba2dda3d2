"""A Kubernetes cluster simulator for trying schedulers. docs/reference/scheduling.md is the manual.

A `Simulation` is the clock. `Submitter`s and one `Scheduler` return `events`, which `cluster` applies to pods and
nodes. The built-in schedulers are `profiles` of the `generic` one, and `files` reads node lists and traces.
"""

from capsim.scheduling.budgets import Budget
from capsim.scheduling.config import Config
from capsim.scheduling.events import (
    AddBudget,
    AddNode,
    Annotate,
    Bind,
    Cordon,
    Decision,
    Delete,
    Drain,
    Event,
    FailNode,
    FailPod,
    RecoverNode,
    RemoveNode,
    Scheduler,
    ScheduleResult,
    Submit,
    Submitter,
    Terminate,
    Uncordon,
    Update,
)
from capsim.scheduling.generic import GenericScheduler
from capsim.scheduling.metrics import Metrics
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import NodeTable
from capsim.scheduling.nodes import Node, make_node
from capsim.scheduling.plugins import (
    Extender,
    ExtenderArgs,
    FilterResult,
    Incurable,
    Prioritizer,
    Refusal,
    VectorPredicate,
    VectorPrioritizer,
)
from capsim.scheduling.pods import Pod, State, make_pod
from capsim.scheduling.profiles import DEFAULT_PREDICATES, KUBE_PRIORITIZERS, create_scheduler
from capsim.scheduling.queues import EmptyQueueError, FifoQueue, PriorityQueue, Queue
from capsim.scheduling.simulation import Ending, Simulation
from capsim.scheduling.workloads import Recorder, Replay, save_workload

__all__ = [
    "DEFAULT_PREDICATES",
    "KUBE_PRIORITIZERS",
    "AddBudget",
    "AddNode",
    "Annotate",
    "Bind",
    "Budget",
    "Config",
    "Cordon",
    "Decision",
    "Delete",
    "Drain",
    "EmptyQueueError",
    "Ending",
    "Event",
    "Extender",
    "ExtenderArgs",
    "FailNode",
    "FailPod",
    "FifoQueue",
    "FilterResult",
    "GenericScheduler",
    "Incurable",
    "Metrics",
    "Node",
    "NodeInfo",
    "NodeTable",
    "Pod",
    "Prioritizer",
    "PriorityQueue",
    "Queue",
    "Recorder",
    "RecoverNode",
    "Refusal",
    "RemoveNode",
    "Replay",
    "ScheduleResult",
    "Scheduler",
    "Simulation",
    "State",
    "Submit",
    "Submitter",
    "Terminate",
    "Uncordon",
    "Update",
    "VectorPredicate",
    "VectorPrioritizer",
    "create_scheduler",
    "make_node",
    "make_pod",
    "save_workload",
]
