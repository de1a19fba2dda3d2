"""The generic scheduler: filter, score, bind, and failing that preempt, for each pod from the front of the queue."""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral

import numpy as np

from capsim.errors import CapsimError
from capsim.scheduling.events import Bind, Decision, Delete, Scheduler, ScheduleResult
from capsim.scheduling.node_table import Integers, NodeTable, Rows
from capsim.scheduling.nodes import Node
from capsim.scheduling.parking import Parking, are_predictable
from capsim.scheduling.plugins import Extender, ExtenderError, NodeByNode, Predicate, VectorPredicate, VectorPrioritizer
from capsim.scheduling.pods import SCHEDULED, Pod
from capsim.scheduling.preemption import Preemption, awaits_victims
from capsim.scheduling.queues import FifoQueue, Queue
from capsim.scheduling.shortlist import Filters, Shortlist
from capsim.scheduling.topology import barring

log = logging.getLogger(__name__)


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
        self._filters = Filters([one if isinstance(one, VectorPredicate) else NodeByNode(one) for one in predicates])
        self._extenders = list(extenders)
        self._scorers: list[VectorPrioritizer | Extender] = [*prioritizers, *self._extenders]
        for scorer in self._scorers:
            _check_scorer(scorer)
        self._preemption, self._pass_over = Preemption(self._filters) if preemption else None, pass_over
        self._may_park = are_predictable(self._filters.predicates) and not any(one.filter for one in self._extenders)
        self._parking: Parking | None = None
        self._doomed: set[Pod] = set()
        self._scored_choices = 0
        self._wants_a_turn = False

    def schedule(self, clock: float, queue: Queue, nodes: Sequence[Node], node_infos: NodeTable) -> list[Decision]:
        decisions: list[Decision] = []
        self._wants_a_turn, self._doomed, position = False, set(), 0
        if self._parking and self._parking.serves(queue):
            self._parking.review(node_infos)
        else:
            self._parking = None
        nominations = dict(queue.nominations)
        while (found := self._parking.next_to_try(position) if self._parking else position) < len(queue):
            if found > position and not self._pass_over:
                break
            pod = queue.at(position := found)
            if not (self._parking and self._parking.admit(pod, clock, self._may_preempt(pod))):
                made = self._attempt(pod, clock, queue, node_infos)
                decisions += made
                if self._parking and made and pod.key not in queue:
                    decisions += self._bind_alike(pod, position, clock, queue, node_infos)
                if is_renominated := queue.nominations != nominations:  # which may free room for pods further ahead
                    self._wants_a_turn, nominations = True, dict(queue.nominations)
                if self._parking and (made or is_renominated):
                    self._parking.review(node_infos)
            if pod.key in queue:
                if not self._pass_over:
                    break
                position += 1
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
        if len(rows := found.passed.nonzero()[0]):
            return [self._bind(pod, rows, clock, queue, nodes)]
        pod.status.set_condition(SCHEDULED, False, clock, "Unschedulable", message := found.message())
        is_local = self._may_park and not (pod.terms.required or barring(pod, nodes))
        is_awaiting = awaits_victims(pod, nodes)
        preempts = self._may_preempt(pod) and not is_awaiting
        preemption = self._preemption if preempts else None
        if preemption and (room := preemption.make_room(pod, nodes, queue, found.curable(), self._doomed, is_local)):
            host, victims = room
            queue.mark(pod.key, 0)
            self._doomed.update(victims)
            return [Delete(victim.namespace, victim.name, host) for victim in victims]
        # A nominee is woken by what happens on its node, so nothing beyond that node may matter to its own room.
        if self._may_park and (not is_awaiting or (is_local and pod.key in queue.nominations)):
            self._parking = self._parking or Parking(self._filters, queue, nodes)
            self._parking.park(pod, preempts, message)
        return []

    def _bind(self, pod: Pod, rows: Rows, clock: float, queue: Queue, nodes: NodeTable) -> Bind:
        info = nodes.infos[self._choose(pod, nodes, rows)]
        queue.delete(pod.key)
        pod.status.set_condition(SCHEDULED, True, clock)
        nodes.put(info.with_pod(pod))
        return Bind(pod, ScheduleResult(info.name, len(nodes), len(rows)))

    def _bind_alike(self, first: Pod, position: int, clock: float, queue: Queue, nodes: NodeTable) -> Iterator[Bind]:
        """The replicas that are next in line, for as long as they fit. The parking is then reviewed once for all."""
        while position < len(queue) and (pod := queue.at(position)).shape == first.shape:
            if not len(rows := self._filter(pod, nodes, queue).passed.nonzero()[0]):
                return
            yield self._bind(pod, rows, clock, queue, nodes)

    def _may_preempt(self, pod: Pod) -> bool:
        return self._preemption is not None and pod.spec.preemption_policy != "Never"

    def _filter(self, pod: Pod, nodes: NodeTable, queue: Queue) -> Shortlist:
        found = self._filters.shortlist(pod, nodes, queue)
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
        tied = rows[totals == totals[totals.argmax()]]
        turn, self._scored_choices = self._scored_choices % len(tied), self._scored_choices + 1
        return int(tied[turn])

    def _totals(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers:
        totals = np.zeros(len(rows), np.int64)
        alike = 0
        for scorer in self._scorers:
            if isinstance(scores := scorer.scores(pod, nodes, rows), int):
                alike += scorer.weight * scores
            else:
                totals += scores if scorer.weight == 1 else scorer.weight * scores
        return totals + alike


def _check_scorer(scorer: object) -> None:
    name = getattr(scorer, "name", None) or getattr(scorer, "__name__", type(scorer).__name__)
    if not isinstance(scorer, VectorPrioritizer | Extender):
        raise CapsimError(f"{name} is no prioritizer or extender. Wrap a function as Prioritizer(name, function).")
    if not isinstance(scorer.weight, Integral):
        raise CapsimError(f"{name} has a weight of {scorer.weight!r}. Scale the weights up to whole numbers.")
