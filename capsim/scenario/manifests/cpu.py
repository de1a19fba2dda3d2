"""Each container's CPU request and limit once the API server has filled in its defaults."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from capsim.errors import InputError
from capsim.scenario.manifests.objects import KubeObject
from capsim.scenario.manifests.pod import Container, LimitRangeSpec, PodSpec
from capsim.units import millicores

_REST_OF_POD = "(rest of the pod)"


class Cpu(NamedTuple):
    """Millicores."""

    request: int | None = None
    limit: int | None = None


def namespace_defaults(limit_ranges: Sequence[KubeObject]) -> Cpu:
    """What a LimitRange gives a container that states nothing."""
    found: dict[Cpu, KubeObject] = {}
    for limit_range in limit_ranges:
        for item in LimitRangeSpec.parse(limit_range.get("spec") or {}, limit_range.origin, ("spec",)).limits:
            limit = _first(item.default.cpu, item.max.cpu)
            request = _first(item.default_request.cpu, item.default.cpu, item.max.cpu, item.min.cpu)
            if item.type == "Container" and request is not None:
                found[Cpu(request, limit)] = limit_range
    if len(found) > 1:
        rivals = " and ".join(limit_range.origin for limit_range in list(found.values())[:2])
        raise InputError(f"{rivals} give different CPU defaults, and Kubernetes may apply either. Keep one.")
    return next(iter(found), Cpu())


def cpu_settings(
    pod: PodSpec, serving: str, measured: Collection[str], defaults: Cpu, notes: list[str]
) -> dict[str, Any]:
    """The `workload` keys for CPU. `measured` are the containers whose own utilisation the HPA reads."""
    cpus = {container.name: _container_cpu(container, defaults, notes) for container in pod.running}
    requests = {name: cpu.request for name, cpu in cpus.items()}
    limit = min(filter(None, (cpus[serving].limit, _first(pod.resources.limits.cpu))), default=None)  # 0 is no limit

    if (pod_request := _pod_request(pod, requests.values())) is not None:
        if unrequested := [name for name in measured if name in requests and requests[name] is None]:
            raise InputError(
                f"The HPA measures container {unrequested[0]}, which has no CPU request of its own; the pod-level "
                "request does not count for a ContainerResource metric. Give it one, or use a Resource metric."
            )
        requests = _shared_out(pod_request, requests, serving, limit)
        notes.append(f"The pod-level CPU request, {pod_request}m, is what the HPA measures the whole pod against.")

    request = requests.pop(serving)
    sidecars = {name: amount for name, amount in requests.items() if amount != 0}
    if request == 0 and any(sidecars.values()):
        request = 1
        notes.append(f"Container {serving} requests 0 CPU, which is taken as 1m, the least that capsim can model.")
    return {
        "cpu_request": _cores(request),
        "cpu_limit": _cores(limit),
        "sidecars": [{"name": name, "cpu_request": _cores(amount)} for name, amount in sidecars.items()],
    }


def _container_cpu(container: Container, defaults: Cpu, notes: list[str]) -> Cpu:
    request, limit = _first(container.resources.requests.cpu), _first(container.resources.limits.cpu)
    if request is None and limit is not None:
        request = limit
        notes.append(f"Container {container.name} has a CPU limit but no request, so Kubernetes requests the limit.")
    filled = Cpu(defaults.request if request is None else request, defaults.limit if limit is None else limit)
    if filled != (request, limit):
        notes.append(f"Container {container.name} takes the CPU request or limit that it lacks from the LimitRange.")
    return filled


def _pod_request(pod: PodSpec, container_requests: Collection[int | None]) -> int | None:
    """Under any pod-level limit the request defaults to the containers' sum, or to the limit if they have none."""
    if pod.resources.requests.cpu is not None or not pod.resources.limits.model_fields_set:
        return _first(pod.resources.requests.cpu)
    stated = [request for request in container_requests if request is not None]
    return sum(stated) if stated else _first(pod.resources.limits.cpu)


def _shared_out(total: int, requests: dict[str, int | None], serving: str, limit: int | None) -> dict[str, int | None]:
    """Requests by container that add up to the pod-level request, since a scenario knows only containers."""
    shares = {name: request or 0 for name, request in requests.items()}
    if (spare := total - sum(shares.values())) < 0:
        raise InputError(f"The pod-level CPU request, {total}m, is below its containers' sum. Kubernetes refuses that.")
    if not shares[serving]:
        shares[serving] = min(spare, limit or spare)
    return {**shares, _REST_OF_POD: total - sum(shares.values())}


def _first(*cores: float | None) -> int | None:
    """The first amount that is stated, in millicores."""
    return next((millicores(amount) for amount in cores if amount is not None), None)


def _cores(amount: int | None) -> str | None:
    return f"{amount}m" if amount else None
