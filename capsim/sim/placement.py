"""Where the simulator asks which node a pod gets, and which pods must leave theirs."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

RETRY_SECONDS = 1.0
"""Between looks at a cluster that may change unannounced. It is kube-scheduler's first back-off."""


class Turn(NamedTuple):
    """What the scheduler did."""

    bound: Mapping[str, str | None]
    """Each pod's node, or None where nodes are not modelled."""
    evicted: Sequence[str] = ()


class Placement(Protocol):
    """Pods go by name. Times are from time zero, and never fall."""

    next_turn: float
    """When to call `maintain` and `schedule`, even if no pod has come or gone."""

    def add(self, pod: str, now: float) -> None: ...

    def delete(self, pod: str, now: float) -> None:
        """It waits no longer. If it has a node, it keeps its room until it is released."""

    def release(self, pod: str, now: float) -> None:
        """A deleted pod has gone."""

    def maintain(self, now: float) -> Sequence[str]:
        """Bring the nodes up to date. Returns the pods that this evicts."""

    def schedule(self, now: float) -> Turn: ...


class AmpleRoom:
    """Every pod fits at once, and stays."""

    def __init__(self) -> None:
        self.next_turn = math.inf
        self._added: dict[str, None] = {}

    def add(self, pod: str, now: float) -> None:
        self._added[pod] = None

    def delete(self, pod: str, now: float) -> None:
        pass

    def release(self, pod: str, now: float) -> None:
        pass

    def maintain(self, now: float) -> Sequence[str]:
        return ()

    def schedule(self, now: float) -> Turn:
        added, self._added = self._added, {}
        return Turn(added)
