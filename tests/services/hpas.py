from capsim.clients.kubernetes import Ref

REF = Ref("autoscaling/v2", "HorizontalPodAutoscaler", "shop", "web")


def hpa(floor=2, mode="predictive", base="2", uid="first"):
    annotations = {"capsim/mode": mode, "capsim/base-replicas": base, "capsim/floor": str(floor)}
    metadata = {"uid": uid, "resourceVersion": "1", "annotations": annotations}
    return {"metadata": metadata, "spec": {"minReplicas": floor, "maxReplicas": 12}}


def patched(before, patch):
    """A JSON merge patch, as RFC 7386 has it."""
    if not isinstance(patch, dict):
        return patch
    merged = (before or {}) | {key: patched((before or {}).get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}
