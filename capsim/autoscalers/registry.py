"""From a scenario's spec to its autoscaler, and the checks that hold a user's own to the contract."""

from math import inf
from numbers import Integral, Real
from typing import Annotated, Any

from pydantic import Field

from capsim.autoscalers.contract import Autoscaler, AutoscalerSpec, Axis, Monitoring, ScaleTarget, Scaling
from capsim.autoscalers.hpa.controller import Hpa
from capsim.autoscalers.hpa.spec import HpaSpec
from capsim.errors import CapsimError, InputError, blaming
from capsim.plugins import Catalogue
from capsim.settings import Settings

AUTOSCALERS: Catalogue[Autoscaler] = Catalogue("autoscaler", "capsim.autoscalers", Autoscaler, {})

_BUILT_IN: dict[type[AutoscalerSpec], type[Autoscaler]] = {HpaSpec: Hpa}
_LONGEST_REASON = 300


class CustomSpec(AutoscalerSpec):
    """The `custom_autoscaler` section."""

    kind: Annotated[str, Field(min_length=1, max_length=200)]
    """`module:Class`, or an entry point. Only a name here: reading a saved run must not import what it names."""
    settings: dict[str, Any] = Field(default_factory=dict)


def create_autoscaler(spec: AutoscalerSpec, target: ScaleTarget) -> Autoscaler:
    if not isinstance(spec, CustomSpec):
        return _BUILT_IN[type(spec)](spec, target)
    kind = AUTOSCALERS.find(spec.kind)
    model: object = kind.settings_model
    if not (isinstance(model, type) and issubclass(model, Settings)):
        raise InputError(f"The settings_model of {spec.kind} is not a capsim.settings.Settings. Derive it from that.")
    settings = model.parse(spec.settings, "The scenario", ("custom_autoscaler", "settings"))
    with blaming(f"The autoscaler {spec.kind}"):
        autoscaler = kind(spec, target, settings)
        if not all(isinstance(one, Real) and 1 <= float(one) < inf for one in (autoscaler.period, *autoscaler.windows)):
            raise InputError(f"The autoscaler {spec.kind} needs a period and windows of 1 s or more, as numbers.")
    return autoscaler


def reconcile(autoscaler: Autoscaler, now: float, replicas: int, floor: int, monitoring: Monitoring) -> Scaling:
    """One tick. A user's own is held within its bounds, and blamed for what it raises."""
    if not isinstance(spec := autoscaler.spec, CustomSpec):
        return autoscaler.reconcile(now, replicas, floor, monitoring)
    with blaming(culprit := f"The autoscaler {spec.kind}"):
        answer = autoscaler.reconcile(now, replicas, floor, monitoring)
    if not (isinstance(answer, Scaling) and isinstance(answer.replicas, Integral)):
        raise CapsimError(f"{culprit} returned {answer!r:.60}. Return a whole number, as in Scaling(4, 'why').")
    reason = " ".join(str(answer.reason).split())[:_LONGEST_REASON]
    return Scaling(min(max(int(answer.replicas), floor), spec.max_replicas), reason)


def search_family(autoscaler: Autoscaler, peak_rps: float) -> list[Axis]:
    if not isinstance(spec := autoscaler.spec, CustomSpec):
        return list(autoscaler.search_family(peak_rps))
    with blaming(culprit := f"The autoscaler {spec.kind}"):
        axes = list(autoscaler.search_family(peak_rps))
        for axis in axes:
            if not (isinstance(axis, Axis) and {axis.own, axis.lax or 0} <= set(range(len(axis.values)))):
                raise CapsimError(
                    f"{culprit} has {axis!r:.100} in its search_family. Give an Axis whose own and lax are positions "
                    "among its values."
                )
    return axes
