"""Writes to a real Prometheus what cAdvisor, kube-state-metrics and a service would, for services of known cost."""

import random
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tests.experiment.fidelity.shop import START
from tests.prometheus_server import PrometheusServer

LENGTH = 3600
PER_REQUEST, IDLE = 0.01, 0.03
MI = 2**20


class Container(NamedTuple):
    name: str
    request: float | None
    limit: float | None = None
    per_request: float = 0
    idle: float = 0.01
    is_native: bool = False
    memory: float = 40 * MI
    memory_request: float = 100 * MI


APP = Container("app", 0.5, 2, PER_REQUEST, IDLE, memory=300 * MI, memory_request=400 * MI)


@dataclass(frozen=True)
class Service:
    """Its traffic climbs from a seventh of `peak` and back, on a pod for every 30 req/s. `seed` names its pods."""

    server: PrometheusServer
    namespace: str
    name: str = "web"
    labels: dict = field(default_factory=dict)
    containers: tuple = (APP,)
    peak: float = 140
    seed: int = 0
    scrape: int = 15
    fixed: int | None = None

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def elapsed(self):
        return np.arange(0, LENGTH + 1, self.scrape)

    @property
    def rps(self):
        return self.peak * (4 - 3 * np.cos(2 * np.pi * self.elapsed / LENGTH)) / 7

    @property
    def replicas(self):
        return np.full_like(self.rps, self.fixed) if self.fixed else np.maximum(2, np.ceil(self.rps / 30))

    def pods(self):
        for number in range(int(self.replicas.max())):
            suffix = "".join(random.Random(f"{self.seed} {number}").choices("bcdfghjklmnpqrstvwxz", k=5))
            yield f"{self.name}-7d9f8b6c5d-{suffix}", self.replicas > number

    def store(self, metric, values, alive=slice(None), **labels):
        series = np.broadcast_to(values, self.elapsed.shape)[alive]
        labels = {"__name__": metric, "namespace": self.namespace, **self.labels, **labels}
        self.server.backfill(labels, START + self.elapsed[alive], series)

    def count(self, metric, rates, alive=slice(None), **labels):
        self.store(metric, np.cumsum(np.broadcast_to(rates, self.elapsed.shape)) * self.scrape, alive, **labels)

    def record(self, **hpa):
        return self.requests().cadvisor().state().hpa(**hpa)

    def requests(self, job="web", **labels):
        for pod, alive in self.pods():
            target = {"pod": pod, "instance": f"{pod}:8080", "job": job, **labels}
            self.count("http_requests_total", self.rps / self.replicas, alive, **target)
        return self

    def ingress(self):
        self.count("ingress_requests_total", self.rps, pod="ingress-0", instance="ingress:10254", job="ingress")
        return self

    def cadvisor(self, job="kubelet"):
        for pod, alive in self.pods():
            for one in self.containers:
                labels = {"pod": pod, "container": one.name, "job": job, "instance": f"node-{pod[-1]}"}
                self.count("container_cpu_usage_seconds_total", self._cores(one), alive, **labels)
                self.store("container_memory_working_set_bytes", one.memory, alive, **labels)
        return self

    def state(self, instance="ksm-0", *, shows_init=True):
        self.store("kube_deployment_status_replicas_ready", self.replicas, deployment=self.name, instance=instance)
        for pod, alive in self.pods():
            for one in self.containers if shows_init else [one for one in self.containers if not one.is_native]:
                prefix = "kube_pod_init_container" if one.is_native else "kube_pod_container"
                labels = {"pod": pod, "container": one.name, "instance": instance}
                for kind, resource, amount in (
                    ("requests", "cpu", one.request),
                    ("limits", "cpu", one.limit),
                    ("requests", "memory", one.memory_request),
                ):
                    if amount:
                        self.store(f"{prefix}_resource_{kind}", amount, alive, resource=resource, **labels)
        return self

    def hpa(self, **cpu):
        names = {"horizontalpodautoscaler": self.name}
        self.store("kube_horizontalpodautoscaler_info", 1, scaletargetref_name=self.name, **names)
        self.store("kube_horizontalpodautoscaler_spec_min_replicas", 2, **names)
        self.store("kube_horizontalpodautoscaler_spec_max_replicas", 20, **names)
        return self.target("cpu", 70, **cpu)

    def target(self, name, value, kind="utilization", *, container=None, is_labelled=False, has_status=True):
        """As before kube-state-metrics 2.19, unless `is_labelled`. The Prometheus Operator fills the empty label."""
        label = container if is_labelled else "kube-state-metrics"
        labels = {"horizontalpodautoscaler": self.name, "metric_name": name, "container": label}
        self.store("kube_horizontalpodautoscaler_spec_target_metric", value, metric_target_type=kind, **labels)
        if has_status and kind == "utilization":
            measured = [one for one in self.containers if container in (None, one.name)]
            used = sum(self._cores(one) if name == "cpu" else one.memory for one in measured)
            requested = sum(one.request if name == "cpu" else one.memory_request for one in measured)
            status = {"average": np.floor(used * 1000) / 1000, "utilization": np.floor(100 * used / requested)}
            for shown, values in status.items():
                self.store(
                    "kube_horizontalpodautoscaler_status_target_metric", values, metric_target_type=shown, **labels
                )
        return self

    def _cores(self, container):
        return self.rps / self.replicas * container.per_request + container.idle
