"""The built-in scores. The order of the integer and float operations is upstream's."""

import math
from abc import abstractmethod

import numpy as np

from capsim.control.maintenance import judge
from capsim.kube.resources import CPU, MEMORY
from capsim.scheduling.node_table import Integers, NodeTable, Rows
from capsim.scheduling.plugins import VectorPrioritizer
from capsim.scheduling.pods import Pod, State
from capsim.scheduling.predicates import maint_judgements, selected, untolerated

_SCORED = (CPU, MEMORY)
_ZONE = "topology.kubernetes.io/zone"
_HOST_SKEW, _ZONE_SKEW = 3, 5
"""systemDefaultConstraints, in pkg/scheduler/framework/plugins/podtopologyspread/plugin.go."""


class _ByShare(VectorPrioritizer):
    """The floored mean of a percentage, over those of CPU and memory that the node has."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers:
        cpu, memory = (self._counted(*_load(pod, nodes, r)) * 100 // _divisor(nodes, r) for r in _SCORED)
        scores: Integers = ((cpu + memory) >> _has_both(nodes))[rows]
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
        if not any(pod.requests.get(resource) for resource in _SCORED):
            return 0
        cpu, memory = (
            np.minimum((nodes.allocatable(r) - nodes.free(r) + pod.requests.get(r, 0)) / _divisor(nodes, r), 1)
            for r in _SCORED
        )
        deviation = np.abs(cpu - memory) / 2 * _has_both(nodes)
        scores: Integers = ((1 - deviation[rows]) * 100).astype(np.int64)
        return scores


class LeastRequested(VectorPrioritizer):
    """As in k8s-cluster-simulator: 0 to 10."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers:
        total = np.zeros(len(nodes), np.int64)
        for resource in _SCORED:
            requested, allocatable = _load(pod, nodes, resource)
            total += np.maximum(allocatable - requested, 0) * 10 // _divisor(nodes, resource)
        return total[rows] // 2


class BalancedResourceAllocation(VectorPrioritizer):
    """As in k8s-cluster-simulator: 0 to 10, and 0 for a node that the pod would fill."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers:
        cpu, memory = (_load(pod, nodes, resource)[0] / _divisor(nodes, resource) for resource in _SCORED)
        has_room = (cpu < 1) & (memory < 1) & _has_both(nodes)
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

        def weights() -> Integers:
            matched = ([one for one in preferred if one.preference.matches(n.name, n.labels)] for n in nodes.nodes)
            return np.array([sum(one.weight for one in terms) for terms in matched], np.int64)

        return _share_of_the_highest(nodes.fact(preferred, weights)[rows])


class DefaultTopologySpread(VectorPrioritizer):
    """PodTopologySpread's default constraints: fewer replicas of the same controller on the host and in its zone."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers | int:
        if pod.owner is None:
            return 0
        siblings = np.array([sum(_is_sibling(pod, other) for other in info.pods) for info in nodes.infos])
        crowding = siblings * math.log(len(rows) + 2) + (_HOST_SKEW - 1)
        zones = len({nodes.nodes[row].labels.get(_ZONE, "") for row in rows})
        for members in nodes.groups(_ZONE, lambda node: node.labels.get(_ZONE)).values():
            in_zone = siblings[members & selected(pod, nodes)].sum()
            crowding[members] += in_zone * math.log(zones + 2) + (_ZONE_SKEW - 1)
        rounded = np.floor(crowding[rows] + 0.5).astype(np.int64)
        scores: Integers = 100 * (rounded.max() + rounded.min() - rounded) // rounded.max()
        return scores


class MaintScore(VectorPrioritizer):
    """0 to 100."""

    def scores(self, pod: Pod, nodes: NodeTable, rows: Rows) -> Integers:
        scores = np.full(len(nodes), judge(None, nodes.clock).score, np.int64)
        for judgement, members in maint_judgements(nodes):
            scores[members] = judgement.score
        return scores[rows]


def _load(pod: Pod, nodes: NodeTable, resource: str) -> tuple[Integers, Integers]:
    return nodes.scored(resource) + pod.scored_requests[resource], nodes.allocatable(resource)


def _divisor(nodes: NodeTable, resource: str) -> Integers:
    return nodes.fact(("divisor", resource), lambda: np.maximum(nodes.allocatable(resource), 1))


def _has_both(nodes: NodeTable) -> Integers:
    return nodes.fact("has both", lambda: np.sign(nodes.allocatable(CPU)) * np.sign(nodes.allocatable(MEMORY)))


def _is_sibling(pod: Pod, other: Pod) -> bool:
    return other.owner == pod.owner and other.status.state is not State.TERMINATING


def _share_of_the_highest(counts: Integers) -> Integers:
    return 100 * counts // max(int(counts.max()), 1)
