"""Starts and removes `maint-scheduler`. Its two bindings are all that capsim makes outside a namespace."""

import re

from capsim.clients.kubernetes import Manifest, Ref
from capsim.control.maintenance import SCHEDULER_NAME
from capsim.errors import CapsimError
from capsim.live import daemons, manifests
from capsim.live.target import Target

_BINDINGS = Ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding")


def deploy_scheduler(target: Target, image: str) -> None:
    for other in {_namespace_of(binding) for binding in _bindings(target)} - {target.namespace}:
        raise CapsimError(
            f"{SCHEDULER_NAME} runs in the namespace {other} already, and two would bind the same pods. "
            f"Deploy it there, or run `capsim undeploy --namespace {other}` first."
        )
    scheduler_image = target.environment.images.get("kube-scheduler") or upstream_image(target.kube.version())
    daemons.deploy(target, manifests.render(target, SCHEDULER_NAME, image=image, scheduler_image=scheduler_image))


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
