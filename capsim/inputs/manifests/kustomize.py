"""Refuses files that a kustomization beside them would change or leave out."""

from collections.abc import Sequence
from pathlib import Path

from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject

_HARMLESS = {
    *("apiVersion", "kind", "metadata", "resources", "namespace", "namePrefix", "nameSuffix", "images", "replicas"),
    *("labels", "commonLabels", "configMapGenerator", "secretGenerator", "generatorOptions"),
}


def check_rendered(objects: Sequence[KubeObject]) -> None:
    sources = {Path(item.source) for item in objects}
    for item in objects:
        if item.kind != "Kustomization" or "spec" in item.data:  # Flux's object of that name has a spec
            continue
        folder, resources = Path(item.source).parent, item.get("resources")
        listed = {folder / str(name) for name in resources} if isinstance(resources, list) else set()
        read = {path for path in sources if path.parent == folder or path in listed} - {Path(item.source)}
        if changing := sorted(str(key) for key, value in item.data.items() if value and key not in _HARMLESS):
            cause = f"has {changing[0]:.60}, which capsim does not apply"
        elif listed != read:
            odd = min(listed ^ read)
            cause = f"lists {odd}, which was not read" if odd in listed else f"does not list {odd}"
        else:
            continue
        raise InputError(f"{item.source} {cause}. Render it: kubectl kustomize {folder} | capsim ... --manifest -")
