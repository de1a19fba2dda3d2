"""One capsim command at a time on a cluster, from any machine: a Lease that also holds what its holder must undo."""

import os
import secrets
import shlex
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal, Self

from pydantic import BaseModel, TypeAdapter, ValidationError

from capsim.clients.kubernetes import KubeError, Manifest, Ref, annotation, tolerating
from capsim.control.registry import REACTIVE
from capsim.errors import CapsimError
from capsim.live import daemons, echo
from capsim.live.adapter import remove_adapter
from capsim.live.manifests import MADE_BY_CAPSIM, MANAGED_BY, remove
from capsim.live.own_workload import replacing
from capsim.live.target import PARTS_OF_AN_HPA, Target
from capsim.progress import log
from capsim.scenario.live import ObjectName
from capsim.scenario.load import Load
from capsim.scenario.model import Scenario
from capsim.services import hpa_marks
from capsim.services.daemon import daemon_name

_LEASES = Ref("coordination.k8s.io/v1", "Lease")
_UNDO = "capsim/undo"
_RENEWAL, _DURATION = 2, 15
_LONG_DEAD = 600
"""Seconds. Anything younger is watched, since its holder's clock may differ from this one."""

_NO_LOAD = {"stages": [{"duration": "1s", "rps": 1}]}


class EchoUndo(BaseModel):
    """Echo keeps running, under the default policy: a fixed floor, say, must not outlast its experiment."""

    scenario: Scenario
    mode: hpa_marks.ScalerMode

    @classmethod
    def of(cls, scenario: Scenario, mode: hpa_marks.ScalerMode) -> Self:
        load, scaler = Load.model_validate(_NO_LOAD), scenario.scaler.changed(delivery="floor")
        return cls(scenario=scenario.changed(load=load, scaler=scaler, policies={}, arms={}), mode=mode)

    def carry_out(self, target: Target) -> None:
        target, scenario = replace(target, live=None), self.scenario.changed(policies={})
        remove(target, {target.name_of("k6")})
        remove_adapter(target)
        if (deployment := target.kube.get(target.deployment())) is None:
            return
        image = deployment["spec"]["template"]["spec"]["containers"][0]["image"]
        for service in scenario.all_services:
            ref = target.calling(service.name).deployment()
            # It may be between two sets of pods, and an HPA leaves zero alone.
            if (found := target.kube.get(ref)) and not found["spec"]["replicas"]:
                target.kube.patch(ref, {"spec": {"replicas": service.autoscaler.min_replicas}})
        for its, hpa in ((target, scenario.hpa), *echo.scaled_callees(target, scenario)):
            if target.kube.get(its.deployment()):
                echo.apply_hpa(its, hpa, "reactive")
        daemons.roll_out(target, daemons.predictor_objects(target, image, scenario, REACTIVE.policy))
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
                log.alert(
                    f"Something else changed {', '.join(edited)} of the HPA {self.hpa}, so capsim leaves that as it is."
                )
            target.kube.update(ref, self.patch_for)
        finally:
            remove(target, {target.name_of("k6"), *(daemon_name(self.hpa, part) for part in PARTS_OF_AN_HPA)})
        if not self.was_observing:
            hpa_marks.release(target.kube, ref)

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


_Undo = EchoUndo | WorkloadUndo
"""It is data, so that the next command can carry it out for a killed one."""
_parse_undo = TypeAdapter[_Undo](_Undo).validate_json


class ClusterBusyError(CapsimError):
    def __init__(self, holder: str = "") -> None:
        who = f": {holder}" if holder else ""
        super().__init__(f"Another capsim command is using the cluster{who}. Wait for it, or stop it.")


class Claim:
    def __init__(self, target: Target, *, everywhere: bool = True) -> None:
        self.target, self._everywhere = target, everywhere
        self._ref = lease_of(target)
        self._holder = f"process {os.getpid()} on {socket.gethostname()}, {secrets.token_hex(3)}"
        self._undo: _Undo | None = None
        self.is_restored = True
        self._lost, self._stopped = threading.Event(), threading.Event()

    def promise(self, undo: _Undo | None) -> None:
        """Record what to do when this command ends, however it ends."""
        self._change({"metadata": {"annotations": {_UNDO: undo and undo.model_dump_json()}}})
        self.check()
        self._undo = undo

    def check(self) -> None:
        if self._lost.is_set():
            raise CapsimError("Another capsim command took the cluster while this one was suspended. Run it again.")

    @contextmanager
    def held(self) -> Iterator["Claim"]:
        abandoned = self._acquire()
        renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        renewer.start()
        try:
            if abandoned:
                self._restore_for_another(abandoned)
            try:
                yield self
            finally:
                self._release(renewer)
        finally:
            self._stopped.set()

    def _acquire(self) -> _Undo | None:
        kube = self.target.kube
        lease = refuse_if_busy(self.target, everywhere=self._everywhere)
        spec = {"holderIdentity": self._holder, "leaseDurationSeconds": _DURATION, "renewTime": _now()}
        try:
            if lease:
                kube.patch_as_read(self._ref, lease, {"spec": spec})
            else:
                kube.create(self._ref.manifest({"labels": {MANAGED_BY: "capsim"}}, spec=spec))
        except KubeError as error:
            raise ClusterBusyError() if error.status == 409 else error from None
        saved = annotation(lease, _UNDO) if lease else None
        try:
            return _parse_undo(saved) if saved else None
        except ValidationError:
            log.alert("An earlier capsim command left a record that this version cannot read. Check the HPA's floor.")
            return None

    def _restore_for_another(self, undo: _Undo) -> None:
        log.info("An earlier capsim command was killed. Restoring the cluster first.")
        try:
            undo.carry_out(self.target)
        except CapsimError as error:
            fix = f"Try again, or fix the HPA yourself and delete the Lease capsim in {self.target.namespace}."
            raise CapsimError(f"Could not restore the cluster. {error}\n{fix}") from error
        self.promise(None)

    def _release(self, renewer: threading.Thread) -> None:
        """After a failure the Lease stays, and with it the undo."""
        self.is_restored = self._undo is None
        try:
            self._change({"spec": {"renewTime": _now()}})
            if self._undo and not self._lost.is_set():
                log.info("Restoring the floor and the mode.")
                self._undo.carry_out(self.target)
            self.is_restored = True
            self._stopped.set()
            renewer.join()
            if not self._lost.is_set():
                self.target.kube.delete(self._ref)
        except CapsimError as error:
            log.alert(str(error))
        finally:
            if not self.is_restored:
                log.alert(f"The cluster is not restored. To finish that, run: {_restoring(self.target)}")

    def _keep_renewing(self) -> None:
        while not self._stopped.wait(_RENEWAL) and not self._lost.is_set():
            with suppress(CapsimError):
                self._change({"spec": {"renewTime": _now()}})

    def _change(self, changes: Manifest) -> None:
        def if_still_ours(lease: Manifest) -> Manifest:
            if lease["spec"].get("holderIdentity") != self._holder:
                self._lost.set()
            return {} if self._lost.is_set() else changes

        if not self.target.kube.update(self._ref, if_still_ours):
            self._lost.set()


def lease_of(target: Target) -> Ref:
    return _LEASES._replace(namespace=target.namespace, name="capsim")


def refuse_if_busy(target: Target, *, everywhere: bool = True) -> Manifest | None:
    """Returns this namespace's Lease, if its holder is dead. `everywhere`, others' count too, if they may be listed."""
    first = leases = _leases(target, everywhere)
    deadline, announced = time.monotonic() + _DURATION, False
    while any(map(_may_be_held, leases.values())):
        for namespace, lease in leases.items():
            if lease["spec"] != first.get(namespace, {}).get("spec"):
                raise ClusterBusyError(f"{lease['spec'].get('holderIdentity')}, in the namespace {namespace}")
        if (left := deadline - time.monotonic()) < 0:
            break
        if left < _DURATION - 2 * _RENEWAL and not announced:
            log.info(f"Waiting {left:.0f} s to see whether an earlier capsim command still runs.")
            announced = True
        time.sleep(0.5)
        leases = _leases(target, everywhere)
    return leases.get(target.namespace)


def _restoring(target: Target) -> str:
    """A command that claims the cluster, and so restores it, and does no harm besides."""
    if target.is_own:
        return "capsim cluster status"
    place = ["--context", target.context, "-n", target.namespace]
    return shlex.join(["capsim", "mode", "observe", "--hpa", str(target.hpa.name), *place])


def _leases(target: Target, everywhere: bool) -> dict[str, Manifest]:
    def by_namespace(leases: Ref) -> dict[str, Manifest]:
        return {one["metadata"]["namespace"]: one for one in target.kube.items(leases, labelSelector=MADE_BY_CAPSIM)}

    if everywhere:
        with tolerating(403):
            return by_namespace(_LEASES)
    return by_namespace(_LEASES._replace(namespace=target.namespace))


def _may_be_held(lease: Manifest) -> bool:
    renewed = lease["spec"].get("renewTime")
    return bool(renewed) and time.time() - datetime.fromisoformat(renewed).timestamp() < _LONG_DEAD


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
