"""capsim's own kind cluster, and whether this host can run it."""

import fcntl
import shutil
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import yaml

from capsim.assets import asset
from capsim.clients.kubernetes import KubeError, Manifest, Ref, is_ready
from capsim.errors import CapsimError, InputError
from capsim.live import manifests
from capsim.live.claim import Claim, ClusterBusyError, refuse_if_busy
from capsim.live.environment import PORTS, TOOLS, Environment, require_tools, run_tool, tool_version
from capsim.live.image import build_image, published_image
from capsim.live.k6_runners import HostK6
from capsim.live.machine import list_nodes, own_workers
from capsim.live.target import Target
from capsim.live.waiting import wait_for_rollout, wait_until
from capsim.progress import log

NAME = "capsim"
METRICS_SERVER = Ref("apps/v1", "Deployment", "kube-system", "metrics-server")
_RECREATE = "Start Docker and run `capsim cluster up`, or start afresh with `capsim cluster down`."

_LEAST_CORES = 2
_LEAST_GIB = 3


class KindCluster:
    is_own = True

    def __init__(self, environment: Environment, workers: int | None = None) -> None:
        """Without a number of `workers`, a new cluster has none, and an existing one is taken as it is."""
        self.environment = environment
        self._workers = workers

    def exists(self) -> bool:
        return NAME in self._kind("get", "clusters").split()

    def connect(self) -> Target:
        """The cluster as a target, or an error if it is not there or does not answer."""
        if not self.environment.cluster_was_set_up:
            raise CapsimError("capsim has no cluster yet. Run `capsim cluster up`.")
        target = Target(self.environment.kubeconfig, f"kind-{NAME}", environment=self.environment)
        try:
            target.kube.version()
        except KubeError as error:
            raise CapsimError(
                f"capsim's cluster was set up but does not answer. {error}\n{_RECREATE} `--backend sim` needs neither."
            ) from error
        return target

    @contextmanager
    def claimed(self, *, create: bool = False, everywhere: bool = True) -> Iterator[Claim]:
        with (
            self._exclusive(),
            Claim(self._up() if create else self.connect(), everywhere=everywhere).held() as claim,
        ):
            yield claim

    def tools(self, *, sends_load: bool) -> tuple[str, ...]:
        return ("docker", "kind", "k6") if sends_load else ("docker", "kind")

    def pod_image(self, target: Target) -> str:
        if "capsim" in self.environment.images:
            return published_image(self.environment)
        nodes = own_workers(target) or list_nodes(target)
        image = build_image(self.environment.base_image)
        if lacking := [node["metadata"]["name"] for node in nodes if not _has_image(node, image)]:
            self._kind("load", "docker-image", image, "--name", NAME, "--nodes", ",".join(lacking), timeout=600)
        return image

    def load_runner(self, target: Target) -> HostK6:
        return HostK6()

    def _up(self) -> Target:
        """Create whatever is missing of the cluster and its metrics-server."""
        require_tools("docker", "kind")
        self.environment.kubeconfig.parent.mkdir(parents=True, exist_ok=True)
        if self.exists():
            self._resume()
        else:
            self._create()
        target = self.connect()
        if self._workers is not None and (found := len(own_workers(target))) != self._workers:
            raise InputError(
                f"capsim's cluster is up with --workers {found}, and kind cannot change that. "
                "Run `capsim cluster down` first."
            )
        if (namespace := target.kube.get(target.namespace_ref)) is None:
            manifests.apply(target, manifests.render(target, "namespace"))
        if not namespace or "metrics-server" in self.environment.images or not target.kube.get(METRICS_SERVER):
            manifests.apply(target, manifests.render(target, "metrics-server"))
        wait_for_rollout(target.kube, METRICS_SERVER)
        failure = "A worker is not Ready. Give Docker more memory, or start afresh with `capsim cluster down`."
        wait_until(lambda: all(map(is_ready, own_workers(target))), 180, failure)  # kind waits for no worker
        return target

    def down(self) -> bool:
        """Delete the cluster, and say whether there was one."""
        require_tools("docker", "kind")
        with self._exclusive():
            if existed := self.exists():
                self._refuse_if_used_from_elsewhere()
                self._kind("delete", "cluster", "--name", NAME, timeout=180)
            self.environment.kubeconfig.unlink(missing_ok=True)
        return existed

    def _refuse_if_used_from_elsewhere(self) -> None:
        try:
            self._kind("export", "kubeconfig", "--name", NAME)
            refuse_if_busy(self.connect())
        except ClusterBusyError:
            raise
        except CapsimError:
            return  # nobody uses a cluster that does not answer

    @contextmanager
    def _exclusive(self) -> Iterator[None]:
        """Covers the cluster's creation, when it can hold no Lease yet. The lock dies with the process."""
        path = self.environment.kubeconfig.with_name("lock")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ClusterBusyError from None
            yield

    def _create(self) -> None:
        check_ports_are_free()
        image = self.environment.node_image
        log.info(f"Creating the kind cluster '{NAME}' from {image.partition('@')[0]}; this takes a minute or two.")
        config = yaml.safe_load(asset("deploy", "kind.yaml").read_text(encoding="utf-8"))
        config["nodes"] += [{"role": "worker"} for _ in range(self._workers or 0)]
        path = self.environment.kubeconfig.with_name("kind.yaml")
        path.write_text(yaml.safe_dump(config), encoding="utf-8")
        self._kind(
            *("create", "cluster", "--name", NAME, "--image", image, "--wait", "180s", "--config", str(path)),
            fix="Check that Docker can pull that node image, or name another with --node-image.",
            timeout=1200,
        )

    def _resume(self) -> None:
        """The cluster may have been stopped with Docker, or set up from another CAPSIM_HOME."""
        run_tool("docker", "start", *self._kind("get", "nodes", "--name", NAME).split(), fix=_RECREATE)
        self._kind("export", "kubeconfig", "--name", NAME, fix=_RECREATE)
        failure = "capsim's cluster does not answer. Start afresh with `capsim cluster down` and `capsim cluster up`."
        wait_until(self._answers, 90, failure, interval=2)

    def _answers(self) -> bool:
        try:
            self.connect()
        except CapsimError:
            return False
        return True

    def _kind(self, *arguments: str, fix: str = "", timeout: float = 60) -> str:
        own_kubeconfig = {"KUBECONFIG": str(self.environment.kubeconfig)}
        return run_tool("kind", *arguments, fix=fix, timeout=timeout, env=own_kubeconfig)


def _has_image(node: Manifest, image: str) -> bool:
    return any(name.endswith(f"/{image}") for one in node["status"].get("images", []) for name in one["names"] or [])


class Prerequisite(NamedTuple):
    name: str
    ok: bool
    detail: str


def check_prerequisites(environment: Environment) -> list[Prerequisite]:
    """What a live run needs, and how to get what is missing."""
    checks = {name: _check(name, partial(tool_version, name)) for name in TOOLS}
    cluster = KindCluster(environment)
    if checks["docker"].ok:
        checks["resources"] = _check("resources", _docker_resources)
    if environment.cluster_was_set_up:
        checks["cluster"] = _check("cluster", lambda: f"Kubernetes {cluster.connect().kube.version()}")
    elif checks["docker"].ok and checks["kind"].ok and cluster.exists():
        checks["cluster"] = Prerequisite(
            "cluster", True, "set up from another CAPSIM_HOME; `capsim cluster up` joins it"
        )
    else:
        checks["ports"] = _check("ports", check_ports_are_free)
    kubectl = "found" if shutil.which("kubectl") else "not found; optional, to look around the cluster"
    return [*checks.values(), Prerequisite("kubectl", True, kubectl)]


def _check(name: str, probe: Callable[[], str]) -> Prerequisite:
    try:
        return Prerequisite(name, True, probe())
    except CapsimError as error:
        return Prerequisite(name, False, str(error))


def check_ports_are_free() -> str:
    for service, port in PORTS.items():
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # a closing connection is no obstacle
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                raise CapsimError(
                    f"Port {port} on 127.0.0.1 is taken, and capsim needs it for {service}. "
                    f"Stop what holds it; `lsof -i :{port}` or `docker ps` shows what that is."
                ) from None
    return f"{', '.join(map(str, PORTS.values()))} are free"


def _docker_resources() -> str:
    cores, memory = map(int, run_tool("docker", "info", "--format", "{{.NCPU}} {{.MemTotal}}").split()[:2])
    has = f"Docker has {cores} cores and {memory / 2**30:.0f} GiB"
    if cores < _LEAST_CORES or memory < _LEAST_GIB * 2**30:
        raise CapsimError(f"{has}. Give it at least {_LEAST_CORES} cores and {_LEAST_GIB} GiB.")
    return has
