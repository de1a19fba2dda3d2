"""The life of each pod and node, and what a run costs. Every summary and every search takes the cost from here."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from capsim.records.rows import ROW_SECONDS, row_ends
from capsim.scenario.model import Scenario

MONTH = 730 * 3600
"""Seconds, as clouds count a month in their prices."""


class PodTiming(NamedTuple):
    """Seconds from the run's time zero, negative before it. None for what had not happened by the end."""

    name: str
    created: float
    started: float | None = None
    ready: float | None = None
    deleted: float | None = None
    gone: float | None = None
    bound: float | None = None
    """When it got a node. This and the next are known only in a simulation with nodes."""
    evicted: float | None = None

    @property
    def left(self) -> float | None:
        """When it stopped counting as a replica. Live, a pod can be found gone with its deletion unseen."""
        return self.gone if self.deleted is None else self.deleted

    @property
    def served(self) -> bool:
        return self.ready is not None and (self.left is None or self.ready < self.left)

    def is_pending(self, time: float) -> bool:
        """Whether it is then a replica that waits for a node, or for its container to start."""
        return self.created <= time and all(end is None or time < end for end in (self.started, self.left))

    def seconds_without_node(self, start: float, end: float) -> float:
        return self.seconds_alive(start, end if self.bound is None else min(end, self.bound))

    def seconds_alive(self, start: float, end: float) -> float:
        gone = math.inf if self.gone is None else self.gone
        return max(0.0, min(end, gone) - max(start, self.created))


class NodeTiming(NamedTuple):
    """Of a pool's node, with times as a pod's are."""

    name: str
    pool: str
    price: float
    """For an hour."""
    launched: float
    ready: float | None = None
    drained: float | None = None
    """When its drain began."""
    gone: float | None = None

    def seconds_paid(self, end: float) -> float:
        """From time zero."""
        return max(0.0, min(end, math.inf if self.gone is None else self.gone) - max(0.0, self.launched))


class Cost(NamedTuple):
    replica_seconds: float
    node_seconds: float | None
    """None without pools."""
    money: float


def cost_of(scenario: Scenario, pods: Sequence[PodTiming], nodes: Sequence[NodeTiming], duration: float) -> Cost:
    """With pools the nodes are paid for, whatever runs on them. Without, the pods that take the load are."""
    replica_seconds = replica_seconds_of(pods, duration)
    if not scenario.node_pools:
        return Cost(replica_seconds, None, price_of_replicas(scenario, replica_seconds))
    paid = [node.seconds_paid(duration) for node in nodes]
    money = math.fsum(seconds * node.price for seconds, node in zip(paid, nodes, strict=True)) / 3600
    return Cost(replica_seconds, round(math.fsum(paid), 3), money)


def price_of_replicas(scenario: Scenario, replica_seconds: float) -> float:
    return replica_seconds / 3600 * scenario.prices.replica_hour(scenario.workload)


def a_month(money: float, duration: float) -> float:
    """If a run of this length repeated all month."""
    return money * MONTH / duration


def unscheduled_seconds(pods: Sequence[PodTiming], duration: float) -> float:
    return round(sum(pod.seconds_without_node(0, duration) for pod in pods), 3)


def replica_seconds_of(pods: Sequence[PodTiming], duration: float) -> float:
    """A pod counts from its creation until it is gone. Each row's share is rounded as the CSV has it, so that the
    column adds up to the summary, and a run that keeps no rows still costs the same."""
    edges = np.r_[0, row_ends(duration)]
    rows = len(edges) - 1
    # A pod adds a step at its creation and takes it off when it is gone: part of one row, and all the later ones.
    times = np.clip([pod.created for pod in pods] + [pod.gone for pod in pods if pod.gone is not None], 0, duration)
    signs = np.where(np.arange(len(times)) < len(pods), 1.0, -1.0)
    row = np.minimum(times // ROW_SECONDS, rows - 1).astype(int)
    parts = np.bincount(row, signs * (edges[row + 1] - times), rows)
    whole = np.bincount(row + 1, signs, rows + 1).cumsum()[:-1] * np.diff(edges)
    return round(float((parts + whole).round(3).sum()), 3)
