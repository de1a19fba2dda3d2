"""What the user may change about a live run's cluster and images, by flag or environment variable."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

NODE_IMAGE = "kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48"
BASE_IMAGE = "python:3.13-slim"
IMAGE_NAMES = ("capsim", "k6", "prometheus", "kube-state-metrics", "grafana", "metrics-server", "kube-scheduler")
PORTS = {"echo": 30080, "Prometheus": 30090, "Grafana": 30030}


def local_url(service: str) -> str:
    """On capsim's own cluster."""
    return f"http://127.0.0.1:{PORTS[service]}"


def default_home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "capsim"


@dataclass(frozen=True)
class Environment:
    home: Path = field(default_factory=default_home)
    node_image: str = NODE_IMAGE
    base_image: str = BASE_IMAGE
    grafana: bool = True
    images: Mapping[str, str] = field(default_factory=dict)
    """Replacements, by the names in IMAGE_NAMES."""
    registry: str | None = None
    pull_secret: str | None = None

    @property
    def kubeconfig(self) -> Path:
        """Of capsim's own cluster. The user's kubeconfig is never written."""
        return self.home.expanduser().absolute() / "kubeconfig"

    @property
    def cluster_was_set_up(self) -> bool:
        return self.kubeconfig.is_file()


class Site(NamedTuple):
    """Where to work: on capsim's own cluster, or with a `context`, on one of the user's."""

    environment: Environment
    confirm: Callable[[], None]
    """Called before a cluster of the user's is changed. It raises unless they agree."""
    context: str | None = None
    namespace: str | None = None
    may_create: bool = True
    """Whether an experiment creates capsim's cluster if it is not there."""
    is_namespaced: bool = True
