"""KEDA's two loops: the operator's poll, as in upstream's scale_scaledobjects.go, and the ticks of its HPA."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from capsim.autoscalers import backlog
from capsim.autoscalers.contract import (
    Autoscaler,
    Axis,
    Identity,
    Monitoring,
    ScaleTarget,
    Scaling,
    Signal,
    Switch,
)
from capsim.autoscalers.hpa import proposal
from capsim.autoscalers.hpa.controller import Controller, Hpa
from capsim.autoscalers.hpa.proposal import Proposal, Reason, Tolerance
from capsim.autoscalers.hpa.spec import Metric
from capsim.autoscalers.keda import families
from capsim.autoscalers.keda.brokers import Broker
from capsim.autoscalers.keda.metrics import KedaMetrics, Source, check_triggers, open_questions, review_triggers
from capsim.autoscalers.keda.readings import Backlog, Calendar, Prometheus, Reading
from capsim.autoscalers.keda.spec import KedaSpec, scaled_object
from capsim.autoscalers.keda.triggers import Query, Schedule
from capsim.control.scheduled import Window
from capsim.errors import OpenQuestion

AT_ZERO = "at zero: no trigger is active"
FAILING_AT_ZERO = "at zero: a trigger fails"
TO_ZERO = "scaled to zero: no trigger was active during the cooldown"
_SLACK = 1e-3
"""Seconds. Rounding must not put off a loop for a whole tick."""
_OF_A_BOUND = (Reason.RAISED_TO_FLOOR, Reason.AT_FLOOR, Reason.HELD_BY_WINDOW, Reason.RAISED_BY_WINDOW)


class Keda(Autoscaler):
    """Each of its ticks runs whichever loops are due."""

    spec: KedaSpec

    noun = "ScaledObject"
    first_reason = "KEDA has not run yet"
    on_short_warmup = "load.warmup is shorter than the range of a trigger's query, so its first rates read low."

    def __init__(self, spec: KedaSpec, target: ScaleTarget) -> None:
        super().__init__(spec, target)
        self._metrics, flags = KedaMetrics(spec, target), target.cluster
        self.period = math.gcd(round(flags.hpa_period), spec.polling_interval)
        self.windows = tuple(source.window for source in self._metrics.measured if source.window)
        self.follows_floor_at_once = flags.hpa_immediate_reconcile
        self._next_sync = self._next_poll = -math.inf
        self._last_active, self._floor, self._reason = 0.0, spec.min_replicas, self.first_reason
        self._polled: dict[str, Reading] = {}

    @property
    def floor_period(self) -> float:
        return self.target.cluster.hpa_period

    @property
    def least_floor(self) -> int:
        wakes = any(source.signal is Signal.BACKLOG for source in self._metrics.wakers)
        return 0 if wakes and self.spec.idle_replica_count is None else 1

    def reconcile(self, now: float, replicas: int, floor: int, monitoring: Monitoring) -> Scaling:
        is_edited, self._floor = floor != self._floor, floor
        is_due = now >= self._next_sync
        if is_due:
            self._next_sync = now + self.target.cluster.hpa_period - _SLACK
        if replicas and (is_due or (is_edited and self.follows_floor_at_once)):
            replicas, self._reason = self._sync(now, replicas, floor, monitoring)
        if is_edited or now >= self._next_poll:  # an edit starts the polls afresh
            self._next_poll = now + self.spec.polling_interval - _SLACK
            replicas, self._reason = self._poll(now, replicas, floor, monitoring) or (replicas, self._reason)
        return Scaling(replicas, self._reason)

    def _sync(self, now: float, current: int, floor: int, monitoring: Monitoring) -> Scaling:
        asked: list[tuple[float, str]] = []

        def propose(metric: Metric, current: int, tolerance: Tolerance) -> Proposal:
            name = metric.name
            if metric.is_resource:
                answer = self._hpa.propose(monitoring, metric, current, tolerance)
            else:
                cached = self._polled.get(name) if name in self._cached else None
                reading = cached or self._readers[name].read(now, current, monitoring)
                usage = None if reading.value is None else round(reading.value * 1000)
                ready = monitoring.ready_pods() if metric.target.type == "Value" else 0
                answer = proposal.total(metric.target, usage, ready, current, tolerance)
                name += ", on its fallback" * reading.is_fallback
            # As in `combine`, one that failed decides unless another asks for the current replicas or more.
            asked.append((current - 0.5 if answer.replicas is None else answer.replicas, name))
            return answer

        replicas, reason = self._controller.reconcile(now, current, max(1, floor), propose)
        if asked and reason not in _OF_A_BOUND:
            reason = f"{reason} ({max(asked, key=lambda one: one[0])[1]})"
        return Scaling(replicas, reason)

    def _poll(self, now: float, current: int, floor: int, monitoring: Monitoring) -> Scaling | None:
        spec = self.spec
        self._polled = polled = {name: one.read(now, current, monitoring) for name, one in self._readers.items()}
        has_failed = any(reading.value is None for reading in polled.values())
        active = [name + ", on its fallback" * one.is_fallback for name, one in polled.items() if one.is_active]
        if floor > spec.min_replicas:  # or KEDA would idle, and hold none of the pods that a policy asks for
            active.append("the floor")
        if active or not polled:
            if current == 0 or (spec.idle_replica_count is not None and current < floor):
                self._last_active = now
                return Scaling(max(1, floor), f"activated ({active[0]})" if active else Reason.RAISED_TO_FLOOR)
            self._last_active = self._last_active if has_failed else now
        elif has_failed and not (spec.fallback and spec.fallback.replicas == 0):
            return None if current else Scaling(0, FAILING_AT_ZERO)
        elif spec.allows_zero and current == 0:
            return Scaling(0, AT_ZERO)
        elif spec.allows_zero and now > self._last_active + spec.cooldown_period:
            return Scaling(0, TO_ZERO)
        elif spec.idle_replica_count is None and current < floor:
            return Scaling(floor, Reason.RAISED_TO_FLOOR)
        return None

    def replicas_at(self, rps: float) -> float:
        return max((self._replicas_for(source, rps) for source in self._metrics.measured), default=0)

    def opening_replicas(self, rps: float) -> int:
        rules = [source.trigger.rule for source in self._metrics.wakers]
        by_cron = max(
            (Calendar(rule, self.target).replicas(0) for rule in rules if isinstance(rule, Schedule)), default=0
        )
        if self._metrics.sleeps and not by_cron and not any(self._is_active(one, rps) for one in self._metrics.wakers):
            return 0
        return max(1, self._within_bounds(max(by_cron, self.replicas_at(rps))))

    def check(self) -> None:
        check_triggers(self._metrics)

    def questions(self) -> Iterable[OpenQuestion]:
        return open_questions(self._metrics)

    def review(self) -> Iterable[str]:
        return review_triggers(self._metrics)

    def search_family(self, peak_rps: float) -> Iterable[Axis]:
        return [
            *families.threshold_axes(self._metrics),
            *super().search_family(peak_rps),
            *families.hpa_behavior_axes(self._metrics),
            *families.cron_axes(self._metrics, self.useful_floors(peak_rps)),
        ]

    def switches(self, namespace: str | None) -> Iterable[Switch]:
        return families.switches(self._metrics, namespace)

    def cron_settings(self, windows: Sequence[Window], timezone: str) -> dict[str, Any]:
        """The dotted settings that add a cron trigger for each window, after those that it has."""
        added = [families.cron_trigger(window, timezone) for window in windows]
        return {"keda.triggers": [*self.spec.as_stated()["triggers"], *added]}

    def needs(self) -> Iterable[str]:
        rate = "the rate of the queue's new messages" if self.target.queue else "the service's request rate"
        needed = {
            Signal.RATE: f"a Prometheus that has {rate}",
            Signal.BACKLOG: "a Prometheus that has the queue's backlog",
            Signal.IN_FLIGHT: "a Prometheus that has the pods' requests in flight",
        }
        measured = self._metrics.measured
        signals = (one.signal for one in measured if one.signal and not isinstance(one.trigger.rule, Broker))
        return list(dict.fromkeys(["KEDA", *(needed.get(signal, "metrics-server") for signal in signals)]))

    def manifest(self, identity: Identity) -> dict[str, Any]:
        return scaled_object(self.spec, identity)

    def _replicas_for(self, source: Source, rps: float) -> float:
        rule, target, each = source.trigger.rule, self.target, source.metric.target.average_value
        if not (isinstance(rule, Broker) and each):
            return self._metrics.hpa.replicas_on_target(source.metric, rps)
        pods = backlog.pods_for(target, each + target.workload.concurrency * (not rule.counts_taken), rps)
        return min(pods, target.partitions or pods) if source.is_capped else pods

    def _is_active(self, source: Source, rps: float) -> bool:
        if source.signal is Signal.BACKLOG:  # with no pods it would pass any threshold
            return rps > 0
        value = rps if source.signal is Signal.RATE else rps * self.target.workload.unqueued_time
        return isinstance(rule := source.trigger.rule, Query) and value > rule.activation_threshold

    @cached_property
    def _hpa(self) -> Hpa:
        return Hpa(*self._metrics.hpa)

    @cached_property
    def _controller(self) -> Controller:
        metrics = tuple(source.metric for source in self._metrics.sources if source.is_simulated)
        return Controller(self.spec.plain_hpa().changed(metrics=metrics), self.target.cluster)

    @cached_property
    def _cached(self) -> set[str]:
        return {source.name for source in self._metrics.wakers if source.trigger.use_cached_metrics}

    @cached_property
    def _readers(self) -> dict[str, Backlog | Calendar | Prometheus]:
        readers: dict[str, Backlog | Calendar | Prometheus] = {}
        for source in self._metrics.wakers:
            if isinstance(rule := source.trigger.rule, Schedule):
                readers[source.name] = Calendar(rule, self.target)
            elif isinstance(rule, Broker):
                readers[source.name] = Backlog(rule, self.target)
            elif isinstance(rule, Query):
                readers[source.name] = Prometheus(rule, source, self.spec.fallback)
        return readers
