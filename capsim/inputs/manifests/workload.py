"""A Deployment, or anything else with a pod template, as settings of a scenario's `workload`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from capsim.autoscalers.contract import Signal
from capsim.autoscalers.hpa.spec import Metric, text_values
from capsim.errors import InputError, suggest
from capsim.inputs.manifests.autoscaler import vertical_control
from capsim.inputs.manifests.knative import LIMIT, note_on_limits, proxy_limits
from capsim.inputs.manifests.monitors import scrape_interval, services_of
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.probes import KINDS, queued_probes
from capsim.inputs.manifests.questions import Questions
from capsim.inputs.manifests.resources import resource_settings, with_injected
from capsim.inputs.manifests.selection import Selection, template_holder
from capsim.inputs.manifests.timing import hook_sleep, init_sleep, start_delay
from capsim.kube.cluster import ClusterSettings
from capsim.kube.labels import LabelSelector
from capsim.kube.pod import PodTemplate
from capsim.kube.workload import Workload
from capsim.questions import amount, choice
from capsim.scenario.changes import dotted_settings, get_value, set_value
from capsim.units import format_duration, millicores, parse_duration, parse_quantity

USUAL_SIDECAR = re.compile(r"proxy|sidecar|exporter|agent|fluent|filebeat|otel|daprd|envoy")
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


def apply_workload(
    data: dict[str, Any],
    chosen: Selection,
    metrics: Sequence[Metric],
    objects: Sequence[KubeObject],
    questions: Questions,
    notes: list[str],
) -> PodTemplate:
    assert chosen.workload is not None
    reader, overrides = _WorkloadReader(chosen.workload, objects, questions, notes), questions.overrides
    in_scenario = get_value(data, "workload.container")
    container = overrides.get("workload.container", in_scenario if in_scenario in reader.containers else None)
    settings = reader.resources(container, metrics)

    def is_stated(key: str) -> bool:
        return questions.is_answered(key) or bool(get_value(data, key))

    if settings["memory_request"] is None:  # the scenario may know one that the namespace gives
        del settings["memory_request"]
    settings["ordered_start"] = reader.starts_in_order()
    if not is_stated("workload.routing") and reader.keeps_clients():
        settings["routing"] = "sticky"
    if chosen.workload.is_knative and LIMIT not in dict(dotted_settings(overrides)):
        limits = proxy_limits(chosen.workload.get("spec.template.spec.containerConcurrency"))
        limits = {key: value for key, value in limits.items() if not is_stated(f"workload.{key}")}
        settings |= limits
        notes += note_on_limits("Its containerConcurrency", limits)
    if questions.final(data, "queue") is None and questions.final(data, "workload.routing") != "shared-queue":
        settings |= reader.probes(settings["container"])
    settings["grace_period"] = format_duration(reader.grace_period)
    for key, at_least in (("startup", reader.startup), ("shutdown", reader.shutdown)):
        if f"workload.{key}" not in overrides and (seconds := at_least(before := _duration(data, key))) != before:
            settings[key] = format_duration(seconds)
    for key, value in settings.items():
        set_value(data, f"workload.{key}", value)

    if (key := "cluster.scrape_interval") not in overrides:
        found = scrape_interval(chosen, reader.template, objects, notes)
        if isinstance(found, str):
            set_value(data, key, found)
        elif found and not is_stated(key):
            questions.open.append(found)
    return reader.template


class _WorkloadReader:
    """Reads one workload, adding to `notes` what it took, assumed and left out."""

    def __init__(
        self, workload: KubeObject, objects: Sequence[KubeObject], questions: Questions, notes: list[str]
    ) -> None:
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
        namespace = next((item for item in objects if item.kind == "Namespace"), None)
        self._pod = with_injected(self.template, holder, namespace, notes)
        self._ranges = [item for item in objects if item.kind == "LimitRange"]
        self._vertical = [item for item in objects if item.kind == "VerticalPodAutoscaler"]
        self._services = services_of(self.template, objects)
        self._workload, self._questions, self._notes = workload, questions, notes

    @property
    def containers(self) -> list[str]:
        return [container.name for container in self._pod.running]

    def resources(self, container: str | None, metrics: Sequence[Metric]) -> dict[str, Any]:
        """The serving container, its requests and its sidecars. `metrics` are the HPA's."""
        if container is not None and container not in self.containers:
            raise InputError(
                f"{self._object.origin} has no container '{container}'. {suggest(container, self.containers)}"
            )
        serving = container or self._serving_container(metrics)
        found = {"container": serving, **resource_settings(self._pod, serving, metrics, self._ranges, self._notes)}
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
        if once := [one.name for one in self._pod.run_once if init_sleep(one) is None]:
            self._notes.append(
                f"The time that init containers take ({', '.join(once)}) is unknown; --set workload.startup adds it."
            )
        if hooked := [one.name for one in self._pod.running if hook_sleep(one, "postStart") is None]:
            self._notes.append(
                f"The postStart hook of {', '.join(hooked)} takes an unknown time; --set workload.startup adds it."
            )
        self._heed_vertical(found, metrics)
        return found

    def startup(self, assumed: float) -> float:
        """Probes only bound the time to Ready from below, so a longer time that the scenario states stands."""
        delay = start_delay(self._pod)
        least = ClusterSettings().container_start + delay
        if delay and least > assumed:
            sleeps = [
                *map(init_sleep, self._pod.run_once),
                *(hook_sleep(one, "postStart") for one in self._pod.running),
            ]
            causes = "sleeps and probes" if any(sleeps) else "probes"
            self._notes.append(
                f"Its {causes} make a pod Ready after about {format_duration(least)}; "
                "--set workload.startup if the image or the application takes longer."
            )
            return least
        return assumed

    def probes(self, serving: str) -> dict[str, Any]:
        kinds = [kind for kind in KINDS if not self._questions.is_answered(f"workload.{kind}")]
        return queued_probes(self._object, serving, self._services, kinds, self._notes)

    def starts_in_order(self) -> bool:
        one = self._object
        if one.kind != "StatefulSet" or one.get("spec.podManagementPolicy") == "Parallel":
            return False
        self._notes.append(f"{one.label} starts its pods one at a time, each when the last is Ready.")
        if one.get("spec.minReadySeconds"):
            self._notes.append("Its minReadySeconds between pods is left out, so yours scales up more slowly.")
        return True

    def keeps_clients(self) -> bool:
        proxied = (one for one in self._services if one.get("spec.clusterIP") != "None")
        by_affinity = {one.get("spec.sessionAffinity") == "ClientIP": one for one in proxied}
        if len(by_affinity) > 1:
            meanings = {
                "sticky": f"{by_affinity[True].label}, which keeps a client with one pod",
                "random": f"{by_affinity[False].label}, which picks a pod at random",
            }
            text = "Through which Service do the requests come?"
            self._questions.open.append(choice(text, "workload.routing", meanings))
        elif True in by_affinity:
            self._notes.append(
                "Its Service has sessionAffinity: ClientIP, so each of workload.connections clients stays with one "
                "pod; --set workload.routing=random if an ingress or a mesh goes round the Service."
            )
        return True in by_affinity

    @property
    def grace_period(self) -> float:
        return self._pod.termination_grace_period_seconds

    def shutdown(self, assumed: float) -> float:
        sleeps = {container.name: hook_sleep(container, "preStop") for container in self._pod.running}
        if unknown := [name for name, seconds in sleeps.items() if seconds is None]:
            self._notes.append(
                f"The preStop hook of {', '.join(unknown)} takes an unknown time, which is left out; "
                "--set workload.shutdown adds it."
            )
        least = min(max(seconds or 0 for seconds in sleeps.values()), self.grace_period)
        if least > assumed:
            self._notes.append(f"A preStop hook keeps a deleted pod, and its cost, for {format_duration(least)}.")
        return min(max(least, assumed), self.grace_period)

    def _serving_container(self, metrics: Sequence[Metric]) -> str:
        """If nothing singles one out, the likeliest stands in, so that the other questions can be asked too."""
        names, own = [container.name for container in self.template.spec.containers], self._object.name
        if len(names) == 1:
            return names[0]
        possible = [name for name in names if name in own or not USUAL_SIDECAR.search(name)] or names
        on_cpu = {metric.container for metric in metrics if metric.signal is Signal.CPU}
        measured = [name for name in possible if name in on_cpu]
        possible, default = measured or possible, self.template.metadata.annotations.get(_DEFAULT_CONTAINER)
        # A part of a name is a weak clue, as `nginx` is in `shop-nginx`, so the order must agree with it.
        namesakes = [name for name in possible if name in own]
        for fitting, why in (
            ([name for name in names if name == default], "it is the pod's default container"),
            (measured, "the HPA measures it"),
            ([name for name in possible if name == own], "it has the workload's name"),
            (namesakes if namesakes == possible[:1] else [], "the workload is named after it"),
            (possible, "the others are named like sidecars"),
        ):
            if len(fitting) == 1:
                self._notes.append(
                    f"Of {', '.join(names)}, container {fitting[0]} is assumed to serve the requests, because {why}; "
                    "--set workload.container=NAME chooses another."
                )
                return fitting[0]
        text = f"Which container of {self._object.label} serves the requests? The rest are sidecars, in order."
        listed = dict.fromkeys([*possible, *names], "")
        self._questions.open.append(choice(text, "workload.container", listed))
        return possible[0]

    def _heed_vertical(self, found: dict[str, Any], metrics: Sequence[Metric]) -> None:
        """A VerticalPodAutoscaler replaces the manifest's requests, and by default keeps the limit in proportion."""
        questions, serving = self._questions, found["container"]
        owners = {one["name"]: f"workload.sidecars.{index}" for index, one in enumerate(found["sidecars"])}
        measured = {(metric.name, metric.container) for metric in metrics if metric.target.type == "Utilization"}
        for name in (container.name for container in self.template.spec.running):
            for vpa, resource, scales_limit in vertical_control(self._workload, name, self._vertical):
                key = f"{owners.get(name, 'workload')}.{resource}_request"
                is_own_cpu = name == serving and resource == "cpu"
                if not questions.is_answered(key) and (is_own_cpu or measured & {(resource, None), (resource, name)}):
                    what, example = ("CPU", "500m") if resource == "cpu" else ("memory", "512Mi")
                    text = f"How much {what} does container {name} request? {vpa.origin} replaces the manifest's."
                    meaning = f"for example; `kubectl describe vpa {vpa.name}` shows yours"
                    questions.open.append(amount(text, key, {example: meaning}))
                elif is_own_cpu and scales_limit and found["cpu_limit"] and found["cpu_request"]:
                    with suppress(ValueError):  # the scenario's validation says what is wrong with it
                        share = parse_quantity(questions.overrides.get(key)) / parse_quantity(found["cpu_request"])
                        found["cpu_limit"] = f"{millicores(parse_quantity(found['cpu_limit']) * share)}m"
                        self._notes.append(
                            f"{vpa.label} scales the CPU limit with the request, to {found['cpu_limit']}."
                        )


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
