"""Takes the HPA and the workload of a scenario from Kubernetes manifests. See docs/manifests.md."""

from capsim.inputs.manifests.objects import KubeObject, Source, read_objects
from capsim.inputs.manifests.overlay import apply_manifests

__all__ = ["KubeObject", "Source", "apply_manifests", "read_objects"]
