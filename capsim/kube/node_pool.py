"""An entry of `node_pools`: nodes of one size and price, which a node autoscaler adds and removes."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from capsim.kube.labels import ScalarText, Taint
from capsim.kube.workload import Bytes, UsedBytes
from capsim.settings import Count, Duration, Name, Number, Quantity, Settings

MAX_NODES = 5_000
"""The most that Kubernetes supports."""
HIGHEST_PRICE = 1e12
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
A_POOL = "node_pools: [{name: general, cpu: 4, memory: 16Gi, price: 0.19, max: 20}]"


def _as_price(value: object) -> object:
    try:
        amount = float(str(value))
    except ValueError:
        raise ValueError(f"{value!r:.40} is not a price; write a number with a point and no currency: 0.19") from None
    if amount <= 0:
        raise ValueError("a price must be above 0; write that of an hour with a point, as in 0.19")
    return value


Price = Annotated[Number, Field(gt=0, le=HIGHEST_PRICE), BeforeValidator(_as_price)]
NodeCores = Annotated[Quantity, Field(ge=0.001, le=1_000_000)]
PodsOnNode = Annotated[Count, Field(ge=1, le=10_000)]


class DaemonSets(Settings):
    """What they request on every node, in all."""

    cpu: Quantity = 0
    """Their CPU requests."""
    memory: Bytes = 0
    """Their memory requests."""
    pods: Annotated[Count, Field(ge=0)] = 0
    """Their number."""

    @model_validator(mode="after")
    def _has_its_unit(self) -> Self:
        if 0 < self.memory < 2**20:
            raise ValueError("memory is in bytes, and less than any container uses; write it like 300Mi")
        return self


class NodePool(Settings):
    name: Name
    """Also its nodes' `node.kubernetes.io/instance-type`. They are named `NAME-1` and up."""
    cpu: NodeCores
    """A node's allocatable CPU."""
    memory: UsedBytes | None = None
    """Its allocatable memory. By default unlimited."""
    price: Price
    """For a node-hour, from launch until it is gone."""
    min: Annotated[Count, Field(ge=0, le=MAX_NODES)] = 0
    """The fewest nodes."""
    max: Annotated[Count, Field(ge=1, le=MAX_NODES)] = 1000
    """The most nodes."""
    boot: Annotated[Duration, Field(le=86_400)] = 90
    """From launch until a node takes pods. Include a long image pull."""
    pods: PodsOnNode = 110
    """The most pods on a node."""
    daemonsets: DaemonSets = Field(default_factory=DaemonSets)
    """What DaemonSets take on every node."""
    zones: Annotated[tuple[Name, ...], Field(max_length=20)] = ()
    """A new node may be in any of these."""
    labels: dict[str, ScalarText] = Field(default_factory=dict)
    """Node labels."""
    taints: tuple[Taint, ...] = ()
    """Kubernetes taints."""

    @model_validator(mode="before")
    @classmethod
    def _has_whole_values(cls, data: Any) -> Any:
        """Between braces, YAML takes `price: 0,19` for a price of 0 and a key."""
        if isinstance(data, dict) and any(str(key)[:1].isdigit() for key in data):
            raise ValueError("a comma has split a number; write it with a point, as in 0.19")
        return data

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min}) is above max ({self.max}); lower the one or raise the other")
        for key in ("cpu", "memory", "pods"):
            if (own := getattr(self, key)) is not None and getattr(self.daemonsets, key) >= own:
                raise ValueError(f"daemonsets.{key} leaves nothing of a node's {key}; lower it, or check its unit")
        return self
