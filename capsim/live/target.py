"""Where a live experiment runs: which cluster, which objects, and how to measure them."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from capsim.clients.kubernetes import KubeClient, KubeError, Ref
from capsim.clients.prometheus import Prometheus, PrometheusError
from capsim.control.queries import Queries
from capsim.live.environment import Environment, local_url
from capsim.scenario.live import Live, ServiceAddress

PATIENCE = 3
"""Seconds for a call that a row waits on."""
PARTS_OF_AN_HPA = ("predictor", "scaler", "scaler-direct")
_LONGEST_STEM = 30  # a name is a label and a Service too, which leaves 63 characters in all


def echo_queries(app: str) -> Queries:
    def rate(counter: str) -> str:
        return f'rate({counter}{{app="{app}"}}[$window])'

    completed = f"sum({rate('echo_requests_completed_total')})"
    return Queries(
        rate=f"sum({rate('echo_requests_arrived_total')})",
        # Over completions: under overload, CPU over arrivals falls far below the true service time.
        service_time=f"sum({rate('process_cpu_seconds_total')}) / {completed}",
        latency=f"sum({rate('echo_request_duration_seconds_sum')}) / {completed}",
        backlog=f'sum(echo_backlog{{app="{app}"}})',
        cpu_per_pod=f"avg({rate('process_cpu_seconds_total')})",
        cpu_by_pod=rate("process_cpu_seconds_total"),
        rate_by_pod=f"sum by (pod) ({rate('echo_requests_arrived_total')})",
    )


def daemon_name(hpa: str, part: str) -> str:
    """The predictor or scaler of a user's HPA. Each HPA gets its own."""
    return f"capsim-{_as_label(hpa)}-{part}"


def _as_label(name: str) -> str:
    stem = re.sub("[^a-z0-9]", "-", name.lower())[:_LONGEST_STEM].rstrip("-")
    return stem if stem == name else f"{stem}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:6]}"


@dataclass(frozen=True)
class Target:
    kubeconfig: Path | str
    context: str
    namespace: str = "capsim"
    is_own: bool = True
    """Whether this is capsim's kind cluster, where nothing is anyone else's and ports are mapped to this host."""
    live: Live | None = None
    """The user's workload. Without one, echo is."""
    environment: Environment = field(default_factory=Environment)
    called: str | None = None
    """The scenario's name for a service that echo calls, if its objects are meant in place of echo's."""

    def calling(self, service: str) -> Self:
        other = replace(self, called=service or None)
        vars(other).update(vars(self) | vars(other))  # the clients that are open, or each would log in again
        return other

    @cached_property
    def kube(self) -> KubeClient:
        return KubeClient.from_kubeconfig(self.kubeconfig, self.context)

    def name_of(self, part: str) -> str:
        if self.live and part in PARTS_OF_AN_HPA:
            return daemon_name(self.live.hpa_name, part)
        return part if self.is_own else f"capsim-{part}"

    @property
    def name(self) -> str:
        """Of the Deployment under load."""
        if self.called:
            return self.name_of(f"called-{_as_label(self.called)}")
        return self.live.deployment if self.live else self.name_of("echo")

    @property
    def url(self) -> str:
        if self.live:
            return self.live.url or ""
        return local_url("echo") if self.is_own else f"http://{self.name}.{self.namespace}.svc"

    @property
    def hpa(self) -> Ref:
        name = self.live.hpa_name if self.live else self.name
        return Ref("autoscaling/v2", "HorizontalPodAutoscaler", self.namespace, name)

    @property
    def namespace_ref(self) -> Ref:
        return Ref("v1", "Namespace", name=self.namespace)

    @property
    def pods(self) -> Ref:
        return Ref("v1", "Pod", self.namespace)

    def deployment(self, part: str | None = None) -> Ref:
        return Ref("apps/v1", "Deployment", self.namespace, self.name_of(part) if part else self.name)

    @property
    def queries(self) -> Queries:
        queries = self.live.queries if self.live else echo_queries(self.name)
        ready = f'max(kube_deployment_status_replicas_ready{{namespace="{self.namespace}",deployment="{self.name}"}})'
        return queries.changed(ready_replicas=queries.ready_replicas or ready)

    @property
    def has_own_monitoring(self) -> bool:
        return not (self.live and self.live.prometheus)

    @property
    def prometheus_in_cluster(self) -> str:
        namespace, name, port, prefix = self._prometheus_address
        return f"http://{name}.{namespace}.svc:{port}{prefix}"

    @cached_property
    def prometheus(self) -> Prometheus:
        if self.is_own:
            return Prometheus(local_url("Prometheus"), timeout=PATIENCE)
        namespace, name, port, prefix = self._prometheus_address
        return _ProxiedPrometheus(self.kube, _proxy_path(namespace, name, port) + prefix)

    def ask(self, part: str, path: str, **query: object) -> str:
        """GET from one of capsim's Services, through the API server."""
        proxy = _proxy_path(self.namespace, self.name_of(part), "http")
        return self.kube.text(proxy + path, patience=PATIENCE, **query)

    @property
    def _prometheus_address(self) -> ServiceAddress:
        named = self.live.prometheus_address if self.live else None
        address = named or ServiceAddress(None, self.name_of("prometheus"), 9090)
        return address._replace(namespace=address.namespace or self.namespace)


def _proxy_path(namespace: str | None, service: str, port: int | str) -> str:
    return f"{Ref('v1', 'Service', namespace, f'{service}:{port}').path}/proxy"


class _ProxiedPrometheus(Prometheus):
    """Instant queries through the API server, with the context's own credentials."""

    def __init__(self, kube: KubeClient, path: str) -> None:
        self.url, self._kube, self._path = kube.host + path, kube, path

    def _get(self, path: str, **query: object) -> Any:
        try:
            return self._kube.data(self._path + path, patience=PATIENCE, **query)
        except KubeError as error:
            raise PrometheusError(str(error)) from error
