"""The name, labels and target that an autoscaler keeps when capsim writes it anew."""

import re
from typing import Any

from capsim.autoscalers.contract import Identity
from capsim.autoscalers.hpa.spec import text_values
from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject

_SUBDOMAIN = re.compile(r"(?=.{1,253}$)[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_NAMESPACE = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_API_VERSIONS = dict.fromkeys(("Deployment", "StatefulSet", "ReplicaSet"), "apps/v1") | {"ReplicationController": "v1"}
_STALE_ANNOTATIONS = ("kubectl.kubernetes.io/last-applied-configuration", "autoscaling.alpha.kubernetes.io/", "capsim/")
"""Each restates a part of the old spec, or the state of a controller."""


def identity_of(hpa: KubeObject | None, workload: KubeObject | None) -> Identity:
    named = hpa or workload
    assert named is not None
    metadata: dict[str, Any] = {"name": named.name}
    if namespace := named.namespace or (workload and workload.namespace):
        metadata["namespace"] = namespace
    reference = {}
    if workload:
        reference = {"apiVersion": workload.get("apiVersion"), "kind": workload.kind, "name": workload.name}
    if hpa:
        # `kubectl apply` would remove the labels and annotations that the new file lacks.
        for part in ("labels", "annotations"):
            given = text_values(hpa.get(f"metadata.{part}"))
            if kept := {key: value for key, value in given.items() if not key.startswith(_STALE_ANNOTATIONS)}:
                metadata[part] = kept
        reference |= {key: value for key, value in text_values(hpa.get("spec.scaleTargetRef")).items() if value}
    identity = checked_identity(metadata, text_values(reference), named.origin)
    return identity._replace(owner=hpa.owner) if hpa else identity


def checked_identity(metadata: dict[str, Any], reference: dict[str, str], origin: str) -> Identity:
    kind, name = reference.get("kind", ""), reference.get("name", "")
    version = reference.get("apiVersion") or _API_VERSIONS.get(kind)
    if not version or not kind or not name or re.search("[/%]", kind + name):
        raise InputError(f"{origin} does not say what to scale. Give its scaleTargetRef an apiVersion, kind and name.")
    for key, pattern in (("name", _SUBDOMAIN), ("namespace", _NAMESPACE)):
        if key in metadata and not pattern.fullmatch(metadata[key]):
            raise InputError(
                f"{origin}: Kubernetes refuses the {key} {metadata[key]!r:.80}. Use lower-case letters, digits and -."
            )
    return Identity(metadata, {"apiVersion": version, "kind": kind, "name": name})
