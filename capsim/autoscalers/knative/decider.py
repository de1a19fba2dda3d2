"""From the two means to a count of pods: `Scale` in upstream's scaling/autoscaler.go."""

import math
from collections import deque
from enum import StrEnum

from capsim.autoscalers.contract import Scaling
from capsim.autoscalers.knative.spec import KnativeSpec


class Reason(StrEnum):
    NOT_YET = "the KPA has not run yet"
    NO_METRICS = "no metrics yet"
    STABLE = "follows the stable window"
    PANIC = "in panic: follows the panic window"
    HELD_BY_PANIC = "in panic: does not scale down"
    LIMITED = "limited by the scale rate"
    ACTIVATION = "held at activation-scale"
    DELAYED = "held by scale-down-delay"
    AT_FLOOR = "held at the floor"
    AT_MAXIMUM = "at maximum"
    KEPT_FOR_A_WINDOW = "keeps a pod until it has been Ready for a window"
    RETAINED = "held by scale-to-zero-pod-retention-period"
    IN_GRACE = "held by scale-to-zero-grace-period"
    TO_ZERO = "scaled to zero: no request during the window"
    AT_ZERO = "at zero: no request"
    WOKEN = "activated by a request"


class Decider:
    def __init__(self, spec: KnativeSpec) -> None:
        self._spec, self._aim = spec, spec.aim
        self._panicked: float | None = None
        self._peak = 0
        self._wanted: deque[tuple[float, int]] = deque()  # highest first

    def take_over(self, now: float, ready: int) -> None:
        """With no history yet, Knative keeps the pods that it finds for a window."""
        if ready > 1:
            self._panicked, self._peak = now, ready

    def decide(self, now: float, ready: int, stable: float, panic: float) -> Scaling:
        """Before `min-scale` and `max-scale`."""
        spec, ready = self._spec, max(1, ready)
        for_panic = math.ceil(panic / self._aim)
        if for_panic / ready >= spec.panic_threshold_percentage / 100:
            self._panicked = now
        elif self._panicked is not None and now > self._panicked + spec.window:
            self._panicked, self._peak = None, 0

        wanted = self._limited(math.ceil(stable / self._aim), ready, Reason.STABLE)
        if self._panicked is not None:
            options = (self._limited(for_panic, ready, Reason.PANIC), wanted, Scaling(self._peak, Reason.HELD_BY_PANIC))
            wanted = max(options, key=lambda option: option.replicas)
            self._peak = wanted.replicas
        return self._delayed(now, wanted) if spec.scale_down_delay else wanted

    def _limited(self, pods: int, ready: int, reason: Reason) -> Scaling:
        spec = self._spec
        allowed = min(
            max(pods, math.floor(ready / spec.max_scale_down_rate)), math.ceil(spec.max_scale_up_rate * ready)
        )
        if pods and allowed < spec.activation_scale:
            return Scaling(spec.activation_scale, Reason.ACTIVATION)
        return Scaling(allowed, reason if allowed == pods else Reason.LIMITED)

    def _delayed(self, now: float, wanted: Scaling) -> Scaling:
        recent = self._wanted
        while recent and recent[-1][1] <= wanted.replicas:
            recent.pop()
        recent.append((now, wanted.replicas))
        while now - recent[0][0] >= self._spec.scale_down_delay:
            recent.popleft()
        return Scaling(recent[0][1], Reason.DELAYED) if recent[0][1] > wanted.replicas else wanted


def excess_burst_capacity(spec: KnativeSpec, ready: int, panic: float) -> int:
    """Below zero, Knative sends the requests through its activator."""
    if (burst := spec.target_burst_capacity) <= 0:
        return math.floor(burst)
    return math.floor(ready * spec.total - burst - panic)
