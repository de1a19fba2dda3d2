"""The serving container's readiness and liveness probes, where they wait in the same queue as its requests."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from capsim.inputs.manifests.objects import KubeObject
from capsim.kube.labels import Partial
from capsim.kube.workload import Probe
from capsim.scenario.changes import get_value

KINDS = ("readiness", "liveness")
_MANAGEMENT = re.compile(r"metric|prom|admin|manage|mgmt|actuator|health|probe|live|read[iy]|status|monitor|debug")
_TIMING = [field.alias for field in Probe.model_fields.values()]


class _Request(Partial):
    port: str = ""
    """A number or a name. Knative fills in the serving port."""
    host: str = ""


class _Handler(Partial):
    http_get: _Request | None = None
    grpc: _Request | None = None


def queued_probes(
    holder: KubeObject, serving: str, services: Sequence[KubeObject], kinds: Sequence[str], notes: list[str]
) -> dict[str, Any]:
    """The `workload` keys for those of `kinds` that do."""
    containers = dict(_containers(holder))
    place = next((at for at, one in containers.items() if str(one.get("name")) == serving), next(iter(containers)))
    own, taken, left_out = containers.pop(place), {}, {}
    if str(own.get("name", serving)) != serving:  # an injected container serves
        return {}
    ports = _serving_ports(own, list(containers.values()), services)
    for kind in kinds:
        if (stated := own.get(key := f"{kind}Probe")) is None:
            continue
        handler = _Handler.parse(stated, holder.origin, (place, key))
        request = handler.http_get or handler.grpc
        if request is None or request.host:
            left_out[kind] = "is no HTTP or gRPC request to the pod"
        elif holder.is_knative and holder.get("spec.template.spec.containerConcurrency"):
            left_out[kind] = "does not wait in queue-proxy"
        elif request.port and ports and _number(request.port, own) not in ports:
            left_out[kind] = f"is on port {request.port:.20}, not the one that serves requests"
        else:
            timing = {name: stated[name] for name in _TIMING if stated.get(name) not in (None, 0, "0")}
            taken[kind] = Probe.parse(timing, holder.origin, (place, key)).model_dump(exclude_unset=True)
    notes += _notes(taken, left_out)
    return taken


def _notes(taken: dict[str, Any], left_out: dict[str, str]) -> Iterator[str]:
    effects = {"readiness": "takes a pod out of the Service", "liveness": "restarts a pod"}
    for kind, timing in taken.items():
        probe = Probe.model_validate(timing)
        yield (
            f"Its {kind} probe is assumed to wait in the requests' queue, so overload {effects[kind]} once "
            f"{probe.failure_threshold} in a row take over {probe.timeout_seconds}s; --set workload.{kind}=null if "
            "the server answers it separately."
        )
    for kind, why in left_out.items():
        yield f"Its {kind} probe {why}, so overload never fails it; --set workload.{kind}={{}} if it can."


def _containers(holder: KubeObject) -> Iterator[tuple[str, dict[str, Any]]]:
    """By their place in the object, whose template has been validated."""
    for key in ("spec.template.spec.containers", "spec.template.spec.initContainers"):
        yield from ((f"{key}.{index}", one) for index, one in enumerate(holder.get(key) or ()))


def _serving_ports(own: dict[str, Any], others: list[dict[str, Any]], services: Sequence[KubeObject]) -> set[str]:
    """Those that the Services lead to, or else that the container lists. Empty if nothing tells."""
    listed = {str(port.get("containerPort")): str(port.get("name")) for port in _ports(own)}
    of_others = {str(port.get(key)) for one in others for port in _ports(one) for key in ("name", "containerPort")}
    exposed = [
        (number, f"{port.get('name')} {listed.get(number)}")
        for service in services
        for port in _ports(service.get("spec"))
        if (number := _number(str(port.get("targetPort") or port.get("port")), own)).isdecimal()
        and number not in of_others
    ]
    for ports in (exposed, listed.items()):
        if serving := {number for number, names in ports if not _MANAGEMENT.search(names)}:
            return serving
    return set(listed)


def _ports(owner: object) -> list[dict[str, Any]]:
    ports = get_value(owner, "ports")
    return [port for port in ports if isinstance(port, dict)] if isinstance(ports, list) else []


def _number(port: str, container: dict[str, Any]) -> str:
    return next((str(one.get("containerPort")) for one in _ports(container) if one.get("name") == port), port)
