"""A workload is a list of timed events. It can be recorded from any submitter, saved as JSON Lines and replayed."""

import json
import math
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

from pydantic import Field

from capsim.errors import InputError, suggest
from capsim.kube.labels import ObjectName, ScalarText
from capsim.kube.pod import Manifest, Seconds
from capsim.scheduling.budgets import Budget
from capsim.scheduling.events import AddNode, Event, Submitter, Terminate
from capsim.scheduling.metrics import Metrics
from capsim.scheduling.nodes import Node
from capsim.scheduling.pods import Pod
from capsim.settings import Count, Settings

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in get_args(Event)}


class Timed(NamedTuple):
    at: float
    """Seconds from the start."""
    event: Event


class Replay(Submitter):
    """Events at one time keep their order. It terminates after the last."""

    def __init__(self, workload: Iterable[tuple[float, Event]]) -> None:
        timed = (Timed(at, event) for at, event in workload if not isinstance(event, Terminate))
        self._left = deque(sorted(timed, key=lambda one: one.at))
        self._start: float | None = None

    def submit(self, clock: float, nodes: Sequence[Node], metrics: Metrics) -> list[Event]:
        if self._start is None:
            self._start = clock
        due: list[Event] = []
        while self.idle_until(clock) <= clock:
            due.append(self._left.popleft().event)
        return due if self._left else [*due, Terminate()]

    def idle_until(self, clock: float) -> float:
        return (self._start or 0) + self._left[0].at if self._left else math.inf


class Recorder(Submitter):
    """Stands in for a submitter, and keeps what it did in `workload`."""

    def __init__(self, submitter: Submitter) -> None:
        self.workload: list[Timed] = []
        self._submitter = submitter
        self._start: float | None = None

    def submit(self, clock: float, nodes: Sequence[Node], metrics: Metrics) -> list[Event]:
        if self._start is None:
            self._start = clock
        events = list(self._submitter.submit(clock, nodes, metrics))
        self.workload += [Timed(clock - self._start, event) for event in events]
        return events

    def idle_until(self, clock: float) -> float:
        return self._submitter.idle_until(clock)


class _SavedEvent(Settings):
    at: Seconds
    event: str
    namespace: ObjectName | None = None
    name: ObjectName | None = None
    pod: Manifest | None = None
    node: ObjectName | Manifest | None = None
    budget: Manifest | None = None
    annotations: dict[str, ScalarText | None] | None = None
    grace: Seconds | None = None
    exit_code: Annotated[Count, Field(ge=1, le=255)] | None = None


def save_workload(workload: Iterable[tuple[float, Event]], path: str | Path) -> None:
    with Path(path).open("w", encoding="utf-8") as file:
        for at, event in workload:
            given = {field.name: value for field in fields(event) if (value := getattr(event, field.name)) is not None}
            print(json.dumps({"at": at, "event": type(event).__name__} | given, default=_as_manifest), file=file)


def parse_workload(text: str, source: str) -> list[Timed]:
    lines = enumerate(text.split("\n"), 1)
    return [_parse_line(line, f"{source}, line {number}") for number, line in lines if line.strip()]


def check_classes(priorities: Mapping[str, int], classes: set[str], source: str) -> None:
    for name in sorted(priorities.keys() - classes):
        hint = suggest(name, sorted(classes)) if classes else "They name none, so drop it."
        raise InputError(f"--priority names '{name}', and no pod in {source} has that class. {hint}")


def _as_manifest(value: Any) -> Manifest:
    if isinstance(value, Pod):
        return value.manifest
    return value.as_manifest() if isinstance(value, Node | Budget) else dict(value)


def _parse_line(text: str, source: str) -> Timed:
    try:
        line = _SavedEvent.parse(json.loads(text), source)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not JSON ({error}). A saved workload has one object a line.") from None
    if (kind := _KINDS.get(line.event)) is None:
        raise InputError(f"{source}: there is no event '{line.event:.60}'. {suggest(line.event[:60], _KINDS)}")
    given = {key: value for key, value in line if value is not None and key not in ("at", "event")}
    if line.node is not None and isinstance(line.node, dict) != (kind is AddNode):
        raise InputError(f"{source}: node must be {'a manifest' if kind is AddNode else 'a name'} in {line.event}.")
    if line.pod is not None:
        given["pod"] = Pod(line.pod, source)
    if line.budget is not None:
        given["budget"] = Budget.from_manifest(line.budget, source)
    if isinstance(line.node, dict):
        given["node"] = Node.from_manifest(line.node, source)
    try:
        return Timed(line.at, kind(**given))
    except TypeError:
        keys = ", ".join(field.name for field in fields(kind)) or "no further key"
        raise InputError(f"{source}: {line.event} takes {keys}.") from None
