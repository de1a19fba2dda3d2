"""Maint on a real cluster: the nodes' announcements, its scheduler, and the six checks."""

import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple, Protocol

from capsim.clients.kubernetes import KubeClient, Manifest, Ref, annotation, why_unscheduled
from capsim.control import maintenance
from capsim.errors import CapsimError, InputError, suggest
from capsim.live import daemons, manifests
from capsim.live.clusters import cluster_at
from capsim.live.environment import Environment, Site
from capsim.live.kind import KindCluster
from capsim.live.machine import NODES, own_workers
from capsim.live.target import Target
from capsim.live.waiting import wait_until
from capsim.units import parse_duration

_BINDINGS = Ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding")

_PATIENCE = 60
_QUIET = 5
_HOSTNAME = "kubernetes.io/hostname"
_STARTING = (None, "ContainerCreating")

_PAUSE = {
    "name": "pause",
    "image": "registry.k8s.io/pause:3.10.1",
    "resources": {"requests": {"cpu": "1m", "memory": "4Mi"}},
}


class NodeOutlook(NamedTuple):
    node: str
    maintenance_start: str | None
    left_s: float | None
    takes_pods: bool
    score: int | None
    reason: str | None


def connect_for_nodes(site: Site, intent: str | None) -> KubeClient:
    return cluster_at(site._replace(is_namespaced=False), intent).connect().kube


def announced(kube: KubeClient) -> dict[str, str | None]:
    """By node."""
    return {node["metadata"]["name"]: annotation(node, maintenance.ANNOTATION) for node in kube.items(NODES)}


def announce(kube: KubeClient, node: str, start: str | None) -> None:
    """None withdraws it."""
    if node not in (nodes := announced(kube)):
        raise InputError(f"The cluster has no node '{node}'. {suggest(node, nodes)}")
    kube.patch(NODES._replace(name=node), {"metadata": {"annotations": {maintenance.ANNOTATION: start}}})


def parse_start(when: str, now: float) -> str:
    """The annotation's value, for an RFC 3339 time or a duration from `now`."""
    with suppress(ValueError, OverflowError, OSError):
        if when[-1:].isalpha():  # a bare 90 or 2030 would pass for seconds
            return maintenance.format_time(now + parse_duration(when.removeprefix("+")))
    with suppress(ValueError, OverflowError):
        return maintenance.format_time(maintenance.parse_time(when))
    raise InputError(
        f"'{when:.64}' is no time. Write one with its zone, such as 2030-03-01T08:00:00Z, or 90m from now."
    )


def outlook(node: str, start: str | None, now: float) -> NodeOutlook:
    refusal, score = maintenance.judge(start, now)
    try:
        left = round(maintenance.parse_time(start or "") - now)
    except ValueError:
        left = None
    return NodeOutlook(node, start, left, refusal is None, None if refusal else score, refusal)


def deploy_scheduler(target: Target, image: str) -> None:
    """Its two bindings are all that capsim makes outside a namespace."""
    for other in {_namespace_of(binding) for binding in _bindings(target)} - {target.namespace}:
        raise CapsimError(
            f"{maintenance.SCHEDULER_NAME} runs in the namespace {other} already, and two would bind the same pods. "
            f"Deploy it there, or run `capsim undeploy --namespace {other}` first."
        )
    scheduler_image = target.environment.images.get("kube-scheduler") or upstream_image(target.kube.version())
    objects = manifests.render(target, maintenance.SCHEDULER_NAME, image=image, scheduler_image=scheduler_image)
    daemons.roll_out(target, objects)


def upstream_image(version: str) -> str:
    """Without a vendor's suffix, as in v1.33.5-eks-3025e55."""
    return f"registry.k8s.io/kube-scheduler:{re.split('[-+]', version)[0]}"


def remove_bindings(target: Target) -> list[Ref]:
    own = (binding for binding in _bindings(target) if _namespace_of(binding) == target.namespace)
    refs = [_BINDINGS._replace(name=binding["metadata"]["name"]) for binding in own]
    for ref in refs:
        target.kube.delete(ref)
    return refs


def _bindings(target: Target) -> list[Manifest]:
    """A user who may not list them could not have made any either."""
    found = target.kube.items_if_allowed(_BINDINGS, labelSelector=manifests.MADE_BY_CAPSIM)
    return [one for one in found if one["metadata"]["name"].startswith("capsim-maint-") and one.get("subjects")]


def _namespace_of(binding: Manifest) -> str:
    return str(binding["subjects"][0].get("namespace"))


class MaintBench(Protocol):
    """Any cluster with two nodes: a real one, or a simulated one."""

    @property
    def nodes(self) -> tuple[str, str]: ...

    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...

    def announce(self, node: str, start: str | None) -> None: ...

    def create(self, name: str, spec: Manifest) -> None: ...

    def pod(self, name: str) -> Manifest: ...


class CheckResult(NamedTuple):
    number: int
    name: str
    passed: bool
    detail: str


class _CheckFailedError(CapsimError):
    pass


def run_checks(bench: MaintBench) -> Iterator[CheckResult]:
    """They build on each other, so the first failure is the last result."""
    for number, (name, check) in enumerate(_Checks(bench).in_order.items(), start=1):
        try:
            yield CheckResult(number, name, True, check())
        except _CheckFailedError as failure:
            yield CheckResult(number, name, False, str(failure))
            return


class _Checks:
    def __init__(self, bench: MaintBench) -> None:
        self._bench = bench
        self._a, self._b = a, b = bench.nodes
        self._waiting: Manifest = {}
        self.in_order: dict[str, Callable[[], str]] = {
            "Prefers the later one": lambda: self._prefers("later", (60, 300), b),
            "The other direction": lambda: self._prefers("other-direction", (300, 60), a),
            "Cutoff": self._cutoff,
            "Stable Pending": self._stable_pending,
            "Recovery": self._recovery,
            "Prefers no maintenance": lambda: self._prefers("no-maintenance", (None, 60), a),
        }

    def _prefers(self, name: str, minutes: tuple[int | None, int], node: str) -> str:
        self._announce(minutes)
        self._create(name)
        self._wait_until_running(name, node)
        return f"{name} runs on {node}"

    def _cutoff(self) -> str:
        elsewhere = self._prefers("cutoff", (10, 60), self._b)
        self._create("pinned", nodeSelector={_HOSTNAME: self._a})
        self._waiting = self._wait("pinned", None, lambda pod: maintenance.REFUSAL in why_unscheduled(pod))
        return f"{elsewhere}, and pinned waits for {self._a}"

    def _stable_pending(self) -> str:
        self._bench.sleep(_QUIET)
        if self._bench.pod("pinned") != self._waiting:
            raise _CheckFailedError("pinned was rewritten while it waited")
        return f"pinned is unchanged after {_QUIET} s"

    def _recovery(self) -> str:
        self._announce((300, 60))
        if self._wait_until_running("pinned", self._a)["metadata"]["uid"] != self._waiting["metadata"]["uid"]:
            raise _CheckFailedError("pinned was replaced")
        return f"the same pinned runs on {self._a}"

    def _announce(self, minutes: tuple[int | None, int]) -> None:
        bench = self._bench
        for node, ahead in zip(bench.nodes, minutes, strict=True):
            bench.announce(node, None if ahead is None else maintenance.format_time(bench.now() + ahead * 60))
        bench.sleep(1)  # a scheduler hears of nodes and of pods on separate watches

    def _create(self, name: str, **more: object) -> None:
        term = {"matchExpressions": [{"key": _HOSTNAME, "operator": "In", "values": [self._a, self._b]}]}
        affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
        self._bench.create(name, {"schedulerName": maintenance.SCHEDULER_NAME, "affinity": affinity, **more})

    def _wait_until_running(self, name: str, node: str) -> Manifest:
        return self._wait(name, node, lambda pod: pod["status"].get("phase") == "Running")

    def _wait(self, name: str, node: str | None, is_done: Callable[[Manifest], bool]) -> Manifest:
        deadline = self._bench.now() + _PATIENCE
        while True:
            pod = self._bench.pod(name)
            if (bound := pod["spec"].get("nodeName")) and bound != node:
                raise _CheckFailedError(
                    f"{name} went to {bound}, and should have {f'gone to {node}' if node else 'waited'}"
                )
            if error := _container_error(pod):
                raise _CheckFailedError(f"{name} cannot run: {error}")
            if is_done(pod):
                return pod
            if self._bench.now() > deadline:
                raise _CheckFailedError(f"{name} is still Pending after {_PATIENCE} s. {why_unscheduled(pod)}".strip())
            self._bench.sleep(0.5)


def _container_error(pod: Manifest) -> str | None:
    states = (container["state"] for container in pod["status"].get("containerStatuses", []))
    reasons = ((state.get("waiting") or state.get("terminated") or {}).get("reason") for state in states)
    return next((reason for reason in reasons if reason not in _STARTING), None)


@contextmanager
def cluster_bench(environment: Environment) -> Iterator["ClusterBench"]:
    """capsim's own cluster, with Maint deployed. Afterwards the nodes announce what they did before. The pods stay."""
    if not environment.cluster_was_set_up:
        raise CapsimError("capsim has no cluster yet. Run `capsim cluster up --workers 2`.")
    cluster = KindCluster(environment)
    with cluster.claimed() as claim:
        target, kube = claim.target, claim.target.kube
        workers = sorted(node["metadata"]["name"] for node in own_workers(target))
        if len(workers) < 2:
            raise InputError(
                "The checks need two workers. Run `capsim cluster down`, then `capsim cluster up --workers 2`."
            )
        bench = ClusterBench(kube, (workers[0], workers[1]))
        deploy_scheduler(target, cluster.pod_image(target))
        before = announced(kube)
        kube.create(Ref("v1", "Namespace", name=bench.namespace).manifest())
        account = Ref("v1", "ServiceAccount", bench.namespace, "default")
        wait_until(lambda: kube.get(account), 60, "The cluster makes no ServiceAccounts. Start it afresh.")
        try:
            yield bench
        finally:
            for node in bench.nodes:
                bench.announce(node, before[node])


class ClusterBench:
    def __init__(self, kube: KubeClient, nodes: tuple[str, str]) -> None:
        self._kube, self.nodes = kube, nodes
        self.namespace = f"maint-check-{secrets.token_hex(3)}"

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def announce(self, node: str, start: str | None) -> None:
        announce(self._kube, node, start)

    def create(self, name: str, spec: Manifest) -> None:
        self._kube.create(Ref("v1", "Pod", self.namespace, name).manifest(spec=spec | {"containers": [_PAUSE]}))

    def pod(self, name: str) -> Manifest:
        return self._kube.data(Ref("v1", "Pod", self.namespace, name).path)
