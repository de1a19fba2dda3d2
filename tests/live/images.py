"""The live tests' images: the stock ones where a registry answers, else the offline ones. Run it to get them early."""

import os
import shutil
import subprocess
from pathlib import Path

from capsim.live.environment import BASE_IMAGE

HERE = Path(__file__).parent
RIG = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "capsim-rig"
OFFLINE = {
    "CAPSIM_NODE_IMAGE": "capsim-offline-node:v1.34.3",
    "CAPSIM_BASE_IMAGE": "capsim-offline-python:3.13",
    "CAPSIM_GRAFANA": "0",
}


def succeeds(*command, timeout=120):
    try:
        return subprocess.run(command, capture_output=True, timeout=timeout).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def get_images():
    """The variables that choose them, or None if there are none to be had."""
    built = succeeds("docker", "image", "inspect", OFFLINE["CAPSIM_NODE_IMAGE"]) and (RIG / "tools/bin/docker").exists()
    if "CAPSIM_NODE_IMAGE" in os.environ or (not built and succeeds("docker", "pull", BASE_IMAGE)):
        return {}
    if not built:
        if os.geteuid() or not shutil.which("micromamba") or not shutil.which("apt-get"):
            return None
        subprocess.run([HERE / "offline-kind/build.sh", RIG], check=True)
    return OFFLINE | {"PATH": f"{RIG / 'tools/bin'}{os.pathsep}{os.environ['PATH']}"}


if __name__ == "__main__" and succeeds("docker", "info"):
    get_images()
