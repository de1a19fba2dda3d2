"""A scenario's loads as curves, from their stages or their traces."""

from dataclasses import replace

from capsim.questions import within
from capsim.scenario.curve import LoadCurve, curve_from_stages
from capsim.scenario.load import Load
from capsim.scenario.model import Scenario
from capsim.units import format_duration


def load_curve(scenario: Scenario, known: dict[Load, LoadCurve] | None = None) -> LoadCurve:
    """With its neighbours'. What is read goes into `known`."""
    known = {} if known is None else known
    curve = _curve(scenario.load, known)
    for name, load in ((name, one.load) for name, one in scenario.services.items() if one.load):
        with within(f"services.{name}."):
            own = _curve(load, known)
        notes = [f"services.{name}: {note}" for note in own.notes]
        if own.duration < curve.duration - 1:
            ends = format_duration(round(own.duration, 3))
            notes.append(f"services.{name}.load ends at {ends}, and keeps its last rate until the run does.")
        neighbours = {**curve.neighbours, name: own.lasting(curve.duration)}
        curve = replace(curve, neighbours=neighbours, notes=(*curve.notes, *notes))
    return curve


def _curve(load: Load, known: dict[Load, LoadCurve]) -> LoadCurve:
    if load not in known:
        if load.trace is None:
            known[load] = curve_from_stages(load)
        else:
            from capsim.inputs.traces import curve_from_trace  # here, because it loads pandas

            known[load] = curve_from_trace(load)
    return known[load]
