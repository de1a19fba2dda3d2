"""PodDisruptionBudgets, as the disruption controller counts them and the eviction API applies them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from capsim.kube.labels import LabelSelector
from capsim.kube.placement import DisruptionBudget
from capsim.scheduling.pods import Pod, State


@dataclass(frozen=True)
class Budget:
    name: str
    namespace: str
    selector: LabelSelector
    spec: DisruptionBudget

    def covers(self, pod: Pod) -> bool:
        return pod.namespace == self.namespace and self.selector.matches(pod.labels)


class Budgets:
    def __init__(self) -> None:
        self.replicas: dict[str, int] = {}
        """What each pod's `owner` is scaled to. An owner that is not here wants the pods that nobody has deleted."""
        self._covered: dict[str, tuple[Budget, dict[Pod, None]]] = {}

    def __bool__(self) -> bool:
        return bool(self._covered)

    def put(self, budget: Budget, pods: Iterable[Pod]) -> None:
        self._covered[f"{budget.namespace}/{budget.name}"] = budget, dict.fromkeys(filter(budget.covers, pods))

    def count(self, pod: Pod) -> None:
        for budget, pods in self._covered.values():
            if budget.covers(pod):
                pods[pod] = None

    def forget(self, pod: Pod) -> None:
        """Its owner wants it no longer."""
        for _, pods in self._covered.values():
            pods.pop(pod, None)

    def of(self, pod: Pod) -> list[str]:
        return [key for key, (_, pods) in self._covered.items() if pod in pods]

    def spare(self, key: str, clock: float) -> int:
        """Healthy pods beyond those that it demands. Above zero, that is its `disruptionsAllowed`."""
        budget, pods = self._covered[key]
        owners = [pod.owner for pod in pods]
        expected = sum(self.replicas.get(owner or "", owners.count(owner)) for owner in set(owners))
        return sum(pod.is_ready(clock) for pod in pods) - budget.spec.desired_healthy(expected)

    def allow_eviction(self, pod: Pod, clock: float) -> bool:
        if pod.status.state is not State.RUNNING or not (keys := self.of(pod)):
            return True
        if len(keys) > 1:  # the API server refuses to choose
            return False
        always = self._covered[keys[0]][0].spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        return self.spare(keys[0], clock) >= (1 if pod.is_ready(clock) else -math.inf if always else 0)
