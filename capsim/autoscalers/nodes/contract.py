"""What a node autoscaler sees of a cluster, and what it may do to it. Times are the cluster's clock."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from capsim.kube.node_pool import NodePool
from capsim.kube.resources import Resources

INSTANT = 1e-5
"""Seconds within which two times are one. Sums of epoch seconds are off by less."""


class PodView(Protocol):
    @property
    def shape(self) -> str:
        """Equal for pods that the scheduler's predicates cannot tell apart."""

    @property
    def requests(self) -> Resources: ...
    @property
    def priority(self) -> int: ...
    @property
    def annotations(self) -> Mapping[str, str]: ...
    @property
    def created(self) -> float: ...


class Room(Protocol):
    """What is left of a node, as the scheduler's predicates judge it. It never changes, and like nodes share one."""

    @property
    def free(self) -> Resources: ...

    def taking(self, pod: PodView) -> "Room | None":
        """What the pod would leave. None if it does not fit."""

    def slots(self, pod: PodView) -> int:
        """By sums alone, no more such pods than this fit."""


class Offering(NamedTuple):
    """A node that could be launched."""

    pool: NodePool
    zone: str | None
    labels: Mapping[str, str]
    room: Room


@dataclass(eq=False, slots=True)
class Machine:
    """A node, from its launch until it is gone. Only the fleet changes it."""

    name: str
    number: int
    """Fixed nodes come first, and then the pools' in order of launch."""
    room: Room
    pool: NodePool | None = None
    """None for a fixed node, which gives room and is never removed."""
    zone: str | None = None
    launched: float = -math.inf
    is_ready: bool = True
    is_leaving: bool = False
    is_held: bool = False
    """It is a twin, or waits for one, and must not be scaled down."""
    pods: Sequence[PodView] = ()
    running: Sequence[PodView] = ()
    """Those of its pods that are not terminating."""


class Layout(Protocol):
    """Which pod is where, for the predicates that look beyond one node: topology spread and pod affinity."""

    def copy(self) -> Self: ...
    def with_nodes(self, nodes: Mapping[str, Offering]) -> Self: ...
    def put(self, pod: PodView, node: str) -> None: ...
    def vacate(self, node: str) -> None: ...

    def has_preferences(self, pod: PodView) -> bool: ...

    def allowed(self, pod: PodView, strict: bool) -> Callable[[str], bool]:
        """A test of a node's name, which holds until the next change. If `strict`, preferences must be met too."""

    def topology_keys(self, pod: PodView) -> Sequence[str]:
        """The labels of a node, but for its hostname, on which the answer may depend."""


class Calendar(NamedTuple):
    """The traffic's, which a schedule follows. From `epoch` on, it runs `speedup` times as fast as the clock."""

    epoch: float = 0
    speedup: float = 1


class DrainRules(NamedTuple):
    """In seconds."""

    delay: float = 0
    """From the cordon to the first evictions."""
    first_retry: float = 5
    longest_retry: float = 5
    """The wait after a refused eviction doubles, from the one to the other."""
    patience: float = math.inf
    """How long evictions are tried, before the node is given back."""
    poll: float = 0
    """How often it looks whether the pods have gone."""
    shortest: float = 0
    """From the first evictions until the node is gone."""
    spares: Callable[[PodView], bool] = lambda pod: False
    """Such a pod is waited for, and not evicted."""


class FleetView(Protocol):
    machines: dict[str, Machine]
    """Those that boot or leave are among them."""
    booting: dict[Machine, float]
    """Each with the time at which it will be Ready."""
    twins: dict[Machine, Machine]
    """Replacements that were ordered from outside, by the node that each is for. No scale-down may count on their
    room, but that node's."""
    offerings: Sequence[Offering]
    staying: Counter[str]
    """By pool, the nodes that are not leaving."""
    in_zone: Counter[str | None]
    """Likewise, by zone."""
    pending: Sequence[PodView]
    """Pods that the scheduler could not place, but for those that a preemption has made room for."""
    nominees: Sequence[tuple[PodView, str]]
    """Those others, each with its node."""
    version: int
    """Rises whenever a pod or a node changes."""

    @property
    def settled(self) -> float:
        """Until then, pods that become Ready may loosen a PodDisruptionBudget with no change of version."""

    @property
    def leaving(self) -> Collection[Machine]: ...
    @property
    def has_budgets(self) -> bool: ...

    def hosts(self) -> list[Machine]:
        """By number, the nodes that are not leaving and may have room for some pod. Most are full."""

    def budgets_of(self, pod: PodView) -> Sequence[str]: ...
    def disruptions_allowed(self, budget: str, clock: float) -> int: ...

    def may_evict(self, pod: PodView, clock: float) -> bool:
        """Whether its budget would allow it now, were it the only one."""

    def is_pinned(self, pod: PodView) -> bool:
        """Whether its budget allows no eviction, however many pods are Ready."""

    def launchable(self, pool: NodePool | None = None) -> int:
        """How many more nodes the pool, or else the cluster, may have."""

    def layout(self, every_zone: bool = False, preferences: bool = False) -> Layout | None:
        """None while no pod has such rules, or if asked such `preferences`.

        With `every_zone`, each offering counts as an empty node.
        """

    def launch(self, offering: Offering, clock: float) -> Machine: ...

    def drain(self, machine: Machine, rules: DrainRules, clock: float, after: Machine | None = None) -> None:
        """Cordon it now. Evict its pods once `after` is Ready, and then remove it."""

    def shun(self, machine: Machine, is_shunned: bool, clock: float) -> None:
        """Put on or take off a PreferNoSchedule taint."""


class NodeAutoscaler(ABC):
    due: float = math.inf
    """When `step` must be called, even if nothing has changed."""

    @abstractmethod
    def notice(self, machine: Machine, clock: float) -> None:
        """A pool's node has become Ready, or its pods have changed. At the opening, `clock` is minus infinity."""

    @abstractmethod
    def forget(self, machine: Machine) -> None:
        """It is leaving. If its drain is given up, it is noticed again."""

    @abstractmethod
    def provision(self, clock: float) -> bool:
        """Launch nodes for the Pending pods, with no wait. Whether it launched any."""

    @abstractmethod
    def step(self, clock: float) -> None:
        """Called at `due`, and whenever a pod or a node may have changed."""

    def allows(self, pool: NodePool) -> bool:
        """Whether its own limits leave room for one more such node."""
        return True


def next_tick(tick: float, period: float, earliest: float) -> float:
    """The first of `tick` and those that follow it that is not before `earliest`."""
    if earliest == math.inf:
        return earliest
    return tick if earliest <= tick else tick + math.ceil((earliest - tick - INSTANT) / period) * period
