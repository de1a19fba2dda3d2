"""Refuses a kind or key that capsim reads if it is misspelled or out of place, since it would read as absent.

Any other key passes, so that Kubernetes and operators may add theirs.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from functools import cache
from itertools import islice
from typing import Any

from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.spelling import misspelled


class _Value(Enum):
    ANY = auto()
    LABELS = auto()
    UNREAD = auto()
    """A real key that would look like a mistake, or holds one that would."""


Shape = _Value | tuple[str, ...] | dict[str, "Shape"]
"""What capsim reads. A tuple lists the words allowed, and a mapping also stands for a list of such."""
_ANY, _LABELS, _UNREAD = _Value
_MOST_FAULTS = 20
_MOVED = "this key does not belong here. Check its indentation."


def _keys(plain: str = "", **others: Shape) -> dict[str, Shape]:
    return dict.fromkeys(plain.split(), _ANY) | others


_METADATA = _keys("name namespace ownerReferences", labels=_LABELS, annotations=_LABELS)
_AMOUNTS = _keys("cpu memory")
_RESOURCES = _keys(requests=_AMOUNTS, limits=_AMOUNTS)
_CONTAINER = _keys("name", resources=_RESOURCES, restartPolicy=("Always", "OnFailure", "Never"), resizePolicy=_UNREAD)
_POD = _keys("terminationGracePeriodSeconds", resources=_RESOURCES, nodeSelector=_LABELS)
_POD |= dict.fromkeys(("restartPolicy", "ephemeralContainers", "evictionResponders"), _UNREAD)

_PROBE = _keys("initialDelaySeconds periodSeconds successThreshold timeoutSeconds failureThreshold")
_PROBE |= _keys(httpGet=_keys("port host"), grpc=_keys("port"), exec=_UNREAD, terminationGracePeriodSeconds=_UNREAD)
_HOOK = _keys(exec=_keys("command"), sleep=_keys("seconds"), httpGet=_UNREAD)
_SCALED = _CONTAINER | _keys("image command args", readinessProbe=_PROBE, livenessProbe=_PROBE, startupProbe=_PROBE)
_SCALED["lifecycle"] = _keys(postStart=_HOOK, preStop=_HOOK)
_SCALED_POD = _keys("hostNetwork priorityClassName", containers=_SCALED, initContainers=_SCALED)
_SCALED_POD["affinity"] = _keys("podAffinity podAntiAffinity", nodeAffinity=_UNREAD)
_TEMPLATE = _keys(metadata=_METADATA, spec=_POD | _SCALED_POD)

_PLACED = _CONTAINER | {"ports": _keys("hostPort hostIP protocol", name=_UNREAD)}
_PLACEMENT = _keys("priority priorityClassName preemptionPolicy nodeName affinity tolerations overhead")

_SELECTOR = _keys(matchLabels=_LABELS, matchExpressions=_keys("key operator values"))
_REPLICATED = _keys(selector=_SELECTOR, template=_TEMPLATE)
_REFERENCE = _keys("kind name", apiVersion=_UNREAD)
_HPA = _keys("minReplicas maxReplicas metrics behavior targetCPUUtilizationPercentage", scaleTargetRef=_REFERENCE)
_KEDA = _keys("minReplicaCount maxReplicaCount triggers advanced fallback", scaleTargetRef=_REFERENCE)
_LIMIT = _keys(type=("Container", "Pod", "PersistentVolumeClaim", "openshift.io/Image", "openshift.io/ImageStream"))
_LIMIT |= dict.fromkeys(("default", "defaultRequest", "max", "min"), _AMOUNTS)
_MONITOR = _keys(selector=_SELECTOR, namespaceSelector=_keys("any matchNames"))
_ENDPOINT = _keys("port interval", params=_UNREAD)
_VERTICAL = _keys(targetRef=_REFERENCE, updatePolicy=_keys("updateMode", minReplicas=_UNREAD))
_VERTICAL["resourcePolicy"] = _keys(containerPolicies=_keys("containerName mode controlledResources controlledValues"))
_SERVICE = _keys(ports=_keys("name"), selector=_LABELS, sessionAffinity=("ClientIP", "None"))
_SERVICE |= _keys("clusterIP", clusterIPs=_UNREAD)
_QUOTA = _keys(hard=_keys("pods count/pods cpu requests.cpu limits.cpu memory requests.memory limits.memory"))
_QUOTA |= _keys("scopes", scopeSelector=_keys(matchExpressions=_keys("scopeName operator values")))
_RETRIES = _keys("attempts perTryTimeout retryOn backoff")
_HTTP_ROUTE = _keys("name match timeout", retries=_RETRIES, route=_keys(destination=_keys("host subset", port=_UNREAD)))
_TRAFFIC = _keys(loadBalancer=_keys("simple"), retryBudget=_keys("percent minRetryConcurrency"))
_TRAFFIC["portLevelSettings"] = _UNREAD
_SUBSET = _keys("name", labels=_LABELS, trafficPolicy=_TRAFFIC)
SPECS: dict[str, tuple[str, dict[str, Shape]]] = {
    "Deployment": ("apps", _REPLICATED),
    "StatefulSet": ("apps", _REPLICATED | _keys("minReadySeconds", podManagementPolicy=("OrderedReady", "Parallel"))),
    "HorizontalPodAutoscaler": ("autoscaling", _HPA),
    "Pod": ("", _POD | _PLACEMENT | {"containers": _PLACED, "initContainers": _PLACED}),
    "Service": ("", _SERVICE),
    "Namespace": ("", {}),
    "LimitRange": ("", _keys(limits=_LIMIT)),
    "ResourceQuota": ("", _QUOTA),
    "ServiceMonitor": ("monitoring.coreos.com", _MONITOR | {"endpoints": _ENDPOINT}),
    "PodMonitor": ("monitoring.coreos.com", _MONITOR | {"podMetricsEndpoints": _ENDPOINT}),
    "VerticalPodAutoscaler": ("autoscaling.k8s.io", _VERTICAL),
    "ScaledObject": ("keda.sh", _KEDA),
    "VirtualService": ("networking.istio.io", _keys(http=_HTTP_ROUTE, hosts=_UNREAD, tcp=_UNREAD, tls=_UNREAD)),
    "DestinationRule": ("networking.istio.io", _keys("host", trafficPolicy=_TRAFFIC, subsets=_SUBSET)),
}
"""By kind, its API group and its spec."""
_OTHER_WORKLOAD = _keys("workloadRef", template=_TEMPLATE)

_POD_TERM = _keys("namespaces", labelSelector=_SELECTOR, namespaceSelector=_SELECTOR)
_POD_RULES = _keys(
    requiredDuringSchedulingIgnoredDuringExecution=_POD_TERM,
    preferredDuringSchedulingIgnoredDuringExecution=_keys(podAffinityTerm=_POD_TERM),
)
_PLACED_POD = _keys("tolerations priority preemptionPolicy", topologySpreadConstraints=_keys(labelSelector=_SELECTOR))
_PLACED_POD["affinity"] = _keys("nodeAffinity", podAffinity=_POD_RULES, podAntiAffinity=_POD_RULES)
_PLACED_TEMPLATE = _keys(metadata=_METADATA, spec=_POD | _SCALED_POD | _PLACED_POD)
_NODE = _keys("taints startupTaints requirements nodeClassRef expireAfter terminationGracePeriod", kubelet=_UNREAD)
_NODE["resources"] = _UNREAD
_NODE_POOL = _keys("weight replicas", template=_keys(metadata=_keys(labels=_LABELS, annotations=_LABELS), spec=_NODE))
_NODE_POOL |= _keys(disruption=_keys("consolidationPolicy consolidateAfter budgets expireAfter"), limits=_AMOUNTS)
_BUDGET = _keys("minAvailable maxUnavailable unhealthyPodEvictionPolicy", selector=_SELECTOR)
ON_NODES: dict[str, tuple[str, dict[str, Shape]]] = {
    "NodePool": ("karpenter.sh", _NODE_POOL),
    "PodDisruptionBudget": ("policy", _BUDGET),
    "PriorityClass": ("scheduling.k8s.io", {}),
}
"""Likewise, those that only a scenario with nodes reads."""


def check_kinds(objects: Sequence[KubeObject], specs: Mapping[str, tuple[str, object]] = SPECS) -> None:
    for (kind, group), item in {(item.kind, _group(item)): item for item in objects}.items():
        known = tuple(name for name, (its_group, _) in specs.items() if group in (None, its_group))
        if kind not in known and (meant := misspelled(kind, known)):
            raise InputError(f"{item.origin:.300}: Kubernetes has no kind {kind:.60}. Did you mean '{meant}'?")


def check_keys(objects: Iterable[KubeObject], *, on_nodes: bool = False) -> None:
    """An object of a kind that is not in `SPECS` is taken for a workload. A cluster has checked its own."""
    for item in (item for item in objects if not item.is_from_cluster):
        shape, read = _shape(item.kind if is_read(item) or (on_nodes and is_read(item, ON_NODES)) else None, on_nodes)
        if faults := list(islice(_faults(item.data, shape, read, ""), _MOST_FAULTS)):
            raise InputError("\n  ".join([f"{item.origin} is not valid:", *faults]))


def is_read(item: KubeObject, specs: Mapping[str, tuple[str, object]] = SPECS) -> bool:
    """Another operator may have a kind of the same name."""
    return item.kind in specs and _group(item) in (None, specs[item.kind][0])


def _group(item: KubeObject) -> str | None:
    return str(version).rpartition("/")[0].lower() if (version := item.get("apiVersion")) else None


@cache
def _shape(kind: str | None, on_nodes: bool = False) -> tuple[dict[str, Shape], frozenset[str]]:
    """With every key that is read in it."""
    spec = (SPECS | ON_NODES)[kind][1] if kind else _OTHER_WORKLOAD
    if on_nodes and spec.get("template") is _TEMPLATE:
        spec = spec | {"template": _PLACED_TEMPLATE}
    shape = _keys("apiVersion kind", metadata=_METADATA, spec=spec)
    if kind == "PriorityClass":
        shape |= _keys("value globalDefault preemptionPolicy")
    return shape, frozenset(_all_keys(shape))


def _all_keys(shape: Shape) -> Iterator[str]:
    for key, inner in shape.items() if isinstance(shape, dict) else ():
        yield from () if inner is _UNREAD else (key, *_all_keys(inner))


def _faults(value: object, shape: dict[str, Shape], read: Collection[str], path: str) -> Iterator[str]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _faults(item, shape, read, f"{path}.{index}")
    elif isinstance(value, dict):
        for key, item in value.items():
            place, inner = f"{path}.{key:.100}".removeprefix("."), shape.get(key)
            if isinstance(inner, dict):
                yield from _faults(item, inner, read, place)
            elif isinstance(inner, tuple) and item not in (None, "", *inner):
                yield f"{place}: should be {' or '.join(inner)} (got {item!r:.60})"
            elif inner is None and (fault := _unknown_key_fault(key, shape, read)):
                yield f"{place}: {fault}"
            elif inner in (None, _LABELS) and isinstance(item, dict | list):
                lacking = {name for name in shape if name in read and name not in value}
                yield from (f"{place}.{name}: {_MOVED}" for name in _indented(item, lacking, inner is _LABELS))
    elif value:
        yield f"{path}: expected keys and values. Check for a stray dash, or a colon with no space after it."


def _unknown_key_fault(key: str, shape: dict[str, Shape], read: Collection[str]) -> str | None:
    if key in read and "workloadRef" not in shape:  # an operator may have a `lifecycle` of its own
        return _MOVED
    if shape is _AMOUNTS and key[:1].isdigit() and "/" not in key:
        return "a comma has split a number. Write it with a point, as in 0.5."
    if ":" in key:
        return "unknown key. Put a space after the colon."
    meant = misspelled(key, tuple(shape))
    return f"unknown key. Did you mean '{meant}'?" if meant and shape[meant] is not _UNREAD else None


def _indented(block: dict[str, Any] | list[Any], lacking: Collection[str], is_labels: bool) -> Iterator[str]:
    """The keys that belong beside the block. Nearly any block has a `name`, and a label may be any plain word."""
    for prefix, item in [("", block)] if isinstance(block, dict) else [(f"{n}.", one) for n, one in enumerate(block)]:
        for key, value in item.items() if isinstance(item, dict) else ():
            if is_labels and isinstance(value, dict | list):
                yield f"{prefix}{key:.100}"
            elif key in lacking and key != "name" and not (is_labels and key.islower() and value is not None):
                yield prefix + key
