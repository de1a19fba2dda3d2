"""Each container's requests and limits after admission: webhooks add sidecars, and the API server fills in defaults."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from pydantic import Field

from capsim.autoscalers.hpa.spec import Metric
from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject
from capsim.kube.labels import Partial
from capsim.kube.pod import Amounts, ContainerSpec, PodSpec, PodTemplate
from capsim.units import format_bytes, millicores, parse_quantity

Resource = Literal["cpu", "memory"]
_REST_OF_POD = "(rest of the pod)"
_NAMES = {"cpu": "CPU", "memory": "memory"}
_YES, _NO = ("true", "y", "yes", "on", "1", "enabled", "ingress"), ("false", "disabled")
_SLOTS = (("requests", "cpu"), ("requests", "memory"), ("limits", "cpu"), ("limits", "memory"))


class _Bounds(NamedTuple):
    """Thousandths of a core or a byte, as Kubernetes counts them."""

    request: int | None = None
    limit: int | None = None


class _LimitRangeItem(Partial):
    type: str
    default: Amounts = Field(default_factory=dict)
    default_request: Amounts = Field(default_factory=dict)
    max: Amounts = Field(default_factory=dict)
    min: Amounts = Field(default_factory=dict)


class _LimitRangeSpec(Partial):
    limits: tuple[_LimitRangeItem, ...] = ()


class _Injector(NamedTuple):
    container: str
    prefix: str
    annotations: tuple[str, str, str, str]
    """After the prefix, in the order of `_SLOTS`."""
    defaults: Mapping[str, str]
    """The requests of a container that is given none."""
    defaults_are: str = ""


_ISTIO = _Injector(
    "istio-proxy",
    "sidecar.istio.io/proxy",
    ("CPU", "Memory", "CPULimit", "MemoryLimit"),
    {"cpu": "100m", "memory": "128Mi"},
    "Istio's default",
)
# Linkerd's plain install requests nothing, which leaves an HPA unable to work, so a service with one has set some.
_LINKERD = _Injector(
    "linkerd-proxy",
    "config.linkerd.io/proxy-",
    ("cpu-request", "memory-request", "cpu-limit", "memory-limit"),
    {"cpu": "100m", "memory": "20Mi"},
    "that of Linkerd's high-availability install",
)
_CONSUL = _Injector("consul-dataplane", "consul.hashicorp.com/sidecar-proxy-", _LINKERD.annotations, {})
_DAPR = _Injector("daprd", "dapr.io/sidecar-", _LINKERD.annotations, {})
_VAULT = _Injector(
    "vault-agent",
    "vault.hashicorp.com/agent-",
    ("requests-cpu", "requests-mem", "limits-cpu", "limits-mem"),
    {"cpu": "250m", "memory": "64Mi"},
    "the Vault injector's default",
)


def with_injected(
    template: PodTemplate, workload: KubeObject, namespace: KubeObject | None, notes: list[str]
) -> PodSpec:
    """The pod as it runs, with the sidecars that its labels and annotations ask for."""
    pod = template.spec
    for injector, annotations in _asked_for(template, namespace):
        own = next((one for one in pod.running if one.name == injector.container), None)
        if own is None:
            sidecar = _sidecar(injector, annotations, None, workload.origin, notes)
            pod = pod.changed(containers=(*pod.containers, sidecar))
        elif own.image == "auto":  # Istio lays such a container over the one that it would inject
            sidecar = _sidecar(injector, annotations, own, workload.origin, notes)
            pod = pod.changed(
                containers=tuple(sidecar if one is own else one for one in pod.containers),
                init_containers=tuple(sidecar if one is own else one for one in pod.init_containers),
            )
    return pod


def _asked_for(template: PodTemplate, namespace: KubeObject | None) -> Iterator[tuple[_Injector, Mapping[str, Any]]]:
    """A mesh is often turned on for a namespace that is not among the manifests, so sizing its proxy counts too."""
    annotations, labels = template.metadata.annotations, template.metadata.labels
    shared_labels = namespace.mapping("metadata.labels") if namespace else {}
    inherited = (namespace.mapping("metadata.annotations") if namespace else {}) | annotations

    switches = [(annotations | labels).get("sidecar.istio.io/inject"), shared_labels.get("istio-injection")]
    is_implied = "istio.io/rev" in labels | shared_labels or bool(_stated(_ISTIO, annotations))
    is_implied = is_implied or any(one.image == "auto" for one in template.spec.running)
    if _is_on(switches, is_implied) and not template.spec.host_network:
        yield _ISTIO, annotations
    if _is_on([inherited.get("linkerd.io/inject")], bool(_stated(_LINKERD, annotations))):
        yield _LINKERD, inherited
    if _is_on([annotations.get("consul.hashicorp.com/connect-inject")], bool(_stated(_CONSUL, annotations))):
        yield _CONSUL, annotations
    if _is_on([annotations.get("dapr.io/enabled")]):
        yield _DAPR, annotations
    runs_once = _is_on([annotations.get(f"{_VAULT.prefix}pre-populate-only")])
    if _is_on([annotations.get(f"{_VAULT.prefix}inject")]) and not runs_once:
        yield _VAULT, annotations


def _is_on(switches: Sequence[object], is_implied: bool = False) -> bool:
    words = {str(switch).lower() for switch in switches}
    return words.isdisjoint(_NO) and (is_implied or not words.isdisjoint(_YES))


def _stated(injector: _Injector, annotations: Mapping[str, Any]) -> dict[tuple[str, str], str]:
    """The annotation that gives each amount."""
    keys = {slot: injector.prefix + name for slot, name in zip(_SLOTS, injector.annotations, strict=True)}
    return {slot: key for slot, key in keys.items() if annotations.get(key) not in (None, "")}


def _sidecar(
    injector: _Injector, annotations: Mapping[str, Any], own: ContainerSpec | None, origin: str, notes: list[str]
) -> ContainerSpec:
    resources: dict[str, dict[str, Any]] = {"requests": {}, "limits": {}}
    for (kind, resource), key in (stated := _stated(injector, annotations)).items():
        try:
            resources[kind][resource] = parse_quantity(annotations[key])
        except ValueError as error:
            raise InputError(f"The annotation {key} of {origin}: {error}.") from None
    if own:
        resources["requests"] |= own.resources.requests
        resources["limits"] |= own.resources.limits

    if injector is _ISTIO and stated:  # any one annotation replaces all of Istio's defaults
        guessed = {}
    else:
        given = resources["requests"] | (resources["limits"] if injector is _LINKERD else {})
        guessed = {resource: amount for resource, amount in injector.defaults.items() if resource not in given}
    resources["requests"] |= guessed
    if guessed:
        amounts_text = " and ".join(f"{amount} of {name.replace('cpu', 'CPU')}" for name, amount in guessed.items())
        notes.append(
            f"The cluster injects {injector.container}, assumed to request {amounts_text}, {injector.defaults_are}; "
            f"the annotation {injector.prefix}{injector.annotations['cpu' not in guessed]} states another."
        )
    sidecar = ContainerSpec.parse({"name": injector.container, "resources": resources}, f"The sidecar of {origin}")
    return own.changed(resources=sidecar.resources) if own else sidecar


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
        for item in _LimitRangeSpec.parse(limit_range.get("spec") or {}, limit_range.origin, ("spec",)).limits:
            request = _first(resource, item.default_request, item.default, item.max, item.min)
            if item.type == "Container" and request is not None:
                found[_Bounds(request, _first(resource, item.default, item.max))] = limit_range
    if len(found) > 1:
        rivals = " and ".join(limit_range.origin for limit_range in list(found.values())[:2])
        raise InputError(
            f"{rivals} give different {_NAMES[resource]} defaults, and Kubernetes may apply either. Keep one."
        )
    return next(iter(found), _Bounds())


def _container_bounds(resource: Resource, container: ContainerSpec, defaults: _Bounds, notes: list[str]) -> _Bounds:
    name, what = container.name, _NAMES[resource]
    request, limit = _first(resource, container.resources.requests), _first(resource, container.resources.limits)
    if resource in container.resources.default_requests():
        request = limit
        notes.append(f"Container {name} has a {what} limit but no request, so Kubernetes requests the limit.")
    filled = _Bounds(defaults.request if request is None else request, defaults.limit if limit is None else limit)
    if filled != (request, limit):
        notes.append(f"Container {name} takes the {what} request or limit that it lacks from the LimitRange.")
    return filled


def _pod_request(resource: Resource, pod: PodSpec, container_requests: Collection[int | None]) -> int | None:
    """Under any pod-level limit the request defaults to the containers' sum, or to the limit if they have none."""
    stated = [request for request in container_requests if request is not None]
    own = _first(resource, pod.resources.requests, pod.resources.default_requests([resource] if stated else []))
    return sum(stated) if own is None and stated and pod.resources.limits else own


def _first(resource: Resource, *choices: Amounts) -> int | None:
    """The first amount that is stated, in thousandths."""
    return next((millicores(choice[resource]) for choice in choices if resource in choice), None)


def _cores(amount: int | None) -> str | None:
    return None if amount is None else f"{amount}m"


def _bytes(amount: int | None) -> str | None:
    return None if amount is None else format_bytes(amount / 1000)
