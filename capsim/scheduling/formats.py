"""A snapshot as text, in the three formats of k8s-cluster-simulator."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pydantic.alias_generators import to_pascal

from capsim.scheduling.metrics import Metrics, NodeMetrics, PodMetrics
from capsim.scheduling.resources import MEMORY, PODS, WHOLE, Resources, as_quantities, is_in_bytes, plain_amount
from capsim.scheduling.status import timestamp
from capsim.text import one_line

Formatter = Callable[[Metrics], str]


def format_json(metrics: Metrics) -> str:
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


def format_table(metrics: Metrics) -> str:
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


def format_human_readable(metrics: Metrics) -> str:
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


FORMATTERS: dict[str, Formatter] = {"JSON": format_json, "table": format_table, "humanReadable": format_human_readable}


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
