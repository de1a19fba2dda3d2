"""The removal of one node, from its cordon until its pods have gone."""

import math
from typing import Literal

from capsim.autoscalers.nodes.contract import INSTANT, DrainRules, Machine, next_tick
from capsim.scheduling.cluster import SimulatedCluster
from capsim.scheduling.pods import Pod, State


class Removal:
    def __init__(self, node: str, rules: DrainRules, clock: float, after: Machine | None) -> None:
        self._node, self._rules, self._after = node, rules, after
        self.due = math.inf if after else clock + rules.delay
        """When to `advance` it, even if no pod has gone and no node is Ready."""
        self.began: float | None = None
        self._pods: list[Pod] = []
        """Those that were there when it began. One that tolerates the cordon and comes later goes with the node."""
        self._next_try, self._wait = math.inf, rules.first_retry
        self._first_look = clock

    def advance(self, cluster: SimulatedCluster, clock: float) -> Literal["evicted", "done", "given up"] | None:
        rules, now = self._rules, clock + INSTANT
        if self.began is None:
            if not (self._after.is_ready if self._after else self.due <= now):
                return None
            info = cluster.info(self._node)
            self.began, self._next_try, self._pods = clock, clock, list(info.pods if info else ())
        has_evicted = False
        if self._next_try <= now:
            if clock >= self.began + rules.patience - INSTANT and self._to_evict():
                return "given up"
            for pod in self._to_evict():
                has_evicted |= cluster.evict(pod, clock)
            self._next_try = clock + self._wait if self._to_evict() else math.inf
            self._wait = min(2 * self._wait, rules.longest_retry)
            self._first_look = clock + rules.poll * bool(self._pods)
        self.due = self._next_try
        if has_evicted:
            return "evicted"
        if any(pod.status.ended is None for pod in self._pods):
            return None
        earliest = max(clock, self.began + rules.shortest)
        self.due = next_tick(self._first_look, rules.poll, earliest) if rules.poll else earliest
        return "done" if self.due <= now else None

    def _to_evict(self) -> list[Pod]:
        return [pod for pod in self._pods if pod.status.state is State.RUNNING and not self._rules.spares(pod)]
