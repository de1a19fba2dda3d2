"""The scaler pod: keeps one HPA's `minReplicas` at the prediction. docs/scaler.md has its rules.

It needs get and patch on that one HPA, and for a policy that scales up directly, on the Deployment's `scale` too.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress

import requests
from pydantic import BaseModel, ValidationError

from capsim.clients.kubernetes import Kube, KubeError, Manifest, Ref, back_off
from capsim.control.floor import ScalerSettings
from capsim.errors import CapsimError
from capsim.services import daemon, hpa_marks
from capsim.services.cpu_target import own_target_back
from capsim.services.floor_keeper import FloorKeeper
from capsim.services.prediction import Prediction
from capsim.services.scaler_status import ScalerMetrics, State, Status

_TROUBLED = ("unknown", "yielded", "failing")

log = logging.getLogger("scaler")


class ScalerConfig(BaseModel, frozen=True):
    hpa: Ref
    predictor: str
    settings: ScalerSettings
    stale_after: float = 20
    """Seconds after which a prediction counts as unknown."""
    deployment: Ref | None = None
    """What to scale up directly, if the policy does."""


class Scaler:
    def __init__(self, config: ScalerConfig, kube: Kube, clock: Callable[[], float] = time.time) -> None:
        self._config, self._kube, self._clock = config, kube, clock
        self._keeper = FloorKeeper(config.settings)
        self._http = requests.Session()
        self._http.trust_env = False  # the predictor is in the cluster, where no proxy reaches
        self._latest: Prediction | None = None
        self._scaled_for: Prediction | None = None
        self._failures = 0
        # Both by the HPA's uid. They outlast a writer that replaces the whole object, annotations included.
        self._written: dict[str, int] = {}
        self._yielded: dict[str, str] = {}
        self.metrics = ScalerMetrics()
        self.status = Status(state="waiting", detail="starting")

    def step(self) -> float:
        """Reconcile once, and return the seconds to wait before the next time."""
        pause = self._config.settings.poll_interval
        try:
            status, self._failures = self._reconcile(), 0
        except CapsimError as error:
            self._failures += 1
            refusal = error if isinstance(error, KubeError) else None
            self.metrics.errors.labels(str(refusal.status if refusal and refusal.status else "none")).inc()
            pause = back_off(self._failures, refusal)
            if refusal and refusal.status == 409 and self._failures < 3:
                return pause  # the HPA's controller writes its status, so this is routine
            status = Status(state="failing", detail=str(error))
        if status != self.status:
            fields = status.model_dump(exclude={"detail"}) | {"hpa": self._config.hpa.name}
            level = logging.WARNING if status.state in _TROUBLED else logging.INFO
            log.log(level, "%s", status.detail, extra={"fields": fields})
        self.status = status
        self.metrics.show(status)
        return pause

    def _reconcile(self) -> Status:
        hpa = self._kube.get(self._config.hpa)
        if hpa is None:
            return Status(state="waiting", detail=f"there is no HPA {self._config.hpa.name}")
        if restored := own_target_back(hpa):  # before anything that may fail, and whoever has the floor
            self._patch(hpa, restored)
            hpa = self._kube.data(self._config.hpa.path)
        mode = hpa_marks.mode_of(hpa)
        if mode != "observe" and (writer := self._other_writer(hpa)):
            return self._yield_to(writer, hpa)

        prediction = None if mode == "reactive" else self._fresh_prediction()
        floor = self._keeper.floor(hpa, prediction, self._clock())
        scale_to = min(prediction.scale_to, hpa["spec"]["maxReplicas"]) if prediction and prediction.scale_to else None
        if mode == "observe":
            self._written, self._yielded = {}, {}
            self._patch(hpa, hpa_marks.handed_back(hpa))  # nothing, unless another mode left a change behind
        else:
            self._patch(hpa, hpa_marks.changes_for(hpa, floor))
            if hpa_marks.mark(hpa, hpa_marks.WRITTEN) or floor != hpa_marks.floor_of(hpa):
                self._written = {hpa["metadata"]["uid"]: floor}
            if scale_to and prediction != self._scaled_for:
                self._scale_up(scale_to)
                self._scaled_for = prediction
        state, detail = self._account(mode, floor, prediction)
        return Status(state=state, detail=detail, floor=floor, scale_to=scale_to)

    def _account(self, mode: hpa_marks.ScalerMode, floor: int, prediction: Prediction | None) -> tuple[State, str]:
        if mode == "reactive":
            return "reactive", f"floor {floor}, the base"
        if mode == "observe":
            return "observing", f"the floor would be {floor}; to act, run `capsim mode predictive`"
        if prediction and prediction.replicas is not None:
            return "following", f"floor {floor}"
        cause = prediction.reason if prediction else "no fresh prediction"
        return "unknown", f"floor {floor}, held for {self._config.settings.unknown_hold:g} s at most: {cause}"

    def _other_writer(self, hpa: Manifest) -> str | None:
        uid = hpa["metadata"]["uid"]
        if hpa_marks.mark(hpa, hpa_marks.WRITTEN):
            self._yielded = {}
        return self._yielded.get(uid) or hpa_marks.other_writer(hpa, self._written.get(uid))

    def _yield_to(self, writer: str, hpa: Manifest) -> Status:
        uid = hpa["metadata"]["uid"]
        if hpa_marks.owner_of(hpa):
            fix = "It would undo any change, so point the scaler at an HPA of your own"
        else:
            fix = f"Tell it to leave minReplicas alone, then remove the annotation {hpa_marks.YIELDED}"
            if uid not in self._yielded and not hpa_marks.mark(hpa, hpa_marks.YIELDED):
                self._patch(hpa, hpa_marks.yielding(hpa, writer))
        self._yielded, self._written = {uid: writer}, {}
        self._keeper.forget()
        return Status(state="yielded", detail=f"{writer} also sets this HPA's floor. {fix}.")

    def _patch(self, hpa: Manifest, changes: Manifest) -> None:
        if changes:
            self._kube.patch_as_read(self._config.hpa, hpa, changes, hpa_marks.SCALER)
            self.metrics.patches.inc()

    def _scale_up(self, replicas: int) -> None:
        if (deployment := self._config.deployment) is None:
            return
        ref = deployment._replace(name=f"{deployment.name}/scale")
        scale = self._kube.get(ref)
        # At zero someone has turned the service off, and the HPA leaves it so too.
        if scale and 0 < scale["spec"].get("replicas", 0) < replicas:
            self._kube.patch_as_read(ref, scale, {"spec": {"replicas": replicas}}, hpa_marks.SCALER)
            self.metrics.scale_ups.inc()

    def _fresh_prediction(self) -> Prediction | None:
        """The last one stands through a failed fetch, until it is stale. One from the future is a wrong clock's."""
        with suppress(requests.RequestException, ValidationError):
            self._latest = Prediction.model_validate_json(self._http.get(self._config.predictor, timeout=2).content)
        latest = self._latest
        return latest if latest and abs(self._clock() - latest.time) < self._config.stale_after else None


def main() -> None:
    config = daemon.start_up(ScalerConfig)
    scaler = Scaler(config, Kube.in_cluster())
    watchdog = daemon.serve_in_background(scaler.metrics.registry, {"/status": lambda: scaler.status})
    while True:
        with watchdog.working():
            pause = scaler.step()
        time.sleep(pause)


if __name__ == "__main__":
    main()
