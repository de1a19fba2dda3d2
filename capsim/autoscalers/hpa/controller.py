"""One tick of the controller: `reconcileAutoscaler` in upstream's horizontal.go."""

from collections.abc import Callable

from capsim.autoscalers.contract import Scaling
from capsim.autoscalers.hpa.damping import BehaviorDamping, DefaultDamping
from capsim.autoscalers.hpa.proposal import Proposal, Tolerance, combine
from capsim.autoscalers.hpa.reasons import Reason
from capsim.autoscalers.hpa.spec import HpaSpec, Metric, ScalingRules
from capsim.kube.cluster import ClusterSettings

Propose = Callable[[Metric, int, Tolerance], Proposal]
"""Reads one metric and says what it asks for, given the current replicas."""


class Controller:
    """The controller's memory of one HPA."""

    def __init__(self, spec: HpaSpec, flags: ClusterSettings) -> None:
        self._metrics = spec.metrics
        self._ceiling = spec.max_replicas
        self._has_run = False
        window, tolerance = flags.hpa_downscale_stabilization, flags.hpa_tolerance
        self._damping: DefaultDamping | BehaviorDamping
        if (behavior := spec.behavior) is None:
            self._damping = DefaultDamping(window)
            self._tolerance = Tolerance(tolerance, tolerance)
        else:
            self._damping = BehaviorDamping(behavior, window)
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
