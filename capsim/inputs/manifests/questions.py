"""What the manifests leave open and the result depends on, asked in one message."""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from capsim.autoscalers.hpa.metrics import ask, open_questions
from capsim.autoscalers.hpa.spec import Metric
from capsim.errors import InputError
from capsim.inputs.manifests.objects import KubeObject
from capsim.kube.labels import Partial
from capsim.kube.workload import Workload
from capsim.scenario.changes import is_within, parse_scenario
from capsim.scenario.model import Origin, Scenario
from capsim.settings import Quantity
from capsim.units import millicores

RESOURCE_NAMES = {"cpu": "CPU", "memory": "memory"}


@dataclass(frozen=True)
class OpenRequest:
    """A container's request that no manifest gives. It is asked for if the HPA measures against it."""

    cause: str
    answers: Mapping[str, str]
    """What each value would mean."""
    note: str = ""
    """What is said in place of the question, if the HPA does not need the request."""

    def question(self, container: str, resource: str, key: str) -> str:
        return with_answers(
            f"How much {RESOURCE_NAMES[resource]} does container {container} request? The HPA measures against that, "
            f"and {self.cause}.",
            {f"{key}={value}": meaning for value, meaning in self.answers.items()},
        )


class _Quota(Partial):
    hard: dict[str, Quantity] | None = None


@dataclass
class Questions:
    overrides: Mapping[str, Any]
    """The settings that will be laid over the manifests, which are the answers."""
    asked: list[str] = field(default_factory=list)
    requests: dict[tuple[str, str], OpenRequest] = field(default_factory=dict)
    """By container and resource."""
    on_scenario: list[Callable[[Scenario], Iterable[str]]] = field(default_factory=list)
    """Questions that depend on the HPA and the pod as the overrides leave them."""

    def is_answered(self, key: str) -> bool:
        return any(is_within(key, other) for other in self.overrides)

    def add(self, question: str, answers: Mapping[str, str]) -> None:
        """`answers` says what each `KEY=VALUE` would mean."""
        self.asked.append(with_answers(question, answers))

    def settle(self, data: dict[str, Any], notes: list[str]) -> None:
        """Raises if any is open, and then adds those that the simulator would ask next."""
        if not (self.asked or self.requests or self.on_scenario):
            return
        try:
            scenario = _scenario(data, self.overrides)
        except InputError:
            ask(self.asked)  # an answer may mend it
            raise
        found, examples = list(self.asked), {}
        for (name, resource), request in self.requests.items():
            for container in scenario.workload.containers(name):
                if self.is_answered(key := f"{container.key}.{resource}_request"):
                    continue
                if _is_measured(scenario, name, resource):
                    found.append(request.question(name, resource, key))
                    examples[key] = next(iter(request.answers))
                elif request.note:
                    notes.append(request.note)
        if examples:
            with suppress(InputError):  # a metric raises its own questions only once it has a request
                scenario = _scenario(data, {**self.overrides, **examples})
        found += [question for questions in self.on_scenario for question in questions(scenario)]
        if found:
            ask([*found, *(open_questions(scenario.hpa_metrics) if scenario.is_on_hpa else ())])


def _scenario(data: dict[str, Any], overrides: Mapping[str, Any]) -> Scenario:
    changes = deepcopy(list(overrides.items()))
    return parse_scenario(deepcopy(data), "The scenario with its manifests", Origin(has_manifest=True), changes)


def _is_measured(scenario: Scenario, container: str, resource: str) -> bool:
    return any(
        (metric.name, metric.target.type) == (resource, "Utilization") and metric.container in (None, container)
        for metric in _deciding(scenario)
    )


def with_answers(question: str, answers: Mapping[str, str]) -> str:
    lines = [f"  --set {shlex.quote(setting)} {meaning}" for setting, meaning in answers.items()]
    return "\n".join([question, *lines])


def absent_containers(scenario: Scenario, *, has_pod: bool) -> Iterator[str]:
    """Without a pod in the manifests, a measured container may be the scenario's under another name."""
    workload = scenario.workload
    for name in dict.fromkeys(metric.container for metric in _deciding(scenario)):
        if name and not workload.containers(name):
            sidecars = [one.model_dump(mode="json", exclude_unset=True) for one in workload.sidecars]
            listed = json.dumps([*sidecars, {"name": name, "cpu_request": "100m"}])
            yield with_answers(
                f"What is container {name}, which the HPA measures? The pod has only "
                f"{', '.join(one.name for one in workload.containers())}. Correct the name in the HPA, or:",
                ({} if has_pod else {f"workload.container={name}": "if it serves the requests"})
                | {f"workload.sidecars={listed}": "if it is a sidecar with that request"},
            )


def over_quota(scenario: Scenario, *, quotas: Sequence[KubeObject]) -> Iterator[str]:
    """Other workloads draw on a quota too, so it shows only the most pods that there can be room for."""
    takes, most = _taken_by_a_pod(scenario.workload), scenario.autoscaler.max_replicas
    for quota in quotas:
        hard = _Quota.parse(quota.mapping("spec"), quota.origin, ("spec",)).hard or {}
        rooms = [(millicores(hard[name]) // each, name) for name, each in takes.items() if each and name in hard]
        room, name = min(rooms, default=(most, ""))
        if room < most:
            key = f"{scenario.autoscaler_section}.maxReplicas"
            yield with_answers(
                f"How many pods can run? {quota.origin} limits {name} to {room} of them, and maxReplicas is {most}.",
                {f"{key}={room}": "if they have the whole quota", f"{key}={most}": "if it does not hold them back"},
            )


def _taken_by_a_pod(workload: Workload) -> dict[str, int]:
    """In thousandths, by a quota's names."""
    cpu = sum(one.cpu_request or 0 for one in workload.containers())
    memory = sum(one.memory_request or 0 for one in workload.containers())
    amounts = {"pods": 1, "count/pods": 1, "cpu": cpu, "requests.cpu": cpu, "limits.cpu": workload.cpu_limit or 0}
    amounts |= {"memory": memory, "requests.memory": memory, "limits.memory": memory}  # no limit is below its request
    return {name: millicores(amount) for name, amount in amounts.items()}


def _deciding(scenario: Scenario) -> list[Metric]:
    hpa = scenario.hpa
    can_scale = scenario.is_on_hpa and hpa.min_replicas < hpa.max_replicas
    return [metric for metric in hpa.metrics if can_scale and scenario.hpa_metrics.signal(metric)]
