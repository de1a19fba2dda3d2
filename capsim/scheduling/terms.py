"""What a pod asks of other pods, with its own labels and namespace filled in, in a form that can be a key."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Generic, NamedTuple, Protocol, TypeVar

from capsim.kube.labels import LabelSelector, holds
from capsim.kube.placement import PodAffinityTerm, TopologySpreadConstraint
from capsim.kube.pod import PodSpec

Item = TypeVar("Item", bound=Hashable)
_Requirements = tuple[tuple[str, str, tuple[str, ...]], ...]
"""Each a key, an operator and its values."""
_HARD_AFFINITY_WEIGHT = 1
"""The default hardPodAffinityWeight."""


class Labelled(Protocol):
    namespace: str
    labels: dict[str, str]
    namespace_labels: dict[str, str]


class PodSelector(NamedTuple):
    """By default it matches no pod."""

    requirements: _Requirements = ()
    namespaces: tuple[str, ...] = ()
    namespace_requirements: _Requirements | None = None

    @property
    def anchor(self) -> tuple[str, str] | None:
        """A label that every match has."""
        for key, operator, values in self.requirements:
            if operator == "In" and len(values) == 1:
                return key, values[0]
        return None

    def matches(self, pod: Labelled) -> bool:
        further = self.namespace_requirements
        is_in_scope = pod.namespace in self.namespaces or (further is not None and _meet(pod.namespace_labels, further))
        return is_in_scope and _meet(pod.labels, self.requirements)


class Term(NamedTuple):
    selector: PodSelector
    topology_key: str
    weight: int = 0
    """Below zero it repels, and at zero it bars."""


class Spread(NamedTuple):
    selector: PodSelector
    topology_key: str
    max_skew: int
    min_domains: int = 1
    honours_affinity: bool = True
    honours_taints: bool = False
    counts_itself: bool = False


class Terms(NamedTuple):
    required_spread: tuple[Spread, ...] = ()
    affinity: tuple[Term, ...] = ()
    anti_affinity: tuple[Term, ...] = ()
    may_be_first: bool = False
    """It meets its own affinity, so it may go where no pod does yet."""
    preferred_spread: tuple[Spread, ...] = ()
    preferred: tuple[Term, ...] = ()

    @classmethod
    def of(cls, pod: Labelled, spec: PodSpec) -> "Terms":
        near, far = spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity
        constraints = spec.topology_spread_constraints
        affinity = tuple(_term(pod, term, _HARD_AFFINITY_WEIGHT) for term in near.required)
        weighted = [(one, 1) for one in near.preferred] + [(one, -1) for one in far.preferred]
        return cls(
            tuple(_spread(pod, one) for one in constraints if one.when_unsatisfiable == "DoNotSchedule"),
            affinity,
            tuple(_term(pod, term, 0) for term in far.required),
            bool(affinity) and all(term.selector.matches(pod) for term in affinity),
            tuple(_spread(pod, one) for one in constraints if one.when_unsatisfiable == "ScheduleAnyway"),
            tuple(_term(pod, one.pod_affinity_term, sign * one.weight) for one, sign in weighted),
        )

    @property
    def required(self) -> tuple[Spread | Term, ...]:
        return self.required_spread + self.affinity + self.anti_affinity

    @property
    def on_others(self) -> tuple[Term, ...]:
        """Those that bear on the pods that come after it."""
        return self.affinity + self.anti_affinity + self.preferred


class SelectorIndex(Generic[Item]):
    """Finds the items whose selectors match a pod, without trying them all."""

    def __init__(self) -> None:
        self._by_anchor: dict[tuple[str, str] | None, dict[tuple[PodSelector, Item], None]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_anchor)

    def add(self, selector: PodSelector, item: Item) -> None:
        self._by_anchor.setdefault(selector.anchor, {})[selector, item] = None

    def matching(self, pod: Labelled) -> list[Item]:
        if not self._by_anchor:
            return []
        likely = (entry for label in (None, *pod.labels.items()) for entry in self._by_anchor.get(label, ()))
        return [item for selector, item in likely if selector.matches(pod)]


def _meet(labels: Mapping[str, str], requirements: _Requirements) -> bool:
    for key, operator, values in requirements:  # noqa: SIM110 (a generator takes three times as long)
        if not holds(operator, labels.get(key), values):
            return False
    return True


def _requirements(selector: LabelSelector) -> _Requirements:
    equal = ((key, "In", (value,)) for key, value in selector.match_labels.items())
    return (*equal, *((one.key, one.operator, one.values) for one in selector.match_expressions))


def _like(pod: Labelled, operator: str, keys: Iterable[str]) -> _Requirements:
    return tuple((key, operator, (pod.labels[key],)) for key in keys if key in pod.labels)


def _term(pod: Labelled, term: PodAffinityTerm, weight: int) -> Term:
    if term.label_selector is None:
        return Term(PodSelector(), term.topology_key, weight)
    requirements = _requirements(term.label_selector)
    requirements += _like(pod, "In", term.match_label_keys) + _like(pod, "NotIn", term.mismatch_label_keys)
    if term.namespace_selector is None:
        selector = PodSelector(requirements, term.namespaces or (pod.namespace,))
    else:
        selector = PodSelector(requirements, term.namespaces, _requirements(term.namespace_selector))
    return Term(selector, term.topology_key, weight)


def _spread(pod: Labelled, given: TopologySpreadConstraint) -> Spread:
    selector = PodSelector()
    if given.label_selector is not None:
        requirements = _requirements(given.label_selector) + _like(pod, "In", given.match_label_keys)
        if requirements:  # kube-scheduler counts no pod for an empty selector
            selector = PodSelector(requirements, (pod.namespace,))
    policies = (given.node_affinity_policy == "Honor", given.node_taints_policy == "Honor")
    bounds = (given.max_skew, given.min_domains or 1)
    return Spread(selector, given.topology_key, *bounds, *policies, selector.matches(pod))
