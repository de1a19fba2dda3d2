"""From a scenario's spec to its autoscaler, and the checks that hold a user's own to the contract."""

from collections.abc import Mapping
from math import inf
from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from capsim.autoscalers.contract import (
    Autoscaler,
    AutoscalerSpec,
    Axis,
    Census,
    Monitoring,
    ScaleTarget,
    Scaling,
    Signal,
)
from capsim.autoscalers.hpa.controller import Hpa
from capsim.autoscalers.hpa.spec import DEFAULT_CPU_TARGET, HpaSpec
from capsim.autoscalers.keda.controller import Keda
from capsim.autoscalers.keda.spec import KedaSpec
from capsim.autoscalers.knative.controller import Kpa
from capsim.autoscalers.knative.spec import KnativeSpec
from capsim.control.queries import readable_window
from capsim.errors import CapsimError, InputError, blaming
from capsim.plugins import Catalogue
from capsim.settings import Settings

AUTOSCALERS: Catalogue[Autoscaler] = Catalogue("autoscaler", "capsim.autoscalers", Autoscaler, {})

_BUILT_IN: dict[type[AutoscalerSpec], type[Autoscaler]] = {HpaSpec: Hpa, KedaSpec: Keda, KnativeSpec: Kpa}
_LONGEST_REASON = 300


class CustomSpec(AutoscalerSpec):
    """The `custom_autoscaler` section."""

    # Only a name here: reading a saved run must not import what it names.
    kind: Annotated[str, Field(min_length=1, max_length=200)]
    """`module:Class`, or an entry point's name."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """Those that the class declares."""


def create_autoscaler(spec: AutoscalerSpec, target: ScaleTarget) -> Autoscaler:
    return _Checked(spec, target) if isinstance(spec, CustomSpec) else _BUILT_IN[type(spec)](spec, target)


class _Checked(Autoscaler):
    """A user's own: held within its bounds, and blamed for what it raises and for answers of the wrong kind."""

    def __init__(self, spec: CustomSpec, target: ScaleTarget) -> None:
        kind, self._culprit = AUTOSCALERS.find(spec.kind), f"The autoscaler {spec.kind}"
        model: object = kind.settings_model
        if not (isinstance(model, type) and issubclass(model, Settings)):
            raise InputError(
                f"The settings_model of {spec.kind} is not a capsim.settings.Settings. Derive it from that."
            )
        super().__init__(spec, target, model.parse(spec.settings, "The scenario", ("custom_autoscaler", "settings")))
        with blaming(self._culprit):
            self._own = own = kind(spec, target, self.settings)
            if not all(isinstance(one, Real) and 1 <= float(one) < inf for one in (own.period, *own.windows)):
                raise InputError(f"{self._culprit} needs a period and windows of 1 s or more, as numbers.")
            if not isinstance(own.search_space, Mapping):
                raise InputError(f"{self._culprit} needs a search_space that maps each setting to its values.")
            self.period, self.follows_floor_at_once = own.period, own.follows_floor_at_once
            self.windows = tuple(readable_window(window, target.cluster.scrape_interval) for window in own.windows)
            self._longest_window = max(own.windows, default=0)

    def reconcile(self, now: float, replicas: int, floor: int, monitoring: Monitoring) -> Scaling:
        declared = _DeclaredMonitoring(monitoring, self._longest_window, self.target.cluster.scrape_interval)
        with blaming(self._culprit):
            answer = self._own.reconcile(now, replicas, floor, declared)
        if not (isinstance(answer, Scaling) and isinstance(answer.replicas, Integral)):
            raise self._wrong(answer, "reconcile", "a whole number, as in Scaling(4, 'why')")
        reason = " ".join(str(answer.reason).split())[:_LONGEST_REASON]
        return Scaling(min(max(int(answer.replicas), floor), self.spec.max_replicas), reason)

    def replicas_at(self, rps: float) -> float:
        with blaming(self._culprit):
            answer = self._own.replicas_at(rps)
        if not (isinstance(answer, Real) and float(answer) >= 0):
            raise self._wrong(answer, "replicas_at", "a number of pods")
        return float(answer)

    def opening_replicas(self, rps: float) -> int:
        """One that does not say opens as the default HPA would. At its floor it would lose by starting cold."""
        wanted = self.replicas_at(rps) or self._busy_pods(rps) * 100 / DEFAULT_CPU_TARGET
        return self._within_bounds(wanted)

    def check(self) -> None:
        with blaming(self._culprit):
            self._own.check()

    def review(self) -> list[str]:
        with blaming(self._culprit):
            warnings = self._own.review() or ()
            return [warnings] if isinstance(warnings, str) else list(map(str, warnings))

    def search_family(self, peak_rps: float) -> list[Axis]:
        with blaming(self._culprit):
            axes = list(self._own.search_family(peak_rps))
            for axis in axes:
                if not (isinstance(axis, Axis) and {axis.own, axis.lax or 0} <= set(range(len(axis.values)))):
                    raise self._wrong(axis, "search_family", "an Axis whose own and lax are positions among its values")
        return axes

    def _wrong(self, answer: object, method: str, wanted: str) -> CapsimError:
        return CapsimError(f"{self._culprit} returned {answer!r:.100} from its {method}. Return {wanted}.")


class _DeclaredMonitoring(NamedTuple):
    """Only over the windows that the autoscaler declared, whatever else Prometheus happens to keep."""

    monitoring: Monitoring
    longest_window: float
    scrape_interval: float

    def by_pod(self, signal: Signal, window: float = 0, container: str | None = None) -> Census | None:
        return self.monitoring.by_pod(signal, self._readable(signal, window), container)

    def total(self, signal: Signal, window: float = 0) -> float | None:
        return self.monitoring.total(signal, self._readable(signal, window))

    def ready_pods(self) -> int:
        return self.monitoring.ready_pods()

    def at_ingress(self, window: float) -> float | None:
        return self.monitoring.at_ingress(self._readable(Signal.RATE, window))

    def counted(self, signal: Signal) -> float:
        return self.monitoring.counted(signal)

    def _readable(self, signal: Signal, window: float) -> float:
        if not 0 <= window <= self.longest_window or (signal is Signal.RATE and not window):
            raise CapsimError(
                f"The autoscaler read {signal.name} over {window:g} s. Give a window above 0, and declare it, "
                "as in windows = (60,)."
            )
        return readable_window(window, self.scrape_interval) if signal is Signal.RATE else window
