"""What comes before a tuning's first run: the HPA to replace, the pod's sure CPU, the stretches and the seeds."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from capsim.analysis.gates import OF_THE_RIVAL, Gate, parse_gates
from capsim.autoscalers.contract import Identity
from capsim.errors import InputError
from capsim.experiment.limits import HIGHEST_SEED
from capsim.experiment.running import remarks_on, reviewed, taken
from capsim.experiment.search import SCREENED_FROM
from capsim.experiment.tuning.candidates import why_not_followed
from capsim.experiment.tuning.pod_sizes import check_can_resize
from capsim.inputs.layers import Loaded
from capsim.inputs.loads import load_curve
from capsim.inputs.manifests import read_objects
from capsim.inputs.manifests.identity import checked_identity, identity_of
from capsim.inputs.manifests.objects import KubeObject
from capsim.inputs.manifests.selection import select
from capsim.scenario.arms import Arm
from capsim.scenario.changes import change_scenario
from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import Scenario
from capsim.scenario.remarks import announce
from capsim.units import format_duration, millicores

_AVAILABLE = "workload.cpu_available"
_HOUR = 3600
MOST_SIMULATED = 100_000_000
"""Requests. A larger load is reported on the screening model, and only this much of it is simulated, as a check."""
_REPEATS = ((SCREENED_FROM, 10), (10_000_000, 5), (math.inf, 3))
"""Up to so many requests. More of them leave less to chance."""
_SHORTEST = 300
"""Simulated seconds. A shorter stretch ends before the HPA's first scale-down."""


@dataclass(frozen=True)
class Stretch:
    curve: LoadCurve
    settings: dict[str, Any]
    """What makes `capsim run` replay just this stretch. Empty for the whole load."""

    @cached_property
    def peak_rps(self) -> float:
        """Of a log's bursts, which the means of its bins hide."""
        return self.curve.with_bursts().peak_rps


class Stretches(NamedTuple):
    searched: Stretch
    later: Stretch | None = None
    why_no_later: str = ""


class Seeds(NamedTuple):
    search: range
    choice: range
    report: range

    @classmethod
    def starting_at(cls, first: int, repeats: int, duration: float) -> Self:
        """A long run averages its own luck, so it is searched on fewer seeds."""
        second = first + (4 if duration < _HOUR else 2 if duration < 6 * _HOUR else 1)
        third = second + repeats
        if third + repeats - 1 > HIGHEST_SEED:
            raise InputError(f"Tuning from --seed {first} needs seeds above {HIGHEST_SEED}. Give a lower one.")
        return cls(range(first, second), range(second, third), range(third, third + repeats))


@dataclass(frozen=True)
class TuneRequest:
    """What is to be tuned, checked."""

    loaded: Loaded
    scenario: Scenario
    """With the CPU that its pod is sure of, as the arms have."""
    arms: Sequence[Arm]
    identities: dict[str, Identity]
    """By mode, the HPA that the tuned one replaces."""
    stretches: Stretches
    seeds: Seeds
    budget: int | None
    margin: float
    """The share of the cost that room for worse days may add."""
    gates: Sequence[Gate]
    pod_size: bool = False


class Effort(NamedTuple):
    """What is None follows the size of the load."""

    budget: int | None = None
    seed: int = 1
    repeats: int | None = None
    hold_out: float = 1 / 3
    margin: float = 0.5
    pod_size: bool = False


def plan_tuning(loaded: Loaded, effort: Effort, fail_if: Sequence[str] = ()) -> TuneRequest:
    """Refuses what it can, and simulates nothing."""
    gates = parse_gates(fail_if, [arm.mode.name for arm in loaded.arms], has_equal_cost=True)
    if any((measure := gate.measure) in OF_THE_RIVAL for gate in gates):
        raise InputError(f"--fail-if: tune has no {measure}. Use slo_miss_ratio, or `capsim run --equal-cost`.")
    shared = identify(loaded.scenario, loaded.layers.objects, loaded.layers.target)
    _check_service_time(loaded.scenario)
    arms = [arm.with_scenario(with_assured_cpu(arm.scenario)) for arm in loaded.arms]
    if effort.pod_size:
        check_can_resize(arms)
    for arm in arms:
        arm.scenario.service.new_autoscaler().check()
    arms, left_out = _deliverable(arms, gates)
    announce(said := taken(arms))
    identities = {}
    for arm in arms:
        name, own = arm.mode.name, loaded.scenario.arms.get(arm.mode.name)
        identities[name] = (
            identify(arm.scenario, read_objects(own.manifest), own.target) if own and own.manifest else shared
        )
        arm.scenario.service.new_autoscaler().manifest(identities[name])  # a refusal comes before the search
    scenario, arms = with_assured_cpu(loaded.scenario), reviewed(arms)
    arms = [replace(arm, remarks=arm.remarks._replace(warnings=[*arm.remarks.warnings, *left_out])) for arm in arms]
    announce(remarks_on(arms).since(said))
    stretches = split(scenario, arms[0].curve, effort.hold_out)
    repeats = effort.repeats or next(count for most, count in _REPEATS if arms[0].curve.total_requests <= most)
    seeds = Seeds.starting_at(effort.seed, repeats, stretches.searched.curve.duration)
    if all(arm.mode.is_bound for arm in arms):
        raise InputError("An oracle knows the future, so it is never recommended. Add a mode that can be deployed.")
    return TuneRequest(
        loaded, scenario, arms, identities, stretches, seeds, effort.budget, effort.margin, gates, effort.pod_size
    )


def _deliverable(arms: Sequence[Arm], gates: Sequence[Gate]) -> tuple[list[Arm], list[str]]:
    """Without those that cannot follow a metric, and a warning for each. Refused if the tuning cannot do without."""
    refused = {arm.mode.name: why for arm in arms if (why := why_not_followed(arm))}
    kept = [arm for arm in arms if arm.mode.name not in refused]
    for name, why in refused.items():
        if all(arm.mode.is_bound for arm in kept) or any(gate.mode == name for gate in gates):
            raise InputError(why)
    return kept, [f"{name} is left out. {why}" for name, why in refused.items()]


def identify(scenario: Scenario, objects: Sequence[KubeObject], target: str | None) -> Identity:
    """From the manifests, or else the scenario's `scaleTargetRef`, or else its name."""
    if objects:
        return identity_of(*select(objects, target, []))
    if reference := scenario.hpa.scale_target_ref:
        return checked_identity({"name": reference.get("name", "")}, dict(reference), "The scenario's hpa")
    name = re.sub(r"[^a-z0-9]+", "-", scenario.name.lower())[:63].strip("-") or "app"
    return Identity({"name": name}, {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}, is_guessed=True)


def lacks_service_time(scenario: Scenario) -> bool:
    """The default, which the built-in scenarios share, is that of capsim's own echo service."""
    return bool(scenario.origin.is_users or scenario.live) and "service_time" not in scenario.workload.model_fields_set


def _check_service_time(scenario: Scenario) -> None:
    if lacks_service_time(scenario):
        raise InputError(
            "tune writes an HPA for a real service, so it needs workload.service_time, the CPU time of one request, "
            "which no trace or manifest gives. State it, as in --set workload.service_time=20ms, or fit it to your "
            "Prometheus with `capsim calibrate`."
        )


def with_assured_cpu(scenario: Scenario) -> Scenario:
    """A pod with no limit is sure of its request, and gets more only while its node has some to spare."""
    workload = scenario.workload
    if (
        scenario.origin.has_manifest
        and scenario.autoscaler.cpu_target
        and "cpu_request" not in workload.model_fields_set
    ):
        raise InputError(
            "The HPA's target counts against the pod's CPU request, and the manifests hold no pod. Add its Deployment "
            "with another --manifest, or --set workload.cpu_request and workload.cpu_limit."
        )
    if workload.cpu_limit or (workload.cpu_available and "cpu_available" in workload.model_fields_set):
        return scenario
    if (request := workload.cpu_request) is None or request <= workload.idle_cpu:
        lack = "request or limit" if request is None else "limit, and uses all its request when idle"
        fix = f"Give it a request that covers its work, or say how many cores it may count on: --set {_AVAILABLE}=1"
        if request is None and scenario.autoscaler.cpu_target:
            fix = "An HPA on CPU does nothing without a request. Add one, or try one: --set workload.cpu_request=500m"
        raise InputError(
            f"Container {workload.container} has no CPU {lack}, so on a busy node it is sure of no CPU to serve with. "
            + fix
        )
    held = change_scenario(scenario, {_AVAILABLE: request})
    note = (
        f"Container {workload.container} has no CPU limit, so tune holds it to the {millicores(request)}m that it "
        f"requests, which is all that it is sure to get. --set {_AVAILABLE}=CORES counts on more."
    )
    return held.with_notes(note)


def split(scenario: Scenario, curve: LoadCurve, share: float) -> Stretches:
    """Holds back the last `share`, from a bin's edge. Both parts keep the scale that the whole was given."""
    whole, load = Stretch(curve, {}), scenario.load
    if load.trace is None:
        return Stretches(whole, why_no_later="the load is not a trace")
    if share == 0:
        return Stretches(whole, why_no_later="--hold-out is 0")
    if scenario.maintenance:
        return Stretches(whole, why_no_later="the maintenance windows are timed on the whole load")
    if scenario.neighbours:
        return Stretches(whole, why_no_later="the neighbours' loads are timed on the whole load")
    if curve.events:
        return Stretches(whole, why_no_later="the settings have to be chosen with the events in view")
    from capsim.inputs.traces import read_whole  # here, because it loads pandas

    bins = (trace := read_whole(load.trace, load)).bins
    start, end = curve.epoch, min(bins.end, curve.epoch + curve.duration * load.speedup)
    replayed = bins.between(start, end)
    cut = float(replayed.edges[np.abs(replayed.edges - (end - share * (end - start))).argmin()])
    if min(cut - start, end - cut) < _SHORTEST * load.speedup:
        return Stretches(whole, why_no_later=f"a part of the split would last under {format_duration(_SHORTEST)}")
    peaks = [float(bins.between(*ends).rates.max()) for ends in ((start, cut), (cut, end))]
    if not all(peaks):
        return Stretches(whole, why_no_later="a part of the split would have no traffic")

    known_before = curve.history.duration * load.speedup if curve.history else 0
    parts: list[dict[str, Any]] = [
        {"load.duration": _text(cut - start)},
        {
            "load.start": _text(cut - bins.start),
            "load.duration": _text(end - cut),
            "load.history": _text(known_before + cut - start),
        },
    ]
    for settings, peak in zip(parts, peaks, strict=True):
        if not load.gaps and (len(trace.gaps) or (trace.unit == "request" and not bins.rates.all())):
            settings["load.gaps"] = "bridge" if len(trace.gaps) else "zero"  # one that passed may be large in a part
        if load.peak_rps:
            settings["load.peak_rps"] = float(f"{load.peak_rps * peak / max(peaks):.9g}")
    searched, later = (Stretch(load_curve(change_scenario(scenario, settings)), settings) for settings in parts)
    return Stretches(searched, later)


def _text(seconds: float) -> str:
    return format_duration(round(seconds, 6))
