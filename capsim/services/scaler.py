"""The scaler pod: keeps one HPA's `minReplicas` at the prediction.

Its mode and the base floor are annotations on that HPA, so get and patch on one object is all the access it needs, and
only someone who may edit the HPA can flip it.
"""

import logging
import time
from typing import Literal

import requests
from prometheus_client import CollectorRegistry, Counter
from pydantic import BaseModel, ValidationError

from capsim.control.floor import FloorRule, ScalerSettings
from capsim.errors import CapsimError
from capsim.kube import Kube, Manifest, Ref
from capsim.services import daemon
from capsim.services.prediction import Prediction

ScalerMode = Literal["reactive", "predictive"]
MODE_ANNOTATION = "capsim/mode"
BASE_ANNOTATION = "capsim/base-replicas"

log = logging.getLogger("scaler")


class ScalerConfig(BaseModel, frozen=True):
    hpa: Ref
    predictor: str
    settings: ScalerSettings


def mode_of(hpa: Manifest) -> ScalerMode:
    """Anything but the exact word is reactive: a mistyped mode must not start scaling."""
    mode = hpa["metadata"].get("annotations", {}).get(MODE_ANNOTATION)
    return "predictive" if mode == "predictive" else "reactive"


def base_of(hpa: Manifest) -> int:
    base = hpa["metadata"].get("annotations", {}).get(BASE_ANNOTATION, "")
    if not base.isdecimal() or int(base) < 1:
        raise CapsimError(f"The HPA's annotation {BASE_ANNOTATION} is '{base}'. Set it to the lowest floor allowed.")
    return int(base)


class FloorKeeper:
    """Decides the floor from the HPA as it stands and the latest prediction."""

    def __init__(self, down_delay: float) -> None:
        self._down_delay = down_delay
        self._rules: dict[str, FloorRule] = {}  # by the HPA's uid: a new HPA inherits nothing

    def floor(self, hpa: Manifest, prediction: Prediction | None) -> int:
        uid, current, ceiling = hpa["metadata"]["uid"], hpa["spec"]["minReplicas"], hpa["spec"]["maxReplicas"]
        base = base_of(hpa)
        if mode_of(hpa) == "reactive":
            self._rules = {}
            return min(base, ceiling)
        if uid not in self._rules:
            # The floor found counts as the prediction in force, so that a restarted scaler drops no pods.
            self._rules = {uid: FloorRule(self._down_delay)}
            self._rules[uid].update(0, current, base, ceiling)
        made, wanted = (prediction.time, prediction.replicas) if prediction else (0, None)
        return self._rules[uid].update(made, wanted, base, ceiling)


class Scaler:
    def __init__(self, config: ScalerConfig, kube: Kube) -> None:
        self._config = config
        self._kube = kube
        self._keeper = FloorKeeper(config.settings.down_delay)
        self.registry = CollectorRegistry()
        self._patches = Counter("capsim_scaler_patches", "Changes made to minReplicas.", registry=self.registry)

    def reconcile(self) -> str:
        """Bring the floor up to date, and say how things stand."""
        hpa = self._kube.get(self._config.hpa)
        if hpa is None:
            return f"waiting for the HPA {self._config.hpa.name}"
        mode = mode_of(hpa)
        prediction = self._fetch_prediction() if mode == "predictive" else None
        floor = self._keeper.floor(hpa, prediction)
        if floor != hpa["spec"]["minReplicas"]:
            # With the version, a mode flipped since the read makes the patch fail instead of undoing the flip.
            version = {"resourceVersion": hpa["metadata"]["resourceVersion"]}
            self._kube.patch(self._config.hpa, {"metadata": version, "spec": {"minReplicas": floor}}, "capsim-scaler")
            self._patches.inc()
        unknown = mode == "predictive" and (prediction is None or prediction.replicas is None)
        return f"{mode}: floor {floor}" + (", held for want of a prediction" if unknown else "")

    def _fetch_prediction(self) -> Prediction | None:
        try:
            return Prediction.model_validate_json(requests.get(self._config.predictor, timeout=2).content)
        except (requests.RequestException, ValidationError):
            return None


def main() -> None:
    config = daemon.start_up(ScalerConfig)
    scaler = Scaler(config, Kube.in_cluster())
    daemon.serve_in_background(scaler.registry, {})
    logged = None
    for _ in daemon.ticks(config.settings.poll_interval, time.time()):
        try:
            level, state = logging.INFO, scaler.reconcile()
        except CapsimError as error:
            level, state = logging.WARNING, str(error)
        if state != logged:
            log.log(level, "%s", state)
            logged = state


if __name__ == "__main__":
    main()
