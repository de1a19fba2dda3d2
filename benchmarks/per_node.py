"""The `kube` profile's rules again, as a user would write them: plain Python, one node a call."""

import math

from capsim.kube.labels import Taint
from capsim.scheduling import GenericScheduler, Incurable, NodeInfo, Pod, Prioritizer

FITS = (True, ())
CORDON = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")


def tolerates(pod: Pod, taint: Taint) -> bool:
    return any(toleration.tolerates(taint) for toleration in pod.spec.tolerations)


def schedulable(pod: Pod, info: NodeInfo):
    if not info.node.ready:
        return False, [Incurable("node(s) were not ready")]
    if info.node.unschedulable and not tolerates(pod, CORDON):
        return False, [Incurable("node(s) were unschedulable")]
    return FITS


def taints_tolerated(pod: Pod, info: NodeInfo):
    for taint in info.node.taints:
        if taint.effect != "PreferNoSchedule" and not tolerates(pod, taint):
            return False, [Incurable(f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}")]
    return FITS


def general(pod: Pod, info: NodeInfo):
    node, spec = info.node, pod.spec
    reasons = [f"Insufficient {resource}" for resource in info.lacks(pod.requests)]
    if len(info.pods) >= node.max_pods:
        reasons.append("Too many pods")
    if spec.node_name and spec.node_name != node.name:
        reasons.append(Incurable("node(s) didn't match the requested node name"))
    if pod.host_ports and any(a.clashes(b) for a in pod.host_ports for other in info.pods for b in other.host_ports):
        reasons.append("node(s) didn't have free ports for the requested pod ports")
    if pod.selection:
        required = spec.affinity.node_affinity.required
        matches = not required or any(term.matches(node.name, node.labels) for term in required.node_selector_terms)
        if not (matches and spec.node_selector.items() <= node.labels.items()):
            reasons.append(Incurable("node(s) didn't match Pod's node affinity/selector"))
    return not reasons, reasons


def disliked_taints(pod: Pod, info: NodeInfo) -> int:
    count = 0
    for taint in info.node.taints:
        count += taint.effect == "PreferNoSchedule" and not tolerates(pod, taint)
    return count


def preferred_terms(pod: Pod, info: NodeInfo) -> int:
    weight = 0
    for term in pod.spec.affinity.node_affinity.preferred:
        weight += term.weight * term.preference.matches(info.name, info.node.labels)
    return weight


def share_of_the_highest(pod: Pod, scores: list[int]) -> list[int]:
    highest = max(scores)
    return [100 * score // highest for score in scores] if highest else scores


def fewest_first(pod: Pod, scores: list[int]) -> list[int]:
    return [100 - score for score in share_of_the_highest(pod, scores)]


def least_allocated(pod: Pod, info: NodeInfo) -> int:
    total = count = 0
    for resource in ("cpu", "memory"):
        if allocatable := info.node.allocatable.get(resource):
            left = allocatable - info.scored[resource] - pod.scored_requests[resource]
            total += left * 100 // allocatable if left > 0 else 0
            count += 1
    return total // count if count else 0


def balanced_allocation(pod: Pod, info: NodeInfo) -> int:
    asked_cpu, asked_memory = pod.requests.get("cpu", 0), pod.requests.get("memory", 0)
    if not (asked_cpu or asked_memory):
        return 0
    cpu, memory = info.node.allocatable.get("cpu"), info.node.allocatable.get("memory")
    if not (cpu and memory):
        return 100
    cpu_share = min((cpu - info.free["cpu"] + asked_cpu) / cpu, 1)
    memory_share = min((memory - info.free["memory"] + asked_memory) / memory, 1)
    return math.floor((1 - abs(cpu_share - memory_share) / 2) * 100)


def per_node_kube() -> GenericScheduler:
    """Less spreading and pod affinity, which need all nodes at once. The pods here have neither, and no owner."""
    prioritizers = [
        Prioritizer("TaintToleration", disliked_taints, fewest_first, weight=3),
        Prioritizer("NodeAffinity", preferred_terms, share_of_the_highest, weight=2),
        Prioritizer("LeastAllocated", least_allocated),
        Prioritizer("BalancedAllocation", balanced_allocation),
    ]
    return GenericScheduler([schedulable, taints_tolerated, general], prioritizers, preemption=True, pass_over=True)
