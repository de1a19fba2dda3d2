"""How often the Prometheus operator's ServiceMonitors and PodMonitors have a workload's pods scraped."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from capsim.autoscalers.hpa.spec import text_values
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.selection import Selection
from capsim.kube.labels import LabelSelector, Partial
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
    chosen: Selection, template: PodTemplate, objects: Sequence[KubeObject], notes: list[str]
) -> tuple[str | None, dict[str, str]]:
    """The interval if the monitors state one, or else each that it may be, with what that would mean."""
    found = list(_endpoints(chosen, template, objects))
    by_interval = {format_duration(endpoint.interval or _USUAL_INTERVAL): monitor for monitor, endpoint, _ in found}
    answers = {interval: f"if {monitor.label} does, at that interval" for interval, monitor in by_interval.items()}
    if not any(is_certain for _, _, is_certain in found):
        answers.setdefault(format_duration(_USUAL_INTERVAL), "if a Prometheus with the usual interval does")
    if len(answers) > 1:
        return None, answers
    for monitor, endpoint, is_certain in found:
        if endpoint.interval and is_certain:
            notes.append(f"From {monitor.label}: a scrape every {format_duration(endpoint.interval)}.")
            return format_duration(endpoint.interval), {}
    return None, {}


def services_of(template: PodTemplate, objects: Sequence[KubeObject]) -> list[KubeObject]:
    return [
        item
        for item in objects
        if item.kind == "Service"
        and (selector := text_values(item.get("spec.selector")))
        and selector.items() <= text_values(template.metadata.labels).items()
    ]


def _endpoints(
    chosen: Selection, template: PodTemplate, objects: Sequence[KubeObject]
) -> Iterator[tuple[KubeObject, _Endpoint, bool]]:
    """With whether the pods are sure to be scraped by it, which a Service that is not in the manifests decides."""
    services = services_of(template, objects)
    unseen = not any(item.kind == "Service" for item in objects)
    for monitor in (item for item in objects if item.kind in ("ServiceMonitor", "PodMonitor")):
        target = _MonitorTarget.parse(monitor.mapping("spec"), monitor.origin, ("spec",))
        if not _watches(monitor, target.namespace_selector, chosen.namespace):
            continue
        if monitor.kind == "PodMonitor":
            if target.selector.matches(text_values(template.metadata.labels)):
                yield from ((monitor, one, True) for one in _listed(monitor).pod_metrics_endpoints)
        elif selected := [one for one in services if target.selector.matches(text_values(one.get("metadata.labels")))]:
            ports = {"", *(name for service in selected for name in _port_names(service))}
            yield from ((monitor, one, True) for one in _listed(monitor).endpoints if one.port in ports)
        elif unseen:
            yield from ((monitor, one, False) for one in _listed(monitor).endpoints)


def _watches(monitor: KubeObject, namespaces: _NamespaceSelector, namespace: str | None) -> bool:
    if namespaces.any or namespace is None:
        return True
    return namespace in namespaces.match_names if namespaces.match_names else monitor.namespace in (None, namespace)


def _listed(monitor: KubeObject) -> _Endpoints:
    return _Endpoints.parse(monitor.mapping("spec"), monitor.origin, ("spec",))


def _port_names(service: KubeObject) -> list[str]:
    ports = service.get("spec.ports")
    return [str(get_value(port, "name")) for port in ports] if isinstance(ports, list) else []
