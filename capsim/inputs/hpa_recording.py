"""Recorded HPA ticks, one JSON case a line, and their replay on the controller.

docs/method/simulator.md has the keys.
"""

import codecs
import gzip
import io
import json
import math
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from capsim.autoscalers.contract import Census, Scaling, Signal
from capsim.autoscalers.hpa import proposal
from capsim.autoscalers.hpa.controller import Controller
from capsim.autoscalers.hpa.proposal import Proposal, Tolerance
from capsim.autoscalers.hpa.spec import HpaSpec, Metric, cpu_metric
from capsim.errors import InputError
from capsim.kube.cluster import ClusterSettings, trusts_cpu_sample
from capsim.settings import Count, Number, Settings

_GZIP_MAGIC = b"\x1f\x8b"
_API_DEFAULT_CPU_TARGET = 80
Millicores = Annotated[Number, Field(ge=0, le=1e12)]
Replicas = Annotated[Count, Field(ge=0, lt=2**31)]


class RecordedPod(Settings):
    phase: Literal["Pending", "Running", "Succeeded", "Failed", "Unknown"]
    ready: bool
    started: Number | None
    ready_changed: Number | None
    deleting: bool = False
    cpu_milli: Millicores | None = None
    measured: Number | None = None
    window: Annotated[Number, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _has_a_whole_sample(self) -> Self:
        if self.cpu_milli is not None and None in (self.measured, self.window):
            raise ValueError("a pod with cpu_milli also needs measured and window")
        return self


class RecordedTick(Settings):
    t: Number
    min_replicas: Annotated[Replicas, Field(ge=1)]
    replicas: Replicas
    pods: tuple[RecordedPod, ...]
    expected: Replicas | None = None


class Case(Settings):
    name: Annotated[str, Field(coerce_numbers_to_str=True)]
    cpu_request_milli: Annotated[Count, Field(ge=0)] | None
    spec: HpaSpec
    steps: tuple[RecordedTick, ...]

    @field_validator("spec", mode="before")
    @classmethod
    def _with_default_metric(cls, spec: Any) -> Any:
        # A scenario defaults to 60 %, but the recorded controller saw what the API server filled in.
        if isinstance(spec, dict) and not spec.get("metrics"):
            return {**spec, "metrics": [cpu_metric(_API_DEFAULT_CPU_TARGET)]}
        return spec

    @model_validator(mode="after")
    def _can_be_replayed(self) -> Self:
        for metric in self.spec.metrics:
            if metric.signal is not Signal.CPU:
                raise ValueError(f"a recording holds only CPU samples, so metric '{metric.name}' cannot be replayed")
        for earlier, later in pairwise(self.steps):
            if later.t < earlier.t:
                raise ValueError(f"the step at t={later.t} follows the one at t={earlier.t}; sort the steps by time")
        for step in self.steps:
            if step.min_replicas > self.spec.max_replicas:
                raise ValueError(f"min_replicas at t={step.t} is above maxReplicas, which the API server refuses")
        return self


def read_cases(path: Path) -> Iterator[Case]:
    empty = True
    for where, line in _lines(path):
        empty = False
        yield _parse_case(line, where)
    if empty:
        raise InputError(f"{path} holds no cases. A recording has one JSON object a line.")


def _parse_case(line: str, where: str) -> Case:
    if line.lstrip().startswith("["):
        raise InputError(f"{where} begins a JSON array. Rewrite it as one case a line with `jq -c '.[]'`.")
    try:
        data = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg} (column {error.colno})" if isinstance(error, json.JSONDecodeError) else "too large"
        raise InputError(
            f"{where} is not JSON: {cause}. A recording has one whole case a line; "
            "check that it is not cut short, or rewrite it with `jq -c .`."
        ) from None
    return Case.parse(data, where)


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after the words that locate it."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with file:
        where = f"{path}, line 1"
        try:
            data = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
            is_utf16 = data.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell's > writes
            with io.TextIOWrapper(data, encoding="utf-16" if is_utf16 else "utf-8-sig", errors="replace") as text:
                for number in count(1):
                    where = f"{path}, line {number}"
                    if not (line := text.readline()):
                        return
                    if line.strip():
                        yield where, line
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise InputError(f"{where}: the gzip data is cut short or damaged. Copy the file again.") from None


def replay(case: Case) -> Iterator[tuple[RecordedTick, Scaling]]:
    """What a controller with default flags decides at each step. `expected` is never read."""
    flags = ClusterSettings()
    controller = Controller(case.spec, flags)
    for step in case.steps:
        propose = partial(_propose, _census(step, flags), case.cpu_request_milli)
        yield step, controller.reconcile(step.t, step.replicas, step.min_replicas, propose)


def _propose(census: Census, request: int | None, metric: Metric, current: int, tolerance: Tolerance) -> Proposal:
    return proposal.per_pod(metric.target, census, request, current, tolerance)


def _census(step: RecordedTick, flags: ClusterSettings) -> Census:
    ready = unready = missing = usage = 0
    for pod in step.pods:
        if pod.deleting or pod.phase == "Failed":
            continue
        if pod.phase == "Pending":
            unready += 1
        elif pod.cpu_milli is None:
            missing += 1
        elif trusts_cpu_sample(
            step.t,
            _or_nan(pod.started),
            pod.ready,
            _or_nan(pod.ready_changed),
            _or_nan(pod.measured) - _or_nan(pod.window),
            flags.hpa_cpu_initialization_period,
            flags.hpa_initial_readiness_delay,
        ):
            ready += 1
            usage += math.ceil(pod.cpu_milli)
        else:
            unready += 1
    return Census(ready, unready, missing, usage)


def _or_nan(time: float | None) -> float:
    return math.nan if time is None else time
