"""Holds a manifest to what kube-state-metrics recorded. At its floor, a service replays well under any settings."""

import math
from collections.abc import Iterator

from capsim.inputs.history import ServiceHistory
from capsim.scenario.model import Scenario

_FIX = "Give the manifest that was deployed then, or scan again once this one has a history."


def differences(history: ServiceHistory, scenario: Scenario) -> Iterator[str]:
    """`scenario` is as described, since a fit may move the CPU limit."""
    recorded, own = history.hpa, scenario.keda.hpa if scenario.keda else scenario.hpa
    if recorded.last_floor not in (None, own.min_replicas, recorded.spec.get("minReplicas")):
        yield (
            f"Something moves its minReplicas, which was {recorded.last_floor} at the end and is {own.min_replicas} "
            "here. A CronJob, a person or capsim's scaler may do that."
        )
    on_cpu = own.cpu_target if own.cpu_target in recorded.cpu_targets else max(recorded.cpu_targets, default=None)
    for name, ran, stated in (
        ("minReplicas", recorded.last_floor, own.min_replicas),
        ("maxReplicas", recorded.spec.get("maxReplicas"), own.max_replicas),
        ("CPU target", on_cpu, own.cpu_target),
    ):
        if ran is not None and ran != stated:
            yield f"The HPA that ran had a {name} of {ran}, and this one has {stated or 'none'}. {_FIX}"
    workload = scenario.workload
    for container in (one for one in history.containers if one.name == workload.container):
        for name in ("request", "limit"):
            had, has = (getattr(one, f"cpu_{name}") for one in (container, workload))
            if had and has and not math.isclose(had, has, abs_tol=0.001):
                yield (
                    f"The pods that ran had a CPU {name} of {had:g}, and these have {has:g}. {_FIX} If a VPA or a "
                    f"webhook sets it, --set {history.deployment.namespace}/{history.deployment.name}:"
                    f"workload.cpu_{name}={had:g}."
                )
