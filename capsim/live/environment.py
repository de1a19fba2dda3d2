"""What the user may change about capsim's own cluster, by flag or environment variable."""

import os
from dataclasses import dataclass, field
from pathlib import Path

NODE_IMAGE = "kindest/node:v1.34.3@sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48"
BASE_IMAGE = "python:3.13-slim"


def default_home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "capsim"


@dataclass(frozen=True)
class Environment:
    home: Path = field(default_factory=default_home)
    node_image: str = NODE_IMAGE
    base_image: str = BASE_IMAGE
    grafana: bool = True

    @property
    def kubeconfig(self) -> Path:
        """capsim's own. The user's kubeconfig is never read or written."""
        return self.home.expanduser().absolute() / "kubeconfig"

    @property
    def cluster_was_set_up(self) -> bool:
        return self.kubeconfig.is_file()
