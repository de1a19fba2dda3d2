"""The controller on its own. Expected replicas follow upstream's source."""

from capsim.inputs.hpa_recording import Case, replay

OLD = {"phase": "Running", "ready": True, "started": -900, "ready_changed": -890}


def using(millicores, pods=1, **changes):
    return [OLD | {"cpu_milli": millicores, "measured": 0, "window": 15} | changes] * pods


def step(pods, floor=1, replicas=None):
    return {"min_replicas": floor, "replicas": len(pods) if replicas is None else replicas, "pods": pods}


def verdicts(*steps, behavior=None, ceiling=50, apart=15.01):
    metric = {
        "type": "Resource",
        "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}},
    }
    spec = {"maxReplicas": ceiling, "metrics": [metric], "behavior": behavior}
    timed = [{"t": number * apart, **one} for number, one in enumerate(steps)]
    case = Case.parse({"name": "test", "cpu_request_milli": 1000, "spec": spec, "steps": timed}, "The test")
    return [tuple(verdict) for _, verdict in replay(case)]
