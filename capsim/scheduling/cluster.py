"""The state of a cluster and what each event does to it: the API server and the kubelets, with no clock."""

import heapq
import itertools
import logging
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from capsim.errors import CapsimError, InputError
from capsim.kube.labels import Taint
from capsim.scheduling import events
from capsim.scheduling.budgets import Budgets
from capsim.scheduling.events import Scheduler
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import NodeTable
from capsim.scheduling.nodes import Node
from capsim.scheduling.pods import EVICTED, NODE_LOST, OVER_CAPACITY, PREEMPTED, SCHEDULED, Pod, PodStatus, State
from capsim.scheduling.queues import Queue

log = logging.getLogger(__name__)

Watcher = Callable[[float, str, NodeInfo | None], None]
"""Told the exact time whenever a node or its pods change, with its name and what it now is. None once removed."""
_KILLED = 137
_UID_PREFIX = "00000000-0000-0000-0000-"
_EVICTION_RETRY = 5
"""Seconds, as in `kubectl drain`."""


class SimulatedCluster:
    def __init__(self, nodes: Iterable[Node], queue: Queue, clock: float, watch: Watcher | None = None) -> None:
        self.queue = queue
        self.pods: dict[str, Pod] = {}
        """The latest pod with each key."""
        self.history: list[Pod] = []
        """Every pod, in order of submission."""
        self.failed: tuple[Pod, ...] = ()
        """Those that stay in the metrics until they are deleted."""
        self.last_change = clock
        self.budgets = Budgets()
        self.on_move: Callable[[Pod], None] = lambda pod: None
        """Told of each pod that is bound, and of each that then starts terminating or fails."""
        self.touched: dict[str, None] = {}
        """The nodes that have changed, or whose pods have, since whoever follows them last emptied this."""
        self._draining: dict[str, float] = {}
        """When each node's evictions were last refused."""
        self._expired = clock
        self._infos: dict[str, NodeInfo] = {}
        self._table: NodeTable | None = None
        self._watch = watch
        self._due: dict[Pod, float] = {}
        self._departures: list[tuple[float, int, Pod]] = []
        self._tie_break = itertools.count()
        for node in nodes:
            self._add_node(node, clock)

    @property
    def table(self) -> NodeTable:
        if self._table is None:  # built on demand, so that the first nodes cost one build
            self._table = NodeTable(self._infos.values())
            self._table.budgets = self.budgets
        return self._table

    @property
    def next_departure(self) -> float:
        """When a pod next finishes or ends its grace. Infinite if none is on a node."""
        departures = self._departures
        while departures and self._due.get(departures[0][2]) != departures[0][0]:
            heapq.heappop(departures)
        return departures[0][0] if departures else math.inf

    @property
    def next_eviction(self) -> float:
        """When a drain that a budget holds up is next tried. Infinite while every try would be refused."""
        return min(map(self._next_try, self._draining), default=math.inf)

    @property
    def held_up(self) -> dict[str, list[str]]:
        """By node, the budgets that its drain waits for."""
        running = {n: [p for p in self._infos[n].pods if p.status.state is State.RUNNING] for n in self._draining}
        found = {node: sorted({key for pod in pods for key in self.budgets.of(pod)}) for node, pods in running.items()}
        return {node: keys for node, keys in found.items() if keys}

    def info(self, node: str) -> NodeInfo | None:
        return self._infos.get(node)

    def expire(self, clock: float) -> None:
        """Free what has finished by now, each at its own time."""
        while (due := self.next_departure) <= clock:
            pod = self._departures[0][2]
            if pod.status.state is State.TERMINATING:
                self._release(pod, State.DELETED, due)
            else:
                self._exit(pod, pod.exit_code, due)
        for node in [node for node in self._draining if self._next_try(node) <= clock]:
            self._drain(node, clock)
        self._expired = clock

    def evict(self, pod: Pod, clock: float) -> bool:
        """As the eviction API does. Whether its budget allowed it."""
        if is_allowed := self.budgets.allow_eviction(pod, clock):
            self._delete(pod, clock, EVICTED)
        return is_allowed

    def set_taints(self, node: str, taints: tuple[Taint, ...], clock: float) -> None:
        info = self._infos[node]
        self._put(info._replace(node=replace(info.node, taints=taints)), clock)

    def schedule(self, scheduler: Scheduler, clock: float) -> bool:
        """Give the scheduler its turn. Whether it bound or deleted a pod."""
        view = self.table.copy()
        view.clock, acted = clock, False
        for decision in list(scheduler.schedule(clock, self.queue, view.nodes, view)):
            log.debug("%s", decision)
            if isinstance(decision, events.Bind):
                self._bind(decision.pod, decision.result.host, clock)
                acted = True
            elif isinstance(decision, events.Delete):
                acted |= self._preempt(decision, clock)
            else:
                raise CapsimError(f"The scheduler returned {decision!r:.100}. It may return only Bind and Delete.")
        return acted

    def apply(self, event: events.Event, clock: float) -> None:
        log.debug("%s", event)
        self.last_change = clock
        match event:
            case events.Submit(pod):
                self._submit(pod, clock)
            case events.Update(namespace, name, pod):
                self._update(f"{namespace}/{name}", pod)
            case events.Delete():
                if known := self._known(event):
                    self.budgets.forget(known)
                    self._delete(known, clock, grace=event.grace)
            case events.FailPod():
                if (known := self._known(event)) and known.status.state is State.RUNNING:
                    self._exit(known, event.exit_code or 1, clock)
                elif known:
                    log.warning("Pod %s cannot fail, since it is %s.", known.key, known.status.state)
            case events.AddNode(node):
                self._add_node(node, clock)
            case events.AddBudget(budget):
                self.budgets.put(budget, filter(_is_wanted, self.history))
            case _ if isinstance(event, events.NodeEvent):
                self._change_node(event, clock)
            case _:
                raise CapsimError(f"{event!r:.100} is not an event for a cluster. To submit a pod, use Submit(pod).")

    def _known(self, event: events.Delete | events.FailPod) -> Pod | None:
        if (pod := self.pods.get(key := f"{event.namespace}/{event.name}")) is None:
            log.warning("%s names pod %s, which was never submitted.", type(event).__name__, key)
        return pod

    def _submit(self, given: Pod, clock: float) -> None:
        if earlier := self.pods.get(given.key):
            if earlier.status.ended is None:
                raise InputError(f"Pod {given.key} is submitted while it is {earlier.status.state}. Use another name.")
            self._forget_failure(earlier)
        pod = given.admitted(f"{_UID_PREFIX}{len(self.history) + 1:012x}", clock, PodStatus())
        self.pods[pod.key] = pod
        self.history.append(pod)
        self.queue.push(pod)
        self.budgets.count(pod)

    def _update(self, key: str, given: Pod) -> None:
        old = self.pods.get(key, given)
        if not self.queue.update(key, new := given.admitted(old.uid, old.created, old.status)):
            log.warning("Update names pod %s, which is not in the queue.", key)
            return
        self.pods[key] = self.history[int(old.uid.removeprefix(_UID_PREFIX), 16) - 1] = new
        new.status.enter(State.QUEUED)
        self.budgets.forget(old)
        self.budgets.count(new)

    def _delete(self, pod: Pod, clock: float, reason: str = "", grace: float | None = None) -> None:
        status = pod.status
        if status.state is State.QUEUED:
            self.queue.delete(pod.key)
            status.deleted = status.ended = clock
            status.enter(State.DELETED)
        elif status.state is State.RUNNING:
            status.deleted, status.reason = clock, reason
            status.enter(State.TERMINATING)
            self.touched[status.node or ""] = None
            self._expect(pod, clock + (pod.spec.termination_grace_period_seconds if grace is None else grace))
            self.table.put(self._infos[status.node or ""])
            self._moved(pod)
        elif status.state is State.TERMINATING and grace is not None:
            self._expect(pod, min(self._due[pod], clock + grace))
        elif status.state is State.FAILED:
            self._forget_failure(pod)

    def _preempt(self, event: events.Delete, clock: float) -> bool:
        if (pod := self._known(event)) is None:
            return False
        if pod.status.node is None or event.node not in (None, pod.status.node):
            raise CapsimError(f"The scheduler deleted pod {pod.key}, which is not on {event.node or 'a node'}.")
        was_running = pod.status.state is State.RUNNING
        self._delete(pod, clock, PREEMPTED, event.grace)
        if was_running:
            self.last_change = clock
        return was_running

    def _bind(self, pod: Pod, host: str, clock: float) -> None:
        status, info = pod.status, self._infos.get(host)
        if info is None:
            raise CapsimError(f"The scheduler bound pod {pod.key} to '{host}', and there is no such node.")
        if self.pods.get(pod.key) is not pod or status.state is not State.QUEUED or pod.key in self.queue:
            raise CapsimError(f"The scheduler bound pod {pod.key} without taking it from the queue. Pop it first.")
        status.node, status.bound, self.last_change = host, clock, clock
        status.set_condition(SCHEDULED, True, clock)
        if refusal := _refusal(info, pod):
            status.ended, (status.reason, status.message) = clock, refusal
            status.enter(State.FAILED)
            self.failed += (pod,)
            self._moved(pod)
            return
        status.enter(State.RUNNING)
        for condition in ("Initialized", "Ready"):
            status.set_condition(condition, True, clock)
        self._put(info.with_pod(pod), clock)
        self._expect(pod, clock + pod.run_time)
        self._moved(pod)

    def _exit(self, pod: Pod, code: int, clock: float, reason: str = "Error", message: str = "") -> None:
        status = pod.status
        status.exit_code = code
        status.set_condition("Ready", False, clock, "PodFailed" if code else "PodCompleted")
        if code:
            status.reason, status.message = reason, message or f"The container exited with code {code}."
            self.failed += (pod,)
        self._release(pod, State.FAILED if code else State.SUCCEEDED, clock)
        if code:
            self._moved(pod)
        else:
            self.budgets.forget(pod)

    def _moved(self, pod: Pod) -> None:
        self.budgets.follow(pod)
        self.on_move(pod)

    def _release(self, pod: Pod, state: State, clock: float) -> None:
        del self._due[pod]
        pod.status.ended = self.last_change = clock
        pod.status.enter(state)
        self._put(self._infos[pod.status.node or ""].without_pod(pod), clock)

    def _expect(self, pod: Pod, due: float) -> None:
        self._due[pod] = due
        heapq.heappush(self._departures, (due, next(self._tie_break), pod))

    def _forget_failure(self, pod: Pod) -> None:
        self.failed = tuple(other for other in self.failed if other is not pod)

    def _add_node(self, node: Node, clock: float) -> None:
        if node.name in self._infos:
            raise InputError(f"There is already a node named '{node.name}'. Give the new one another name.")
        self._put(NodeInfo.empty(replace(node, since=clock)), clock)

    def _change_node(self, event: events.NodeEvent, clock: float) -> None:
        if (info := self._infos.get(event.node)) is None:
            raise InputError(f"{type(event).__name__} names node '{event.node}', and there is no such node.")
        changes: dict[str, Any]
        match event:
            case events.Annotate():
                merged = {**info.node.annotations, **event.annotations}
                changes = {"annotations": {key: value for key, value in merged.items() if value is not None}}
            case events.Cordon() | events.Uncordon() | events.Drain():
                changes = {"unschedulable": not isinstance(event, events.Uncordon)}
            case _:
                ready = isinstance(event, events.RecoverNode)
                changes = {"ready": ready, "since": clock} if ready != info.node.ready else {}
        node = replace(info.node, **changes)
        self._put(info._replace(node=node), clock)
        if isinstance(event, events.Drain):
            self._drain(node.name, clock)
        elif not (node.ready and node.unschedulable):
            self._draining.pop(node.name, None)
        for pod in () if node.ready else info.pods:
            if pod.status.state is State.TERMINATING:
                self._release(pod, State.DELETED, clock)
            else:
                self._exit(pod, _KILLED, clock, NODE_LOST, f"Node {node.name} went down.")
        if isinstance(event, events.RemoveNode):
            self._table = self.table.without_node(node.name)
            del self._infos[node.name]
            if self._watch:
                self._watch(clock, node.name, None)

    def _drain(self, node: str, clock: float) -> None:
        self._draining.pop(node, None)
        if [pod for pod in self._infos[node].pods if not self.evict(pod, clock)]:
            self._draining[node] = clock

    def _next_try(self, node: str) -> float:
        """The tries that must fail are left out, so that a drain which is blocked for good keeps no clock going."""
        last = self._draining[node]
        due = last + _EVICTION_RETRY * (max(self._expired - last, 0) // _EVICTION_RETRY + 1)
        running = [pod for pod in self._infos[node].pods if pod.status.state is State.RUNNING]
        if not running:
            return math.inf
        if any(self.budgets.allow_eviction(pod, due) for pod in running):
            return due
        ready = self.budgets.next_ready(due)
        return ready if ready == math.inf else due + _EVICTION_RETRY * math.ceil((ready - due) / _EVICTION_RETRY)

    def _put(self, info: NodeInfo, clock: float) -> None:
        old, self._infos[info.name] = self._infos.get(info.name), info
        self.touched[info.name] = None
        if self._table is not None:
            if old and old.node is info.node:
                self._table.put(info)
            else:
                self._table = self._table.with_node(info)
        if self._watch:
            self._watch(clock, info.name, info)


def _is_wanted(pod: Pod) -> bool:
    """By its controller: it is alive, or was lost by no doing of the controller's."""
    return pod.status.state in (State.QUEUED, State.RUNNING) or bool(pod.status.reason)


def _refusal(info: NodeInfo, pod: Pod) -> tuple[str, str] | None:
    """The reason and the message with which a kubelet turns down a pod that was bound to it."""
    if not info.node.ready:
        return NODE_LOST, f"Node {info.name} is down."
    lacking = info.lacks(pod.requests)
    most = info.node.max_pods
    if len(info.pods) >= most and sum(other.status.state is State.RUNNING for other in info.pods) >= most:
        lacking.append("pods")
    return (OVER_CAPACITY, f"Node {info.name} has no room for it: out of {', '.join(lacking)}.") if lacking else None
