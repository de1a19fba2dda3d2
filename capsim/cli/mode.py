"""`capsim mode`."""

from enum import StrEnum, auto
from typing import Annotated

import typer

from capsim.cli import output
from capsim.cli.cluster_options import Home, environment


class Choice(StrEnum):
    reactive = auto()
    predictive = auto()


def mode(choice: Annotated[Choice, typer.Argument(metavar="reactive|predictive")], home: Home = None) -> None:
    """Flip the scaler: reactive pins the floor at base, predictive follows the predictor."""
    from capsim.live.kind import KindCluster
    from capsim.live.workload import set_mode

    cluster = KindCluster(environment(home))
    target = cluster.connect()
    with cluster.exclusive():
        set_mode(target, "predictive" if choice is Choice.predictive else "reactive")
    output.print_line(f"The mode is {choice}.")
    for name in ("predictor", "scaler"):
        if choice is Choice.predictive and not target.kube.get(target.deployment(name)):
            output.warn(f"The floor will not move until you run `capsim deploy {name}`.")
