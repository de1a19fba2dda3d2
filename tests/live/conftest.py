"""One real kind cluster for all live tests."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from capsim.live.environment import Environment, default_home
from capsim.live.kind import KindCluster
from tests.live.commands import run_capsim
from tests.live.images import get_images, succeeds

DECOY_KUBECONFIG = "apiVersion: v1\nkind: Config\ncurrent-context: production\n"


@pytest.fixture(scope="session")
def users_kubeconfig(tmp_path_factory):
    path = tmp_path_factory.mktemp("user") / "kubeconfig"
    path.write_text(DECOY_KUBECONFIG)
    return path


@pytest.fixture(scope="session")
def cluster_is_borrowed(users_kubeconfig):
    """Sets up the tools, and says whether capsim's cluster was there before. Such a one is used and kept."""
    if not succeeds("docker", "info"):
        pytest.skip("Docker does not answer")
    with pytest.MonkeyPatch.context() as patch:
        if (variables := get_images()) is None:
            pytest.skip("no image registry answers, and building the offline images needs root, apt and micromamba")
        for name, value in variables.items():
            patch.setenv(name, value)
        if missing := [tool for tool in ("kind", "k6") if not shutil.which(tool)]:
            pytest.skip(f"not on the PATH: {', '.join(missing)}")
        patch.setenv("KUBECONFIG", str(users_kubeconfig))
        yield KindCluster(Environment()).exists()
        assert users_kubeconfig.read_text() == DECOY_KUBECONFIG


@pytest.fixture(scope="session")
def capsim(tmp_path_factory, cluster_is_borrowed):
    """Runs the command against the test cluster."""
    home = os.environ.get("CAPSIM_HOME", default_home()) if cluster_is_borrowed else tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CAPSIM_HOME", str(home))
        yield run_capsim
        if not cluster_is_borrowed:
            run_capsim("cluster", "down")


@pytest.fixture(scope="session")
def connect(capsim):
    """Gives the target, once a test has brought the cluster up."""
    home = Path(os.environ["CAPSIM_HOME"])
    return lambda: KindCluster(Environment(home)).connect()


@pytest.fixture(scope="session")
def cluster(request, capsim, connect, cluster_is_borrowed):
    """The target, up. The short tests share one with Maint's two workers, and the long ones begin on a single node."""
    is_short = not any(item.get_closest_marker("full") for item in request.session.items)
    with ThreadPoolExecutor() as meanwhile:
        image = meanwhile.submit(capsim, "image")
        capsim("cluster", "up", *(["--workers=2"] if is_short and not cluster_is_borrowed else []))
        image.result()
    return connect()


@pytest.fixture
def live_cli(connect, cli, monkeypatch):
    """As `cli`, against the test cluster. It spares each command the start of a process."""
    monkeypatch.setenv("CAPSIM_HOME", str(connect().environment.home))
    return cli
