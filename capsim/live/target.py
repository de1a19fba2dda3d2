"""Where a live experiment runs: which cluster, which objects, and how to measure them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from capsim.kube import Kube, Ref
from capsim.prometheus import Prometheus
from capsim.services.observing import Queries

_ECHO = '{app="echo"}'
_COMPLETED = f"sum(rate(echo_requests_completed_total{_ECHO}[$window]))"
ECHO_QUERIES = Queries(
    rate=f"sum(rate(echo_requests_arrived_total{_ECHO}[$window]))",
    # Over completions: under overload, CPU over arrivals falls far below the true service time.
    cpu_per_request=f"sum(rate(process_cpu_seconds_total{_ECHO}[$window])) / {_COMPLETED}",
    latency=f"sum(rate(echo_request_duration_seconds_sum{_ECHO}[$window])) / {_COMPLETED}",
    backlog=f"sum(echo_backlog{_ECHO})",
    ready_replicas='max(kube_deployment_status_replicas_ready{deployment="echo"})',
)


@dataclass(frozen=True)
class Target:
    kubeconfig: Path
    context: str
    url: str
    """Where the load goes."""
    prometheus_url: str
    namespace: str = "capsim"
    name: str = "echo"
    """Of the Deployment and its HPA, and the pods' `app` label."""
    queries: Queries = ECHO_QUERIES
    mean_cpu_query: str = f"avg(rate(process_cpu_seconds_total{_ECHO}[$window]))"

    @cached_property
    def kube(self) -> Kube:
        return Kube.from_kubeconfig(self.kubeconfig, self.context)

    @cached_property
    def prometheus(self) -> Prometheus:
        return Prometheus(self.prometheus_url)

    @property
    def hpa(self) -> Ref:
        return Ref("autoscaling/v2", "HorizontalPodAutoscaler", self.namespace, self.name)

    @property
    def pods(self) -> Ref:
        return Ref("v1", "Pod", self.namespace)

    @property
    def selector(self) -> str:
        return f"app={self.name}"

    def ask(self, service: str, path: str) -> str:
        """GET from a Service's `http` port, through the API server."""
        return self.kube.text(f"{Ref('v1', 'Service', self.namespace, f'{service}:http').path}/proxy{path}")

    def deployment(self, name: str | None = None) -> Ref:
        return Ref("apps/v1", "Deployment", self.namespace, name or self.name)
