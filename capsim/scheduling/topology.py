"""The filters that look beyond one node: PodTopologySpread's and InterPodAffinity's. Their scores count the same way.

A domain is the nodes that share a value of a topology key. A pod with a `nodeName` never meets a real scheduler, so
these filters pass it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple, Self, TypeVar

import numpy as np

from capsim.kube.labels import Taint
from capsim.kube.placement import HOSTNAME
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.node_table import Integers, Mask, NodeTable, Rows
from capsim.scheduling.nodes import Node
from capsim.scheduling.plugins import Incurable, Refusal, VectorPredicate
from capsim.scheduling.pods import Pod, State
from capsim.scheduling.predicates import CORDON, selects, untolerated
from capsim.scheduling.terms import PodSelector, Spread, Term

Count = Callable[[NodeTable], Integers]
"""Some of the pods on each node."""
_SKEWED = "node(s) didn't match pod topology spread constraints"
_UNLABELLED = Incurable(f"{_SKEWED} (missing required label)")
_NOT_READY = Taint.model_construct(key="node.kubernetes.io/not-ready", effect="NoSchedule")
_NO_DOMAIN = 2**31 - 1
_Counts = TypeVar("_Counts", int, Integers)


class Domains(NamedTuple):
    numbers: Rows
    """Of each node's domain. The nodes without the key share one."""
    has_key: Mask
    is_used: bool

    @classmethod
    def of(cls, nodes: NodeTable, key: str) -> "Domains":
        def work_out() -> Domains:
            codes = nodes.codes(("label", key), partial(_domain, key))
            return cls((np.bincount(codes) > 0).cumsum()[codes] - 1, codes > 0, bool(codes.any()))

        return nodes.fact(("domains", key), work_out)

    def totals(self, counts: Integers | Mask) -> Integers:
        return np.bincount(self.numbers, counts).astype(np.int64)


class SpreadFilter(VectorPredicate):
    """The constraints that say DoNotSchedule."""

    def refusals(self, pod: Pod, nodes: NodeTable, candidates: Mask) -> Iterator[Refusal]:
        if not (constraints := pod.terms.required_spread) or pod.spec.node_name or not nodes:
            return
        left = candidates  # a node is refused once, by the first constraint that it fails
        for spread in constraints:
            domains, eligible = Domains.of(nodes, spread.topology_key), included(pod, nodes, spread, constraints)
            totals, change = _counted(nodes, domains, partial(staying, spread.selector), eligible)
            counts = totals[np.bincount(domains.numbers, eligible) > 0].tolist()
            here, fewest = totals[domains.numbers], min(counts, default=0)
            if nodes.base is not None and counts:  # what is added to the emptiest domain may leave another emptier
                here, fewest = here + change, np.where(here == fewest, sorted([*counts, _NO_DOMAIN])[1], fewest)
            is_even = here <= _ceiling(spread, len(counts), fewest)
            yield Refusal(_UNLABELLED, left & ~domains.has_key)
            left = left & domains.has_key
            yield Refusal(_SKEWED, left & ~is_even)
            left = left & is_even


class Skew:
    """One constraint's count by domain, kept up pod by pod, for trials that are too many to filter all nodes for."""

    def __init__(self, pod: Pod, spread: Spread, with_keys: Sequence[Spread], nodes: NodeTable) -> None:
        self._spread, self._is_included = spread, partial(_is_included, pod, spread, with_keys)
        domains, eligible = Domains.of(nodes, spread.topology_key), included(pod, nodes, spread, with_keys)
        totals = domains.totals(staying(spread.selector, nodes) * eligible).tolist()
        one_of_each = dict(compress(zip(domains.numbers.tolist(), nodes.nodes, strict=True), eligible.tolist()))
        self._counts = {_domain(spread.topology_key, node): totals[number] for number, node in one_of_each.items()}

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__ | {"_counts": self._counts.copy()}
        return twin

    def follow(self, node: Node, pods: Iterable[Pod], sign: int) -> None:
        """They come to a node, which may be a new one, or leave it."""
        if self._is_included(node):
            domain = _domain(self._spread.topology_key, node)
            self._counts[domain] = self._counts.get(domain, 0) + sign * _staying_among(pods, self._spread.selector)

    def test(self) -> Callable[[Node], bool]:
        """Whether a node may take the pod. It holds until the next change."""
        counts, key = self._counts, self._spread.topology_key
        most = _ceiling(self._spread, len(counts), min(counts.values(), default=0))
        return lambda node: (domain := _domain(key, node)) is not None and counts.get(domain, 0) <= most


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
        return _staying_among(info.pods, selector)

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
    policies = (spread.honours_affinity and pod.selection, spread.honours_taints and pod.spec.tolerations)
    key = ("included", *policies, spread.topology_key, *[one.topology_key for one in with_keys])
    return nodes.fact(key, lambda: nodes.node_column(key, partial(_is_included, pod, spread, with_keys)) > 0)


def _is_included(pod: Pod, spread: Spread, with_keys: Sequence[Spread], node: Node) -> bool:
    for one in (spread, *with_keys):
        if _domain(one.topology_key, node) is None:
            return False
    if spread.honours_affinity and pod.selection and not selects(pod, node):
        return False
    if not spread.honours_taints:
        return True
    # The node controller turns a cordon and a failure into taints.
    taints = (*node.taints, *[CORDON] * node.unschedulable, *[_NOT_READY] * (not node.ready))
    return all(taint.effect == "PreferNoSchedule" for taint in untolerated(pod, taints))


def _domain(key: str, node: Node) -> str | None:
    """A kubelet always sets the hostname, and a made-up node may not."""
    return node.labels.get(key, node.name if key == HOSTNAME else None)


def _ceiling(spread: Spread, domains: int, fewest: _Counts) -> _Counts:
    """The most pods that a domain may have and still take this one, if the emptiest has `fewest`."""
    return fewest * (domains >= spread.min_domains) + spread.max_skew - spread.counts_itself


def _staying_among(pods: Iterable[Pod], selector: PodSelector) -> int:
    return len([pod for pod in pods if pod.status.state is not State.TERMINATING and selector.matches(pod)])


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
