"""The generic scheduler: filter, score, bind, and failing that preempt, for each pod from the front of the queue."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from numbers import Integral

import numpy as np

from capsim.errors import CapsimError
from capsim.scheduling.events import Bind, Decision, Delete, Scheduler, ScheduleResult
from capsim.scheduling.node_table import Integers, Mask, NodeInfo, NodeTable, Rows
from capsim.scheduling.nodes import Node
from capsim.scheduling.plugins import (
    Extender,
    ExtenderError,
    Incurable,
    NodeByNode,
    Predicate,
    Refusal,
    VectorPredicate,
    VectorPrioritizer,
)
from capsim.scheduling.pods import SCHEDULED, Pod, State
from capsim.scheduling.predicates import are_predictable
from capsim.scheduling.queues import FifoQueue, Queue

log = logging.getLogger(__name__)

_Fits = Callable[[NodeTable, Mask], Mask]
"""Which of some nodes pass the predicates."""


class _Shortlist:
    """The nodes that are left for one pod, and why the others are out."""

    def __init__(self, candidates: Mask) -> None:
        self.passed = candidates
        self._stages: list[tuple[Mask, list[Refusal]]] = []

    def narrow(self, refusals: Iterable[Refusal]) -> None:
        """By one plugin. A node is refused only by the first that objects to it."""
        if found := list(refusals):
            self._stages.append((self.passed, found))
            refused = found[0].nodes
            for refusal in found[1:]:
                refused = refused | refusal.nodes
            self.passed = self.passed & ~refused

    def curable(self) -> Mask:
        """The refused nodes on which evictions might help."""
        curable = ~self.passed
        for reason, members in self._refusals():
            if isinstance(reason, Incurable):
                curable &= ~members
        return curable

    def message(self) -> str:
        counts: Counter[str] = Counter()
        for reason, members in self._refusals():
            counts[reason] += int(np.count_nonzero(members))
        reasons = ", ".join(sorted(f"{count} {reason}" for reason, count in counts.items() if count))
        return f"0/{len(self.passed)} nodes are available{': ' if reasons else ''}{reasons}."

    def _refusals(self) -> Iterator[Refusal]:
        return (Refusal(reason, members & among) for among, found in self._stages for reason, members in found)


class GenericScheduler(Scheduler):
    """A pod that fits nowhere blocks those behind it, unless the scheduler may `pass_over` it.

    Plugins are taken to judge by the pod and the nodes. Override `idle_until` if time alone changes their minds.
    """

    def __init__(
        self,
        predicates: Iterable[Predicate | VectorPredicate] = (),
        prioritizers: Iterable[VectorPrioritizer] = (),
        extenders: Iterable[Extender] = (),
        *,
        preemption: bool = False,
        pass_over: bool = False,
    ) -> None:
        self._predicates = [one if isinstance(one, VectorPredicate) else NodeByNode(one) for one in predicates]
        self._extenders = list(extenders)
        self._scorers: list[VectorPrioritizer | Extender] = [*prioritizers, *self._extenders]
        for scorer in self._scorers:
            _check_scorer(scorer)
        self._preemption, self._pass_over = preemption, pass_over
        self._may_park = are_predictable(self._predicates) and not any(one.filter for one in self._extenders)
        self._parking = _Parking()
        self._scored_choices = 0
        self._wants_a_turn = False

    def schedule(self, clock: float, queue: Queue, nodes: Sequence[Node], node_infos: NodeTable) -> list[Decision]:
        decisions: list[Decision] = []
        self._wants_a_turn, nominations = False, dict(queue.nominations)
        self._parking.review(node_infos, nominations)
        tried, unschedulable = self._parking.tried, self._parking.unschedulable
        for pod in queue:
            if pod.shape not in unschedulable or pod not in tried:
                decisions += self._attempt(pod, clock, queue, node_infos)
                if queue.nominations != nominations:  # room that was held may be free, also for pods further ahead
                    self._wants_a_turn, nominations = True, dict(queue.nominations)
                    self._parking.review(node_infos, nominations)
            if not self._pass_over and pod.key in queue:
                break
        return decisions

    def idle_until(self, clock: float) -> float:
        return clock if self._wants_a_turn else math.inf

    def rank(self, pod: Pod, nodes: NodeTable) -> dict[str, int]:
        """The total score of each node that would take the pod. Nothing is bound."""
        rows = np.flatnonzero(self._filter(pod, nodes, FifoQueue()).passed)
        totals = self._totals(pod, nodes, rows).tolist() if len(rows) else []
        return {nodes.nodes[row].name: total for row, total in zip(rows.tolist(), totals, strict=True)}

    def _attempt(self, pod: Pod, clock: float, queue: Queue, nodes: NodeTable) -> Sequence[Decision]:
        try:
            found = self._filter(pod, nodes, queue)
        except ExtenderError as error:
            log.warning("Pod %s stays in the queue: %s", pod.key, error)
            pod.status.set_condition(SCHEDULED, False, clock, "SchedulerError", str(error))
            self._wants_a_turn = True
            return []
        if len(rows := np.flatnonzero(found.passed)):
            info = nodes.infos[self._choose(pod, nodes, rows)]
            queue.delete(pod.key)
            pod.status.set_condition(SCHEDULED, True, clock)
            nodes.put(info.with_pod(pod))
            return [Bind(pod, ScheduleResult(info.name, len(nodes), len(rows)))]

        def fits(dry_run: NodeTable, candidates: Mask) -> Mask:
            return _shortlist(self._predicates, pod, dry_run, queue, candidates).passed

        pod.status.set_condition(SCHEDULED, False, clock, "Unschedulable", found.message())
        deletions = _preempt(pod, nodes, queue, found.curable(), fits) if self._preemption else []
        if pod.status.nominated_node is not None:
            self._parking.tried.discard(pod)
        elif self._may_park:
            self._parking.park(pod)
        return deletions

    def _filter(self, pod: Pod, nodes: NodeTable, queue: Queue) -> _Shortlist:
        found = _shortlist(self._predicates, pod, nodes, queue, np.ones(len(nodes), np.bool_))
        for extender in self._extenders:
            if not found.passed.any():
                break
            try:
                found.narrow(extender.refusals(pod, nodes, found.passed))
            except ExtenderError as error:
                if not extender.ignorable:
                    raise
                log.warning("Pod %s is scheduled without a filter: %s", pod.key, error)
        return found

    def _choose(self, pod: Pod, nodes: NodeTable, rows: Rows) -> int:
        if len(rows) == 1:
            return int(rows[0])
        totals = self._totals(pod, nodes, rows)
        tied = rows[totals == totals.max()]
        turn, self._scored_choices = self._scored_choices % len(tied), self._scored_choices + 1
        return int(tied[turn])

    def _totals(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers:
        totals = np.zeros(len(rows), np.int64)
        for scorer in self._scorers:
            totals += scorer.weight * scorer.scores(pod, nodes, rows)
        return totals


def _check_scorer(scorer: object) -> None:
    name = getattr(scorer, "name", None) or getattr(scorer, "__name__", type(scorer).__name__)
    if not isinstance(scorer, VectorPrioritizer | Extender):
        raise CapsimError(f"{name} is no prioritizer or extender. Wrap a function as Prioritizer(name, function).")
    if not isinstance(scorer.weight, Integral):
        raise CapsimError(f"{name} has a weight of {scorer.weight!r}. Scale the weights up to whole numbers.")


def _shortlist(
    predicates: Sequence[VectorPredicate], pod: Pod, nodes: NodeTable, queue: Queue, candidates: Mask
) -> _Shortlist:
    """A node must pass with its nominees, whose room is held, and without, since they may never come."""
    result = _Shortlist(candidates)
    for view in _views(pod, nodes, queue):
        for predicate in predicates:
            result.narrow(predicate.refusals(pod, view, result.passed))
    return result


def _views(pod: Pod, nodes: NodeTable, queue: Queue) -> list[NodeTable]:
    rivals = [
        (name, other)
        for name in dict.fromkeys(queue.nominations.values())
        for other in queue.nominees(name)
        if name in nodes and other.priority >= pod.priority and other is not pod
    ]
    if not rivals:
        return [nodes]
    crowded = nodes.copy()
    for name, other in rivals:
        crowded.put(crowded[name].with_pod(other))
    return [crowded, nodes]


def _preempt(pod: Pod, nodes: NodeTable, queue: Queue, curable: Mask, fits: _Fits) -> list[Delete]:
    """Make room for a pod by deleting pods of lower priority."""
    if pod.spec.preemption_policy == "Never" or _awaits_victims(pod, nodes):
        return []
    if not (victims := _victims(pod, nodes, curable, fits)):
        queue.nominate(pod, None)  # room that it can no longer get must not be kept from others
        return []
    row = min(victims, key=lambda row: (*_harm(victims[row]), row))
    host = nodes.nodes[row].name
    queue.nominate(pod, host)
    for other in queue.nominees(host):
        if other.priority < pod.priority:
            queue.nominate(other, None)
    return [Delete(victim.namespace, victim.name, host) for victim in victims[row]]


def _awaits_victims(pod: Pod, nodes: NodeTable) -> bool:
    info = nodes.get(pod.status.nominated_node or "")
    leaving = (other for other in (info.pods if info else ()) if other.status.state is State.TERMINATING)
    return any(other.priority < pod.priority for other in leaving)


def _victims(pod: Pod, nodes: NodeTable, curable: Mask, fits: _Fits) -> dict[int, list[Pod]]:
    """By row, for the nodes that have any. All nodes take back one pod a round, so that each round is one filter."""
    lesser = {
        row: sorted(found, key=lambda other: -other.priority)  # stable: of equals, the earlier start is spared first
        for row in np.flatnonzero(curable).tolist()
        if (found := [other for other in nodes.infos[row].pods if other.priority < pod.priority])
    }
    if not lesser:
        return {}
    dry_run = nodes.copy()
    for row, others in lesser.items():
        info = dry_run.infos[row]
        for other in others:
            info = info.without_pod(other)
        dry_run.put(info)
    rows = np.flatnonzero(fits(dry_run, dry_run.mask(list(lesser)))).tolist()

    victims: dict[int, list[Pod]] = {}
    while returning := {row: lesser[row].pop(0) for row in rows if lesser[row]}:
        before = dry_run.infos.copy()
        for row, other in returning.items():
            dry_run.put(before[row].with_pod(other, nodes.infos[row].pods[other]))
        still_fits = fits(dry_run, dry_run.mask(list(returning)))
        for row, other in returning.items():
            if not still_fits[row]:
                dry_run.put(before[row])
                victims.setdefault(row, []).append(other)
    return victims


def _harm(victims: list[Pod]) -> tuple[int, int, int]:
    """The offset keeps a further victim of negative priority from looking like less harm."""
    return victims[0].priority, sum(victim.priority + 2**31 for victim in victims), len(victims)


class _Parking:
    """Spares a long queue the attempts that must fail again, as kube-scheduler's queueing hints do.

    A pod need not be tried if it is among `tried` and its shape among `unschedulable`.
    """

    def __init__(self) -> None:
        self.tried: set[Pod] = set()
        self.unschedulable: dict[str, Pod] = {}
        self._seen = NodeTable(())
        self._nominations: Mapping[str, str] = {}

    def park(self, pod: Pod) -> None:
        self.tried.add(pod)
        self.unschedulable[pod.shape] = pod

    def review(self, nodes: NodeTable, nominations: Mapping[str, str]) -> None:
        """Wake each shape that what has changed since the last review might help."""
        if nodes.nodes is not self._seen.nodes:
            self.tried.clear()  # so that each pod's status tells of the nodes as they now are
            self.unschedulable.clear()
        elif not self._nominations.items() <= nominations.items():
            self.unschedulable.clear()
        elif self.unschedulable:
            for info, seen in zip(nodes.infos, self._seen.infos, strict=True):
                if info is not seen and not info.pods.keys() >= seen.pods.keys():
                    self._wake_for(info)
        self._seen, self._nominations = nodes, dict(nominations)

    def _wake_for(self, info: NodeInfo) -> None:
        @cache
        def at_best(priority: int) -> NodeInfo:
            return reduce(NodeInfo.without_pod, (other for other in info.pods if other.priority < priority), info)

        for shape, pod in list(self.unschedulable.items()):
            if not at_best(pod.priority).lacks(pod.requests):
                del self.unschedulable[shape]
