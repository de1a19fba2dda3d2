"""The manifests in deploy/, with their `$name` values filled in."""

from typing import Any

import yaml

from capsim.assets import asset
from capsim.kube import Kube, Manifest


def render(name: str, **values: object) -> list[Manifest]:
    documents = yaml.safe_load_all(asset("deploy", f"{name}.yaml").read_text(encoding="utf-8"))
    return [_filled(document, values) for document in documents]


def apply(kube: Kube, name: str, /, **values: object) -> None:
    for manifest in render(name, **values):
        kube.apply(manifest)


def _filled(node: Any, values: dict[str, object]) -> Any:
    """Values go in after parsing, so that no text of a user's can be read as YAML."""
    if isinstance(node, dict):
        return {key: _filled(value, values) for key, value in node.items()}
    if isinstance(node, list):
        return [_filled(value, values) for value in node]
    return values[node[1:]] if isinstance(node, str) and node.startswith("$") else node
