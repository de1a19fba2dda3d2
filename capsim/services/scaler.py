"""The scaler pod: keeps one HPA's `minReplicas` at the prediction. docs/scaler.md has its rules.

It needs get and patch on that one HPA, and for a policy that scales up directly, on the Deployment's `scale` too.
"""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal, get_args

import requests
from prometheus_client import CollectorRegistry, Counter, Enum, Gauge
from pydantic import BaseModel, ValidationError

from capsim.clients.kubernetes import KubeClient, KubeError, Manifest, Ref, back_off
from capsim.control.floor import FloorRule, ScalerSettings
from capsim.errors import CapsimError
from capsim.services import daemon, hpa_marks
from capsim.services.daemon import Prediction

_State = Literal["following", "unknown", "reactive", "observing", "yielded", "waiting", "failing"]

_TROUBLED = ("unknown", "yielded", "failing")

log = logging.getLogger("scaler")


class ScalerStatus(BaseModel, frozen=True):
    """What the scaler says of itself: at /status, in its log and as metrics."""

    state: _State
    detail: str
    floor: int | None = None
    """What it has set, or when observing, would set. So too the next."""
    scale_to: int | None = None


class ScalerConfig(BaseModel, frozen=True):
    hpa: Ref
    predictor: str
    settings: ScalerSettings
    stale_after: float = 20
    """Seconds after which a prediction counts as unknown."""
    deployment: Ref | None = None
    """What to scale up directly, if the policy does."""


class Scaler:
    def __init__(self, config: ScalerConfig, kube: KubeClient, clock: Callable[[], float] = time.time) -> None:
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
        self.metrics = _ScalerMetrics()
        self.status = ScalerStatus(state="waiting", detail="starting")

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
            status = ScalerStatus(state="failing", detail=str(error))
        if status != self.status:
            fields = status.model_dump(exclude={"detail"}) | {"hpa": self._config.hpa.name}
            level = logging.WARNING if status.state in _TROUBLED else logging.INFO
            log.log(level, "%s", status.detail, extra={"fields": fields})
        self.status = status
        self.metrics.show(status)
        return pause

    def _reconcile(self) -> ScalerStatus:
        hpa = self._kube.get(self._config.hpa)
        if hpa is None:
            return ScalerStatus(state="waiting", detail=f"there is no HPA {self._config.hpa.name}")
        if restored := hpa_marks.own_target_back(hpa):  # before anything that may fail, and whoever has the floor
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
        return ScalerStatus(state=state, detail=detail, floor=floor, scale_to=scale_to)

    def _account(self, mode: hpa_marks.ScalerMode, floor: int, prediction: Prediction | None) -> tuple[_State, str]:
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

    def _yield_to(self, writer: str, hpa: Manifest) -> ScalerStatus:
        uid = hpa["metadata"]["uid"]
        if hpa_marks.owner_of(hpa):
            fix = "It would undo any change, so point the scaler at an HPA of your own"
        else:
            fix = f"Tell it to leave minReplicas alone, then remove the annotation {hpa_marks.YIELDED}"
            if uid not in self._yielded and not hpa_marks.mark(hpa, hpa_marks.YIELDED):
                self._patch(hpa, hpa_marks.yielding(hpa, writer))
        self._yielded, self._written = {uid: writer}, {}
        self._keeper.forget()
        return ScalerStatus(state="yielded", detail=f"{writer} also sets this HPA's floor. {fix}.")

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


class FloorKeeper:
    """Decides the floor from the HPA as it stands and the latest prediction."""

    def __init__(self, settings: ScalerSettings) -> None:
        self._settings = settings
        self._rules: dict[str, FloorRule] = {}  # by the HPA's uid: a new HPA inherits nothing

    def floor(self, hpa: Manifest, prediction: Prediction | None, now: float) -> int:
        uid, base, ceiling = hpa["metadata"]["uid"], hpa_marks.base_of(hpa), hpa["spec"]["maxReplicas"]
        if hpa_marks.mode_of(hpa) == "reactive":
            self.forget()
            return min(base, ceiling)
        if uid not in self._rules:
            # The floor found counts as the prediction in force, so that a restarted scaler drops no pods.
            self._rules = {uid: FloorRule(self._settings.down_delay, self._settings.unknown_hold)}
            self._rules[uid].update(now, hpa_marks.floor_of(hpa), base, ceiling)
        made, wanted = (prediction.time, prediction.replicas) if prediction else (now, None)
        return self._rules[uid].update(made, wanted, base, ceiling)

    def forget(self) -> None:
        self._rules = {}


class _ScalerMetrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.patches = Counter("capsim_scaler_patches", "Changes made to the HPA.", registry=registry)
        self.scale_ups = Counter("capsim_scaler_direct_scale_ups", "Scale-ups ahead of the HPA.", registry=registry)
        self.errors = Counter("capsim_scaler_errors", "Failed passes, by HTTP status.", ["status"], registry=registry)
        self._state = Enum("capsim_scaler_state", "What it is doing.", states=get_args(_State), registry=registry)
        self._floor = Gauge("capsim_scaler_floor", "The floor it sets, or would set.", registry=registry)

    def show(self, status: ScalerStatus) -> None:
        self._state.state(status.state)
        self._floor.set(math.nan if status.floor is None else status.floor)


def main() -> None:
    config = daemon.start_up(ScalerConfig)
    scaler = Scaler(config, KubeClient.in_cluster())
    watchdog = daemon.serve_in_background(scaler.metrics.registry, {"/status": lambda: scaler.status})
    while True:
        with watchdog.working():
            pause = scaler.step()
        time.sleep(pause)


if __name__ == "__main__":
    main()
