"""A snapshot of the cluster, and its text in the three formats of k8s-cluster-simulator."""

import json
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from pydantic.alias_generators import to_pascal

from capsim.errors import InputError
from capsim.kube.resources import MEMORY, PODS, WHOLE, Resources, as_quantities, is_in_bytes, plain_amount, total
from capsim.scheduling.node_info import NodeInfo
from capsim.scheduling.pods import OVER_CAPACITY, Pod, timestamp
from capsim.text import one_line


class NodeMetrics(NamedTuple):
    allocatable: Resources
    running_pods_num: int
    terminating_pods_num: int
    failed_pods_num: int
    total_resource_request: Resources
    total_resource_usage: Resources


class PodMetrics(NamedTuple):
    resource_request: Resources
    resource_limit: Resources
    resource_usage: Resources
    bound_at: float
    node: str
    executed_seconds: float
    priority: int
    status: str
    """`Ok`, `Deleted`, `OverCapacity` or `Failed`."""


@dataclass(frozen=True, eq=False)
class Metrics:
    """Its figures are worked out when they are first read, since most snapshots never are."""

    clock: float
    zone: tzinfo
    pending_pods_num: int
    _infos: Sequence[NodeInfo]
    _failed: Sequence[Pod]

    @cached_property
    def nodes(self) -> Mapping[str, NodeMetrics]:
        """By name, sorted. Totals include terminating pods."""
        failures = Counter(pod.status.node for pod in self._failed)
        found = {}
        for info in sorted(self._infos, key=lambda info: info.name):
            terminating = sum(map(self._was_deleted, info.pods))
            counts = (len(info.pods) - terminating, terminating, failures[info.name])
            requests = total(pod.requests for pod in info.pods)
            usage = total(pod.usage(self.clock) for pod in info.pods)
            found[info.name] = NodeMetrics(info.node.resource_list(), *counts, requests, usage)
        return found

    @cached_property
    def pods(self) -> Mapping[str, PodMetrics]:
        """The bound pods that have not succeeded, by `namespace/name`, sorted."""
        states = {pod: "Deleted" if self._was_deleted(pod) else "Ok" for info in self._infos for pod in info.pods}
        states |= {pod: "OverCapacity" if pod.status.reason == OVER_CAPACITY else "Failed" for pod in self._failed}
        return {pod.key: self._of_pod(pod, states[pod]) for pod in sorted(states, key=lambda pod: pod.key)}

    def _of_pod(self, pod: Pod, state: str) -> PodMetrics:
        place = (pod.status.bound or 0.0, pod.status.node or "")
        executed = pod.executed_seconds(self.clock)
        return PodMetrics(pod.requests, pod.limits, pod.usage(self.clock), *place, executed, pod.priority, state)

    def _was_deleted(self, pod: Pod) -> bool:
        return pod.status.deleted is not None and pod.status.deleted <= self.clock


Writer = Callable[[Metrics], None]


def stream_name(dest: str) -> str | None:
    """`stdout` or `stderr`, or None for a file."""
    name = dest.lower().removeprefix("/dev/")
    return name if name in ("stdout", "stderr") else None


def open_writer(dest: str, format_name: str) -> Writer:
    """A file is emptied now, and is whole and closed after each snapshot."""
    formatter = FORMATTERS[format_name]
    if name := stream_name(dest):
        stream = getattr(sys, name)
        return lambda metrics: print(formatter(metrics), file=stream)
    path = Path(dest).absolute()
    try:
        path.write_bytes(b"")
    except OSError as error:
        raise InputError(f"Cannot write metrics to {dest}: {error.strerror}. Choose another dest.") from None

    def append(metrics: Metrics) -> None:
        with path.open("a", encoding="utf-8") as file:
            print(formatter(metrics), file=file)

    return append


def _as_json(metrics: Metrics) -> str:
    def entry(figures: NodeMetrics | PodMetrics, **replaced: object) -> dict[str, Any]:
        fields = (figures._asdict() | replaced).items()
        return {to_pascal(key): as_quantities(value) if isinstance(value, dict) else value for key, value in fields}

    pods = {
        key: entry(pod, bound_at=timestamp(pod.bound_at, metrics.zone), executed_seconds=_seconds(pod))
        for key, pod in metrics.pods.items()
    }
    nodes = {name: entry(node) for name, node in metrics.nodes.items()}
    queue = {"PendingPodsNum": metrics.pending_pods_num}
    return json.dumps({"Clock": timestamp(metrics.clock, metrics.zone), "Nodes": nodes, "Pods": pods, "Queue": queue})


def _as_table(metrics: Metrics) -> str:
    resources = _resources(node.allocatable for node in metrics.nodes.values())

    def header(first: Sequence[str], last: str) -> list[list[object]]:
        names = (f"{resource} (MB)" if is_in_bytes(resource) else resource for resource in resources)
        above = [""] * len(first) + [cell for name in names for cell in (name, "", "")]
        return [[*above], [*first, *("Usage", "Request", last) * len(resources)]]

    def amounts(lists: Sequence[Resources]) -> list[str]:
        return [plain_amount(resource, one.get(resource, 0)) for resource in resources for one in lists]

    nodes = header(("Node", "Pods", "Terminating", "Failed", "Capacity"), "Allocatable")
    for name, node in metrics.nodes.items():
        counts = (node.running_pods_num, node.terminating_pods_num, node.failed_pods_num, _capacity(node))
        nodes.append([name, *counts, *amounts(_lists(node))])
    pods = header(("Pod", "Status", "Priority", "Node", "BoundAt", "ExecutedSeconds"), "Limit")
    for key, pod in metrics.pods.items():
        bound = timestamp(pod.bound_at, metrics.zone)
        pods.append([key, pod.status, pod.priority, pod.node, bound, _seconds(pod), *amounts(_lists(pod))])
    queue: list[list[object]] = [["", "PendingPods"], ["Queue", metrics.pending_pods_num]]
    tables = (_aligned(nodes, 2), _aligned(pods, 2), _aligned(queue, 1))
    return "\n\n".join([timestamp(metrics.clock, metrics.zone), *tables]) + "\n"


def _as_lines(metrics: Metrics) -> str:
    def amounts(lists: Sequence[Resources]) -> Iterator[str]:
        for resource in _resources(lists):
            name = "memMB" if resource == MEMORY else resource
            yield f"{name} {'/'.join(plain_amount(resource, one.get(resource, 0)) for one in lists)}"

    lines = [f"Metrics {timestamp(metrics.clock, metrics.zone)}", "  Nodes"]
    for name, node in metrics.nodes.items():
        count = f"Pods {node.running_pods_num}({node.terminating_pods_num})/{_capacity(node)}"
        lines.append(f"    {name}: {', '.join([count, *amounts(_lists(node))])}, Failed {node.failed_pods_num}")
    lines.append("  Pods")
    for key, pod in metrics.pods.items():
        place = f"bound at {timestamp(pod.bound_at, metrics.zone)} on {pod.node}"
        facts = [f"prio {pod.priority}", place, f"status {pod.status}", f"elapsed {_seconds(pod)} s"]
        lines.append(f"    {key}: {', '.join([*facts, *amounts(_lists(pod))])}")
    return "\n".join(map(one_line, [*lines, "  Queue", f"    PendingPods {metrics.pending_pods_num}"]))


FORMATTERS = {"JSON": _as_json, "table": _as_table, "humanReadable": _as_lines}


def _lists(figures: NodeMetrics | PodMetrics) -> tuple[Resources, ...]:
    if isinstance(figures, NodeMetrics):
        return figures.total_resource_usage, figures.total_resource_request, figures.allocatable
    return figures.resource_usage, figures.resource_request, figures.resource_limit


def _resources(lists: Iterable[Resources]) -> list[str]:
    return sorted({resource for resources in lists for resource in resources} - {PODS})


def _capacity(node: NodeMetrics) -> int:
    return node.allocatable[PODS] // WHOLE


def _seconds(pod: PodMetrics) -> float:
    seconds = round(pod.executed_seconds, 3)
    return int(seconds) if seconds == int(seconds) else seconds


def _aligned(rows: Sequence[Sequence[object]], header_rows: int) -> str:
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [" ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    lines.insert(header_rows, "-" * (sum(widths) + len(widths) - 1))
    return "\n".join(lines)
