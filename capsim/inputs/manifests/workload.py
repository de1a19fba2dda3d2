"""A Deployment, or anything else with a pod template, as settings of a scenario's `workload`."""

import re
from collections.abc import Sequence
from typing import Any

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import Metric
from capsim.errors import InputError, suggest
from capsim.inputs.manifests.injection import with_injected
from capsim.inputs.manifests.lifecycle import init_sleep, pre_stop_sleep, start_delay
from capsim.inputs.manifests.monitors import services_of
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.pod import PodTemplate
from capsim.inputs.manifests.resources import resource_settings
from capsim.inputs.manifests.selection import template_holder
from capsim.kube.cluster import ClusterSettings
from capsim.units import format_duration

USUAL_SIDECAR = re.compile(r"proxy|sidecar|exporter|agent|fluent|filebeat|otel|daprd|envoy")


class WorkloadReader:
    """Reads one workload, adding to `notes` what it took, assumed and left out."""

    def __init__(self, workload: KubeObject, objects: Sequence[KubeObject], notes: list[str]) -> None:
        self._object = holder = template_holder(workload, objects)
        if (template := holder.get("spec.template")) is None:
            raise InputError(f"{holder.origin} has no pod template under spec.template. Give the whole object.")
        self.template = PodTemplate.parse(
            _with_named_container(template) if holder.is_knative else template, holder.origin, ("spec", "template")
        )
        self._pod = with_injected(self.template, holder, objects, notes)
        self._ranges = [item for item in objects if item.kind == "LimitRange" and item.shares_namespace_with(holder)]
        self._services = services_of(workload, self.template, objects)
        self._notes = notes

    @property
    def containers(self) -> list[str]:
        return [container.name for container in self._pod.running]

    def resources(self, container: str | None, metrics: Sequence[Metric]) -> dict[str, Any]:
        """The serving container, its requests and its sidecars. `metrics` are the HPA's."""
        if container is not None and container not in self.containers:
            raise InputError(
                f"{self._object.origin} has no container '{container}'. {suggest(container, self.containers)}"
            )
        measured = [metric.container for metric in metrics if metric.container and metric.signal is Signal.CPU]
        serving = container or self._likely_container(measured)
        found = resource_settings(self._pod, serving, metrics, self._ranges, self._notes)
        on_memory = any(metric.signal is Signal.MEMORY for metric in metrics)

        def requests(one: dict[str, Any]) -> str:
            memory = f", memory request {one['memory_request'] or 'none'}" if on_memory else ""
            return f"CPU request {one['cpu_request'] or 'none'}{memory}"

        self._notes.append(
            f"From {self._object.label}: container {serving}, {requests(found)}, "
            f"{'CPU ' * on_memory}limit {found['cpu_limit'] or 'none'}."
        )
        if found["sidecars"]:
            listed = ", ".join(f"{one['name']} ({requests(one)})" for one in found["sidecars"])
            self._notes.append(
                f"Counted in the pod's request and assumed to use no CPU: {listed}; "
                "--set workload.sidecars.0.idle_cpu=20m gives the first some."
            )
        self._note_what_is_left_out()
        return {"container": serving, **found}

    def startup(self, assumed: float) -> float:
        """Probes only bound the time to Ready from below, so a longer time that the scenario states stands."""
        delay = start_delay(self._pod)
        least = ClusterSettings().container_start + delay
        if delay and least > assumed:
            causes = "init containers and probes" if any(map(init_sleep, self._pod.run_once)) else "probes"
            self._notes.append(
                f"Its {causes} make a pod Ready after about {format_duration(least)}; "
                "--set workload.startup if the image or the application takes longer."
            )
            return least
        return assumed

    @property
    def starts_in_order(self) -> bool:
        return self._object.kind == "StatefulSet" and self._object.get("spec.podManagementPolicy") != "Parallel"

    @property
    def keeps_clients(self) -> bool:
        return bool(self._services) and all(one.get("spec.sessionAffinity") == "ClientIP" for one in self._services)

    @property
    def grace_period(self) -> float:
        return self._pod.termination_grace_period_seconds

    def shutdown(self, assumed: float) -> float:
        sleeps = {container.name: pre_stop_sleep(container) for container in self._pod.running}
        if unknown := [name for name, seconds in sleeps.items() if seconds is None]:
            self._notes.append(
                f"The preStop hook of {', '.join(unknown)} takes an unknown time, which is left out; "
                "--set workload.shutdown adds it."
            )
        least = min(max(seconds or 0 for seconds in sleeps.values()), self.grace_period)
        if least > assumed:
            self._notes.append(f"A preStop hook keeps a deleted pod, and its cost, for {format_duration(least)}.")
        return min(max(least, assumed), self.grace_period)

    def _likely_container(self, measured: Sequence[str]) -> str:
        names = [container.name for container in self.template.spec.containers]
        if len(names) == 1:
            return names[0]
        plain = [name for name in names if not USUAL_SIDECAR.search(name)]
        candidates = [name for name in names if name in plain or name in self._object.name] or names
        default = self.template.metadata.annotations.get("kubectl.kubernetes.io/default-container")
        clues = [
            (default if default in names else None, "it is the pod's default container"),
            (next((name for name in measured if name in candidates), None), "the HPA measures it"),
            (self._object.name if self._object.name in names else None, "it has the workload's name"),
            (candidates[0] if candidates[0] in plain else None, "it is the first that is not named like a sidecar"),
            (candidates[0] if candidates[0] in self._object.name else None, "the workload is named after it"),
            (names[0], "it comes first"),
        ]
        name, why = next((name, why) for name, why in clues if name)
        self._notes.append(
            f"Of {', '.join(names)}, container {name} is assumed to serve the requests, because {why}; "
            "--set workload.container=NAME chooses another."
        )
        return name

    def _note_what_is_left_out(self) -> None:
        if once := [container.name for container in self._pod.run_once if init_sleep(container) is None]:
            self._notes.append(
                f"The time that init containers take ({', '.join(once)}) is unknown; --set workload.startup adds it."
            )


def _with_named_container(template: Any) -> Any:
    """Knative names a container that has no name."""
    match template:
        case {"spec": {"containers": [dict() as first, *rest]} as pod}:
            return template | {"spec": pod | {"containers": [{"name": "user-container"} | first, *rest]}}
    return template
