"""Each container's requests and limits once the API server has filled in its defaults."""

from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from capsim.autoscalers.hpa.spec import Metric
from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.pod import Amounts, Container, LimitRangeSpec, PodSpec
from capsim.units import format_bytes, millicores

Resource = Literal["cpu", "memory"]
_REST_OF_POD = "(rest of the pod)"
_NAMES = {"cpu": "CPU", "memory": "memory"}


class _Bounds(NamedTuple):
    """Thousandths of a core or a byte, as Kubernetes counts them."""

    request: int | None = None
    limit: int | None = None


def resource_settings(
    pod: PodSpec, serving: str, metrics: Sequence[Metric], limit_ranges: Sequence[KubeObject], notes: list[str]
) -> dict[str, Any]:
    """The `workload` keys for CPU and memory. Memory gets notes only if one of the HPA's `metrics` measures it."""
    memory_notes = notes if any(metric.name == "memory" for metric in metrics) else []
    cpu, limit = _requests("cpu", pod, serving, metrics, limit_ranges, notes)
    memory, _ = _requests("memory", pod, serving, metrics, limit_ranges, memory_notes)

    request = cpu.pop(serving)
    if request == 0 and any(cpu.values()):
        request = 1
        notes.append(f"Container {serving} requests 0 CPU, which is taken as 1m, the least that capsim can model.")
    own_memory = memory.pop(serving)
    sidecars = [
        {"name": name, "cpu_request": _cores(cpu.get(name, 0)), "memory_request": _bytes(memory.get(name, 0))}
        for name in cpu | memory
    ]
    return {
        "cpu_request": _cores(request or None),
        "cpu_limit": _cores(limit),
        "memory_request": _bytes(own_memory),
        "sidecars": sidecars,
    }


def _requests(
    resource: Resource,
    pod: PodSpec,
    serving: str,
    metrics: Sequence[Metric],
    limit_ranges: Sequence[KubeObject],
    notes: list[str],
) -> tuple[dict[str, int | None], int | None]:
    """Each container's request, and the serving one's limit."""
    defaults, what = _namespace_defaults(resource, limit_ranges), _NAMES[resource]
    bounds = {container.name: _container_bounds(resource, container, defaults, notes) for container in pod.running}
    requests = {name: one.request for name, one in bounds.items()}
    limit = min(filter(None, (bounds[serving].limit, _first(resource, pod.resources.limits))), default=None)  # 0: none
    if (total := _pod_request(resource, pod, requests.values())) is None:
        return requests, limit

    measured = [metric.container for metric in metrics if metric.name == resource and metric.container]
    if unrequested := [name for name in measured if name in requests and requests[name] is None]:
        raise InputError(
            f"The HPA measures container {unrequested[0]}, which has no {what} request of its own; the pod-level "
            "request does not count for a ContainerResource metric. Give it one, or use a Resource metric."
        )
    # A scenario knows only containers, so their requests are made to add up to the pod's.
    shown = _cores(total) if resource == "cpu" else _bytes(total)
    shares = {name: request or 0 for name, request in requests.items()}
    if (spare := total - sum(shares.values())) < 0:
        raise InputError(
            f"The pod-level {what} request, {shown}, is below its containers' sum. Kubernetes refuses that."
        )
    if not shares[serving]:
        shares[serving] = min(spare, limit or spare)
    if rest := total - sum(shares.values()):
        shares[_REST_OF_POD] = rest
    notes.append(f"The pod-level {what} request, {shown}, is what the HPA measures the whole pod against.")
    return {**shares}, limit


def _namespace_defaults(resource: Resource, limit_ranges: Sequence[KubeObject]) -> _Bounds:
    """What a LimitRange gives a container that states nothing."""
    found: dict[_Bounds, KubeObject] = {}
    for limit_range in limit_ranges:
        for item in LimitRangeSpec.parse(limit_range.get("spec") or {}, limit_range.origin, ("spec",)).limits:
            request = _first(resource, item.default_request, item.default, item.max, item.min)
            if item.type == "Container" and request is not None:
                found[_Bounds(request, _first(resource, item.default, item.max))] = limit_range
    if len(found) > 1:
        rivals = " and ".join(limit_range.origin for limit_range in list(found.values())[:2])
        raise InputError(
            f"{rivals} give different {_NAMES[resource]} defaults, and Kubernetes may apply either. Keep one."
        )
    return next(iter(found), _Bounds())


def _container_bounds(resource: Resource, container: Container, defaults: _Bounds, notes: list[str]) -> _Bounds:
    name, what = container.name, _NAMES[resource]
    request, limit = _first(resource, container.resources.requests), _first(resource, container.resources.limits)
    if request is None and limit is not None:
        request = limit
        notes.append(f"Container {name} has a {what} limit but no request, so Kubernetes requests the limit.")
    filled = _Bounds(defaults.request if request is None else request, defaults.limit if limit is None else limit)
    if filled != (request, limit):
        notes.append(f"Container {name} takes the {what} request or limit that it lacks from the LimitRange.")
    return filled


def _pod_request(resource: Resource, pod: PodSpec, container_requests: Collection[int | None]) -> int | None:
    """Under any pod-level limit the request defaults to the containers' sum, or to the limit if they have none."""
    own = _first(resource, pod.resources.requests)
    if own is not None or not pod.resources.limits.model_fields_set:
        return own
    stated = [request for request in container_requests if request is not None]
    return sum(stated) if stated else _first(resource, pod.resources.limits)


def _first(resource: Resource, *choices: Amounts) -> int | None:
    """The first amount that is stated, in thousandths."""
    amounts = (getattr(choice, resource) for choice in choices)
    return next((millicores(amount) for amount in amounts if amount is not None), None)


def _cores(amount: int | None) -> str | None:
    return None if amount is None else f"{amount}m"


def _bytes(amount: int | None) -> str | None:
    return None if amount is None else format_bytes(amount / 1000)
