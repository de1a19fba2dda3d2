"""Follows the workload's pods, timing each step of their lives more finely than the API's whole seconds."""

import math
import threading
import time

from capsim.clients.kubernetes import Manifest
from capsim.errors import CapsimError
from capsim.live.pod_status import is_evicted, is_leaving, is_ready, restarts
from capsim.live.removal import made
from capsim.live.target import Target
from capsim.records.cost import PodTiming

_SUPPORT = {"predictor": "the predictor", "scaler": "the scaler", "prometheus": "Prometheus"}


def support_pods(target: Target) -> dict[str, list[tuple[str, int]]]:
    """Each part's pods and their restarts. A part whose entry changes has lost its memory."""
    pods = [pod for pod in made(target, "v1", "Pod") if not is_leaving(pod)]
    return {
        label: [
            (pod["metadata"]["uid"], restarts(pod))
            for pod in pods
            if pod["metadata"]["labels"].get("app") == target.name_of(part)
        ]
        for part, label in _SUPPORT.items()
    }


class PodWatch:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._selector = _selector(target)
        self._restarts: dict[str, int] = {}
        self._disturbed: dict[str, float] = {}
        self._nodes: dict[str, str] = {}
        self._steps: dict[str, dict[str, float]] = {}
        self._ready: dict[str, float] = {}
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    @property
    def ready_count(self) -> int:
        return len(self._ready)

    @property
    def nodes(self) -> set[str]:
        """Where the Ready pods run."""
        with self._lock:
            return {self._nodes[name] for name in self._ready}

    def ready_since(self, zero: float) -> dict[str, float]:
        """When each Ready pod last turned so. Under overload a pod may fail its probe, and rightly get no traffic."""
        with self._lock:
            return {name: when - zero for name, when in self._ready.items()}

    def disturbed(self, since: float) -> list[str]:
        """The pods that restarted or were evicted from then on."""
        return sorted(name for name, when in self._disturbed.copy().items() if when > since)

    def timings(self, zero: float) -> list[PodTiming]:
        with self._lock:
            return [
                PodTiming(name, **{step: round(when - zero, 3) for step, when in steps.items()})
                for name, steps in self._steps.items()
            ]

    def _follow(self) -> None:
        kube, pods, selector = self._target.kube, self._target.pods, self._selector
        while not self._stopped.is_set():
            try:
                # A new watch replays the pods that exist, but not those that went while there was none.
                present = {pod["metadata"]["name"] for pod in kube.items(pods, labelSelector=selector)}
                for name in self._steps.keys() - present:
                    self._record(name, {"gone": True}, ready=False)
                # Short, since a load balancer may drop a quiet connection without a word.
                for event, pod in kube.watch(pods, seconds=30, labelSelector=selector):
                    if self._stopped.is_set():
                        return
                    if event != "ERROR":
                        self._see(event, pod)
            except CapsimError:
                self._stopped.wait(1)  # the sampler reports an API that stays away

    def _see(self, event: str, pod: Manifest) -> None:
        name = pod["metadata"]["name"]
        has_ended = pod["status"].get("phase") in ("Succeeded", "Failed")
        if has_ended and name not in self._steps:
            return  # evicted long ago, and never cleared away
        has_stopped = has_ended and not is_leaving(pod)
        if restarts(pod) > self._restarts.get(name, math.inf):
            self._disturbed[name] = time.time()
        if is_evicted(pod) or has_stopped:
            self._disturbed.setdefault(name, time.time())
        self._restarts[name] = restarts(pod)
        self._nodes[name] = pod["spec"].get("nodeName", "")
        ready = is_ready(pod) and event != "DELETED"
        reached = {
            "created": True,
            "started": pod["status"].get("phase") == "Running",
            "ready": ready,
            "deleted": is_leaving(pod),
            "gone": event == "DELETED" or has_stopped,
        }
        self._record(name, reached, ready)

    def _record(self, name: str, reached: dict[str, bool], ready: bool) -> None:
        with self._lock:
            steps = self._steps.setdefault(name, {})
            steps |= {step: time.time() for step, happened in reached.items() if happened and step not in steps}
            if ready:
                self._ready.setdefault(name, time.time())
            else:
                self._ready.pop(name, None)


def _selector(target: Target) -> str:
    if not target.live:
        return f"app={target.name}"
    return str(target.kube.data(f"{target.deployment().path}/scale")["status"]["selector"])
