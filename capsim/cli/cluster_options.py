"""The flags, each with an environment variable, that change capsim's own cluster."""

from pathlib import Path
from typing import Annotated

import typer

from capsim.live.environment import BASE_IMAGE, NODE_IMAGE, Environment, default_home

_PANEL = "Cluster"

Home = Annotated[
    Path | None,
    typer.Option(envvar="CAPSIM_HOME", help="Where capsim keeps its kubeconfig.", rich_help_panel=_PANEL),
]
NodeImage = Annotated[
    str | None, typer.Option(envvar="CAPSIM_NODE_IMAGE", help="Replace the kind node image.", rich_help_panel=_PANEL)
]
BaseImage = Annotated[
    str | None, typer.Option(envvar="CAPSIM_BASE_IMAGE", help="Replace the pods' base image.", rich_help_panel=_PANEL)
]
Grafana = Annotated[bool, typer.Option(envvar="CAPSIM_GRAFANA", help="Deploy Grafana.", rich_help_panel=_PANEL)]


def environment(
    home: Path | None, node_image: str | None = None, base_image: str | None = None, grafana: bool = True
) -> Environment:
    return Environment(home or default_home(), node_image or NODE_IMAGE, base_image or BASE_IMAGE, grafana)
