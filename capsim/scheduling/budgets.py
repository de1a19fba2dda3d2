"""PodDisruptionBudgets, as the disruption controller counts them and the eviction API applies them."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from capsim.kube.labels import LabelSelector, ObjectName, Partial
from capsim.kube.placement import DisruptionBudget, Selector
from capsim.kube.pod import Manifest
from capsim.scheduling.pods import Pod, State

_WITHOUT_SCALE = ("Job", "DaemonSet", "Node")
_BOUNDS = ("minAvailable", "maxUnavailable")


class _Metadata(Partial):
    name: ObjectName
    namespace: ObjectName = "default"


class _Spec(DisruptionBudget):
    selector: Selector | None = None


class _Manifest(Partial):
    metadata: _Metadata
    spec: _Spec


@dataclass(frozen=True)
class Budget:
    name: str
    namespace: str
    selector: LabelSelector | None
    """None covers no pod, and an empty one the whole namespace."""
    spec: DisruptionBudget

    @classmethod
    def from_manifest(cls, manifest: Manifest, source: str = "The budget") -> "Budget":
        given = manifest.get("spec") or {}
        if isinstance(given, dict) and all(given.get(key) is None for key in _BOUNDS):
            given = given | {"maxUnavailable": 0}  # Kubernetes takes such a budget, and it allows no eviction
        parsed = _Manifest.parse(manifest | {"spec": given}, source)
        spec = DisruptionBudget.model_validate(parsed.spec.model_dump(exclude={"selector"}))
        return cls(parsed.metadata.name, parsed.metadata.namespace, parsed.spec.selector, spec)

    def as_manifest(self) -> Manifest:
        spec = self.spec.model_dump(exclude_defaults=True)
        spec |= {key: int(spec[key]) for key in _BOUNDS if spec.get(key, "").isdecimal()}
        if self.selector is not None:
            spec["selector"] = self.selector.model_dump(mode="json", exclude_defaults=True)
        metadata = {"name": self.name, "namespace": self.namespace}
        return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}

    def covers(self, pod: Pod) -> bool:
        return pod.namespace == self.namespace and self.selector is not None and self.selector.matches(pod.labels)


class BudgetStatus(NamedTuple):
    healthy: int
    desired: int
    allowed: int


class _Covered:
    """One budget's pods."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.pods: set[Pod] = set()
        """Those that their controllers want, lost ones too."""
        self.wanted: Counter[tuple[str | None, str | None]] = Counter()
        """The same, by the controller and its kind."""
        self.lost: dict[str | None, dict[Pod, None]] = {}
        """By controller: evicted, preempted or failed, and not replaced yet."""
        self.running: set[Pod] = set()
        self.starting: dict[Pod, float] = {}
        """When those that were not Ready at the last binding become so."""

    def add(self, pod: Pod) -> None:
        if lost := self.lost.get(pod.controller):
            self.remove(next(iter(lost)))
        self.pods.add(pod)
        self.wanted[pod.controller, pod.controller_kind] += 1
        self.follow(pod)

    def follow(self, pod: Pod) -> None:
        if pod.status.state is State.RUNNING:
            self.running.add(pod)
            if pod.startup and (bound := pod.status.bound) is not None:
                self.starting = {other: ready for other, ready in self.starting.items() if ready > bound}
                self.starting[pod] = bound + pod.startup
        elif pod.status.state is not State.QUEUED:
            self._stop(pod)
            self.lost.setdefault(pod.controller, {})[pod] = None

    def remove(self, pod: Pod) -> None:
        self.pods.remove(pod)
        self.wanted -= Counter([(pod.controller, pod.controller_kind)])
        self.lost.get(pod.controller, {}).pop(pod, None)
        self._stop(pod)

    def _stop(self, pod: Pod) -> None:
        self.running.discard(pod)
        self.starting.pop(pod, None)


class Budgets:
    """A budget's key is `namespace/name`."""

    def __init__(self) -> None:
        self.replicas: dict[str, int] = {}
        """What each pod's `owner` is scaled to. An owner that is not here wants the pods that nobody has deleted, and
        its next pod replaces one that it lost."""
        self.failing: set[Pod] = set()
        """Those that were Ready, and now fail their readiness probe."""
        self._covered: dict[str, _Covered] = {}

    def __bool__(self) -> bool:
        return bool(self._covered)

    def put(self, budget: Budget, pods: Iterable[Pod]) -> None:
        """`pods` are all that nobody has deleted, in order of submission."""
        self._covered[f"{budget.namespace}/{budget.name}"] = covered = _Covered(budget)
        for pod in filter(budget.covers, pods):
            covered.add(pod)

    def count(self, pod: Pod) -> None:
        for covered in self._covered.values():
            if covered.budget.covers(pod):
                covered.add(pod)

    def follow(self, pod: Pod) -> None:
        """It was bound, or has stopped running."""
        for key in self.of(pod):
            self._covered[key].follow(pod)

    def forget(self, pod: Pod) -> None:
        """Its owner wants it no longer."""
        for key in self.of(pod):
            self._covered[key].remove(pod)

    def of(self, pod: Pod) -> list[str]:
        return [key for key, covered in self._covered.items() if pod in covered.pods]

    def status(self, key: str, clock: float) -> BudgetStatus:
        """Only a whole `minAvailable` does without the controllers' scale. Pods without a controller add none."""
        covered = self._covered[key]
        spec, expected = covered.budget.spec, len(covered.pods)
        healthy = len(covered.running) - sum(ready > clock for ready in covered.starting.values())
        healthy -= len(self.failing & covered.running)
        if not (spec.min_available or "").isdecimal():
            if any(kind in _WITHOUT_SCALE for _, kind in covered.wanted):
                return BudgetStatus(0, 0, 0)  # the controller fails to work it out
            expected = sum(self.replicas.get(owner, count) for (owner, _), count in covered.wanted.items() if owner)
        desired = spec.desired_healthy(expected)
        return BudgetStatus(healthy, desired, max(healthy - desired, 0) if expected else 0)

    def spare(self, key: str, clock: float) -> int:
        """Healthy pods beyond those that it demands. Above zero, that is its `disruptionsAllowed`."""
        healthy, desired, allowed = self.status(key, clock)
        return min(healthy - desired, allowed)

    def allow_eviction(self, pod: Pod, clock: float) -> bool:
        if pod.status.state is not State.RUNNING or not (keys := self.of(pod)):
            return True
        if len(keys) > 1:  # the API server refuses to choose
            return False
        healthy, desired, allowed = self.status(keys[0], clock)
        always = self._covered[keys[0]].budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        is_healthy = pod.is_ready(clock) and pod not in self.failing
        return allowed > 0 or (not is_healthy and (always or healthy >= desired > 0))

    def pins(self, pod: Pod) -> bool:
        specs = (self._covered[key].budget.spec for key in self.of(pod))
        return any(spec.max_unavailable in ("0", "0%") or spec.min_available == "100%" for spec in specs)

    def next_ready(self, clock: float) -> float:
        """When time alone next changes a budget."""
        times = (ready for covered in self._covered.values() for ready in covered.starting.values())
        return min((ready for ready in times if ready > clock), default=math.inf)

    def guarding(self, pod: Pod) -> list[str]:
        """The budgets that preemption minds, which are not those with an empty selector."""
        return [key for key in self.of(pod) if pod.labels and self._covered[key].budget.selector != LabelSelector()]

    def allowed(self, key: str, clock: float, doomed: Collection[Pod]) -> int:
        """Its `disruptionsAllowed` once these pods have gone."""
        lost = sum(pod in self._covered[key].pods and pod.is_ready(clock) for pod in doomed)
        return max(self.status(key, clock).allowed - lost, 0)
