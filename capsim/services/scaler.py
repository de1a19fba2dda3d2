"""Keeps one HPA's `minReplicas` at the prediction. As a program, it is that HPA's own scaler.

docs/reference/scaler.md has its rules.

It needs get and patch on that one HPA, and for a policy that scales up directly, on the Deployment's `scale` too.
"""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import requests
from pydantic import BaseModel, ValidationError

from capsim.clients.kubernetes import KubeClient, KubeError, Manifest, Ref, back_off
from capsim.control.floor import FloorRule, ScalerSettings
from capsim.errors import CapsimError
from capsim.services import daemon, events, hpa_marks, scaler_metrics
from capsim.services.daemon import Prediction
from capsim.services.other_writers import Courtesy, applies_manifests, cure_for
from capsim.services.scaler_metrics import ScalerStatus, State
from capsim.units import format_duration

_TROUBLED = ("unknown", "yielded", "failing")
IN_CLUSTER = requests.Session()
IN_CLUSTER.trust_env = False  # no proxy reaches the predictor

log = logging.getLogger("scaler")


class ScalerConfig(BaseModel, frozen=True):
    hpa: Ref
    predictor: str
    settings: ScalerSettings
    stale_after: float = 20
    """Seconds after which a prediction counts as unknown."""
    deployment: Ref | None = None
    """What to scale up directly, if the policy does."""
    target: str = ""
    """NAMESPACE/DEPLOYMENT, the label of its series."""
    resumes: bool = True
    """After giving way to another writer. An experiment that met one is invalid, and does not."""


class Scaler:
    def __init__(self, config: ScalerConfig, kube: KubeClient, clock: Callable[[], float] = time.time) -> None:
        self._config, self._kube, self._clock = config, kube, clock
        self._keeper, self._courtesy = FloorKeeper(config.settings), Courtesy()
        self._latest: Prediction | None = None
        self._scaled_for: Prediction | None = None
        self._failures = 0
        # Both by the HPA's uid. They outlast a writer that replaces the whole object, annotations included.
        self._written: dict[str, int] = {}
        self._yielded: dict[str, tuple[str, float | None]] = {}
        self.counts: Counter[str] = Counter()
        self.errors: Counter[str] = Counter()
        self.status = ScalerStatus(state="waiting", detail="starting")

    def step(self) -> float:
        """Reconcile once, and return the seconds to wait before the next time."""
        pause = self._config.settings.poll_interval
        try:
            status, self._failures = self._reconcile(self._read()), 0
        except CapsimError as error:
            self._failures += 1
            refusal = error if isinstance(error, KubeError) else None
            self.errors[str(refusal.status if refusal and refusal.status else "none")] += 1
            pause = back_off(self._failures, refusal)
            if refusal and refusal.status == 409 and self._failures < 3:
                return pause  # the HPA's controller writes its status, so this is routine
            status = ScalerStatus(state="failing", detail=str(error))
        if status != self.status:
            fields = status.model_dump(exclude={"detail"}) | {"hpa": self._config.hpa.name}
            level = logging.WARNING if status.state in _TROUBLED else logging.INFO
            log.log(level, "%s", status.detail, extra={"fields": fields | {"target": self._config.target}})
        self.status = status
        return pause

    def shown(self) -> scaler_metrics.Shown:
        return scaler_metrics.Shown(self._config.target, self.status, self.counts.copy(), self.errors.copy())

    def _read(self) -> Manifest | None:
        return self._kube.get(self._config.hpa)

    def _reconcile(self, hpa: Manifest | None) -> ScalerStatus:
        if hpa is None:
            return ScalerStatus(state="waiting", detail=f"there is no HPA {self._config.hpa.name}")
        if restored := hpa_marks.own_target_back(hpa):  # before anything that may fail, and whoever has the floor
            self._patch(hpa, restored)
            hpa = self._kube.data(self._config.hpa.path)
        mode = hpa_marks.mode_of(hpa)
        if mode != "observe" and (why := self._gives_way(hpa)):
            self._written = {}
            self._keeper.forget()
            return ScalerStatus(state="yielded", detail=why)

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
                self._scale_up(hpa, scale_to)
                self._scaled_for = prediction
        state, detail = self._account(mode, floor, prediction)
        kept = hpa_marks.kept_floor(hpa) if mode != "observe" else None
        return ScalerStatus(state=state, detail=detail, floor=floor, scale_to=scale_to, kept_floor=kept)

    def _account(self, mode: hpa_marks.ScalerMode, floor: int, prediction: Prediction | None) -> tuple[State, str]:
        if mode == "reactive":
            return "reactive", f"floor {floor}, the base"
        if mode == "observe":
            return "observing", f"the floor would be {floor}; to act, run `capsim mode predictive`"
        if prediction and prediction.replicas is not None:
            return "following", f"floor {floor}"
        cause = prediction.reason if prediction else "no fresh prediction"
        return "unknown", f"floor {floor}, held for {self._config.settings.unknown_hold:g} s at most: {cause}"

    def _gives_way(self, hpa: Manifest) -> str | None:
        """Why, if it does."""
        if owner := hpa_marks.owner_of(hpa):
            return f"{owner} owns this HPA and would undo any change. Point the scaler at an HPA of your own."
        uid, now = hpa["metadata"]["uid"], self._clock()
        writer, until = hpa_marks.mark(hpa, hpa_marks.YIELDED), hpa_marks.yielded_until(hpa)
        if hpa_marks.mark(hpa, hpa_marks.WRITTEN):
            self._yielded = {}
        elif not writer:
            writer, until = self._yielded.get(uid, ("", None))
        is_for_good = writer and until is None
        if not is_for_good and (mover := hpa_marks.moved_by(hpa, self._written.get(uid))):
            writer, until = mover, self._give_way(hpa, mover, now)
        if not writer:
            return None
        if until is None or now < until:
            self._yielded = {uid: (writer, until)}
            end = f"until {time.strftime('%H:%M:%S UTC', time.gmtime(until))}" if until else "from now on"
            fix = cure_for(writer) or f"To end that, remove the annotation {hpa_marks.YIELDED}"
            return f"{writer} also sets this HPA's floor, so the scaler leaves it alone {end}. {fix}."
        self._patch(hpa, hpa_marks.resuming())
        self._yielded = {}
        resumed = f"{writer} has left minReplicas alone. The scaler goes on, never below {hpa_marks.base_of(hpa)}."
        events.report(self._kube, self._config.hpa, hpa, "Resumed", resumed, is_warning=False)
        return resumed

    def _give_way(self, hpa: Manifest, writer: str, now: float) -> float | None:
        """Until when."""
        pause = self._courtesy.pause_for(writer, now)
        until = math.ceil(now + pause.seconds) if self._config.resumes else None
        self._patch(hpa, hpa_marks.yielding(hpa, writer, until, is_manifest=applies_manifests(writer)))
        self._courtesy.note(writer, now)
        self.counts[pause.reason] += 1
        length = f" for {format_duration(pause.seconds)}, and never goes below that afterwards" if until else ""
        said = f"{writer} set minReplicas to {hpa_marks.floor_of(hpa)}. The scaler leaves it alone{length}."
        events.report(self._kube, self._config.hpa, hpa, pause.reason, f"{said} {pause.advice}.")
        return until

    def _patch(self, hpa: Manifest, changes: Manifest) -> None:
        if changes:
            self._write(self._config.hpa, hpa, changes)
            self.counts["patches"] += 1

    def _write(self, ref: Ref, read: Manifest, changes: Manifest) -> None:
        self._kube.patch_as_read(ref, read, changes, hpa_marks.SCALER)

    def _scale_up(self, hpa: Manifest, replicas: int) -> None:
        running = min(hpa.get("status", {}).get(count, 0) for count in ("currentReplicas", "desiredReplicas"))
        if (deployment := self._config.deployment) is None or running >= replicas:
            return
        ref = deployment._replace(name=f"{deployment.name}/scale")
        scale = self._kube.get(ref)
        # At zero someone has turned the service off, and the HPA leaves it so too.
        if scale and 0 < scale["spec"].get("replicas", 0) < replicas:
            self._write(ref, scale, {"spec": {"replicas": replicas}})
            self.counts["direct_scale_ups"] += 1

    def _fresh_prediction(self) -> Prediction | None:
        """The last one stands through a failed fetch, until it is stale. One from the future is a wrong clock's."""
        latest = self._latest = self._fetch() or self._latest
        is_fresh = latest and abs(self._clock() - latest.time) < (latest.stale_after or self._config.stale_after)
        return latest if is_fresh else None

    def _fetch(self) -> Prediction | None:
        with suppress(requests.RequestException, ValidationError):
            return Prediction.model_validate_json(IN_CLUSTER.get(self._config.predictor, timeout=2).content)
        return None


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


def main() -> None:
    config = daemon.start_up(ScalerConfig)
    scaler = Scaler(config, KubeClient.in_cluster())
    registry = scaler_metrics.registry_of(lambda: [scaler.shown()])
    watchdog = daemon.serve_in_background(registry, {"/status": lambda: scaler.status})
    while True:
        with watchdog.working():
            pause = scaler.step()
        time.sleep(pause)


if __name__ == "__main__":
    main()
