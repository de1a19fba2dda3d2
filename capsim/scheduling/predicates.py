"""The built-in predicates, with kube-scheduler's words for each refusal."""

from collections.abc import Iterable, Iterator

from capsim.control.maintenance import ANNOTATION, Judgement, judge
from capsim.kube.labels import Taint
from capsim.kube.resources import GPU
from capsim.scheduling.node_table import Mask, NodeTable
from capsim.scheduling.nodes import Node
from capsim.scheduling.plugins import Incurable, Refusal, VectorPredicate
from capsim.scheduling.pods import Pod

CORDON = Taint.model_construct(key="node.kubernetes.io/unschedulable", effect="NoSchedule")


class NoRoom(str):
    """A reason that a smaller pod, or an emptier node, would not meet."""


class GeneralPredicates(VectorPredicate):
    """Resources and pod count, `nodeName`, host ports, and the node selector with required node affinity."""

    def refusals(self, pod: Pod, nodes: NodeTable, candidates: Mask) -> Iterator[Refusal]:
        yield Refusal(NoRoom("Too many pods"), nodes.pod_room <= 0)
        for resource, amount in pod.requests.items():
            if amount:
                room = nodes.gpu_room if resource == GPU else nodes.free(resource)
                yield Refusal(NoRoom(f"Insufficient {resource}"), room < amount)
        if name := pod.spec.node_name:
            named = nodes.mask([nodes.rows[name]] if name in nodes else [])
            yield Refusal(Incurable("node(s) didn't match the requested node name"), ~named)
        if pod.host_ports:
            taken = nodes.column(pod.host_ports, lambda info: any(_clash(pod, other) for other in info.pods))
            yield Refusal("node(s) didn't have free ports for the requested pod ports", taken > 0)
        if pod.selection:
            yield Refusal(Incurable("node(s) didn't match Pod's node affinity/selector"), ~selected(pod, nodes))


class ToleratesTaints(VectorPredicate):
    def refusals(self, pod: Pod, nodes: NodeTable, candidates: Mask) -> Iterator[Refusal]:
        for taints, members in nodes.groups("taints", lambda node: node.taints).items():
            if barring := [taint for taint in untolerated(pod, taints) if taint.effect != "PreferNoSchedule"]:
                taint = barring[0]
                yield Refusal(Incurable(f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}"), members)


class NodeSchedulable(VectorPredicate):
    """The node is Ready, and not cordoned unless the pod tolerates that."""

    def refusals(self, pod: Pod, nodes: NodeTable, candidates: Mask) -> Iterator[Refusal]:
        for members in nodes.groups("down", lambda node: not node.ready).values():
            yield Refusal(Incurable("node(s) were not ready"), members)
        for members in nodes.groups("cordoned", lambda node: node.unschedulable).values():
            if untolerated(pod, [CORDON]):
                yield Refusal(Incurable("node(s) were unschedulable"), members)


class MaintFilter(VectorPredicate):
    """The rule itself is in `capsim.control.maintenance`, which the live extender shares."""

    def refusals(self, pod: Pod, nodes: NodeTable, candidates: Mask) -> Iterator[Refusal]:
        for judgement, members in maint_judgements(nodes):
            if judgement.refusal:
                yield Refusal(Incurable(judgement.refusal), members)


def untolerated(pod: Pod, taints: Iterable[Taint]) -> list[Taint]:
    return [taint for taint in taints if not any(toleration.tolerates(taint) for toleration in pod.spec.tolerations)]


def selected(pod: Pod, nodes: NodeTable) -> Mask:
    """The nodes that match the pod's selector and required affinity."""
    return nodes.node_column(("selected", pod.selection), lambda node: selects(pod, node)) > 0


def maint_judgements(nodes: NodeTable) -> Iterator[tuple[Judgement, Mask]]:
    # In a tuple, so that an empty annotation is judged too.
    groups = nodes.groups(ANNOTATION, lambda n: (n.annotations[ANNOTATION],) if ANNOTATION in n.annotations else ())
    return ((judge(value, nodes.clock), members) for values, members in groups.items() for value in values)


def selects(pod: Pod, node: Node) -> bool:
    required = pod.spec.affinity.node_affinity.required
    if required and not any(term.matches(node.name, node.labels) for term in required.node_selector_terms):
        return False
    return pod.spec.node_selector.items() <= node.labels.items()


def _clash(pod: Pod, other: Pod) -> bool:
    return any(port.clashes(taken) for taken in other.host_ports for port in pod.host_ports)
