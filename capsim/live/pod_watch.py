"""Follows the workload's pods, timing each step of their lives more finely than the API's whole seconds."""

import threading
import time

from capsim.errors import CapsimError
from capsim.kube import Manifest
from capsim.live.target import Target
from capsim.live.waiting import is_ready
from capsim.report.pods import PodTiming


class PodWatch:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._steps: dict[str, dict[str, float]] = {}
        self._ready: set[str] = set()
        self._lock = threading.Lock()
        self._stopped = threading.Event()
        self.restarted: set[str] = set()
        threading.Thread(target=self._follow, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    @property
    def ready_count(self) -> int:
        return len(self._ready)

    def timings(self, zero: float) -> list[PodTiming]:
        with self._lock:
            return [
                PodTiming(name, **{step: round(when - zero, 3) for step, when in steps.items()})
                for name, steps in self._steps.items()
            ]

    def _follow(self) -> None:
        kube, pods, selector = self._target.kube, self._target.pods, self._target.selector
        while not self._stopped.is_set():
            try:
                # A new watch replays the pods that exist, but not those that went while there was none.
                present = {pod["metadata"]["name"] for pod in kube.items(pods, labelSelector=selector)}
                for name in self._steps.keys() - present:
                    self._record(name, {"gone": True}, ready=False)
                for event, pod in kube.watch(pods, seconds=600, labelSelector=selector):
                    if self._stopped.is_set():
                        return
                    if event != "ERROR":
                        self._see(event, pod)
            except CapsimError:
                self._stopped.wait(1)  # the sampler reports an API that stays away

    def _see(self, event: str, pod: Manifest) -> None:
        name = pod["metadata"]["name"]
        if any(container["restartCount"] for container in pod["status"].get("containerStatuses", [])):
            self.restarted.add(name)
        ready = is_ready(pod) and event != "DELETED"
        reached = {
            "created": True,
            "started": pod["status"].get("phase") == "Running",
            "ready": ready,
            "deleted": "deletionTimestamp" in pod["metadata"],
            "gone": event == "DELETED",
        }
        self._record(name, reached, ready)

    def _record(self, name: str, reached: dict[str, bool], ready: bool) -> None:
        with self._lock:
            steps = self._steps.setdefault(name, {})
            steps |= {step: time.time() for step, happened in reached.items() if happened and step not in steps}
            (self._ready.add if ready else self._ready.discard)(name)
