"""All that can be done to a cluster, and who does it: submitters, and one scheduler."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from capsim.scheduling.budgets import Budget
from capsim.scheduling.metrics import Metrics
from capsim.scheduling.node_table import NodeTable
from capsim.scheduling.nodes import Node
from capsim.scheduling.pods import Pod
from capsim.scheduling.queues import Queue


@dataclass(frozen=True)
class Submit:
    pod: Pod


@dataclass(frozen=True)
class Delete:
    """A queued pod goes at once, and a running one starts terminating."""

    namespace: str
    name: str
    node: str | None = None
    """Where a scheduler believes its victim to be."""
    grace: float | None = None
    """Seconds, in place of the pod's own. It may also cut a termination short."""


@dataclass(frozen=True)
class Update:
    """Replace a queued pod's manifest. Its uid and age stay."""

    namespace: str
    name: str
    pod: Pod


@dataclass(frozen=True)
class Terminate:
    """This submitter is not called again. Its pods live on."""


@dataclass(frozen=True)
class FailPod:
    namespace: str
    name: str
    exit_code: int = 1


@dataclass(frozen=True)
class AddNode:
    node: Node


@dataclass(frozen=True)
class AddBudget:
    """A PodDisruptionBudget, in place of any of that name."""

    budget: Budget


@dataclass(frozen=True)
class Annotate:
    node: str
    annotations: Mapping[str, str | None]
    """Merged into the node's. None removes a key."""


@dataclass(frozen=True)
class Cordon:
    node: str


@dataclass(frozen=True)
class Uncordon:
    node: str


@dataclass(frozen=True)
class Drain:
    """Cordon the node and evict its pods, each with its grace. What a budget refuses is retried until `Uncordon`."""

    node: str


@dataclass(frozen=True)
class FailNode:
    """The node is no longer Ready, and its pods fail at once."""

    node: str


@dataclass(frozen=True)
class RecoverNode:
    node: str


@dataclass(frozen=True)
class RemoveNode:
    """Pods that are still on it fail at once."""

    node: str


@dataclass(frozen=True)
class ScheduleResult:
    host: str
    evaluated_nodes: int = 0
    feasible_nodes: int = 0


@dataclass(frozen=True)
class Bind:
    pod: Pod
    result: ScheduleResult


NodeEvent = Annotate | Cordon | Uncordon | Drain | FailNode | RecoverNode | RemoveNode
Event = Submit | Delete | Update | Terminate | FailPod | AddNode | AddBudget | NodeEvent
Decision = Bind | Delete
"""What a scheduler returns. An `Event` is what a submitter does."""


class Submitter(ABC):
    """Neither it nor a scheduler may block. `clock` is seconds since 1970."""

    @abstractmethod
    def submit(self, clock: float, nodes: Sequence[Node], metrics: Metrics) -> Iterable[Event]:
        """`metrics` is the snapshot of the last step."""

    def idle_until(self, clock: float) -> float:
        """Asked after each call: when it next has something to do. By default, at the next tick."""
        return clock


class Scheduler(ABC):
    @abstractmethod
    def schedule(self, clock: float, queue: Queue, nodes: Sequence[Node], node_infos: NodeTable) -> Iterable[Decision]:
        """Take from `queue` the pods that you bind. `node_infos` is a copy, yours to change."""

    def idle_until(self, clock: float) -> float:
        """Asked after each call: when it must run again though no pod or node changes. By default, at the next tick.

        Return `math.inf` if time alone never changes its mind, and the clock skips idle time.
        """
        return clock
