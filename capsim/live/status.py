"""What runs on capsim's cluster, in words."""

from collections.abc import Iterator

from capsim.live import hpa_status
from capsim.live.kind import kubernetes_version, local_url
from capsim.live.target import Target
from capsim.services.scaler import mode_of

_URLS = {
    "echo": f"{local_url('echo')}/work?ms=5",
    "prometheus": local_url("Prometheus"),
    "grafana": f"{local_url('Grafana')}/d/capsim",
}


def describe(target: Target) -> Iterator[tuple[str, str]]:
    yield "Kubernetes", kubernetes_version(target)
    own = ("echo", "prometheus", "kube-state-metrics", "grafana", "predictor", "scaler")
    for ref in (target.deployment("metrics-server")._replace(namespace="kube-system"), *map(target.deployment, own)):
        name, deployment = ref.name or "", target.kube.get(ref)
        if deployment is None:
            yield name, "not deployed"
        else:
            ready = f"{deployment['status'].get('readyReplicas', 0)}/{deployment['spec']['replicas']} ready"
            yield name, f"{ready}  {_URLS.get(name, '')}".rstrip()
    if hpa := target.kube.get(target.hpa):
        spec = hpa["spec"]
        yield "mode", mode_of(hpa)
        yield "HPA", f"floor {spec['minReplicas']}, maximum {spec['maxReplicas']}; {hpa_status.reason(hpa)}"
