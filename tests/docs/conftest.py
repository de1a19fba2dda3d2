import os
import socket
from pathlib import Path

import pytest

from tests.docs.shell import Shell
from tests.docs.stand_ins import record_history
from tests.prometheus_server import running_prometheus


@pytest.fixture(scope="session")
def prometheus(tmp_path_factory):
    with running_prometheus(tmp_path_factory.mktemp("prometheus")) as server:
        record_history(server)
        yield server.url


@pytest.fixture
def shell(tmp_path, request):
    """One that has a home of its own, and reaches no cluster and no server but the test's."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    replacements = {
        r"(?<=--prometheus[ =])\S+": lambda _: request.getfixturevalue("prometheus"),
        r"^(?=capsim --install-completion)": "HOME=$PWD ",
        r"tcp://\S+": f"tcp://127.0.0.1:{port}",
        r"\{dask_port\}": str(port),
    }
    own = {"HOME": tmp_path / "checkout", "CAPSIM_HOME": tmp_path / "state", "KUBECONFIG": tmp_path / "none"}
    cache = os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")  # or matplotlib lists the fonts anew each time
    with Shell(tmp_path, replacements, XDG_CACHE_HOME=cache, **own) as shell:
        for tool in ("docker", "kind", "k6", "kubectl"):
            shell.install(tool, "echo 'This needs a cluster. Add it to CLUSTERS in tests/docs/rules.py.' >&2; exit 1")
        yield shell
