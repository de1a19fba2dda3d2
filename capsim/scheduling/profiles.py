"""The schedulers that have a name. A user's own is `module:Class`, or an entry point in `capsim.schedulers`."""

from capsim.errors import blaming
from capsim.plugins import Catalogue
from capsim.scheduling.events import Scheduler
from capsim.scheduling.generic import GenericScheduler
from capsim.scheduling.predicates import GeneralPredicates, MaintFilter, NodeSchedulable, ToleratesTaints
from capsim.scheduling.prioritizers import (
    BalancedAllocation,
    BalancedResourceAllocation,
    DefaultTopologySpread,
    LeastAllocated,
    LeastRequested,
    MaintScore,
    MostAllocated,
    PreferredAffinity,
    PreferredPodAffinity,
    TaintToleration,
    TopologySpread,
)
from capsim.scheduling.topology import PodAffinityFilter, SpreadFilter

_OF_THE_NODE = (NodeSchedulable(), ToleratesTaints(), GeneralPredicates())
DEFAULT_PREDICATES = (*_OF_THE_NODE, SpreadFilter(), PodAffinityFilter())
_PREFERENCES = (TaintToleration(weight=3), PreferredAffinity(weight=2), PreferredPodAffinity(weight=2))
KUBE_PRIORITIZERS = (
    *_PREFERENCES,
    TopologySpread(weight=2),
    DefaultTopologySpread(weight=2),
    LeastAllocated(),
    BalancedAllocation(),
)


class KubeScheduler(GenericScheduler):
    """kube-scheduler 1.34 with its default profile."""

    def __init__(self) -> None:
        super().__init__(DEFAULT_PREDICATES, KUBE_PRIORITIZERS, preemption=True, pass_over=True)


class BinPackScheduler(GenericScheduler):
    """The fullest node, without the scores that pull pods apart."""

    def __init__(self) -> None:
        prioritizers = (*_PREFERENCES, MostAllocated())
        super().__init__(DEFAULT_PREDICATES, prioritizers, preemption=True, pass_over=True)


class MaintScheduler(GenericScheduler):
    """The usual filters, and Maint as the only score."""

    def __init__(self) -> None:
        super().__init__((*DEFAULT_PREDICATES, MaintFilter()), [MaintScore()], preemption=True, pass_over=True)


class ClassicScheduler(GenericScheduler):
    """The scores of k8s-cluster-simulator. As there, the front pod blocks the rest, and no pod minds another."""

    def __init__(self) -> None:
        prioritizers = (BalancedResourceAllocation(), LeastRequested())
        super().__init__(_OF_THE_NODE, prioritizers, preemption=True)


SCHEDULERS: Catalogue[Scheduler] = Catalogue(
    "scheduler",
    "capsim.schedulers",
    Scheduler,
    {"kube": KubeScheduler, "bin-pack": BinPackScheduler, "maint": MaintScheduler, "classic": ClassicScheduler},
)


def create_scheduler(name: str) -> Scheduler:
    kind = SCHEDULERS.find(name)
    with blaming(f"The scheduler {name}"):
        return kind()
