"""The CPU that the nodes and this host have, and how busy they are. A context may not be allowed to see its nodes."""

import math
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from capsim.clients.kubernetes import Manifest, Ref
from capsim.kube.pod import PodSpec
from capsim.kube.resources import CPU, WHOLE
from capsim.live.manifests import is_capsims
from capsim.live.target import PATIENCE, Target
from capsim.units import parse_quantity

NODES = Ref("v1", "Node")
METRICS_API = "/apis/metrics.k8s.io/v1beta1"
_SUPPORT_PODS_CPU = 0.05
"""What Prometheus, kube-state-metrics, Grafana, the predictor and the scaler request, deployed yet or not."""

_STAT = Path("/proc/stat")
_STATES = ("user", "nice", "system", "idle", "iowait", "irq", "softirq", "steal")
_FEWEST_TICKS = 400
_SATURATED, _STOLEN = 0.95, 0.25


class Machine(NamedTuple):
    host_cores: float
    free_cores: float
    """What the nodes have left for echo pods to request."""


def list_nodes(target: Target) -> list[Manifest]:
    return target.kube.items_if_allowed(NODES)


def own_workers(target: Target) -> list[Manifest]:
    """Of capsim's own cluster. If it has any, its control plane takes no pods."""
    return target.kube.items(NODES, labelSelector="!node-role.kubernetes.io/control-plane")


def runs_on_this_host(target: Target) -> bool:
    return target.is_own or (target.kube.is_local and _are_kind(list_nodes(target)))


def measure_machine(target: Target) -> Machine:
    nodes = (own_workers(target) or list_nodes(target)) if target.is_own else _open_nodes(target)
    if not nodes:
        return Machine(math.inf, math.inf)
    names = {node["metadata"]["name"] for node in nodes}
    pods = target.kube.items_if_allowed(Ref("v1", "Pod"), fieldSelector="status.phase!=Succeeded,status.phase!=Failed")
    others = (pod for pod in pods if pod["spec"].get("nodeName") in names and not _is_replaced(pod, target))
    allocatable, cores = (
        [parse_quantity(node["status"][key]["cpu"]) for node in nodes] for key in ("allocatable", "capacity")
    )
    free = sum(allocatable) - sum(map(_cpu_request, others)) - _SUPPORT_PODS_CPU
    return Machine(max(cores) if _are_kind(nodes) else sum(cores), free)  # each kind node claims the whole host


class NodeCpu:
    def __init__(self, target: Target) -> None:
        self._target = target

    def busy(self) -> dict[str, float]:
        """Each node's share of its cores, as the metrics API last saw it."""
        if not (cores := self._cores):
            return {}
        usage = self._target.kube.data(f"{METRICS_API}/nodes", patience=PATIENCE).get("items", [])
        used = {node["metadata"]["name"]: parse_quantity(node["usage"]["cpu"]) for node in usage}
        return {name: used[name] / cores[name] for name in used.keys() & cores.keys()}

    @cached_property
    def _cores(self) -> dict[str, float]:
        nodes = list_nodes(self._target)
        return {node["metadata"]["name"]: parse_quantity(node["status"]["allocatable"]["cpu"]) for node in nodes}


def _are_kind(nodes: list[Manifest]) -> bool:
    return bool(nodes) and all(node["spec"].get("providerID", "").startswith("kind://") for node in nodes)


def _open_nodes(target: Target) -> list[Manifest]:
    return [
        node
        for node in list_nodes(target)
        if all(taint["effect"] == "PreferNoSchedule" for taint in node["spec"].get("taints", []))
    ]


def _is_replaced(pod: Manifest, target: Target) -> bool:
    return pod["metadata"]["namespace"] == target.namespace and (target.is_own or is_capsims(pod))


def _cpu_request(pod: Manifest) -> float:
    """Nothing else is read, since the pod may be a stranger's, with values that capsim would refuse."""

    def only_cpu(container: Manifest) -> Manifest:
        cpu = container.get("resources", {}).get("requests", {}).get(CPU, 0)
        kept = {key: container[key] for key in ("name", "restartPolicy") if key in container}
        return kept | {"resources": {"requests": {CPU: cpu}}}

    spec = {kind: list(map(only_cpu, pod["spec"].get(kind, ()))) for kind in ("containers", "initContainers")}
    return PodSpec.parse(spec, f"Pod {pod['metadata']['name']}").requests().get(CPU, 0) / WHOLE


class HostCpu:
    """How busy this host is during a run, where it says."""

    def __init__(self, matters: bool = True) -> None:
        """It does not matter when the cluster and the load are elsewhere."""
        self._ticks = _ticks if matters else dict[str, int]
        self._before = self._at_last_row = self._ticks()
        self._worst_steal = 0.0

    def close_row(self) -> bool:
        """Whether the host was saturated in it. A run's mean hides the half minute in which others took the cores."""
        now = self._ticks()
        spent = {state: ticks - self._at_last_row[state] for state, ticks in now.items()}
        if (total := sum(spent.values())) < _FEWEST_TICKS:
            return False
        self._at_last_row, self._worst_steal = now, max(self._worst_steal, spent["steal"] / total)
        return 1 - (spent["idle"] + spent["iowait"]) / total >= _SATURATED or spent["steal"] / total >= _STOLEN

    def shares(self) -> dict[str, float]:
        """Of all CPU time since this object was made: the share in use, and the share that a hypervisor withheld."""
        spent = {state: ticks - self._before[state] for state, ticks in self._ticks().items()}
        if not (total := sum(spent.values())):
            return {}
        busy = total - spent["idle"] - spent["iowait"]
        shares = {"host_busy": busy / total, "host_steal": spent["steal"] / total, "host_steal_peak": self._worst_steal}
        return {name: round(share, 4) for name, share in shares.items()}


def _ticks() -> dict[str, int]:
    if not _STAT.exists():
        return {}
    return dict(zip(_STATES, map(int, _STAT.read_text().split()[1:9]), strict=True))
