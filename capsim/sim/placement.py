"""Where the simulator asks whether a pod has a node."""

from typing import Protocol


class Placement(Protocol):
    def bind(self, pod: str, now: float) -> float | None:
        """When the pod gets a node, `now` or later. None leaves it Pending, to be asked again at the next HPA tick."""

    def release(self, pod: str, gone: float) -> None:
        """A pod, bound or not, has been gone since `gone`. Told by the next HPA tick, before any pod is offered."""


class AmpleRoom:
    """Every pod fits at once."""

    def bind(self, pod: str, now: float) -> float:
        return now

    def release(self, pod: str, gone: float) -> None:
        pass
