"""Reads and writes the nodes' maintenance annotation."""

from typing import NamedTuple

from capsim.clients.kubernetes import Kube, annotation
from capsim.control import maintenance
from capsim.errors import InputError, suggest
from capsim.live.nodes import NODES


class Outlook(NamedTuple):
    node: str
    maintenance_start: str | None
    left_s: float | None
    takes_pods: bool
    score: int | None
    reason: str | None


def announced(kube: Kube) -> dict[str, str | None]:
    """By node."""
    return {node["metadata"]["name"]: annotation(node, maintenance.ANNOTATION) for node in kube.items(NODES)}


def announce(kube: Kube, node: str, start: str | None) -> None:
    """None withdraws it."""
    if node not in (nodes := announced(kube)):
        raise InputError(f"The cluster has no node '{node}'. {suggest(node, nodes)}")
    kube.patch(NODES._replace(name=node), {"metadata": {"annotations": {maintenance.ANNOTATION: start}}})


def outlook(node: str, start: str | None, now: float) -> Outlook:
    refusal, score = maintenance.judge(start, now)
    try:
        left = round(maintenance.parse_time(start or "") - now)
    except ValueError:
        left = None
    return Outlook(node, start, left, refusal is None, None if refusal else score, refusal)
