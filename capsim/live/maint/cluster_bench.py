"""capsim's own cluster as the bench of Maint's checks."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from capsim.clients.kubernetes import Kube, Manifest, Ref
from capsim.errors import InputError
from capsim.live.maint.announcements import announce, announced
from capsim.live.nodes import own_workers
from capsim.live.target import Target
from capsim.live.waiting import wait_until

_PAUSE = {
    "name": "pause",
    "image": "registry.k8s.io/pause:3.10.1",
    "resources": {"requests": {"cpu": "1m", "memory": "4Mi"}},
}


def two_workers(target: Target) -> tuple[str, str]:
    names = sorted(node["metadata"]["name"] for node in own_workers(target))
    if len(names) < 2:
        raise InputError(
            "The checks need two workers. Run `capsim cluster down`, then `capsim cluster up --workers 2`."
        )
    return names[0], names[1]


class ClusterBench:
    def __init__(self, kube: Kube, nodes: tuple[str, str]) -> None:
        self._kube, self.nodes = kube, nodes
        self.namespace = f"maint-check-{secrets.token_hex(3)}"

    @contextmanager
    def set_up(self) -> Iterator[None]:
        """Afterwards the nodes announce what they did before. The pods stay, for inspection."""
        before = announced(self._kube)
        self._kube.create(Ref("v1", "Namespace", name=self.namespace).manifest())
        account = Ref("v1", "ServiceAccount", self.namespace, "default")
        wait_until(lambda: self._kube.get(account), 60, "The cluster makes no ServiceAccounts. Start it afresh.")
        try:
            yield
        finally:
            for node in self.nodes:
                self.announce(node, before[node])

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
