"""The smallest valid objects, for tests to change one thing in."""

BARE = {"request": None, "limit": None}
APP_SERVES = ["workload.container=app"]


def container(name="app", request="500m", limit="1", **fields):
    resources = {kind: {"cpu": cpu} for kind, cpu in (("requests", request), ("limits", limit)) if cpu is not None}
    return {"name": name, "resources": resources, **fields}


def deployment(*containers, name="web", namespace=None, kind="Deployment", annotations=None, **pod):
    template = {
        "metadata": {"annotations": annotations},
        "spec": {"containers": list(containers) or [container()], **pod},
    }
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": {"template": template}}


def hpa(name="web", version="v2", namespace=None, scales=None, kind="Deployment", annotations=None, **spec):
    return {
        "apiVersion": f"autoscaling/{version}",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": name, "namespace": namespace, "annotations": annotations},
        "spec": {"scaleTargetRef": {"kind": kind, "name": scales or name}, "maxReplicas": 20, **spec},
    }


def container_metric(name):
    target = {"type": "Utilization", "averageUtilization": 60}
    return {"type": "ContainerResource", "containerResource": {"name": "cpu", "container": name, "target": target}}


def figures(scenario):
    """Enough to tell which Deployment and which HPA were taken."""
    return scenario.workload.cpu_request, scenario.hpa.max_replicas


def limit_range(namespace=None, **item):
    spec = {"limits": [{"type": "Container", **{key: {"cpu": cpu} for key, cpu in item.items()}}]}
    return {"kind": "LimitRange", "metadata": {"name": "defaults", "namespace": namespace}, "spec": spec}


def custom_metric(name, kind="Pods", target=None):
    source = {"metric": {"name": name}, "target": target or {"type": "AverageValue", "averageValue": 12}}
    return {"type": kind, kind.lower(): source}


def memory_metric(container=None, **target):
    target = {"type": "AverageValue", **target} if target else {"type": "Utilization", "averageUtilization": 80}
    if container:
        source = {"name": "memory", "container": container, "target": target}
        return {"type": "ContainerResource", "containerResource": source}
    return {"type": "Resource", "resource": {"name": "memory", "target": target}}
