"""The filters that look beyond one node: PodTopologySpread's and InterPodAffinity's. Their scores count the same way.

A domain is the nodes that share a value of a topology key. A pod with a `nodeName` never meets a real scheduler, so
these filters pass it.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from capsim.kube.labels import Taint
from capsim.kube.placement import HOSTNAME
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import Integers, Mask, NodeTable, Rows
from capsim.scheduling.nodes import Node
from capsim.scheduling.plugins import Incurable, Refusal, VectorPredicate
from capsim.scheduling.pods import Pod, State
from capsim.scheduling.predicates import CORDON, selected, untolerated
from capsim.scheduling.terms import PodSelector, Spread, Term

Count = Callable[[NodeTable], Integers]
"""Some of the pods on each node."""
_SKEWED = "node(s) didn't match pod topology spread constraints"
_UNLABELLED = Incurable(f"{_SKEWED} (missing required label)")
_NOT_READY = Taint.model_construct(key="node.kubernetes.io/not-ready", effect="NoSchedule")
_NO_DOMAIN = 2**31 - 1


class Domains(NamedTuple):
    numbers: Rows
    """Of each node's domain. The nodes without the key share one."""
    has_key: Mask
    is_used: bool

    @classmethod
    def of(cls, nodes: NodeTable, key: str) -> "Domains":
        def value(node: Node) -> str | None:  # a kubelet always sets the hostname, and a made-up node may not
            return node.labels.get(key, node.name if key == HOSTNAME else None)

        def work_out() -> Domains:
            codes = nodes.codes(("label", key), value)
            return cls((np.bincount(codes) > 0).cumsum()[codes] - 1, codes > 0, bool(codes.any()))

        return nodes.fact(("domains", key), work_out)

    def totals(self, counts: Integers | Mask) -> Integers:
        return np.bincount(self.numbers, counts).astype(np.int64)


class SpreadFilter(VectorPredicate):
    """The constraints that say DoNotSchedule."""

    def refusals(self, pod: Pod, nodes: NodeTable, candidates: Mask) -> Iterator[Refusal]:
        if not (constraints := pod.terms.required_spread) or pod.spec.node_name or not nodes:
            return
        left = np.ones(len(nodes), np.bool_)  # a node is refused once, by the first constraint that it fails
        for spread in constraints:
            domains, eligible = Domains.of(nodes, spread.topology_key), included(pod, nodes, spread, constraints)
            totals, change = _counted(nodes, domains, partial(staying, spread.selector), eligible)
            here, exists = totals[domains.numbers] + change, domains.totals(eligible) > 0
            fewest: Integers | int = 0
            if np.count_nonzero(exists) >= spread.min_domains:
                least, next_least = np.partition(np.append(totals[exists], _NO_DOMAIN), 1)[:2]
                fewest = np.where(totals == least, next_least, least)[domains.numbers]  # among the other domains
                fewest = np.minimum(here, fewest)
            is_even = here + spread.counts_itself - fewest <= spread.max_skew
            yield Refusal(_UNLABELLED, left & ~domains.has_key)
            left = left & domains.has_key
            yield Refusal(_SKEWED, left & ~is_even)
            left = left & is_even


class PodAffinityFilter(VectorPredicate):
    """The pod's required affinity and anti-affinity, and the required anti-affinity of the pods that are there."""

    def refusals(self, pod: Pod, nodes: NodeTable, candidates: Mask) -> Iterator[Refusal]:
        terms, against = pod.terms, barring(pod, nodes)
        if not (terms.affinity or terms.anti_affinity or against) or pod.spec.node_name or not nodes:
            return
        left = np.ones(len(nodes), np.bool_)
        if terms.affinity:
            left = _has_company(pod, nodes)
            yield Refusal(Incurable("node(s) didn't match pod affinity rules"), ~left)
        for term in terms.anti_affinity:
            is_near = around(nodes, term, partial(matching, (term.selector,))) > 0
            yield Refusal("node(s) didn't match pod anti-affinity rules", left & is_near)
            left = left & ~is_near
        for term in against:
            is_near = around(nodes, term, partial(holding, term)) > 0
            yield Refusal("node(s) didn't satisfy existing pods anti-affinity rules", left & is_near)
            left = left & ~is_near


def barring(pod: Pod, nodes: NodeTable) -> list[Term]:
    """The required anti-affinity against this pod, of pods that are or were on the nodes."""
    return [term for term in nodes.terms.matching(pod) if not term.weight]


def staying(selector: PodSelector, nodes: NodeTable) -> Integers:
    """Spreading leaves out terminating pods, and affinity does not."""

    def count(info: NodeInfo) -> int:
        if anchor and anchor not in info.tags:
            return 0
        return sum(pod.status.state is not State.TERMINATING and selector.matches(pod) for pod in info.pods)

    anchor = selector.anchor
    return nodes.column(("staying", selector), count)


def matching(selectors: tuple[PodSelector, ...], nodes: NodeTable) -> Integers:
    """The pods that match them all."""

    def count(info: NodeInfo) -> int:
        if anchor and anchor not in info.tags:
            return 0
        return sum(all(selector.matches(pod) for selector in selectors) for pod in info.pods)

    anchor = selectors[0].anchor
    return nodes.column(("matching", selectors), count)


def holding(term: Term, nodes: NodeTable) -> Integers:
    return nodes.column(("holding", term), lambda info: info.tags.get(term, 0))


def around(nodes: NodeTable, term: Term, count: Count) -> Integers:
    """The count in each node's domain, and 0 for a node that is in none."""
    domains = Domains.of(nodes, term.topology_key)
    totals, change = _counted(nodes, domains, count, domains.has_key)
    return totals[domains.numbers] + change


def included(pod: Pod, nodes: NodeTable, spread: Spread, with_keys: Sequence[Spread]) -> Mask:
    """The nodes whose pods count for a constraint: those that its policies let in, and that have all these keys."""

    def is_tolerated(node: Node) -> bool:  # the node controller turns a cordon and a failure into taints
        taints = (*node.taints, *[CORDON] * node.unschedulable, *[_NOT_READY] * (not node.ready))
        return all(taint.effect == "PreferNoSchedule" for taint in untolerated(pod, taints))

    eligible = Domains.of(nodes, spread.topology_key).has_key
    for other in with_keys:
        eligible = eligible & Domains.of(nodes, other.topology_key).has_key
    if spread.honours_affinity and pod.selection:
        eligible = eligible & selected(pod, nodes)
    if spread.honours_taints:
        eligible = eligible & (nodes.node_column(("tolerated", pod.spec.tolerations), is_tolerated) > 0)
    return eligible


def _counted(nodes: NodeTable, domains: Domains, count: Count, among: Mask) -> tuple[Integers, Integers | int]:
    """By domain, and what a dry run adds to its own domain for each node."""
    if nodes.base is None:
        return domains.totals(count(nodes) * among), 0
    real = count(nodes.base)
    return domains.totals(real * among), (count(nodes) - real) * among


def _has_company(pod: Pod, nodes: NodeTable) -> Mask:
    """One and the same pod must match all the terms. The first of a group that is drawn to itself needs none."""
    terms = pod.terms.affinity
    count = partial(matching, tuple(term.selector for term in terms))
    has_keys = is_near = is_first = np.ones(len(nodes), np.bool_)
    for term in terms:
        domains = Domains.of(nodes, term.topology_key)
        totals, change = _counted(nodes, domains, count, domains.has_key)
        has_keys = has_keys & domains.has_key
        is_near = is_near & (totals[domains.numbers] + change > 0)
        is_first = is_first & (totals.sum() + change == 0)
    return has_keys & (is_near | (is_first & pod.terms.may_be_first))
