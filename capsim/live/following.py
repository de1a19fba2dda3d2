"""Metric delivery for one service: what its predictor publishes, and the ScaledObject's spec that follows it."""

from dataclasses import dataclass
from functools import cached_property

from capsim.autoscalers.following.plan import Plan
from capsim.autoscalers.following.query import cadvisor_cpu, following_query, policy_query
from capsim.autoscalers.keda.spec import KedaSpec
from capsim.control.publishing import stale_after
from capsim.control.queries import Queries
from capsim.inputs.history.promql import DeploymentRef
from capsim.live.target import Target
from capsim.scenario.arms import Arm

FOLLOWS = "capsim/predictor"
"""An annotation of the ScaledObject, which KEDA copies to its HPA."""


@dataclass(frozen=True)
class Following:
    target: Target
    arm: Arm
    settled: float | None = None
    """In an experiment, when the last arm's pods were gone. The query looks minutes back, and must not see them."""

    @cached_property
    def plan(self) -> Plan:
        return self.arm.following()

    @property
    def label(self) -> str:
        """Of the predictor's series. Each run has its own."""
        return f"{self.target.namespace}/{self.target.name}" + (f"/{self.settled:.0f}" if self.settled else "")

    @cached_property
    def policy_query(self) -> str:
        return policy_query(self.plan, self.label, self._stale_after)

    @cached_property
    def spec(self) -> KedaSpec:
        query = following_query(self.plan, self._queries, self.label, self._stale_after)
        return self.plan.spec(query, self.target.prometheus_in_cluster)

    @property
    def _stale_after(self) -> float:
        return stale_after(self.arm.scenario.policy(self.arm.mode.policy).interval)

    @property
    def _queries(self) -> Queries:
        queries, namespace = self.target.queries, self.target.namespace
        pods = DeploymentRef(namespace, self.target.name).pod_pattern
        cpu = queries.cpu_by_pod or cadvisor_cpu(self.plan, namespace, pods)
        if self.settled is None:
            return queries.changed(cpu_by_pod=cpu)
        since = f" and on () vector(time()) > {self.settled + self.plan.rate_window:.3f}"
        return queries.changed(rate=queries.rate + since, cpu_by_pod=cpu + since)
