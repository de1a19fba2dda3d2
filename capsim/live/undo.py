"""How to put the cluster back after an experiment. It is data, so that the next command can do it for a killed one."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal, Self

from pydantic import BaseModel, TypeAdapter

from capsim.clients.kubernetes import Manifest
from capsim.control.registry import REACTIVE
from capsim.live import daemons, echo
from capsim.live.own_workload import replacing
from capsim.live.removal import release_hpa, remove
from capsim.live.target import PARTS_OF_AN_HPA, Target, daemon_name
from capsim.progress import log
from capsim.scenario.live import ObjectName
from capsim.scenario.load import Load
from capsim.scenario.model import Scenario
from capsim.services import hpa_marks

_NO_LOAD = {"stages": [{"duration": "1s", "rps": 1}]}


class EchoUndo(BaseModel):
    """Echo keeps running, under the default policy: a fixed floor, say, must not outlast its experiment."""

    scenario: Scenario
    mode: hpa_marks.ScalerMode

    @classmethod
    def of(cls, scenario: Scenario, mode: hpa_marks.ScalerMode) -> Self:
        return cls(scenario=scenario.changed(load=Load.model_validate(_NO_LOAD), policies={}, arms={}), mode=mode)

    def carry_out(self, target: Target) -> None:
        target, scenario = replace(target, live=None), self.scenario.changed(policies={})
        remove(target, {target.name_of("k6")})
        if (deployment := target.kube.get(target.deployment())) is None:
            return
        image = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
        if not deployment["spec"]["replicas"]:  # it was between two sets of pods, and an HPA leaves zero alone
            target.kube.patch(target.deployment(), {"spec": {"replicas": scenario.hpa.min_replicas}})
        echo.apply_hpa(target, scenario.hpa, "reactive")
        daemons.deploy(target, daemons.predictor_objects(target, image, scenario, REACTIVE.policy))
        daemons.deploy_scaler(target, image, scenario, REACTIVE.policy)
        daemons.set_mode(target, self.mode)


class WorkloadUndo(BaseModel):
    """The user's HPA is as it was, but for what others have changed since, and the experiment's pods are gone."""

    hpa: ObjectName
    spec: dict[Literal["minReplicas", "maxReplicas", "metrics", "behavior"], object]
    """The fields that arms change, as they were."""
    left: Manifest | None = None
    """The spec as the last arm set it, unless that is not known."""
    was_observing: bool
    was_switched_off: bool = False

    @classmethod
    def of(cls, hpa: Manifest, fields: Iterable[str]) -> Self:
        spec, mode = {field: hpa["spec"].get(field) for field in fields}, hpa_marks.mark(hpa, hpa_marks.MODE)
        marks = {"was_observing": bool(mode), "was_switched_off": bool(hpa_marks.mark(hpa, hpa_marks.OFF))}
        return cls.model_validate({"hpa": hpa["metadata"]["name"], "spec": spec, **marks})

    def carry_out(self, target: Target) -> None:
        ref = target.hpa._replace(name=self.hpa)
        try:
            if (hpa := target.kube.get(ref)) and (edited := self._edited(hpa)):
                log.info(
                    f"Something else changed {', '.join(edited)} of the HPA {self.hpa}, so capsim leaves that as it is."
                )
            target.kube.update(ref, self.patch_for)
        finally:
            remove(target, {target.name_of("k6"), *(daemon_name(self.hpa, part) for part in PARTS_OF_AN_HPA)})
        if not self.was_observing:
            release_hpa(target, ref)

    def patch_for(self, hpa: Manifest) -> Manifest:
        patch, edited = hpa_marks.switching(hpa, "observe"), self._edited(hpa)
        if not self.was_switched_off:
            patch["metadata"]["annotations"][hpa_marks.OFF] = None
        restored: Manifest = {key: value for key, value in self.spec.items() if key not in edited}
        bounds = {"minReplicas": 1} | hpa_marks.own_spec(hpa) | restored
        if bounds["minReplicas"] > bounds["maxReplicas"]:  # the other's bound stands, and the API refuses crossed ones
            ours, theirs = (
                ("maxReplicas", "minReplicas") if "maxReplicas" in restored else ("minReplicas", "maxReplicas")
            )
            restored[ours] = bounds[theirs]
        patch["spec"] |= {key: replacing(hpa["spec"].get(key), value) for key, value in restored.items()}
        return patch

    def _edited(self, hpa: Manifest) -> list[str]:
        now = hpa_marks.own_spec(hpa)
        return [key for key, was in self.spec.items() if self.left and now.get(key) not in (was, self.left.get(key))]


Undo = EchoUndo | WorkloadUndo
parse_undo = TypeAdapter[Undo](Undo).validate_json
