"""What the manifests leave open and the result depends on, asked in one message."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from capsim.autoscalers.hpa.metrics import open_questions
from capsim.errors import InputError, OpenQuestion
from capsim.inputs.manifests.objects import KubeObject
from capsim.kube.labels import Partial
from capsim.kube.workload import Workload
from capsim.questions import amount, ask
from capsim.scenario.changes import is_within, parse_scenario
from capsim.scenario.model import Origin, Scenario
from capsim.settings import Quantity
from capsim.units import millicores


class _Quota(Partial):
    hard: dict[str, Quantity] | None = None


class Questions:
    def __init__(self, overrides: Mapping[str, Any]) -> None:
        """`overrides` will be laid over the manifests, so they are the answers."""
        self.overrides = overrides
        self.open: list[OpenQuestion] = []

    def is_answered(self, key: str) -> bool:
        return any(is_within(key, other) for other in self.overrides)

    def settle(self, data: dict[str, Any], objects: Sequence[KubeObject]) -> None:
        """Raises if any is open, and then adds those that the simulator would ask next."""
        quotas = [item for item in objects if item.kind == "ResourceQuota"]
        if (self.open or quotas) and (scenario := self._scenario(data)):
            if not self.is_answered(key := f"{scenario.autoscaler_section}.maxReplicas"):
                self.open += _over_quota(scenario, quotas, key)
            if self.open and scenario.is_on_hpa:
                self.open += open_questions(scenario.hpa_metrics)
        ask("The manifests leave", self.open)

    def _scenario(self, data: dict[str, Any]) -> Scenario | None:
        with suppress(InputError):  # an answer may mend it, or else the caller says what is wrong
            changes = deepcopy(list(self.overrides.items()))
            return parse_scenario(deepcopy(data), "The scenario", Origin(has_manifest=True), changes)
        return None


def _over_quota(scenario: Scenario, quotas: Sequence[KubeObject], key: str) -> Iterator[OpenQuestion]:
    """Other workloads draw on a quota too, so it shows only the most pods that there can be room for."""
    takes, bounds = _taken_by_a_pod(scenario.workload), scenario.autoscaler
    for quota in quotas:
        hard = _Quota.parse(quota.mapping("spec"), quota.origin, ("spec",)).hard or {}
        rooms = [(millicores(hard[name]) // each, name) for name, each in takes.items() if each and name in hard]
        room, name = min(rooms, default=(most := bounds.max_replicas, ""))
        if room < most:
            held = {str(room): "they have the whole quota"} if room >= bounds.min_replicas else {}
            yield amount(
                f"How many pods can run? {quota.origin} limits {name} to {room} of them, and maxReplicas is {most}.",
                key,
                held | {str(most): "the quota does not hold them back"},
            )


def _taken_by_a_pod(workload: Workload) -> dict[str, int]:
    """In thousandths, by a quota's names."""
    cpu = sum(one.cpu_request or 0 for one in workload.containers())
    memory = sum(one.memory_request or 0 for one in workload.containers())
    amounts = {"pods": 1, "count/pods": 1, "cpu": cpu, "requests.cpu": cpu, "limits.cpu": workload.cpu_limit or 0}
    amounts |= {"memory": memory, "requests.memory": memory, "limits.memory": memory}  # no limit is below its request
    return {name: millicores(each) for name, each in amounts.items()}
