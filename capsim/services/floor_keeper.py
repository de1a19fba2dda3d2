"""Decides the floor from the HPA as it stands and the latest prediction."""

from capsim.clients.kubernetes import Manifest
from capsim.control.floor import FloorRule, ScalerSettings
from capsim.services.hpa_marks import base_of, floor_of, mode_of
from capsim.services.prediction import Prediction


class FloorKeeper:
    def __init__(self, settings: ScalerSettings) -> None:
        self._settings = settings
        self._rules: dict[str, FloorRule] = {}  # by the HPA's uid: a new HPA inherits nothing

    def floor(self, hpa: Manifest, prediction: Prediction | None, now: float) -> int:
        uid, base, ceiling = hpa["metadata"]["uid"], base_of(hpa), hpa["spec"]["maxReplicas"]
        if mode_of(hpa) == "reactive":
            self.forget()
            return min(base, ceiling)
        if uid not in self._rules:
            # The floor found counts as the prediction in force, so that a restarted scaler drops no pods.
            self._rules = {uid: FloorRule(self._settings.down_delay, self._settings.unknown_hold)}
            self._rules[uid].update(now, floor_of(hpa), base, ceiling)
        made, wanted = (prediction.time, prediction.replicas) if prediction else (now, None)
        return self._rules[uid].update(made, wanted, base, ceiling)

    def forget(self) -> None:
        self._rules = {}
