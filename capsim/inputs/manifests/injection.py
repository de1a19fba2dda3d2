"""The sidecars that admission webhooks add to a pod, as its labels and annotations ask."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.pod import Container, PodSpec, PodTemplate
from capsim.units import parse_quantity

_YES, _NO = ("true", "y", "yes", "on", "1", "enabled", "ingress"), ("false", "disabled")
_SLOTS = (("requests", "cpu"), ("requests", "memory"), ("limits", "cpu"), ("limits", "memory"))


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
    template: PodTemplate, workload: KubeObject, objects: Sequence[KubeObject], notes: list[str]
) -> PodSpec:
    """The pod as it runs."""
    namespaces = [item for item in objects if item.kind == "Namespace"]
    if workload.namespace or len(namespaces) > 1:
        namespaces = [item for item in namespaces if item.name == workload.namespace]
    pod = template.spec
    for injector, annotations in _asked_for(template, namespaces[0] if namespaces else None):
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
    injector: _Injector, annotations: Mapping[str, Any], own: Container | None, origin: str, notes: list[str]
) -> Container:
    resources: dict[str, dict[str, Any]] = {"requests": {}, "limits": {}}
    for (kind, resource), key in (stated := _stated(injector, annotations)).items():
        try:
            resources[kind][resource] = parse_quantity(annotations[key])
        except ValueError as error:
            raise InputError(f"The annotation {key} of {origin}: {error}.") from None
    for kind, amounts in resources.items() if own else ():
        amounts |= getattr(own and own.resources, kind).model_dump(exclude_none=True)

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
    sidecar = Container.parse({"name": injector.container, "resources": resources}, f"The sidecar of {origin}")
    return own.changed(resources=sidecar.resources) if own else sidecar
