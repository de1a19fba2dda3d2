"""Whether a pod would fit, for a node autoscaler. The scheduler's own predicates say, on tables made for the trial."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Self, cast

import numpy as np

from capsim.autoscalers.nodes.contract import Offering, PodView
from capsim.kube.placement import HOSTNAME
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import Mask, NodeTable
from capsim.scheduling.nodes import pool_node
from capsim.scheduling.plugins import VectorPredicate
from capsim.scheduling.pods import Pod
from capsim.scheduling.predicates import GeneralPredicates, NodeSchedulable, ToleratesTaints
from capsim.scheduling.profiles import DEFAULT_PREDICATES
from capsim.scheduling.terms import Terms

_OF_ONE_NODE = [
    one for one in DEFAULT_PREDICATES if isinstance(one, GeneralPredicates | NodeSchedulable | ToleratesTaints)
]
_ACROSS_NODES = [one for one in DEFAULT_PREDICATES if one not in _OF_ONE_NODE]


class Rooms:
    """One `Room` for all nodes that the predicates cannot tell apart, so that each question is put to them once."""

    def __init__(self) -> None:
        self._rooms: dict[Hashable, Room] = {}
        self._selected = ""

    def learn(self, pod: Pod) -> None:
        """Before a pod is tried. If it selects nodes in a new way, the rooms that were given so far are void."""
        selection = pod.selection + ("metadata.name" if pod.spec.node_name else "")
        if selection not in self._selected:
            self._selected, self._rooms = self._selected + selection, {}

    def of(self, info: NodeInfo) -> "Room":
        node, selected = info.node, self._selected
        key: tuple[Hashable, ...] = (node.ready, node.unschedulable, node.max_pods - len(info.pods), info.free_gpus)
        key += (*info.free.items(), *(pod.host_ports for pod in info.pods if pod.host_ports))
        if node.taints:
            key += tuple(taint for taint in node.taints if taint.effect != "PreferNoSchedule")
        if selected:
            key += tuple(
                label for label in (*node.labels.items(), ("metadata.name", node.name)) if label[0] in selected
            )
        return self._rooms.get(key) or self._rooms.setdefault(key, Room(self, info))


class Room:
    def __init__(self, rooms: Rooms, info: NodeInfo) -> None:
        self._rooms, self._info, self.free = rooms, info, info.free
        self._left: dict[str, Room | None] = {}
        self._slots: dict[str, int] = {}

    def taking(self, pod: PodView) -> "Room | None":
        try:
            return self._left[pod.shape]
        except KeyError:
            twin, info = cast("Pod", pod).named("trial"), self._info  # the pod itself may be on this very node
            fits = self.slots(pod) and _passed(_OF_ONE_NODE, twin, NodeTable([info]))[0]
            return self._left.setdefault(pod.shape, self._rooms.of(info.with_pod(twin)) if fits else None)

    def slots(self, pod: PodView) -> int:
        if (slots := self._slots.get(pod.shape)) is None:
            counts = [self.free.get(resource, 0) // amount for resource, amount in pod.requests.items() if amount]
            slots = self._slots[pod.shape] = max(0, min([*counts, self._info.node.max_pods - len(self._info.pods)]))
        return slots


class Layout:
    def __init__(self, table: NodeTable) -> None:
        """The table becomes its own."""
        self._table = table

    def copy(self) -> Self:
        return type(self)(self._table.copy())

    def with_nodes(self, nodes: Mapping[str, Offering]) -> Self:
        table = self._table
        for name, one in nodes.items():
            table = table.with_node(NodeInfo.empty(pool_node(one.pool, name, one.zone)))
        return type(self)(table)

    def put(self, pod: PodView, node: str) -> None:
        self._table.put(self._table[node].with_pod(cast("Pod", pod)))

    def vacate(self, node: str) -> None:
        self._table.put(NodeInfo.empty(self._table[node].node))

    def has_preferences(self, pod: PodView) -> bool:
        terms = cast("Pod", pod).terms
        return bool(terms.preferred_spread or terms.preferred)

    def allowed(self, pod: PodView, strict: bool) -> Callable[[str], bool]:
        asking = _insisting(cast("Pod", pod)) if strict else cast("Pod", pod)
        passed, rows = _passed(_ACROSS_NODES, asking, self._table), self._table.rows
        return lambda node: bool(passed[rows[node]])

    def topology_keys(self, pod: PodView) -> Sequence[str]:
        terms = cast("Pod", pod).terms
        keys = (one.topology_key for one in terms.required + terms.preferred_spread + terms.preferred)
        return [key for key in keys if key != HOSTNAME]


def _insisting(pod: Pod) -> Pod:
    """One like it that requires what it prefers."""
    twin, terms = pod.named(pod.name), pod.terms
    affinity = terms.affinity + tuple(term for term in terms.preferred if term.weight > 0)
    twin.terms = Terms(
        terms.required_spread + terms.preferred_spread,
        affinity,
        terms.anti_affinity + tuple(term for term in terms.preferred if term.weight < 0),
        may_be_first=all(term.selector.matches(pod) for term in affinity),
    )
    return twin


def _passed(predicates: Iterable[VectorPredicate], pod: Pod, nodes: NodeTable) -> Mask:
    passed = np.ones(len(nodes), np.bool_)
    for predicate in predicates:
        for refusal in list(predicate.refusals(pod, nodes, passed)):
            passed = passed & ~refusal.nodes
    return passed
