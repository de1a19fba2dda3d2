"""The `prices` section: what a pod costs where no node pool says what its node does."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from capsim.errors import InputError
from capsim.kube.node_pool import HIGHEST_PRICE, NodePool, Price
from capsim.kube.workload import Workload
from capsim.settings import Number, Settings

_GIBIBYTE = 2**30


class Prices(Settings):
    """Each for an hour. The defaults are OpenCost's, in US dollars."""

    cpu: Price = 0.031611
    """For a requested core-hour."""
    memory: Annotated[Number, Field(ge=0, le=HIGHEST_PRICE)] = 0.004237
    """For a requested GiB-hour."""
    replica: Price | None = None
    """For a replica-hour of any size, in place of those two."""

    def replica_hour(self, workload: Workload) -> float:
        """A pod that requests no CPU is not free, so it is charged for its limit, or for a core."""
        if self.replica is not None:
            return self.replica
        cores = sum(one.cpu_request or 0 for one in workload.sidecars)
        cores += workload.cpu_request or workload.cpu_limit or 1
        return (
            cores * self.cpu + sum(one.memory_request or 0 for one in workload.containers()) / _GIBIBYTE * self.memory
        )


def check_price_applies(pools: Sequence[NodePool]) -> None:
    if pools:
        raise InputError(
            "--price is for a replica-hour, and with node_pools it is the nodes that are paid for. Leave it out; "
            "to run at another price a node-hour, use --set node_pools.0.price=AMOUNT."
        )
