"""Follows the workload's Deployment, to tell the autoscalers' changes from anyone else's."""

import threading
import time
from collections.abc import Collection, Iterator, Sequence

from capsim.clients.kubernetes import UNNAMED, Manifest, managers
from capsim.errors import CapsimError, first_few
from capsim.live.target import Target
from capsim.records.cost import PodTiming

_WATCH_LAG = 5
"""Seconds by which the watch of the pods may be ahead of this one."""


class DeploymentHistory:
    """What happened to a Deployment. Times are on the clock of `see`."""

    def __init__(self, first: Manifest) -> None:
        self._last = first
        self._edits: list[str] = []
        self._scalings: list[tuple[str, int, int]] = []
        self._removals: list[float] = []  # one for each replica that a scale-down took

    def see(self, when: float, deployment: Manifest | None) -> None:
        if deployment is None or deployment["metadata"]["uid"] != self._last["metadata"]["uid"]:
            self._edits.append("something else deleted the Deployment")
            return
        old, new, self._last = self._last["spec"], deployment["spec"], deployment
        for key in (key for key in old | new if old.get(key) != new.get(key)):
            if key == "replicas":
                self._scalings.append((next(managers(deployment, "spec", key), UNNAMED), old[key], new[key]))
                self._removals += [when] * (old[key] - new[key])
            elif key == "template":
                self._edits.append("the Deployment was rolled out in mid-run")
            else:
                self._edits.append(f"something else changed the Deployment's {key}")

    def faults(self, autoscalers: Collection[str], left: Sequence[PodTiming], zero: float) -> Iterator[str]:
        """`autoscalers` are the field managers that may scale it. `left` are the pods that went, timed from `zero`."""
        yield from dict.fromkeys(self._edits)
        if foreign := next((one for one in self._scalings if one[0] not in autoscalers), None):
            yield "something else scaled the Deployment from {1} to {2} replicas: {0}".format(*foreign)
        # The API does not say who deleted a pod. An edit, named already, may have.
        if not self._edits and (deleted := list(self._unexplained(left, zero))):
            yield f"something else deleted pods: {first_few(deleted, 3)}"

    def _unexplained(self, left: Sequence[PodTiming], zero: float) -> Iterator[str]:
        """A scale-down explains as many deletions as it took replicas, however long its ReplicaSet needs."""
        removals = [when - zero for when in self._removals]
        for when, name in sorted((pod.left, pod.name) for pod in left if pod.left is not None):
            if removals and removals[0] <= when + _WATCH_LAG:
                removals.pop(0)
            else:
                yield name


class DeploymentWatch:
    def __init__(self, target: Target) -> None:
        self._kube, self._ref = target.kube, target.deployment()
        self.history = DeploymentHistory(self._kube.data(self._ref.path))
        self._stopped = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _follow(self) -> None:
        deployments, selector = self._ref._replace(name=None), f"metadata.name={self._ref.name}"
        while not self._stopped.is_set():
            try:
                for event, deployment in self._kube.watch(deployments, seconds=30, fieldSelector=selector):
                    if self._stopped.is_set():
                        return
                    if event != "ERROR":
                        self.history.see(time.time(), None if event == "DELETED" else deployment)
            except CapsimError:
                self._stopped.wait(1)  # the sampler reports an API that stays away
