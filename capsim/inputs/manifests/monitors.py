"""How often the Prometheus operator's ServiceMonitors and PodMonitors have a workload's pods scraped."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from capsim.inputs.manifests.objects import KubeObject
from capsim.kube.labels import LabelSelector, Partial, as_text
from capsim.kube.pod import PodTemplate
from capsim.scenario.changes import get_value
from capsim.settings import Duration
from capsim.units import format_duration

_USUAL_INTERVAL = 30
"""The operator's, for an endpoint that states none."""


class _NamespaceSelector(Partial):
    any: bool = False
    match_names: tuple[str, ...] = ()


class _MonitorTarget(Partial):
    selector: LabelSelector
    namespace_selector: _NamespaceSelector = Field(default_factory=_NamespaceSelector)


class _Endpoint(Partial):
    port: str = ""
    interval: Annotated[Duration, BeforeValidator(lambda value: value or 0)] = 0


class _Endpoints(Partial):
    endpoints: tuple[_Endpoint, ...] = ()
    pod_metrics_endpoints: tuple[_Endpoint, ...] = ()


def scrape_interval(
    workload: KubeObject, template: PodTemplate, objects: Sequence[KubeObject], notes: list[str]
) -> str | None:
    """The slowest, since any of them may carry the request counter. None if the default stands."""
    found = list(_endpoints(workload, template, objects, notes))
    if not found:
        return None
    monitor, endpoint = max(found, key=lambda pair: (pair[1].interval or _USUAL_INTERVAL, pair[1].interval))
    if not endpoint.interval:
        return None
    interval = format_duration(endpoint.interval)
    slowest = ", the slowest of its endpoints" if len({one.interval for _, one in found}) > 1 else ""
    notes.append(f"From {monitor.label}: a scrape every {interval}{slowest}.")
    return interval


def services_of(workload: KubeObject, template: PodTemplate, objects: Sequence[KubeObject]) -> list[KubeObject]:
    return [
        item
        for item in objects
        if item.kind == "Service"
        and item.shares_namespace_with(workload)
        and (selector := _texts(item.mapping("spec.selector")))
        and selector.items() <= _texts(template.metadata.labels).items()
    ]


def _endpoints(
    workload: KubeObject, template: PodTemplate, objects: Sequence[KubeObject], notes: list[str]
) -> Iterator[tuple[KubeObject, _Endpoint]]:
    labels, services = _texts(template.metadata.labels), services_of(workload, template, objects)
    for monitor in (item for item in objects if item.kind in ("ServiceMonitor", "PodMonitor")):
        target = _MonitorTarget.parse(monitor.mapping("spec"), monitor.origin, ("spec",))
        if not _watches(monitor, target.namespace_selector, workload):
            continue
        if monitor.kind == "PodMonitor":
            if target.selector.matches(labels):
                yield from ((monitor, one) for one in _listed(monitor).pod_metrics_endpoints)
        elif selected := [one for one in services if target.selector.matches(_labels(one))]:
            ports = {"", *(name for service in selected for name in _port_names(service))}
            yield from ((monitor, one) for one in _listed(monitor).endpoints if one.port in ports)
        elif any(item.kind == "Service" for item in objects):
            continue
        elif target.selector.matches(_labels(workload) | labels):  # as its Service's usually are
            yield from ((monitor, one) for one in _listed(monitor).endpoints)
        else:
            notes.append(f"{monitor.label} selects Services, and the manifests hold none; add yours to have it used.")


def _watches(monitor: KubeObject, namespaces: _NamespaceSelector, workload: KubeObject) -> bool:
    if namespaces.any or workload.namespace is None:
        return True
    if namespaces.match_names:
        return workload.namespace in namespaces.match_names
    return monitor.shares_namespace_with(workload)


def _listed(monitor: KubeObject) -> _Endpoints:
    return _Endpoints.parse(monitor.mapping("spec"), monitor.origin, ("spec",))


def _port_names(service: KubeObject) -> list[str]:
    ports = service.get("spec.ports")
    return [str(get_value(port, "name")) for port in ports] if isinstance(ports, list) else []


def _labels(item: KubeObject) -> dict[str, str]:
    return _texts(item.mapping("metadata.labels"))


def _texts(labels: Mapping[str, Any]) -> dict[str, str]:
    return {str(key): str(as_text(value)) for key, value in labels.items()}
