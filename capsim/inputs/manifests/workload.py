"""A Deployment, or anything else with a pod template, as settings of a scenario's `workload`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import Metric, text_values
from capsim.errors import InputError, suggest
from capsim.inputs.manifests.autoscaler import check_vertical
from capsim.inputs.manifests.monitors import scrape_interval, services_of
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.resources import resource_settings, with_injected
from capsim.inputs.manifests.selection import template_holder
from capsim.kube.cluster import ClusterSettings
from capsim.kube.labels import LabelSelector
from capsim.kube.pod import ContainerSpec, PodSpec, PodTemplate, Probe
from capsim.kube.workload import Workload
from capsim.scenario.changes import get_value, set_value
from capsim.units import format_duration, parse_duration

USUAL_SIDECAR = re.compile(r"proxy|sidecar|exporter|agent|fluent|filebeat|otel|daprd|envoy")
_DEFAULT_PROBE_PERIOD = 10
_SLEEP = re.compile(r"\bsleep +([0-9]{1,6}(?:\.[0-9]{1,6})?)([sm]?)\b")


def apply_workload(
    data: dict[str, Any],
    workload: KubeObject,
    metrics: Sequence[Metric],
    objects: Sequence[KubeObject],
    overrides: Mapping[str, Any],
    notes: list[str],
) -> None:
    reader = _WorkloadReader(workload, objects, notes)
    in_scenario = get_value(data, "workload.container")
    container = overrides.get("workload.container", in_scenario if in_scenario in reader.containers else None)
    settings = reader.resources(container, metrics)
    check_vertical(workload, settings["container"], metrics, objects, overrides)

    if settings["memory_request"] is None:  # the scenario may know one that the namespace gives
        del settings["memory_request"]
    settings["ordered_start"] = reader.starts_in_order
    if reader.starts_in_order:
        notes.append(f"{workload.label} starts its pods one at a time, each when the last is Ready.")
    if reader.keeps_clients and "workload.routing" not in overrides and not get_value(data, "workload.routing"):
        settings["routing"] = "sticky"
        notes.append(
            "Its Service has sessionAffinity: ClientIP, so each of workload.connections clients stays with one pod; "
            "--set workload.routing=random if an ingress or a mesh goes round the Service."
        )
    settings["grace_period"] = format_duration(reader.grace_period)
    for key, at_least in (("startup", reader.startup), ("shutdown", reader.shutdown)):
        if f"workload.{key}" not in overrides and (seconds := at_least(before := _duration(data, key))) != before:
            settings[key] = format_duration(seconds)
    for key, value in settings.items():
        set_value(data, f"workload.{key}", value)
    if "cluster.scrape_interval" not in overrides and (
        interval := scrape_interval(workload, reader.template, objects, notes)
    ):
        set_value(data, "cluster.scrape_interval", interval)


class _WorkloadReader:
    """Reads one workload, adding to `notes` what it took, assumed and left out."""

    def __init__(self, workload: KubeObject, objects: Sequence[KubeObject], notes: list[str]) -> None:
        self._object = holder = template_holder(workload, objects)
        if (template := holder.get("spec.template")) is None:
            raise InputError(f"{holder.origin} has no pod template under spec.template. Give the whole object.")
        self.template = PodTemplate.parse(
            _with_named_container(template) if holder.is_knative else template, holder.origin, ("spec", "template")
        )
        selector = LabelSelector.parse(holder.mapping("spec.selector"), holder.origin, ("spec", "selector"))
        if not selector.matches(text_values(self.template.metadata.labels)):
            raise InputError(
                f"The selector of {holder.origin} does not match the labels of its pod template, which Kubernetes "
                "refuses. Check their spelling and indentation."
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
        if once := [one.name for one in self._pod.run_once if _init_sleep(one) is None]:
            self._notes.append(
                f"The time that init containers take ({', '.join(once)}) is unknown; --set workload.startup adds it."
            )
        return {"container": serving, **found}

    def startup(self, assumed: float) -> float:
        """Probes only bound the time to Ready from below, so a longer time that the scenario states stands."""
        delay = _start_delay(self._pod)
        least = ClusterSettings().container_start + delay
        if delay and least > assumed:
            causes = "init containers and probes" if any(map(_init_sleep, self._pod.run_once)) else "probes"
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
        sleeps = {container.name: _pre_stop_sleep(container) for container in self._pod.running}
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


def _duration(data: dict[str, Any], key: str) -> float:
    """A duration of the scenario's `workload`, which has not been validated yet."""
    value = get_value(data, f"workload.{key}")
    try:
        return float(getattr(Workload(), key)) if value is None else parse_duration(value)
    except ValueError as error:
        raise InputError(f"The scenario's workload.{key}: {error}.") from None


def _with_named_container(template: Any) -> Any:
    """Knative names a container that has no name."""
    match template:
        case {"spec": {"containers": [dict() as first, *rest]} as pod}:
            return template | {"spec": pod | {"containers": [{"name": "user-container"} | first, *rest]}}
    return template


def _start_delay(pod: PodSpec) -> float:
    """Seconds from the first container's start until the pod is Ready, if every container could answer at once."""
    start = ready = 0.0
    for container in pod.init_containers:  # each must end, or pass its startup probe, before the next one starts
        if container.is_native_sidecar:
            ready = max(ready, start + _until_ready(container))
            start += _until_passed(container.startup_probe)
        else:
            start += _init_sleep(container) or 0
    return max(ready, *(start + _until_ready(container) for container in pod.containers))


def _init_sleep(container: ContainerSpec) -> float | None:
    """Seconds that an init container sleeps, or None if the manifest does not show how long it runs."""
    words = [word for part in (container.command, container.args) if isinstance(part, list) for word in part]
    return _sleep_time(" ".join(map(str, words)))


def _pre_stop_sleep(container: ContainerSpec) -> float | None:
    """Seconds that the preStop hook sleeps: 0 with no hook, and None if the manifest does not show how long it runs."""
    hook = container.lifecycle.get("preStop")
    if not hook:
        return 0
    command = get_value(hook, "exec.command")
    script = " ".join(map(str, command)) if isinstance(command, list) else f"sleep {get_value(hook, 'sleep.seconds')}"
    return _sleep_time(script)


def _sleep_time(script: str) -> float | None:
    sleeps = [float(number) * (60 if unit == "m" else 1) for number, unit in _SLEEP.findall(script)]
    return sum(sleeps) if sleeps and not re.search(r"\b(?:while|until|for)\b", script) else None


def _until_ready(container: ContainerSpec) -> float:
    # Both initial delays count from the container's start, so they overlap (pkg/kubelet/prober/worker.go).
    return max(_until_passed(container.startup_probe), _until_passed(container.readiness_probe))


def _until_passed(probe: Probe | None) -> float:
    """The kubelet's ticker runs during the delay, so the first try comes half a period late on average."""
    if probe is None:
        return 0
    periods = 0.5 + max(probe.success_threshold, 1) - 1
    return probe.initial_delay_seconds + periods * (probe.period_seconds or _DEFAULT_PROBE_PERIOD)
