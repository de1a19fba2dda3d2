"""The built-in scores. The order of the integer and float operations is upstream's."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from capsim.control.maintenance import judge
from capsim.kube.placement import HOSTNAME, ZONE
from capsim.kube.resources import CPU, MEMORY
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import Integers, NodeTable, Rows
from capsim.scheduling.nodes import Node
from capsim.scheduling.plugins import VectorPrioritizer
from capsim.scheduling.pods import Pod, State
from capsim.scheduling.predicates import maint_judgements, untolerated
from capsim.scheduling.terms import PodSelector, Spread
from capsim.scheduling.topology import Domains, around, holding, included, matching, staying

_SCORED = (CPU, MEMORY)
_SYSTEM_DEFAULTS = (Spread(PodSelector(), HOSTNAME, 3), Spread(PodSelector(), ZONE, 5))
"""systemDefaultConstraints, in pkg/scheduler/framework/plugins/podtopologyspread/plugin.go."""


class _ByShare(VectorPrioritizer):
    """The floored mean of a percentage, over those of CPU and memory that the node has."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers:
        sizes, has_both = _sizes(nodes)
        cpu, memory = [self._counted(_load(pod, nodes, r), size) * 100 // divisor for r, size, divisor in sizes]
        scores: Integers = ((cpu + memory) >> has_both)[rows]
        return scores

    @abstractmethod
    def _counted(self, requested: Integers, allocatable: Integers) -> Integers: ...


class LeastAllocated(_ByShare):
    """NodeResourcesFit as kube-scheduler has it by default: 0 to 100."""

    def _counted(self, requested: Integers, allocatable: Integers) -> Integers:
        return allocatable - np.minimum(requested, allocatable)


class MostAllocated(_ByShare):
    """NodeResourcesFit with the strategy that packs: 0 to 100."""

    def _counted(self, requested: Integers, allocatable: Integers) -> Integers:
        return np.minimum(requested, allocatable)


class BalancedAllocation(VectorPrioritizer):
    """NodeResourcesBalancedAllocation of Kubernetes 1.34, on real requests: 50 to 100."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers | int:
        if not (pod.requests.get(CPU) or pod.requests.get(MEMORY)):
            return 0
        sizes, has_both = _sizes(nodes)
        cpu, memory = [
            np.minimum((size - nodes.free(r) + pod.requests.get(r, 0)) / divisor, 1.0) for r, size, divisor in sizes
        ]
        deviation = np.abs(cpu - memory) / 2 * has_both
        scores: Integers = ((1 - deviation[rows]) * 100).astype(np.int64)
        return scores


class LeastRequested(VectorPrioritizer):
    """As in k8s-cluster-simulator: 0 to 10."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers:
        total = np.zeros(len(nodes), np.int64)
        for resource, size, divisor in _sizes(nodes)[0]:
            total += np.maximum(size - _load(pod, nodes, resource), 0) * 10 // divisor
        return total[rows] // 2


class BalancedResourceAllocation(VectorPrioritizer):
    """As in k8s-cluster-simulator: 0 to 10, and 0 for a node that the pod would fill."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers:
        sizes, has_both = _sizes(nodes)
        cpu, memory = (_load(pod, nodes, resource) / divisor for resource, _, divisor in sizes)
        has_room = (cpu < 1) & (memory < 1) & has_both
        scores: Integers = ((1 - np.abs(cpu - memory)) * 10 * has_room).astype(np.int64)[rows]
        return scores


class TaintToleration(VectorPrioritizer):
    """Fewer untolerated PreferNoSchedule taints are better: 0 to 100 among the nodes that passed."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers | int:
        if not (groups := nodes.groups("taints", lambda node: node.taints)):
            return 100
        counts = np.zeros(len(nodes), np.int64)
        for taints, members in groups.items():
            counts[members] = sum(taint.effect == "PreferNoSchedule" for taint in untolerated(pod, taints))
        return 100 - _share_of_the_highest(counts[rows])


class PreferredAffinity(VectorPrioritizer):
    """The weights of the preferred terms that a node matches: 0 to 100 among the nodes that passed."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers | int:
        if not (preferred := pod.spec.affinity.node_affinity.preferred):
            return 0

        def weight(node: Node) -> int:
            return sum(one.weight for one in preferred if one.preference.matches(node.name, node.labels))

        return _share_of_the_highest(nodes.node_column(preferred, weight)[rows])


class PreferredPodAffinity(VectorPrioritizer):
    """InterPodAffinity: its preferred terms, and other pods' terms that match it. 0 to 100 among those that passed."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers | int:
        counts = [(term, partial(matching, (term.selector,))) for term in pod.terms.preferred]
        counts += [(term, partial(holding, term)) for term in nodes.terms.matching(pod) if term.weight]
        if not counts:
            return 0
        pull = np.sum([term.weight * around(nodes, term, count)[rows] for term, count in counts], axis=0)
        scores: Integers = (100 * ((pull - pull.min()) / max(pull.max() - pull.min(), 1))).astype(np.int64)
        return scores


class TopologySpread(VectorPrioritizer):
    """A pod's own constraints that say ScheduleAnyway: up to 100, and 0 for a node that lacks one of their keys."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers | int:
        if not (constraints := pod.terms.preferred_spread):
            return 0
        has_keys = np.all([Domains.of(nodes, one.topology_key).has_key[rows] for one in constraints], axis=0)
        scores = np.zeros(len(rows), np.int64)
        if has_keys.any():
            counts = [staying(one.selector, nodes) for one in constraints]
            scores[has_keys] = _evenness(pod, nodes, rows[has_keys], constraints, counts, constraints)
        return scores


class DefaultTopologySpread(VectorPrioritizer):
    """For a pod with no constraints of its own: fewer replicas of the same controller on the host and in its zone."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers | int:
        if (owner := pod.owner) is None or pod.spec.topology_spread_constraints:
            return 0
        siblings = nodes.column(("siblings", owner), partial(_siblings, owner))
        return _evenness(pod, nodes, rows, _SYSTEM_DEFAULTS, (siblings, siblings), ())


class MaintScore(VectorPrioritizer):
    """0 to 100."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers:
        scores = np.full(len(nodes), judge(None, nodes.clock).score, np.int64)
        for judgement, members in maint_judgements(nodes):
            scores[members] = judgement.score
        return scores[rows]


def _load(pod: Pod, nodes: NodeTable, resource: str) -> Integers:
    return nodes.scored(resource) + pod.scored_requests[resource]


def _sizes(nodes: NodeTable) -> tuple[list[tuple[str, Integers, Integers]], Integers]:
    """CPU and memory, each with what is allocatable and that as a divisor. Then 1 for a node that has both."""

    def work_out() -> tuple[list[tuple[str, Integers, Integers]], Integers]:
        cpu, memory = map(nodes.allocatable, _SCORED)
        return [(CPU, cpu, np.maximum(cpu, 1)), (MEMORY, memory, np.maximum(memory, 1))], np.sign(cpu) * np.sign(memory)

    return nodes.fact("sizes", work_out)


def _siblings(owner: str, info: NodeInfo) -> int:
    if owner not in info.tags:
        return 0
    return len([pod for pod in info.pods if pod.owner == owner and pod.status.state is not State.TERMINATING])


def _evenness(
    pod: Pod,
    nodes: NodeTable,
    rows: Rows,
    constraints: Sequence[Spread],
    counts: Sequence[Integers],
    with_keys: Sequence[Spread],
) -> Integers | int:
    """A pod weighs more where there are more domains to choose from."""
    crowding: Any = 0.0
    for spread, count in zip(constraints, counts, strict=True):
        if spread.topology_key == HOSTNAME:
            crowding = crowding + (count[rows] * math.log(len(rows) + 2) + (spread.max_skew - 1))
        elif (domains := Domains.of(nodes, spread.topology_key)).is_used:
            totals = np.bincount(domains.numbers, count * included(pod, nodes, spread, with_keys))
            numbers = domains.numbers[rows]
            weight = math.log(np.count_nonzero(np.bincount(numbers)) + 2)
            crowding = crowding + (totals * weight + (spread.max_skew - 1))[numbers] * domains.has_key[rows]
    rounded: Integers = (crowding + 0.5).astype(np.int64)
    most, least = int(rounded[rounded.argmax()]), int(rounded[rounded.argmin()])
    return (most + least - rounded) * 100 // most if most else 100


def _share_of_the_highest(counts: Integers) -> Integers:
    return 100 * counts // max(int(counts.max()), 1)
