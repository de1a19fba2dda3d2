"""Takes the HPA and the workload of a scenario from Kubernetes manifests. See docs/manifests.md."""

from capsim.scenario.manifests.overlay import apply_manifests

__all__ = ["apply_manifests"]
