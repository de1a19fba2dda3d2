"""Room for a pod by deleting pods of lower priority, as kube-scheduler's DefaultPreemption chooses them."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import Mask, NodeTable
from capsim.scheduling.pods import Pod, State
from capsim.scheduling.queues import Queue
from capsim.scheduling.shortlist import Filters


class _Trial(NamedTuple):
    """All that decides a node's victims, where no predicate looks beyond the node."""

    shape: str
    info: NodeInfo
    rivals: list[Pod]
    lesser: list[Pod]
    """In the order in which they are spared."""


class Preemption:
    def __init__(self, filters: Filters) -> None:
        self._filters = filters
        self._known: dict[str, tuple[_Trial, list[Pod]]] = {}

    def make_room(
        self, pod: Pod, nodes: NodeTable, queue: Queue, curable: Mask, doomed: Collection[Pod], is_local: bool
    ) -> tuple[str, list[Pod]] | None:
        """The node for which it is nominated, and the victims. `doomed` are those of this turn so far."""
        rows = np.flatnonzero(curable & (nodes.lowest_priority < pod.priority)).tolist()
        lesser, violating = _in_order_of_reprieve(pod, nodes, rows, doomed)
        victims = self._victims(pod, nodes, queue, lesser, is_local) if lesser else {}
        if not victims:
            queue.nominate(pod, None)  # room that it can no longer get must not be kept from others
            return None
        row = min(victims, key=lambda row: (len(violating.intersection(victims[row])), *_harm(victims[row]), row))
        host = nodes.nodes[row].name
        queue.nominate(pod, host)
        for other in queue.nominees(host):
            if other.priority < pod.priority:
                queue.nominate(other, None)
        return host, victims[row]

    def _victims(
        self, pod: Pod, nodes: NodeTable, queue: Queue, lesser: Mapping[int, list[Pod]], is_local: bool
    ) -> dict[int, list[Pod]]:
        """By row, for the nodes that have any. Like pods in a row pay only for the nodes that have changed."""
        victims, trials = {}, {}
        for row, others in lesser.items():
            info = nodes.infos[row]
            trial, known = _Trial(pod.shape, info, queue.rivals(pod, info.name), others), self._known.get(info.name)
            if is_local and known and known[0] == trial:
                victims[row] = known[1]
            else:
                trials[row] = trial
        for row, found in self._try(pod, nodes, queue, trials).items() if trials else ():
            victims[row] = found
            self._known[nodes.nodes[row].name] = trials[row], found
        return {row: found for row, found in victims.items() if found}

    def _try(self, pod: Pod, nodes: NodeTable, queue: Queue, trials: Mapping[int, _Trial]) -> dict[int, list[Pod]]:
        """All nodes take back one pod a round, so that each round is one filter."""

        def fit(rows: Collection[int]) -> Mask:
            return self._filters.shortlist(pod, dry_run, queue, dry_run.mask(list(rows))).passed

        dry_run = nodes.dry_run()
        for trial in trials.values():
            dry_run.put(trial.info.without_pods_below(pod.priority))
        left = {row: trials[row].lesser[::-1] for row in np.flatnonzero(fit(trials)).tolist()}
        victims: dict[int, list[Pod]] = {row: [] for row in trials}
        while returning := {row: others.pop() for row, others in left.items() if others}:
            before = dry_run.infos.copy()
            for row, other in returning.items():
                dry_run.put(before[row].with_pod(other, nodes.infos[row].pods[other]))
            still_fits = fit(returning)
            for row, other in returning.items():
                if not still_fits[row]:
                    dry_run.put(before[row])
                    victims[row].append(other)
        return victims


def awaits_victims(pod: Pod, nodes: NodeTable) -> bool:
    info = nodes.get(pod.status.nominated_node) if pod.status.nominated_node else None
    leaving = (other for other in (info.pods if info else ()) if other.status.state is State.TERMINATING)
    return any(other.priority < pod.priority for other in leaving)


def _in_order_of_reprieve(
    pod: Pod, nodes: NodeTable, rows: list[int], doomed: Collection[Pod]
) -> tuple[dict[int, list[Pod]], set[Pod]]:
    """The pods of lower priority by row, and those of them that a budget has no room for, which are spared first."""
    budgets, lesser, violating = nodes.budgets, {}, set()
    allowed = cache(lambda key: budgets.allowed(key, nodes.clock, doomed)) if budgets else None
    for row in rows:
        lesser[row] = others = [other for other in nodes.infos[row].pods if other.priority < pod.priority]
        others.sort(key=lambda other: -other.priority)  # stable: of equals, the earlier start is spared first
        if allowed:
            taken: dict[str, int] = {}
            for other in others:
                for key in budgets.guarding(other):
                    taken[key] = taken.get(key, 0) + 1
                    if taken[key] > allowed(key):
                        violating.add(other)
            others.sort(key=lambda other: other not in violating)
    return lesser, violating


def _harm(victims: list[Pod]) -> tuple[int, int, int]:
    """The offset keeps a further victim of negative priority from looking like less harm."""
    priorities = [victim.priority for victim in victims]
    return max(priorities), sum(priorities) + 2**31 * len(victims), len(victims)
