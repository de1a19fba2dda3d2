"""How often the Prometheus operator's ServiceMonitors and PodMonitors have a workload's pods scraped."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from capsim.autoscalers.hpa.spec import text_values
from capsim.errors import OpenQuestion
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.selection import Selection
from capsim.kube.labels import LabelSelector, Partial
from capsim.kube.pod import PodTemplate
from capsim.questions import choice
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
    chosen: Selection, template: PodTemplate, objects: Sequence[KubeObject], notes: list[str]
) -> str | OpenQuestion | None:
    """A question if the endpoints differ, since any may carry the request counter. None if the default stands."""
    found = list(_endpoints(chosen, template, objects, notes))
    by_interval = {format_duration(one.interval or _USUAL_INTERVAL): monitor.label for monitor, one in found}
    if len(by_interval) > 1:
        text = "How often is the pods' request counter scraped? Their monitors' endpoints differ."
        return choice(text, "cluster.scrape_interval", {key: f"as in {label}" for key, label in by_interval.items()})
    if not any(endpoint.interval for _, endpoint in found):
        return None
    interval, label = by_interval.popitem()
    notes.append(f"From {label}: a scrape every {interval}.")
    return interval


def services_of(template: PodTemplate, objects: Sequence[KubeObject]) -> list[KubeObject]:
    return [
        item
        for item in objects
        if item.kind == "Service"
        and (selector := text_values(item.get("spec.selector")))
        and selector.items() <= text_values(template.metadata.labels).items()
    ]


def _endpoints(
    chosen: Selection, template: PodTemplate, objects: Sequence[KubeObject], notes: list[str]
) -> Iterator[tuple[KubeObject, _Endpoint]]:
    assert chosen.workload is not None
    labels, services = text_values(template.metadata.labels), services_of(template, objects)
    for monitor in (item for item in objects if item.kind in ("ServiceMonitor", "PodMonitor")):
        target = _MonitorTarget.parse(monitor.mapping("spec"), monitor.origin, ("spec",))
        if not _watches(monitor, target.namespace_selector, chosen.namespace):
            continue
        if monitor.kind == "PodMonitor":
            if target.selector.matches(labels):
                yield from ((monitor, one) for one in _listed(monitor).pod_metrics_endpoints)
        elif selected := [one for one in services if target.selector.matches(_labels(one))]:
            ports = {"", *(name for service in selected for name in _port_names(service))}
            yield from ((monitor, one) for one in _listed(monitor).endpoints if one.port in ports)
        elif any(item.kind == "Service" for item in objects):
            continue
        elif target.selector.matches(_labels(chosen.workload) | labels):  # as its Service's usually are
            yield from ((monitor, one) for one in _listed(monitor).endpoints)
        else:
            notes.append(f"{monitor.label} selects Services, and the manifests hold none; add yours to have it used.")


def _watches(monitor: KubeObject, namespaces: _NamespaceSelector, namespace: str | None) -> bool:
    if namespaces.any or namespace is None:
        return True
    return namespace in namespaces.match_names if namespaces.match_names else monitor.namespace in (None, namespace)


def _listed(monitor: KubeObject) -> _Endpoints:
    return _Endpoints.parse(monitor.mapping("spec"), monitor.origin, ("spec",))


def _labels(item: KubeObject) -> dict[str, str]:
    return text_values(item.get("metadata.labels"))


def _port_names(service: KubeObject) -> list[str]:
    ports = service.get("spec.ports")
    return [str(get_value(port, "name")) for port in ports] if isinstance(ports, list) else []
