"""Refuses a kind, key or word that is misspelled or out of place, which would otherwise read as absent.

Kubernetes' own kinds are held to their keys, as kubectl holds them. Those of an operator gain keys with every release,
so there only a near miss of a key that capsim reads is refused.
"""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from enum import Enum, auto
from itertools import islice

from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject


class _Value(Enum):
    UNREAD = auto()
    """It is searched for keys that a wrong indentation has moved into it."""
    ANY = auto()
    LABELS = auto()
    AMOUNTS = auto()


Shape = _Value | tuple[str, ...] | dict[str, "Shape"]
"""A tuple lists the words allowed. A mapping also stands for a list of such, and its key `*` for any other key."""
_UNREAD, _ANY, _LABELS, _AMOUNTS = _Value
_MOST_FAULTS = 20
_RESOURCES = ("cpu", "memory", "ephemeral-storage", "storage")
# A label may be named `lifecycle` or `resources`, so these are out of place unless they hold a word.
_BLOCKS = {"resources", "requests", "limits", "lifecycle", "containers", "template", "labels", "annotations"}
_SETTINGS = {
    *("initContainers", "terminationGracePeriodSeconds", "restartPolicy", "hostNetwork", "podManagementPolicy"),
    *("readinessProbe", "startupProbe", "initialDelaySeconds", "periodSeconds", "successThreshold", "preStop"),
    *("postStart", "minReadySeconds", "sessionAffinity", "namespaceSelector", "interval"),
}


def _keys(unread: str = "", **read: Shape) -> dict[str, Shape]:
    return dict.fromkeys(unread.split(), _UNREAD) | read


def _among_others(unread: str = "", **read: Shape) -> dict[str, Shape]:
    return _keys(f"* {unread}", **read)


METADATA = _keys(
    "name namespace generateName uid resourceVersion generation creationTimestamp deletionTimestamp selfLink "
    "deletionGracePeriodSeconds finalizers ownerReferences clusterName",
    labels=_LABELS,
    annotations=_LABELS,
    managedFields=_ANY,
)
_ACTIONS = _keys("httpGet tcpSocket", exec=_keys("command"))
PROBE = _ACTIONS | _keys(
    "grpc initialDelaySeconds periodSeconds timeoutSeconds successThreshold failureThreshold "
    "terminationGracePeriodSeconds"
)
_HOOK = _ACTIONS | _keys(sleep=_keys("seconds"))
_REQUIREMENTS = _keys("claims", requests=_AMOUNTS, limits=_AMOUNTS)
CONTAINER = _keys(
    "name image imagePullPolicy command args workingDir ports env envFrom volumeMounts volumeDevices securityContext "
    "stdin stdinOnce tty terminationMessagePath terminationMessagePolicy restartPolicyRules",
    resources=_REQUIREMENTS,
    resizePolicy=_keys("resourceName restartPolicy"),
    restartPolicy=("Always", "OnFailure", "Never"),
    livenessProbe=PROBE,
    readinessProbe=PROBE,
    startupProbe=PROBE,
    lifecycle=_keys("stopSignal", postStart=_HOOK, preStop=_HOOK),
)
POD = _keys(
    "activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks evictionResponders "
    "hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride imagePullSecrets nodeName "
    "nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates resourceClaims restartPolicy "
    "runtimeClassName schedulerName schedulingGates schedulingGroup securityContext serviceAccount serviceAccountName "
    "setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations "
    "topologySpreadConstraints workloadRef",
    containers=CONTAINER,
    initContainers=CONTAINER,
    ephemeralContainers=_ANY,
    resources=_REQUIREMENTS,
    affinity=_keys(nodeAffinity=_UNREAD, podAffinity=_ANY, podAntiAffinity=_ANY),
    volumes=_among_others(ephemeral=_ANY, csi=_ANY, flexVolume=_ANY),
)
_TEMPLATE = _keys(metadata=METADATA, spec=POD)
_SELECTOR = _keys(matchLabels=_LABELS, matchExpressions=_keys("key operator values"))
_REFERENCE = _keys("apiVersion kind name")
_REPLICATED = _keys("replicas minReadySeconds revisionHistoryLimit", selector=_SELECTOR, template=_TEMPLATE)
_MONITOR = _among_others(selector=_SELECTOR, namespaceSelector=_keys("any matchNames"))
_ENDPOINT = _among_others("port interval", params=_ANY)
_LIMIT = _keys(
    type=("Container", "Pod", "PersistentVolumeClaim", "openshift.io/Image", "openshift.io/ImageStream")
) | dict.fromkeys(("default", "defaultRequest", "max", "min", "maxLimitRequestRatio"), _AMOUNTS)
SPECS: dict[str, tuple[str, dict[str, Shape]]] = {
    "Deployment": ("apps", _REPLICATED | _keys("strategy paused progressDeadlineSeconds")),
    "StatefulSet": (
        "apps",
        _REPLICATED
        | _keys(
            "serviceName updateStrategy ordinals persistentVolumeClaimRetentionPolicy",
            podManagementPolicy=("OrderedReady", "Parallel"),
            volumeClaimTemplates=_keys("apiVersion kind status", metadata=METADATA, spec=_among_others(resources=_ANY)),
        ),
    ),
    # HpaSpec knows the other keys, which differ by version.
    "HorizontalPodAutoscaler": ("autoscaling", {"*": _ANY, "scaleTargetRef": _REFERENCE}),
    "Service": (
        "",
        _keys(
            "type clusterIP clusterIPs externalIPs externalName externalTrafficPolicy internalTrafficPolicy "
            "healthCheckNodePort ipFamilies ipFamilyPolicy loadBalancerClass loadBalancerIP loadBalancerSourceRanges "
            "allocateLoadBalancerNodePorts publishNotReadyAddresses sessionAffinityConfig trafficDistribution "
            "topologyKeys",
            ports=_keys("name port targetPort nodePort protocol appProtocol"),
            selector=_LABELS,
            sessionAffinity=("ClientIP", "None"),
        ),
    ),
    "Namespace": ("", _keys("finalizers")),
    "LimitRange": (
        "",
        _keys(limits=_LIMIT),
    ),
    "ResourceQuota": ("", _keys("scopes scopeSelector", hard=_LABELS)),
    "ServiceMonitor": ("monitoring.coreos.com", _MONITOR | {"endpoints": _ENDPOINT}),
    "PodMonitor": ("monitoring.coreos.com", _MONITOR | {"podMetricsEndpoints": _ENDPOINT}),
    "VerticalPodAutoscaler": ("autoscaling.k8s.io", {"*": _ANY, "targetRef": _REFERENCE}),
    "ScaledObject": ("keda.sh", {"*": _ANY, "scaleTargetRef": _REFERENCE | _keys("envSourceContainerName")}),
}
"""By kind, its API group and its spec."""
_OTHER_WORKLOAD: Shape = {"*": _ANY, "template": _TEMPLATE, "workloadRef": _ANY}
_KNATIVE_POD = POD | _keys("containerConcurrency timeoutSeconds responseStartTimeoutSeconds idleTimeoutSeconds")
_KNATIVE: Shape = {"*": _ANY, "template": _TEMPLATE | {"spec": _KNATIVE_POD}}


def check_kinds(objects: Sequence[KubeObject]) -> None:
    for (kind, group), item in {(item.kind, _group(item)): item for item in objects}.items():
        known = [name for name, (its_group, _) in SPECS.items() if group in (None, its_group)]
        if kind not in known and (meant := _nearest(kind, known, 0.85)):
            raise InputError(f"{item.origin:.300}: Kubernetes has no kind {kind:.60}. Did you mean '{meant}'?")


def check_keys(objects: Iterable[KubeObject]) -> None:
    """An object of a kind that is not in `SPECS` is taken for a workload."""
    for item in objects:
        spec = _KNATIVE if item.is_knative else SPECS[item.kind][1] if is_read(item) else _OTHER_WORKLOAD
        shape = _keys("apiVersion kind", metadata=METADATA, spec=spec, status=_ANY)
        # A cluster has checked its own objects, by a version that may be newer than these lists.
        if not item.is_from_cluster and (faults := list(islice(_faults(item.data, shape, ""), _MOST_FAULTS))):
            raise InputError("\n  ".join([f"{item.origin} is not valid:", *faults]))


def is_read(item: KubeObject) -> bool:
    """Another operator may have a kind of the same name."""
    return item.kind in SPECS and _group(item) in (None, SPECS[item.kind][0])


def _group(item: KubeObject) -> str | None:
    return str(version).rpartition("/")[0].lower() if (version := item.get("apiVersion")) else None


def _faults(value: object, shape: Shape, path: str) -> Iterator[str]:
    if value is None or shape is _ANY:
        return
    if isinstance(shape, tuple):
        if value not in ("", *shape):
            yield f"{path}: should be {' or '.join(shape)} (got {value!r:.60})"
    elif isinstance(value, dict):
        for key, item in value.items():
            place = f"{path}.{key:.100}".removeprefix(".")
            if fault := _key_fault(key, item, shape):
                yield f"{place}: {fault}"
            elif isinstance(shape, dict):
                yield from _faults(item, shape[key if key in shape else "*"], place)
            elif shape is _UNREAD:
                yield from _faults(item, shape, place)
    elif isinstance(value, list) and shape not in (_LABELS, _AMOUNTS):
        for index, item in enumerate(value):
            yield from _faults(item, shape, f"{path}.{index}")
    elif value and shape is not _UNREAD:
        yield f"{path}: expected keys and values. Check for a stray dash, or a colon with no space after it."


def _key_fault(key: str, value: object, shape: _Value | dict[str, Shape]) -> str | None:
    holds_more = isinstance(value, dict | list)
    if isinstance(shape, dict) and key in shape:
        return None
    others = shape.get("*") if isinstance(shape, dict) else shape
    is_moved = key in _SETTINGS or (key in _BLOCKS and (holds_more or value is None))
    if (is_moved and others is not _ANY) or (holds_more and shape in (_LABELS, _AMOUNTS)):
        return "this key does not belong here. Check its indentation."
    if shape is _AMOUNTS and not (key in _RESOURCES or "/" in key or key.startswith("hugepages-")):
        if key[:1].isdigit():
            return "a comma has split a number. Write it with a point, as in 0.5."
        return f"Kubernetes has no such resource. Choose from: {', '.join(_RESOURCES[:3])}."
    if not isinstance(shape, dict):
        return None
    if meant := _nearest(key, shape, 0.75):
        return f"unknown key. Did you mean '{meant}'?"
    return None if others else "unknown key. Check its spelling and its indentation, or remove it."


def _nearest(word: str, choices: Iterable[str], likeness: float) -> str | None:
    by_lower = {choice.lower(): choice for choice in choices}
    return next((by_lower[one] for one in get_close_matches(word[:100].lower(), by_lower, 1, likeness)), None)
