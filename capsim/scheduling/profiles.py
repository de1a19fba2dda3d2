"""The schedulers that have a name. A user's own is `module:Class`, or an entry point in `capsim.schedulers`."""

from capsim.errors import blaming
from capsim.plugins import Catalogue
from capsim.scheduling.actors import Scheduler
from capsim.scheduling.generic import GenericScheduler
from capsim.scheduling.plugins import allocation, preferences
from capsim.scheduling.plugins.maint import MaintFilter, MaintScore
from capsim.scheduling.plugins.predicates import GeneralPredicates, NodeSchedulable, ToleratesTaints

DEFAULT_PREDICATES = (NodeSchedulable(), ToleratesTaints(), GeneralPredicates())
_PREFERENCES = (preferences.TaintToleration(weight=3), preferences.NodeAffinity(weight=2))
KUBE_PRIORITIZERS = (
    *_PREFERENCES,
    preferences.DefaultTopologySpread(weight=2),
    allocation.LeastAllocated(),
    allocation.BalancedAllocation(),
)


class Kube(GenericScheduler):
    """kube-scheduler 1.34 with its default profile."""

    def __init__(self) -> None:
        super().__init__(DEFAULT_PREDICATES, KUBE_PRIORITIZERS, preemption=True, pass_over=True)


class BinPack(GenericScheduler):
    """The fullest node, without the two scores that pull pods apart."""

    def __init__(self) -> None:
        prioritizers = (*_PREFERENCES, allocation.MostAllocated())
        super().__init__(DEFAULT_PREDICATES, prioritizers, preemption=True, pass_over=True)


class Maint(GenericScheduler):
    """The usual filters, and Maint as the only score."""

    def __init__(self) -> None:
        super().__init__((*DEFAULT_PREDICATES, MaintFilter()), [MaintScore()], preemption=True, pass_over=True)


class Classic(GenericScheduler):
    """The scores of k8s-cluster-simulator. As there, the front pod blocks the rest."""

    def __init__(self) -> None:
        prioritizers = (allocation.BalancedResourceAllocation(), allocation.LeastRequested())
        super().__init__(DEFAULT_PREDICATES, prioritizers, preemption=True)


SCHEDULERS: Catalogue[Scheduler] = Catalogue(
    "scheduler", "capsim.schedulers", Scheduler, {"kube": Kube, "bin-pack": BinPack, "maint": Maint, "classic": Classic}
)


def create_scheduler(name: str) -> Scheduler:
    kind = SCHEDULERS.find(name)
    with blaming(f"The scheduler {name}"):
        return kind()
