"""A scenario's nodes as a cluster of `capsim.scheduling`, whose scheduler places the replicas."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from capsim.control.maintenance import ANNOTATION, format_time
from capsim.errors import CapsimError, blaming
from capsim.scenario.model import Scenario
from capsim.scenario.nodes import Maintenance, requested_millicores
from capsim.scheduling import (
    Annotate,
    Delete,
    Drain,
    Event,
    Pod,
    PriorityQueue,
    State,
    Submit,
    Uncordon,
    create_scheduler,
    make_node,
    make_pod,
)
from capsim.scheduling.cluster import SimulatedCluster
from capsim.sim.placement import RETRY_SECONDS, Turn

_NAMESPACE = "default"


class _NodeChange(NamedTuple):
    time: float
    event: Event


def _timetable(windows: Sequence[Maintenance], epoch: float) -> deque[_NodeChange]:
    """In order of time. The sort is stable, so a node whose windows touch is uncordoned and then drained again."""
    changes: list[_NodeChange] = []
    for _, of_node in groupby(sorted(windows, key=lambda one: (one.node, one.start)), key=lambda one: one.node):
        changes += _of_one_node(list(of_node), epoch)
    return deque(sorted(changes, key=lambda change: change.time))


def _of_one_node(windows: Sequence[Maintenance], epoch: float) -> Iterator[_NodeChange]:
    """A node has one annotation, so a window is not announced until the one before it is over."""
    free_from = -math.inf
    for window in windows:
        node, announcement = window.node, {ANNOTATION: format_time(epoch + window.start)}
        yield _NodeChange(max(window.announced, free_from), Annotate(node, announcement))
        yield _NodeChange(max(window.start, free_from), Drain(node))
        free_from = window.end
        yield _NodeChange(free_from, Annotate(node, {ANNOTATION: None}))
        yield _NodeChange(free_from, Uncordon(node))


class Nodes:
    """A `Placement`. The cluster's clock is the calendar's, as Maint's annotation is."""

    def __init__(self, scenario: Scenario, epoch: float) -> None:
        self._workload, self._epoch = scenario.workload, epoch
        self._scheduler, self._culprit = create_scheduler(scenario.scheduler), f"The scheduler {scenario.scheduler}"
        nodes = [
            make_node(name, {"cpu": group.cpu, "pods": group.pods}, labels=group.labels)
            for group in scenario.nodes
            for name in group.names
        ]
        self._cluster = SimulatedCluster(nodes, PriorityQueue(), epoch)
        self._changes = _timetable(scenario.maintenance, epoch)
        self._waiting: dict[str, Pod] = {}
        self._running: dict[str, Pod] = {}
        self.next_turn = -math.inf

    def add(self, pod: str, now: float) -> None:
        workload = self._workload
        replica = _replica(pod, workload.container, requested_millicores(workload), workload.grace_period)
        self._cluster.apply(Submit(replica), self._epoch + now)
        self._waiting[pod] = self._cluster.pods[replica.key]

    def delete(self, pod: str, now: float) -> None:
        if self._waiting.pop(pod, None) or self._running.pop(pod, None):
            self._cluster.apply(Delete(_NAMESPACE, pod), self._epoch + now)

    def release(self, pod: str, now: float) -> None:
        self._cluster.apply(Delete(_NAMESPACE, pod, grace=0), self._epoch + now)

    def maintain(self, now: float) -> Sequence[str]:
        while self._changes and self._changes[0].time <= now:
            self._cluster.apply(self._changes.popleft().event, self._epoch + now)
        return self._take_evicted()

    def schedule(self, now: float) -> Turn:
        cluster, clock = self._cluster, self._epoch + now
        cluster.expire(clock)
        with blaming(self._culprit):
            acted = cluster.schedule(self._scheduler, clock)
            wanted = self._scheduler.idle_until(clock) - self._epoch
            turn = Turn(self._take_bound(), self._take_evicted()) if acted else Turn({})
            # What it did may let it do more, and an evicted pod's replacement has yet to be offered.
            is_busy = turn.evicted or (acted and self._waiting)
            retry = now + RETRY_SECONDS if is_busy else max(now + RETRY_SECONDS, wanted)
        self.next_turn = min(retry, self._changes[0].time if self._changes else math.inf)
        return turn

    def _take_bound(self) -> dict[str, str]:
        bound = {name: pod.status.node for name, pod in self._waiting.items() if pod.status.node}
        closed = {node.name for node in self._cluster.table.nodes if node.unschedulable}
        for name, node in bound.items():
            self._running[name] = pod = self._waiting.pop(name)
            # On a real cluster the ReplicaSet would replace such a pod, only for the same to happen again.
            if pod.status.state is State.FAILED:
                raise CapsimError(f"{self._culprit} bound {name} to a full node, {node}. Make it check for room.")
            if node in closed:
                raise CapsimError(
                    f"{self._culprit} bound {name} to {node} during its maintenance. "
                    "Make it pass over a node that is unschedulable."
                )
        return bound

    def _take_evicted(self) -> list[str]:
        evicted = [name for name, pod in self._running.items() if pod.status.state is not State.RUNNING]
        for name in evicted:
            del self._running[name]
        return evicted


@lru_cache(maxsize=1024)  # a search makes the same pods in every run, and a manifest is slow to parse
def _replica(name: str, owner: str, millicores: int, grace_period: float) -> Pod:
    """It has an owner, since kube-scheduler spreads the pods of one ReplicaSet apart."""
    metadata = {"namespace": _NAMESPACE, "ownerReferences": [{"kind": "ReplicaSet", "name": owner, "controller": True}]}
    requests = {"cpu": f"{millicores}m"} if millicores else {}
    return make_pod(name, requests, metadata=metadata, terminationGracePeriodSeconds=grace_period)
