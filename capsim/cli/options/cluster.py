"""The flags that choose a cluster and its images."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from capsim.cli import output
from capsim.cli.options.common import FlagGroup
from capsim.errors import CapsimError, InputError, suggest
from capsim.live.environment import BASE_IMAGE, IMAGE_NAMES, NODE_IMAGE, Environment, Site, default_home

_OWN, _OTHER, _IMAGES = "capsim's own cluster", "Any other cluster", "Images"
_REFERENCE = re.compile(r"[A-Za-z0-9][A-Za-z0-9._:/@-]*")

Home = Annotated[
    Path | None,
    typer.Option(
        envvar="CAPSIM_HOME", metavar="FOLDER", help="Where capsim keeps its kubeconfig.", rich_help_panel=_OWN
    ),
]
NodeImage = Annotated[
    str | None,
    typer.Option(
        envvar="CAPSIM_NODE_IMAGE", metavar="IMAGE", help="Replace the kind node image.", rich_help_panel=_OWN
    ),
]
Grafana = Annotated[bool, typer.Option(envvar="CAPSIM_GRAFANA", help="Deploy Grafana.", rich_help_panel=_OWN)]

Context = Annotated[
    str | None, typer.Option(metavar="NAME", help="Use this context of your kubeconfig.", rich_help_panel=_OTHER)
]
Namespace = Annotated[
    str | None,
    typer.Option(
        "--namespace",
        "-n",
        metavar="NAME",
        help="The namespace to use. By default the scenario's live.namespace, or capsim for the echo service.",
        rich_help_panel=_OTHER,
    ),
]
Yes = Annotated[
    bool, typer.Option("--yes", "-y", help="Do not ask before changing the cluster.", rich_help_panel=_OTHER)
]

BaseImage = Annotated[
    str | None,
    typer.Option(
        envvar="CAPSIM_BASE_IMAGE", metavar="IMAGE", help="Replace the pods' base image.", rich_help_panel=_IMAGES
    ),
]
Images = Annotated[
    list[str] | None,
    typer.Option(
        "--image",
        metavar="NAME=IMAGE",
        help=f"Replace one of these images: {', '.join(IMAGE_NAMES)}.",
        rich_help_panel=_IMAGES,
    ),
]
Registry = Annotated[
    str | None,
    typer.Option(
        envvar="CAPSIM_REGISTRY",
        metavar="REPOSITORY",
        help="Push the pods' image to this repository, such as registry.example.com/team.",
        rich_help_panel=_IMAGES,
    ),
]
PullSecret = Annotated[
    str | None, typer.Option(metavar="NAME", help="The Secret to pull images with.", rich_help_panel=_IMAGES)
]


def environment(
    home: Path | None,
    node_image: str | None = None,
    base_image: str | None = None,
    grafana: bool = True,
    images: list[str] | None = None,
    registry: str | None = None,
    pull_secret: str | None = None,
) -> Environment:
    if registry and (not _REFERENCE.fullmatch(registry) or "://" in registry):
        raise InputError(f"--registry {registry} is no repository. Write it like registry.example.com/team.")
    return Environment(
        home or default_home(),
        node_image or NODE_IMAGE,
        base_image or BASE_IMAGE,
        grafana,
        dict(map(_replacement, images or ())),
        registry and registry.rstrip("/"),
        pull_secret,
    )


@dataclass(frozen=True)
class ClusterFlags(FlagGroup):
    context: Context = None
    namespace: Namespace = None
    yes: Yes = False
    home: Home = None
    node_image: NodeImage = None
    grafana: Grafana = True
    base_image: BaseImage = None
    images: Images = None
    registry: Registry = None
    pull_secret: PullSecret = None

    def site(self) -> Site:
        images = (self.images, self.registry, self.pull_secret)
        place = environment(self.home, self.node_image, self.base_image, self.grafana, *images)
        return Site(place, self._confirm, self.context, self.namespace)

    def _confirm(self) -> None:
        if self.yes:
            return
        if sys.stdin is None or not sys.stdin.isatty():
            raise InputError(
                "capsim did not create that cluster, and has no terminal to ask on. Add --yes to go ahead."
            )
        output.err.print("capsim did not create that cluster. Go ahead? [y/N] ", end="")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise CapsimError("Stopped. Nothing was changed.")


def _replacement(flag: str) -> tuple[str, str]:
    name, _, image = flag.partition("=")
    if not _REFERENCE.fullmatch(image):
        raise InputError(f"--image {flag} is not NAME=IMAGE. Write it like --image k6=registry.example.com/k6:1.8.1.")
    if name not in IMAGE_NAMES:
        raise InputError(f"--image {flag}: capsim uses no image named '{name}'. {suggest(name, IMAGE_NAMES)}")
    return name, image
