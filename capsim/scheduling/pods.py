"""A pod: its manifest, the parts of it that schedulers ask for, and what has become of it."""

import json
from collections.abc import Callable, Hashable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from enum import StrEnum
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field

from capsim.errors import InputError
from capsim.inputs.yaml_files import parse_yaml
from capsim.kube.labels import ScalarText
from capsim.kube.pod import LONGEST_TIME, Manifest, PodManifest, Seconds
from capsim.kube.resources import CPU, GPU, MEBIBYTE, MEMORY, WHOLE, ResourceList, Resources
from capsim.scenario.changes import get_value
from capsim.scheduling.terms import Terms
from capsim.settings import Count, ManifestPart

SIM_SPEC, SIM_EXIT_CODE, SIM_STARTUP = "simSpec", "simExitCode", "simStartupSeconds"
SIM_NAMESPACE_LABELS, NAMESPACE_NAME = "simNamespaceLabels", "kubernetes.io/metadata.name"

SCHEDULED = "PodScheduled"
OVER_CAPACITY, PREEMPTED, EVICTED, NODE_LOST = "CapacityExceeded", "Preempted", "Evicted", "NodeLost"
_SPREAD_BY_DEFAULT = ("ReplicaSet", "StatefulSet", "ReplicationController")
_SCORED_IF_ABSENT = {CPU: 100, MEMORY: 200 * MEBIBYTE}
"""As allocation scores count them, so that pods without requests do not all pile onto one node."""


class State(StrEnum):
    """Finer than the phase, which does not tell a deleted pod from a live one."""

    QUEUED = "queued"
    RUNNING = "running"
    TERMINATING = "terminating"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    DELETED = "deleted"


class Condition(NamedTuple):
    status: bool
    last_transition: float
    reason: str = ""
    message: str = ""

    def as_manifest(self, kind: str, zone: tzinfo) -> Manifest:
        since = timestamp(self.last_transition, zone)
        words = {key: text for key, text in (("reason", self.reason), ("message", self.message)) if text}
        return {"type": kind, "status": str(self.status), "lastTransitionTime": since} | words


@dataclass(slots=True)
class PodStatus:
    """Times are seconds since 1970."""

    state: State = State.QUEUED
    node: str | None = None
    nominated_node: str | None = None
    bound: float | None = None
    deleted: float | None = None
    ended: float | None = None
    """When it left the queue for good, or freed its resources."""
    exit_code: int | None = None
    reason: str = ""
    """Why it failed, or who deleted it."""
    message: str = ""
    version: int = 1
    """Rises with each change, as `resourceVersion` does."""
    explain: Callable[[], str | None] | None = field(default=None, repr=False, compare=False)
    """Why it fits nowhere by now. It is asked only when that is read, so that a long queue costs nothing to keep."""
    _conditions: dict[str, Condition] = field(default_factory=dict)

    @property
    def conditions(self) -> dict[str, Condition]:
        if self.explain and (message := self.explain()):
            self._put(SCHEDULED, self._conditions[SCHEDULED]._replace(message=message))
        return self._conditions

    @property
    def phase(self) -> str:
        if self.state in (State.SUCCEEDED, State.FAILED):
            return self.state.title()
        return "Pending" if self.bound is None else "Running"

    @property
    def started(self) -> bool:
        return "Initialized" in self._conditions

    def enter(self, state: State) -> None:
        if self.explain:
            self._conditions, self.explain = self.conditions, None
        self.state = state
        self.version += 1

    def nominate(self, node: str | None) -> None:
        self.version += node != self.nominated_node
        self.nominated_node = node

    def set_condition(self, kind: str, status: bool, clock: float, reason: str = "", message: str = "") -> None:
        old, self.explain = self._conditions.get(kind), None
        since = old.last_transition if old and old.status == status else clock
        self._put(kind, Condition(status, since, reason, message))

    def _put(self, kind: str, condition: Condition) -> None:
        self.version += condition != self._conditions.get(kind)
        self._conditions[kind] = condition


class Phase(ManifestPart):
    seconds: Seconds
    resource_usage: ResourceList


class _Script(ManifestPart):
    """What the annotations say that the pod does once it runs."""

    sim_spec: tuple[Phase, ...] | None = None
    sim_exit_code: Annotated[Count, Field(ge=0, le=255)] = 0
    sim_startup_seconds: Seconds = 0
    sim_namespace_labels: dict[str, ScalarText] = Field(default_factory=dict)


class Pod:
    """Submitting a pod leaves it as it is. The simulation works on a copy, with a uid and a status of its own."""

    def __init__(self, manifest: Manifest, source: str = "") -> None:
        source = source or f"Pod {get_value(manifest, 'metadata.name') or '(unnamed)'}"
        parsed = PodManifest.parse(manifest, source)
        metadata, spec = parsed.metadata, parsed.spec
        self.manifest, self.spec = manifest, spec
        self.name, self.namespace, self.key = metadata.name, metadata.namespace, f"{metadata.namespace}/{metadata.name}"
        self.labels, self.annotations = metadata.labels, metadata.annotations
        self.priority = spec.priority
        self.requests, self.limits = spec.requests(), spec.limits()
        self.scored_requests = spec.requests(_SCORED_IF_ABSENT)
        self.host_ports = tuple(port for container in spec.containers for port in container.ports if port.host_port)
        controller = next((one for one in metadata.owner_references if one.controller), None)
        self.controller_kind = controller.kind if controller else None
        self.controller = f"{self.namespace}/{controller.kind}/{controller.name}" if controller else None
        self.owner = self.controller if self.controller_kind in _SPREAD_BY_DEFAULT else None
        """The controller whose replicas are spread apart."""
        required = spec.affinity.node_affinity.required
        self.selection = repr((spec.node_selector, required)) if spec.node_selector or required else ""
        """Equal for pods that select the same nodes, and empty for one that takes any."""
        script = _script(self.annotations, source)
        self.namespace_labels = script.sim_namespace_labels | {NAMESPACE_NAME: self.namespace}
        self.terms = terms = Terms.of(self, spec)
        self.tags: tuple[Hashable, ...] = (self.owner, *self.labels.items(), *terms.on_others)
        """What the pods of a node are counted by."""
        where = (self.host_ports, spec.node_name, self.selection, spec.tolerations, terms.required, terms.may_be_first)
        self.rules = repr((*where, spec.priority, spec.preemption_policy))
        """All that it asks of a node but room."""
        self.shape = repr((self.requests, self.rules, self.labels, self.namespace_labels))
        """Equal for pods that the built-in predicates and preemption cannot tell apart."""

        self.phases, self.exit_code = script.sim_spec, script.sim_exit_code
        self.startup = script.sim_startup_seconds
        """From its binding until a PodDisruptionBudget counts it as Ready."""
        self.run_time = sum(phase.seconds for phase in self.phases or ())
        if (gpus := self.requests.get(GPU, 0)) > WHOLE and gpus % WHOLE:
            raise InputError(f"{source} asks for {gpus / WHOLE:g} GPUs. Ask for a share of one, or for whole ones.")

        self.uid, self.created, self.status = "", 0.0, PodStatus()

    def __repr__(self) -> str:
        return f"<Pod {self.key}, {self.status.state}>"

    def admitted(self, uid: str, created: float, status: PodStatus) -> Self:
        if self.phases is None:
            raise InputError(
                f"Pod {self.key} has no {SIM_SPEC} annotation, which says how long it runs. "
                f'Add one, such as {SIM_SPEC}: "[{{seconds: 60, resourceUsage: {{cpu: 1}}}}]".'
            )
        twin = self._copy()
        twin.uid, twin.created, twin.status = uid, created, status
        return twin

    def named(self, name: str) -> Self:
        """Another replica, without the time that it takes to parse a manifest."""
        twin = self._copy()
        twin.name, twin.key = name, f"{self.namespace}/{name}"
        twin.manifest = self.manifest | {"metadata": self.manifest["metadata"] | {"name": name}}
        return twin

    def is_ready(self, clock: float) -> bool:
        status = self.status
        return status.state is State.RUNNING and status.bound is not None and status.bound + self.startup <= clock

    def executed_seconds(self, clock: float) -> float:
        """It stops counting when it is deleted."""
        status = self.status
        if status.bound is None:
            return 0
        return min(time for time in (clock, status.deleted, status.ended) if time is not None) - status.bound

    def usage(self, clock: float) -> Resources:
        """That of the phase it is in, or was in when it was deleted."""
        if self.status.bound is not None and (self.status.ended is None or clock < self.status.ended):
            left = self.executed_seconds(clock)
            for phase in self.phases or ():
                if (left := left - phase.seconds) < 0:
                    return phase.resource_usage
        return {}

    def as_manifest(self, zone: tzinfo = UTC) -> Manifest:
        """As the API server would show it now."""
        status, conditions = self.status, self.status.conditions
        shown: Manifest = {"apiVersion": "v1", "kind": "Pod", **deepcopy(self.manifest)}

        def times(**moments: float | None) -> Manifest:
            return {key: timestamp(moment, zone) for key, moment in moments.items() if moment is not None}

        shown["metadata"] |= {"uid": self.uid, "resourceVersion": str(status.version)}
        shown["metadata"] |= times(creationTimestamp=self.created, deletionTimestamp=status.deleted)
        if status.node:
            shown["spec"]["nodeName"] = status.node
        state = {"running": times(startedAt=status.bound)}
        if status.exit_code is not None:
            outcome = {"exitCode": status.exit_code, "reason": "Error" if status.exit_code else "Succeeded"}
            state = {"terminated": outcome | times(startedAt=status.bound, finishedAt=status.ended)}
        container = {"ready": status.exit_code is None, "restartCount": 0, "state": state}
        fields = {
            "phase": status.phase,
            **({"reason": status.reason, "message": status.message} if status.state is State.FAILED else {}),
            "nominatedNodeName": status.nominated_node,
            **times(startTime=status.bound if status.started else None),
            "conditions": [condition.as_manifest(kind, zone) for kind, condition in conditions.items()],
            "containerStatuses": [
                {"name": one.name, "image": one.image} | container for one in self.spec.containers if status.started
            ],
        }
        return shown | {"status": {key: value for key, value in fields.items() if value}}

    def _copy(self) -> Self:
        twin = object.__new__(type(self))  # five times as fast as copy()
        twin.__dict__ = self.__dict__.copy()
        return twin


def make_pod(
    name: str,
    requests: Mapping[str, str | float] | None = None,
    seconds: float = LONGEST_TIME,
    *,
    exit_code: int = 0,
    metadata: Manifest | None = None,
    **spec: Any,
) -> Pod:
    """One container that uses what it requests, by default for ever. `spec` takes a manifest's keys, as `priority`."""
    asked, given = dict(requests or {}), metadata or {}
    script = {SIM_SPEC: json.dumps([{"seconds": seconds, "resourceUsage": asked}])}
    script |= {SIM_EXIT_CODE: str(exit_code)} if exit_code else {}
    identity = {"name": name, "namespace": "default", **given, "annotations": script | given.get("annotations", {})}
    containers = [{"name": "main", "image": "simulated", "resources": {"requests": asked}}]
    return Pod({"apiVersion": "v1", "kind": "Pod", "metadata": identity, "spec": {"containers": containers} | spec})


def timestamp(clock: float, zone: tzinfo) -> str:
    """RFC 3339."""
    return datetime.fromtimestamp(clock, zone).isoformat().replace("+00:00", "Z")


def _script(annotations: Mapping[str, str], source: str) -> _Script:
    data: dict[str, object] = {key: annotations.get(key) for key in (SIM_EXIT_CODE, SIM_STARTUP)}
    for key in (SIM_SPEC, SIM_NAMESPACE_LABELS):
        data[key] = parse_yaml(annotations[key], f"The {key} of {source}") if key in annotations else None
    return _Script.parse(data, source, ("metadata", "annotations"))
