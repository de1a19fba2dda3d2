"""What the `maintenance` windows do to the nodes, and when."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from capsim.control.maintenance import ANNOTATION, CUTOFF, format_time
from capsim.scenario.model import Scenario
from capsim.scenario.nodes import Maintenance
from capsim.scheduling import Annotate, Cordon, Drain, Uncordon
from capsim.scheduling.cluster import SimulatedCluster
from capsim.scheduling.fleet import Fleet


class _Change(NamedTuple):
    time: float
    node: str
    act: Callable[[float], None]
    """At the cluster's clock."""
    can_wait: bool = True
    """For a pool's node that is not there yet."""


class Timetable:
    def __init__(self, scenario: Scenario, epoch: float, cluster: SimulatedCluster, fleet: Fleet | None) -> None:
        self._scenario, self._epoch, self._cluster = scenario, epoch, cluster
        self._cutoff = CUTOFF if fleet and scenario.scheduler == "maint" else 0
        """How long before its window a node is cordoned. A node autoscaler would count on room that Maint refuses."""
        changes: list[_Change] = []
        windows = sorted(scenario.maintenance, key=lambda one: (one.node, one.start))
        for node, group in groupby(windows, key=lambda one: one.node):
            own, is_fixed = list(group), cluster.info(node) is not None
            changes += self._replacing(own[0], fleet) if fleet and not is_fixed else self._repairing(own)
        # The sort is stable, so a node whose windows touch is uncordoned and then drained again.
        self._changes = deque(sorted(changes, key=lambda change: change.time))
        self._overdue: list[_Change] = []

    @property
    def due(self) -> float:
        return self._changes[0].time if self._changes else math.inf

    def apply(self, now: float, clock: float) -> None:
        while self.due <= now:
            self._overdue.append(self._changes.popleft())
        overdue, self._overdue = self._overdue, []
        for change in overdue:
            if self._cluster.info(change.node):
                change.act(clock)
            elif change.can_wait:
                self._overdue.append(change)
            else:
                self._overdue = [other for other in self._overdue if other.node != change.node]

    def _repairing(self, windows: Sequence[Maintenance]) -> Iterator[_Change]:
        """A node has one annotation, so a window is not announced until the one before it is over."""
        free_from = -math.inf
        for window in windows:
            yield self._event(max(window.announced, free_from), self._announcement(window))
            if self._cutoff:
                yield self._event(max(window.announced, free_from, window.start - self._cutoff), Cordon(window.node))
            yield self._event(max(window.start, free_from), Drain(window.node))
            free_from = window.end
            yield self._event(free_from, Annotate(window.node, {ANNOTATION: None}))
            yield self._event(free_from, Uncordon(window.node))

    def _replacing(self, window: Maintenance, fleet: Fleet) -> Iterator[_Change]:
        """As in a surge upgrade, the new node is to be Ready by the time that the old one takes no more pods."""
        node, announced = window.node, max(window.announced, 0.0)  # it was launched for the first pods, or later
        boot = next(pool.boot for pool in self._scenario.node_pools if pool.name == node.rpartition("-")[0])
        closes = window.start - self._cutoff
        yield self._event(announced, self._announcement(window))
        yield _Change(max(announced, closes - boot), node, partial(fleet.replace, node))
        if self._cutoff:
            yield self._event(max(announced, closes), Cordon(node))
        yield _Change(window.start, node, partial(fleet.retire, node), can_wait=False)

    def _announcement(self, window: Maintenance) -> Annotate:
        return Annotate(window.node, {ANNOTATION: format_time(self._epoch + window.start)})

    def _event(self, time: float, event: Annotate | Cordon | Drain | Uncordon) -> _Change:
        return _Change(time, event.node, partial(self._cluster.apply, event))
