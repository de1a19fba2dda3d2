"""A Deployment, or anything else with a pod template, as settings of a scenario's `workload`."""

import re
from collections.abc import Sequence
from typing import Any

from capsim.errors import InputError, suggest
from capsim.scenario.cluster import Cluster
from capsim.scenario.manifests.cpu import cpu_settings, namespace_defaults
from capsim.scenario.manifests.lifecycle import pre_stop_sleep, probe_delay
from capsim.scenario.manifests.objects import KubeObject
from capsim.scenario.manifests.pod import PodSpec, PodTemplate
from capsim.units import format_duration

_USUAL_SIDECAR = re.compile(r"proxy|sidecar|exporter|agent|fluent|filebeat|otel|daprd|envoy")
_INJECTED = {"sidecar.istio.io/inject": "istio-proxy", "linkerd.io/inject": "linkerd-proxy"}


class WorkloadReader:
    """Reads one workload, adding to `notes` what it took, assumed and left out."""

    def __init__(self, workload: KubeObject, notes: list[str]) -> None:
        if workload.get("spec.template") is None:
            raise InputError(f"{workload.origin} has no pod template under spec.template. Give the whole object.")
        self._object = workload
        self._template = PodTemplate.parse(workload.get("spec.template"), workload.origin, ("spec", "template"))
        self._pod: PodSpec = self._template.spec
        self._notes = notes

    @property
    def containers(self) -> list[str]:
        return [container.name for container in self._pod.running]

    def resources(
        self, container: str | None, measured: Sequence[str], objects: Sequence[KubeObject]
    ) -> dict[str, Any]:
        """The serving container, its CPU and its sidecars. `measured` are the containers that HPA metrics name."""
        if container is not None and container not in self.containers:
            raise InputError(
                f"{self._object.origin} has no container '{container}'. {suggest(container, self.containers)}"
            )
        serving = container or self._likely_container(measured)
        ranges = [item for item in objects if item.kind == "LimitRange" and item.shares_namespace_with(self._object)]
        cpu = cpu_settings(self._pod, serving, measured, namespace_defaults(ranges), self._notes)
        self._notes.append(
            f"From {self._object.label}: container {serving}, CPU request {cpu['cpu_request'] or 'none'}, "
            f"limit {cpu['cpu_limit'] or 'none'}."
        )
        if cpu["sidecars"]:
            listed = ", ".join(f"{one['name']} (request {one['cpu_request'] or 'none'})" for one in cpu["sidecars"])
            self._notes.append(
                f"Counted in the pod's request and assumed to use no CPU: {listed}; "
                "--set workload.sidecars.0.idle_cpu=20m gives the first some."
            )
        self._note_what_is_left_out()
        return {"container": serving, **cpu}

    def startup(self, assumed: float) -> float:
        """Probes only bound the time to Ready from below, so a longer time that the scenario states stands."""
        delay = probe_delay(self._pod)
        least = Cluster().container_start + delay
        if delay and least > assumed:
            self._notes.append(
                f"Its probes make a pod Ready after about {format_duration(least)}; "
                "--set workload.startup if the image or the application takes longer."
            )
            return least
        probes = f"Its probes allow Ready after {format_duration(least)}" if delay else "It has no readiness probe"
        self._notes.append(f"{probes}; workload.startup stays at {format_duration(assumed)}, so set what you measure.")
        return assumed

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
        names = [container.name for container in self._pod.containers]
        if len(names) == 1:
            return names[0]
        plain = [name for name in names if not _USUAL_SIDECAR.search(name)]
        candidates = [name for name in names if name in plain or name in self._object.name] or names
        default = self._template.metadata.annotations.get("kubectl.kubernetes.io/default-container")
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
        marks = self._template.metadata.annotations | self._template.metadata.labels
        for mark, sidecar in _INJECTED.items():
            if str(marks.get(mark)).lower() in ("true", "enabled") and sidecar not in self.containers:
                self._notes.append(
                    f"The cluster injects {sidecar}, whose request the manifest does not show, so it is left out; "
                    "add it to workload.sidecars."
                )
        if once := [container.name for container in self._pod.init_containers if container.name not in self.containers]:
            self._notes.append(f"The time that init containers take ({', '.join(once)}) is left out of the start-up.")
        if self._object.kind == "StatefulSet" and self._object.get("spec.podManagementPolicy") != "Parallel":
            self._notes.append(
                "A StatefulSet starts its pods one at a time, but capsim starts them together, "
                "so the real one scales up more slowly."
            )
