"""The way to no pods, and when the activator is in the path: upstream's kpa.go and `handleScaleToZero`."""

import math

from capsim.autoscalers.contract import Scaling
from capsim.autoscalers.knative.decider import Reason
from capsim.autoscalers.knative.spec import KnativeSpec


class Revision:
    """It is active, inactive, or neither while it waits for its pods. A run finds it long in its state."""

    def __init__(self, spec: KnativeSpec) -> None:
        self._spec = spec
        self._active_since: float | None = -math.inf
        self._inactive_since: float | None = None
        self._proxied_since: float | None = -math.inf

    @property
    def is_proxied(self) -> bool:
        return self._proxied_since is not None

    def scale(self, now: float, wanted: Scaling, replicas: int, ready: int, excess: int) -> Scaling:
        """What becomes of `wanted`, which is within the bounds. `excess` is the burst capacity to spare."""
        if not wanted.replicas and self._active_since is not None and now - self._active_since < self._spec.window:
            wanted = Scaling(1, Reason.KEPT_FOR_A_WINDOW)
        self._proxied_since = _since(self._proxied_since, now, not (wanted.replicas and ready and excess >= 0))
        is_activating = bool(replicas) and self._active_since is None and self._inactive_since is None
        if not wanted.replicas and is_activating:
            self._active_since = now if ready else None
            return Scaling(1 if ready else replicas, Reason.KEPT_FOR_A_WINDOW)
        self._active_since = _since(self._active_since, now, bool(wanted.replicas and ready))
        self._inactive_since = _since(self._inactive_since, now, not wanted.replicas)
        if self._inactive_since is None or self._proxied_since is None:
            return wanted
        if not replicas:
            return Scaling(0, Reason.AT_ZERO)
        if now - self._inactive_since < self._spec.scale_to_zero_pod_retention_period:
            return Scaling(replicas, Reason.RETAINED)
        if now - self._proxied_since < self._spec.scale_to_zero_grace_period:
            return Scaling(replicas, Reason.IN_GRACE)
        return Scaling(0, Reason.TO_ZERO)


def _since(since: float | None, now: float, holds: bool) -> float | None:
    return None if not holds else now if since is None else since
