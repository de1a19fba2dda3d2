"""A user's Deployment and HPA as the subject of an experiment. Neither is deleted, and no pod is resized."""

import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from capsim.autoscalers.hpa.spec import HpaSpec
from capsim.clients.kubernetes import Manifest
from capsim.control.queries import over_window
from capsim.errors import CapsimError, InputError
from capsim.live.k6 import Sample
from capsim.live.target import Target
from capsim.live.waiting import sleep_until, wait_until
from capsim.progress import log
from capsim.scenario.arms import Arm
from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import Scenario
from capsim.services import hpa_marks

_METRICS_LAG = 60
"""Seconds until the HPA has seen that the last arm's load is gone."""
_SETTLING_MARGIN = 600
_TO_PATCH = 3
_STILL_FALLING = ("ScaleDownStabilized", "ScaleDownLimit")


def read_workload(target: Target) -> list[Manifest]:
    """The Deployment and its HPA, as they stand without the scaler's changes."""
    found = []
    for key, ref in (("deployment", target.deployment()), ("hpa", target.hpa)):
        if (manifest := target.kube.get(ref)) is None:
            names = ", ".join(one["metadata"]["name"] for one in target.kube.items(ref._replace(name=None))[:12])
            raise InputError(
                f"The namespace {target.namespace} has no {ref.kind} {ref.name}; it has {names or 'none'}. "
                f"Check live.{key} and --namespace."
            )
        found.append(manifest)
    deployment, hpa = found
    scaled = hpa["spec"]["scaleTargetRef"]
    if (scaled["kind"], scaled["name"]) != ("Deployment", target.name):
        raise InputError(f"The HPA {target.hpa.name} scales {scaled['kind']} {scaled['name']}. Check live.hpa.")
    if owner := hpa_marks.owner_of(hpa):
        raise InputError(
            f"The HPA {target.hpa.name} belongs to {owner}, which would undo any floor. Use a plain HPA, or give a "
            "ScaledObject as --manifest to `capsim deploy --render --set scaler.delivery=metric`, with no --context."
        )
    return [deployment, hpa | {"spec": hpa_marks.own_spec(hpa)}]


def changed_fields(standing: HpaSpec, wanted: Sequence[HpaSpec]) -> set[str]:
    own = standing.as_manifest()
    others = [spec.as_manifest() for spec in wanted]
    return {key for other in others for key in own | other if own.get(key) != other.get(key)}


def opening_floor(scenario: Scenario, curve: LoadCurve) -> int:
    """The floor for the warm-up, which is too short for an HPA to climb from its own. A guess raises none."""
    is_known = "service_time" in scenario.workload.model_fields_set
    return scenario.service.initial_replicas(curve.opening_rps) if is_known else scenario.hpa.min_replicas


def replacing(old: Any, new: Any) -> Any:
    """The merge patch that turns `old` into `new`, and leaves none of its keys behind."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return dict.fromkeys(old) | {key: replacing(old.get(key), value) for key, value in new.items()}


class OwnWorkload:
    def __init__(self, target: Target, fields: set[str], record: Callable[[Manifest | None], None]) -> None:
        """`fields` of the HPA's spec are set for each arm. `record` is given the spec then, and None meanwhile."""
        assert target.live is not None
        self._target, self._live, self._fields, self._record = target, target.live, fields, record
        self._hpa: Manifest | None = None

    def settle(self, arm: Arm) -> None:
        """Once the HPA has come down by itself, its window holds nothing of the arm before."""
        spec = arm.scenario.hpa
        self._set(spec)
        rules = spec.behavior and spec.behavior.scale_down
        stated = rules.stabilization_window_seconds if rules else None
        window = arm.scenario.cluster.hpa_downscale_stabilization if stated is None else stated
        log.info(f"Settling: waiting for the HPA to come to rest. After load that takes its window of {window:g} s.")
        self._wait_for_rest(window)
        if (floor := opening_floor(arm.scenario, arm.curve)) > spec.min_replicas:
            log.info(f"Raising the floor to {floor} for the warm-up, as the opening rate needs.")
            self._set(spec.changed(min_replicas=floor))
            self._wait_for_rest(window)

    def request(self, scenario: Scenario) -> dict[str, object]:
        plain = self._live.model_dump(include={"url", "method", "headers", "body"})
        return plain | {"secretHeaders": list(self._live.secret_headers)}

    def start_hpa(self, scenario: Scenario, zero: float, phases: random.Random) -> Manifest | None:
        """It has been running all along, on a phase of its own, and by now has seen the opening rate."""
        if self._hpa and hpa_marks.floor_of(self._hpa) != scenario.hpa.min_replicas:
            sleep_until(zero - _TO_PATCH)
            self._set(scenario.hpa)
        return self._hpa

    def check_warm_up(self, samples: list[Sample]) -> None:
        if samples and not any(sample.succeeded for sample in samples):
            ((status, _),) = Counter(sample.status for sample in samples).most_common(1)
            how = f"with status {status}" if status else "without an answer"
            raise CapsimError(
                f"All {len(samples)} requests of the warm-up failed, most {how}. "
                "Check live.url, its method and headers, and any NetworkPolicy."
            )
        for name in ("rate", "service_time") if samples else ():
            if self._target.prometheus.value(over_window(getattr(self._live.queries, name), 300)) is None:
                raise CapsimError(
                    f"live.queries.{name} gives no number after {len(samples)} requests. "
                    "Try it in Prometheus, or if that scrapes seldom, raise load.warmup."
                )

    def measure(self, pods: set[str], began: float, zero: float) -> dict[str, float]:
        query = over_window(self._live.queries.service_time, max(time.time() - zero, 1))
        return {} if (seconds := self._target.prometheus.value(query)) is None else {"cpu_per_request": seconds}

    def _set(self, spec: HpaSpec) -> None:
        target = self._target
        target.kube.update(target.hpa, lambda hpa: self._arm_changes(hpa, spec))
        self._hpa = target.kube.get(target.hpa)
        self._record(self._hpa and hpa_marks.own_spec(self._hpa))

    def _wait_for_rest(self, window: float) -> None:
        began = time.monotonic()
        failure = (
            f"The HPA {self._target.hpa.name} did not come to rest with all its pods Ready, so the arms would start "
            "unequal. Check its pods, its scaleDown behavior and what other traffic it serves."
        )
        wait_until(lambda: self._is_at_rest(time.monotonic() - began), window + _SETTLING_MARGIN, failure, interval=2)

    def _arm_changes(self, hpa: Manifest, spec: HpaSpec) -> Manifest:
        was_edited = self._hpa and hpa_marks.own_spec(hpa) != hpa_marks.own_spec(self._hpa)
        if (writer := hpa_marks.other_writer(hpa)) or was_edited:
            name = self._target.hpa.name
            raise CapsimError(f"{writer or 'Something else'} changed the HPA {name}. Pause it, and run again.")
        self._record(None)
        patch, wanted, base = hpa_marks.switching(hpa, "reactive"), spec.as_manifest(), str(spec.min_replicas)
        patch["spec"] |= {key: replacing(hpa["spec"].get(key), wanted.get(key)) for key in self._fields}
        patch["metadata"]["annotations"] |= {hpa_marks.BASE: base, hpa_marks.WRITTEN: base}
        return patch

    def _is_at_rest(self, waited: float) -> bool:
        kube = self._target.kube
        hpa, deployment = kube.get(self._target.hpa), kube.get(self._target.deployment())
        if not hpa or not deployment:
            raise CapsimError(f"The Deployment {self._target.name} or its HPA is gone. Put it back, and run again.")
        if not (replicas := deployment["spec"]["replicas"]):
            raise CapsimError(
                f"The Deployment {self._target.name} is scaled to zero, which stops its HPA. Scale it up."
            )
        counts = {deployment["status"].get(key, 0) for key in ("replicas", "readyReplicas", "updatedReplicas")}
        if counts != {replicas}:
            return False
        status = hpa.get("status", {})
        is_falling = any(condition.get("reason") in _STILL_FALLING for condition in status.get("conditions", []))
        is_steady = status.get("currentReplicas") == status.get("desiredReplicas") == replicas
        return bool(replicas == hpa_marks.floor_of(hpa) or (waited > _METRICS_LAG and is_steady and not is_falling))
