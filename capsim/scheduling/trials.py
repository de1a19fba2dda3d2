"""Whether a pod would fit, for a node autoscaler. The scheduler's own rules say, on nodes as a trial has them."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeVar, cast

import numpy as np

from capsim.autoscalers.nodes.contract import Offering, PodView
from capsim.kube.placement import HOSTNAME
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import Mask, NodeTable
from capsim.scheduling.nodes import Node, pool_node
from capsim.scheduling.plugins import VectorPredicate
from capsim.scheduling.pods import Pod
from capsim.scheduling.predicates import GeneralPredicates, NodeSchedulable, ToleratesTaints
from capsim.scheduling.profiles import DEFAULT_PREDICATES
from capsim.scheduling.terms import Terms
from capsim.scheduling.topology import PodAffinityFilter, Skew

_OF_ONE_NODE = [
    one for one in DEFAULT_PREDICATES if isinstance(one, GeneralPredicates | NodeSchedulable | ToleratesTaints)
]
_Follower = TypeVar("_Follower", Skew, "_Affinity")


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
    """A table and the changes to it. Most trials ask little, so a rule follows the changes only once it is asked."""

    def __init__(self, table: NodeTable, origin: "Layout | None" = None) -> None:
        """`table` must not change. What a rule has made of the `origin`, it need not work out for each copy."""
        self._table, self._origin = table, origin
        self._changes: list[tuple[Node, Iterable[Pod], int]] = []
        """Pods that come to a node, or with -1 all that leave it."""
        self._nodes: dict[str, Node] = {}
        self._pods: dict[str, tuple[Pod, ...]] = {}
        self._has_affinity = bool(table.terms)
        self._followers: dict[Hashable, tuple[Any, int]] = {}
        """Each with the number of changes that it has seen."""

    def copy(self) -> Self:
        """The first of a line of copies must not change after this."""
        twin = type(self)(self._table, self._origin or self)
        twin._changes, twin._nodes, twin._pods = self._changes.copy(), self._nodes.copy(), self._pods.copy()
        twin._followers = {key: (one.copy(), seen) for key, (one, seen) in self._followers.items()}
        twin._has_affinity = self._has_affinity
        return twin

    def with_nodes(self, nodes: Mapping[str, Offering]) -> Self:
        twin = self.copy()
        for name, one in nodes.items():
            twin.add(pool_node(one.pool, name, one.zone))
        return twin

    def add(self, node: Node) -> None:
        self._nodes[node.name], self._pods[node.name] = node, ()
        self._changes.append((node, (), 1))

    def put(self, pod: PodView, node: str) -> None:
        self._pods[node] = (*self._pods_on(node), cast("Pod", pod))
        self._changes.append((self._node(node), self._pods[node][-1:], 1))
        self._has_affinity |= bool(cast("Pod", pod).terms.anti_affinity)

    def vacate(self, node: str) -> None:
        self._changes.append((self._node(node), self._pods_on(node), -1))
        self._pods[node] = ()

    def has_preferences(self, pod: PodView) -> bool:
        terms = cast("Pod", pod).terms
        return bool(terms.preferred_spread or terms.preferred)

    def allowed(self, pod: PodView, strict: bool) -> Callable[[str], bool]:
        asking, tests = cast("Pod", pod), []
        if asking.spec.node_name:
            return lambda name: True
        constraints = asking.terms.required_spread + asking.terms.preferred_spread * strict
        for spread in constraints:
            key = (asking.shape, spread, constraints)
            tests.append(self._follower(key, partial(Skew, asking, spread, constraints)).test())
        if self._has_affinity or asking.terms.on_others:
            tests.append(self._follower(None, _Affinity).test(_insisting(asking) if strict else asking))
        if len(tests) == 1:
            return lambda name: tests[0](self._node(name))
        return lambda name: all(test(self._node(name)) for test in tests)

    def topology_keys(self, pod: PodView) -> Sequence[str]:
        terms = cast("Pod", pod).terms
        keys = (one.topology_key for one in terms.required + terms.preferred_spread + terms.preferred)
        return [key for key in keys if key != HOSTNAME]

    def _node(self, name: str) -> Node:
        return self._nodes.get(name) or self._table[name].node

    def _pods_on(self, name: str) -> Iterable[Pod]:
        return self._pods[name] if name in self._pods else self._table[name].pods

    def _follower(self, key: Hashable, start: Callable[[NodeTable], _Follower]) -> _Follower:
        follower: _Follower
        if key in self._followers:
            follower, seen = self._followers[key]
        elif origin := self._origin:
            follower, seen = origin._follower(key, start).copy(), len(origin._changes)
        else:
            follower, seen = start(self._table), 0
        for change in self._changes[seen:]:
            follower.follow(*change)
        self._followers[key] = follower, len(self._changes)
        return follower


class _Affinity:
    def __init__(self, table: NodeTable) -> None:
        self._table = table.copy()

    def copy(self) -> Self:
        return type(self)(self._table)

    def follow(self, node: Node, pods: Iterable[Pod], sign: int) -> None:
        if node.name not in self._table.rows:
            self._table = self._table.with_node(NodeInfo.empty(node))
        else:
            self._table.put(self._table[node.name].with_pods(pods) if sign > 0 else NodeInfo.empty(node))

    def test(self, pod: Pod) -> Callable[[Node], bool]:
        passed, rows = _passed([PodAffinityFilter()], pod, self._table), self._table.rows
        return lambda node: bool(passed[rows[node.name]])


def _insisting(pod: Pod) -> Pod:
    """One like it that requires the affinity that it prefers."""
    twin, terms = pod.named(pod.name), pod.terms
    affinity = terms.affinity + tuple(term for term in terms.preferred if term.weight > 0)
    twin.terms = Terms(
        (),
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
