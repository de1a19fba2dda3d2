"""This host's side of a live run: capsim's home, its images and ports, and the programs that it needs."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from capsim.errors import CapsimError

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


class Tool(NamedTuple):
    version_command: tuple[str, ...]
    oldest: tuple[int, int]
    get_it: str


TOOLS = {
    "docker": Tool(("version", "--format", "{{.Server.Version}}"), (20, 10), "https://docs.docker.com/get-docker/"),
    "kind": Tool(("version",), (0, 30), "https://kind.sigs.k8s.io/docs/user/quick-start/#installation"),
    "k6": Tool(("version",), (1, 0), "https://grafana.com/docs/k6/latest/set-up/install-k6/"),
}


def run_tool(*command: str, fix: str = "", timeout: float = 60, env: Mapping[str, str] | None = None) -> str:
    """The output of `command`. A failure carries the command, its last lines and `fix`."""
    _require_on_path(command[0])
    try:
        result = subprocess.run(
            command,
            env=os.environ | dict(env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise CapsimError(f"`{shlex.join(command)}` did not finish in {timeout:g} s. {fix}") from None
    if result.returncode:
        lines = [line for line in (result.stdout + result.stderr).splitlines() if line.strip()]
        last = "".join(f"  {line:.300}\n" for line in lines[-8:])
        raise CapsimError(f"`{shlex.join(command)}` failed:\n{last}{fix}".rstrip())
    return result.stdout


def tool_version(name: str) -> str:
    """The version of a tool that is installed, new enough and working; otherwise an error that says which it is not."""
    tool = TOOLS[name]
    fix = "Start Docker, and check that your user may use it." if name == "docker" else f"Reinstall it: {tool.get_it}"
    found = re.search(r"(\d+)\.(\d+)\.\d+", run_tool(name, *tool.version_command, fix=fix, timeout=30))
    if not found:
        raise CapsimError(f"{name} did not print a version. {fix}")
    if (int(found[1]), int(found[2])) < tool.oldest:
        oldest = ".".join(map(str, tool.oldest))
        raise CapsimError(f"{name} {found[0]} is too old. Install {oldest} or later: {tool.get_it}")
    return found[0]


def require_tools(*names: str) -> dict[str, str]:
    """The version of each, or one error that lists all that is wrong."""
    versions, faults = {}, []
    for name in names:
        try:
            versions[name] = tool_version(name)
        except CapsimError as error:
            faults.append(str(error))
    if faults:
        raise CapsimError("\n".join(faults))
    return versions


def _require_on_path(name: str) -> None:
    if shutil.which(name) is None:
        raise CapsimError(f"{name} is not on the PATH. Install it: {TOOLS[name].get_it}")
