"""The Kubernetes objects in a user's files, folders and standard input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from capsim.errors import InputError
from capsim.inputs.pipes import STDIN, source_name
from capsim.inputs.yaml_files import parse_documents, read_file
from capsim.scenario.changes import get_value

Source = str | dict[str, Any]
"""A file, a folder, `-` for standard input, or an object that was read from a cluster."""
_CLUSTER = "the cluster"
_BARE_POOL = ("NodePool", "")
_HARMLESS_IN_KUSTOMIZATION = {
    *("apiVersion", "kind", "metadata", "resources", "namespace", "namePrefix", "nameSuffix", "images", "replicas"),
    *("labels", "commonLabels", "configMapGenerator", "secretGenerator", "generatorOptions"),
}


@dataclass(frozen=True)
class KubeObject:
    kind: str
    data: dict[str, Any]
    source: str = field(compare=False)
    is_singled_out: bool = field(default=False, compare=False)
    """Of Karpenter's objects: whether its manifest holds no others, so that it is not there by the way."""

    @property
    def name(self) -> str:
        return str(self.get("metadata.name") or "(unnamed)")

    @property
    def namespace(self) -> str | None:
        namespace = self.get("metadata.namespace")
        return str(namespace) if namespace else None

    @property
    def label(self) -> str:
        kind = "Knative Service" if self.is_knative else "HPA" if self.kind == "HorizontalPodAutoscaler" else self.kind
        return f"{kind} {self.name}"

    @property
    def is_knative(self) -> bool:
        return self.kind == "Service" and str(self.get("apiVersion")).startswith("serving.knative.dev/")

    @property
    def is_karpenters(self) -> bool:
        """Its own kinds, and its providers' node classes. Other operators have a NodePool too."""
        version = str(self.get("apiVersion") or "")
        return version.startswith("karpenter.") or self.kind.endswith("NodeClass") or (self.kind, version) == _BARE_POOL

    @property
    def section(self) -> str | None:
        """Of a scenario, if it is an autoscaler that capsim simulates."""
        return (
            "knative" if self.is_knative else {"HorizontalPodAutoscaler": "hpa", "ScaledObject": "keda"}.get(self.kind)
        )

    @property
    def is_from_cluster(self) -> bool:
        return self.source == _CLUSTER

    @property
    def origin(self) -> str:
        return f"{self.label} in {self.source}"

    @property
    def owner(self) -> str | None:
        """What made it and would undo an edit, such as KEDA's ScaledObject."""
        listed = self.get("metadata.ownerReferences")
        owners = (one for one in (listed if isinstance(listed, list) else ()) if get_value(one, "controller"))
        return next((f"{one.get('kind')} {one.get('name')}" for one in owners), None)

    def get(self, key: str) -> Any:
        return get_value(self.data, key)

    def mapping(self, key: str) -> dict[str, Any]:
        """Empty if it is absent, or anything else."""
        return value if isinstance(value := self.get(key), dict) else {}

    def shares_namespace_with(self, other: "KubeObject") -> bool:
        """An object with no namespace lands in whichever one it is applied to."""
        return None in (self.namespace, other.namespace) or self.namespace == other.namespace


def read_objects(manifests: Sequence[Source]) -> list[KubeObject]:
    objects = [KubeObject(data["kind"], data, _CLUSTER) for data in manifests if isinstance(data, dict)]
    for manifest in dict.fromkeys(name for name in manifests if isinstance(name, str)):
        found = _at_least_one(_read(manifest), manifest)
        is_singled_out = all(item.is_karpenters for item in found)
        objects += [replace(item, is_singled_out=True) for item in found] if is_singled_out else found
    return objects


def objects_in(documents: list[Any], manifest: str) -> list[KubeObject]:
    """For a reader that has parsed the file already, to see what it holds."""
    return _at_least_one(_unpack(documents, source_name(manifest)), manifest)


def check_rendered(objects: Sequence[KubeObject]) -> None:
    """Refuses files that a kustomization beside them would change or leave out."""
    sources = {Path(item.source) for item in objects}
    for item in objects:
        if item.kind != "Kustomization" or "spec" in item.data:  # Flux's object of that name has a spec
            continue
        folder, resources = Path(item.source).parent, item.get("resources")
        listed = {folder / str(name) for name in resources} if isinstance(resources, list) else set()
        read = {path for path in sources if path.parent == folder or path in listed} - {Path(item.source)}
        stated = {key for key, value in item.data.items() if value}
        if changing := sorted(map(str, stated - _HARMLESS_IN_KUSTOMIZATION)):
            cause = f"has {changing[0]:.60}, which capsim does not apply"
        elif listed != read:
            odd = min(listed ^ read)
            cause = f"lists {odd}, which was not read" if odd in listed else f"does not list {odd}"
        else:
            continue
        raise InputError(f"{item.source} {cause}. Render it: kubectl kustomize {folder} | capsim ... --manifest -")


def without_nulls(value: Any) -> Any:
    """To the API server, null is the same as absent. Templates leave many.

    The keys that `{averageValue: 1,5}` and `{minReplicas:3}` make stay, to be refused.
    """
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None or not key.isalpha()}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def _read(manifest: str) -> Iterator[KubeObject]:
    paths = [Path(manifest)]
    if manifest != STDIN and paths[0].is_dir():
        paths = sorted(path for path in paths[0].iterdir() if path.suffix.lower() in (".yaml", ".yml", ".json"))
    for path in paths:
        implied = {"kind": "Kustomization"} if path.stem.lower() == "kustomization" else None
        yield from _unpack(parse_documents(read_file(path), source_name(path)), source_name(path), implied)


def _unpack(document: object, source: str, inherited: dict[str, Any] | None = None) -> Iterator[KubeObject]:
    """What is not meant as an object, such as a chart's values in the same folder, is passed over."""
    if isinstance(document, list):
        for item in document:
            yield from _unpack(item, source, inherited)
    elif isinstance(document, dict):
        data = (inherited or {}) | document
        kind = data.get("kind")
        if isinstance(kind, str) and kind.endswith("List"):
            if kind == "List" and "items" not in data:
                raise InputError(f"A List in {source} has no `items`. Check the spelling and indentation of that key.")
            # The API's own lists, such as DeploymentList, state kind and version once for all their items.
            shared = {"kind": kind.removesuffix("List"), "apiVersion": data.get("apiVersion")}
            yield from _unpack(data.get("items"), source, shared)
        elif isinstance(kind, str) and kind:
            yield KubeObject(kind, data, source)
        elif inherited or (get_value(data, "metadata.name") and data.keys() & {"apiVersion", "spec", "status"}):
            name = KubeObject("", data, source).name
            raise InputError(f"The object {name:.60} in {source} has no `kind`. Add one, or remove the object.")


def _at_least_one(objects: Iterator[KubeObject], manifest: str) -> list[KubeObject]:
    if found := list(objects):
        return found
    if manifest == STDIN:
        raise InputError("Standard input holds no Kubernetes object. Check that the command before the pipe works.")
    raise InputError(f"{manifest} holds no Kubernetes object. Give YAML or JSON with `apiVersion` and `kind`.")
