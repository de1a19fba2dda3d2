"""Removes what capsim made, which it knows by its label, and nothing else."""

from collections.abc import Collection, Iterator

from capsim.clients.kubernetes import Manifest, Ref, tolerating
from capsim.errors import CapsimError
from capsim.live.manifests import MADE_BY_CAPSIM, is_capsims
from capsim.live.target import Target
from capsim.live.waiting import wait_until
from capsim.services import hpa_marks
from capsim.services.cpu_target import OWN_TARGETS_ANNOTATION

_RBAC = "rbac.authorization.k8s.io/v1"
_RUNNING = (("batch/v1", "Job"), ("apps/v1", "Deployment"), ("v1", "Pod"))
_SUPPORTING = (
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    *(("v1", kind) for kind in ("Service", "ConfigMap", "ServiceAccount")),
    *((_RBAC, kind) for kind in ("RoleBinding", "Role")),
)
_IN_EVERY_NAMESPACE = {("serviceaccounts", "default"), ("configmaps", "kube-root-ca.crt")}
_DERIVED = ("events", "endpoints")


def remove(target: Target, names: Collection[str] | None = None) -> list[Ref]:
    """Those with these names, or all. Pods go first, since a scaler needs its Role to the end."""

    def is_chosen(manifest: Manifest) -> bool:
        return names is None or manifest["metadata"]["name"] in names

    def pods_are_gone() -> bool:
        apps = {pod["metadata"]["labels"].get("app") for pod in made(target, "v1", "Pod")}
        return not (apps if names is None else apps & set(names))

    def delete(kinds: tuple[tuple[str, str], ...]) -> Iterator[Ref]:
        for version, kind in kinds:
            for manifest in filter(is_chosen, made(target, version, kind)):
                if not manifest["metadata"].get("ownerReferences"):
                    target.kube.delete(ref := Ref(version, kind, target.namespace, manifest["metadata"]["name"]))
                    yield ref

    removed = list(delete(_RUNNING))
    wait_until(pods_are_gone, 120, f"capsim's pods in {target.namespace} will not go. Check their nodes.")
    return removed + list(delete(_SUPPORTING))


def made(target: Target, version: str, kind: str) -> list[Manifest]:
    return target.kube.items(Ref(version, kind, target.namespace), labelSelector=MADE_BY_CAPSIM)


def release_hpa(target: Target, ref: Ref) -> None:
    """Give a user's HPA its floor back, and leave no mark on it."""

    def unmarked(hpa: Manifest) -> Manifest:
        spec = hpa_marks.handed_back(hpa).get("spec", {})
        return {"metadata": {"annotations": dict.fromkeys((*hpa_marks.ALL, OWN_TARGETS_ANNOTATION))}, "spec": spec}

    def disowned(hpa: Manifest) -> Manifest:
        """Or a later server-side apply of another floor would meet a conflict with capsim."""
        entries = hpa["metadata"].get("managedFields", [])
        kept = [entry for entry in entries if entry.get("manager") not in hpa_marks.MANAGERS]
        return {} if kept == entries else {"metadata": {"managedFields": kept or [{}]}}

    target.kube.update(ref, unmarked)
    target.kube.update(ref, disowned)


def remove_namespace(target: Target) -> str | None:
    """Delete it if capsim made it and nothing else lives there. Otherwise say why it stays."""
    try:
        if not is_capsims(target.kube.get(target.namespace_ref) or {"metadata": {}}):
            return "capsim did not make it"
        if other := next(_others(target), None):
            return f"it holds {other}"
    except CapsimError as error:
        return f"not all that it holds could be listed. {str(error).rstrip('.')}"
    target.kube.delete(target.namespace_ref)
    return None


def _others(target: Target) -> Iterator[str]:
    kube = target.kube
    groups = [group["preferredVersion"]["groupVersion"] for group in kube.data("/apis")["groups"]]
    for base in ("/api/v1", *(f"/apis/{group}" for group in groups if not group.startswith("metrics.k8s.io"))):
        for resource in kube.data(base)["resources"]:
            plural = resource["name"]
            if not resource["namespaced"] or not {"list", "delete"} <= set(resource["verbs"]) or plural in _DERIVED:
                continue
            items = []
            with tolerating(404):  # a kind that was removed just now
                items = kube.data(f"{base}/namespaces/{target.namespace}/{plural}")["items"]
            for item in items:
                name, owned = item["metadata"]["name"], item["metadata"].get("ownerReferences")
                if not (owned or is_capsims(item) or (plural, name) in _IN_EVERY_NAMESPACE):
                    yield f"{resource['kind']} {name}"
