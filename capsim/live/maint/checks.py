"""The six checks of Maint, on any cluster with two nodes: a real one, or a simulated one."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

from capsim.clients.kubernetes import Manifest
from capsim.control import maintenance
from capsim.errors import CapsimError
from capsim.live.pod_status import why_unscheduled

_PATIENCE = 60
_QUIET = 5
_HOSTNAME = "kubernetes.io/hostname"
_STARTING = (None, "ContainerCreating")


class Bench(Protocol):
    @property
    def nodes(self) -> tuple[str, str]: ...

    def now(self) -> float: ...

    def sleep(self, seconds: float) -> None: ...

    def announce(self, node: str, start: str | None) -> None: ...

    def create(self, name: str, spec: Manifest) -> None: ...

    def pod(self, name: str) -> Manifest: ...


class Result(NamedTuple):
    number: int
    name: str
    passed: bool
    detail: str


class _CheckFailedError(CapsimError):
    pass


def run_checks(bench: Bench) -> Iterator[Result]:
    """They build on each other, so the first failure is the last result."""
    for number, (name, check) in enumerate(_Checks(bench).in_order.items(), start=1):
        try:
            yield Result(number, name, True, check())
        except _CheckFailedError as failure:
            yield Result(number, name, False, str(failure))
            return


class _Checks:
    def __init__(self, bench: Bench) -> None:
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
