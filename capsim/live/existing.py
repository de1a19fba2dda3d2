"""A cluster that capsim did not create, reached through a context of the user's kubeconfig, which is only read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kubernetes.config.kube_config import KubeConfigMerger

from capsim.clients.kubernetes import KubeError, tolerating
from capsim.errors import CapsimError, InputError, suggest
from capsim.live import manifests
from capsim.live.claim import Claim
from capsim.live.environment import Environment
from capsim.live.image import published_image
from capsim.live.k6_job import JobK6
from capsim.live.target import Target
from capsim.scenario.live import Live


class ExistingCluster:
    is_own = False

    def __init__(self, environment: Environment, context: str, namespace: str, live: Live | None) -> None:
        self._target = Target(_kubeconfig_with(context), context, namespace, False, live, environment)

    @property
    def description(self) -> str:
        return f"context {self._target.context}, at {self._target.kube.host}"

    def connect(self) -> Target:
        try:
            self._target.kube.data("/version")
        except KubeError as error:
            context = self._target.context
            raise CapsimError(f"{error}\nCheck that `kubectl --context {context} get pods` works.") from error
        return self._target

    @contextmanager
    def claimed(self, *, create: bool = False) -> Iterator[Claim]:
        target = self.connect()
        if not self.has_namespace():
            if not create or target.live:
                raise InputError(
                    f"The context {target.context} has no namespace {target.namespace}. Check --namespace."
                )
            manifests.apply(target, manifests.render(target, "namespace"))
        with Claim(target).held() as claim:
            yield claim

    def has_namespace(self) -> bool:
        with tolerating(403):
            return self._target.kube.get(self._target.namespace_ref) is not None
        return True  # a user who is confined to one namespace may not read even that

    def tools(self, *, sends_load: bool) -> tuple[str, ...]:
        return () if "capsim" in self._target.environment.images else ("docker",)

    def pod_image(self, target: Target) -> str:
        return published_image(target.environment)

    def load_runner(self, target: Target) -> JobK6:
        return JobK6(target)


def _kubeconfig_with(context: str) -> str:
    """The file, or the list of files, that kubectl would read."""
    paths = os.environ.get("KUBECONFIG") or str(Path.home() / ".kube/config")
    try:
        names = [entry["name"] for entry in KubeConfigMerger(paths).config["contexts"]]
    except Exception:  # loading the context explains what is wrong with the file
        return paths
    if context not in names:
        raise InputError(f"{paths} has no context '{context}'. {suggest(context, names)}")
    return paths
