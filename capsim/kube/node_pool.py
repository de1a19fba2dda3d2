"""An entry of `node_pools`: nodes of one size and price, which a node autoscaler adds and removes."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from capsim.kube.labels import Taint
from capsim.kube.workload import Bytes, UsedBytes
from capsim.settings import Count, Duration, Name, Number, Quantity, Settings, Text

MAX_NODES = 5_000
"""The most that Kubernetes supports."""
HIGHEST_PRICE = 1e12
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
Price = Annotated[Number, Field(gt=0, le=HIGHEST_PRICE)]
NodeCores = Annotated[Quantity, Field(ge=0.001, le=1_000_000)]
PodsOnNode = Annotated[Count, Field(ge=1, le=10_000)]


class DaemonSets(Settings):
    """What they request on every node, in all."""

    cpu: Quantity = 0
    memory: Bytes = 0
    pods: Annotated[Count, Field(ge=0)] = 0


class NodePool(Settings):
    name: Name
    cpu: NodeCores
    memory: UsedBytes | None = None
    """These two are what is allocatable. With None, memory never runs out."""
    price: Price
    """For a node-hour, from its launch until it is gone."""
    min: Annotated[Count, Field(ge=0, le=MAX_NODES)] = 0
    max: Annotated[Count, Field(ge=1, le=MAX_NODES)] = 1000
    boot: Annotated[Duration, Field(le=86_400)] = 90
    """From its launch until it takes pods."""
    pods: PodsOnNode = 110
    daemonsets: DaemonSets = Field(default_factory=DaemonSets)
    zones: Annotated[tuple[Name, ...], Field(max_length=20)] = ()
    """A new node may be in any of these."""
    labels: dict[str, Text] = Field(default_factory=dict)
    taints: tuple[Taint, ...] = ()

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max}); lower the one or raise the other")
        for key in ("cpu", "memory", "pods"):
            if (own := getattr(self, key)) is not None and getattr(self.daemonsets, key) >= own:
                raise ValueError(f"daemonsets.{key} leaves nothing of a node's {key}; lower it, or check its unit")
        return self
