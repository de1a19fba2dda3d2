"""Spares a long queue the attempts that must fail again, as kube-scheduler's queueing hints do.

Pods that ask the same of a node, room apart, share a rule, and those of one size among them share a slot. A slot is
tried only while it has a hope: a node that has room for it and does not bar its rule, or a change among the pods that
its rule looks at. A false hope costs an attempt, and none that is true is left out, so no placement changes.
"""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from capsim.kube.resources import GPU, PODS
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import Mask, NodeTable
from capsim.scheduling.plugins import Incurable, VectorPredicate
from capsim.scheduling.pods import SCHEDULED, Pod, State
from capsim.scheduling.predicates import GeneralPredicates, MaintFilter, NodeSchedulable, NoRoom, ToleratesTaints
from capsim.scheduling.queues import Queue
from capsim.scheduling.shortlist import Filters
from capsim.scheduling.terms import SelectorIndex
from capsim.scheduling.topology import PodAffinityFilter, SpreadFilter, barring

_BUILT_IN = {GeneralPredicates, NodeSchedulable, ToleratesTaints, MaintFilter, SpreadFilter, PodAffinityFilter}
_BELOW_ALL = -(2**31)
_PORTS, _NODE_ADDED, _NODE_CHANGED = "ports", "node added", "node changed"


def are_predictable(predicates: Sequence[VectorPredicate]) -> bool:
    """Whether it is known what can lift each refusal. Of a user's predicate it is not."""
    kinds = {type(predicate) for predicate in predicates}
    return GeneralPredicates in kinds and kinds <= _BUILT_IN


class Parking:
    """It marks each pod in the queue with its slot. Slot 0 and rule 0 are those of the pods that must be tried."""

    def __init__(self, filters: Filters, queue: Queue, nodes: NodeTable) -> None:
        self._filters, self._queue = filters, queue
        queue.clear_marks(self)
        self._nodes, self._nominations = nodes.copy(), dict(queue.nominations)
        self._rules: dict[Hashable, int] = {None: 0}
        self._ranks = np.full((2, 1), _BELOW_ALL, np.int64)
        """By rule: its priority, and that below which it preempts."""
        self._barred = np.zeros((len(nodes), 1), np.bool_)
        self._selecting = SelectorIndex[int]()
        self._watching: dict[Hashable, set[int]] = {}
        """The rules for which another pod's term, a host port or the set of nodes matters."""
        self._slots: dict[Hashable, int] = {None: 0}
        self._resources = {PODS: 0}
        self._asks, self._rule_of = np.zeros((1, 1), np.int64), np.zeros(1, np.intp)
        self._messages = {0: ""}
        self._hopes: dict[str | int, Mask] = {}
        """The slots that each node might take, and those of each rule that must be looked at afresh."""
        self._hope_count, self._untried = np.ones(1, np.int32), np.ones(1, np.bool_)
        self._explained: dict[Hashable, str | None] = {}

    def serves(self, queue: Queue) -> bool:
        """Not once most of its slots must be empty, since a fresh start is then cheaper."""
        return queue.marked_by is self and bool(queue) and len(self._slots) < 4 * len(queue) + 256

    def next_to_try(self, start: int) -> int:
        """A position in the queue, or its length."""
        return self._queue.find(start, (lambda: self._untried & (self._hope_count > 0)) if self._hopes else None)

    def admit(self, pod: Pod, clock: float, preempts: bool) -> bool:
        """Park a pod without an attempt, if one like it is known to fit nowhere."""
        slot = self._slots.get((self._rules.get(self._rule_key(pod, preempts)), *pod.requests.items()))
        if slot is None or pod.status.nominated_node or (self._untried[slot] and self._hope_count[slot]):
            return False
        pod.status.set_condition(SCHEDULED, False, clock, "Unschedulable", self._messages[slot])
        self._mark(pod, slot)
        return True

    def park(self, pod: Pod, preempts: bool, message: str) -> None:
        """After an attempt that failed on the nodes as they were last reviewed."""
        if is_new := (rule := self._rules.get(key := self._rule_key(pod, preempts), 0)) == 0:
            rule = self._rules[key] = self._add_rule(pod, preempts)
        slot = self._slots.get((rule, *pod.requests.items()))
        if is_new or slot is not None or rule in self._hopes:
            self._learn(pod, rule)
        if slot is None:
            slot = self._slots[rule, *pod.requests.items()] = self._add_slot(pod, rule)
        self._untried[slot], self._messages[slot] = False, message
        self._mark(pod, slot)

    def review(self, nodes: NodeTable) -> None:
        """Give hope to the slots that what has changed since the last review might help."""
        seen, queue = self._nodes, self._queue
        self._explained.clear()
        changed, renominated = nodes.changed_since(seen), []
        if queue.nominations != self._nominations:
            renominated = list(queue.nominations.items() ^ self._nominations.items())
            self._nominations = dict(queue.nominations)
        self._nodes = nodes.copy()
        if nodes.nodes is not seen.nodes:
            self._follow_nodes(seen, changed)
        rows = {nodes.rows[name] for _, name in renominated if name in nodes.rows}
        for key, _ in renominated:
            queue.mark(key, 0)
        for row in changed:
            info = nodes.infos[row]
            old = seen.get(info.name)
            had = old.pods.keys() if old else set()
            if self._selecting or self._watching:
                leaving = (pod for pod in info.pods if pod.status.state is State.TERMINATING)
                self._wake_for([*info.pods.keys() ^ had, *leaving])
            only_filled = old and old.node is info.node and info.pods.keys() >= had
            if not only_filled or info.name in self._hopes or info.name in queue.nominated_nodes:
                rows.add(row)
        for row in rows:
            self._reconsider(row)
            for nominee in queue.nominees(nodes.nodes[row].name):  # its own room is no slot's hope
                queue.mark(nominee.key, 0)

    def _rule_key(self, pod: Pod, preempts: bool) -> Hashable:
        """Of its labels, only what other pods hold against them matters."""
        return pod.rules, preempts, *barring(pod, self._nodes)

    def _add_rule(self, pod: Pod, preempts: bool) -> int:
        rule, spread = len(self._rules), pod.terms.required_spread
        self._ranks, self._barred = _holding(self._ranks, 1, rule), _holding(self._barred, 1, rule)
        self._ranks[:, rule] = pod.priority, pod.priority if preempts else _BELOW_ALL
        for term in pod.terms.required:
            self._selecting.add(term.selector, rule)
        minds = {_PORTS: pod.host_ports, _NODE_CHANGED: spread, _NODE_ADDED: any(s.min_domains > 1 for s in spread)}
        for cause in (*barring(pod, self._nodes), *(cause for cause, does in minds.items() if does)):
            self._watching.setdefault(cause, set()).add(rule)
        return rule

    def _add_slot(self, pod: Pod, rule: int) -> int:
        slot = len(self._slots)
        self._asks, self._rule_of = _holding(self._asks, 1, slot), _holding(self._rule_of, 0, slot)
        self._hope_count, self._untried = _holding(self._hope_count, 0, slot), _holding(self._untried, 0, slot)
        self._rule_of[slot] = rule
        for resource, amount in (*pod.requests.items(), (PODS, 1)):
            line = self._resources.setdefault(resource, len(self._resources))
            self._asks = _holding(self._asks, 0, line)
            self._asks[line, slot] = amount
        return slot

    def _mark(self, pod: Pod, slot: int) -> None:
        self._queue.mark(pod.key, slot)
        pod.status.explain = partial(self._explain, pod)

    def _explain(self, pod: Pod) -> str | None:
        if (key := pod if pod.status.nominated_node else pod.shape) not in self._explained:
            found = self._filters.shortlist(pod, self._nodes, self._queue)
            self._explained[key] = None if found.passed.any() else found.message()
        return self._explained[key]

    def _follow_nodes(self, seen: NodeTable, changed: list[int]) -> None:
        nodes = self._nodes
        new = [row for row in changed if nodes.nodes[row].name not in seen.rows]
        altered = any((old := seen.get(nodes.nodes[r].name)) and old.node is not nodes.nodes[r] for r in changed)
        gone = seen.rows.keys() - nodes.rows.keys() if len(seen) + len(new) > len(nodes) else ()
        shape = (len(nodes), self._barred.shape[1])
        self._barred = self._barred[nodes.rows_in(seen)] if seen else np.zeros(shape, np.bool_)
        self._barred[changed] = False
        for name in gone:
            self._hope(name, None)
            self._wake_for(seen[name].pods)
            for nominee in self._queue.nominees(name):
                self._queue.mark(nominee.key, 0)
        self._wake(self._watching.get(_NODE_CHANGED if gone or altered else _NODE_ADDED, ()))

    def _wake_for(self, pods: Iterable[Pod]) -> None:
        for pod in pods:
            self._wake(self._selecting.matching(pod))
            for cause in (*pod.terms.anti_affinity, *[_PORTS] * bool(pod.host_ports)):
                self._wake(self._watching.get(cause, ()))

    def _wake(self, rules: Iterable[int]) -> None:
        for rule in rules:
            self._hope(rule, self._rule_of == rule)

    def _learn(self, pod: Pod, rule: int) -> None:
        """Which nodes would refuse it whatever their room, even without the pods that it may preempt."""
        nodes, reach = self._nodes, self._ranks[1, rule]
        barred, incurable = self._refused(pod, nodes)
        has_victims = nodes.lowest_priority < reach
        if (curable := barred & ~incurable & has_victims).any():
            dry_run = nodes.dry_run()
            for row in np.flatnonzero(curable).tolist():
                dry_run.put(nodes.infos[row].without_pods_below(reach))
            barred &= self._refused(pod, dry_run)[0]
        stale = barred & ~self._barred[:, rule]
        if self._hopes:
            stale &= nodes.mask([nodes.rows[name] for name in self._hopes if isinstance(name, str)])
        else:
            stale[:] = False
        self._barred[:, rule] = barred
        if rule in self._hopes:
            self._hope(rule, None)
            least, has_room = self._asks[:, self._rule_of == rule].min(axis=1), nodes.pod_room > 0
            for resource, line in self._resources.items():
                if resource != PODS and least[line]:
                    has_room &= (nodes.gpu_room if resource == GPU else nodes.free(resource)) >= least[line]
            stale |= ~barred & (has_room | has_victims)
        for row in np.flatnonzero(stale).tolist():
            self._reconsider(row)

    def _refused(self, pod: Pod, nodes: NodeTable) -> tuple[Mask, Mask]:
        """The nodes that something other than room rules out, and those of them that no eviction would help."""
        everywhere = np.ones(len(nodes), np.bool_)
        refused, incurable = ~everywhere, ~everywhere
        for predicate in self._filters.predicates:
            for reason, members in predicate.refusals(pod, nodes, everywhere):
                if not isinstance(reason, NoRoom):
                    refused |= members
                if isinstance(reason, Incurable):
                    incurable |= members
        return refused, incurable

    def _reconsider(self, row: int) -> None:
        info, count = self._nodes.infos[row], len(self._slots)
        nominees, (priority, reach) = self._queue.nominees(info.name), self._ranks[:, : len(self._rules)]
        rule_of, priorities = self._rule_of[:count], sorted(pod.priority for pod in info.pods)
        if nominees or (priorities and priorities[0] < reach.max()):
            # The rules that outrank the same pods and nominees here see the same room.
            outranked = np.searchsorted(sorted(pod.priority for pod in nominees), priority)
            cases = np.searchsorted(priorities, reach) * (len(nominees) + 1) + outranked
            _, firsts, case_of = np.unique(cases, return_index=True, return_inverse=True)
            rivals = ([pod for pod in nominees if pod.priority >= priority[rule]] for rule in firsts)
            rooms = [self._at_best(info, pods, reach[rule]) for pods, rule in zip(rivals, firsts, strict=True)]
            room = np.array(rooms, np.int64).T[:, case_of].take(rule_of, axis=1)
        else:
            room = np.array(self._room(info), np.int64)[:, None]
        fits: Mask = np.logical_and.reduce(self._asks[: len(room), :count] <= room)
        fits[0] = False
        if np.count_nonzero(barred := self._barred[row]):
            fits &= ~barred.take(rule_of)
        self._hope(info.name, fits if np.count_nonzero(fits) else None)

    def _at_best(self, info: NodeInfo, rivals: list[Pod], reach: int) -> list[int]:
        """Both ways, since a nominee may take other GPUs on a node that has been cleared."""
        rooms = (self._room(one.with_pods(rivals)) for one in (info, info.without_pods_below(reach)))
        return list(map(max, *rooms))

    def _room(self, info: NodeInfo) -> list[int]:
        room = {**info.free, GPU: info.gpu_room, PODS: info.node.max_pods - len(info.pods)}
        return [max(room.get(resource, 0), 0) for resource in self._resources]

    def _hope(self, cause: str | int, slots: Mask | None) -> None:
        if (old := self._hopes.pop(cause, None)) is not None:
            self._hope_count[: len(old)] -= old
        if slots is not None:
            self._hopes[cause] = slots
            self._hope_count[: len(slots)] += slots
            self._untried[: len(slots)] |= slots


def _holding(array: NDArray[Any], axis: int, index: int) -> NDArray[Any]:
    """Doubled with zeros if it ends before `index`."""
    return array if index < array.shape[axis] else np.concatenate((array, np.zeros_like(array)), axis)
