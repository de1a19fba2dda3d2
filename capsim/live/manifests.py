"""The manifests in deploy/, with their `$name` values filled in."""

from collections.abc import Iterable
from typing import Any

import yaml

from capsim.assets import asset
from capsim.clients.kubernetes import Manifest, Ref
from capsim.errors import CapsimError
from capsim.live.target import Target

MANAGED_BY = "app.kubernetes.io/managed-by"
MADE_BY_CAPSIM = f"{MANAGED_BY}=capsim"


def render(target: Target, part: str, **values: object) -> list[Manifest]:
    """A part's objects as this target takes them: its names, the user's images, and no NodePort on others' clusters."""
    values = {"namespace": target.namespace, "name": target.name_of(part)} | values
    documents = yaml.safe_load_all(asset("deploy", f"{part}.yaml").read_text(encoding="utf-8"))
    objects = [_filled(document, values) for document in documents]
    for manifest in objects:
        if pod := _pod_of(manifest):
            container = pod["spec"]["containers"][0]
            container["image"] = target.environment.images.get(part, container["image"])
            if secret := target.environment.pull_secret:
                pod["spec"]["imagePullSecrets"] = [{"name": secret}]
        if manifest["kind"] == "Service" and not target.is_own:
            manifest["spec"].pop("type", None)
            manifest["spec"]["ports"][0].pop("nodePort", None)
    return objects


def apply(target: Target, objects: Iterable[Manifest]) -> None:
    """Each is labelled as capsim's, and on others' clusters none replaces an object that is not."""
    for manifest in objects:
        ref = Ref.of(manifest)
        if not target.is_own and (found := target.kube.get(ref)) and not is_capsims(found):
            raise CapsimError(
                f"The namespace {target.namespace} has a {ref.kind} {ref.name} that capsim did not make, "
                "and capsim will not replace it. Remove it, or choose another --namespace."
            )
        for marked in filter(None, (manifest, _pod_of(manifest))):
            marked["metadata"].setdefault("labels", {})[MANAGED_BY] = "capsim"
        target.kube.apply(manifest)


def is_capsims(manifest: Manifest) -> bool:
    return bool(manifest["metadata"].get("labels", {}).get(MANAGED_BY) == "capsim")


def _pod_of(manifest: Manifest) -> Manifest | None:
    pod: Manifest | None = manifest if manifest["kind"] == "Pod" else manifest.get("spec", {}).get("template")
    return pod


def _filled(node: Any, values: dict[str, object]) -> Any:
    """Values go in after parsing, so that no text of a user's can be read as YAML."""
    if isinstance(node, dict):
        return {key: _filled(value, values) for key, value in node.items()}
    if isinstance(node, list):
        return [_filled(value, values) for value in node]
    return values[node[1:]] if isinstance(node, str) and node.startswith("$") else node
