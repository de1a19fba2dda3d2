"""Between a Deployment and the nodes that its pods run on. Pods go by name, and times are from time zero."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from capsim.scenario.service import ServiceSpec

RETRY_SECONDS = 1.0
"""Between looks at a cluster that may change unannounced. It is kube-scheduler's first back-off."""


class Tenant(Protocol):
    def follow(self, now: float, bound: Mapping[str, str], evicted: Sequence[str]) -> None:
        """Start the pods that got these nodes, and replace those that must leave theirs."""

    def failing(self, now: float) -> Sequence[str]:
        """The pods that were Ready, and fail their readiness probe."""

    def clear_away(self, now: float) -> float:
        """Release the pods that have gone. Returns when the next may have."""


class Placement(Protocol):
    def want(self, replicas: int) -> None:
        """A PodDisruptionBudget counts against these."""

    def add(self, pod: str, now: float) -> None: ...

    def delete(self, pod: str, now: float) -> None:
        """It waits no longer. If it has a node, it keeps its room until it is released."""

    def release(self, pod: str, now: float) -> None:
        """A deleted pod has gone."""


class Host(Protocol):
    def admit(self, service: ServiceSpec, tenant: Tenant) -> Placement: ...
