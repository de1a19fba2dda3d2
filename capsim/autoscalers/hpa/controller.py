"""One tick of the controller, with its windows and rate limits: `reconcileAutoscaler` in upstream's horizontal.go."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

from capsim.autoscalers.contract import Autoscaler, Axis, Identity, Monitoring, ScaleTarget, Scaling, Signal, Switch
from capsim.autoscalers.hpa import families, proposal
from capsim.autoscalers.hpa.metrics import HpaMetrics, check_signals, review_hpa
from capsim.autoscalers.hpa.proposal import Proposal, Reason, Tolerance, combine
from capsim.autoscalers.hpa.spec import Behavior, HpaSpec, Metric, MetricTarget, ScalingPolicy, ScalingRules, hpa_object
from capsim.kube.cluster import ClusterSettings
from capsim.units import millicores

Propose = Callable[[Metric, int, Tolerance], Proposal]
"""Reads one metric and says what it asks for, given the current replicas."""

_FOUR_PODS = ScalingPolicy.model_construct(type="Pods", value=4, period_seconds=15)
_ALL_PODS = ScalingPolicy.model_construct(type="Percent", value=100, period_seconds=15)


class Controller:
    """The controller's memory of one HPA."""

    def __init__(self, spec: HpaSpec, flags: ClusterSettings) -> None:
        self._metrics = spec.metrics
        self._ceiling = spec.max_replicas
        self._has_run = False
        window, tolerance = flags.hpa_downscale_stabilization, flags.hpa_tolerance
        self._damping: _DefaultDamping | _BehaviorDamping
        if (behavior := spec.behavior) is None:
            self._damping = _DefaultDamping(window)
            self._tolerance = Tolerance(tolerance, tolerance)
        else:
            self._damping = _BehaviorDamping(behavior, window)
            self._tolerance = Tolerance(
                down=_tolerance(behavior.scale_down, tolerance), up=_tolerance(behavior.scale_up, tolerance)
            )

    def reconcile(self, now: float, current: int, floor: int, propose: Propose) -> Scaling:
        """The target's next `spec.replicas`, given its `current` one and the HPA's `minReplicas`."""
        if not self._has_run:
            self._has_run = True
            self._damping.remember(now, current)
        verdict = self._decide(now, current, floor, propose)
        if verdict.replicas != current:
            self._damping.record_scale(now, verdict.replicas - current)
        return verdict

    def _decide(self, now: float, current: int, floor: int, propose: Propose) -> Scaling:
        # These three read no metric and leave no proposal, so the window never holds pods that only the floor wanted.
        if current == 0:
            return Scaling(0, Reason.DISABLED)
        if current > self._ceiling:
            return Scaling(self._ceiling, Reason.AT_MAXIMUM)
        if current < floor:
            return Scaling(floor, Reason.RAISED_TO_FLOOR)

        proposed, reason = combine([propose(metric, current, self._tolerance) for metric in self._metrics], current)
        if proposed is None:
            return Scaling(current, reason)
        stable = self._damping.stabilize(now, proposed, current)
        replicas = min(max(self._damping.limit(now, stable, current), floor), self._ceiling)

        # In the order of the HPA's own conditions, so that a live run gives the same words.
        if replicas > stable:
            reason = Reason.AT_FLOOR if replicas == floor else Reason.LIMITED_BY_POLICY
        elif replicas == current > proposed:
            reason = Reason.HELD_BY_WINDOW
        elif replicas < stable:
            reason = Reason.AT_MAXIMUM if replicas == self._ceiling else Reason.LIMITED_BY_POLICY
        elif replicas == current < proposed:
            reason = Reason.HELD_BY_WINDOW
        if replicas > current >= proposed:
            reason = Reason.RAISED_BY_WINDOW
        return Scaling(replicas, reason)


def _tolerance(rules: ScalingRules | None, default: float) -> float:
    return default if rules is None or rules.tolerance is None else rules.tolerance


class _Entry(NamedTuple):
    time: float
    replicas: int


class _DefaultDamping:
    """An HPA with no `behavior`: the highest recent proposal, at most doubling in a tick."""

    def __init__(self, window: float) -> None:
        self._window = window
        self._proposals: deque[tuple[float, int]] = deque()  # highest first: one that a newer matches cannot matter

    def remember(self, now: float, proposal: int) -> None:
        while self._proposals and self._proposals[-1][1] <= proposal:
            self._proposals.pop()
        self._proposals.append((now, proposal))

    def stabilize(self, now: float, proposal: int, current: int) -> int:
        """Not capped at `current`, so an old high proposal keeps adding pods after the load has gone."""
        self.remember(now, proposal)
        while self._proposals[0][0] < now - self._window:
            self._proposals.popleft()
        return self._proposals[0][1]

    def limit(self, now: float, wanted: int, current: int) -> int:
        return min(wanted, max(2 * current, 4))

    def record_scale(self, now: float, change: int) -> None:
        """The limit is per tick, so past changes do not matter."""


class _Direction:
    """The rules for scaling one way, with the API server's defaults filled in, and the changes made that way."""

    def __init__(self, rules: ScalingRules | None, window: float, policies: tuple[ScalingPolicy, ...]) -> None:
        rules = rules or ScalingRules()
        self.window = window if rules.stabilization_window_seconds is None else rules.stabilization_window_seconds
        self.select = rules.select_policy or "Max"
        self.policies = rules.policies or policies
        self._events: list[_Entry] = []

    def record(self, now: float, replicas: int) -> None:
        # Upstream reuses the last entry that this direction has no more use for, though a longer policy of the other
        # direction would still have counted it.
        cutoff = now - max(policy.period_seconds for policy in self.policies)
        outdated = [index for index, event in enumerate(self._events) if event.time < cutoff]
        if outdated:
            self._events[outdated[-1]] = _Entry(now, replicas)
        else:
            self._events.append(_Entry(now, replicas))

    def moved_after(self, cutoff: float) -> int:
        return sum(event.replicas for event in self._events if event.time > cutoff)


class _BehaviorDamping:
    """An HPA with `behavior`, even an empty one: a window and a set of policies for each direction."""

    def __init__(self, behavior: Behavior, default_down_window: float) -> None:
        self._up = _Direction(behavior.scale_up, 0, (_FOUR_PODS, _ALL_PODS))
        self._down = _Direction(behavior.scale_down, default_down_window, (_ALL_PODS,))
        # A proposal that a newer one matches can never matter, so each has the extreme of its window first.
        self._lowest: deque[tuple[float, int]] = deque()
        self._highest: deque[tuple[float, int]] = deque()

    def remember(self, now: float, proposal: int) -> None:
        lowest, highest, entry = self._lowest, self._highest, (now, proposal)
        while lowest and lowest[-1][1] >= proposal:
            lowest.pop()
        while highest and highest[-1][1] <= proposal:
            highest.pop()
        lowest.append(entry)
        highest.append(entry)

    def stabilize(self, now: float, proposal: int, current: int) -> int:
        """An old proposal can hold replicas where they are, but never move them."""
        self.remember(now, proposal)
        recent, cutoff = self._highest, now - self._down.window
        if proposal > current:
            recent, cutoff = self._lowest, now - self._up.window
        while recent[0][0] <= cutoff and len(recent) > 1:
            recent.popleft()
        return max(current, recent[0][1]) if proposal > current else min(current, recent[0][1])

    def limit(self, now: float, wanted: int, current: int) -> int:
        direction = self._up if wanted > current else self._down
        if wanted == current or direction.select == "Disabled":
            return current
        choose = max if direction.select == "Max" else min
        allowed = max(0, choose(self._allowed_changes(direction, now, current)))
        return min(max(wanted, current - allowed), current + allowed)

    def record_scale(self, now: float, change: int) -> None:
        (self._up if change > 0 else self._down).record(now, abs(change))

    def _allowed_changes(self, direction: _Direction, now: float, current: int) -> Iterator[int]:
        for policy in direction.policies:
            cutoff = now - policy.period_seconds
            start = current - self._up.moved_after(cutoff) + self._down.moved_after(cutoff)
            in_pods, value = policy.type == "Pods", policy.value
            if direction is self._up:
                yield (start + value if in_pods else math.ceil(start * (1 + value / 100))) - current
            else:
                yield current - (start - value if in_pods else math.trunc(start * (1 - value / 100)))


class _Reading(NamedTuple):
    """What a tick needs of a metric, looked up once: a search makes millions of ticks."""

    signal: Signal
    window: float
    is_total: bool
    container: str | None
    requested: int
    target: MetricTarget


class Hpa(Autoscaler):
    spec: HpaSpec

    noun = "HPA"
    first_reason = Reason.NOT_YET.value
    on_short_warmup = "load.warmup is shorter than cluster.hpa_rate_window, so the HPA's first request rates read low."

    def __init__(self, spec: HpaSpec, target: ScaleTarget) -> None:
        super().__init__(spec, target)
        self._metrics, flags = HpaMetrics(spec, target), target.cluster
        self.period, self.follows_floor_at_once = flags.hpa_period, flags.hpa_immediate_reconcile
        windows = {Signal.RATE: flags.hpa_rate_window, Signal.IN_FLIGHT: flags.hpa_in_flight_window}
        windows[Signal.BACKLOG] = flags.hpa_in_flight_window
        signals = [self._metrics.signal(metric) for metric in spec.metrics]
        self.windows = tuple(window for signal, window in windows.items() if signal in signals)
        self._readings = {
            id(metric): self._reading(metric, signal, windows.get(signal, 0))
            for metric, signal in zip(spec.metrics, signals, strict=True)
            if signal
        }

    def reconcile(self, now: float, replicas: int, floor: int, monitoring: Monitoring) -> Scaling:
        return self._controller.reconcile(now, replicas, floor, partial(self.propose, monitoring))

    def replicas_at(self, rps: float) -> float:
        return max(self._metrics.replicas_on_target(metric, rps) for metric in self.spec.metrics)

    def check(self) -> None:
        check_signals(self._metrics)

    def review(self) -> Iterable[str]:
        return review_hpa(self._metrics)

    def search_family(self, peak_rps: float) -> Iterable[Axis]:
        targets, behavior = families.target_axes(self._metrics), families.behavior_axes(self._metrics)
        return [*targets, *super().search_family(peak_rps), *behavior]

    def switches(self, namespace: str | None) -> Iterable[Switch]:
        return families.switches(self._metrics)

    def needs(self) -> Iterable[str]:
        return families.needs(self._metrics)

    def manifest(self, identity: Identity) -> dict[str, Any]:
        return hpa_object(self.spec, identity)

    @cached_property
    def _controller(self) -> Controller:
        return Controller(self.spec, self.target.cluster)

    def propose(self, monitoring: Monitoring, metric: Metric, current: int, tolerance: Tolerance) -> Proposal:
        if (reading := self._readings.get(id(metric))) is None:
            return Proposal(0, Reason.NO_METRICS)  # the controller follows the highest, so this one never counts
        signal, window, is_total, container, requested, target = reading
        if is_total:
            total = monitoring.total(signal, window)
            usage = None if total is None else round(total * 1000)
            ready = monitoring.ready_pods() if target.type == "Value" else current
            return proposal.total(target, usage, ready, current, tolerance)
        if (census := monitoring.by_pod(signal, window, container)) is None:
            return Proposal(None, Reason.NO_METRICS)
        if signal is Signal.BACKLOG:  # the queue holds it, and each pod reports its share
            census = census._replace(usage=round((monitoring.total(signal, window) or 0) * 1000))
        return proposal.per_pod(target, census, requested, current, tolerance)

    def _reading(self, metric: Metric, signal: Signal, window: float) -> _Reading:
        workload, container = self.target.workload, metric.container
        requested = millicores(workload.cpu_requested(container) or 0)
        if signal is not Signal.CPU:
            requested = round((workload.memory_requested(container) or 0) * 1000)
        return _Reading(signal, window, metric.type in ("Object", "External"), container, requested, metric.target)
