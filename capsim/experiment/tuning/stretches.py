"""Splits a replayed trace into a stretch to search on, and a later one to check the choice on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from capsim.inputs.layers import load_curve
from capsim.scenario.changes import change_scenario
from capsim.scenario.curve import LoadCurve
from capsim.scenario.model import Scenario
from capsim.units import format_duration

_SHORTEST = 300
"""Simulated seconds. A shorter stretch ends before the HPA's first scale-down."""


@dataclass(frozen=True)
class Stretch:
    curve: LoadCurve
    settings: dict[str, Any]
    """What makes `capsim run` replay just this stretch. Empty for the whole load."""

    @cached_property
    def peak_rps(self) -> float:
        """Of a log's bursts, which the means of its bins hide."""
        return self.curve.with_bursts().peak_rps


class Stretches(NamedTuple):
    searched: Stretch
    later: Stretch | None = None
    why_no_later: str = ""


def split(scenario: Scenario, curve: LoadCurve, share: float) -> Stretches:
    """Holds back the last `share`, from a bin's edge. Both parts keep the scale that the whole was given."""
    whole, load = Stretch(curve, {}), scenario.load
    if load.trace is None:
        return Stretches(whole, why_no_later="the load is not a trace")
    if share == 0:
        return Stretches(whole, why_no_later="--hold-out is 0")
    if scenario.maintenance:
        return Stretches(whole, why_no_later="the maintenance windows are timed on the whole load")
    from capsim.inputs.traces.formats import read_trace  # here, because it loads pandas

    bins = read_trace(load.trace, load, in_scenario=True).bins
    start, end = curve.epoch, min(bins.end, curve.epoch + curve.duration * load.speedup)
    replayed = bins.between(start, end)
    cut = float(replayed.edges[np.abs(replayed.edges - (end - share * (end - start))).argmin()])
    if min(cut - start, end - cut) < _SHORTEST * load.speedup:
        return Stretches(whole, why_no_later=f"a part of the split would last under {format_duration(_SHORTEST)}")
    peaks = [float(bins.between(*ends).rates.max()) for ends in ((start, cut), (cut, end))]
    if not all(peaks):
        return Stretches(whole, why_no_later="a part of the split would have no traffic")

    known_before = curve.history.duration * load.speedup if curve.history else 0
    parts: list[dict[str, Any]] = [
        {"load.duration": _text(cut - start)},
        {
            "load.start": _text(cut - bins.start),
            "load.duration": _text(end - cut),
            "load.history": _text(known_before + cut - start),
        },
    ]
    for settings, peak in zip(parts, peaks, strict=True):
        if load.peak_rps:
            settings["load.peak_rps"] = float(f"{load.peak_rps * peak / max(peaks):.9g}")
    searched, later = (Stretch(load_curve(change_scenario(scenario, settings)), settings) for settings in parts)
    return Stretches(searched, later)


def _text(seconds: float) -> str:
    return format_duration(round(seconds, 6))
